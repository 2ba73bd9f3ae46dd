"""Maximum intensity projections of a slab that follows a vessel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from ..model.scan import Scan

LAYERS = 13


@dataclass(frozen=True, eq=False)
class Projection:
    """A parallel view of a box of the world."""

    right: Array
    up: Array
    corner: Array  # the top left pixel, in mm along `right` and `up`
    pixel: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, points: Array, right: Array, up: Array, margin: float, pixel: float) -> Projection:
        flat = points @ np.column_stack([right, up])
        low, high = flat.min(axis=0) - margin, flat.max(axis=0) + margin
        columns, rows = np.ceil((high - low) / pixel).astype(int).tolist()
        return cls(right, up, np.array([low[0], high[1]]), pixel, (rows + 1, columns + 1))

    def to_pixel(self, ras: Array) -> Array:
        """Columns and rows."""
        return (ras @ np.column_stack([self.right, self.up]) - self.corner) * (1, -1) / self.pixel

    def slab(self, scan: Scan, points: Array, thickest: float) -> Array:
        """The maximum through a slab that is thin at the points and thickens away from them.

        A plain projection would hide an artery in its bony canal, and a thin slab the branches that were missed.
        """
        front = np.cross(self.right, self.up)
        columns, rows = np.rint(self.to_pixel(points)).astype(int).T
        on_curve = np.full(self.shape, np.nan)
        on_curve[rows, columns] = points @ front
        distance, nearest = ndimage.distance_transform_edt(np.isnan(on_curve), self.pixel, return_indices=True)
        depth = on_curve[tuple(nearest)]
        # Where two parts of the curve are equally near, their depths would meet in a seam.
        away = np.clip(distance / thickest - 0.15, 0, 1)
        depth += np.minimum(4 * away, 1) * (ndimage.gaussian_filter(depth, thickest / 5 / self.pixel) - depth)
        half = thickest / 2 * (0.1 + 0.9 * away)
        return np.fmax.reduce([self.at_depth(scan, depth + share * half) for share in np.linspace(-1, 1, LAYERS)])

    def at_depth(self, scan: Scan, depth: Array | float) -> Array:
        return scan.sample(self.points_at(depth))

    def points_at(self, depth: Array | float) -> Array:
        """(rows, columns, 3) at these distances from the world's origin toward the viewer."""
        rows, columns = np.indices(self.shape, sparse=True)
        x, y = self.corner[0] + columns * self.pixel, self.corner[1] - rows * self.pixel
        axes = zip(self.right, self.up, np.cross(self.right, self.up), strict=True)
        points = np.stack([right * x + up * y + front * depth for right, up, front in axes])
        return np.moveaxis(points, 0, -1)
