"""A stenosis grade, and the sections that it rests on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

from ..errors import InputError
from .caution import Caution
from .lumen import Lumen, Section

MILD_FROM_PERCENT = 20.0  # less is within a healthy artery's variation
CATEGORIES = ((70.0, "severe"), (50.0, "moderate"), (MILD_FROM_PERCENT, "mild"), (0.0, "none"))

MarkerPositions = tuple[float | None, float | None]  # narrowest and reference, mm along the track; None is automatic
AUTOMATIC: MarkerPositions = (None, None)

SUMMARY_FIELDS = (
    "finding",
    "category",
    "nascet_percent",
    "nascet_low",
    "nascet_high",
    "area_percent",
    "narrowest_at_mm",
    "narrowest_diameter_mm",
    "narrowest_area_mm2",
    "reference_at_mm",
    "reference_diameter_mm",
    "reference_area_mm2",
    "lesion_count",
    "worst_lesion_percent",
    "lumen_volume_mm3",
    "calcium_volume_mm3",
    "stenosis_notes",
)


class Finding(str, Enum):
    """Only a graded vessel has a percent."""

    GRADED = "graded"
    NEAR_OCCLUSION = "near-occlusion"
    OCCLUSION = "occlusion"
    TOO_SHORT = "too short to grade"
    TOO_UNSURE = "too unsure to grade"


@dataclass(frozen=True)
class Lesion:
    """A focal narrowing. Positions are mm along the track."""

    position: float  # of its least diameter
    start: float
    stop: float
    least_diameter: float
    nascet_percent: float  # in a carotid's neck against the reference; elsewhere against the artery on either side
    beyond_neck: bool = False


@dataclass(frozen=True, eq=False)
class Stenosis:
    lumen: Lumen
    finding: Finding
    narrowest: Section | None = None
    reference: Section | None = None
    nascet_percent: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    area_percent: float | None = None
    lesions: tuple[Lesion, ...] = ()  # the worst first
    cautions: tuple[Caution, ...] = ()
    markers: MarkerPositions = AUTOMATIC
    may_be_tighter: bool = False  # part of the lesion was not measured, so the percent is a lower bound
    # What `moved` grades with. Whoever makes or loads a grade hands it in, so that values import no rules.
    grader: Callable[[Lumen, float | None, float | None], Stenosis] | None = field(
        default=None, repr=False, metadata={"stored": False}
    )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(caution.text for caution in self.cautions)

    @property
    def category(self) -> str:
        if self.nascet_percent is None:
            return self.finding.value
        seen = _category(self.nascet_percent)
        return f"{seen} or worse" if self.may_be_tighter and seen != "severe" else seen

    @property
    def headline(self) -> str:
        if self.nascet_percent is None or self.interval is None or self.narrowest is None:
            return self.finding.value.capitalize()
        others = [lesion for lesion in self.lesions if not lesion.start <= self.narrowest.position <= lesion.stop]
        verdict = f"{_category(self.nascet_percent).capitalize()} stenosis"
        if _category(self.nascet_percent) == "none":
            verdict = "No stenosis" if self.nascet_percent < MILD_FROM_PERCENT / 2 else "Minimal stenosis"
            verdict += " at the marker" if others else ""
        low, high = self.interval
        verdict += " or worse, partly unseen" if self.may_be_tighter else ""
        text = f"{verdict}: {self.nascet_percent:.0f}% NASCET (95% interval {low:.0f} to {high:.0f}%)"
        places = ", ".join(f"{lesion.nascet_percent:.0f}% at {lesion.position:.0f} mm" for lesion in others)
        return f"{text}; also narrowed by {places}" if others else text

    def moved(self, narrowest_mm: float | None = None, reference_mm: float | None = None) -> Stenosis:
        """The grade with either marker at another position. A marker that was set before stays set."""
        if self.grader is None or self.lumen.is_empty:
            raise InputError("This finding rests on no measured lumen, so it has no markers to move.")
        return self.grader(
            self.lumen,
            self.markers[0] if narrowest_mm is None else narrowest_mm,
            self.markers[1] if reference_mm is None else reference_mm,
        )

    def summary(self) -> dict[str, float | int | str | None]:
        """The figures for one row of a table, under `SUMMARY_FIELDS`."""
        values: list[float | int | str | None] = [self.finding.value, self.category, self.nascet_percent]
        values += [*(self.interval or (None, None)), self.area_percent]
        for section in (self.narrowest, self.reference):
            values += [section.position, section.least_diameter, section.area] if section else [None] * 3
        values += [len(self.lesions), self.lesions[0].nascet_percent if self.lesions else None]
        values += [self.lumen.volume, self.lumen.calcium_volume, " ".join(self.notes)]
        rounded = (round(value, 2) if isinstance(value, float) else value for value in values)
        return dict(zip(SUMMARY_FIELDS, rounded, strict=True))


def _category(percent: float) -> str:
    return next(name for least, name in CATEGORIES if round(percent) >= least)
