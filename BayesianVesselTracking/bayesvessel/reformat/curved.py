"""Straightened and stretched curved planar reformats (Kanitsar et al. 2002)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..model import polyline
from ..model.arrays import Array
from . import folds
from .frames import STEP_MM, Frames, smooth_tangents, untwisted
from .surface import Reformat, centred_steps, check_size


@dataclass(frozen=True, eq=False)
class CurvedReformat(Reformat):
    """A reformat that holds a whole curve, with the curve's upper end at the top."""

    frames: Frames
    curve: Array  # the column and row of each of `frames.positions`

    def pixel_at(self, positions: ArrayLike) -> Array:
        """(column, row) of the centerline at distances along it, in mm."""
        return polyline.interpolate(np.asarray(positions, float), self.frames.positions, self.curve)

    def position_at(self, rows: ArrayLike) -> Array:
        """The distance along the curve, in mm, at which it crosses these rows."""
        return self._by_row(np.asarray(rows, float), self.frames.positions)

    def _by_row(self, rows: Array, station_values: Array) -> Array:
        downward = slice(None, None, -1 if self.frames.runs_upward else 1)
        return polyline.interpolate(rows, self.curve[downward, 1], station_values[downward])

    @cached_property
    def _centre_columns(self) -> Array:
        return self._by_row(np.arange(len(self.starts)), self.curve[:, 0])

    def _off_centre(self, points: Array) -> Array:
        return self._coordinates(points, self.rights) - self._centre_columns * self.pixel


@dataclass(frozen=True, eq=False)
class _Straightened(CurvedReformat):
    angle: float

    @cached_property
    def _nearness(self) -> Array:
        return self._by_row(np.arange(len(self.starts)), self.frames.nearness)

    def _folded(self, rows: slice, depth: float) -> Array:
        across = (np.arange(self.columns) - self.curve[0, 0]) * self.pixel
        bearings = np.arctan2(depth, across) - np.radians(self.angle % 360)
        nearest = np.rint(bearings / folds.BEARINGS[1]).astype(int) % len(folds.BEARINGS)
        return self._nearness[rows][:, nearest] * np.hypot(across, depth) > 1

    def _remoteness(self, points: Array) -> Array:
        return super()._remoteness(points) + self._off_centre(points) ** 2


@dataclass(frozen=True, eq=False)
class _Stretched(CurvedReformat):
    @cached_property
    def _sideways(self) -> Array:
        """Nearness to the left and right of each row. Every other station is enough, at a quarter of the cost."""
        centres, positions = self.frames.stations.centre[::2], self.frames.positions
        nearness = folds.nearness_sideways(centres, self.rights[0], self.curve[::2, 1] * self.pixel)
        return self._by_row(np.arange(len(self.starts)), polyline.interpolate(positions, positions[::2], nearness))

    @cached_property
    def _in_depth(self) -> Array:
        """Nearness behind and before each row."""
        rows, stride = np.arange(len(self.starts)), max(1, round(STEP_MM / self.pixel))
        around = folds.nearness_around(self.starts[::stride], self.fronts[::stride], self.rights[::stride])
        return polyline.interpolate(rows, rows[::stride], around[:, [len(folds.BEARINGS) // 2, 0]])

    def _folded(self, rows: slice, depth: float) -> Array:
        across = (np.arange(self.columns) - self._centre_columns[rows, None]) * self.pixel
        folded = (across * self._sideways[rows, :1] < -1) | (across * self._sideways[rows, 1:] > 1)
        if depth:
            folded[abs(depth) * self._in_depth[rows, int(depth > 0)] > 1] = True
        return folded

    def _remoteness(self, points: Array) -> Array:
        # The whole width of a row is the picture, so the distance from the vessel only breaks ties.
        return super()._remoteness(points) + (self._off_centre(points) / 20) ** 2


def straightened(frames: Frames, angle: float = 0.0, width: float = 40.0, pixel: float = 0.3) -> CurvedReformat:
    """The vessel as a straight line. Lengths along the centerline and across it are true.

    At an `angle` of 0 degrees it is seen from the front, and at 90 from the patient's left.
    """
    check_size(width, frames.length, pixel)
    across, heights = centred_steps(width, pixel), _row_heights(frames.length, pixel)
    centres, rights, fronts, _ = frames.at(_from_lower_end(frames, heights, frames.length)).turned(angle)
    rows = (heights[0] - _from_lower_end(frames, frames.positions, frames.length)) / pixel
    curve = np.column_stack([np.full(len(rows), len(across) // 2), rows])
    return _Straightened(pixel, len(across), centres + across[0] * rights, rights, fronts, frames, curve, angle)


def stretched(frames: Frames, angle: float = 0.0, width: float = 40.0, pixel: float = 0.3) -> CurvedReformat:
    """The surface swept by one fixed direction along the curve, unrolled. All lengths within it are true.

    The vessel keeps its sideways bends, with half of `width` to spare on each side.
    """
    check_size(width, 0.0, pixel)
    centres = frames.stations.centre
    chord = (centres[-1] - centres[0]) * (1 if frames.runs_upward else -1)
    axis = polyline.unit(chord) if np.linalg.norm(chord) > 0.1 * frames.length else np.array([0.0, 0.0, 1.0])
    overall = untwisted(centres[:1], axis[None]).turned(angle)
    right, overall_front = overall.right[0], overall.front[0]
    sideways = centres @ right
    flat = centres - np.outer(sideways, right)
    along = polyline.arc_length(flat)
    check_size(width + np.ptp(sideways), along[-1], pixel)

    across = (sideways.min() + sideways.max()) / 2 + centred_steps(width + np.ptp(sideways), pixel)
    heights = _row_heights(along[-1], pixel)
    starts = polyline.interpolate(_from_lower_end(frames, heights, along[-1]), along, flat) + across[0] * right
    fronts = np.cross(smooth_tangents(starts, pixel), right)
    fronts = np.where(np.linalg.norm(fronts, axis=1, keepdims=True) > 0.5, polyline.unit(fronts), overall_front)
    curve = np.column_stack([sideways - across[0], heights[0] - _from_lower_end(frames, along, along[-1])]) / pixel
    return _Stretched(pixel, len(across), starts, np.broadcast_to(right, starts.shape), fronts, frames, curve)


def _row_heights(height: float, pixel: float) -> Array:
    """Each row's distance above the last, which is at the curve's lower end."""
    return np.arange(max(int(height / pixel + 1e-6), 1), -1, -1) * pixel


def _from_lower_end(frames: Frames, distances: Array, total: float) -> Array:
    """Distances from the curve's first point as distances from its lower end, or the reverse."""
    return distances if frames.runs_upward else total - distances
