"""How much a result needs a person's eye, from 0 to 1, and why. It orders the review; it is not a probability."""

from __future__ import annotations

import statistics
from collections import defaultdict
from typing import TYPE_CHECKING

from ..model.artery import NAMES
from ..model.caution import MODERATE, SLIGHT, combined_weight
from .cases import OK, Row

if TYPE_CHECKING:
    from ..model.artery import Artery
    from ..model.forest import Forest

_USUAL_LENGTHS = (0.6, 1.6)  # times the median
_UNUSUAL_LENGTH_WEIGHT = 0.6
_FEWEST_TO_COMPARE = 8


def of_vessel(artery: Artery) -> Row:
    """Its cautions. A lesion and the track's mean confidence only order the vessels that have the same ones."""
    tie_break = SLIGHT * (1 - float(artery.track.confidence.mean())) if artery.track else 0.0
    if artery.stenosis.lesions:  # an artefact feigns a narrowing more often than it hides one
        tie_break = combined_weight([tie_break, SLIGHT])
    # Many slight cautions, as each real scan has, must not outweigh one that may change the answer.
    doubt = combined_weight([tie_break, *(caution.weight / 2**rank for rank, caution in enumerate(artery.cautions))])
    return {"doubt": round(doubt, 3), "doubts": " ".join(caution.text for caution in artery.cautions)}


def needs_check(row: Row) -> bool:
    return bool(row["doubts"]) and row["doubt"] >= MODERATE


def of_forest(forest: Forest) -> Row:
    certain = forest.summary()["certain_share"]
    if certain is None:
        return _combined([(1.0, "no vessels found")])
    unsure, apart = 1 - certain, 1 - forest.diagnostics.agreement
    return _combined(
        [(unsure, f"{unsure:.0%} of the length is uncertain"), (apart, f"the chains differ on {apart:.0%} of edges")]
    )


def mark_unusual_lengths(rows: list[Row]) -> None:
    """A track can be sure of itself and still stop early. Only the others of its name show that, or else all others."""
    done = [row for row in rows if row["status"] == OK and row["length_mm"] is not None]
    lengths = defaultdict(list)
    for row in done:
        lengths[row["name"]].append(row["length_mm"])
        if row["name"] not in NAMES:  # each named artery has a length of its own
            lengths[None].append(row["length_mm"])
    medians = {name: statistics.median(each) for name, each in lengths.items() if len(each) >= _FEWEST_TO_COMPARE}
    for row in done:
        usual = medians.get(row["name"], None if row["name"] in NAMES else medians.get(None))
        if (
            usual
            and not row.get("corrected")
            and not _USUAL_LENGTHS[0] <= row["length_mm"] / usual <= _USUAL_LENGTHS[1]
        ):
            why = f"Much {'shorter' if row['length_mm'] < usual else 'longer'} than the usual {usual:.0f} mm."
            row["doubt"] = round(combined_weight([_UNUSUAL_LENGTH_WEIGHT, row["doubt"]]), 3)
            row["doubts"] = " ".join(filter(None, (why, row["doubts"])))


def _combined(doubts: list[tuple[float, str]]) -> Row:
    named = [why for weight, why in sorted(doubts, reverse=True) if weight >= SLIGHT]
    return {"doubt": round(combined_weight(weight for weight, _ in doubts), 3), "doubts": "; ".join(named)}
