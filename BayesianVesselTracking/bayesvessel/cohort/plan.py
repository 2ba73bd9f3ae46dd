"""What is left to do: the cases with no result, and those whose input, settings or correction changed."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from ..errors import InputError
from ..io.failures import reading
from ..progress import Progress
from . import layout
from .cases import TRACK, Case, Job, Outcome, Recipe, Task, digest
from .inputs import State, located, state_of
from .privacy import failure


@dataclass(frozen=True)
class Plan:
    known: list[Outcome] = field(default_factory=list)  # results of earlier runs, and rows whose files are missing
    tasks: list[Task] = field(default_factory=list)


def plan(recipe: Recipe, cases: list[Case], progress: Progress) -> Plan:
    @cache
    def state(typed: str) -> State:
        return state_of(located(recipe.base, typed), recipe.out)

    found, common = Plan(), [recipe.code, recipe.settings.to_dict()]
    by_scan = defaultdict(list)
    for number, case in enumerate(cases):
        progress(0.0, f"Checking row {number + 1} of {len(cases)}")
        try:
            files = [state(typed).stamp for typed in (case.scan, case.mask) if typed]
            correction = _correction_stamp(recipe, case)
        except InputError as error:
            found.known.append(failure(case, error))
            continue
        reading_options = case.series, case.space, case.modality
        stamp = digest([common, files, reading_options, correction or case.route])
        values = layout.finished_values(layout.case_folder(recipe.out, case.key), stamp, recipe.brief)
        if values is not None:
            found.known.append(Outcome(case.key, values))
        else:
            by_scan[located(recipe.base, case.scan).resolve(), reading_options].append(
                Job(case, stamp, bool(correction))
            )
    found.tasks.extend(Task(recipe, tuple(jobs), state(jobs[0].case.scan).size) for jobs in by_scan.values())
    return found


def _correction_stamp(recipe: Recipe, case: Case) -> str:
    path = layout.correction_file(recipe.out, case.key)
    with reading(path):
        return hashlib.sha256(path.read_bytes()).hexdigest() if recipe.kind == TRACK and path.exists() else ""
