"""The tracker of Schaap et al. 2007, as published. Numbers in brackets are the paper's equations."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..imaging.directions import GOLDEN_ANGLE
from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, blend, plane_axes, row, unit
from ..imaging.voxels import Voxels, nearest_voxel, read_grid
from ..model import polyline
from ..model.arrays import Array
from ..model.track import POINT_SPACING_MM, StopReason, Track
from ..progress import Progress
from . import checks
from .clicks import Click
from .refine import measure
from .visited import Tiles, VisitedMap, visited_at

# Columns of a hypothesis: position, orientation, then these.
RADIUS, MEAN, SPREAD, LOG_WEIGHT, PARENT = range(6, 11)
FEWEST_SAMPLES = 4  # in a segment, for it to have a spread
SAMPLES = 320
# Of the lumen's contrast. A segment holds its blurred rim, so its intensities are lower and more varied than blood's.
RIM_DIMS, RIM_VARIES, LEAST_SPREAD = 0.2, 0.17, 0.01
RADIUS_STEPS = (-0.8, -0.4, 0.0, 0.4, 0.8)  # tried around the parent's radius, in standard deviations
_BIN_CENTRES = np.arange(-3.75, 4, 0.5)
_ROOT_OF_NORMAL = np.sqrt(0.5 * np.exp(-(_BIN_CENTRES**2) / 2) / math.sqrt(2 * math.pi))
# Points that fill a unit cylinder evenly, ordered from its axis outward: (x, y, height).
_RANK = np.arange(SAMPLES) + 0.5
_CYLINDER = np.c_[
    np.sqrt(_RANK / SAMPLES) * np.cos(_RANK * GOLDEN_ANGLE),
    np.sqrt(_RANK / SAMPLES) * np.sin(_RANK * GOLDEN_ANGLE),
    _RANK * math.sqrt(2) % 1,
]


class Model(NamedTuple):
    continuity: float
    contrast: float
    bend_variance: float
    radius_step_variance: float
    radius: float
    radius_variance: float
    segment: float
    band: float
    least_spread: float


@inlined
def _likeness_of_normals(mean_a: float, spread_a: float, mean_b: float, spread_b: float) -> float:
    """The logarithm of the Bhattacharyya coefficient (4)."""
    variance = spread_a**2 + spread_b**2
    return 0.5 * math.log(2 * spread_a * spread_b / variance) - (mean_a - mean_b) ** 2 / (4 * variance)


@inlined
def _likeness_to_band(values: Array, first: int, after: int, mean: float, spread: float, histogram: Array) -> float:
    for place in range(len(histogram)):
        histogram[place] = 0.0
    for n in range(first, after):
        position = 2 * (values[n] - mean) / spread + len(histogram) / 2
        if 0 <= position < len(histogram):
            histogram[int(position)] += 1 / (after - first)
    likeness = 0.0
    for place in range(len(histogram)):
        likeness += math.sqrt(histogram[place]) * _ROOT_OF_NORMAL[place]
    return likeness


@kernel
def _weigh(voxels: Voxels, tiles: Tiles, model: Model, old: Array, way: Vector, new: Array, work: Array) -> None:
    """Fill in the segment that leaves `old` along `way`, with the likeliest radius (14) and its likelihood (1)."""
    start, (u, v) = (old[0], old[1], old[2]), plane_axes(way)
    radius_step = math.sqrt(model.radius_step_variance)
    reach = old[RADIUS] + RADIUS_STEPS[-1] * radius_step + model.band
    values, sums, squares, unvisited, histogram = work[0], work[1], work[2], work[3], work[4, : len(_ROOT_OF_NORMAL)]
    places = np.empty((3, SAMPLES))
    for n in range(SAMPLES):
        x, y, height = row(_CYLINDER, n)
        point = along(along(start, blend(u, x, v, y), reach), way, height * model.segment)
        voxel = nearest_voxel(voxels.layout, point)
        places[0, n], places[1, n], places[2, n] = voxel
        unvisited[n + 1] = unvisited[n] + 1 - visited_at(tiles, voxel)
    read_grid(voxels, places, values[:SAMPLES])
    for n in range(SAMPLES):
        values[n] -= old[MEAN]
        sums[n + 1], squares[n + 1] = sums[n] + values[n], squares[n] + values[n] ** 2
    new[0], new[1], new[2] = along(start, way, model.segment)
    new[3:RADIUS] = way
    new[RADIUS], new[MEAN], new[SPREAD], new[LOG_WEIGHT] = old[RADIUS], old[MEAN], old[SPREAD], -1e9
    for change in RADIUS_STEPS:
        radius = old[RADIUS] + change * radius_step
        inside = int(SAMPLES * (max(radius, 0.0) / reach) ** 2)
        if inside < FEWEST_SAMPLES:
            continue
        after = min(int(SAMPLES * ((radius + model.band) / reach) ** 2), SAMPLES)
        mean = sums[inside] / inside
        spread = max(math.sqrt(max(squares[inside] / inside - mean**2, 0.0)), model.least_spread)
        log_weight = (
            model.continuity * _likeness_of_normals(mean, spread, 0.0, old[SPREAD])  # (2)
            + model.contrast
            * math.log(max(1 - _likeness_to_band(values, inside, after, mean, spread, histogram), 1e-9))
            + math.log(max(unvisited[inside] / inside, 1e-9))  # (5)
            - (radius - model.radius) ** 2 / (2 * model.radius_variance)
            - change**2 / 2
        )
        if log_weight > new[LOG_WEIGHT]:
            new[RADIUS], new[MEAN], new[SPREAD], new[LOG_WEIGHT] = radius, old[MEAN] + mean, spread, log_weight


@kernel
def _predict(voxels: Voxels, tiles: Tiles, model: Model, old: Array, counts: Array, new: Array, work: Array) -> None:
    """Spread each hypothesis's offspring evenly over the half sphere before it (10), and weigh them (6)."""
    first = 0
    for parent in range(len(old)):
        heading = row(old[:, 3:], parent)
        (u, v), total = plane_axes(heading), 0.0
        for n in range(counts[parent]):
            bend, angle = math.acos(1 - n / counts[parent]), n * GOLDEN_ANGLE
            way = unit(blend(heading, math.cos(bend), blend(u, math.cos(angle), v, math.sin(angle)), math.sin(bend)))
            _weigh(voxels, tiles, model, old[parent], way, new[first + n], work)
            new[first + n, LOG_WEIGHT] += old[parent, LOG_WEIGHT] - bend**2 / (2 * model.bend_variance)  # (13)
            new[first + n, PARENT] = parent
            total += math.exp(-(bend**2) / (2 * model.bend_variance))
        for n in range(counts[parent]):
            new[first + n, LOG_WEIGHT] -= math.log(total)  # (12)
        first += counts[parent]


def _follow(
    click: Click, model: Model, visited: VisitedMap, root: Array, progress: Progress, share: tuple[float, float]
) -> tuple[Array, StopReason]:
    """The maximum a posteriori chain of segments from `root`."""
    settings, reason = click.settings, StopReason.LENGTH_LIMIT
    kept, work = [root[None]], np.zeros((5, SAMPLES + 1))
    iterations = math.ceil(settings.max_length_mm / model.segment)
    for iteration in range(iterations):
        progress(float(np.interp(iteration, (0, iterations), share)), "Following the vessel")
        old = kept[-1]
        counts = np.rint(np.exp(old[:, LOG_WEIGHT]) * settings.paper_hypotheses).astype(np.int64)
        counts = np.clip(counts, 1, settings.paper_offspring)
        new = np.empty((counts.sum(), PARENT + 1))
        _predict(click.observer.voxels, visited.tiles, model, old, counts, new, work)
        new = new[np.argsort(-new[:, LOG_WEIGHT], kind="stable")]
        new[:, LOG_WEIGHT] -= np.logaddexp.reduce(new[:, LOG_WEIGHT])
        if not click.scan.contains(new[0, :3]):
            reason = StopReason.LEFT_SCAN
            break
        weights = np.exp(new[:, LOG_WEIGHT])
        visited.add(new[:, : RADIUS + 1], weights, model.segment)
        kept.append(new[: math.ceil(1 / (weights**2).sum())])  # (9)
    chain, index = [], 0
    for generation in kept[::-1]:
        chain.append(generation[index])
        index = int(generation[index, PARENT])
    return np.array(chain[::-1]), reason


def track_as_published(click: Click, direction: Array | None, progress: Progress) -> Track:
    settings, contrast = click.settings, click.blood - click.observer.levels.tissue
    model = Model(
        settings.paper_continuity,
        settings.paper_contrast,
        settings.paper_bend_variance,
        settings.paper_radius_step_variance,
        settings.paper_radius_mm,
        settings.paper_radius_variance,
        settings.paper_segment_mm,
        settings.paper_band_mm,
        LEAST_SPREAD * contrast,
    )
    visited = VisitedMap(click.scan)
    state = [click.calibre, click.blood - RIM_DIMS * contrast, math.hypot(click.noise, RIM_VARIES * contrast), 0, 0]
    heading = click.axis if direction is None else polyline.unit(direction)
    chain, last = _follow(click, model, visited, np.r_[click.centre, heading, state], progress, (0.1, 0.5))
    first = StopReason.SET_BY_USER
    if direction is None:
        back, first = _follow(click, model, visited, np.r_[click.centre, -heading, state], progress, (0.5, 0.9))
        chain = np.r_[back[:0:-1], chain]
    if len(chain) < 2:
        raise checks.no_tube_error(click.scan, click.point)
    along_chain = polyline.arc_length(chain[:, :3])
    rows = polyline.interpolate(polyline.even_positions(along_chain[-1], POINT_SPACING_MM), along_chain, chain)
    confidence = measure(click.observer, rows[:, :3], rows[:, RADIUS], click.blood).confidence
    return replace(Track(rows[:, :3], rows[:, RADIUS], confidence, (first, last)), visited=visited.as_scan())
