"""The planes in which a track's lumen is measured."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..arrays import Array
from ..centerline import Track
from ..reformat.frames import Frames

STEP_MM = 0.5
SMOOTHING_MM = 1.0  # a track's jitter is no part of the lumen's course


@dataclass(frozen=True, eq=False)
class Planes:
    positions: Array  # (n,) mm along the track
    origins: Array  # (n, 3)
    axes: Array  # (n, 2, 3)

    @classmethod
    def along(cls, track: Track) -> Planes:
        pairs = max(round(track.length / (2 * STEP_MM)), 2)  # so that every other plane also reaches both ends
        positions = np.linspace(0, track.length, 2 * pairs + 1)
        frames = Frames(track.points).at(positions)
        margin = round(4 * SMOOTHING_MM / STEP_MM)
        extended = np.pad(frames.centre, ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
        origins = ndimage.gaussian_filter1d(extended, SMOOTHING_MM / STEP_MM, axis=0)[margin:-margin]
        return cls(positions, origins, np.stack([frames.right, frames.front], axis=1))

    @property
    def step(self) -> float:
        return float(self.positions[1] - self.positions[0])

    def __getitem__(self, rows: Array | slice) -> Planes:
        return Planes(self.positions[rows], self.origins[rows], self.axes[rows])

    def to_ras(self, points: Array) -> Array:
        """World positions of points of shape (n, ..., 2), each in its own plane."""
        flat = self.origins[:, None] + points.reshape(len(points), -1, 2) @ self.axes
        return flat.reshape(*points.shape[:-1], 3)
