"""The parent's side. Nothing here waits for the child: requests and replies are files, found by polling."""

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
from typing import Any

from .serving import LENGTH_BYTES, PICKLE_PROTOCOL, SETUP_VARIABLE, STOP, WorkerError, serve

type Steps[Result] = Generator[None, None, Result]
"""Work that yields whenever it would have to wait, so that a timer can drive it without freezing the window."""

# Paths travel as ASCII JSON: Slicer's launcher stands between the two processes and rewrites PYTHONPATH.
BOOTSTRAP = (
    f"import json, os, sys; sys.path[:] = json.loads(os.environ['{SETUP_VARIABLE}'])['path'] "
    f"+ [entry for entry in sys.path if entry]; from {serve.__module__} import serve; serve()"
)
LOG_TAIL_CHARACTERS = 3000


class ChildDied(WorkerError):
    exit_code = 0  # below zero, the number of the signal


class Child:
    """One child process, started when first needed and again after it has been stopped or has died.

    A kind of child says where its imports come from, and what to do with the messages that a call `tell`s.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        self._numbers = itertools.count()
        self._heard = 0  # bytes of messages
        self._tidy: Callable[[], object] | None = None
        self._running: list[subprocess.Popen[bytes]] = []  # shared with the finalizer, which cannot hold `self`

    def import_path(self) -> list[str]:
        return list(map(str, sys.path))

    def environment(self) -> dict[str, str]:
        return dict(os.environ)

    def hear(self, message: Any) -> None:
        """Called, in the order that they were told, while a call is driven."""

    @property
    def folder(self) -> Path:
        """A temporary folder that only this user can read. It goes when the child is closed or Python exits."""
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

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Steps[Result]:
        """Run a module-level function in the child. Closing these steps early kills the child."""
        reply = self.folder / f"reply-{self.send(function, *arguments)}"
        try:
            while not reply.exists():
                alive = self.alive
                self._read_messages()
                if not alive:
                    raise self._death()
                yield
        except BaseException:
            self.stop()
            raise
        self._read_messages()
        result = pickle.loads(reply.read_bytes())
        reply.unlink()
        if isinstance(result, WorkerError) and not result.details:
            result.details = self._log_tail()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        """Kill the process. The folder stays for the next one."""
        while self._running:
            _kill(self._running.pop(), self.folder)
        self._process = None

    def close(self) -> None:
        if self._tidy is not None:
            self._tidy()
        self._process = self._folder = self._tidy = None

    def _start(self) -> None:
        self.stop()
        (self.folder / "messages").write_bytes(b"")
        self._heard = 0
        environment = self.environment() | {
            SETUP_VARIABLE: json.dumps({"folder": str(self.folder), "path": self.import_path()}),
            "TMPDIR": str(self.folder),  # so that what a killed task leaves is removed too
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
        }
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-c", BOOTSTRAP],  # in Slicer, PythonSlicer
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                start_new_session=True,  # Ctrl+C is the parent's to handle
            )
        self._running.append(self._process)

    def _read_messages(self) -> None:
        with contextlib.suppress(FileNotFoundError), (self.folder / "messages").open("rb") as file:
            file.seek(self._heard if self._heard <= os.fstat(file.fileno()).st_size else 0)  # it may have been cleared
            while len(head := file.read(LENGTH_BYTES)) == LENGTH_BYTES:
                data = file.read(length := int.from_bytes(head, "big"))
                if len(data) < length:
                    break
                self._heard = file.tell()
                self.hear(pickle.loads(data))

    def _death(self) -> ChildDied:
        message = "The computation stopped unexpectedly, perhaps for lack of memory. Nothing was changed."
        error = ChildDied(message, self._log_tail())
        error.exit_code = self._process.returncode if self._process else 0
        return error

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
