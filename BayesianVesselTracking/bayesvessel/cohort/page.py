"""`review.html`: the cases with their pictures, the most suspect first. It needs no server and no network."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..model.stenosis import category_of
from ..report.rendering import templates_in
from . import layout
from .cases import FAILED, FOREST, OK, TRACK, WAITING, Case, Row, picture_name
from .decisions import FORMAT_VERSION, Decision, result_id, row_id
from .doubt import needs_check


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
        _Figure("Grade", "severity", ""),
    ),
    FOREST: (
        _DOUBT,
        _Figure("Certain", "certain_share", "{:.0%}"),
        _Figure("Length", "length_mm", "{:.0f}"),
        _Figure("Unit", "unit", "{}"),
        _Figure("Trees", "trees", "{}"),
    ),
}
_OF_VESSEL = (("overview.png", "Overview"), ("cpr.png", "Reformats"), ("stenosis.png", "Sections and calipers"))
_GROUPS = {
    "all": "all", FAILED: FAILED, "check": "to check", "routine": "routine", "corrected": "corrected", WAITING: WAITING,
}  # fmt: skip


class _Line(NamedTuple):
    folder: str
    group: str
    grade: str
    pictures: tuple[tuple[str, str], ...]
    id: str
    result: str
    row: Row


def write_page(
    kind: str, ranked: list[tuple[Case, Row]], decisions: dict[str, Decision], path: Path, with_reports: bool
) -> None:
    """`ranked` holds each case and its row, in the order to show them."""
    script = (_HERE / "review.js").read_text("utf-8")
    counts = Counter(group for _, row in ranked for group in ("all", _group(row)))
    lines = [_line(kind, case, row) for case, row in ranked]
    worst_first = sorted(lines, key=lambda line: -(line.row.get("severity") or 0))
    page = (
        templates_in(_HERE)
        .get_template("review.html")
        .render(
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            groups=[(group, counts[group]) for group in _GROUPS if counts[group]],
            words=_GROUPS,
            grades=list(dict.fromkeys(line.grade for line in worst_first if line.grade)),
            decisions={key: decision._asdict() for key, decision in decisions.items()},
            decisions_version=FORMAT_VERSION,
            table=layout.TABLE,
            figures=_FIGURES[kind],
            lines=lines,
            with_reports=with_reports and kind == TRACK,
        )
    )
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _line(kind: str, case: Case, row: Row) -> _Line:
    of_artery = (("arteries.png", "All arteries"), (picture_name(row["name"]), "Reformats and calipers"))
    pictures = (("overlay.png", "Forest"),) if kind == FOREST else of_artery if case.is_whole else _OF_VESSEL
    grade = category_of(row["severity"]) if row.get("percent") is not None else row.get("finding") or ""
    return _Line(f"{layout.CASES}/{case.key}", _group(row), grade, pictures, row_id(case, row), result_id(row), row)


def _group(row: Row) -> str:
    if row["status"] != OK:
        return str(row["status"])
    return "corrected" if row.get("corrected") else "check" if needs_check(row) else "routine"
