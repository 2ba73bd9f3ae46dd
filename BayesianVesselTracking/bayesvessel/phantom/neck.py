"""Synthetic angiograms whose centerline, radius and stenosis are known exactly."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array, as_points
from ..model.scan import Scan
from ..model.track import POINT_SPACING_MM, StopReason, Track

AIR, FAT, BRAIN, PLAQUE, MUSCLE, MARROW, BONE, CALCIUM = -1000, -90, 35, 45, 60, 280, 1100, 1000  # HU
BLUR_MM = 0.4
MOST_VOXELS = 200_000_000

# A left carotid, in RAS mm: common carotid, fork, bulb, neck, petrous canal, siphon, terminus.
_CAROTID = (
    (-22, 8, -6), (-23, 9, 15), (-25, 10, 35), (-26, 9, 50), (-29, 4, 62), (-29, 1, 76), (-25, 0, 92),
    (-28, -3, 106), (-29, -3, 119), (-28, -1, 128), (-22, 5, 131), (-16, 11, 132), (-13, 13, 138),
    (-13, 15, 145), (-13, 22, 146), (-12, 27, 149), (-12, 25, 154), (-13, 19, 156), (-16, 17, 162),
)  # fmt: skip
_FORK, _BULB, _CLICK, _CANAL_START, _CANAL_END = 3, 4, 6, 8, 12  # rows of _CAROTID
_WHOLE_BOX = ((-66, -38, 0), (12, 46, 174))
_SMALL_BOX = ((-44, -12, 28), (-12, 28, 108))


@dataclass(frozen=True, eq=False)
class Phantom:
    scan: Scan
    truth: Track  # from the common carotid up the internal carotid
    click: Array  # in the internal carotid, beyond the stenosis
    nascet_percent: float
    fork: Array  # where the external carotid leaves
    external: Track  # the external carotid, from the fork


def neck_phantom(
    seed: int = 0,
    stenosis_percent: float = 60,
    spacing: tuple[float, float, float] = (0.5, 0.5, 0.7),
    *,
    small: bool = False,
    calcium: bool = True,
    noise: float = 15.0,
) -> Phantom:
    """A CTA of the left side of a neck and skull base. `small` keeps only the 80 mm around the fork."""
    if not 0 <= stenosis_percent <= 95:
        raise InputError(f"The phantom's stenosis must be from 0 to 95 percent, not {stenosis_percent:g}.")
    random = np.random.default_rng(seed)
    knots = np.array(_CAROTID, float) + random.uniform(-2, 2, 3) * (1, 1, 0)
    knots[:_CANAL_START, :2] += random.uniform(-1.5, 1.5, (_CANAL_START, 2))
    knots[_CANAL_START:] += random.uniform(-0.5, 0.5, knots[_CANAL_START:].shape)
    wall, narrowed, plaque_side = _carotid(knots, stenosis_percent, random)
    external = _tube(knots[_FORK] + [(0, 0, 0), (2, 6, 10), (2, 10, 26), (-5, 12, 46), (-16, 11, 66)], 2.4, 1.2)
    contrast = random.uniform(340, 460)

    scan = _empty_scan(np.array(_SMALL_BOX if small else _WHOLE_BOX, float), np.diag([*spacing, 1.0]))
    _paint_tissues(scan)
    canal = wall.trimmed(*(wall.position_of(knots[row]) for row in (_CANAL_START, _CANAL_END)))
    _paint(scan, canal.points, canal.radii + 3.0, BONE)
    _paint_vein(scan, wall, contrast * random.uniform(0.5, 0.65))
    _paint(scan, wall.points, wall.radii + 0.5, PLAQUE)
    if calcium and stenosis_percent > 0:
        at = np.flatnonzero(np.abs(wall.arc_length - wall.position_of(knots[_BULB])) < 2.5)
        _paint(scan, wall.points[at] + plaque_side * (wall.radii[at, None] - 0.3), np.full(len(at), 1.3), CALCIUM)
    middle_cerebral = _tube(knots[-1] + [(0, 0, 0), (-9, 1, 2), (-20, 3, 2), (-30, 0, 6)], 1.4, 1.0)
    anterior_cerebral = _tube(knots[-1] + [(0, 0, 0), (6, 3, 1), (12, 7, 3), (14, 12, 14)], 1.1, 0.8)
    for artery in (narrowed, external, middle_cerebral, anterior_cerebral):
        _paint(scan, artery.points, artery.radii, contrast)

    scan = Scan(_imaged(scan, BLUR_MM, noise, random).round().astype(np.int16), scan.ijk_to_ras, "CT")
    ends = (StopReason.LEFT_SCAN, StopReason.LEFT_SCAN if small else StopReason.TOO_SMALL)
    click = narrowed.points[polyline.nearest_index(narrowed.points, knots[_CLICK])]
    truth, external = (_inside(scan, artery, ends, click) for artery in (narrowed, external))
    return Phantom(scan, truth, click, float(stenosis_percent), knots[_FORK], external)


def tube_scan(
    points: ArrayLike,
    radii: ArrayLike,
    ijk_to_ras: ArrayLike | None = None,
    *,
    margin: float = 8.0,
    lumen: float = 400.0,
    background: float = 40.0,
    blur: float = BLUR_MM,
    noise: float = 0.0,
    seed: int = 0,
) -> Scan:
    """A float32 scan of one tube with round ends, reaching `margin` mm beyond its centerline.

    `ijk_to_ras` gives the voxel axes (0.5 mm along R, A, S by default); its origin moves by whole voxels.
    """
    centers = as_points(points, "A tube")
    tube = Track(centers, np.broadcast_to(np.asarray(radii, float), len(centers)), np.ones(len(centers)))
    along = polyline.even_positions(tube.length, POINT_SPACING_MM / 2)
    scan = _empty_scan(centers, np.diag([0.5, 0.5, 0.5, 1]) if ijk_to_ras is None else ijk_to_ras, margin)
    scan.voxels[:] = background
    dense_points, dense_radii = (polyline.interpolate(along, tube.arc_length, v) for v in (centers, tube.radii))
    _paint(scan, dense_points, dense_radii, lumen)
    return Scan(_imaged(scan, blur, noise, np.random.default_rng(seed)), scan.ijk_to_ras, "CT")


def _carotid(knots: Array, stenosis_percent: float, random: np.random.Generator) -> tuple[Track, Track, Array]:
    """The healthy lumen, the narrowed lumen, and the direction in which the plaque lies."""
    course = _tube(knots, 1.0, 1.0)
    fork, bulb, canal_end = (course.position_of(knots[row]) for row in (_FORK, _BULB, _CANAL_END))
    distal = random.uniform(2.2, 2.6)
    stations = (fork - 12, fork, bulb - 3, bulb + 13, canal_end, course.length)
    radii = np.interp(course.arc_length, stations, distal * np.array([1.4, 1.55, 1.5, 1, 1, 0.75]))
    radii = ndimage.gaussian_filter1d(radii, 1.5 / POINT_SPACING_MM, mode="nearest")

    # The lesion has a flat waist 2 mm long, so that its least diameter is exact at any sampling.
    shoulder = np.clip((np.abs(course.arc_length - bulb) - 1) / 7, 0, 1)
    lesion = np.cos(shoulder * np.pi / 2) ** 2 * (stenosis_percent > 0)
    lost = lesion * (radii - distal * (1 - stenosis_percent / 100))
    tangent = polyline.tangents(course.points)[polyline.nearest_index(course.points, knots[_BULB])]
    backward = np.array([random.uniform(-0.2, 0.8), -1, 0])
    plaque_side = polyline.unit(backward - tangent * (backward @ tangent))
    wall = Track(course.points, radii, course.confidence)
    return wall, Track(course.points - 0.6 * lost[:, None] * plaque_side, radii - lost, course.confidence), plaque_side


def _tube(knots: Array, first_radius: float, last_radius: float) -> Track:
    along = polyline.arc_length(knots)
    curve = CubicSpline(along, knots, bc_type="natural")(polyline.even_positions(along[-1], 0.1))
    points = polyline.resample(curve, POINT_SPACING_MM)
    return Track(points, np.linspace(first_radius, last_radius, len(points)), np.ones(len(points)))


def _inside(scan: Scan, track: Track, ends: tuple[StopReason, StopReason], click: Array) -> Track:
    kept = scan.contains(track.points)
    return Track(track.points[kept], track.radii[kept], track.confidence[kept], ends, click)


def _empty_scan(points: Array, ijk_to_ras: ArrayLike, margin: float = 0.0) -> Scan:
    grid = Scan(np.zeros((1, 1, 1)), np.asarray(ijk_to_ras))
    ijk, reach = grid.to_ijk(points), margin * np.linalg.norm(grid.ras_to_ijk[:3, :3], axis=1)
    low = np.floor(ijk.min(axis=0) - reach)
    size = np.ceil(ijk.max(axis=0) + reach) - low + 1
    if size.prod() > MOST_VOXELS:
        raise InputError(f"A phantom may have {MOST_VOXELS:,} voxels; this one would have {size.prod():,.0f}.")
    matrix = grid.ijk_to_ras.copy()
    matrix[:3, 3] = grid.to_ras(low)
    return Scan(np.empty(size[::-1].astype(int), np.float32), matrix)


def _paint_tissues(scan: Scan) -> None:
    """Skin, fat, muscle, airway, spine, skull base and brain, on a grid along R, A, S."""
    x, y, z = (scan.ijk_to_ras[axis, 3] + scan.spacing[axis] * np.arange(scan.size[axis]) for axis in range(3))

    def within(center_x: float, center_y: float, half_width: float, half_depth: float) -> Array:
        return np.hypot((x - center_x) / half_width, (y[:, None] - center_y) / half_depth) < 1

    neck = np.where(within(0, -6, 63, 50), FAT, AIR).astype(np.float32)
    neck[within(0, -12, 30, 30) | within(-47, 12, 8, 17) | within(-30, -26, 18, 12) | within(0, 22, 17, 17)] = MUSCLE
    neck[within(0, 22, 9, 10)] = AIR
    vertebra = np.select([within(0, -10, 10.5, 7.5), within(0, -10, 12, 9)], [MARROW, BONE], neck)
    skull, inner = within(0, -6, 60, 47), within(0, -6, 55, 42)
    scan.voxels[:] = neck
    scan.voxels[z % 18 < 13] = vertebra
    scan.voxels[z > 123] = np.where(skull, BONE, neck)
    scan.voxels[(z > 125) & (z < 135)] = np.select([inner, skull], [MARROW, BONE], neck)
    scan.voxels[z > 137] = np.select([inner, skull], [BRAIN, BONE], neck)


def _paint_vein(scan: Scan, artery: Track, intensity: float) -> None:
    """A jugular vein that touches the artery above the bulb."""
    heights = np.array([-6, 25, 60, 85, 100, 126])
    at = np.abs(artery.points[:, 2] - heights[:, None]).argmin(axis=1)
    radius, clearance = 4.5, np.array([3, 2, 2.5, 0, 0.3, 6])
    vein = _tube(artery.points[at] + np.outer(artery.radii[at] + radius + clearance, (-0.8, -0.6, 0)), radius, radius)
    _paint(scan, vein.points, vein.radii, intensity)


def _paint(scan: Scan, points: Array, radii: Array, intensity: float) -> None:
    """Blend a tube, given by close points, into the scan by the share of each voxel that it fills."""
    voxel = float(scan.spacing.max())
    near = np.zeros(scan.voxels.shape, bool)
    marks = Scan(near, scan.ijk_to_ras)
    for first in range(0, len(points), 8):
        marks.crop_around(points[first : first + 9], radii[first : first + 9].max() + voxel).voxels[:] = True
    kji = np.argwhere(near)
    centers = scan.to_ras(kji[:, ::-1])
    distance, nearest = KDTree(points).query(centers, distance_upper_bound=radii.max() + voxel)
    reached = distance < radii[np.minimum(nearest, len(points) - 1)] + voxel
    kji, centers, nearest = kji[reached], centers[reached], nearest[reached]

    share = np.ones(len(kji))
    edge = distance[reached] > radii[nearest] - voxel
    arc, at = polyline.arc_length(points), nearest[edge]
    offsets, tangents = centers[edge] - points[at], polyline.tangents(points)[at]
    share[edge] = 0
    for corner in itertools.product((-0.25, 0.25), repeat=3):
        offset = offsets + scan.ijk_to_ras[:3, :3] @ corner
        position = np.clip(arc[at] + np.einsum("ij,ij->i", offset, tangents), 0, arc[-1])
        across = np.linalg.norm(offset - (position - arc[at])[:, None] * tangents, axis=1)
        share[edge] += np.clip(0.5 + (np.interp(position, arc, radii) - across) / (scan.spacing.mean() / 2), 0, 1) / 8
    where = tuple(kji.T)
    scan.voxels[where] += share * (intensity - scan.voxels[where])


def _imaged(scan: Scan, blur: float, noise: float, random: np.random.Generator) -> Array:
    voxels = ndimage.gaussian_filter(scan.voxels, blur / scan.spacing[::-1], mode="nearest", truncate=3)
    if noise:
        voxels += noise * random.standard_normal(voxels.shape, np.float32)
    return voxels
