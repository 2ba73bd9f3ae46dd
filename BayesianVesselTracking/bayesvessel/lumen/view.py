"""The scan as the lumen's measures read it: without calcium, and wary of slices that were never scanned."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..imaging.blending import slice_trust
from ..model.arrays import Array
from ..model.scan import Scan
from .planes import Planes


@dataclass(frozen=True, eq=False)
class View:
    scan: Scan
    slice_trust: Array  # for each k, from 0 to 1
    glow: Scan | None = None  # what calcium adds to the scan

    @classmethod
    def around(cls, scan: Scan, points: Array) -> View:
        return cls(scan, slice_trust(scan, points))

    def sample(self, planes: Planes, points: Array) -> Array:
        """Intensities at points of shape (n, ..., 2) in the planes; NaN outside the scan and in its gaps."""
        ras = planes.to_ras(points)
        values = self.scan.sample(ras) - self.glow_at(ras)
        if self.scan.gaps:
            slices = self._slices(ras)
            for first, after in self.scan.gaps:
                values[(slices > first - 1) & (slices < after)] = np.nan
        values[np.isinf(values)] = np.nan
        return values

    def trust(self, ras: Array) -> Array:
        return np.interp(self._slices(ras), np.arange(len(self.slice_trust)), self.slice_trust)

    def glow_at(self, ras: Array) -> Array:
        """For world points of shape (n, ..., 3), where each row of points lies close together."""
        values = np.zeros(ras.shape[:-1], np.float32)
        if self.glow is not None:
            near = self.glow.contains(ras.reshape(len(ras), -1, 3)[:, ::7]).any(axis=1)
            if near.any():
                values[near] = self.glow.sample(ras[near], outside=0.0)
        return values

    def _slices(self, ras: Array) -> Array:
        return ras @ self.scan.ras_to_ijk[2, :3] + self.scan.ras_to_ijk[2, 3]
