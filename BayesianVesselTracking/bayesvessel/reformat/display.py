"""What any display of a reformat needs: orientation letters, a grey window and a width."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..model.arrays import Array
from ..model.scan import Scan
from ..model.track import Track
from .source import Source

_SECOND_LETTER_FROM = 0.45  # of the largest component: about 24 degrees off its axis


class Letters(NamedTuple):
    """The patient's direction at each edge of an image."""

    left: str
    right: str
    top: str
    bottom: str

    @classmethod
    def of(cls, right: Array, up: Array) -> Letters:
        return cls(*map(orientation_letters, (-right, right, up, -up)))


def orientation_letters(direction: Array) -> str:
    """One or two of R, L, A, P, S and I for a RAS direction, the main one first."""
    sizes = np.abs(direction)
    axes = [axis for axis in np.argsort(-sizes)[:2] if sizes[axis] >= _SECOND_LETTER_FROM * sizes.max()]
    return "".join(("RAS" if direction[axis] > 0 else "LPI")[axis] for axis in axes)


def display_window(source: Source, points: Array) -> tuple[float, float]:
    """The intensities to show as black and white, so that the lumen at `points` is light and calcium is lighter."""
    around = 12.0 * np.r_[np.eye(3), -np.eye(3)]
    inside, outside = (values[np.isfinite(values)] for values in map(source.sample, (points, points[:, None] + around)))
    if not (inside.size and outside.size):
        return 0.0, 1.0
    lumen, tissue = float(np.median(inside)), float(np.median(outside))
    contrast = max(lumen - tissue, float(np.subtract(*np.percentile(outside, (60, 40))))) or 1.0
    return tissue - 0.55 * contrast, tissue + 1.75 * contrast


def lumen_window(blood: float, tissue: float) -> tuple[float, float]:
    """Wide enough that blood is mid grey, and calcium of twice its density is still short of white."""
    contrast = abs(blood - tissue) or 1.0
    return tissue - 0.7 * contrast, tissue + 2.2 * contrast


def reformat_width(scan: Scan, track: Track) -> float:
    """Room for the vessel and its neighbours: about 36 mm for a carotid."""
    return float(min(max(15 * np.median(track.radii), 4 * track.radii.max(), 24 * scan.spacing.min()), 1000))
