"""Array types, and the checks that turn users' coordinates into them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError

Array = NDArray[Any]
FARTHEST_MM = 1e6


def as_points(values: ArrayLike, name: str) -> Array:
    """Rows of three finite coordinates, as a new (n, 3) array."""
    try:
        points = np.array(values, dtype=float, ndmin=2, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be R, A, S coordinates in mm: {error}") from error
    if points.size == 0:
        return np.empty((0, 3))
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name} needs three coordinates (R, A, S) per point, but has shape {np.shape(values)}.")
    if not (np.abs(points) < FARTHEST_MM).all():
        raise InputError(f"{name} has a coordinate that is not a number between -1000000 and 1000000 mm.")
    return points


def as_point(values: ArrayLike, name: str) -> Array:
    points = as_points(values, name)
    if len(points) != 1:
        raise InputError(f"{name} must be one point (R, A, S), but holds {len(points)}.")
    return points[0]


def format_point(point: Array) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*point)
