"""Slicer's side of the worker. Nothing here waits for the child: requests and replies are files, found by polling."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, TypeVar

from . import packages
from .server import PICKLE_PROTOCOL, SETUP_VARIABLE, STOP, WorkerError

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""Work that yields whenever it would have to wait, so that a timer can drive it without freezing the window."""

MODULE_FOLDER = Path(__file__).resolve().parents[2]
# Paths travel as ASCII JSON: Slicer's launcher stands between the two processes and rewrites PYTHONPATH.
BOOTSTRAP = (
    f"import json, os, sys; sys.path[:] = json.loads(os.environ['{SETUP_VARIABLE}'])['path'] "
    "+ [entry for entry in sys.path if entry]; from BayesianVesselTrackingLib.worker.server import serve; serve()"
)
LOG_TAIL_CHARACTERS = 3000


class Worker:
    """One child process, started when first needed and again after it has been stopped or has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        self._numbers = itertools.count()
        self._progress_read = 0
        self._tidy: Callable[[], object] | None = None
        self._running: list[subprocess.Popen[bytes]] = []  # shared with the finalizer, which cannot hold `self`
        self.progress: tuple[float, str] = (0.0, "")

    @property
    def folder(self) -> Path:
        """A temporary folder that only this user can read. It goes when the worker is closed or Python exits."""
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="bayesvessel-"))
            self._tidy = weakref.finalize(self, _tidy, self._running, self._folder)
        self._folder.mkdir(mode=0o700, exist_ok=True)  # systems clear old temporary files while Slicer stays open
        return self._folder

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def send(self, function: Callable[..., object], *arguments: Any) -> int:
        """Queue a call and return its number."""
        if not self.alive:
            self._start()
        assert self._process is not None and self._process.stdin is not None
        number = next(self._numbers)
        (self.folder / f"request-{number}").write_bytes(pickle.dumps((function, arguments), PICKLE_PROTOCOL))
        with contextlib.suppress(OSError):  # it has just died, which `call` reports
            self._process.stdin.write(f"{number}\n".encode())
        return number

    def call(self, function: Callable[..., Result], *arguments: Any) -> Steps[Result]:
        """Run a module-level function in the worker. Closing these steps early kills the worker."""
        reply = self.folder / f"reply-{self.send(function, *arguments)}"
        try:
            while not reply.exists():
                if not self.alive:
                    message = "The computation stopped unexpectedly, perhaps for lack of memory. Nothing was changed."
                    raise WorkerError(message, self._log_tail())
                self._read_progress()
                yield
        except BaseException:
            self.stop()
            raise
        self._read_progress()
        result = pickle.loads(reply.read_bytes())
        reply.unlink()
        if isinstance(result, WorkerError) and not result.details:
            result.details = self._log_tail()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        """Kill the process. Shared scans stay for the next one."""
        while self._running:
            _kill(self._running.pop(), self.folder)
        self._process = None

    def close(self) -> None:
        if self._tidy is not None:
            self._tidy()
        self._process = self._folder = self._tidy = None

    def _start(self) -> None:
        self.stop()
        (self.folder / "progress").write_bytes(b"")
        self._progress_read = 0
        setup = {"folder": str(self.folder), "path": [str(packages.folder()), str(MODULE_FOLDER)]}
        environment = {
            "NUMBA_CACHE_DIR": str(packages.home() / "kernels"),  # the extension's own folder may be read-only
            **os.environ,
            SETUP_VARIABLE: json.dumps(setup),
            "TMPDIR": str(self.folder),  # so that what a killed task leaves is removed too
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
        }
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", BOOTSTRAP],  # in the application, PythonSlicer
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                start_new_session=True,
            )
        self._running.append(self._process)

    def _read_progress(self) -> None:
        with contextlib.suppress(FileNotFoundError), (self.folder / "progress").open("rb") as file:
            file.seek(self._progress_read)
            whole_lines = file.read().rpartition(b"\n")[0]
            if whole_lines:
                self._progress_read += len(whole_lines) + 1
                self.progress = tuple(json.loads(whole_lines.splitlines()[-1]))

    def _log_tail(self) -> str:
        log = self.folder / "log"
        return log.read_text("utf-8", "replace")[-LOG_TAIL_CHARACTERS:] if log.exists() else ""


def _kill(process: subprocess.Popen[bytes], folder: Path) -> None:
    """PythonSlicer is a launcher: Python itself is its child, and would live on if only the launcher were killed."""
    assert process.stdin is not None
    with contextlib.suppress(OSError):
        process.stdin.write(f"{STOP}\n".encode())  # reaches a Python that has not yet written its pid
    with contextlib.suppress(OSError, ValueError):
        if sys.platform != "win32":
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None:
            os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
    process.kill()
    process.wait()
    process.stdin.close()
    (folder / "pid").unlink(missing_ok=True)


def _tidy(running: list[subprocess.Popen[bytes]], folder: Path) -> None:
    while running:
        _kill(running.pop(), folder)
    shutil.rmtree(folder, ignore_errors=True)
