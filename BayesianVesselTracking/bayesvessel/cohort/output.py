"""A run's hold on its output folder, and the files that sum the cohort up."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..io.safe_output import output_folder
from . import layout
from .cases import Case, Recipe, Row
from .page import write_page
from .table import review_rank, write_table


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """One run at a time. The system frees the lock of a run that is killed."""
    if not any(os.path.lexists(out / name) for name in (layout.INDEX, layout.LOCK)):
        with output_folder(out) as staging:  # it refuses a file, and the result of another command
            (staging / layout.INDEX).touch()
    with ExitStack() as stack:
        try:
            (out / layout.CASES).mkdir(exist_ok=True)
            with suppress(NotImplementedError):  # some cluster file systems have no locks
                stack.enter_context(
                    FileLock(out / layout.LOCK, timeout=3)
                )  # a run just killed takes a moment to let go
        except Timeout:
            raise InputError(f"Another run is writing to {out}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise InputError(f"{out} cannot be written: {error.strerror}.") from error
        _sweep(out)
        stack.callback(_sweep, out)
        yield


def _sweep(out: Path) -> None:
    """Removes the staging folders of killed workers. The renaming stops one that still lives from publishing half."""
    name = ".bayesvessel-" + "[0-9a-f]" * 12
    for pattern in (f"{layout.CASES}/{name}", f"{layout.CASES}/*/{name}"):
        for folder in list(out.glob(pattern)):
            with suppress(OSError):
                shutil.rmtree(folder.rename(folder.with_name(folder.name[:-12] + folder.name[:-13:-1])))


def stray_corrections(out: Path, cases: list[Case]) -> list[str]:
    """Those whose row was removed, or whose scan or name was retyped."""
    keys = {case.key for case in cases}
    return sorted(path.name for path in (out / layout.CORRECTIONS).glob("[!.]*.npz") if path.stem not in keys)


def publish(recipe: Recipe, cases: list[Case], rows: list[Row]) -> None:
    """The table, the page and the index that Slicer opens. A table that the user has edited is kept beside them."""
    ranked = sorted(zip((case.key for case in cases), rows, strict=True), key=lambda pair: review_rank(pair[1]))
    entries = [
        {"key": key, "remark": row["error"] or row["doubts"] or ""}
        | {name: row[name] for name in ("row", "case", "scan", "series", "name", "status")}
        for key, row in ranked
    ]
    index = {"format_version": layout.FORMAT_VERSION, "version": recipe.version, "kind": recipe.kind}
    index |= {"scans_folder": _way(recipe.out, recipe.base), "entries": entries}
    with output_folder(recipe.out, overwrite=True) as staging:
        write_table(rows, staging / layout.TABLE)
        write_page(recipe.kind, ranked, staging / layout.PAGE, with_reports=not recipe.brief)
        (staging / layout.INDEX).write_text(json.dumps(index), encoding="utf-8")


def _way(start: Path, goal: Path) -> str:
    """Relative, so that a study can move as a whole, and the results tell nothing of the folders above it."""
    try:
        return Path(os.path.relpath(goal.resolve(), start)).as_posix()
    except ValueError:  # on another drive
        return str(goal)
