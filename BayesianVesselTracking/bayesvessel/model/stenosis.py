"""A stenosis grade, and the sections that it rests on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from ..errors import InputError
from .caution import Caution, CautionKind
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
    "artery",
    "method",
    "percent",
    "place",
    "not_assessable_mm",
    "edits",
)


class Finding(StrEnum):
    """Only a graded vessel has a percent."""

    GRADED = "graded"
    NEAR_OCCLUSION = "near-occlusion"
    OCCLUSION = "occlusion"
    TOO_SHORT = "too short to grade"
    TOO_UNSURE = "too unsure to grade"
    VEIN = "a vein, not graded"

    @property
    def severity(self) -> float:
        """Of a vessel without a percent, on the scale of percents."""
        return _SEVERITY.get(self, UNGRADED_SEVERITY)


UNGRADED_SEVERITY = 49.0  # it needs a look before any mild stenosis does
_SEVERITY = {Finding.OCCLUSION: 102.0, Finding.NEAR_OCCLUSION: 101.0, Finding.VEIN: -1.0}
_PARTIAL = (CautionKind.ORIGIN_NOT_SEEN, CautionKind.END_NOT_SEEN)


@dataclass(frozen=True)
class Lesion:
    """A focal narrowing. Positions are mm along the track."""

    position: float  # of its least diameter
    start: float
    stop: float
    least_diameter: float
    nascet_percent: (
        float  # by `method`: in a carotid's neck against the reference, elsewhere against normal artery nearby
    )
    beyond_neck: bool = False
    method: str = "NASCET"  # or "WASID", or "by diameter"
    place: str = ""  # such as "bulb, 9 mm above the fork"; "" in a vessel without a name

    @property
    def percent(self) -> float:
        return self.nascet_percent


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
    method: str = "NASCET"  # of `percent`, `interval` and `area_percent`
    other_percent: float | None = None  # by any method but NASCET, which needs an internal carotid and its origin
    place: str = ""  # of the narrowest section, or of the finding
    not_assessable: tuple[tuple[float, float], ...] = ()  # from where to where, mm along the track
    # What `moved` grades with. Whoever makes or loads a grade hands it in, so that values import no rules.
    grader: Callable[[Lumen, float | None, float | None], Stenosis] | None = field(
        default=None, repr=False, metadata={"stored": False}
    )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(caution.text for caution in self.cautions)

    @property
    def percent(self) -> float | None:
        """At the narrowest marker, by `method`."""
        return self.other_percent if self.nascet_percent is None else self.nascet_percent

    @property
    def category(self) -> str:
        if self.percent is None:
            return self.finding.value
        seen = category_of(self.percent)
        return f"{seen} or worse" if self.may_be_tighter and seen != "severe" else seen

    @property
    def severity(self) -> float:
        """Orders findings: the worst percent, with occlusions above all and a vessel without a grade as moderate."""
        if self.percent is None:
            return self.finding.severity
        return max([self.percent, *(lesion.percent for lesion in self.lesions)])

    @property
    def headline(self) -> str:
        """The worst finding first."""
        return self._findings() + " (edited)" * self.is_edited

    @property
    def is_edited(self) -> bool:
        """Whether a user has changed a contour or the name. `lumen.edits` says how."""
        return bool(self.lumen.edits)

    def _findings(self) -> str:
        where = f", {self.place}" if self.place else ""
        if self.percent is None or self.interval is None or self.narrowest is None:
            return self.finding.value.capitalize() + where
        others = [lesion for lesion in self.lesions if not lesion.start <= self.narrowest.position <= lesion.stop]
        low, high = self.interval
        figure = f"{self.percent:.0f}% {self.method} (95% interval {low:.0f} to {high:.0f}%)"
        if others and others[0].percent > self.percent:
            worst = others.pop(0)
            text = f"{category_of(worst.percent).capitalize()} stenosis: {_described(worst)}; {figure} at the marker"
            text += ", which is partly unseen" * self.may_be_tighter
        else:
            text = f"{self._verdict(self.percent)}: {figure}{where * (category_of(self.percent) != 'none')}"
        text += f"; also narrowed by {', '.join(map(_described, others))}" if others else ""
        ends = [caution.start_mm for caution in self.cautions if caution.kind is CautionKind.POSSIBLE_OCCLUSION]
        return text + "".join(f"; possibly shut at {position:.0f} mm" for position in ends)

    def _verdict(self, percent: float) -> str:
        if self.may_be_tighter:
            return (
                f"{category_of(percent).capitalize()} stenosis or worse, partly unseen"
                if percent >= MILD_FROM_PERCENT
                else "Partly unseen"
            )
        if category_of(percent) != "none":
            return f"{category_of(percent).capitalize()} stenosis"
        is_partial = self.not_assessable or any(caution.kind in _PARTIAL for caution in self.cautions)
        verdict = "No stenosis" if percent < MILD_FROM_PERCENT / 2 else "Minimal stenosis"
        return verdict + (
            " at the marker" if self.markers[0] is not None else " in the part seen" if is_partial else ""
        )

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
        values += [
            self.lumen.course.name if self.lumen.course else "",
            self.method * (self.percent is not None),
            self.percent,
        ]
        values += [self.place, float(sum(stop - start for start, stop in self.not_assessable))]
        values += ["; ".join(self.lumen.edits)]
        rounded = (round(value, 2) if isinstance(value, float) else value for value in values)
        return dict(zip(SUMMARY_FIELDS, rounded, strict=True))


def category_of(percent: float) -> str:
    return next(name for least, name in CATEGORIES if round(percent) >= least)


def _described(lesion: Lesion) -> str:
    where = f"{lesion.method}, {lesion.place}" if lesion.place else f"at {lesion.position:.0f} mm"
    return f"{lesion.percent:.0f}% {where}"
