"""Rotation-minimizing frames along a curve."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array, as_points
from . import folds

STEP_MM = 0.5
SMOOTHING_MM = 1.0
LENGTH_RANGE_MM = (1e-3, 20_000.0)
_LEFT, _ANTERIOR = np.array([-1.0, 0, 0]), np.array([0, 1.0, 0])


class CurveAxes(NamedTuple):
    """A point of the curve and unit vectors there. `up` is the tangent, and `right` x `up` = `front`."""

    centre: Array
    right: Array
    front: Array
    up: Array

    def turned(self, degrees: float) -> CurveAxes:
        """The frame of a viewer who walks around the curve, from its front toward its `right`."""
        if not np.isfinite(degrees):
            raise InputError(f"A reformat's angle must be a number of degrees, not {degrees}.")
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        return self._replace(right=cos * self.right - sin * self.front, front=cos * self.front + sin * self.right)


class Frames:
    """Frames on a polyline that do not twist around it.

    `up` points toward the curve's upper end, whichever way its points run, and `front` is on average anterior.
    """

    def __init__(self, points: ArrayLike) -> None:
        self._points = as_points(points, "A curve")
        self._arc_length = polyline.arc_length(self._points)
        self.length = float(self._arc_length[-1])
        if self.length < LENGTH_RANGE_MM[0]:
            raise InputError("A reformat needs a curve with at least two different points.")
        if self.length > LENGTH_RANGE_MM[1]:
            raise InputError(f"A reformat's curve may be {LENGTH_RANGE_MM[1]:.0f} mm long, not {self.length:.0f} mm.")
        self.runs_upward = bool(self._points[-1, 2] >= self._points[0, 2])
        self.positions = polyline.even_positions(self.length, STEP_MM)
        centres = self.centres_at(self.positions)
        ups = smooth_tangents(centres, STEP_MM) * (1 if self.runs_upward else -1)
        self.stations = untwisted(centres, ups)

    def centres_at(self, positions: ArrayLike) -> Array:
        return polyline.interpolate(np.asarray(positions, float), self._arc_length, self._points)

    def at(self, positions: ArrayLike) -> CurveAxes:
        """The frames at distances along the curve, in mm."""
        positions = np.asarray(positions, float)
        after = np.clip(np.searchsorted(self.positions, positions), 1, len(self.positions) - 1)
        up = polyline.interpolate(positions, self.positions, self.stations.up)
        up = np.where(np.linalg.norm(up, axis=-1, keepdims=True) > 0.1, polyline.unit(up), self.stations.up[after])
        right = _transport(self.stations.right[after], self.stations.up[after], up)
        return CurveAxes(self.centres_at(positions), right, np.cross(right, up), up)

    @cached_property
    def nearness(self) -> Array:
        """For each station and each of `folds.BEARINGS`, one over the distance at which a reformat folds."""
        return folds.nearness_around(self.stations.centre, self.stations.right, self.stations.front)


def smooth_tangents(points: Array, step: float) -> Array:
    """Unit tangents of evenly spaced points, steady under jitter and defined where the curve doubles back."""
    steps = np.gradient(points, axis=0)
    tangents = ndimage.gaussian_filter1d(steps, SMOOTHING_MM / step, axis=0, mode="nearest")
    defined = np.linalg.norm(tangents, axis=1) > 1e-9
    if not defined.any():
        return np.tile([0.0, 0.0, 1.0], (len(points), 1))
    latest = np.maximum.accumulate(np.where(defined, np.arange(len(points)), defined.argmax()))
    return polyline.unit(tangents[latest])


def untwisted(centres: Array, ups: Array) -> CurveAxes:
    """The rotation-minimizing frames with these tangents that best match a view from the front."""
    # Any normals will do at first: the twist from each to the next is measured, summed and undone.
    rights = polyline.unit(np.cross(ups, np.eye(3)[np.abs(ups).argmin(axis=1)]))
    fronts = np.cross(rights, ups)
    carried = _transport(rights[:-1], ups[:-1], ups[1:])
    twist = np.r_[0.0, np.cumsum(np.arctan2(-_dot(carried, fronts[1:]), _dot(carried, rights[1:])))][:, None]
    rights = np.cos(twist) * rights - np.sin(twist) * fronts
    frame = CurveAxes(centres, rights, np.cross(rights, ups), ups)
    right, front = frame.right.sum(axis=0), frame.front.sum(axis=0)
    return frame.turned(np.degrees(np.arctan2(right @ _ANTERIOR - front @ _LEFT, front @ _ANTERIOR + right @ _LEFT)))


def _transport(normals: Array, tangents: Array, new_tangents: Array) -> Array:
    """Normals after the least rotation that takes each tangent to its new one."""
    shift = _dot(normals, new_tangents) / np.maximum(1 + _dot(tangents, new_tangents), 1e-9)
    moved = normals - shift[..., None] * (tangents + new_tangents)
    return polyline.unit(moved - _dot(moved, new_tangents)[..., None] * new_tangents)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("...i,...i->...", first, second)
