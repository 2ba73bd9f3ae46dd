"""Smoothing along a vessel, by how much each measurement is worth."""

import numpy as np
from scipy.linalg import solveh_banded

from ..model.arrays import Array


def smooth(values: Array, weights: Array | float, width: float, order: int) -> Array:
    """Whittaker's smoother: over about `width` samples of weight 1. Order 3 spares bends, which 2 flattens."""
    if len(values) <= order:
        return values
    stencil, rows = np.diff(np.eye(order + 1), order)[:, 0], np.ones(len(values) - order)
    bands = np.zeros((order + 1, len(values)))
    for lag in range(order + 1):
        bands[lag, : len(values) - lag] = np.convolve(rows, stencil[lag:] * stencil[: order + 1 - lag])
    bands *= width ** (2 * order)
    bands[0] += weights
    return np.asarray(solveh_banded(bands, (values.T * weights).T, lower=True, check_finite=False))
