"""`results.csv`: a row for each case, in the manifest's order. It holds no time, so equal runs give equal bytes."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from pathlib import Path

from ..io.tables import as_text
from . import doubt, layout
from .cases import FAILED, TRACK, WAITING, Case, Outcome, Row

_FIRST = ("row", "case", "scan", "series", "name", "status", "error", "doubt", "doubts")
_OF_TRACK = ("corrected", "start_reason", "end_reason", "mean_confidence", "least_confidence", "doubtful_mm")
_OF_FOREST = (
    *("trees", "branches", "bifurcations", "length_mm", "mean_diameter_mm", "certain_share"),
    *("polarity", "largest_diameter_mm", "chain_agreement", "converged"),
)


def columns_of(kind: str) -> tuple[str, ...]:
    from ..model.shape import SHAPE_MEASURES
    from ..model.stenosis import SUMMARY_FIELDS

    length, *shape = (measure.key for measure in SHAPE_MEASURES)
    own = (*_OF_TRACK, length, *SUMMARY_FIELDS, *shape) if kind == TRACK else _OF_FOREST
    return (*_FIRST, *own, "scan_notes", "folder")


def rows_of(kind: str, cases: list[Case], outcomes: Mapping[str, Outcome]) -> list[Row]:
    empty = dict.fromkeys(columns_of(kind))
    rows = []
    for case in cases:
        row = empty | {name: getattr(case, name) for name in ("row", "case", "scan", "series", "name")}
        if (outcome := outcomes.get(case.key)) is None:
            row["status"] = WAITING
        elif outcome.error:
            row |= {"status": FAILED, "error": outcome.error}
        else:
            row |= outcome.values | {"status": outcome.status, "folder": f"{layout.CASES}/{case.key}"}
        rows.append(row)
    doubt.mark_unusual_lengths(rows)
    return rows


def review_rank(row: Row) -> tuple[bool, bool, float, int]:
    """Failed first, then the most doubtful."""
    return row["status"] != FAILED, row["status"] == WAITING, -(row["doubt"] or 0), row["row"]


def write_table(rows: list[Row], path: Path) -> None:
    # Without the byte order mark, Excel misreads accents.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(rows[0])
        table.writerows(map(as_text, row.values()) for row in rows)
