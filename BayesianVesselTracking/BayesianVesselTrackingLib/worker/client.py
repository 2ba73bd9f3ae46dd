"""Slicer's side of the worker: the core's child process, with the private packages on its path."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesvessel.embedding import Child
from bayesvessel.embedding import Steps as Steps

from . import packages, server

MODULE_FOLDER = Path(__file__).resolve().parents[2]
IN_USE = "in-use"


class Worker(Child):
    def __init__(self) -> None:
        super().__init__()
        self.progress: tuple[float, str] = (0.0, "")
        self._lock: sqlite3.Connection | None = None
        _delete_abandoned_folders()

    @property
    def folder(self) -> Path:
        folder = super().folder
        if self._lock is None or not (folder / IN_USE).exists():
            self._lock = _lock(folder / IN_USE)
        return folder

    def send(self, function: Callable[..., object], *arguments: Any) -> int:
        if not self.alive:
            super().send(server.start_up)
        return super().send(function, *arguments)

    def close(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None
        super().close()

    def import_path(self) -> list[str]:
        return [str(packages.folder()), str(MODULE_FOLDER)]

    def environment(self) -> dict[str, str]:
        return {"NUMBA_CACHE_DIR": str(packages.home() / "kernels"), **os.environ}  # our own folder may be read-only

    def hear(self, message: tuple[float, str]) -> None:
        self.progress = message


def _lock(file: Path) -> sqlite3.Connection:
    """SQLite is the standard library's one portable file lock. The system releases it however a process ends."""
    connection = sqlite3.connect(file, timeout=0)
    connection.execute("BEGIN EXCLUSIVE")
    return connection


def _delete_abandoned_folders() -> None:
    """They hold a patient's voxels. A worker deletes its own when Slicer crashes, but none may have been running."""
    for file in Path(tempfile.gettempdir()).glob(f"bayesvessel-*/{IN_USE}"):
        with contextlib.suppress(sqlite3.Error):
            _lock(file).close()
            shutil.rmtree(file.parent, ignore_errors=True)
