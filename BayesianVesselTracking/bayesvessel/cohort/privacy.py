"""Errors for the table and the review page, which get passed around. A reader's own message can name the patient."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from .cases import Case, Outcome, Recipe
from .inputs import files_of, located

_DESCRIPTION = re.compile(r"^(  [^:\n]*: )(['\"]).*\2, ", re.MULTILINE)  # in a list of series
_LIBRARY_WORDS = re.compile(r"(?<=is not supported) \(.*", re.DOTALL)


def failure(recipe: Recipe, case: Case, error: BaseException) -> Outcome:
    if not isinstance(error, InputError):
        kind = type(error).__name__
        return Outcome(case.key, error=f"bayesvessel failed on this case ({kind}).", detail=f"{kind}: {error}")
    text = _LIBRARY_WORDS.sub(".", _DESCRIPTION.sub(r"\1", str(error)))
    names = {str(recipe.out): "OUT"}
    for typed in filter(None, (case.scan, case.mask)):
        path = located(recipe.base, typed)
        names |= {str(file): f"A file of {typed}" for file in _files_within(path)} | {str(path): typed}
    mentioned = sorted((name for name in names if name in text), key=len, reverse=True)
    if mentioned:
        text = re.sub("|".join(map(re.escape, mentioned)), lambda found: names[found[0]], text)
    text = text.replace("with --series", "in the column 'series'").replace(":\n ", ":").replace("\n ", ";")
    return Outcome(case.key, error=text, detail=str(error))


def _files_within(path: Path) -> list[Path]:
    files = []
    with suppress(OSError, ValueError, zipfile.BadZipFile):
        files += files_of(path)
        with zipfile.ZipFile(path) as archive:
            files += [path / member.lstrip("/") for member in archive.namelist()]
    return files
