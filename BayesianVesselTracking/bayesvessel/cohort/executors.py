"""Where tasks run. Each way yields lists of outcomes as they come, and an empty one now and then while it waits."""

from __future__ import annotations

import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from ..errors import InputError
from .cases import Outcome, Task
from .isolation import Children
from .privacy import failure

Outcomes = Generator[list[Outcome], None, None]

CONNECT_SECONDS = 10
_BEAT_SECONDS = 0.5
_of_dask_worker = Children()


def in_this_process(tasks: Sequence[Task]) -> Outcomes:
    from .work import run_task

    for task in tasks:
        for outcome in run_task(task):
            yield [outcome] if outcome else []


def in_processes(tasks: Sequence[Task], workers: int) -> Outcomes:
    children, threads = Children(), ThreadPoolExecutor(workers)
    try:
        yield from _as_completed(threads, children.run, tasks)
    finally:
        children.stop()
        threads.shutdown(cancel_futures=True)


def on_dask(tasks: Sequence[Task], client: Any) -> Outcomes:
    executor = client.get_executor(pure=False)
    try:
        yield from _as_completed(executor, _run_on_dask_worker, tasks)
    except CancelledError as error:
        raise InputError("The Dask scheduler has gone. Finished cases are kept: run again to resume.") from error
    finally:
        with suppress(Exception):  # of a cluster that has gone
            executor.shutdown(wait=False)
            if client.status == "running":
                client.run(_release_dask_worker, on_error="ignore")


def dask_client(scheduler: Any, stack: ExitStack) -> Any:
    """For an address or a cluster, a client that closes with the stack. The caller's own client stays open."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask: pip install 'bayesvessel[dask]'") from error
    if isinstance(scheduler, Client):
        return scheduler
    try:
        return stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error


def _run_on_dask_worker(task: Task) -> list[Outcome]:
    return _of_dask_worker.run(task)


def _release_dask_worker() -> None:
    _of_dask_worker.release_idle()


def _as_completed(executor: Executor, run: Callable[[Task], list[Outcome]], tasks: Sequence[Task]) -> Outcomes:
    finished: queue.SimpleQueue[Future[list[Outcome]]] = queue.SimpleQueue()
    pending = {executor.submit(run, task): task for task in tasks}
    for future in pending:
        future.add_done_callback(finished.put)
    while pending:
        try:
            future = finished.get(timeout=_BEAT_SECONDS)
        except queue.Empty:
            yield []
            continue
        task, error = pending.pop(future), future.exception()
        if isinstance(error, CancelledError):
            raise error
        yield [failure(job.case, error) for job in task.jobs] if error else future.result()
