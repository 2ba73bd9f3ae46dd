"""Scenes as wide as a scan: all of a head and neck, a slab of it, one carotid, another part of the body, or none."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import COMMON, EXTERNAL, INTERNAL, PARTS_OF
from bayesvessel.phantom.vessels import BRANCH, SIDES, VEIN, Vessel

from .disease import Tube, one_of
from .people import random_person
from .scenes import Scene, painted
from .tubes import companions, foreign_tubes, tubes_of

COVERAGES = {"whole": 0.18, "head": 0.19, "neck": 0.1, "one side": 0.27, "elsewhere": 0.06, "test object": 0.2}
MOST_VOXELS = {"whole": 13e6, "head": 8e6, "neck": 7e6, "one side": 5e6, "elsewhere": 2e6, "test object": 1e6}
FINEST_MM = 0.42
ON_ONE_SIDE = (COMMON, INTERNAL, EXTERNAL, "middle cerebral", "anterior cerebral")


def wide_scene(random: Generator, texture: Array) -> Scene:
    coverage = str(random.choice(list(COVERAGES), p=list(COVERAGES.values())))
    foreign = {"elsewhere": _elsewhere, "test object": _test_object}.get(coverage)
    tubes, half = foreign(random) if foreign else _in_a_person(coverage, random)
    step = max(float(np.cbrt(np.prod(2 * half) / MOST_VOXELS[coverage])), FINEST_MM)
    illness = one_of([0, 1 / 1500, 1 / 500, 1 / 200], random, p=(0.15, 0.4, 0.3, 0.15))
    illness *= 8 if coverage == "test object" else 1
    is_plain = random.random() < {"elsewhere": 0.45, "test object": 0.8}.get(coverage, 0.05)
    share_of_ct = 0.55 if coverage == "head" else 0.9
    return painted(tubes, half, step, illness, is_plain, share_of_ct, random, texture)


def _elsewhere(random: Generator) -> tuple[list[Tube], Array]:
    radius = float(np.exp(random.uniform(np.log(0.9), np.log(random.choice([4, 4, 15])))))
    reach = random.uniform(25, 70) + 3 * radius
    tubes = foreign_tubes(radius, reach, random)
    if random.random() < 0.55:  # upright, as in a limb or a test object
        turn = Rotation.align_vectors([(0, 0, 1)], [tubes[0].course[-1] - tubes[0].course[0]])[0]
        tubes = [Tube(turn.apply(tube.course - tubes[0].course.mean(axis=0)), tube.healthy) for tube in tubes]
    tubes += companions(tubes, reach, random, one_of([0, 1, 1, 4], random))
    return tubes, np.minimum(abs(tubes[0].course).max(axis=0) + 12 + radius, reach * np.array([0.8, 0.8, 1.3]))


def _test_object(random: Generator) -> tuple[list[Tube], Array]:
    """One tube, as people draw or print it: straight, bent or wound."""
    radius, along = np.exp(random.uniform(0, 1.6)), np.arange(0, random.uniform(25, 130), 0.5)
    bend = random.choice([1e4, random.uniform(3, 14) * radius])
    pitch = random.choice([0, random.uniform(0.25, 0.9)])
    turns = along[along < (np.inf if pitch else 5.8 * bend)] / bend
    course = bend * np.c_[np.sqrt(1 - pitch**2) * np.c_[np.cos(turns), np.sin(turns)], pitch * turns]
    upright = Rotation.align_vectors([random.normal((0, 0, 1), random.choice([0, 0.5]))], [course[-1] - course[0]])[0]
    course = (upright, Rotation.identity(), Rotation.random(random_state=random))[random.choice([0, 0, 1, 2])].apply(
        course
    )
    course -= (course.max(axis=0) + course.min(axis=0)) / 2
    tubes = [Tube(course, radius * np.linspace(1, random.choice([1, random.uniform(0.6, 1.5)]), len(course)))]
    margins = radius + random.uniform(4, 12) * np.array([1, 1, random.choice([-0.8, 1])])
    half = np.maximum(course.max(axis=0) + margins, radius + 6)
    return tubes + companions(tubes, 15, random, one_of([0, 0, 2], random)), half


def _in_a_person(coverage: str, random: Generator) -> tuple[list[Tube], Array]:
    vessels = random_person(random)
    side = str(random.choice(list(SIDES)))
    internal = next(one for one in vessels if one.kind == INTERNAL and one.side == side)
    if coverage == "one side":
        vessels = _cut_out(vessels, internal, random)
    turn = Rotation.from_rotvec(random.normal(0, (0.13, 0.05, 0.07))).as_matrix()
    size = np.exp(random.normal(-0.02, 0.06))
    for vessel in vessels:
        vessel.points, vessel.radii = size * vessel.points @ turn.T, size * vessel.radii
    fork, canal, top = internal.points[[0, internal.parts["petrous"], -1], 2]
    bottom, ceiling = {
        "whole": (vessels[1].points[0, 2] + random.uniform(-35, 25), top + random.uniform(5, 70)),
        "head": (random.uniform(canal - 40, canal + 22), top + random.uniform(8, 60)),
        "neck": (fork - random.uniform(20, 140), random.uniform(fork + 25, top - 15)),
        "one side": (fork - random.uniform(12, 60), random.choice([top + random.uniform(5, 30)] * 5 + [fork + 60])),
    }[coverage]
    shown = [internal] if coverage == "one side" else [one for one in vessels if one.kind in PARTS_OF]
    points = np.concatenate([one.points[: 110 if one.kind == "subclavian" else None] for one in shown])
    points = points[(points[:, 2] > bottom) & (points[:, 2] < ceiling)]
    margins = random.uniform(10, 28, (2, 2))
    low = np.r_[points[:, :2].min(axis=0) - margins[0], bottom]
    high = np.r_[points[:, :2].max(axis=0) + margins[1], ceiling]
    for vessel in vessels:
        vessel.points = vessel.points - (low + high) / 2
    tubes = tubes_of(vessels, (high - low) / 2, random)
    return tubes + companions(tubes, 20, random, 1.0 if coverage == "one side" else 0.3), (high - low) / 2


def _lengthen(communicating: Vessel, posterior: Vessel) -> None:
    """Without a basilar to be seen, a posterior cerebral is one more branch of the carotid, and no terminus."""
    beyond = slice(polyline.nearest_index(posterior.points, communicating.points[-1]) + 1, None)
    communicating.points = np.r_[communicating.points, posterior.points[beyond]]
    communicating.radii = np.r_[communicating.radii, np.minimum(posterior.radii[beyond], communicating.radii[-1])]
    communicating.outlet = None


def _cut_out(vessels: list[Vessel], internal: Vessel, random: Generator) -> list[Vessel]:
    """A crop may hold one carotid and little else, and may have been turned any way, as may the head on its neck."""
    if random.random() < 0.35:
        return vessels
    kept, twigs = set[Vessel](), random.uniform(0.3, 1.2)
    for one in vessels:
        is_own = one.side == internal.side and one.kind in ON_ONE_SIDE
        if one.outlet is not None and one.outlet.kind == "posterior cerebral" and one.parent is internal:
            _lengthen(one, one.outlet)
        is_twig = one.kind == BRANCH and one.parent in kept and random.random() < twigs
        is_vein = one.kind == VEIN and one.side == internal.side and random.random() < 0.3 + 0.6 * bool(one.parts)
        kept |= {one} if is_own or is_twig or is_vein else set()
    vessels = [one for one in vessels if one in kept]
    if random.random() < 0.8:
        fork, pivot = internal.points[0], internal.points[internal.parts["petrous"]]
        twist, spin = random.uniform(-np.pi, np.pi, 2)
        upright = Rotation.align_vectors([(0, 0, 1)], [internal.points[-1] - pivot])[0].as_rotvec()
        tilt, longer = upright * random.uniform(0, 1.2) + random.normal(0, 0.15, 3), random.uniform(-5, 40)
        straighten = np.r_[(fork - pivot)[:2], 0] * random.uniform(0, 1)
        for one in vessels:
            rise = np.clip((one.points[:, 2] - fork[2] - 15) / max(pivot[2] - fork[2] - 20, 15), 0, 1)
            rise = (rise * rise * (3 - 2 * rise))[:, None]
            points = Rotation.from_rotvec(rise**2 * tilt).apply(one.points - pivot - (1 - rise) * straighten)
            points = Rotation.from_rotvec((rise**2 * twist + spin) * (0, 0, 1)).apply(points)
            one.points, one.side = points + rise * (0, 0, longer), ""
    return vessels
