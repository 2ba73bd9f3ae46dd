"""What a run does with the results of the one before it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..io.safe_output import keep_copy
from . import layout
from .cases import OK, Case, Recipe, identity_of
from .index import Entry, Index, read_index, route_digest
from .inputs import located


def require_same_cohort(recipe: Recipe, cases: list[Case], overwrite: bool) -> None:
    """Refuses another manifest, unless it holds every finished row of the earlier one, on the same scans."""
    if not (recipe.out / layout.INDEX).is_file() or not (recipe.out / layout.INDEX).stat().st_size:
        return
    try:
        index = read_index(recipe.out)
    except InputError:
        if overwrite:
            return
        raise
    now, base = {identity_of(case.key): case for case in cases}, recipe.base.resolve()
    done = [entry for entry in index.entries if entry.status == OK]
    kept = [entry for entry in done if _goes_on(entry, index, now.get(identity_of(entry.key)), base)]
    same_source = index.scans_folder == base and index.source in (None, base / recipe.manifest)
    if len(kept) < len(done) and not (overwrite or (same_source and index.kind == recipe.kind)):
        raise InputError(
            f"{recipe.out} holds the results of another manifest, and {len(done) - len(kept)} of its rows would be "
            "lost. Choose another folder, or ask to overwrite it."
        )
    if done and not kept and not overwrite:  # the manifest's file has been filled anew
        for name in (layout.TABLE, layout.KEY):
            keep_copy(recipe.out / name)


def _goes_on(entry: Entry, index: Index, case: Case | None, base: Path) -> bool:
    if case is None:
        return False
    then = located(index.scans_folder, entry.scan)
    if entry.scan and os.path.lexists(then):
        return then.resolve() == located(base, case.scan).resolve()
    return entry.route in ("", route_digest(case))  # the scans have moved; another patient would have other points


def take_up(out: Path, cases: list[Case]) -> None:
    """Puts each row's earlier files where this run looks for them. Format 1 named them after the scan's path."""
    keys = {identity_of(case.key): case.key for case in cases}
    corrections = out / layout.CORRECTIONS
    homes = {out / layout.CASES: None, out / layout.OUTDATED: out / layout.CASES}
    for place, home in (homes | {corrections: None, corrections / layout.FORMER_CORRECTIONS: None}).items():
        for path in list(place.glob("[!.]*")):
            stem, dot, ending = path.name.partition(".")
            key = keys.get(identity_of(stem))
            if key and not os.path.lexists(target := (home or place) / f"{key}{dot}{ending}"):
                try:
                    path.rename(target)
                except OSError as error:
                    raise InputError.about(path, f"cannot be renamed: {error.strerror}.") from error
    with suppress(OSError):
        (out / layout.OUTDATED).rmdir()


def set_aside(out: Path, key: str) -> None:
    """A row that fails must not show its old pictures. They are kept: its scan may be out of reach only for today."""
    with suppress(OSError):  # the table says that it failed all the same
        if (folder := layout.case_folder(out, key)).is_dir():
            (out / layout.OUTDATED).mkdir(exist_ok=True)
            folder.rename(out / layout.OUTDATED / key)
