"""`results.csv`: a row for each case, in the manifest's order. It holds no time, so equal runs give equal bytes."""

from __future__ import annotations

from collections.abc import Mapping

from . import doubt, layout
from .cases import FAILED, TRACK, WAITING, Case, Outcome, Row

_FIRST = ("row", "case", "scan", "series", "name", "status", "error", "doubt", "doubts")
_OF_FOREST = (
    *("trees", "branches", "bifurcations", "length_mm", "mean_diameter_mm", "certain_share"),
    *("polarity", "largest_diameter_mm", "chain_agreement", "converged", "unit"),
)


def columns_of(kind: str) -> tuple[str, ...]:
    from ..measures.tables import TRACK_FIELDS
    from ..model.shape import SHAPE_MEASURES
    from ..model.stenosis import SUMMARY_FIELDS
    from ..model.workup import FORK_FIELDS, PLAQUE_FIELDS

    length, *shape = (measure.key for measure in SHAPE_MEASURES)
    of_track = ("corrected", *TRACK_FIELDS, length, *SUMMARY_FIELDS, *shape, "severity", "headline")
    own = (*of_track, *PLAQUE_FIELDS, *FORK_FIELDS) if kind == TRACK else _OF_FOREST
    return (*_FIRST, *own, "scan_notes", "folder", "review", "review_note")


def rows_of(kind: str, cases: list[Case], outcomes: Mapping[str, Outcome]) -> list[tuple[Case, Row]]:
    """A case without a seed has a row for each of its arteries."""
    empty = dict.fromkeys(columns_of(kind))
    rows = []
    for case in cases:
        row = empty | {name: getattr(case, name) for name in ("row", "case", "scan", "series", "name")}
        if (outcome := outcomes.get(case.key)) is None:
            rows.append((case, row | {"status": WAITING}))
        elif outcome.error:
            rows.append((case, row | {"status": FAILED, "error": outcome.error}))
        else:
            row |= {"status": outcome.status, "folder": f"{layout.CASES}/{case.key}"}
            rows += [(case, row | values) for values in outcome.values.get("arteries", [outcome.values])]
    doubt.mark_unusual_lengths([row for _, row in rows])
    return rows


def segments_of(cases: list[Case], outcomes: Mapping[str, Outcome]) -> list[Row]:
    done = ((case, outcomes[case.key].values) for case in cases if case.key in outcomes)
    return [{"row": case.row, "case": case.case} | row for case, values in done for row in values.get("segments", ())]


def review_rank(row: Row) -> tuple[bool, bool, float, int]:
    """Failed first, then those that most need a look."""
    return row["status"] != FAILED, row["status"] == WAITING, -(row["doubt"] or 0), row["row"]
