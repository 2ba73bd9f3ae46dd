"""Runs a whole cohort."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..forest.settings import ForestSettings
from ..model.settings import Settings
from ..progress import Progress, no_progress
from ..tracking.settings import TrackSettings
from . import capacity, earlier, executors, layout, output
from .cases import FAILED, FOREST, TRACK, Outcome, Recipe, Row, Task
from .decisions import read_decisions
from .manifest import Manifest, images_in, read_manifest
from .plan import plan

REFRESH_SECONDS = 60  # of the table and the page, so that the review can start while the run goes on
MOST_WORKERS = 1024
MOST_MINUTES = 10_000


@dataclass(frozen=True)
class CohortRun:
    rows: list[Row]  # those of results.csv with `scan` and `series`; numbers as numbers, None for an empty cell
    reused: int  # how many were up to date already
    table: Path
    page: Path

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == FAILED]


def run_cohort(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: TrackSettings | ForestSettings | str | None = None,
    *,
    forest: bool = False,
    arteries: bool = False,
    brief: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    timeout_minutes: float = 30,
    overwrite: bool = False,
    show_paths: bool = False,
    progress: Progress = no_progress,
    report: Callable[[str], object] = lambda message: None,
) -> CohortRun:
    """Track each row of a manifest, or infer the forest of each image in a folder. A second call resumes.

    A row without a seed gives a row for each named artery. With `arteries`, so does each scan of a folder.
    `settings` may be a preset's name. `brief` writes only each vessel's result file and review pictures.
    `workers` is the number of processes, by default as many as cores and memory allow; 0 runs in this one, unprotected.
    `scheduler` is a Dask address, cluster or client to use instead.
    `overwrite` lets this manifest's results replace those of another.
    `report` is told of each failure as it happens.
    `show_paths` puts scan paths, which can name patients, in the table, the page and those reports.

    A faulty manifest raises `InputError` before any work. A faulty scan fails its own rows and raises nothing.
    """
    path, folder = Path(source).expanduser(), Path(out).expanduser().resolve()
    if forest and arteries:
        raise InputError("Ask for forests or for arteries, not both.")
    kind = FOREST if forest or (path.is_dir() and not arteries) else TRACK
    _check_options(workers, scheduler, timeout_minutes, brief and kind == FOREST)
    chosen = _settings_for(kind, settings)
    manifest = images_in(path, kind) if path.is_dir() else read_manifest(path, kind)
    recipe = Recipe(
        kind, chosen, manifest.base, folder, brief, 60 * timeout_minutes, "" if path.is_dir() else path.name, show_paths
    )
    for note in manifest.notes:
        report(note)

    with ExitStack() as stack:
        client = None if scheduler is None else executors.dask_client(scheduler, stack)
        stack.enter_context(output.claimed(folder))
        earlier.require_same_cohort(recipe, manifest.cases, overwrite)
        read_decisions(folder)  # a damaged file is refused before the work
        earlier.take_up(folder, manifest.cases)
        if stray := output.stray_corrections(folder, manifest.cases):
            report(f"These corrections belong to no row, and are not used: {', '.join(stray)}.")
        todo = plan(recipe, manifest.cases, progress)
        tally = _Tally(recipe, manifest, report)
        tally.add(todo.known)
        if todo.tasks:
            _follow(stack.enter_context(closing(_start(todo.tasks, workers, client))), tally, progress)
        rows = tally.publish()
    reused = sum(len(outcome.values.get("arteries", [outcome])) for outcome in todo.known if not outcome.error)
    return CohortRun(rows, reused, folder / layout.TABLE, folder / layout.PAGE)


def _check_options(workers: int | None, scheduler: Any, timeout_minutes: float, brief_forests: bool) -> None:
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or a scheduler, not both: a Dask cluster has its own workers.")
    if workers is not None and workers not in range(MOST_WORKERS + 1):
        raise InputError(f"The number of workers must be from 0 to {MOST_WORKERS}, not {workers!r}.")
    if not 0 < timeout_minutes <= MOST_MINUTES:
        raise InputError(f"The timeout must be above 0 and at most {MOST_MINUTES} minutes, not {timeout_minutes:g}.")
    if brief_forests:
        raise InputError("Brief outputs are for tracked vessels. A forest's files are always written whole.")


def _settings_for(kind: str, settings: Settings | str | None) -> Settings:
    wanted = TrackSettings if kind == TRACK else ForestSettings
    if settings is None or isinstance(settings, str):
        return wanted.preset(settings or "default")
    if not isinstance(settings, wanted):
        raise InputError(f"This run takes {wanted.__name__} or a preset's name, not {type(settings).__name__}.")
    return settings


def _start(tasks: list[Task], workers: int | None, client: Any) -> executors.Outcomes:
    if client is not None:
        return executors.on_dask(tasks, client)
    if workers is None:
        workers = capacity.worker_count(tasks, capacity.usable_cores(), capacity.usable_memory())
    return executors.in_processes(tasks, workers) if workers else executors.in_this_process(tasks)


class _Tally:
    """The outcomes so far."""

    def __init__(self, recipe: Recipe, manifest: Manifest, report: Callable[[str], object]) -> None:
        self._recipe, self._cases, self._report = recipe, manifest.cases, report
        self._row_of = {case.key: case.row for case in manifest.cases}
        self._outcomes: dict[str, Outcome] = {}
        self._failed = 0

    def add(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            self._outcomes[outcome.key] = outcome
            if outcome.error:
                self._failed += 1
                earlier.set_aside(self._recipe.out, outcome.key)
                cause = outcome.detail if self._recipe.show_paths else outcome.error
                self._report(f"Row {self._row_of[outcome.key]} failed: {cause}")

    def show(self, progress: Progress) -> None:
        done, total = len(self._outcomes), len(self._cases)
        progress(done / total, f"{done} of {total} done" + f", {self._failed} failed" * bool(self._failed))

    def publish(self) -> list[Row]:
        return output.publish(self._recipe, self._cases, self._outcomes)

    def refresh(self) -> None:
        with suppress(InputError):  # Windows locks a table that is open in Excel, which must not end the night's work
            self.publish()


def _follow(arrivals: executors.Outcomes, tally: _Tally, progress: Progress) -> None:
    due = time.monotonic()
    try:
        for outcomes in arrivals:
            tally.add(outcomes)
            tally.show(progress)
            if time.monotonic() >= due:
                tally.refresh()
                due = time.monotonic() + REFRESH_SECONDS
    except BaseException:
        arrivals.close()
        tally.refresh()
        raise
