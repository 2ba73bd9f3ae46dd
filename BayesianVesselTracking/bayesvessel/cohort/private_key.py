"""The one file of a cohort's results that says which scan each row is. Paths often name patients."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from pathlib import Path

from ..io.failures import reading
from ..io.tables import as_text, from_text
from . import layout
from .cases import Case, Outcome

SCAN_COLUMNS = ("scan", "series", "space", "modality")
_ENCODING = {"encoding": "utf-8-sig", "errors": "surrogateescape", "newline": ""}  # a file name may be in no encoding


def write_key(path: Path, source: str, cases: list[Case], outcomes: Mapping[str, Outcome]) -> None:
    """`source` is the way from the results to the manifest, or to the folder of images."""
    with path.open("w", **_ENCODING) as file:  # type: ignore[call-overload]
        table = csv.writer(file)
        table.writerow(("row", "key", "case", "name", *SCAN_COLUMNS, "mask", "source", "full_error"))
        for case in cases:
            typed = (getattr(case, column) for column in ("row", "key", "case", "name", *SCAN_COLUMNS, "mask"))
            table.writerow(map(as_text, (*typed, source, outcomes[case.key].detail if case.key in outcomes else "")))


def read_key(out: Path) -> dict[str, dict[str, str]]:
    """Its rows by their keys. None if the results were shared without it."""
    path = out / layout.KEY
    if not path.exists():
        return {}
    with reading(path), path.open(**_ENCODING) as file:  # type: ignore[call-overload]
        return {row["key"]: {name: from_text(text) for name, text in row.items()} for row in csv.DictReader(file)}
