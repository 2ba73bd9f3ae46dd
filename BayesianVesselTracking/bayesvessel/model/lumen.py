"""A vessel's lumen, as a contour in each cross-section."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import InputError
from .arrays import Array
from .course import Course
from .scan import Scan
from .track import DOUBTFUL_BELOW, StopReason

SPOKES = 32
ANGLES = np.arange(SPOKES) * 2 * np.pi / SPOKES
DIRECTIONS = np.c_[np.cos(ANGLES), np.sin(ANGLES)]  # of the spokes, in a section's right and up


@dataclass(frozen=True, eq=False)
class Section:
    position: float  # mm along the track
    centre: Array  # (3,) RAS
    axes: Array  # (2, 3): the section's right and up
    outline: Array  # (SPOKES, 2) mm along those axes
    caliper_in_plane: Array  # (2, 2): the ends of the least diameter
    least_diameter: float
    greatest_diameter: float
    equivalent_diameter: float
    area: float

    @property
    def contour(self) -> Array:
        return self.centre + self.outline @ self.axes

    @property
    def caliper(self) -> Array:
        return self.centre + self.caliper_in_plane @ self.axes


@dataclass(frozen=True, eq=False)
class Lumen:
    """One row per section, in the track's order. Diameters are chords through the lumen's centre."""

    positions: Array  # (n,) mm along the track
    centres: Array  # (n, 3) RAS
    axes: Array  # (n, 2, 3): each section's right and up
    radii: Array  # (n, SPOKES) mm from the centre to the wall
    diameter_errors: Array  # (n,) mm: the standard error of the least diameter
    confidence: Array  # (n,) the track's
    measured: Array  # (n,) False where the scan shows too little wall, and the contour follows its neighbours
    in_bone: Array  # (n,) whether the section lies in a bony canal
    blood: Array  # (n,) the lumen's intensity
    tissue: float  # the intensity just outside the lumen
    blur: Array  # the scan's Gaussian sigma in its slices and across them, mm
    calcium: Scan | None  # a mask on the scan's grid, cropped; None unless the scan is a CT
    stop_reasons: tuple[StopReason, StopReason]
    course: Course | None = None
    artefact: Array | None = None  # (n,) the probability that streaks, motion or missing slices spoil the section
    edits: tuple[str, ...] = ()  # what a user has changed, such as "caliper moved at 9.5 mm"

    @classmethod
    def empty(cls) -> Lumen:
        """Of an artery that does not fill."""
        return cls(
            positions=np.empty(0),
            centres=np.empty((0, 3)),
            axes=np.empty((0, 2, 3)),
            radii=np.empty((0, SPOKES)),
            diameter_errors=np.empty(0),
            confidence=np.empty(0),
            measured=np.empty(0, bool),
            in_bone=np.empty(0, bool),
            blood=np.empty(0),
            tissue=0.0,
            blur=np.zeros(2),
            calcium=None,
            stop_reasons=(StopReason.LUMEN_ENDS, StopReason.LUMEN_ENDS),
        )

    def noting(self, edit: str) -> Lumen:
        return replace(self, edits=tuple(dict.fromkeys((*self.edits, edit))))

    @property
    def is_empty(self) -> bool:
        return not len(self.positions)

    @property
    def outlines(self) -> Array:
        return self.radii[..., None] * DIRECTIONS

    @property
    def contours(self) -> Array:
        return self.centres[:, None] + self.outlines @ self.axes

    @cached_property
    def chords(self) -> Array:
        return self.radii[:, : SPOKES // 2] + self.radii[:, SPOKES // 2 :]

    @cached_property
    def least_diameters(self) -> Array:
        return self.chords.min(axis=1)

    @cached_property
    def greatest_diameters(self) -> Array:
        return self.chords.max(axis=1)

    @cached_property
    def areas(self) -> Array:
        return np.pi * (self.radii**2).mean(axis=1)

    @cached_property
    def equivalent_diameters(self) -> Array:
        """The diameters of circles of the same areas."""
        return 2 * np.sqrt(self.areas / np.pi)

    @property
    def sure(self) -> Array:
        """Where the wall was seen and the track is not doubtful."""
        return self.measured & (self.confidence >= DOUBTFUL_BELOW)

    @property
    def volume(self) -> float:
        return float(np.trapezoid(self.areas, self.positions))

    @property
    def calcium_volume(self) -> float | None:
        if self.calcium is None:
            return None
        return float(np.count_nonzero(self.calcium.voxels) * abs(np.linalg.det(self.calcium.ijk_to_ras)))

    def index_at(self, position_mm: float) -> int:
        """The nearest section."""
        if not np.isfinite(position_mm):
            raise InputError(f"A position along the track must be a number of mm, not {position_mm}.")
        return int(np.argmin(np.abs(self.positions - position_mm)))

    def section(self, position_mm: float) -> Section:
        at = self.index_at(position_mm)
        outline = self.radii[at, :, None] * DIRECTIONS
        spoke = int(np.argmin(self.chords[at]))
        return Section(
            position=float(self.positions[at]),
            centre=self.centres[at],
            axes=self.axes[at],
            outline=outline,
            caliper_in_plane=outline[[spoke, spoke + SPOKES // 2]],
            least_diameter=float(self.least_diameters[at]),
            greatest_diameter=float(self.greatest_diameters[at]),
            equivalent_diameter=float(self.equivalent_diameters[at]),
            area=float(self.areas[at]),
        )

    def columns(self) -> dict[str, Array]:
        """A table with one row per section."""
        return {
            "position_mm": self.positions,
            **dict(zip(("r_mm", "a_mm", "s_mm"), self.centres.T, strict=True)),
            "area_mm2": self.areas,
            "least_diameter_mm": self.least_diameters,
            "greatest_diameter_mm": self.greatest_diameters,
            "equivalent_diameter_mm": self.equivalent_diameters,
            "diameter_error_mm": self.diameter_errors,
            "confidence": self.confidence,
            "measured": self.measured,
            "in_bone": self.in_bone,
        }
