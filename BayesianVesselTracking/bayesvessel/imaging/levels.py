"""The intensities against which the fitted models read a scan: that of plain tissue, and that of blood."""

from __future__ import annotations

import numpy as np

from ..model.arrays import Array
from ..model.scan import Scan
from .directions import RAYS
from .spokes import Levels
from .units import is_ct
from .voxels import Voxels, values_at

TISSUE_HU = 50.0  # wall, clot and soft plaque
LEAST_CONTRAST_HU = 60.0
MEDIAN_DIFFERENCE = 0.954  # of two unit normals
SURROUNDINGS_MM = np.geomspace(2, 30, 10)
BACKGROUND_QUANTILE = 0.35  # below the median, since a wide vessel fills much of its own surroundings


def levels_near(scan: Scan, voxels: Voxels, points: Array) -> Levels:
    if is_ct(scan):
        return Levels(TISSUE_HU, True)
    some = points[:: 1 + len(points) // 8]
    around = values_at(voxels, some[:, None, None] + RAYS[:, None] * SURROUNDINGS_MM[:, None])
    return Levels(float(np.quantile(around, BACKGROUND_QUANTILE)), False)


def least_blood(levels: Levels) -> float:
    """Anything dimmer is no contrast-filled vessel."""
    return levels.tissue + (LEAST_CONTRAST_HU if levels.is_ct else 1e-6 * abs(levels.tissue) + 1e-20)


def pooled_blood(estimates: Array, errors: Array, weights: Array | float = 1.0) -> float:
    """The median of the models' estimates, each counting by its precision. Wide, clear stretches decide it."""
    return float(np.quantile(estimates, 0.5, weights=weights / errors**2 + 1e-12, method="inverted_cdf"))


def noise_along(voxels: Voxels, centres: Array, tangents: Array, radii: Array) -> float:
    """The standard deviation within a lumen, from pairs of points on lines along it."""
    ends = values_at(voxels, centres + np.array([-0.5, 0.5])[:, None, None] * radii[:, None] * tangents)
    return float(np.median(abs(ends[0] - ends[1])) / MEDIAN_DIFFERENCE)
