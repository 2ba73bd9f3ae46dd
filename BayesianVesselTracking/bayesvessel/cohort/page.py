"""`review.html`: the cases with their pictures, the doubtful ones first. It needs no server and no network."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..report.rendering import templates_in
from . import layout
from .cases import FAILED, FOREST, OK, TRACK, WAITING, Case, Row


class _Figure(NamedTuple):
    heading: str
    column: str
    form: str


_HERE = Path(__file__).parent
_DOUBT, _LENGTH = _Figure("Doubt", "doubt", "{:.2f}"), _Figure("Length", "length_mm", "{:.0f} mm")
_FIGURES = {
    TRACK: (
        _DOUBT,
        _Figure("Confidence", "mean_confidence", "{:.2f}"),
        _LENGTH,
        _Figure("NASCET", "nascet_percent", "{:.0f}%"),
    ),
    FOREST: (_DOUBT, _Figure("Certain", "certain_share", "{:.0%}"), _LENGTH, _Figure("Trees", "trees", "{}")),
}
_PICTURES = {TRACK: (("overview.png", "Overview"), ("cpr.png", "Reformats")), FOREST: (("overlay.png", "Forest"),)}
_GROUPS = ("all", FAILED, "doubtful", "sure", "corrected", WAITING)


def write_page(kind: str, ranked: list[tuple[Case, Row]], path: Path, with_reports: bool) -> None:
    """`ranked` holds each case and its row, in the order to show them."""
    script = (_HERE / "review.js").read_text("utf-8")
    counts = Counter(group for _, row in ranked for group in ("all", _group(row)))
    page = (
        templates_in(_HERE)
        .get_template("review.html")
        .render(
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            groups=[(group, counts[group]) for group in _GROUPS if counts[group]],
            table=layout.TABLE,
            figures=_FIGURES[kind],
            pictures=_PICTURES[kind],
            lines=[(f"{layout.CASES}/{case.key}", _group(row), row) for case, row in ranked],
            with_reports=with_reports and kind == TRACK,
        )
    )
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _group(row: Row) -> str:
    if row["status"] != OK:
        return str(row["status"])
    return "corrected" if row.get("corrected") else "doubtful" if row["doubts"] else "sure"
