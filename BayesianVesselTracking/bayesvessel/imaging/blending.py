"""Finding slices that were never scanned.

Missing slices are often filled by blending their neighbours. A slanting vessel then shows twice at half its
intensity, like a stenosis or a break. Such slices are found by their being exactly the mean of the next two.
"""

import numpy as np

from ..model.arrays import Array

HALF_TRUSTED_MM2 = 1.7  # the product of a blended slice's distances from its two sources


def slice_trust(columns: Array, slice_spacing: float) -> Array:
    """From 0 to 1 for each slice, given a few columns of voxels as [k, j, i]."""
    if len(columns) < 3:
        return np.ones(len(columns))
    columns = np.nan_to_num(np.array(columns, float).reshape(len(columns), -1), posinf=0, neginf=0).clip(-1e30, 1e30)
    bend, change = (np.abs(np.diff(columns, order, axis=0)).max(axis=1) for order in (2, 1))
    rounding = 2.0 if (columns == np.rint(columns)).all() else 1e-3 * change[1:]
    scanned = np.ones(len(columns), bool)
    scanned[1:-1] = (bend > rounding) | (change[1:] <= 2 * rounding)
    slices = np.arange(len(scanned))
    before = slices - np.maximum.accumulate(np.where(scanned, slices, 0))
    after = np.minimum.accumulate(np.where(scanned, slices, len(slices))[::-1])[::-1] - slices
    return np.asarray(0.5 ** ((before * after * slice_spacing**2 / HALF_TRUSTED_MM2) ** 2))
