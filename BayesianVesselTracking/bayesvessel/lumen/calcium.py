"""Calcium in the wall."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..imaging.levels import TISSUE_HU
from ..model.arrays import Array
from ..model.scan import Scan
from .planes import STEP_MM

ABOVE_BLOOD = 0.35  # of the lumen's contrast: more than noise or a sharp kernel adds to blood
PLAQUE_REACH_MM = 4.0  # beyond the artery's healthy wall
PLAQUE_LENGTH_MM = 30.0
SPOT_VOLUMES_MM3 = (0.3, 3000.0)  # less is noise, and more is bone
IN_THE_WALL = 0.9  # the share of a spot that must lie within reach
SECTIONS_AT_ONCE = 60  # so that the work follows the vessel, and not the box around it
NARROWED = (0.5, 0.7)  # of the healthy radius: under the first a lumen may lie at one side, and over the second not
BLOOM = 2.5  # blurs: how far a spot's glow reaches


def find_calcium(scan: Scan, centres: Array, radii: Array, blood: Array, blur: float, rows: Array) -> Scan:
    """A mask of the dense spots that lie in the wall of these rows of sections. What reaches far beyond it is bone."""
    reach = _outer_radii(radii) + PLAQUE_REACH_MM
    found, sections = [np.empty((0, 3), int)], KDTree(centres)
    for first in range(0, len(centres), SECTIONS_AT_ONCE):
        own = slice(first, first + SECTIONS_AT_ONCE)
        if not rows[own].any():
            continue
        # The box reaches half a plaque farther each way, so that it holds whole each spot whose middle is in it.
        around = slice(max(first - SECTIONS_AT_ONCE // 2, 0), own.stop + SECTIONS_AT_ONCE // 2)
        box = scan.crop_around(centres[around], reach[around].max() + PLAQUE_REACH_MM)
        level = float(blood[own].max())
        for points in _spots(box, level + ABOVE_BLOOD * (level - TISSUE_HU), blur, sections, reach):
            distances, nearest = sections.query(points[:: 1 + len(points) // 100])
            excess, middle = distances - reach[nearest], int(np.median(nearest))
            is_own = own.start <= middle < own.stop and rows[middle]
            if is_own and excess.min() < -PLAQUE_REACH_MM / 2 and np.mean(excess < 0) > IN_THE_WALL:
                found.append(np.rint(scan.to_ijk(points)).astype(int))
    ijk = np.concatenate(found)
    low = ijk.min(axis=0) if len(ijk) else np.rint(scan.to_ijk(centres[0])).astype(int)
    mask, matrix = np.zeros((ijk - low).max(axis=0, initial=0)[::-1] + 1, np.uint8), scan.ijk_to_ras.copy()
    mask[tuple((ijk - low).T[::-1])], matrix[:3, 3] = 1, scan.to_ras(low)
    return Scan(mask, matrix)


def _outer_radii(radii: Array) -> Array:
    """How far from the lumen's centre the artery can reach. Plaque may have pushed a narrow lumen to one side."""
    widest = ndimage.maximum_filter1d(radii, round(PLAQUE_LENGTH_MM / STEP_MM) | 1)
    return np.asarray(radii + 2 * (widest - radii) * np.interp(radii / widest, NARROWED, (1, 0)))


def _spots(box: Scan, threshold: float, blur: float, sections: KDTree, reach: Array) -> list[Array]:
    """The voxels of each spot that lies mostly within reach, as points. Blur swells a dense spot; its own edge is at
    half its height."""
    dense = box.voxels > threshold
    if not len(places := np.flatnonzero(dense)):
        return []
    numbers, voxel = ndimage.label(dense)[0].ravel()[places], abs(np.linalg.det(box.ijk_to_ras))
    neighbourhood = 2 * np.ceil(BLOOM * blur / box.spacing[::-1]).astype(int) + 1
    counts, found = np.bincount(numbers), []
    for number in np.flatnonzero((SPOT_VOLUMES_MM3[0] <= counts * voxel) & (counts * voxel <= SPOT_VOLUMES_MM3[1])):
        kji = np.array(np.unravel_index(places[numbers == number], dense.shape))
        distances, nearest = sections.query(box.to_ras(kji[::-1, :: 1 + counts[number] // 16].T))
        if np.mean(distances < reach[nearest]) > 0.5:
            within = tuple(kji - kji.min(axis=1, keepdims=True))
            values = np.zeros(np.ptp(kji, axis=1) + 1, np.float32)
            values[within] = box.voxels[tuple(kji)]
            kept = values[within] >= (ndimage.maximum_filter(values, neighbourhood)[within] + TISSUE_HU) / 2
            found.append(box.to_ras(kji[::-1, kept].T))
    return found
