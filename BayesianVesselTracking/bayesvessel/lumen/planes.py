"""The planes in which a track's lumen is measured."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..model import polyline
from ..model.arrays import Array
from ..model.track import Track
from ..reformat.frames import Frames, smooth_tangents

STEP_MM = 0.5
SMOOTHING_MM = 1.0  # a track's jitter is no part of the lumen's course
COURSE_MM = 2.0  # nor is the sidestep of its centre at a plaque
LEAST_AGREEMENT = 0.5  # the cosine of the greatest tilt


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
        return cls(positions, _smoothed(frames.centre, SMOOTHING_MM), np.stack([frames.right, frames.front], axis=1))

    def through(self, centres: Array) -> Planes:
        """These planes, moved to other centres and tilted square to their course."""
        normals = np.cross(self.axes[:, 0], self.axes[:, 1])
        course = smooth_tangents(_smoothed(centres, COURSE_MM), self.step)
        agreement = (course * normals).sum(axis=1, keepdims=True)
        tilted = np.where(np.abs(agreement) > LEAST_AGREEMENT, course * np.sign(agreement), normals)
        right = polyline.unit(np.cross(self.axes[:, 1], tilted))
        axes = np.stack([right, np.cross(tilted, right)], axis=1)
        return Planes(self.positions, _smoothed(centres, SMOOTHING_MM), axes)

    @property
    def step(self) -> float:
        return float(self.positions[1] - self.positions[0])

    def __getitem__(self, rows: Array | slice) -> Planes:
        return Planes(self.positions[rows], self.origins[rows], self.axes[rows])

    def to_ras(self, points: Array) -> Array:
        """World positions of points of shape (n, ..., 2), each in its own plane."""
        flat = self.origins[:, None] + points.reshape(len(points), -1, 2) @ self.axes
        return flat.reshape(*points.shape[:-1], 3)


def _smoothed(points: Array, sigma_mm: float) -> Array:
    margin = round(4 * sigma_mm / STEP_MM)
    extended = np.pad(points, ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(extended, sigma_mm / STEP_MM, axis=0)[margin:-margin]
