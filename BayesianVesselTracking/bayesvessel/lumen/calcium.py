"""Calcium in the wall, and the bony canal, where calcium cannot be told from bone."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..model.arrays import Array
from ..model.lumen import DIRECTIONS
from ..model.scan import Scan
from .appearance import Appearance
from .outline import CENTRE, RADIUS
from .planes import Planes
from .view import View

CANAL_DEPTHS_MM = np.array([1.0, 2.0, 3.0, 4.0, 5.5])  # beyond the wall
CANAL_LENGTH_MM, WIDEST_CANAL_MM = 8.0, 9.0
BONE_HU, AIR_HU = 550.0, -400.0
ABOVE_BLOOD = 0.3  # as a share of the lumen's contrast
PLAQUE_REACH_MM = 4.0  # beyond the artery
PLAQUE_LENGTH_MM = 30.0
SPOT_VOLUMES_MM3 = (0.3, 3000.0)


def is_ct(scan: Scan, planes: Planes, look: Appearance) -> bool:
    """Many volume files name no modality. Only a CT has soft tissue near 0, blood far above it and values below 0."""
    if scan.modality:
        return scan.modality == "CT"
    if not (-150 < look.tissue < 200 and 100 < np.median(look.blood) < 1200):
        return False
    return bool(scan.crop_around(planes.origins, 10.0).voxels[::2, ::2, ::2].min() < -30)


def _outer_radii(planes: Planes, terms: Array) -> Array:
    """How far from the lumen's centre the artery can reach. Plaque may have pushed a narrow lumen to one side."""
    radii = terms[:, RADIUS]
    widest = ndimage.maximum_filter1d(radii, round(PLAQUE_LENGTH_MM / planes.step) | 1)
    return radii + 2 * (widest - radii) * np.interp(radii / widest, (0.5, 0.7), (1, 0))


def in_bony_canal(view: View, planes: Planes, terms: Array, look: Appearance) -> Array:
    """Which sections have bone on most sides. Plaque can ring the lumen too, but it is thin."""
    distances = _outer_radii(planes, terms)[:, None, None] + CANAL_DEPTHS_MM
    values = view.sample(planes, terms[:, None, None, CENTRE] + distances[..., None] * DIRECTIONS[::2, None])
    bone = values > np.maximum(BONE_HU, 1.15 * look.blood)[:, None, None]
    cells = bone | (values < AIR_HU)  # the temporal bone holds air; air alone is lung or throat
    window = round(CANAL_LENGTH_MM / planes.step) | 1
    solid, near, far = (
        ndimage.uniform_filter1d(part.any(axis=-1).mean(axis=1), window) for part in (bone, cells, cells[..., -2:])
    )
    is_canal = (solid > 0.25) & (near > 0.38) & (far > 0.23) & (terms[:, RADIUS] < WIDEST_CANAL_MM / 2)
    return ndimage.grey_opening(is_canal, window // 2 | 1)


def find_calcium(scan: Scan, planes: Planes, terms: Array, look: Appearance, rows: Array) -> Scan:
    """A mask of the dense spots that lie in the wall of these sections. What reaches far beyond it is bone."""
    centres = planes.to_ras(terms[:, CENTRE])
    reach = _outer_radii(planes, terms)[rows] + PLAQUE_REACH_MM
    if not len(reach):
        return Scan(np.zeros((1, 1, 1), np.uint8), scan.crop_around(centres[0], 0).ijk_to_ras)
    box = scan.crop_around(centres[rows], reach.max() + 3.0)
    blood = float(np.percentile(look.blood[rows], 90))
    threshold = blood + max(ABOVE_BLOOD, 5 * look.noise) * (blood - look.tissue)
    spots, _ = ndimage.label(box.voxels > threshold)
    mask = np.zeros(spots.shape, np.uint8)
    sections, voxel = KDTree(centres[rows]), abs(np.linalg.det(scan.ijk_to_ras))
    neighbourhood = np.ceil(2.5 * look.blur.in_slice / scan.spacing[::-1]).astype(int)
    for number, bounds in enumerate(ndimage.find_objects(spots), 1):
        corner, size = np.array([(bound.start, bound.stop - bound.start) for bound in bounds]).T
        if size.prod() * voxel < SPOT_VOLUMES_MM3[0]:
            continue
        inside = spots[bounds] == number
        if np.count_nonzero(inside) * voxel > SPOT_VOLUMES_MM3[1]:
            continue
        kji = np.argwhere(inside) + corner
        distances, nearest = sections.query(box.to_ras(kji[:: 1 + len(kji) // 100, ::-1]))
        excess = distances - reach[nearest]
        if excess.min() < -PLAQUE_REACH_MM / 2 and np.mean(excess < 0) > 0.9:
            # Blur swells a dense spot; its own edge is at half its height.
            values = np.where(inside, box.voxels[bounds], 0).astype(np.float32)
            peaks = ndimage.maximum_filter(values, 2 * neighbourhood + 1)
            mask[bounds] |= inside & (values >= (peaks + look.tissue) / 2)
    (filled,) = ndimage.find_objects(mask) or [(slice(0, 1),) * 3]
    matrix = box.ijk_to_ras.copy()
    matrix[:3, 3] = box.to_ras([bound.start for bound in filled[::-1]])
    return Scan(mask[filled].copy(), matrix)
