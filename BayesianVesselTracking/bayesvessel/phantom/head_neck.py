"""A whole CTA from the aortic arch to the circle of Willis, with the true course of each named artery."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ..errors import InputError
from ..imaging.vectors import as_vector
from ..model import polyline
from ..model.arrays import Array
from ..model.course import INTERNAL, PARTS_OF, Course, Part
from ..model.scan import Scan
from ..model.track import StopReason, Track
from .neck import AIR, BLUR_MM, CALCIUM, MOST_VOXELS, MUSCLE, PLAQUE
from .painting import Canvas, Lump, paint_lump, paint_tube, random_texture, section_axes
from .tissues import Body
from .vessels import BRANCH, STEP_MM, VARIANTS, VEIN, Vessel, change_posture, random_vessels

BULB_STENOSIS = MappingProxyType({"left internal carotid": 75.0})
LESION_IN_BULB_MM, STUMP_MM = 10.0, 6.0
WALL_MM = 0.5
MARGINS_MM = ((30, 30, 22), (30, 28, 12))  # of the scan, before and beyond the arteries along R, A and S


@dataclass(frozen=True, eq=False)
class HeadNeck:
    scan: Scan
    truth: dict[str, Track]  # by name, downstream: what fills and lies in the scan, with its `course`
    others: list[Track]  # the aorta, unnamed branches and veins
    lesions: dict[str, float]  # percent by diameter; for an internal carotid, by NASCET
    narrowest: dict[str, Array]  # the middle of each of those
    occlusions: tuple[str, ...]
    variants: frozenset[str]


def head_neck_phantom(
    seed: int = 0,
    variants: Collection[str] | None = (),
    lesions: Mapping[str, float] = BULB_STENOSIS,
    occlusions: Collection[str] = (),
    spacing: float = 0.7,
    *,
    calcium: bool = True,
    noise: float = 15.0,
    blur: float = BLUR_MM,
) -> HeadNeck:
    """`variants` are keys of `vessels.VARIANTS`; None draws them at random. `spacing` and `blur` are mm.

    `lesions` gives a percent by artery: in the bulb of an internal carotid, and halfway along any other.
    Each artery in `occlusions` ends in a stump, and the named arteries beyond it still fill.
    """
    random = np.random.default_rng(seed)
    if variants is None:
        variants = [variant for variant, share in VARIANTS.items() if random.random() < share]
    _require_known(variants, VARIANTS, "variant")
    vessels, body = random_vessels(random, set(variants)), Body()
    change_posture([*vessels, *body.guides], random)
    named = {vessel.name: vessel for vessel in vessels if vessel.kind in PARTS_OF}
    _require_known([*lesions, *occlusions], named, "artery")
    lesions = {name: float(percent) for name, percent in lesions.items() if name not in occlusions}

    canvas, texture = _canvas_around(named.values(), spacing), random_texture(random)
    body.paint(canvas, texture, named.values())
    blood, venous = random.uniform(340, 460), random.uniform(0.3, 0.6)
    for vessel in vessels:
        if vessel.kind == VEIN:
            _paint(canvas, vessel, MUSCLE + venous * (blood - MUSCLE))
    for vessel in vessels:
        if vessel.kind not in (VEIN, BRANCH):
            _paint(canvas, vessel, PLAQUE, WALL_MM)
    narrowest = {name: _narrow(canvas, named[name], percent, calcium, random) for name, percent in lesions.items()}
    for name in occlusions:
        vessels = _occluded(vessels, named[name])
    for vessel in vessels:
        if vessel.kind != VEIN:
            _paint(canvas, vessel, blood)
            if vessel.parent is not None:  # tubes end flat, which would leave a wedge at a bend
                width = min(vessel.radii[0], vessel.parent.radii[-1])
                paint_lump(canvas, vessel.points[0], np.eye(3), width, Lump(0, blood, blood), texture)

    scan = _imaged(canvas, blur, noise, random)
    tracks = {vessel: track for vessel in vessels if (track := _truth(scan, vessel, vessel.name in occlusions))}
    truth = {name: tracks.pop(vessel) for name, vessel in named.items() if vessel in tracks}
    return HeadNeck(scan, truth, list(tracks.values()), lesions, narrowest, tuple(occlusions), frozenset(variants))


def _require_known(names: Collection[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"This phantom has no {what} {name!r}. It has: {', '.join(known)}.")


def _canvas_around(arteries: Collection[Vessel], spacing: float) -> Canvas:
    """The subclavians leave it at the sides."""
    points = np.concatenate([one.points[: 130 if one.kind == "subclavian" else None] for one in arteries])
    low, high = points.min(axis=0) - MARGINS_MM[0], points.max(axis=0) + MARGINS_MM[1]
    if not 0 < spacing <= 3 or np.prod((high - low) / spacing) > MOST_VOXELS:
        raise InputError(f"The phantom's spacing must be from about 0.4 to 3 mm, not {spacing:g}.")
    shape = np.ceil((high - low) / spacing).astype(int)[::-1]
    return Canvas(np.full(shape, AIR, np.float32), as_vector(low), float(spacing))


def _paint(canvas: Canvas, vessel: Vessel, value: float, wider: float = 0.0) -> None:
    paint_tube(canvas, vessel.points, section_axes(vessel.points), vessel.radii + wider, value)


def _narrow(canvas: Canvas, artery: Vessel, percent: float, calcium: bool, random: Generator) -> Array:
    """Pushes the lumen aside and paints the plaque's calcium. Returns the middle of its flat waist, 2 mm long."""
    if not 0 < percent <= 95:
        raise InputError(f"A phantom's stenosis must be above 0 and at most 95 percent, not {percent:g}.")
    along, is_bulb = polyline.arc_length(artery.points), artery.kind == INTERNAL
    row = int(np.searchsorted(along, LESION_IN_BULB_MM if is_bulb else along[-1] / 2))
    normal = artery.radii[artery.parts["petrous"] - 1 if is_bulb else row]
    shoulder = np.clip((abs(along - along[row]) - 1) / min(3 * normal, 7), 0, 1)
    lost = np.cos(shoulder * np.pi / 2) ** 2 * (artery.radii - normal * (1 - percent / 100))
    axes, angle = section_axes(artery.points), random.uniform(0, 2 * np.pi)
    aside = np.cos(angle) * axes[:, 0] + np.sin(angle) * axes[:, 1]
    if calcium and is_bulb:
        rows = abs(along - along[row]) < 3
        centres = (artery.points + aside * (artery.radii[:, None] - 0.6))[rows]
        paint_tube(canvas, centres, axes[rows], np.full(len(centres), 1.3), CALCIUM)
    artery.points, artery.radii = artery.points - 0.6 * lost[:, None] * aside, artery.radii - lost
    return np.asarray(artery.points[row])


def _occluded(vessels: list[Vessel], artery: Vessel) -> list[Vessel]:
    """Cuts the artery short, and leaves out the unnamed branches that left it further on."""
    kept = round(STUMP_MM / STEP_MM) if artery.kind == INTERNAL else round(0.4 * len(artery.points))
    empty = [
        branch
        for branch in vessels
        if branch.kind == BRANCH
        and branch.parent is artery
        and polyline.nearest_index(artery.points, branch.points[0]) >= kept
    ]
    artery.points, artery.radii = artery.points[:kept], artery.radii[:kept]
    return [vessel for vessel in vessels if vessel not in empty]


def _imaged(canvas: Canvas, blur: float, noise: float, random: Generator) -> Scan:
    values, matrix = canvas.values, np.diag([canvas.step] * 3 + [1.0])
    matrix[:3, 3] = canvas.origin
    ndimage.gaussian_filter(values, blur / canvas.step, output=values, mode="nearest", truncate=2.5)
    for image in values:
        image += noise * random.standard_normal(image.shape, np.float32)
    return Scan(np.rint(values, out=values).astype(np.int16), matrix, "CT")


def _truth(scan: Scan, vessel: Vessel, is_occluded: bool) -> Track | None:
    inside = scan.contains(vessel.points)
    if inside.sum() < 2:
        return None
    own = PARTS_OF.get(vessel.kind) or ({VEIN: Part.VEIN, "aorta": Part.AORTA}.get(vessel.kind, Part.UNNAMED),)
    parts = np.full(len(inside), own[0], np.uint8)
    for part in own[1:]:
        parts[vessel.parts[part.word] :] = part
    has_origin = bool(inside[0]) and (vessel.parent is not None or vessel.kind == "basilar")
    kind = vessel.kind if vessel.kind in (*PARTS_OF, VEIN) else ""
    course = Course(parts[inside], kind, vessel.side * bool(kind), float(bool(kind)), True, has_origin)
    last = StopReason.LUMEN_ENDS if is_occluded else StopReason.JUNCTION if inside[-1] else StopReason.LEFT_SCAN
    ends = (StopReason.JUNCTION if inside[0] else StopReason.LEFT_SCAN, last)
    return Track(vessel.points[inside], vessel.radii[inside], np.ones(inside.sum()), ends, course=course)
