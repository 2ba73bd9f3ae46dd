"""The even grid that holds a stack, with each slice where its header says."""

import math
from dataclasses import dataclass

import numpy as np

from ....model.arrays import Array
from ..limits import WIDEST_TRUSTED_GAP_MM
from .passes import normal
from .stacks import Stack

ON_GRID_MM = 0.1  # headers round positions, some as coarsely as this
IN_LINE_PIXELS = 0.25


@dataclass(frozen=True, eq=False)
class Grid:
    ijk_to_lps: Array
    levels: Array  # the k of each slice: whole numbers if the slices lie on the grid
    shifts: Array  # (slices, 2): the j and i of each slice's first pixel, zero if it is in line with the rest
    trusted: Array  # for each pair of neighbouring slices, whether to interpolate between them
    notes: tuple[str, ...]

    @property
    def depth(self) -> int:
        return round(self.levels[-1]) + 1


def fit_grid(stack: Stack) -> Grid:
    first = stack.frames[0]
    matrix = np.eye(4)
    matrix[:3, :2] = first.axes.T
    if len(stack.frames) == 1:
        matrix[:3, 2], matrix[:3, 3] = normal(first) * (first.thickness or 1.0), first.position
        return Grid(matrix, np.zeros(1), np.zeros((1, 2)), np.zeros(0, bool), ())

    positions = np.array([frame.position for frame in stack.frames])
    thickness = np.array([frame.thickness for frame in stack.frames])
    covered = 1.5 * np.minimum(thickness[1:], thickness[:-1])
    trusted = np.diff(stack.heights) <= np.maximum(WIDEST_TRUSTED_GAP_MM, covered)
    levels = _levels(stack.heights - stack.heights[0], trusted)
    # A tilted gantry moves each slice sideways. The matrix takes that as shear, so no voxel is resampled.
    matrix[:3, 2], matrix[:3, 3] = (positions[-1] - positions[0]) / levels[-1], positions[0]
    shifts = _shifts(matrix, positions)
    if shifts.any():  # a jump, and no tilt: follow the most slices
        slope = np.median(np.diff(positions, axis=0) / np.diff(stack.heights)[:, None], axis=0)
        matrix[:3, 2] = slope * np.ptp(stack.heights) / levels[-1] / (slope @ normal(first))
        shifts = _shifts(matrix, positions)

    return Grid(matrix, levels, shifts, trusted, _notes(stack, matrix, levels, shifts, trusted))


def _levels(heights: Array, trusted: Array) -> Array:
    """The step is the finest distance that is common, so that one stray slice does not blow up the grid."""
    distances = np.diff(heights)
    fine = np.quantile(distances, 0.1, method="higher" if len(distances) > 10 else "lower")
    step = distances[(distances >= 0.9 * fine) & (distances < 1.4 * fine)].mean()
    if (distances[~trusted] < 1.5 * step).any():
        step /= 2  # a gap needs a blank slice to mark it
    levels = np.r_[0, np.cumsum(np.maximum(1, np.rint(distances / step)))]
    if np.abs(levels / levels[-1] * heights[-1] - heights).max() <= min(ON_GRID_MM, step / 3):
        return levels
    return heights / heights[-1] * max(1, round(heights[-1] / step))


def _shifts(matrix: Array, positions: Array) -> Array:
    shifts = np.linalg.solve(matrix[:3, :3], (positions - matrix[:3, 3]).T).T[:, 1::-1]
    return np.where(np.abs(shifts).max(axis=1, keepdims=True) > IN_LINE_PIXELS, shifts, 0.0)


def _notes(stack: Stack, matrix: Array, levels: Array, shifts: Array, trusted: Array) -> tuple[str, ...]:
    notes = []
    distances = np.diff(stack.heights)
    step = float(matrix[:3, 2] @ normal(stack.frames[0]))
    if (np.diff(levels)[trusted] != 1).any():
        notes.append(
            f"The {len(levels)} slices are {distances.min():.3g} to {distances[trusted].max():.3g} mm apart. Each sits "
            f"where its header says, and the space between them is interpolated at {step:.3g} mm."
        )
    if not trusted.all():
        wide = np.flatnonzero(~trusted)
        listed = ", ".join(f"{distances[n]:.1f} mm after slice {n + 1}" for n in wide[:5]) + ", ..." * (len(wide) > 5)
        notes.append(f"Gaps too wide to interpolate are left blank, and a track stops at them: {listed}.")
    tilt = math.degrees(math.acos(min(1.0, step / float(np.linalg.norm(matrix[:3, 2])))))
    if tilt >= 0.5:
        notes.append(f"The slices are tilted by {tilt:.1f} degrees. The grid is sheared to match.")
    if shifts.any():
        notes.append(f"{shifts.any(axis=1).sum()} slices lie to the side of the rest, and are resampled into line.")
    return tuple(notes)
