"""The lumen and its calcium as a label map."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..model.lumen import SPOKES, Lumen
from ..model.scan import Scan

LUMEN_LABELS = ((1, "Lumen", (0.85, 0.25, 0.22)), (2, "Calcium", (0.98, 0.92, 0.6)))
SECTIONS_AT_ONCE = 16


def lumen_labels(scan: Scan, lumen: Lumen) -> Scan:
    """Labels on the scan's grid, cropped. A voxel is lumen if its centre lies within the nearest section's contour."""
    extent = [lumen.contours.reshape(-1, 3)]
    if lumen.calcium is not None and lumen.calcium.voxels.any():
        calcium = lumen.calcium.to_ras(np.argwhere(lumen.calcium.voxels)[:, ::-1])
        extent.append(calcium)
    box = scan.crop_around(np.concatenate(extent), float(scan.spacing.max()))
    labels = Scan(np.zeros(box.voxels.shape, np.uint8), box.ijk_to_ras)
    for first in range(0, len(lumen.positions), SECTIONS_AT_ONCE):
        labels.crop_around(lumen.contours[first : first + SECTIONS_AT_ONCE + 1].reshape(-1, 3), 0).voxels[:] = 1

    kji = np.argwhere(labels.voxels)
    points = labels.to_ras(kji[:, ::-1])
    rows = KDTree(lumen.centres).query(points)[1]
    offsets = points - lumen.centres[rows]
    right, up = np.einsum("nij,nj->in", lumen.axes[rows], offsets)
    spoke, share = np.divmod(np.arctan2(up, right) * SPOKES / (2 * np.pi), 1)
    before, after = (lumen.radii[rows, (spoke.astype(int) + step) % SPOKES] for step in (0, 1))
    inside = np.hypot(right, up) <= before + share * (after - before)
    for end, inner in ((0, 1), (len(lumen.positions) - 1, -2)):
        normal = np.cross(*lumen.axes[end])
        outward = normal * np.sign(normal @ (lumen.centres[end] - lumen.centres[inner]))
        inside &= (rows != end) | (offsets @ outward <= 0)
    labels.voxels[tuple(kji.T)] = inside

    if len(extent) > 1:
        spots = np.rint(labels.to_ijk(calcium[labels.contains(calcium)])).astype(int)
        labels.voxels[tuple(spots.T[::-1])] = 2
    return labels
