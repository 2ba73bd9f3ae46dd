"""How much a result needs a person's eye, from 0 to 1, and why. It orders the review; it is not a probability."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from typing import TYPE_CHECKING

from ..model.track import StopReason, Track
from .cases import OK, Row

if TYPE_CHECKING:
    from ..forest.result import Forest
    from ..model.stenosis import Stenosis

Doubts = list[tuple[float, str]]

WORTH_NAMING = 0.2
_OF_STOP = {StopReason.LOST: 0.5, StopReason.LUMEN_ENDS: 0.4, StopReason.LENGTH_LIMIT: 0.4, StopReason.SCAN_GAP: 0.3}
_USUAL_LENGTHS = (0.6, 1.6)  # times the median
_FEWEST_TO_COMPARE = 8


def of_vessel(track: Track, stenosis: Stenosis) -> Row:
    unsure = track.length * float(track.doubtful.mean())
    doubts = [(1 - float(track.confidence.mean()), "low confidence")]
    if unsure:
        doubts.append((1 - 0.8 * math.exp(-unsure / 15), f"{math.ceil(unsure)} mm doubtful"))
    if track.alternatives:
        likeliest = max(float(other.probability) for other in track.alternatives)
        doubts.append((min(1.6 * likeliest, 0.9), f"another branch has probability {likeliest:.0%}"))
    for end, reason in zip(("start", "end"), track.stop_reasons, strict=True):
        doubts.append((_OF_STOP.get(reason, 0.0), f"{end}: {reason.value}"))
    if stenosis.interval is None:
        doubts.append((0.7, stenosis.finding.value))
    else:
        low, high = stenosis.interval
        doubts.append((min(max(high - low - 15, 0) / 50, 0.7), f"stenosis anywhere from {low:.0f} to {high:.0f}%"))
    return _combined(doubts)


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
    done = [row for row in rows if row["status"] == OK]
    lengths = defaultdict(list)
    for row in done:
        lengths[row["name"]].append(row["length_mm"])
        lengths[None].append(row["length_mm"])
    medians = {name: statistics.median(each) for name, each in lengths.items() if len(each) >= _FEWEST_TO_COMPARE}
    for row in done:
        usual = medians.get(row["name"], medians.get(None))
        if (
            usual
            and not row.get("corrected")
            and not _USUAL_LENGTHS[0] <= row["length_mm"] / usual <= _USUAL_LENGTHS[1]
        ):
            why = f"much {'shorter' if row['length_mm'] < usual else 'longer'} than the usual {usual:.0f} mm"
            row["doubt"] = round(1 - 0.4 * (1 - row["doubt"]), 3)
            row["doubts"] = "; ".join(filter(None, (why, row["doubts"])))


def _combined(doubts: Doubts) -> Row:
    named = [why for weight, why in sorted(doubts, reverse=True) if weight >= WORTH_NAMING]
    return {"doubt": round(1 - math.prod(1 - weight for weight, _ in doubts), 3), "doubts": "; ".join(named)}
