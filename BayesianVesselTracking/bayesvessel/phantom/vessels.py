"""One person's vessels, drawn at random about the textbook courses, with the common variants."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from ..model import polyline
from ..model.arrays import Array
from . import courses

STEP_MM = 0.5
VEIN, BRANCH = "vein", "branch"
SIDES = {"right": 1.0, "left": -1.0}
# The share of people with each variant, rounded up from the literature so that fitting meets enough of them.
VARIANTS = {
    "shared origin": 0.2,
    "vertebral from the arch": 0.08,
    "small vertebral": 0.25,
    "vertebral ends in the cerebellum": 0.08,
    "absent vertebral": 0.04,
    "small A1": 0.12,
    "absent A1": 0.08,
    "fetal posterior cerebral": 0.25,
}


@dataclass(eq=False)
class Vessel:
    kind: str  # an artery's name without its side, `BRANCH` or `VEIN`
    side: str  # "left", "right" or ""
    points: Array  # (n, 3), downstream and about `STEP_MM` apart
    radii: Array
    parent: Vessel | None = None  # holds its first point
    outlet: Vessel | None = None  # holds its last point, where it joins another
    parts: dict[str, int] = field(default_factory=dict)  # the row at which each landmark starts

    @property
    def name(self) -> str:
        return f"{self.side} {self.kind}".strip()

    def rows_of(self, part: str) -> slice:
        start = self.parts[part]
        return slice(start, min((row for row in self.parts.values() if row > start), default=len(self.points)))


def spline(knots: Array) -> Array:
    along = polyline.arc_length(knots) + 1e-3 * np.arange(len(knots))
    curve = CubicSpline(along, knots, bc_type="natural")(polyline.even_positions(along[-1], STEP_MM))
    return polyline.resample(curve, STEP_MM)


def bump(positions: Array, centre: float, half_width: float) -> Array:
    return np.asarray(np.cos(np.clip((positions - centre) / half_width, -1, 1) * np.pi / 2) ** 2)


def winding(points: Array, start: float, stop: float, size: float, random: Generator) -> Array:
    """The course with bends of about `size` mm between two arc lengths, and now and then a full loop."""
    along = polyline.arc_length(points)
    share = np.clip((along - start) / max(stop - start, 1), 0, 1)
    phase = random.uniform(0, 2 * np.pi) + 2 * np.pi * share * (stop - start) / random.uniform(22, 60)
    turn = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * np.pi)])
    swing = np.c_[np.cos(phase), random.uniform(-1, 1) * np.sin(phase), random.uniform(-0.6, 0.6) * np.sin(2 * phase)]
    if size > 5 and random.random() < 0.4:
        angle = 2 * np.pi * np.clip((share - random.uniform(0.3, 0.6)) * (stop - start) / 8, 0, 1)
        aside = np.interp(angle, (0, 2 * np.pi), (-0.55, 0.55)) * np.sin(np.pi * share)
        moved = points + random.uniform(5, 8) * turn.apply(np.c_[1 - np.cos(angle), aside, np.sin(angle)])
        return spline(moved)
    return polyline.resample(points + size * np.sin(np.pi * share)[:, None] ** 2 * turn.apply(swing), STEP_MM)


def bent_siphon(knots: Array, side: str, random: Generator) -> tuple[Array, dict[str, int]]:
    """An internal carotid's knots with those in the skull drawn anew, and the knot at which each part starts."""
    entry = courses.INTERNAL_PARTS["petrous"]
    while True:
        points, heading, ends = [knots[entry]], polyline.unit(np.array([0, 0, 1]) + random.normal(0, 0.15, 3)), []
        for straight, towards, degrees, radii in courses.SIPHON_BENDS:
            run, angle, radius = random.uniform(*straight), np.radians(random.uniform(*degrees)), random.uniform(*radii)
            points += [points[-1] + heading * run * share for share in np.linspace(0, 1, int(run / 2) + 2)[1:]]
            way = np.multiply(towards, (SIDES[side], 1, 1)) + random.normal(0, 0.3, 3)
            way = polyline.unit(way - heading * (way @ heading))
            turns = np.linspace(0, angle, int(angle / 0.5) + 1)[1:, None]
            points += list(points[-1] + radius * (np.sin(turns) * heading + (1 - np.cos(turns)) * way))
            heading = np.cos(angle) * heading + np.sin(angle) * way
            ends.append(entry + len(points) - 1)
        siphon = np.array(points)
        along, gaps = polyline.arc_length(siphon), np.linalg.norm(siphon[:, None] - siphon, axis=2)
        if gaps[abs(along[:, None] - along) > 9].min() > 3.8 and np.linalg.norm(siphon[-1] - knots[-1]) < 15:
            siphon += np.outer(along / along[-1], knots[-1] - siphon[-1]) * random.uniform(0.2, 0.7)
            return np.r_[knots[:entry], siphon], courses.INTERNAL_PARTS | {
                "cavernous": ends[1] + 1,
                "supraclinoid": ends[3],
            }


class _Person:
    def __init__(self, random: Generator, variants: set[str], variety: float) -> None:
        self.random, self.variants, self.variety = random, variants, variety
        self.vessels: list[Vessel] = []
        self.odd_side = str(random.choice(list(SIDES)))  # where the one-sided variants are
        self.fork_height = random.normal(0, 10)

    def has(self, variant: str, side: str) -> bool:
        return variant in self.variants and side == self.odd_side

    def knots(self, course: ArrayLike, side: str, scatter: ArrayLike) -> Array:
        knots = np.array(course, float) * (SIDES.get(side, 1.0), 1, 1)
        return knots + self.random.normal(size=knots.shape) * np.reshape(scatter, (-1, 1)) * self.variety

    def size(self, usual: float, spread: float = 0.13) -> float:
        return usual * float(np.exp(self.random.normal(0, spread)))

    def add(
        self,
        kind: str,
        side: str,
        knots: Array,
        radii: ArrayLike,
        parent: Vessel | None = None,
        *,
        at_end: bool = False,
        outlet: Vessel | None = None,
        bends: tuple[int, int, float] | None = None,
        parts: dict[str, int] | None = None,
    ) -> Vessel:
        """`radii` are spread evenly along it; `bends` gives two knots and how far it winds between them."""
        along = polyline.arc_length(knots)
        for other, end, distance in ((parent, 0, along), (outlet, -1, along[-1] - along)):
            if other is not None:
                row = -1 if at_end and end == 0 else polyline.nearest_index(other.points, knots[end])
                fade = np.clip(1 - distance / min(45, along[-1]), 0, 1)
                knots = knots + np.outer(fade, other.points[row] - knots[end])
        points = spline(knots)
        if bends:
            start, stop = (STEP_MM * polyline.nearest_index(points, knots[row]) for row in bends[:2])
            points = winding(points, start, stop, bends[2], self.random)
        stations = np.atleast_1d(radii)
        widths = np.interp(np.linspace(0, 1, len(points)), np.linspace(0, 1, len(stations)), stations)
        starts = {part: polyline.nearest_index(points, knots[row]) for part, row in (parts or {}).items()}
        self.vessels.append(vessel := Vessel(kind, side, points, widths, parent, outlet, starts))
        return vessel

    def tortuosity(self, usual: float) -> float:
        return min(self.random.exponential(usual), 3 * usual) * min(self.variety, 1)

    def grow(self) -> None:
        aorta = self.add("aorta", "", self.knots(courses.AORTA, "", 3), self.size(1) * np.array([16, 14, 11.5]))
        trunk = self.add("brachiocephalic", "", self.knots(courses.BRACHIOCEPHALIC, "", 5), self.size(6.2), aorta)
        knots = self.knots(courses.BASILAR, "", (2.5, 3, 2))
        if self.variety > 1:
            knots[:, 2] -= self.random.uniform(-2, 8)
        basilar = self.add("basilar", "", knots, self.size(1.6, 0.17))
        anterior = []
        for side in SIDES:
            course: ArrayLike = courses.RIGHT_SUBCLAVIAN if side == "right" else courses.LEFT_SUBCLAVIAN
            feeder = trunk if side == "right" else aorta
            radii = self.size(1) * np.array([5.0, 4.0, 3.4])
            subclavian = self.add(
                "subclavian", side, self.knots(course, side, 4), radii, feeder, at_end=feeder is trunk
            )
            self.vertebral(side, aorta, subclavian, basilar)
            internal = self.carotids(side, trunk if "shared origin" in self.variants else feeder)
            anterior.append(self.cerebrals(side, internal, basilar))
        one, other = sorted(anterior, key=lambda artery: artery.parent is None)
        if other.parent is None or self.random.random() < 0.7:
            start = one.points[one.parts["A2"]]
            link = np.linspace(start, other.points[other.parts["A2"]] + 1e-3, 8)
            radius = 0.9 if other.parent is None else self.random.uniform(0.4, 0.9)
            self.vessels.append(Vessel(BRANCH, "", link, np.full(len(link), radius), one, other))
        for artery in list(self.vessels):
            for radius, branch in courses.BRANCHES.get(artery.kind, ()):
                for side in [artery.side] if artery.side else SIDES:
                    radii = min(self.size(radius, 0.2), 0.9 * artery.radii.max()) * np.array([1.1, 0.9, 0.55])
                    knots = self.knots(branch, side, 1.5 + radius * 1.5)
                    self.add(BRANCH, side, knots, radii, artery, bends=(1, -1, self.tortuosity(1.5)))
        self.veins()

    def carotids(self, side: str, feeder: Vessel) -> Vessel:
        random, width = self.random, self.size(2.3)
        knots = self.knots(courses.RIGHT_COMMON if side == "right" else courses.LEFT_COMMON, side, 3)
        lift = float(np.clip(self.fork_height + random.normal(0, 5), -30, 26))
        knots[-2:, 2] += (lift / 2, lift)
        common_radii = width * self.size(1.45, 0.09) * np.array([1.12, 1, 1, 1, 1, 1, 1, random.uniform(1, 1.25)])
        bends = (0, -2, self.tortuosity(2.5))
        common = self.add("common carotid", side, knots, common_radii, feeder, at_end=side == "right", bends=bends)

        # The two branches may leave the fork turned about each other.
        twist = Rotation.from_rotvec([0, 0, random.normal(0, 0.6 * self.variety)])
        spread = self.size(1.0, 0.25)
        inner = self.knots(courses.INTERNAL, side, np.r_[0, 1, 2, 2.5, 1.5, np.full(12, random.uniform(0.6, 1.9))])
        outer = self.knots(courses.EXTERNAL, side, (0, 1, 2, 3, 3, 3))
        inner[9:] += (inner[9:].mean(axis=0) - inner[9:]) * (0, random.uniform(-0.2, 0.45), random.uniform(-0.2, 0.3))
        for knots in (inner, outer):
            knots[1:3] = knots[0] + twist.apply(knots[1:3] - knots[0]) * (spread, spread, 1)
            knots[:, 2] += lift * np.clip(1 - knots[:, 2] / 60, 0, 1)
            knots[:, :2] += np.outer(np.clip(1 - np.arange(len(knots)) / 5, 0, 1), common.points[-1, :2] - knots[0, :2])
        radii = width * np.array([1, 1, 1, 1, 0.97, 0.92, random.uniform(0.65, 0.85)])
        bends, parts = (1 + (random.random() < 0.5), 5, self.tortuosity(4.0)), courses.INTERNAL_PARTS
        if self.variety > 0.5 and random.random() < 0.6:
            inner, parts = bent_siphon(inner, side, random)
        internal = self.add("internal carotid", side, inner, radii, common, at_end=True, bends=bends, parts=parts)
        along, bulb_mm = polyline.arc_length(internal.points), random.uniform(16, 28)
        swell = np.interp(along, (0, 0.25 * bulb_mm, bulb_mm), (1, 1, 0))
        internal.radii += swell * (common.radii[-1] * random.uniform(0.85, 1.15) - width)
        internal.parts |= {"bulb": 0, "neck": min(int(bulb_mm / STEP_MM), internal.parts["petrous"] - 2)}
        radii = width * self.size(0.92) * np.array([1.1, 0.9, 0.75, 0.62])
        self.add("external carotid", side, outer, radii, common, at_end=True, bends=(1, -1, self.tortuosity(1.5)))
        return internal

    def vertebral(self, side: str, aorta: Vessel, subclavian: Vessel, basilar: Vessel) -> None:
        if self.has("absent vertebral", side):
            return
        knots = self.knots(courses.VERTEBRAL, side, np.r_[4, 3, np.full(4, 1.2), np.full(8, 2.0)])
        parts, feeder = dict(courses.VERTEBRAL_PARTS), subclavian
        if side == "left" and "vertebral from the arch" in self.variants:
            knots[:3], feeder = self.knots(((10, -7, -121), (15, -6, -80), (17, -6, -38)), side, 2), aorta
        is_short = self.has("vertebral ends in the cerebellum", side)
        is_small = is_short or self.has("small vertebral", side)
        radii = (self.size(1.05) if is_small else self.size(1.8)) * np.array([1.05, 1, 1, 1, 1, 0.8])
        knots, outlet = (knots[:-1], None) if is_short else (knots, basilar)
        bends = (0, 2 if self.random.random() < 0.7 else 5, self.tortuosity(1.8))
        vessel = self.add("vertebral", side, knots, radii, feeder, bends=bends, parts=parts)
        if outlet is not None:
            fade = np.clip(1 - np.arange(len(vessel.points))[::-1] * STEP_MM / 25, 0, 1)
            vessel.points += np.outer(fade, basilar.points[0] - vessel.points[-1])
            vessel.outlet = basilar

    def cerebrals(self, side: str, internal: Vessel, basilar: Vessel) -> Vessel:
        random = self.random
        knots = self.knots(courses.MIDDLE_CEREBRAL, side, (0, 1.5, 2.5, 2.5))
        self.add("middle cerebral", side, knots, self.size(1) * np.array([1.45, 1.2]), internal, at_end=True)

        knots, radius = self.knots(courses.POSTERIOR_CEREBRAL, side, 2.0), self.size(1.05, 0.18)
        if self.variety > 1:  # from a low basilar tip they climb steeply
            knots[1:, 2] += np.minimum(np.arange(1, len(knots)), 2) * random.uniform(-1, 4.5)
        posterior = self.add("posterior cerebral", side, knots, (radius, 0.85 * radius), basilar, at_end=True)
        is_fetal, joins = self.has("fetal posterior cerebral", side), int(random.uniform(6, 12) / STEP_MM)
        if is_fetal or random.random() < 0.5:
            ends = np.array([internal.points[-int(random.uniform(5, 14) / STEP_MM)], posterior.points[joins]])
            knots = np.array([ends[0], ends.mean(axis=0) + random.normal(0, 1, 3), ends[1]])
            self.add(BRANCH, side, knots, radius if is_fetal else random.uniform(0.35, 0.8), internal, outlet=posterior)
        if is_fetal and random.random() < 0.5:
            posterior.radii[:joins] = random.uniform(0.35, 0.6)
        elif is_fetal:
            posterior.points, posterior.radii, posterior.parent = (
                posterior.points[joins:],
                posterior.radii[joins:],
                None,
            )

        knots = self.knots(courses.ANTERIOR_CEREBRAL, side, (0, 1.2, 1.5, 1.5, 2))
        knots[2:, 0] = SIDES[side] * random.uniform(1.3, 3, 3)
        knots[0] = internal.points[-1]
        anterior = self.add("anterior cerebral", side, knots, self.size(1.08), internal, at_end=True, parts={"A2": 2})
        second = anterior.parts["A2"]
        if self.has("absent A1", side):
            anterior.points, anterior.radii = anterior.points[second:], anterior.radii[second:]
            anterior.parent, anterior.parts = None, {"A2": 0}
        elif self.has("small A1", side):
            anterior.radii[:second] = random.uniform(0.4, 0.65)
        return anterior

    def veins(self) -> None:
        for side in (*SIDES, ""):
            for (least, greatest), course in courses.PAIRED_VEINS if side else courses.SINGLE_VEINS:
                radii = self.random.uniform(least, greatest) * self.random.uniform(0.65, 1.15, len(course))
                self.add(VEIN, side, self.knots(course, side, 2), radii)


def random_vessels(random: Generator, variants: set[str] | None = None, variety: float = 1.0) -> list[Vessel]:
    """Arteries from the aorta to the brain, and veins. `variety` scales how far they stray from the textbook."""
    if variants is None:
        variants = {variant for variant, share in VARIANTS.items() if random.random() < share}
    person = _Person(random, variants, variety)
    person.grow()
    return person.vessels


def change_posture(vessels: list[Vessel], random: Generator) -> None:
    """Another build, neck length, nod and turn of the head."""
    build = np.exp(random.normal(0, 0.06) + random.normal(0, 0.05, 3))
    neck = np.exp(random.normal(0, 0.13))
    turn, lean = random.normal(0, (0.2, 0.07, 0.13)), random.normal(0, 0.17)
    waves, phases = random.normal(0, 1 / 30, (3, 4)), random.uniform(0, 2 * np.pi, 4)
    sways, atlas = random.normal(0, 1.6, (4, 3)), np.array([0, -12, 48])
    points = np.concatenate([vessel.points for vessel in vessels])
    points = points + np.sin(points @ waves + phases) @ sways - atlas
    below = np.minimum(points[:, 2], 0)
    points += np.outer(below, (0, lean, neck - 1)) + np.outer(np.minimum(below + 90, 0), (0, random.normal(0, 0.2), 0))
    share = np.clip(1 + points[:, 2:] / 50, 0, 1)
    points += share * (Rotation.from_rotvec(turn).apply(points) - points)
    first = 0
    for vessel in vessels:
        vessel.points = (points[first : first + len(vessel.points)] + atlas) * build
        first += len(vessel.points)
