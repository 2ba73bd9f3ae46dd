"""Length, curvature, torsion and tortuosity of a track."""

from __future__ import annotations

import math

import numpy as np

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array
from ..model.shape import Shape
from ..model.track import Track

STEP_MM = 0.25
WINDOW_MM = 10.0  # derivatives come from a polynomial fitted to this much track: long enough to ignore its jitter
DEGREE = 4
STRAIGHT_BELOW = 0.02  # 1/mm. A straighter stretch has no plane of bending, so no torsion and no inflection


def measure_shape(track: Track, start_mm: float = 0.0, stop_mm: float = np.inf) -> Shape:
    """The shape of the whole track, or of the stretch between two positions along it."""
    start, stop = max(start_mm, 0.0), min(stop_mm, track.length)
    if not start < stop:
        raise InputError(f"No part of this {track.length:.0f} mm track lies from {start_mm:g} to {stop_mm:g} mm.")
    along = polyline.even_positions(track.length, STEP_MM)
    points = polyline.interpolate(along, track.arc_length, track.points)
    derivatives = _derivatives(points - points[0], float(along[1]))
    positions = start + polyline.even_positions(stop - start, STEP_MM)
    velocity, acceleration, jerk = (polyline.interpolate(positions, along, values) for values in derivatives)

    binormal = np.cross(velocity, acceleration)
    squared = (binormal**2).sum(axis=1)
    curvature = np.sqrt(squared) / np.maximum(np.linalg.norm(velocity, axis=1), 1e-3) ** 3
    bent = curvature > STRAIGHT_BELOW
    torsion = np.where(bent, (binormal * jerk).sum(axis=1) / np.maximum(squared, 1e-12), 0.0)
    inflections = ((binormal[bent][1:] * binormal[bent][:-1]).sum(axis=1) < 0).sum()
    first, last = polyline.interpolate(np.array([start, stop]), track.arc_length, track.points)
    return Shape(positions, curvature, torsion, float(np.linalg.norm(last - first)), int(inflections))


def _derivatives(points: Array, step: float) -> list[Array]:
    """The first three, by Savitzky and Golay's filter. SciPy's takes a third of a second to import."""
    window = min(round(WINDOW_MM / STEP_MM) + 1, len(points))
    powers, rows = np.arange(min(DEGREE, window - 1) + 1), np.arange(len(points))
    offsets = step * (np.arange(window) - (window - 1) / 2)
    firsts = np.clip(rows - window // 2, 0, len(points) - window)  # near an end, the window stays within the track
    fits = np.linalg.pinv(offsets[:, None] ** powers) @ points[firsts[:, None] + np.arange(window)]
    at = offsets[rows - firsts, None]
    return [
        np.einsum("np,npx->nx", [math.perm(power, order) for power in powers] * at ** (powers - order).clip(0), fits)
        for order in (1, 2, 3)
    ]
