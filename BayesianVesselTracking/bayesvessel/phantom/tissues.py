"""The body about the vessels of a head and neck: skin, fat, muscle, airway, spine and skull."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from ..model import polyline
from ..model.arrays import Array
from .neck import AIR, BONE, BRAIN, FAT, MARROW, MUSCLE
from .painting import Canvas, Lump, paint_lump, paint_tube, section_axes
from .vessels import Vessel, spline

LUNG, FLUID, DISC = -850, 10, 80  # HU
VERTEBRA_MM, DISC_MM, SHEATH_MM = 17.0, 4.0, 2.5
_IN_FAT = ("brachiocephalic", "subclavian", "common carotid", "internal carotid", "external carotid")
_SKIN, _MUSCLE, _BONE = Lump(1.5, MUSCLE, FAT), Lump(0, MUSCLE, MUSCLE), Lump(1.3, BONE, MARROW)

# In the order of painting: the middle, in the coordinates of `courses`, the half lengths, and what it is made of.
# One that lies off the midline is on both sides.
_LUMPS = (
    ((0, -8, -135), (190, 88, 95), _SKIN),  # chest
    ((0, -8, -15), (66, 64, 120), _SKIN),
    ((0, 0, 105), (80, 104, 108), _SKIN),
    ((0, -28, -20), (36, 32, 130), _MUSCLE),
    ((46, 8, -12), (8, 15, 65), _MUSCLE),  # sternocleidomastoid
    ((0, 38, 35), (24, 30, 24), _MUSCLE),  # tongue
    ((0, 20, -25), (13, 14, 75), _MUSCLE),
    ((72, -18, -150), (42, 55, 62), Lump(0, LUNG, LUNG)),
    ((62, 28, -76), (48, 6, 6), _BONE),  # clavicle
    ((47, 36, 42), (4, 30, 22), _BONE),  # jaw
    ((0, -6, 128), (72, 94, 68), Lump(6, BONE, BRAIN)),
    ((34, -4, 71), (24, 17, 9), _BONE),  # petrous bone
    ((0, 16, 78), (8, 9, 13), _BONE),  # clivus
)
_SPINE = ((0, -38, -200), (0, -28, -110), (0, -13, -55), (0, -8, -10), (0, -9, 25), (0, -9, 52))
_CORD = ((0, -56, -200), (0, -46, -110), (0, -30, -55), (0, -25, -10), (0, -26, 30), (0, -24, 60), (0, -14, 90))
_AIRWAY = ((0, -12, -200), (0, -8, -120), (0, 12, -70), (0, 21, -25), (0, 15, 15), (0, 16, 55))


def _guide(points: ArrayLike) -> Vessel:
    return Vessel("", "", np.array(points, float), np.empty(0))


class Body:
    """Its `guides` change posture with the vessels, and the tissues are then painted about them."""

    def __init__(self) -> None:
        self._lumps = [
            (_guide(np.multiply(middle, (side, 1, 1)) + np.r_[np.zeros((1, 3)), 10 * np.eye(3)]), sizes, lump)
            for middle, sizes, lump in _LUMPS
            for side in ((1, -1) if middle[0] else (1,))
        ]
        self._tubes = [_guide(spline(np.array(knots, float))[::2]) for knots in (_SPINE, _CORD, _AIRWAY)]
        self.guides = [*(guide for guide, *_ in self._lumps), *self._tubes]

    def paint(self, canvas: Canvas, texture: Array, arteries: Collection[Vessel]) -> None:
        skins = sum(lump is _SKIN for *_, lump in self._lumps)
        # The skins are painted again without their shells, so that none lies within another.
        hollows = [(guide, np.subtract(sizes, _SKIN.shell), Lump(0, FAT, FAT)) for guide, sizes, _ in self._lumps[:2]]
        for guide, sizes, lump in (*self._lumps[:skins], *hollows, *self._lumps[skins:]):
            left, stretch, right = np.linalg.svd((guide.points[1:] - guide.points[0]) / 10)
            paint_lump(canvas, guide.points[0], left @ right, np.multiply(sizes, stretch.mean()), lump, texture)
        spine, cord, airway = (guide.points for guide in self._tubes)
        is_disc = polyline.arc_length(spine) % VERTEBRA_MM < DISC_MM
        _tube(canvas, cord[: len(spine)], 11.5, np.where(is_disc, MUSCLE, 0.7 * BONE)[: len(cord)])
        _tube(canvas, spine, 9.5, np.where(is_disc, DISC, BONE))
        _tube(canvas, spine, 8.2, np.where(is_disc, DISC, MARROW))
        _tube(canvas, cord, 8.5, FLUID)
        _tube(canvas, airway, 7.0, AIR)
        for artery in arteries:
            if artery.kind in _IN_FAT:  # which also keeps it clear of a bone that its course happens to cross
                sheath = slice(artery.parts.get("petrous"))
                _tube(canvas, artery.points[sheath], artery.radii[sheath] + SHEATH_MM, FAT)
            if "petrous" in artery.parts:
                canal = artery.rows_of("petrous")
                _tube(canvas, artery.points[canal], artery.radii[canal] + 3, BONE)
            if "V2" in artery.parts:  # the rings of the transverse processes
                rows = artery.rows_of("V2")
                rings = polyline.arc_length(artery.points[rows]) % VERTEBRA_MM < 6
                _tube(canvas, artery.points[rows], artery.radii[rows] + 3, np.where(rings, 0.8 * BONE, MUSCLE))
                _tube(canvas, artery.points[rows], artery.radii[rows] + 1.1, MUSCLE)


def _tube(canvas: Canvas, points: Array, radii: ArrayLike, values: ArrayLike) -> None:
    paint_tube(canvas, points, section_axes(points), np.broadcast_to(radii, len(points)), values)
