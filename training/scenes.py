"""A box of tissue somewhere between the aorta and the brain, or about vessels of any other shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bayesvessel.imaging.vectors import as_vector
from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.phantom.painting import Canvas, Lump, paint_lump, paint_tube
from bayesvessel.phantom.vessels import BRANCH, VEIN, Vessel, change_posture, random_vessels, spline

from .disease import Tube, afflict, vary, wander
from .surroundings import Painter

BOX_VOXELS = 160
# How often a box is centred on each: the bulb and the siphon are where a mistake costs most.
PLACES = {
    "bulb": 0.26, "neck": 0.08, "petrous": 0.08, "cavernous": 0.2, "supraclinoid": 0.04, "vertebral": 0.12,
    "common carotid": 0.05, "subclavian": 0.04, "brachiocephalic": 0.03, "aorta": 0.03, "basilar": 0.03,
    "middle cerebral": 0.02, "external carotid": 0.02,
}  # fmt: skip
CONTINUED_BY = {"common carotid": "internal carotid", "internal carotid": "middle cerebral"}


@dataclass(eq=False)
class Scene:
    canvas: Canvas  # in HU, or for MRA on a like scale
    tubes: list[Tube]
    blood: float
    tissue: float
    is_ct: bool
    is_plain: bool  # tubes on an even ground, as in a test object


def random_scene(random: Generator, texture: Array) -> Scene:
    tubes, step = _in_a_patient(random) if random.random() < 0.8 else _anywhere(random)
    half = step * (BOX_VOXELS - 1) / 2
    canvas = Canvas(np.zeros((BOX_VOXELS,) * 3, np.float32), as_vector(np.full(3, -half)), step)
    is_ct, is_plain = random.random() < 0.84, random.random() < 0.16
    blood = float(np.exp(random.uniform(np.log(170), np.log(680)))) if is_ct else 400.0
    tissue = 50.0 if is_ct else random.uniform(0, 130)
    venous = random.choice([random.uniform(0, 0.5), random.uniform(0.4, 1.0), random.uniform(0.85, 1.35)])
    venous *= 1.0 if is_ct or random.random() < 0.25 else 0.2
    drift, is_healthy = random.uniform(0, 0.05 if is_ct else 0.22), random.random() < 0.15
    for tube in tubes:
        if not is_plain or random.random() < 0.5:
            vary(tube, random)
        tube.enhancement *= np.exp(drift * wander(tube.along, 25, random))
        if tube.is_vein:
            tube.enhancement *= venous * np.exp(random.normal(0, 0.15) + 0.1 * wander(tube.along, 20, random))
            if is_ct and tube.healthy.mean() > 2.5 and random.random() < 0.04:  # the injected side
                tube.enhancement *= random.uniform(900, 2800) / (blood * tube.enhancement.mean() + 1)
            continue
        inside = tube.along[(abs(tube.course) < 0.8 * half).all(axis=1)]
        if len(inside) and not is_healthy:
            for _ in range(random.poisson(np.ptp(inside) / 55 * min(tube.importance, 1) + 0.01)):
                afflict(tube, float(random.choice(inside)), random)
    scene = Scene(canvas, tubes, blood, tissue, is_ct, is_plain)
    _paint(scene, Painter(canvas, random, texture, blood, tissue, tissue + venous * (blood - tissue)))
    return scene


def _paint(scene: Scene, painter: Painter) -> None:
    random, canvas = painter.random, scene.canvas
    arteries = [tube for tube in scene.tubes if not tube.is_vein]
    if scene.is_plain:
        canvas.values[:] = scene.tissue + random.choice([0, 0, -1]) * random.uniform(0, 130) * scene.is_ct
    elif scene.is_ct:
        painter.soft_tissue()
        painter.organs_and_bones(arteries)
    else:
        painter.resonance_tissue()
    for tube in scene.tubes:
        if tube.is_vein:
            _paint_lumen(canvas, tube, scene)
    for tube in arteries:
        if not scene.is_plain:
            painter.canal_and_sinus(tube, scene.is_ct)
    wall = random.uniform(30, 80) if scene.is_ct else scene.tissue * random.uniform(0.4, 1.3)
    for tube in arteries:
        painter.wall(tube, wall, scene.is_plain, scene.is_ct)
    for tube in arteries:
        _paint_lumen(canvas, tube, scene)
        for centre, size in tube.pouches:
            paint_lump(canvas, centre, np.eye(3), size, Lump(0, scene.blood, scene.blood), painter.texture)
        for shell in tube.shells:
            if shell.kind == "flap":
                paint_tube(canvas, tube.course, tube.axes, shell.outer, shell.values, shell.inner)


def _paint_lumen(canvas: Canvas, tube: Tube, scene: Scene) -> None:
    levels = scene.tissue + tube.enhancement * (scene.blood - scene.tissue)
    paint_tube(canvas, tube.centres, tube.axes, tube.contours, levels)


def _in_a_patient(random: Generator) -> tuple[list[Tube], float]:
    vessels = random_vessels(random, variety=random.uniform(0.7, 1.4))
    change_posture(vessels, random)
    place = str(random.choice(list(PLACES), p=list(PLACES.values())))
    holders = [vessel for vessel in vessels if place == vessel.kind or place in vessel.parts]
    holder = holders[random.integers(len(holders))]
    rows = holder.points[holder.rows_of(place) if place in holder.parts else slice(None)]
    middle = rows[random.integers(len(rows))] + random.normal(0, 4, 3)
    spin = Rotation.from_rotvec([0, 0, random.uniform(0, 7)])
    turn = Rotation.random(random_state=random) if random.random() < 0.25 else spin
    size = np.exp(random.normal(0, 0.08))
    step = float(np.clip(0.09 * holder.radii.max() * random.uniform(0.7, 1), 0.3, 0.9))
    for vessel in vessels:
        vessel.points, vessel.radii = size * turn.apply(vessel.points - middle), size * vessel.radii
    return _tubes_of(vessels, step * BOX_VOXELS / 2, random), step


def _tubes_of(vessels: list[Vessel], half: float, random: Generator) -> list[Tube]:
    """The stretch of each that matters in the box. A carotid is one tube, so that a plaque can span its fork."""
    tube_of: dict[Vessel | None, Tube] = {}
    seen: set[Vessel] = set()
    for vessel in vessels:
        if vessel in seen:
            continue
        chain = [vessel]
        while onward := [v for v in vessels if v.parent is chain[-1] and v.kind == CONTINUED_BY.get(chain[-1].kind)]:
            chain += onward
        seen.update(chain)
        rows = np.concatenate([_marked(part, random)[bool(number) :] for number, part in enumerate(chain)])
        near = np.flatnonzero(abs(rows[:, :3]).max(axis=1) < half + rows[:, 3] + 8)
        if len(near) < 8:
            continue
        rows = rows[near[0] : near[-1] + 1]
        kernel = np.hanning(7) / np.hanning(7).sum()
        padded = np.pad(rows[:, :4], ((3, 3), (0, 0)), mode="reflect", reflect_type="odd")
        smooth = np.column_stack([np.convolve(column, kernel, "valid") for column in padded.T])
        importance = {VEIN: 0.3, BRANCH: 0.3}.get(vessel.kind, 1.0)
        tube = Tube(
            smooth[:, :3], np.maximum(smooth[:, 3], 0.3), tube_of.get(vessel.parent), vessel.kind == VEIN, importance
        )
        tube.in_canal, tube.in_sinus = rows[:, 4] > 0, rows[:, 5] > 0
        tube_of |= dict.fromkeys(chain, tube)
    tubes = list(dict.fromkeys(tube_of.values()))
    return tubes + _companions(tubes, half, random)


def _marked(vessel: Vessel, random: Generator) -> Array:
    """Rows of position, radius, whether in a canal, and whether in a venous plexus."""
    rows = np.c_[vessel.points, vessel.radii, np.zeros((len(vessel.points), 2))]
    if "petrous" in vessel.parts:
        # The bone and the sinus end a little sooner or later than the landmarks do.
        entry, sinus, dura = (
            vessel.parts[part] + random.integers(-12, 13) for part in ("petrous", "cavernous", "supraclinoid")
        )
        rows[max(entry, 0) : sinus, 4] = rows[sinus:dura, 5] = 1
    if "V2" in vessel.parts:
        between, along = slice(vessel.parts["V2"], vessel.parts["V4"]), polyline.arc_length(vessel.points)
        rows[between, 4] = along[between] % random.uniform(15, 20) < random.uniform(4, 8)
        rows[between, 5] = random.random() < 0.5
    return rows


def _wandering_course(start: Array, heading: Array, length: float, bend: float, random: Generator) -> Array:
    """`bend` is the length over which it turns by about a radian."""
    knots = [start]
    for _ in range(int(length / (bend / 2)) + 2):
        knots.append(knots[-1] + heading * bend / 2)
        heading = polyline.unit(heading + random.normal(0, 0.4, 3))
    return spline(np.array(knots))


def _companions(tubes: list[Tube], half: float, random: Generator) -> list[Tube]:
    """Veins that touch an artery, and twigs that leave it at any angle."""
    more = []
    for artery in [tube for tube in tubes if tube.importance == 1 and len(tube.course) > 30]:
        if random.random() < 0.3:
            radius = random.uniform(0.5, 2.6) * min(float(artery.healthy.mean()), 3)
            gap = random.uniform(-0.3, 1.2) + 0.7 * wander(artery.along, 20, random) ** 2
            aside = polyline.unit(np.cross(artery.axes[:, 2], random.normal(size=3)))
            beside = artery.course + aside * (artery.healthy + radius + gap)[:, None]
            course = spline(beside[np.linspace(0, len(beside) - 1, len(beside) // 24 + 2).astype(int)])
            more.append(Tube(course, np.full(len(course), radius), None, True, 0.3))
        for _ in range(random.poisson(0.5)):
            row = random.integers(len(artery.course))
            radius = max(artery.healthy[row] * random.uniform(0.2, 0.8), 0.45)
            heading = polyline.unit(
                artery.beside(row, random.uniform(0, 7)) + random.normal(0, 1) * artery.axes[row, 2]
            )
            course = _wandering_course(
                artery.course[row], heading, random.uniform(0.4, 2) * half, 8 + 6 * radius, random
            )
            more.append(Tube(course, radius * np.linspace(1, random.uniform(0.6, 1), len(course)), artery, False, 0.4))
    return more


def _anywhere(random: Generator) -> tuple[list[Tube], float]:
    """Trees of no anatomy, from the size of a coronary branch to that of the aorta."""
    radius = float(np.exp(random.uniform(np.log(0.6), np.log(random.choice([4, 18])))))
    step = float(np.clip(0.09 * radius, 0.3, 1.1))
    half, tubes = step * BOX_VOXELS / 2, []
    for _ in range(random.integers(1, 4) if radius < 5 else 1):
        heading, bend = polyline.unit(random.normal(size=3)), (3 + 2.5 * radius) * np.exp(random.uniform(0, 3))
        through = random.uniform(-0.5, 0.5, 3) * half
        back, forth = (
            _wandering_course(through, sign * heading, random.uniform(0.5, 2) * half, min(bend, half), random)
            for sign in (-1, 1)
        )
        course = spline(np.r_[back[:0:-1], forth][:: int(2 + radius)])
        if bend > 2 * half:
            course = through + np.outer(np.arange(-random.uniform(0.4, 1.6) * half, 1.6 * half, 0.5), heading)
        tubes.append(Tube(course, radius * np.linspace(1.1, random.uniform(0.7, 1.1), len(course))))
        tubes[-1].in_canal[:] = (wander(tubes[-1].along, 40, random) > 1.0) & (radius < 4)
    return tubes + _companions(tubes, half, random), step
