"""What the fitted networks see of a scan: samples on spokes about an axis, scaled to the vessel and to its blood."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..model.arrays import Array
from .kernels import inlined, kernel
from .vectors import Vector, along, blend, dot, plane_axes, row
from .voxels import Voxels, blend_distance_at, grid_point, grid_step, is_inside, read_grid

SPOKES, SAMPLES, FEATURES = 16, 64, 80  # each spoke's features are its samples, then facts about the scan
COSINES, SINES = (wave(np.arange(SPOKES) * 2 * np.pi / SPOKES) for wave in (np.cos, np.sin))
USUAL_CONTRAST_HU = 350.0
FINEST_MM = 0.3  # the simulator's voxels. Finer ones show the networks nothing more


class Stencil(NamedTuple):
    """Where each spoke is sampled, in units of the vessel's scale."""

    heights: Array  # along the axis
    distances: Array  # from it
    least_scale: float  # mm: however thin the lumen, its surroundings stay in view


class Levels(NamedTuple):
    tissue: float
    is_ct: bool


def stencil_of(planes: dict[float, tuple[float, ...] | Array], least_scale: float) -> Stencil:
    heights, distances = np.array([(height, at) for height, plane in planes.items() for at in plane], np.float32).T
    return Stencil(heights.copy(), distances.copy(), least_scale)


@kernel
def scale_of(stencil: Stencil, radius: float) -> float:
    return math.hypot(radius, stencil.least_scale)


@inlined
def _compressed(share: float) -> float:
    """Linear from fat to blood. Air, bone and metal keep their order but not their size."""
    above, below = share - 1.3 if share > 1.3 else 0.0, -0.3 - share if share < -0.3 else 0.0
    return 2 * (share - above + below + above / (1 + 0.4 * above) - below / (1 + below)) - 0.7


@inlined
def share_of(feature: float) -> float:
    """The share of the blood's contrast that a sample stands for, from fat to a little over blood."""
    return (feature + 0.7) / 2


@kernel
def read_spokes(
    voxels: Voxels,
    levels: Levels,
    stencil: Stencil,
    point: Vector,
    axis: Vector,
    radius: float,
    blood: float,
    out: Array,
) -> None:
    """Fill `out`, of shape (SPOKES, FEATURES). Spoke 0 points along the first of `plane_axes(axis)`."""
    layout, scale, (u, v) = voxels.layout, scale_of(stencil, radius), plane_axes(axis)
    contrast = max(blood - levels.tissue, 1e-20)
    middle, ahead = grid_point(layout, point), grid_step(layout, along((0.0, 0.0, 0.0), axis, scale))
    places, values = np.empty((3, SPOKES * SAMPLES)), np.empty(SPOKES * SAMPLES)
    for spoke in range(SPOKES):
        outward = grid_step(layout, blend(u, scale * COSINES[spoke], v, scale * SINES[spoke]))
        for way in range(3):
            own, start, rise, run = places[way, spoke * SAMPLES :], middle[way], ahead[way], outward[way]
            for n in range(SAMPLES):
                own[n] = start + rise * stencil.heights[n] + run * stencil.distances[n]
    read_grid(voxels, places, values)
    rise, facts = dot(axis, layout.thick_axis), out[0, SAMPLES:]
    facts[0], facts[1] = math.log(scale) - 1, levels.is_ct - 0.5
    facts[2] = 2 * math.log(contrast / USUAL_CONTRAST_HU) if levels.is_ct else 0.0
    facts[3], facts[4] = (
        math.log(max(layout.finest, FINEST_MM) / scale) + 1.5,
        math.log(max(layout.thickest, FINEST_MM) / scale) + 1,
    )
    facts[5], facts[6] = rise, 2 * rise**2 - 1
    for n in range(4):
        facts[7 + n] = min(blend_distance_at(voxels, along(point, axis, 1.5 * (n - 1) * scale)) / 2, 2.0)
    facts[11] = not is_inside(layout, along(point, axis, 1.5 * scale))
    for spoke in range(SPOKES):
        samples, features = values[spoke * SAMPLES :], out[spoke]
        for n in range(SAMPLES):
            features[n] = _compressed((samples[n] - levels.tissue) / contrast)
        for n in range(12):
            out[spoke, SAMPLES + n] = facts[n]
        outward = blend(u, COSINES[spoke], v, SINES[spoke])
        lift = dot(outward, layout.thick_axis)
        out[spoke, -4], out[spoke, -3], out[spoke, -2] = lift, 2 * lift**2 - 1, 2 * lift * rise
        out[spoke, -1] = min(blend_distance_at(voxels, along(point, outward, scale)) / 2, 2.0)


@kernel
def read_poses(
    voxels: Voxels, levels: Levels, stencil: Stencil, points: Array, axes: Array, radii: Array, blood: Array
) -> tuple[Array, Array]:
    """The features of each pose, and the two axes across it, (n, 2, 3)."""
    features, across = np.empty((len(points), SPOKES, FEATURES), np.float32), np.empty((len(points), 2, 3))
    for n in range(len(points)):
        read_spokes(voxels, levels, stencil, row(points, n), row(axes, n), radii[n], blood[n], features[n])
        u, v = plane_axes(row(axes, n))
        for axis in range(3):
            across[n, 0, axis], across[n, 1, axis] = u[axis], v[axis]
    return features, across
