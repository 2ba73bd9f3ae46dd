"""Length, curvature, torsion and tortuosity of a track."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import polynomial

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array
from ..model.track import Track

STEP_MM = 0.25
WINDOW_MM = 10.0  # derivatives come from a polynomial fitted to this much track: long enough to ignore its jitter
DEGREE = 4
STRAIGHT_BELOW = 0.02  # 1/mm. A straighter stretch has no plane of bending, so no torsion and no inflection


class Measure(NamedTuple):
    key: str
    name: str
    formula: str
    unit: str


SHAPE_MEASURES = (
    Measure("length_mm", "Length", "L = ∫ ds", "mm"),
    Measure("chord_mm", "Chord", "C = distance between the ends", "mm"),
    Measure("distance_metric", "Distance metric", "L / C", "ratio"),
    Measure("tortuosity_index_percent", "Tortuosity index", "100 (L / C - 1)", "%"),
    Measure("mean_curvature_per_mm", "Mean curvature", "∫ κ ds / L", "1/mm"),
    Measure("greatest_curvature_per_mm", "Greatest curvature", "max κ", "1/mm"),
    Measure("total_curvature_degrees", "Total curvature", "∫ κ ds", "degrees"),
    Measure("bending_energy_per_mm2", "Mean squared curvature", "∫ κ² ds / L", "1/mm²"),
    Measure("mean_torsion_per_mm", "Mean absolute torsion", "∫ |τ| ds / L", "1/mm"),
    Measure("sum_of_angles_per_mm", "Sum of angles metric", "∫ √(κ² + τ²) ds / L", "rad/mm"),
    Measure("inflection_count", "Inflections", "N = reversals of bending", "count"),
    Measure("inflection_count_metric", "Inflection count metric", "(N + 1) L / C", "ratio"),
)


@dataclass(frozen=True, eq=False)
class Shape:
    positions: Array  # (n,) mm along the track
    curvature: Array  # (n,) 1/mm
    torsion: Array  # (n,) 1/mm, positive for a right-handed helix
    chord: float
    inflection_count: int

    @property
    def length(self) -> float:
        return float(self.positions[-1] - self.positions[0])

    @property
    def distance_metric(self) -> float | None:
        """Length over chord; None for a closed loop."""
        return self.length / self.chord if self.chord > 1e-6 * self.length else None

    def summary(self) -> dict[str, float | int | None]:
        """The figures under the keys of `SHAPE_MEASURES`."""
        ratio = self.distance_metric
        values = (
            self.length,
            self.chord,
            ratio,
            ratio and 100 * max(ratio - 1, 0.0),
            self._mean(self.curvature),
            float(self.curvature.max()),
            float(np.degrees(self._mean(self.curvature) * self.length)),
            self._mean(self.curvature**2),
            self._mean(np.abs(self.torsion)),
            self._mean(np.hypot(self.curvature, self.torsion)),
            self.inflection_count,
            ratio and (self.inflection_count + 1) * ratio,
        )
        return {measure.key: value and round(value, 5) for measure, value in zip(SHAPE_MEASURES, values, strict=True)}

    def _mean(self, values: Array) -> float:
        return float(np.trapezoid(values, self.positions) / self.length)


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
    """The first three, by Savitzky and Golay. SciPy's filter would add 0.4 s of imports to every command."""
    count = len(points)
    window = min(round(WINDOW_MM / STEP_MM) + 1, count)
    offsets = (np.arange(window) - window // 2) * step
    fit = np.linalg.pinv(polynomial.polyvander(offsets, min(DEGREE, window - 1)))
    firsts = np.clip(np.arange(count) - window // 2, 0, count - window)
    terms = (sliding_window_view(points, window, axis=0) @ fit.T)[firsts].transpose(2, 0, 1)
    at = offsets[np.arange(count) - firsts, None]
    return [polynomial.polyval(at, polynomial.polyder(terms, order), tensor=False) for order in (1, 2, 3)]
