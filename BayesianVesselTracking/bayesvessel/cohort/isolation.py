"""Runs tasks in child processes, so that a decoder that crashes or hangs costs its own rows and no others.

A pool of `multiprocessing` fails all its tasks when one process dies, and cannot be started in a Dask worker.
"""

from __future__ import annotations

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, cast

from .cases import Outcome, Task

ATTEMPTS = 2  # a process that was killed by chance, or for the memory of its neighbours, gets another try
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Crash(Exception):
    def __init__(self, what: str, last_words: str, hung: bool) -> None:
        self.what, self.last_words, self.hung = what, last_words, hung


class Child:
    """A process that takes one task after another, and so loads the libraries once."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        command, pipe = [sys.executable, "-c", _START, *map(str, sys.path)], subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self._log, env=os.environ | _ONE_THREAD
        )
        self._tasks, self._answers = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)

    def run(self, task: Task) -> Iterator[Outcome | None]:
        with suppress(OSError):  # if it is dead, its answer says so
            pickle.dump(task, self._tasks)
            self._tasks.flush()
        remaining = len(task.jobs)
        while remaining:
            answer = self._answer(task.recipe.timeout)
            remaining -= answer is not None
            yield answer

    def _answer(self, timeout: float) -> Outcome | None:
        hung = threading.Event()

        def give_up() -> None:
            hung.set()
            self.process.kill()

        alarm = threading.Timer(timeout, give_up)
        alarm.daemon = True
        alarm.start()
        try:
            return cast(Outcome | None, pickle.load(self._answers))
        except (EOFError, pickle.UnpicklingError):
            code = self.process.wait()
            what = f"was stopped at the limit of {timeout / 60:g} minutes" if hung.is_set() else _cause(code)
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - 400, 0))
            raise Crash(what, self._log.read().decode(errors="replace").strip(), hung.is_set()) from None
        finally:
            alarm.cancel()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for stream in (self._tasks, self._answers, self._log):
            with suppress(OSError):
                stream.close()


def _cause(code: int) -> str:
    if code == -9:
        return "was killed, perhaps for lack of memory"
    return f"crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"


class Children:
    """Gives each thread that calls `run` a process, and keeps it warm for the next call."""

    def __init__(self) -> None:
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._lock, self._stopped = threading.Lock(), False

    def run(self, task: Task) -> list[Outcome]:
        outcomes: list[Outcome] = []
        crashes = 0
        while (rest := task.jobs[len(outcomes) :]) and (child := self._take()):
            is_read = sound = False
            try:
                for answer in child.run(replace(task, jobs=rest)):
                    if answer is None:
                        is_read = True
                    else:
                        outcomes.append(answer)
                        crashes = 0
                sound = True
            except Crash as crash:
                crashes += 1
                if crash.hung or crashes == ATTEMPTS:
                    error = f"The worker {crash.what} {'on this row' if is_read else 'while reading the scan'}."
                    lost = task.jobs[len(outcomes) :][: 1 if is_read else None]
                    outcomes += [Outcome(job.case.key, {}, error, f"{error} {crash.last_words}") for job in lost]
                    crashes = 0
            finally:
                self._give_back(child, sound)
        return outcomes

    def _take(self) -> Child | None:
        with self._lock:
            if self._stopped:
                return None
            child = self._idle.pop() if self._idle else Child()
            self._busy.add(child)
            return child

    def _give_back(self, child: Child, sound: bool) -> None:
        with self._lock:
            self._busy.remove(child)
            if sound and not self._stopped:
                self._idle.append(child)
            else:
                child.close()

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def stop(self) -> None:
        """For good, and at once: results are published whole, so there is nothing to wait for."""
        with self._lock:
            self._stopped = True
            for child in self._busy:
                child.process.kill()
        self.release_idle()


def serve() -> None:
    """The life of a child. It ends with its parent, even in the middle of a task."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print must not get between the answers
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, DLLs can hang on a stdin that is being read
    gc.set_threshold(50_000)
    from .work import run_task

    tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                tasks.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        for answer in run_task(tasks.get()):
            pickle.dump(answer, answers)
            answers.flush()
        gc.collect()  # figures are cycles that hold large buffers, and a traceback can hold a scan
        gc.freeze()  # what is left are the libraries, which need no second look
