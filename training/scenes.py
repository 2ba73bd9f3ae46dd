"""A box of tissue somewhere between the aorta and the brain, or about vessels of any other shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bayesvessel.imaging.vectors import as_vector
from bayesvessel.model.arrays import Array
from bayesvessel.phantom.painting import Canvas, Lump, paint_lump, paint_tube

from .disease import Tube, afflict, afflict_bulb, one_of, vary, wander
from .people import random_person
from .surroundings import Painter
from .tubes import companions, foreign_tubes, tubes_of

BOX_VOXELS = 160
# How often a box is centred on each: the bulb and the siphon are where a mistake costs most.
PLACES = {
    "bulb": 0.24, "neck": 0.1, "petrous": 0.06, "cavernous": 0.2, "supraclinoid": 0.08, "vertebral": 0.12,
    "common carotid": 0.04, "subclavian": 0.04, "brachiocephalic": 0.03, "aorta": 0.02, "basilar": 0.03,
    "middle cerebral": 0.02, "external carotid": 0.02,
}  # fmt: skip
DISEASES_PER_MM = 1 / 55


@dataclass(eq=False)
class Scene:
    canvas: Canvas  # centred on the origin; in HU, or for MRA on a like scale
    tubes: list[Tube]
    blood: float
    tissue: float
    is_ct: bool
    is_plain: bool  # tubes on an even ground, as in a test object


def random_scene(random: Generator, texture: Array) -> Scene:
    tubes, step = _in_a_patient(random) if random.random() < 0.8 else _anywhere(random)
    half = np.full(3, step * BOX_VOXELS / 2)
    tubes += companions(tubes, half[0], random)
    illness = DISEASES_PER_MM * (random.random() < 0.85)
    return painted(tubes, half, step, illness, random.random() < 0.16, 0.84, random, texture)


def painted(
    tubes: list[Tube],
    half: Array,
    step: float,
    illness: float,
    is_plain: bool,
    share_of_ct: float,
    random: Generator,
    texture: Array,
) -> Scene:
    """The tubes filled with contrast, diseased at `illness` places per mm, and set in tissue."""
    counts = np.rint(2 * half / step).astype(int)
    canvas = Canvas(np.zeros(counts[::-1], np.float32), as_vector(-step * (counts - 1) / 2), step)
    is_ct = random.random() < share_of_ct
    blood = float(np.exp(random.uniform(np.log(170), np.log(680)))) if is_ct else 400.0
    tissue = 50.0 if is_ct else random.uniform(0, 130)
    venous = one_of([random.uniform(0, 0.5), random.uniform(0.4, 1.0), random.uniform(0.75, 1.3)], random)
    venous *= 1.0 if is_ct or random.random() < 0.25 else 0.2
    # The cavernous sinus fills before the jugular does.
    cavernous = (1.0 if is_ct and random.random() < 0.35 else venous) * random.uniform(0.65, 1.02)
    drift = random.uniform(0, 0.05 if is_ct else 0.22)
    saturation = 0 if is_ct else random.uniform(0, 0.6) ** 2  # of blood that runs along the slices
    for tube in tubes:
        if not is_plain or random.random() < 0.5:
            vary(tube, random)
        tube.enhancement *= np.exp(drift * wander(tube.along, 25, random))
        tube.enhancement *= 1 - saturation * (1 - abs(tube.axes[:, 2, 2])) ** 2
        if tube.is_vein:
            unevenness = 0.08 * wander(tube.along, 20, random) + 0.14 * wander(tube.along, 90, random)
            tube.enhancement *= (cavernous if tube.in_sinus.any() else venous) * np.exp(unevenness)
            if is_ct and tube.healthy.mean() > 2.5 and not tube.at_skull.any() and random.random() < 0.1:
                tube.enhancement *= random.uniform(900, 2800) / (blood * tube.enhancement.mean() + 1)  # injected
            continue
        inside = tube.along[(abs(tube.course) < half - 5).all(axis=1)]
        if len(inside) and illness:
            afflict_bulb(tube, random)
            for _ in range(random.poisson(len(inside) / 2 * illness * tube.importance)):
                afflict(tube, float(random.choice(inside)), random)
    scene = Scene(canvas, tubes, blood, tissue, is_ct, is_plain)
    levels = (tissue + share * (blood - tissue) for share in (venous, cavernous))
    _paint(scene, Painter(canvas, random, texture, blood, tissue, *levels))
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
            if scene.is_ct and not scene.is_plain:
                painter.skull_and_foramen(tube)
            _paint_lumen(canvas, tube, scene)
    for tube in arteries:
        if not scene.is_plain:
            painter.canal_and_sinus(tube, scene.is_ct)
    wall = random.uniform(30, 80) if scene.is_ct else scene.tissue * random.uniform(0.4, 1.3)
    for tube in arteries:
        painter.wall(tube, wall, scene.is_plain, scene.is_ct)
    for tube in arteries:
        _paint_lumen(canvas, tube, scene)
        joints = [] if tube.parent is None or tube.radii[0] < 1 else [(tube.centres[0], 0.9 * tube.radii[0])]
        for centre, size in tube.pouches + joints:  # tubes end flat, which would leave a wedge at a joint
            paint_lump(canvas, centre, np.eye(3), size, Lump(0, scene.blood, scene.blood), painter.texture)
        for shell in tube.shells:
            if shell.kind == "flap":
                paint_tube(canvas, tube.course, tube.axes, shell.outer, shell.values, shell.inner)
    if not scene.is_ct and not scene.is_plain:
        painter.disturbed_flow()


def _paint_lumen(canvas: Canvas, tube: Tube, scene: Scene) -> None:
    levels = scene.tissue + tube.enhancement * (scene.blood - scene.tissue)
    paint_tube(canvas, tube.centres, tube.axes, tube.contours, levels)


def _in_a_patient(random: Generator) -> tuple[list[Tube], float]:
    vessels = random_person(random)
    place = str(random.choice(list(PLACES), p=list(PLACES.values())))
    holders = [vessel for vessel in vessels if place == vessel.kind or place in vessel.parts]
    holder = holders[random.integers(len(holders))]
    rows = holder.points[holder.rows_of(place) if place in holder.parts else slice(None)]
    middle = rows[random.integers(len(rows))] + random.normal(0, 4, 3)
    spin = Rotation.from_rotvec([0, 0, random.uniform(0, 7)])
    turn = (Rotation.random(random_state=random) if random.random() < 0.25 else spin).as_matrix()
    size = np.exp(random.normal(0, 0.08))
    step = float(np.clip(0.09 * holder.radii.max() * random.uniform(0.7, 1), 0.3, 0.9))
    for vessel in vessels:
        vessel.points, vessel.radii = size * (vessel.points - middle) @ turn.T, size * vessel.radii
    return tubes_of(vessels, np.full(3, step * BOX_VOXELS / 2), random), step


def _anywhere(random: Generator) -> tuple[list[Tube], float]:
    """From the size of a coronary branch to that of the aorta."""
    radius = float(np.exp(random.uniform(np.log(0.6), np.log(random.choice([4, 18])))))
    step = float(np.clip(0.09 * radius, 0.3, 1.1))
    return foreign_tubes(radius, step * BOX_VOXELS / 2, random), step
