"""The fitted observation model: what the scan says of a pose, which is a point, a heading and a radius."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.network import Network, evaluate, number_at, vector_at
from ..imaging.spokes import FEATURES, SPOKES, Levels, Stencil, read_spokes, scale_of, share_of, stencil_of
from ..imaging.vectors import Vector, along, blend, plane_axes, row, unit
from ..imaging.voxels import Voxels
from ..model.arrays import Array

_RINGS = (0.0, 0.25, 0.5, 0.8, 1.1, 1.5, 2.1, 3.0)
STENCIL = stencil_of(dict.fromkeys((-2.2, -1.0, 0.0, 0.6, 1.2, 2.0, 3.0, 4.4), _RINGS), least_scale=1.3)
STEP = 0.6  # of the scale: how far ahead the next centre is predicted
# The model also looks for arteries on a sphere about the pose, in a cell for each spoke and ring.
CELL_REACH = 1.8  # of the scale
CELL_RINGS = np.radians([16.0, 40, 65, 90, 115, 142])  # from straight on
CELL_WIDTH = 0.5  # of the scale: an artery this near a cell's middle is in it


class Output(IntEnum):
    """The network's columns. Lengths are in units of the scale, and ratios are logarithms."""

    ARTERY = 0  # log odds against anything that is no vessel
    VEIN = 1
    BONE = 2
    SHIFT = 3  # to the centre, across the heading
    ADVANCE = 4  # and along it
    TANGENT = 5
    ONWARD = 6  # the direction from the centre to the next one
    RADIUS = 7
    RADIUS_ERROR = 8
    CENTRE_ERROR = 9
    BLOOD = 10  # its contrast, against the one assumed
    BLOOD_ERROR = 11
    DEAD_END = 12  # log odds that the lumen ends just ahead
    CANAL = 13  # that it lies in bone
    ARTEFACT = 14  # that streaks, motion or missing slices spoil it
    CELLS = 15  # then a `Cell` for each ring


class Cell(IntEnum):
    """Vectors are along the spoke, round the ring and along the heading."""

    ARTERY = 0  # log odds
    RADIUS = 1
    SHIFT = 2  # from the cell's middle
    TANGENT = 5  # pointing away from the pose
    COLUMNS = 8


OUTPUTS = Output.CELLS + Cell.COLUMNS * len(CELL_RINGS)

# What the model makes of one pose. Errors are mean absolute errors. `brightness` is the logarithm of the
# blood's contrast over the one assumed. Then come six probabilities, the share of spokes that end
# in air, and by what share of the contrast the core is dimmer or brighter than a lumen of that radius can be.
OBSERVATION = np.dtype(
    [(name, float, 3) for name in ("centre", "tangent", "onward")]
    + [(name, float) for name in ("radius", "radius_error", "centre_error", "blood", "blood_error", "brightness")]
    + [(name, float) for name in ("artery", "vein", "bone", "dead_end", "canal", "artefact", "in_air", "core_misfit")]
)
SURROUNDINGS = 2 * len(_RINGS) + _RINGS.index(
    2.1
)  # a spoke's sample, in the pose's own plane, that is clear of the wall
CORE = 2 * len(_RINGS) + 1  # and one just off the axis
SOFTEST_BLUR_MM, BLUR_PER_SLICE = 0.7, 0.4  # of the scans in use; sigma across slices over their thickness
AIR_FEATURE = -2.1  # a sample darker than this is below -300 HU
ERROR_OFFSET = 2.0  # the network's logarithms of errors are raised by this, so that they lie near zero
LARGEST_TILT = 0.97  # the sine of the angle from the pose's heading
LEAST_RADIUS_MM = 0.15


class Observer(NamedTuple):
    """The model, and the scan that it looks at."""

    network: Network
    stencil: Stencil
    voxels: Voxels
    levels: Levels


@inlined
def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@inlined
def _direction(outputs: Array, column: int, axis: Vector) -> Vector:
    (right, up), (u, v) = vector_at(outputs, column), plane_axes(axis)
    return unit(along(blend(u, right, v, up), axis, math.sqrt(1 - min(right**2 + up**2, LARGEST_TILT**2))))


@kernel
def observe(observer: Observer, point: Vector, axis: Vector, radius: float, blood: float, seen: Any) -> Array:
    """Fill in the record `seen`, and return the network's outputs, which hold the arteries nearby."""
    features = np.empty((SPOKES, FEATURES), np.float32)
    read_spokes(observer.voxels, observer.levels, observer.stencil, point, axis, radius, blood, features)
    outputs, scale = evaluate(observer.network, features), scale_of(observer.stencil, radius)
    numbers = np.empty(Output.CELLS.value)
    for column in range(len(numbers)):
        numbers[column] = number_at(outputs, column)
    (right, up), (u, v) = vector_at(outputs, Output.SHIFT.value), plane_axes(axis)
    centre = along(point, along(blend(u, right, v, up), axis, numbers[Output.ADVANCE.value]), scale)
    tangent, onward = _direction(outputs, Output.TANGENT.value, axis), _direction(outputs, Output.ONWARD.value, axis)
    for n in range(3):
        seen.centre[n], seen.tangent[n], seen.onward[n] = centre[n], tangent[n], onward[n]
    seen.radius = max(scale * math.exp(numbers[Output.RADIUS.value]), LEAST_RADIUS_MM)
    seen.radius_error = seen.radius * math.exp(numbers[Output.RADIUS_ERROR.value] - ERROR_OFFSET)
    seen.centre_error = scale * math.exp(numbers[Output.CENTRE_ERROR.value] - ERROR_OFFSET)
    seen.blood = observer.levels.tissue + (blood - observer.levels.tissue) * math.exp(numbers[Output.BLOOD.value])
    seen.brightness = numbers[Output.BLOOD.value]
    seen.blood_error = math.exp(numbers[Output.BLOOD_ERROR.value] - ERROR_OFFSET)
    artery, vein = math.exp(numbers[Output.ARTERY.value]), math.exp(numbers[Output.VEIN.value])
    bone = math.exp(numbers[Output.BONE.value])
    total = 1 + artery + vein + bone
    seen.artery, seen.vein, seen.bone = artery / total, vein / total, bone / total
    seen.dead_end, seen.canal = logistic(numbers[Output.DEAD_END.value]), logistic(numbers[Output.CANAL.value])
    seen.artefact = logistic(numbers[Output.ARTEFACT.value])
    seen.in_air, core = 0.0, 0.0
    for spoke in range(SPOKES):
        core += share_of(features[spoke, CORE]) / SPOKES
        seen.in_air += (features[spoke, SURROUNDINGS] < AIR_FEATURE) / SPOKES
    blur = max(SOFTEST_BLUR_MM, BLUR_PER_SLICE * observer.voxels.layout.thickest)
    off_axis = scale * math.hypot(math.hypot(right, up), _RINGS[1])
    dimmest = 1 - math.exp(-((max(seen.radius - off_axis / 2, 0.0) / blur) ** 2) / 2)
    seen.core_misfit = max(abs(core - 1) - (1 - dimmest), 0.0)  # what blur mixes in may be tissue or bone
    return outputs


@kernel
def _observe_all(observer: Observer, points: Array, axes: Array, radii: Array, blood: Array, seen: Array) -> None:
    for n in range(len(points)):
        observe(observer, row(points, n), row(axes, n), radii[n], blood[n], seen[n])


def observe_all(observer: Observer, points: Array, axes: Array, radii: Array | float, blood: Array | float) -> Array:
    """An `OBSERVATION` for each pose."""
    seen = np.empty(len(points), OBSERVATION)
    rows, numbers = (len(points), 3), len(points)
    given = ((points, rows), (axes, rows), (radii, numbers), (blood, numbers))
    _observe_all(
        observer, *(np.array(np.broadcast_to(values, shape), float, order="C") for values, shape in given), seen
    )
    return seen
