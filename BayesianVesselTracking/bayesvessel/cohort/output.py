"""A run's hold on its output folder, and the files that sum the cohort up."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..io.safe_output import output_folder
from ..io.staging import sweep
from ..io.tables import write_rows
from . import layout
from .cases import Case, Outcome, Recipe, Row, identity_of
from .decisions import cells_of, read_decisions, row_id
from .index import way_to_source, write_index
from .page import write_page
from .private_key import write_key
from .table import review_rank, rows_of, segments_of

LOCK_SECONDS = 3  # a run that was just killed takes a moment to let go


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """One run at a time. The system frees the lock of a run that is killed."""
    if not any(os.path.lexists(out / name) for name in (layout.INDEX, layout.LOCK)):
        with output_folder(out, names=[layout.INDEX]) as staging:  # it refuses a file, and another command's result
            (staging / layout.INDEX).touch()
    with ExitStack() as stack:
        try:
            (out / layout.CASES).mkdir(exist_ok=True)
            with suppress(NotImplementedError):  # some cluster file systems have no locks
                stack.enter_context(FileLock(out / layout.LOCK, timeout=LOCK_SECONDS))
        except Timeout:
            raise InputError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise InputError(f"{out} cannot be written: {error.strerror}.") from error
        sweep(out / layout.CASES, nested=True, alone=True)
        stack.callback(sweep, out / layout.CASES, nested=True, alone=True)
        yield


def stray_corrections(out: Path, cases: list[Case]) -> list[str]:
    """Those whose row was removed, or whose scan or name was retyped. Format 1 began their names with a path."""
    keys = {case.key for case in cases}
    stems = (path.stem for path in (out / layout.CORRECTIONS).glob("[!.]*.npz"))
    return sorted(f"*{identity_of(stem)}.npz" for stem in stems if stem not in keys)


def publish(recipe: Recipe, cases: list[Case], outcomes: Mapping[str, Outcome]) -> list[Row]:
    """The table, the page, the key and the index. One that the user has edited is kept beside them."""
    pairs, decisions = rows_of(recipe.kind, cases, outcomes), read_decisions(recipe.out)
    for case, row in pairs:
        row |= cells_of(decisions.get(row_id(case, row)), row)
    hidden = () if recipe.show_paths else ("scan", "series")
    shared = [(case, {column: value for column, value in row.items() if column not in hidden}) for case, row in pairs]
    ranked = sorted(shared, key=lambda pair: review_rank(pair[1]))
    with output_folder(recipe.out, overwrite=True, inputs=[recipe.base / recipe.manifest]) as staging:
        write_rows([row for _, row in shared], staging / layout.TABLE)
        if segments := segments_of(cases, outcomes):
            write_rows(segments, staging / layout.SEGMENTS)
        write_page(recipe.kind, ranked, decisions, staging / layout.PAGE, with_reports=not recipe.brief)
        write_key(staging / layout.KEY, way_to_source(recipe), cases, outcomes)
        write_index(staging / layout.INDEX, recipe, ranked)
    return [row for _, row in pairs]
