"""Slicer's side of the worker: the core's child process, with the private packages on its path."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeVar

from bayesvessel.embedding import Child
from bayesvessel.embedding import Steps as Steps

from . import packages

Result = TypeVar("Result")  # of some steps

MODULE_FOLDER = Path(__file__).resolve().parents[2]


class Worker(Child):
    def __init__(self) -> None:
        super().__init__()
        self.progress: tuple[float, str] = (0.0, "")

    def import_path(self) -> list[str]:
        return [str(packages.folder()), str(MODULE_FOLDER)]

    def environment(self) -> dict[str, str]:
        return {"NUMBA_CACHE_DIR": str(packages.home() / "kernels"), **os.environ}  # our own folder may be read-only

    def hear(self, message: tuple[float, str]) -> None:
        self.progress = message
