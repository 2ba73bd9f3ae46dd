"""Work that waits for the worker without blocking: one job at a time, advanced by whoever polls."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, Protocol

from bayesvessel import Cancelled

from .nodes.scene import MrmlScene, Node, Signal, is_in
from .worker.client import Steps

POLL_EVERY_S = 0.002


class Job[Result]:
    """A job changes the scene only in its last step, so one that fails or is cancelled leaves no trace."""

    def __init__(self, title: str, steps: Steps[Result], needs: Iterable[Node] = ()) -> None:
        self.title = title
        self.steps = steps
        self.needs = list(needs)
        self.done = False
        self.error: Exception | None = None
        self._result: Result

    def result(self) -> Result:
        if self.error is not None:
            raise self.error
        return self._result


class Jobs:
    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._queue: deque[Job[Any]] = deque()
        self._stepping = False
        self.started = Signal()  # with the job
        self.finished = Signal()  # with the job, however it ended

    @property
    def current(self) -> Job[Any] | None:
        return self._queue[0] if self._queue else None

    def add[Result](self, job: Job[Result]) -> Job[Result]:
        self._queue.append(job)
        self.started.emit(job)
        return job

    def step(self) -> None:
        job = self.current
        if job is None or self._stepping:  # Slicer may run its event loop, and so the timer, inside a step
            return
        if not all(is_in(self._scene, node) for node in job.needs):
            self._end(job, Cancelled(f"{job.title} was stopped: its volume or curve has left the scene."))
            return
        self._stepping = True
        try:
            next(job.steps)
            return
        except StopIteration as end:
            job._result = end.value
        except Exception as error:
            job.error = error
        finally:
            self._stepping = False
        self._end(job, job.error)

    def wait_for[Result](self, job: Job[Result]) -> Result:
        if self._stepping:
            raise RuntimeError("A scene observer cannot wait for the logic that it observes. Use .start() instead.")
        try:
            while not job.done:
                self.step()
                time.sleep(0 if job.done else POLL_EVERY_S)
        except KeyboardInterrupt:
            self.cancel()
            raise
        return job.result()

    def cancel(self) -> None:
        if not self._stepping:
            for job in list(self._queue):
                self._end(job, Cancelled(f"{job.title} was cancelled. Nothing was changed."))

    def _end(self, job: Job[Any], error: Exception | None) -> None:
        job.steps.close()
        job.error, job.done = error, True
        self._queue.remove(job)
        self.finished.emit(job)


class HasJobs(Protocol):
    jobs: Jobs


class BoundOperation[**Arguments, Result]:
    def __init__(self, jobs: Jobs, title: str, steps: Callable[Arguments, Steps[Result]]) -> None:
        self._jobs, self._title, self.steps = jobs, title, steps
        self.__doc__ = steps.__doc__

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return self._jobs.wait_for(self.start(*arguments, **keywords))

    def start(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Job[Result]:
        given = (*arguments, *keywords.values())
        nodes = [node for value in given for node in getattr(value, "needs", [value]) if hasattr(node, "GetScene")]
        return self._jobs.add(Job(self._title, self.steps(*arguments, **keywords), nodes))


class Operation[**Arguments, Result]:
    def __init__(self, title: str, method: Callable[Concatenate[Any, Arguments], Steps[Result]]) -> None:
        self._title, self._method = title, method

    def __get__(self, owner: HasJobs, kind: type) -> BoundOperation[Arguments, Result]:
        if owner is None:
            return self._method  # so that help() shows the signature
        return BoundOperation(owner.jobs, self._title, self._method.__get__(owner))


def operation[**Arguments, Result](
    title: str,
) -> Callable[[Callable[Concatenate[Any, Arguments], Steps[Result]]], Operation[Arguments, Result]]:
    """Makes `logic.name(...)` wait for a method's result, and `logic.name.start(...)` return its `Job` at once."""
    return lambda method: Operation(title, method)
