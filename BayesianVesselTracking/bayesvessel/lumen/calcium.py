"""Calcium in the wall, and the bony canal, where calcium cannot be told from bone."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..arrays import Array
from ..scan import Scan
from .appearance import Appearance
from .contours import DIRECTIONS
from .planes import Planes

CANAL_DEPTHS_MM = np.array([1.0, 2.0, 3.0, 4.0, 5.5])  # beyond the wall
CANAL_LENGTH_MM = 8.0
BONE_HU, AIR_HU = 550.0, -400.0
ABOVE_BLOOD = 0.3  # as a share of the lumen's contrast
PLAQUE_REACH_MM = 4.0  # beyond where the wall would be without its narrowings
LARGEST_PLAQUE_MM3 = 3000.0


def is_ct(scan: Scan, planes: Planes, look: Appearance) -> bool:
    """Many volume files name no modality. Only a CT has soft tissue near 0, blood far above it and values below 0."""
    if scan.modality:
        return scan.modality == "CT"
    if not (-150 < look.tissue < 200 and 100 < np.median(look.blood) < 1200):
        return False
    return bool(scan.crop_around(planes.origins, 10.0).voxels[::2, ::2, ::2].min() < -30)


def in_bony_canal(scan: Scan, planes: Planes, centres: Array, radii: Array, look: Appearance) -> Array:
    """Which sections have bone on most sides. Plaque can ring the lumen too, but it is thin."""
    distances = radii[:, ::2, None] + CANAL_DEPTHS_MM
    values = planes.sample(scan, centres[:, None, None] + distances[..., None] * DIRECTIONS[::2, None])
    bone = (values > np.maximum(BONE_HU, 1.15 * look.blood)[:, None, None]) | (values < AIR_HU)
    window = round(CANAL_LENGTH_MM / planes.step) | 1
    near, far = (ndimage.uniform_filter1d(part.any(axis=-1).mean(axis=1), window) for part in (bone, bone[..., -2:]))
    return ndimage.grey_opening((near > 0.5) & (far > 0.3), window)


def find_calcium(scan: Scan, centres: Array, radii: Array, look: Appearance, rows: Array) -> Scan:
    """A mask of the dense spots that lie in the wall of these sections. What reaches far beyond it is bone."""
    reach = ndimage.maximum_filter1d(radii.mean(axis=1), 61)[rows] + PLAQUE_REACH_MM
    if not len(reach):
        return Scan(np.zeros((1, 1, 1), np.uint8), scan.crop_around(centres[0], 0).ijk_to_ras)
    box = scan.crop_around(centres[rows], reach.max() + 3.0)
    blood = float(np.percentile(look.blood[rows], 90))
    threshold = blood + max(ABOVE_BLOOD, 5 * look.noise) * (blood - look.tissue)
    spots, _ = ndimage.label(box.voxels > threshold)
    mask = np.zeros(spots.shape, np.uint8)
    sections, voxel = KDTree(centres[rows]), abs(np.linalg.det(scan.ijk_to_ras))
    for number, bounds in enumerate(ndimage.find_objects(spots), 1):
        inside = spots[bounds] == number
        if not 0.3 < np.count_nonzero(inside) * voxel < LARGEST_PLAQUE_MM3:
            continue
        kji = np.argwhere(inside) + np.array([bound.start for bound in bounds])
        distances, nearest = sections.query(box.to_ras(kji[:: 1 + len(kji) // 200, ::-1]))
        excess = distances - reach[nearest]
        if np.percentile(excess, 90) < 0 and excess.min() < -PLAQUE_REACH_MM / 2:
            # Blur swells a dense spot; its own edge is at half its height.
            values = box.voxels[bounds]
            mask[bounds] |= inside & (values >= (float(values[inside].max()) + look.tissue) / 2)
    calcium = Scan(mask, box.ijk_to_ras)
    filled = ndimage.find_objects(mask)
    corners = np.array([(b.start, b.stop - 1) for b in filled[0]]).T[:, ::-1] if filled else np.zeros(3)
    tight = calcium.crop_around(calcium.to_ras(corners), 0)
    return Scan(tight.voxels.copy(), tight.ijk_to_ras)
