"""The plaques of an artery: their extent, calcium, thickness and ulcers."""

from __future__ import annotations

import itertools

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..model.arrays import Array
from ..model.artery import Artery
from ..model.lumen import ANGLES, DIRECTIONS, SPOKES, Lumen
from ..model.scan import Scan
from ..model.stenosis import Finding
from ..model.workup import Plaque
from .profile import Profile

ONE_PLAQUE_WITHIN_MM = 3.0
LEAST_CALCIUM_MM3 = 2.0  # a lesser speck without a narrowing is not listed
RAY_MM = np.arange(0, 14, 0.1)
WALL_TO_FAT_HU = -20.0  # halfway between the two
ON_THE_CIRCLE_MM, LEAST_WALL_SHARE = 0.35, 0.4  # the outer wall shows if this share of the spokes ends on one circle
WIDEST_WALL = 1.9  # times the radius of the widest lumen nearby; a wider circle is the edge of a muscle
NEARBY_MM = 25.0
LEAST_ULCER_MM, DEEPEST_ULCER_MM, WIDEST_ULCER_MM = 1.5, 5.0, 6.0
CALCIUM_FROM, BLOOD_FROM = 1.2, 0.6  # of the lumen's contrast

_TRIPLES = np.array([rows for rows in itertools.combinations(range(0, SPOKES, 2), 3) if np.diff(rows).min() > 2])


def measure_plaques(scan: Scan, artery: Artery) -> tuple[Plaque, ...]:
    """In the track's order. Narrowed and calcified stretches that touch are one plaque."""
    grade, lumen = artery.stenosis, artery.stenosis.lumen
    if lumen.is_empty:
        return ()
    profile, step = Profile(lumen), float(lumen.positions[1] - lumen.positions[0])
    is_narrow = np.zeros(len(lumen.positions), bool)
    for lesion in grade.lesions:
        is_narrow |= (lumen.positions >= lesion.start) & (lumen.positions <= lesion.stop)
    if grade.finding is Finding.NEAR_OCCLUSION:
        for narrowing in profile.narrowings[:1]:
            is_narrow[profile.order[narrowing.first : narrowing.last + 1]] = True
    volumes, covered = _calcium(lumen)
    reach = 2 * round(ONE_PLAQUE_WITHIN_MM / step / 2) + 1
    stretches = ndimage.label(ndimage.grey_closing(is_narrow | (volumes > 0), reach))[0]
    plaques = []
    for (rows,) in ndimage.find_objects(stretches):
        if not is_narrow[rows].any() and volumes[rows].sum() < LEAST_CALCIUM_MM3:
            continue
        middle = rows.start + int(
            lumen.least_diameters[rows].argmin() if is_narrow[rows].any() else volumes[rows].argmax()
        )
        is_ct = lumen.calcium is not None
        plaques.append(
            Plaque(
                max(float(lumen.positions[rows.start]) - step / 2, 0.0),
                float(min(lumen.positions[rows.stop - 1] + step / 2, lumen.positions[-1])),
                profile.place(int(profile.order[middle])),
                float(volumes[rows].sum()) if is_ct else None,
                360 * float(covered[rows].mean(axis=1).max()) if is_ct else None,
                _thickness(scan, lumen, rows, step) if is_ct else None,
                _ulcer(scan, lumen, rows, step, profile.is_own[profile.order]) if is_narrow[rows].any() else None,
            )
        )
    return tuple(plaques)


def _calcium(lumen: Lumen) -> tuple[Array, Array]:
    """For each section, the volume nearest to it, and which of its spokes meet calcium."""
    count, mask = len(lumen.positions), lumen.calcium
    covered = np.zeros((count, SPOKES), bool)
    if mask is None or not mask.voxels.any():
        return np.zeros(count), covered
    nearest = KDTree(lumen.centres).query(mask.to_ras(np.argwhere(mask.voxels)[:, ::-1]))[1]
    rows = np.unique(nearest)
    covered[rows] = (mask.sample(_rays(lumen, rows)[:, :, ::2], 0.0) >= 0.5).any(axis=2)
    return np.bincount(nearest, minlength=count) * abs(np.linalg.det(mask.ijk_to_ras)), covered


def _rays(lumen: Lumen, rows: Array | slice) -> Array:
    """(sections, spokes, samples, 3)"""
    return np.asarray(lumen.centres[rows, None, None] + (DIRECTIONS @ lumen.axes[rows])[:, :, None] * RAY_MM[:, None])


def _first(is_met: Array) -> Array:
    """How far along each ray, in mm; infinite if it is never met."""
    return np.where(is_met.any(axis=-1), RAY_MM[is_met.argmax(axis=-1)] - RAY_MM[1] / 2, np.inf)


def _thickness(scan: Scan, lumen: Lumen, rows: slice, step: float) -> float | None:
    """The outer wall shows only against fat. It is round, so a circle carries it past muscle, veins and calcium."""
    edges = _first(scan.sample(_rays(lumen, rows)) < WALL_TO_FAT_HU)
    widest = ndimage.maximum_filter1d(lumen.equivalent_diameters / 2, 2 * round(NEARBY_MM / step) + 1)[rows]
    found = np.array([_thickest(*each) for each in zip(edges, lumen.radii[rows], WIDEST_WALL * widest, strict=True)])
    found[lumen.in_bone[rows] | ~lumen.measured[rows]] = np.nan
    agreed = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(found, 1, constant_values=np.nan), 3), axis=1)
    # Without the narrowest sections, the thickest part may be the part that does not show.
    waist = abs(np.arange(len(found)) - lumen.areas[rows].argmin()) * step <= ONE_PLAQUE_WITHIN_MM / 2
    return float(np.nanmax(agreed)) if np.isfinite(agreed[waist]).any() else None


def _thickest(edges: Array, radii: Array, widest: float) -> float:
    seen = np.isfinite(edges)
    points = np.where(seen, edges, 0)[:, None] * DIRECTIONS
    terms, squares = np.c_[2 * points, np.ones(SPOKES)], (points**2).sum(axis=1)
    triples = _TRIPLES[seen[_TRIPLES].all(axis=1)]
    triples = triples[abs(np.linalg.det(terms[triples])) > 1e-6]
    circles = np.linalg.solve(terms[triples], squares[triples][..., None])[..., 0]
    centres, sizes = circles[:, :2], np.sqrt(circles[:, 2] + (circles[:, :2] ** 2).sum(axis=1))
    on = seen & (abs(np.linalg.norm(points - centres[:, None], axis=2) - sizes[:, None]) < ON_THE_CIRCLE_MM)
    on[(sizes > widest) | (circles[:, 2] <= 0)] = False
    if not len(on) or on.mean(axis=1).max() < LEAST_WALL_SHARE:
        return np.nan
    best = on[on.sum(axis=1).argmax()]
    x, y, rest = np.linalg.lstsq(terms[best], squares[best])[0]
    toward = x * np.cos(ANGLES) + y * np.sin(ANGLES)
    return float((toward + np.sqrt(np.maximum(toward**2 + rest, 0)) - radii).max())


def _ulcer(scan: Scan, lumen: Lumen, rows: slice, step: float, is_own: Array) -> float | None:
    """A short pouch of blood that ends in the wall. A branch does not end, and calcium is brighter than blood."""
    width = round(WIDEST_ULCER_MM / step) | 1
    around = slice(max(rows.start - width, 0), rows.stop + width)
    shares = (scan.sample(_rays(lumen, around)) - lumen.tissue) / (lumen.blood[around, None, None] - lumen.tissue)
    reach = _first(~(shares >= BLOOD_FROM)).clip(0, RAY_MM[-1])
    depths = reach - ndimage.grey_opening(reach, (width, 1), mode="nearest")
    is_other = ((shares > CALCIUM_FROM) & (reach[..., None] + 1 > RAY_MM)).any(axis=2) | (depths > DEEPEST_ULCER_MM)
    is_other |= ~(is_own & lumen.sure & ~lumen.in_bone)[around, None]
    # The spokes are laid out three times, so that a pouch across the first of them is whole.
    pouches = ndimage.label(np.tile(depths > LEAST_ULCER_MM / 3, 3), np.ones((3, 3)))[0]
    depths, is_other, found = np.tile(depths, 3), np.tile(is_other, 3), []
    for number in set(pouches[rows.start - around.start : rows.stop - around.start, SPOKES:-SPOKES].ravel()) - {0}:
        pouch = pouches == number
        if not is_other[pouch].any() and (pouch & (depths >= LEAST_ULCER_MM)).any(axis=1).sum() > 1:
            found.append(float(depths[pouch].max()))
    return max(found, default=None)
