"""Geometry of a curve given as a sequence of points."""

import numpy as np

from .arrays import Array


def arc_length(points: Array) -> Array:
    """Distance along the curve to each point."""
    return np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]


def even_positions(length: float, step: float) -> Array:
    """Equally spaced arc lengths from 0 to `length`, about `step` apart."""
    return np.linspace(0.0, length, max(round(length / step), 1) + 1)


def interpolate(positions: Array, known_positions: Array, values: Array) -> Array:
    """Rows of `values`, linearly interpolated at other arc lengths."""
    if values.ndim == 1:
        return np.interp(positions, known_positions, values)
    return np.stack([np.interp(positions, known_positions, column) for column in values.T], axis=-1)


def resample(points: Array, step: float) -> Array:
    along = arc_length(points)
    return interpolate(even_positions(along[-1], step), along, points)


def nearest_index(points: Array, point: Array) -> int:
    return int(np.argmin(((points - point) ** 2).sum(axis=1)))


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def tangents(points: Array) -> Array:
    return unit(np.gradient(points, axis=0))
