"""A reviewer's accept, reject and note, which the review page saves as `decisions.json` for the next run."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..io.failures import reading
from .cases import Case, Row, digest, identity_of

PATTERN = "decisions*.json"  # a browser numbers its further downloads
FORMAT_VERSION = 1
VERDICTS = ("", "accepted", "rejected")


class Decision(NamedTuple):
    verdict: str
    note: str
    result: str  # the `result_id` of what was looked at
    time: float  # milliseconds since 1970: the latest holds


def row_id(case: Case, row: Row) -> str:
    return f"{identity_of(case.key)}-{digest(row['name'])[:8]}"


def result_id(row: Row) -> str:
    """It changes with the figures, so that a verdict on one result is never shown for another."""
    return digest([row.get(column) for column in ("status", "headline", "length_mm", "lumen_volume_mm3")])[:10]


def read_decisions(out: Path) -> dict[str, Decision]:
    found: list[tuple[str, Decision]] = []
    for path in out.glob(PATTERN):
        with reading(path):
            saved = json.loads(path.read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise InputError.about(path, "was saved by a later version of bayesvessel. Update to open it.")
            for key, one in saved["decisions"].items():
                if one["verdict"] not in VERDICTS:
                    raise ValueError("a verdict is neither accepted nor rejected")
                found.append((key, Decision(one["verdict"], str(one["note"]), str(one["result"]), float(one["time"]))))
    return dict(sorted(found, key=lambda pair: pair[1].time))


def cells_of(decision: Decision | None, row: Row) -> Row:
    if decision is None:
        return {}
    is_stale = decision.verdict and decision.result != result_id(row)
    return {"review": "changed since review" if is_stale else decision.verdict, "review_note": decision.note}
