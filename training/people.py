"""The phantom's textbook vessels made more like a patient's: elongated with age, richly branched, and crowded."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.phantom.vessels import BRANCH, STEP_MM, VEIN, Vessel, change_posture, random_vessels, spline

from .disease import wander

# By artery or part: how far it sways in old age, and over what length, in mm.
SWAYS = {
    "aorta": (4, 40), "brachiocephalic": (5, 20), "subclavian": (6, 18), "common carotid": (5, 22),
    "bulb": (1.5, 12), "neck": (4.5, 13), "petrous": (1.3, 9), "cavernous": (1.6, 6.5), "supraclinoid": (1.4, 7),
    "external carotid": (3.5, 11), "V1": (4, 9), "V2": (3.2, 7.5), "V3": (2.5, 7), "V4": (4, 14), "basilar": (3.5, 16),
    "middle cerebral": (2.5, 10), "anterior cerebral": (1.5, 8), "posterior cerebral": (2, 8),
    BRANCH: (2, 6), VEIN: (2, 15),
}  # fmt: skip
# Degrees about each axis, and the least and greatest rise in mm.
SWINGS = {
    "middle cerebral": ((5, 12, 12), -4, 4),
    "anterior cerebral": ((16, 2, 2), -2, 4),
    "posterior cerebral": ((13, 8, 8), -3, 8),
}
TIGHTEST_BEND = 1.6  # radii
COILS = {"neck": 0.18, "V1": 0.05, "common carotid": 0.02}  # the share of each with a full loop
BRAIN = np.array([0.0, -10.0, 130.0])
# For each artery: how many more branches leave it, their least and greatest radius, and their greatest length.
TWIGS = {
    "middle cerebral": (2.0, 0.5, 1.2, 90), "anterior cerebral": (0.7, 0.4, 0.8, 60),
    "posterior cerebral": (0.7, 0.4, 0.8, 60), "external carotid": (1.5, 0.6, 1.4, 70),
    "subclavian": (1.0, 0.6, 1.6, 90), "vertebral": (0.6, 0.4, 0.7, 25), BRANCH: (0.7, 0.4, 1.0, 60),
    VEIN: (1.2, 0.6, 2.0, 70),
}  # fmt: skip


def random_person(random: Generator) -> list[Vessel]:
    vessels = random_vessels(random, variety=random.uniform(0.7, 1.6))
    for vein in vessels:
        if vein.kind == VEIN and vein.radii.mean() > 1.8 and vein.points[:, 2].max() > 100:
            _mark_dural_sinus(vein)
    vessels += _venous_plexus(vessels, random)
    joints = {vessel: _joints(vessel) for vessel in vessels}
    age = random.choice([random.uniform(0, 0.6), random.uniform(0.4, 1.5)])
    for vessel in vessels:
        _sway(vessel, age * np.exp(random.normal(0, 0.3)), random)
    for vessel in vessels:
        _swing(vessel, random)
    for vessel in vessels:
        _reattach(vessel, *joints[vessel])
    for vessel in vessels:
        _coil(vessel, random)
    vessels += _twigs(vessels, random)
    _reproportion(vessels, random)
    change_posture(vessels, random)
    for vessel in vessels:
        _respace(vessel)
    return vessels


def wandering_course(start: Array, heading: Array, length: float, bend: float, random: Generator) -> Array:
    """`bend` is the length over which it turns by about a radian."""
    knots = [start]
    for _ in range(int(length / (bend / 2)) + 2):
        knots.append(knots[-1] + heading * bend / 2)
        heading = polyline.unit(heading + random.normal(0, 0.4, 3))
    return spline(np.array(knots))


def _mark_dural_sinus(vein: Vessel) -> None:
    """It runs along the skull, and the jugular vein then leaves that through a foramen."""
    vein.parts = {"skull": 0}
    for part, height in (("foramen", 73), ("jugular", 60)):
        if (below := vein.points[:, 2] < height).any():
            vein.parts[part] = int(below.argmax())


def _venous_plexus(vessels: list[Vessel], random: Generator) -> list[Vessel]:
    """The channels that join the two cavernous sinuses, before and behind the pituitary and down the clivus."""
    siphons = [vessel.points[vessel.rows_of("cavernous")] for vessel in vessels if "cavernous" in vessel.parts]
    channels = []
    for _ in range(random.integers(0, 5)):
        share = random.uniform(0, 0.9)
        ends = np.array([siphon[int(share * len(siphon))] for siphon in siphons]) + random.normal(0, 2, (2, 3))
        middle = ends.mean(axis=0) + np.array([0, 14 * (share - 0.5), 0]) + random.normal(0, 2, 3)
        points = spline(np.array([ends[0], middle, ends[1]]))
        channels.append(Vessel(VEIN, "", points, np.full(len(points), random.uniform(0.8, 2.4)), parts={"plexus": 0}))
    return channels


def _joints(vessel: Vessel) -> tuple[int, int]:
    """The rows of its parent and of its outlet at which it starts and ends."""
    first, last = (
        0 if other is None else polyline.nearest_index(other.points, vessel.points[end])
        for other, end in ((vessel.parent, 0), (vessel.outlet, -1))
    )
    return first, last


def _sway(vessel: Vessel, age: float, random: Generator) -> None:
    along, offsets = np.arange(len(vessel.points)) * STEP_MM, np.zeros_like(vessel.points)
    for part in [part for part in vessel.parts if part in SWAYS] or [vessel.kind]:
        size, length = SWAYS[part]
        share = np.zeros(len(along))
        share[vessel.rows_of(part) if part in vessel.parts else slice(None)] = 1
        size = min(size * (1 if part in ("petrous", "cavernous", "supraclinoid") else age), 2 * size)
        size = min(size, length**2 / (6 * TIGHTEST_BEND * vessel.radii[share > 0].mean())) if share.any() else 0
        waves = np.column_stack([wander(along, length, random) for _ in range(3)])
        offsets += size * 0.7 * gaussian_filter1d(share, 10)[:, None] * waves
    tangents = polyline.tangents(vessel.points)
    offsets -= tangents * (offsets * tangents).sum(axis=1, keepdims=True)
    vessel.points = vessel.points + gaussian_filter1d(offsets, 3, axis=0, mode="nearest")


def _swing(vessel: Vessel, random: Generator) -> None:
    """A cerebral artery leaves at its own angle, and arches up or sags."""
    if vessel.kind in SWINGS:
        along, (degrees, lowest, highest) = np.arange(len(vessel.points))[:, None] * STEP_MM, SWINGS[vessel.kind]
        turned = Rotation.from_rotvec(random.normal(0, degrees), degrees=True).apply(vessel.points - vessel.points[0])
        arch = np.sin(np.minimum(along / random.uniform(10, 30), 1) * random.choice([1, 1, 2]) * np.pi / 2)
        vessel.points = vessel.points[0] + turned + arch * (0, 0, random.uniform(lowest, highest))


def _reattach(vessel: Vessel, first: int, last: int) -> None:
    along = np.arange(len(vessel.points)) * STEP_MM
    for other, row, end, distance in ((vessel.parent, first, 0, along), (vessel.outlet, last, -1, along[::-1])):
        if other is not None:
            fade = np.cos(np.minimum(distance / min(30, along[-1] + 1e-9), 1) * np.pi / 2) ** 2
            vessel.points = vessel.points + np.outer(fade, other.points[row] - vessel.points[end])


def _coil(vessel: Vessel, random: Generator) -> None:
    """A full loop, whose limbs lie against each other where they cross."""
    part = next((part for part in COILS if part in vessel.parts or part == vessel.kind), None)
    if part is None or random.random() > COILS[part]:
        return
    rows = np.arange(len(vessel.points))[vessel.rows_of(part) if part in vessel.parts else slice(None)]
    if len(rows) < 40:
        return
    at, radius = int(random.choice(rows[len(rows) // 4 : -len(rows) // 4])), vessel.radii[rows].mean()
    way = polyline.tangents(vessel.points)[at]
    out = polyline.unit(np.cross(way, random.normal(size=3)))
    angles = np.linspace(0, 2 * np.pi, 60)[1:, None]
    loop = np.sin(angles) * way * random.uniform(0.7, 1.2) + (1 - np.cos(angles)) * out
    aside = np.cross(way, out) * (2 * radius + random.uniform(-0.2, 2)) * random.choice([-1, 1])
    fade = np.cos(np.minimum(abs(np.arange(len(vessel.points)) - at) / min(40, at, len(vessel.points) - at), 1) * 1.57)
    points = vessel.points + np.outer(fade**2 * np.where(np.arange(len(fade)) > at, 0.5, -0.5), aside)
    loop = points[at] + radius * random.uniform(1.8, 4) * loop + aside * np.sin(angles / 4) ** 2
    vessel.points = np.insert(points, at + 1, loop[:-1], axis=0)
    vessel.radii = np.insert(vessel.radii, at + 1, np.full(len(loop) - 1, vessel.radii[at]))
    vessel.parts = {name: row + (len(loop) - 1) * (row > at) for name, row in vessel.parts.items()}


def _twigs(vessels: list[Vessel], random: Generator) -> list[Vessel]:
    twigs, richness = [], random.uniform(0, 1.2)
    for vessel in vessels:
        count, least, greatest, longest = TWIGS.get(vessel.kind, (0, 0, 0, 0))
        for row in random.integers(len(vessel.points) // 4, len(vessel.points), random.poisson(richness * count)):
            start, radius = vessel.points[row], min(random.uniform(least, greatest), 0.95 * vessel.radii[row])
            onward = polyline.unit(start - vessel.points[max(row - 4, 0)]) + random.normal(0, 0.9, 3)
            onward += polyline.unit(BRAIN - start) * 2 * ("skull" in vessel.parts and start[2] > 90)
            bend = random.uniform(5, 25)
            points = wandering_course(start, polyline.unit(onward), random.uniform(8, longest), bend, random)
            kind = VEIN if vessel.kind == VEIN else BRANCH
            twigs.append(Vessel(kind, vessel.side, points, radius * np.linspace(1, 0.65, len(points)), vessel))
    return twigs


def _reproportion(vessels: list[Vessel], random: Generator) -> None:
    """Each storey of the body is taller or shorter, wider or narrower, and leans its own way."""
    heights = np.array([-200.0, -120, -75, -30, 10, 50, 75, 100, 130, 210])
    storeys = np.diff(heights)
    stretched = np.r_[0, np.cumsum(storeys * np.exp(random.normal(-0.04, 0.19, len(storeys))))]
    leans = np.r_[np.zeros((1, 2)), np.cumsum(storeys[:, None] * random.normal(0, (0.06, 0.16), (9, 2)), axis=0)]
    table = np.c_[leans, stretched - heights, random.normal(0, 0.1, len(heights))]
    table[:, :3] -= table[4, :3]
    levels = np.arange(-260.0, 260)
    table = gaussian_filter1d(polyline.interpolate(levels, heights, table), 7, axis=0, mode="nearest")
    for vessel in vessels:
        moves = polyline.interpolate(vessel.points[:, 2], levels, table)
        vessel.points = vessel.points + moves[:, :3] + np.outer(vessel.points[:, 0] * moves[:, 3], (1, 0, 0))


def _respace(vessel: Vessel) -> None:
    along = polyline.arc_length(vessel.points)
    positions = polyline.even_positions(along[-1], STEP_MM)
    vessel.points = polyline.interpolate(positions, along, vessel.points)
    vessel.radii = np.interp(positions, along, vessel.radii)
    vessel.parts = {part: int(np.searchsorted(positions, along[row])) for part, row in vessel.parts.items()}


def push_apart(vessels: list[Vessel], reach: Array, random: Generator) -> None:
    """Arteries do not run through each other, so the thinner gives way. Only within `reach` of the origin."""
    arteries = [one for one in vessels if one.kind != VEIN and (abs(one.points) < reach).all(axis=1).any()]
    if not arteries:
        return
    stride, gap = 3, random.uniform(0.1, 1.0)
    owner = np.concatenate([np.full(len(one.radii[::stride]), number) for number, one in enumerate(arteries)])
    radii, freedom = (np.concatenate([each(one)[::stride] for one in arteries]) for each in (_radii, _freedom))
    for _ in range(3):
        points = np.concatenate([one.points[::stride] for one in arteries])
        near = np.flatnonzero((abs(points) < reach).all(axis=1) & (radii < 5))
        own, other = near[KDTree(points[near]).query_pairs(6.0, output_type="ndarray")].T
        own, other = np.r_[own, other], np.r_[other, own]
        apart = points[own] - points[other]
        depth = radii[own] + radii[other] + gap - np.linalg.norm(apart, axis=1)
        is_foreign = (owner[own] != owner[other]) | (abs(own - other) * stride * STEP_MM > 4 * radii[own] + 2)
        depth *= is_foreign * freedom[own] * radii[other] ** 2 / (radii[own] ** 2 + radii[other] ** 2)
        order = np.flatnonzero(depth > 0)[np.argsort(depth[depth > 0])]  # the deepest is written last
        pushes = np.zeros_like(points)
        pushes[own[order]] = polyline.unit(apart[order]) * depth[order, None]
        for number in np.unique(owner[own[order]]):
            one, moves = arteries[number], np.repeat(pushes[owner == number], stride, axis=0)
            one.points = one.points + 1.3 * gaussian_filter1d(moves[: len(one.points)], 6, axis=0)


def _radii(vessel: Vessel) -> Array:
    return vessel.radii


def _freedom(vessel: Vessel) -> Array:
    """From 0 at its junctions, where it is meant to overlap, to 1."""
    along = np.arange(len(vessel.points)) * STEP_MM
    reach = 3 * vessel.radii[0] + 2 * (0 if vessel.parent is None else min(vessel.parent.radii.max(), 8))
    return np.clip(np.minimum(along / reach, along[::-1] / (4 * vessel.radii[-1])) * 2 - 1.2, 0, 1)
