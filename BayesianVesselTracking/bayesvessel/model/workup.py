"""What a patient's report shows beyond the arteries' own grades: where to look, the plaques and the forks."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields

from .arrays import Array
from .artery import Arteries
from .lumen import Section
from .shape import Shape
from .stenosis import Finding, category_of


@dataclass(frozen=True)
class Plaque:
    """A stretch that is narrowed or calcified. Positions are mm along the track."""

    start: float
    stop: float
    place: str
    calcium_volume: float | None  # mm³; None unless the scan is a CT
    calcium_arc: float | None  # degrees about the lumen's centre, in the section where it is widest
    thickness: float | None  # the greatest, from the lumen to the outer wall; None where that does not show
    ulcer_depth: float | None  # None if no ulcer was seen

    @property
    def length(self) -> float:
        return self.stop - self.start

    def summary(self) -> dict[str, float | None]:
        values = (self.length, self.calcium_volume, self.calcium_arc, self.thickness, self.ulcer_depth)
        return {key: value and round(value, 1) for key, value in zip(PLAQUE_FIELDS, values, strict=True)}


@dataclass(frozen=True)
class Fork:
    """A carotid fork's geometry. `measures.fork` has the definitions."""

    fork_angle_degrees: float
    internal_angle_degrees: float
    planarity_degrees: float
    area_ratio: float
    internal_to_common: float  # these three are ratios of diameters: the roots of those of the areas
    external_to_common: float
    external_to_internal: float

    def summary(self) -> dict[str, float]:
        return {key: round(value, 1 if key.endswith("degrees") else 3) for key, value in asdict(self).items()}


PLAQUE_FIELDS = (
    "plaque_length_mm",
    "plaque_calcium_mm3",
    "calcium_arc_degrees",
    "plaque_thickness_mm",
    "ulcer_depth_mm",
)
FORK_FIELDS = tuple(field.name for field in fields(Fork))


@dataclass(frozen=True, eq=False)
class Site:
    """A place to look at: a stenosis, an occlusion, or the marker of an artery that has neither."""

    artery: str
    finding: Finding
    place: str
    course: Array  # (n, 3) downstream through it, from the feeding artery if it lies near the origin
    narrowest: Section | None = None  # None if nothing fills, or nothing was measured
    reference: Section | None = None
    percent: float | None = None
    method: str = ""
    interval: tuple[float, float] | None = None
    may_be_tighter: bool = False
    plaque: Plaque | None = None

    @property
    def is_closed(self) -> bool:
        return self.finding in (Finding.OCCLUSION, Finding.NEAR_OCCLUSION)

    @property
    def is_lesion(self) -> bool:
        return self.is_closed or (self.percent is not None and category_of(self.percent) != "none")

    @property
    def severity(self) -> float:
        return self.finding.severity if self.percent is None else self.percent


@dataclass(frozen=True, eq=False)
class Workup:
    arteries: Arteries
    sites: tuple[Site, ...]  # the worst first, and at least one for each artery that has a place to show
    plaques: dict[str, tuple[Plaque, ...]]  # by artery
    forks: dict[str, Fork]  # by internal carotid
    shapes: dict[str, Shape]  # by artery that fills
    parents: dict[str, str]  # the artery that feeds each, where they touch

    def sites_of(self, name: str) -> list[Site]:
        return [site for site in self.sites if site.artery == name]
