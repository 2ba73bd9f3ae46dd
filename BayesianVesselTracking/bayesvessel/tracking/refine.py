"""From a chain of hypotheses to a smooth centerline with radii and confidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from ..imaging.voxels import Voxels
from ..model import polyline
from ..model.arrays import Array
from ..model.track import POINT_SPACING_MM
from .evidence import evidence_of
from .section import Look, Sections, sections_at

SPOKES = 16
PASSES = 3


class Measured(NamedTuple):
    points: Array
    radii: Array
    confidence: Array


def smooth(values: Array, weights: Array, width: float, order: int) -> Array:
    """Whittaker's smoother, over about `width` samples. Order 3 spares bends, which order 2 would flatten."""
    if len(values) <= order:
        return values
    stencil, rows = np.diff(np.eye(order + 1), order)[:, 0], np.ones(len(values) - order)
    bands = np.zeros((order + 1, len(values)))
    for lag in range(order + 1):
        bands[lag, : len(values) - lag] = np.convolve(rows, stencil[lag:] * stencil[: order + 1 - lag])
    bands *= width ** (2 * order)
    bands[0] += weights
    return np.asarray(solveh_banded(bands, (values.T * weights).T, lower=True, check_finite=False))


def refine(voxels: Voxels, look: Look, points: Array, states: Array) -> Measured:
    """`states` has a row for each point: radius, expected intensity and debt."""
    spacing = min(max(0.35 * look.calibre, look.blur), 1.5)
    width = max(0.45 * look.calibre, look.blur) / spacing
    rows = _evenly(np.c_[points, states], spacing)
    rows[:, :4] = smooth(rows[:, :4], np.ones(len(rows)), 1.3 * width, 3)
    for _ in range(PASSES):
        rows = _evenly(rows, spacing)
        points, radii, lumens = rows[:, :3], np.maximum(rows[:, 3], look.blur), rows[:, 4]
        fits = sections_at(voxels, look, points, polyline.tangents(points), radii, SPOKES, lumens)
        evidence = evidence_of(look, fits, lumens)
        # Where the wall is unclear, the search's path, which weighed the whole stretch, stands.
        trust, scanned = _logistic(5 * (evidence - 0.1)), 0.05 + 0.95 * fits.trust
        rows[:, 3] = smooth(radii + trust * (fits.radii - radii), (0.1 + trust) * scanned, width, 2)
        # Bone on one side shifts a centre more than a radius, so the clearest sections around it count for more.
        clear = _logistic(5 * (evidence - 0.65))
        centres = points + clear[:, None] * (fits.centres - points)
        rows[:, :3] = smooth(centres, (0.06 + clear) * scanned, 1.3 * width, 3)
    # However good a section looks, it is in doubt until the hard stretch that led to it has been paid for.
    confidence = _confidence(fits, evidence, rows[:, :3], 2 * width) * _logistic(1.5 * (2.4 - rows[:, 5]))
    rows = _evenly(np.c_[rows[:, :3], _unblurred(rows[:, 3], look.blur), confidence], POINT_SPACING_MM)
    return Measured(rows[:, :3], rows[:, 3], rows[:, 4])


def measure(voxels: Voxels, look: Look, points: Array, radii: Array) -> Measured:
    """Radii and confidence along points that stay where they are."""
    along = polyline.arc_length(points)
    spacing = min(max(0.35 * look.calibre, look.blur), 1.5)
    width = max(0.45 * look.calibre, look.blur) / spacing
    rows = _evenly(np.c_[points, radii], spacing)
    path, radii, lumens = rows[:, :3], rows[:, 3], np.full(len(rows), look.lumen)
    normals = polyline.tangents(smooth(path, np.ones(len(path)), width, 3))
    for _ in range(PASSES):
        fits = sections_at(voxels, look, path, normals, np.maximum(radii, look.blur), SPOKES, lumens)
        radii = smooth(fits.radii, 0.01 + fits.walls**2, width, 2)
    confidence = _confidence(fits, evidence_of(look, fits, lumens), path, 2 * width)
    found = polyline.interpolate(along, np.linspace(0, along[-1], len(rows)), np.c_[radii, confidence])
    return Measured(points, _unblurred(found[:, 0], look.blur), found[:, 1])


def _evenly(rows: Array, spacing: float) -> Array:
    along = polyline.arc_length(rows[:, :3])
    return polyline.interpolate(polyline.even_positions(along[-1], spacing), along, rows)


def _logistic(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _unblurred(radii: Array, blur: float) -> Array:
    """The steepest slope of a blurred disc lies inside its rim, but never much nearer the centre than the blur."""
    apparent = blur * np.array([0.8, 1.1, 1.3, 1.7, 2.7, 4.9, 1e4])
    return np.asarray(np.interp(radii, apparent, blur * np.array([0.6, 0.9, 1.35, 1.95, 2.9, 5.0, 1e4])))


def _confidence(fits: Sections, evidence: Array, points: Array, width: float) -> Array:
    off_centre = np.linalg.norm(fits.centres - points, axis=1) / fits.radii
    support = np.maximum(evidence - 2 * off_centre, -1.5)
    return _logistic(5 * (smooth(support, np.ones(len(support)), width, 1) + 0.05))
