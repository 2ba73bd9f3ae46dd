"""Evenly spread directions."""

import numpy as np

from ..model.arrays import Array

GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def _half_sphere(count: int) -> Array:
    z, angle = 1 - (np.arange(count) + 0.5) / count, np.arange(count) * GOLDEN_ANGLE
    return np.c_[np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z]


AXES = _half_sphere(24)
RAYS = np.r_[AXES, -AXES]
