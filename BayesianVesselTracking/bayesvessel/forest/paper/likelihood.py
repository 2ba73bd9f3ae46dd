"""The likelihood: the image is a sum of Gaussian kernels, one on each edge, plus white noise.

A move is weighed only in the box around the kernels that it changes.
"""

import math

import numpy as np

from ...imaging.vectors import Vector, along, dot
from ...model.arrays import Array
from ..uncounted import inlined, kernel
from .state import CHUNK, NONE, Chain, Record, position

REACH = 2.75  # standard deviations; a kernel is lowered by its height there, so that it ends without a step
LENGTH_SHARE = 0.5  # standard deviation along an edge over its length: equal edges then add up to an even ridge
NARROWEST = 0.3

Box = tuple[int, int, int, int, int, int]  # low and high (exclusive) along z, y and x


@inlined
def _has_edge(vertex: Record) -> bool:
    return vertex.alive and vertex.parent != NONE


@inlined
def _step(vertex: Record) -> Vector:
    return vertex.step_z, vertex.step_y, vertex.step_x


@inlined
def _is_redrawn(old: Record, new: Record) -> bool:
    same_profile = old.log_width == new.log_width and old.log_amplitude == new.log_amplitude
    same_place = position(old) == position(new) and _step(old) == _step(new)
    return not (same_profile and same_place and _has_edge(old) == _has_edge(new))


@inlined
def _shape(vertex: Record) -> tuple[Vector, Vector, float, float]:
    """A kernel's centre, its axis, and its variances along and across the axis."""
    step = _step(vertex)
    length = math.sqrt(dot(step, step)) + 1e-12
    axis = step[0] / length, step[1] / length, step[2] / length
    lengthwise, across = max(LENGTH_SHARE * length, NARROWEST), max(math.exp(vertex.log_width), NARROWEST)
    return along(position(vertex), step, -0.5), axis, lengthwise**2, across**2


@inlined
def _widened(box: Box, vertex: Record) -> Box:
    (z, y, x), axis, lengthwise, across = _shape(vertex)
    dz = REACH * math.sqrt(across + (lengthwise - across) * axis[0] ** 2)
    dy = REACH * math.sqrt(across + (lengthwise - across) * axis[1] ** 2)
    dx = REACH * math.sqrt(across + (lengthwise - across) * axis[2] ** 2)
    return (
        min(box[0], math.ceil(z - dz)),
        max(box[1], math.ceil(z + dz)),
        min(box[2], math.ceil(y - dy)),
        max(box[3], math.ceil(y + dy)),
        min(box[4], math.ceil(x - dx)),
        max(box[5], math.ceil(x + dx)),
    )


@inlined
def _bell(squared_distance: np.float32) -> np.float32:
    """exp(-d²/2) within 1e-4, in a form that compiles to vector instructions."""
    t = squared_distance * np.float32(-1 / 32)
    value = np.float32(1) + t * (np.float32(1) + t * (np.float32(1 / 2) + t * np.float32(1 / 6)))
    value *= value
    value *= value
    value *= value
    return value * value


@kernel
def _add_kernel(scratch: Array, count: int, vertex: Record, sign: float, corner: Vector) -> None:
    centre, axis, lengthwise, across = _shape(vertex)
    centre = along(centre, corner, -1.0)
    cz, cy, cx = np.float32(centre[0]), np.float32(centre[1]), np.float32(centre[2])
    az, ay, ax = np.float32(axis[0]), np.float32(axis[1]), np.float32(axis[2])
    round_part, long_part = np.float32(1 / across), np.float32(1 / lengthwise - 1 / across)
    height, limit = np.float32(sign * math.exp(vertex.log_amplitude)), np.float32(REACH**2)
    rim = _bell(limit)
    for pixel in range(count):
        z, y, x = scratch[0, pixel] - cz, scratch[1, pixel] - cy, scratch[2, pixel] - cx
        axial = z * az + y * ay + x * ax
        squared = round_part * (z * z + y * y + x * x) + long_part * axial * axial
        scratch[3, pixel] += height * (_bell(min(squared, limit)) - rim)


@inlined
def _changed_box(chain: Chain) -> Box:
    depth, height, width = chain.residual.shape
    box = (depth, 0, height, 0, width, 0)
    for entry in range(chain.totals[0].edited):
        old = chain.journal[entry]
        new = chain.vertices[old.index]
        if _is_redrawn(old, new):
            for vertex in (old, new):
                if _has_edge(vertex):
                    box = _widened(box, vertex)
    return max(box[0], 0), min(box[1], depth), max(box[2], 0), min(box[3], height), max(box[4], 0), min(box[5], width)


@inlined
def _draw_rows(chain: Chain, box: Box, first_row: int, rows: int) -> None:
    """The change in the sum of kernels on some rows of the box, laid end to end in the last row of the scratch."""
    scratch, height, width = chain.scratch, box[3] - box[2], box[5] - box[4]
    count = min((rows * width + 31) // 32 * 32, CHUNK)  # whole vectors
    per_width, per_height = np.float32(1 / width), np.float32(1 / height)
    for pixel in range(count):
        flat = np.float32(np.int32(pixel))
        row = np.floor((flat + np.float32(0.5)) * per_width)
        scratch[2, pixel] = flat - row * np.float32(width)
        row += np.float32(first_row)
        plane = np.floor((row + np.float32(0.5)) * per_height)
        scratch[0, pixel], scratch[1, pixel], scratch[3, pixel] = plane, row - plane * np.float32(height), 0
    corner = float(box[0]), float(box[2]), float(box[4])
    for entry in range(chain.totals[0].edited):
        old = chain.journal[entry]
        new = chain.vertices[old.index]
        if _is_redrawn(old, new):
            for vertex, sign in ((old, -1.0), (new, 1.0)):
                if _has_edge(vertex):
                    _add_kernel(scratch, count, vertex, sign, corner)


@kernel
def fit_change(chain: Chain, write: bool) -> float:
    """Half the fall in the squared residual that the edits bring. With `write`, the residual takes them."""
    box = _changed_box(chain)
    depth, height, width = box[1] - box[0], box[3] - box[2], box[5] - box[4]
    if min(depth, height, width) <= 0:
        return 0.0
    gain, z, y = 0.0, box[0], box[2]
    for first_row in range(0, depth * height, CHUNK // width):
        rows = min(CHUNK // width, depth * height - first_row)
        _draw_rows(chain, box, first_row, rows)
        for row in range(rows):
            residual, change = chain.residual[z, y, box[4] : box[5]], chain.scratch[3, row * width :]
            row_gain = np.float32(0)
            for x in range(width):
                row_gain += change[x] * (residual[x] - np.float32(0.5) * change[x])
            gain += np.float64(row_gain)
            if write:
                for x in range(width):
                    residual[x] -= change[x]
            z, y = (z, y + 1) if y + 1 < box[3] else (z + 1, box[2])
    return gain
