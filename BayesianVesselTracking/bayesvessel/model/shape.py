"""The shape of a centerline, and the measures that sum it up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Array


class ShapeMeasure(NamedTuple):
    key: str
    name: str
    formula: str
    unit: str


SHAPE_MEASURES = (
    ShapeMeasure("length_mm", "Length", "L = ∫ ds", "mm"),
    ShapeMeasure("chord_mm", "Chord", "C = distance between the ends", "mm"),
    ShapeMeasure("distance_metric", "Distance metric", "L / C", "ratio"),
    ShapeMeasure("tortuosity_index_percent", "Tortuosity index", "100 (L / C - 1)", "%"),
    ShapeMeasure("mean_curvature_per_mm", "Mean curvature", "∫ κ ds / L", "1/mm"),
    ShapeMeasure("greatest_curvature_per_mm", "Greatest curvature", "max κ", "1/mm"),
    ShapeMeasure("total_curvature_degrees", "Total curvature", "∫ κ ds", "degrees"),
    ShapeMeasure("bending_energy_per_mm2", "Mean squared curvature", "∫ κ² ds / L", "1/mm²"),
    ShapeMeasure("mean_torsion_per_mm", "Mean absolute torsion", "∫ |τ| ds / L", "1/mm"),
    ShapeMeasure("sum_of_angles_per_mm", "Sum of angles metric", "∫ √(κ² + τ²) ds / L", "rad/mm"),
    ShapeMeasure("inflection_count", "Inflections", "N = reversals of bending", "count"),
    ShapeMeasure("inflection_count_metric", "Inflection count metric", "(N + 1) L / C", "ratio"),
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
