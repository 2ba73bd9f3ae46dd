"""The sections of a stored lumen, as version 0.1 measured them."""

from __future__ import annotations

import numpy as np

from ...model.arrays import Array
from ...model.lumen import Section
from ...model.track import StopReason

SPOKES = 32
DOUBTFUL_BELOW = 0.5


class Sections:
    def __init__(self, arrays: dict[str, Array]) -> None:
        self.positions, self.centres, self.axes = arrays["positions"], arrays["centres"], arrays["axes"]
        self.radii, self.diameter_errors = arrays["radii"], arrays["diameter_errors"]
        self.confidence, self.measured, self.in_bone = arrays["confidence"], arrays["measured"], arrays["in_bone"]
        self.stop_reasons = tuple(StopReason(str(reason)) for reason in arrays["stop_reasons"])
        self.chords = self.radii[:, : SPOKES // 2] + self.radii[:, SPOKES // 2 :]
        self.least_diameters = self.chords.min(axis=1)
        self.areas = np.pi * (self.radii**2).mean(axis=1)
        self.sure = self.measured & (self.confidence >= DOUBTFUL_BELOW)

    def index_at(self, position_mm: float) -> int:
        return int(np.argmin(np.abs(self.positions - position_mm)))

    def section(self, position_mm: float) -> Section:
        at = self.index_at(position_mm)
        angles, spoke = np.arange(SPOKES) * 2 * np.pi / SPOKES, int(np.argmin(self.chords[at]))
        outline = self.radii[at, :, None] * np.c_[np.cos(angles), np.sin(angles)]
        return Section(
            position=float(self.positions[at]),
            centre=self.centres[at],
            axes=self.axes[at],
            outline=outline,
            caliper_in_plane=outline[[spoke, spoke + SPOKES // 2]],
            least_diameter=float(self.least_diameters[at]),
            greatest_diameter=float(self.chords[at].max()),
            equivalent_diameter=float(2 * np.sqrt(self.areas[at] / np.pi)),
            area=float(self.areas[at]),
        )
