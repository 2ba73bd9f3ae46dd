"""A reason to look at a result before relying on it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

# The scale of weights. They order a review, and are not probabilities.
SLIGHT = 0.2  # unlikely to change the answer
MODERATE = 0.4  # may change the figures
SERIOUS = 0.7  # may change the category, or there is no grade


class CautionKind(StrEnum):
    """The values are stored in result files, so they never change."""

    DOUBTFUL_TRACK = "doubtful track"
    UNCERTAIN_END = "uncertain end"
    OTHER_BRANCH = "other branch"
    NO_GRADE = "no grade"
    ORIGIN_NOT_SEEN = "origin not seen"
    END_NOT_SEEN = "end not seen"
    UNSURE_NAME = "unsure name"
    MAY_BE_TIGHTER = "may be tighter"
    WALL_NOT_SEEN = "wall not seen"
    DOUBTFUL_MARKER = "doubtful marker"
    POSSIBLE_OCCLUSION = "possible occlusion"
    WIDE_INTERVAL = "wide interval"


@dataclass(frozen=True)
class Caution:
    kind: CautionKind
    text: str  # whole sentences, which name the place
    weight: float  # 0 to 1: how much it calls for a look
    start_mm: float | None = None  # along the track; None if it concerns the whole vessel
    stop_mm: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1:
            raise ValueError(f"A caution's weight is from 0 to 1, not {self.weight}.")

    @classmethod
    def at(cls, position_mm: float, kind: CautionKind, text: str, weight: float) -> Caution:
        return cls(kind, text, weight, float(position_mm), float(position_mm))

    def summary(self) -> dict[str, str | float | None]:
        start, stop = (None if mm is None else round(mm, 2) for mm in (self.start_mm, self.stop_mm))
        weight = round(self.weight, 3)
        return {"kind": self.kind.value, "text": self.text, "weight": weight, "start_mm": start, "stop_mm": stop}


def combined_weight(weights: Iterable[float]) -> float:
    """From 0 to 1. Each weight takes its share of the trust that the others leave."""
    return 1 - math.prod(1 - weight for weight in weights)
