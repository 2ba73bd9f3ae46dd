"""Vessels drawn on a grid."""

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array


def draw_pieces(image: Array, sides: Array, points: Array, radii: Array, heights: Array) -> None:
    """Raises a (z, y, x) image to each piece's height, times the share of a pixel that its tube covers.

    `sides` are those of a pixel, the least being 1. `points` are (pieces, vertices, 3) and `radii` (pieces, vertices).
    """
    _draw(image, *(np.array(values, float, order="C") for values in (sides, points, radii, heights)))


@kernel
def _draw(image: Array, sides: Array, points: Array, radii: Array, heights: Array) -> None:
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for piece, edge in np.ndindex(len(points), points.shape[1] - 1):
        start, end, first, last = (
            points[piece, edge],
            points[piece, edge + 1],
            radii[piece, edge],
            radii[piece, edge + 1],
        )
        reach = max(first, last) + 0.5
        for axis in range(3):
            low[axis] = max(np.ceil((min(start[axis], end[axis]) - reach) / sides[axis]), 0)
            high[axis] = min(np.ceil((max(start[axis], end[axis]) + reach) / sides[axis]), image.shape[axis])
        dz, dy, dx = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        for k in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for i in range(low[2], high[2]):
                    z, y, x = k * sides[0] - start[0], j * sides[1] - start[1], i * sides[2] - start[2]
                    t = min(max((z * dz + y * dy + x * dx) / (dz * dz + dy * dy + dx * dx + 1e-12), 0.0), 1.0)
                    distance = np.sqrt((z - t * dz) ** 2 + (y - t * dy) ** 2 + (x - t * dx) ** 2)
                    covered = first + t * (last - first) + 0.5 - distance
                    image[k, j, i] = max(image[k, j, i], heights[piece] * min(covered, 1.0))
