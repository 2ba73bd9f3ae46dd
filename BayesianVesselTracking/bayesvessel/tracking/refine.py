"""From a chain of hypotheses to a smooth centerline with radii and confidence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..imaging.network import load_weights
from ..imaging.smoothing import smooth
from ..imaging.voxels import are_inside
from ..model import polyline
from ..model.arrays import Array
from ..model.track import POINT_SPACING_MM
from .observation import STENCIL, STEP, Observer, observe_all

PASSES = 2
SAMPLES_PER_STEP = 1.6  # of the search
CLEAR_ERROR = 0.04  # of the scale: how well a clean section places its centre
WIDTH = 1.2  # samples: the smoothing of such sections
SUREST = 1e-3  # one section is never surer than this


class Measured(NamedTuple):
    points: Array
    radii: Array
    confidence: Array


def sketch(nodes: Array) -> Measured:
    """A smooth line through observations in their order along a vessel, with no further look at the scan."""
    rows = _evenly(np.c_[nodes["centre"], nodes["radius"], confidence_of(nodes, nodes["centre"])])
    rows[:, :3] = smooth(rows[:, :3], 1.0, WIDTH, 3)
    return _dense(rows)


def refine(observer: Observer, nodes: Array) -> Measured:
    """That line, centred again on what the scan shows along it."""
    rows, seen = centred(observer, nodes)
    return _dense(np.c_[rows[:, :4], confidence_of(seen, rows[:, :3])])


def centred(observer: Observer, nodes: Array) -> tuple[Array, Array]:
    """Rows of point, radius and blood, and the last observation at each."""
    rows = _evenly(np.c_[nodes["centre"], nodes["radius"], nodes["blood"]])
    rows[:, :3] = smooth(rows[:, :3], 1.0, WIDTH, 3)
    for number in range(PASSES):
        points, radii, blood = rows[:, :3], rows[:, 3], rows[:, 4]
        tangents = polyline.tangents(points)
        seen = observe_all(observer, points, tangents, radii, blood)
        # Where the lumen is unclear, the search's path, which weighed the whole stretch, stands.
        lumen, shifts = seen["artery"] + seen["vein"], seen["centre"] - points
        shifts -= tangents * (shifts * tangents).sum(axis=1, keepdims=True)
        weights = (
            np.minimum(CLEAR_ERROR * np.hypot(radii, STENCIL.least_scale) / seen["centre_error"], 1) ** 2 * lumen
            + SUREST
        )
        rows[:, :3] = smooth(points + lumen[:, None] * shifts, weights, WIDTH, 3)
        rows[:, 3] = np.exp(smooth(np.log(radii + lumen * (seen["radius"] - radii)), weights**0.5, WIDTH / 2, 2))
        if number < PASSES - 1:
            rows = _evenly(rows)
    return rows, seen


def _dense(rows: Array) -> Measured:
    along = polyline.arc_length(rows[:, :3])
    positions = polyline.even_positions(along[-1], POINT_SPACING_MM)
    dense = polyline.interpolate(positions, along, rows)
    # Straight lines between the samples would cut the bends.
    second = np.pad(np.diff(rows[:, :3], 2, axis=0), ((1, 1), (0, 0))) if len(rows) > 2 else 0 * rows[:, :3]
    share = np.interp(positions, along, np.arange(len(along))) % 1
    dense[:, :3] -= (share * (1 - share) / 2)[:, None] * polyline.interpolate(positions, along, second)
    return Measured(dense[:, :3], dense[:, 3], dense[:, 4])


def measure(observer: Observer, points: Array, radii: Array, blood: float) -> Measured:
    """Radii and confidence along points that stay where they are."""
    rows = _evenly(np.c_[points, radii, polyline.arc_length(points)])
    path, radii = rows[:, :3], rows[:, 3]
    tangents = polyline.tangents(smooth(path, 1.0, WIDTH, 3))
    for _ in range(PASSES + 1):
        seen = observe_all(observer, path, tangents, radii, blood)
        radii = np.exp(smooth(np.log(seen["radius"]), seen["artery"] + seen["vein"] + SUREST, WIDTH / 2, 1))
    found = polyline.interpolate(
        polyline.arc_length(points),
        rows[:, 4],
        np.c_[radii, confidence_of(seen, path) * are_inside(observer.voxels, path)],
    )
    return Measured(points, found[:, 0], found[:, 1])


def signs_of_lumen(seen: Array, points: Array) -> Array:
    """What `training/` calibrates: columns that tell whether each point lies in a lumen."""
    lumen = logit((seen["artery"] + seen["vein"]).clip(SUREST, 1 - SUREST))
    aside = np.linalg.norm(np.cross(seen["centre"] - points, seen["tangent"]), axis=1)
    room = np.log(seen["radius"] / np.hypot(aside, seen["centre_error"]))
    return np.c_[lumen, smooth(lumen, 1.0, 3 * WIDTH, 1), room, np.minimum(room, 1), np.ones(len(points))]


def confidence_of(seen: Array, points: Array) -> Array:
    """The probability that each point lies in the lumen."""
    return np.asarray(expit(signs_of_lumen(seen, points) @ load_weights("confidence")["weights"]))


def _evenly(rows: Array) -> Array:
    """Rows that start with a point and a radius, at even steps of the vessel's scale."""
    scales = np.hypot(rows[:, 3], STENCIL.least_scale)
    steps = np.diff(polyline.arc_length(rows[:, :3])) / (STEP * (scales[1:] + scales[:-1]) / 2)
    along = np.r_[0, np.cumsum(steps)]
    return polyline.interpolate(polyline.even_positions(along[-1], 1 / SAMPLES_PER_STEP), along, rows)
