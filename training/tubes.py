"""From vessels to the tubes that are painted: a person's, or trees of no anatomy."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import PARTS_OF, Part
from bayesvessel.phantom.vessels import BRANCH, SIDES, VEIN, Vessel, spline

from .disease import Tube, wander
from .people import push_apart, wandering_course

CONTINUED_BY = {"common carotid": "internal carotid", "internal carotid": "middle cerebral"}
PARTS_OF_OTHERS = {VEIN: (Part.VEIN,), BRANCH: (Part.UNNAMED,), "aorta": (Part.AORTA,)}
MARKS = np.dtype([("part", int), ("canal", bool), ("sinus", bool), ("skull", bool)])


def tubes_of(vessels: list[Vessel], half: Array, random: Generator) -> list[Tube]:
    """The stretch of each that matters in the box. A carotid is one tube, so that a plaque can span its fork."""
    push_apart(vessels, half + 4, random)
    onward = {one.parent: one for one in vessels if one.parent and one.kind == CONTINUED_BY.get(one.parent.kind)}
    tube_of: dict[Vessel | None, Tube] = {}
    for vessel in vessels:
        if vessel in onward.values():
            continue
        chain = [vessel]
        while chain[-1] in onward:
            chain.append(onward[chain[-1]])
        rows = np.concatenate([np.c_[one.points, one.radii][bool(place) :] for place, one in enumerate(chain)])
        near = np.flatnonzero((abs(rows[:, :3]) < half + rows[:, 3:] + 8).all(axis=1))
        if len(near) < 8:
            continue
        marks = np.concatenate([_marks(one, random)[bool(place) :] for place, one in enumerate(chain)])
        rows, marks = rows[near[0] : near[-1] + 1], marks[near[0] : near[-1] + 1]
        kernel = np.hanning(7) / np.hanning(7).sum()
        padded = np.pad(rows, ((3, 3), (0, 0)), mode="reflect", reflect_type="odd")
        smooth = np.column_stack([np.convolve(column, kernel, "valid") for column in padded.T])
        importance = {VEIN: 0.3, BRANCH: 0.3}.get(vessel.kind, 1.0)
        tube = Tube(
            smooth[:, :3], np.maximum(smooth[:, 3], 0.3), tube_of.get(vessel.parent), vessel.kind == VEIN, importance
        )
        tube.parts, tube.in_canal, tube.in_sinus, tube.at_skull = (marks[name] for name in MARKS.names or ())
        tube.side = SIDES.get(vessel.side, 0.0) * (vessel.kind in PARTS_OF)
        tube_of |= dict.fromkeys(chain, tube)
    for vessel in vessels:
        if vessel in tube_of and vessel.outlet in tube_of:
            tube_of[vessel].outlet = tube_of[vessel.outlet]
    return list(dict.fromkeys(tube_of.values()))


def _marks(vessel: Vessel, random: Generator) -> Array:
    marks, parts = np.zeros(len(vessel.points), MARKS), PARTS_OF.get(vessel.kind) or PARTS_OF_OTHERS[vessel.kind]
    marks["part"] = parts[0]
    for part in parts[1:]:
        marks["part"][vessel.parts[part.word] :] = part
    if "petrous" in vessel.parts:
        # The bone and the sinus end a little sooner or later than the landmarks do.
        entry, sinus, dura = (
            vessel.parts[part] + random.integers(-12, 13) for part in ("petrous", "cavernous", "supraclinoid")
        )
        marks["canal"][max(entry, 0) : sinus] = marks["sinus"][sinus:dura] = True
    if "V2" in vessel.parts:
        between, along = slice(vessel.parts["V2"], vessel.parts["V4"]), polyline.arc_length(vessel.points)
        marks["canal"][between] = along[between] % random.uniform(15, 20) < random.uniform(4, 8)
        marks["sinus"][between] = random.random() < 0.5
    for stretch, mark in (("skull", "skull"), ("foramen", "canal"), ("plexus", "sinus")):
        if stretch in vessel.parts:
            marks[mark][vessel.rows_of(stretch)] = True
    return marks


def companions(tubes: list[Tube], reach: float, random: Generator, rate: float = 1.0) -> list[Tube]:
    """Veins that touch an artery, and twigs that leave it at any angle."""
    more = []
    for artery in [tube for tube in tubes if tube.importance == 1 and len(tube.course) > 30]:
        if random.random() < 0.3 * rate:
            radius = random.uniform(0.5, 3) * min(float(artery.healthy.mean()), 3)
            gap = random.uniform(-0.3, 1.2) + 0.7 * wander(artery.along, 20, random) ** 2
            if random.random() < 0.3:  # a bend of the artery presses into it, and only its wall parts them
                gap -= radius * np.clip(wander(artery.along, 30, random), 0, 1)
            aside = polyline.unit(np.cross(artery.axes[:, 2], random.normal(size=3)))
            beside = artery.course + aside * (artery.healthy + radius + gap)[:, None]
            beside = beside[random.integers(max(len(beside) - 200, 1)) :][: random.integers(100, 300)]
            course = spline(beside[np.linspace(0, len(beside) - 1, len(beside) // 24 + 2).astype(int)])
            more.append(Tube(course, np.full(len(course), radius), None, True, 0.3))
        for _ in range(random.poisson(0.5 * rate)):
            row = random.integers(len(artery.course))
            radius = max(artery.healthy[row] * random.uniform(0.2, 0.8) * rate**0.5, 0.45)
            heading = artery.beside(row, random.uniform(0, 7)) + random.normal(0, 1) * artery.axes[row, 2]
            length = random.uniform(0.4, 2) * reach
            course = wandering_course(artery.course[row], polyline.unit(heading), length, 8 + 6 * radius, random)
            more.append(Tube(course, radius * np.linspace(1, random.uniform(0.6, 1), len(course)), artery, False, 0.4))
    return more


def foreign_tubes(radius: float, reach: float, random: Generator) -> list[Tube]:
    """Vessels of no anatomy that pass within `reach` of the origin."""
    tubes = []
    for _ in range(random.integers(1, 4) if radius < 5 else 1):
        heading, bend = polyline.unit(random.normal(size=3)), (3 + 2.5 * radius) * np.exp(random.uniform(0, 3))
        through = random.uniform(-0.5, 0.5, 3) * reach
        back, forth = (
            wandering_course(through, sign * heading, random.uniform(0.5, 2) * reach, min(bend, reach), random)
            for sign in (-1, 1)
        )
        course = spline(np.r_[back[:0:-1], forth][:: int(2 + radius)])
        if bend > 2 * reach:
            course = through + np.outer(np.arange(-random.uniform(0.4, 1.6) * reach, 1.6 * reach, 0.5), heading)
        tubes.append(Tube(course, radius * np.linspace(1.1, random.uniform(0.7, 1.1), len(course))))
        tubes[-1].in_canal[:] = (wander(tubes[-1].along, 40, random) > 1.0) & (radius < 4)
    return tubes
