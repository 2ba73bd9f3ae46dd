"""Runs tasks in child processes, so that a decoder that crashes or hangs costs its own rows and no others.

A pool of `multiprocessing` fails all its tasks when one process dies, and cannot be started in a Dask worker.
"""

from __future__ import annotations

import gc
import os
import signal
import threading
import time
from contextlib import closing
from dataclasses import replace

from ..child.process import Child, ChildDied
from ..child.serving import tell
from .cases import Outcome, Task

ATTEMPTS = 2  # a process that was killed by chance, or for the memory of its neighbours, gets another try
POLL_SECONDS = 0.01
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _RowWorker(Child):
    """Takes one task after another, and so loads the libraries once."""

    def __init__(self) -> None:
        super().__init__()
        self.outcomes: list[Outcome] = []
        self.has_read = False
        self._last_heard = 0.0

    def environment(self) -> dict[str, str]:
        return os.environ | _ONE_THREAD

    def hear(self, message: Outcome | None) -> None:
        self._last_heard = time.monotonic()
        if message is None:
            self.has_read = True
        else:
            self.outcomes.append(message)

    def work(self, task: Task, stopped: threading.Event) -> None:
        """Fills `outcomes`, as far as it gets."""
        self.outcomes, self.has_read, self._last_heard = [], False, time.monotonic()
        with closing(self.call(_in_child, task)) as steps:
            for _ in steps:
                if time.monotonic() - self._last_heard > task.recipe.timeout:
                    raise TimeoutError
                if stopped.wait(POLL_SECONDS):
                    return


def _in_child(task: Task) -> None:
    gc.set_threshold(50_000)
    from .work import run_task

    for answer in run_task(task):
        tell(answer)
    gc.collect()  # figures are cycles that hold large buffers, and a traceback can hold a scan
    gc.freeze()  # what is left are the libraries, which need no second look


def _cause(error: ChildDied | TimeoutError, task: Task) -> str:
    if isinstance(error, TimeoutError):
        return f"was stopped at the limit of {task.recipe.timeout / 60:g} minutes"
    if (code := error.exit_code) == -9:
        return "was killed, perhaps for lack of memory"
    return f"crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"


class Children:
    """Gives each thread that calls `run` a process, and keeps it warm for the next call."""

    def __init__(self) -> None:
        self._idle: list[_RowWorker] = []
        self._lock, self._stopped = threading.Lock(), threading.Event()

    def run(self, task: Task) -> list[Outcome]:
        with self._lock:
            worker = self._idle.pop() if self._idle else _RowWorker()
        try:
            return self._run_on(worker, task)
        finally:
            with self._lock:
                self._idle.append(worker)
            if self._stopped.is_set():
                self.release_idle()

    def _run_on(self, worker: _RowWorker, task: Task) -> list[Outcome]:
        outcomes: list[Outcome] = []
        crashes = 0
        while (rest := task.jobs[len(outcomes) :]) and not self._stopped.is_set():
            try:
                worker.work(replace(task, jobs=rest), self._stopped)
                outcomes += worker.outcomes
            except (ChildDied, TimeoutError) as error:
                outcomes += worker.outcomes
                crashes = 1 if worker.outcomes else crashes + 1
                if isinstance(error, TimeoutError) or crashes == ATTEMPTS:
                    when = "on this row" if worker.has_read else "while reading the scan"
                    text, last_words = f"The worker {_cause(error, task)} {when}.", getattr(error, "details", "")[-400:]
                    lost = task.jobs[len(outcomes) :][: 1 if worker.has_read else None]
                    outcomes += [Outcome(job.case.key, {}, text, f"{text} {last_words}".strip()) for job in lost]
                    crashes = 0
        return outcomes

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def stop(self) -> None:
        """For good, and at once: results are published whole, so there is nothing to wait for."""
        self._stopped.set()
        self.release_idle()
