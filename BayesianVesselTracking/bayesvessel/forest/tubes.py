"""Vessels drawn on a grid."""

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array


def draw_pieces(image: Array, points: Array, radii: Array, heights: Array) -> None:
    """Of (pieces, vertices, 3) points in the pixels of a (z, y, x) image, with a height for each piece."""
    parents = np.arange(radii.size).reshape(radii.shape) - 1
    parents[:, 0] = -1
    draw_tubes(image, points.reshape(-1, 3), parents.ravel(), radii.ravel(), np.repeat(heights, radii.shape[1]))


@kernel
def draw_tubes(image: Array, points: Array, parents: Array, radii: Array, heights: Array) -> None:
    """Raises a (z, y, x) image to each edge's height, times the share of a pixel that its tube covers."""
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for vertex in range(len(parents)):
        parent = parents[vertex]
        if parent < 0:
            continue
        reach = max(radii[vertex], radii[parent]) + 0.5
        for axis in range(3):
            low[axis] = max(np.ceil(min(points[vertex, axis], points[parent, axis]) - reach), 0)
            high[axis] = min(np.ceil(max(points[vertex, axis], points[parent, axis]) + reach), image.shape[axis])
        z, y, x = points[vertex, 0], points[vertex, 1], points[vertex, 2]
        dz, dy, dx = points[parent, 0] - z, points[parent, 1] - y, points[parent, 2] - x
        for k in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for i in range(low[2], high[2]):
                    t = ((k - z) * dz + (j - y) * dy + (i - x) * dx) / (dz * dz + dy * dy + dx * dx + 1e-12)
                    t = min(max(t, 0.0), 1.0)
                    distance = np.sqrt((k - z - t * dz) ** 2 + (j - y - t * dy) ** 2 + (i - x - t * dx) ** 2)
                    covered = radii[vertex] + t * (radii[parent] - radii[vertex]) + 0.5 - distance
                    image[k, j, i] = max(image[k, j, i], heights[vertex] * min(covered, 1.0))
