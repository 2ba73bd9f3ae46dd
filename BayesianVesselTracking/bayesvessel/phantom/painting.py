"""Painting tubes and lumps on a grid along R, A and S, each voxel by the share of it that they fill."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, as_vector, blend, dot, row
from ..model import polyline
from ..model.arrays import Array

TEXTURE_SIZE = 64


class Canvas(NamedTuple):
    values: Array  # float32 [k, j, i]
    origin: Vector
    step: float


class Lump(NamedTuple):
    """An ellipsoid with a rough surface, a shell and a grainy core. Lengths are mm."""

    shell: float  # its thickness
    shell_value: float
    core_value: float
    grain_value: float = 0.0  # how much the core varies
    grain: float = 3.0
    roughness: float = 0.0
    air_above: float = math.inf  # the core is air where a unit texture exceeds this


def random_texture(random: np.random.Generator) -> Array:
    """A smooth field of unit variance that repeats. Its features are about five samples wide."""
    field = ndimage.gaussian_filter(random.standard_normal((TEXTURE_SIZE,) * 3, np.float32), 1.5, mode="wrap")
    return np.asarray(field / field.std())


def section_axes(points: Array) -> Array:
    """(n, 3, 3): two axes across the course that twist little, then its tangent."""
    axes = np.empty((len(points), 3, 3))
    axes[:, 2] = polyline.tangents(points)
    _carry_axes(axes)
    return axes


@kernel
def _carry_axes(axes: Array) -> None:
    u = (0.36, 0.8, 0.48)
    for n in range(len(axes)):
        x, y, z = tangent = row(axes[n], 2)
        u = along(u, tangent, -dot(u, tangent))
        u = along((0.0, 0.0, 0.0), u, 1 / math.sqrt(dot(u, u) + 1e-18))
        axes[n, 0, 0], axes[n, 0, 1], axes[n, 0, 2] = u
        axes[n, 1, 0], axes[n, 1, 1], axes[n, 1, 2] = y * u[2] - z * u[1], z * u[0] - x * u[2], x * u[1] - y * u[0]


@inlined
def _span(canvas: Canvas, axis: int, middle: float, reach: float) -> tuple[int, int]:
    middle, reach = (middle - canvas.origin[axis]) / canvas.step, reach / canvas.step
    return max(math.ceil(middle - reach), 0), min(math.floor(middle + reach) + 1, canvas.values.shape[2 - axis])


@inlined
def _filled(canvas: Canvas, depth: float) -> float:
    return min(max(depth / canvas.step + 0.5, 0.0), 1.0)


@inlined
def _wall(table: Array, n: int, share: float, angle: float) -> float:
    place = (angle / (2 * math.pi) + 1) * table.shape[1]
    before, after, part = int(place) % table.shape[1], (int(place) + 1) % table.shape[1], place % 1
    here = table[n, before] + part * (table[n, after] - table[n, before])
    return here + share * (table[n + 1, before] + part * (table[n + 1, after] - table[n + 1, before]) - here)


@kernel
def _paint_tube(canvas: Canvas, centres: Array, axes: Array, outer: Array, inner: Array, values: Array) -> None:
    for n in range(len(centres) - 1):
        start, stop, ahead, next_ahead = row(centres, n), row(centres, n + 1), row(axes[n], 2), row(axes[n + 1], 2)
        widest = max(outer[n].max(), outer[n + 1].max()) + canvas.step
        if widest <= canvas.step:
            continue
        solid = min(outer[n].min(), outer[n + 1].min()) - canvas.step if inner[n].max() < 0 else -1.0
        chord, turn = along(stop, start, -1.0), along(next_ahead, ahead, -1.0)
        slack = math.sqrt(dot(chord, chord)) + widest * math.sqrt(dot(turn, turn))
        low_i, high_i = _span(canvas, 0, start[0], widest * math.sqrt(max(1 - ahead[0] ** 2, 0.0)) + slack)
        low_j, high_j = _span(canvas, 1, start[1], widest * math.sqrt(max(1 - ahead[1] ** 2, 0.0)) + slack)
        low_k, high_k = _span(canvas, 2, start[2], widest * math.sqrt(max(1 - ahead[2] ** 2, 0.0)) + slack)
        right, up = row(axes[n], 0), row(axes[n], 1)
        for k in range(low_k, high_k):
            for j in range(low_j, high_j):
                for i in range(low_i, high_i):
                    point = along(canvas.origin, (float(i), float(j), float(k)), canvas.step)
                    past, short = dot(along(point, start, -1.0), ahead), dot(along(stop, point, -1.0), next_ahead)
                    if past < 0 or short <= 0:
                        continue
                    share = past / (past + short)
                    offset = along(point, blend(start, 1 - share, stop, share), -1.0)
                    distance, filled = math.sqrt(dot(offset, offset)), 1.0
                    if distance > widest:
                        continue
                    if distance > solid:
                        angle = math.atan2(dot(offset, up), dot(offset, right))
                        filled = _filled(canvas, _wall(outer, n, share, angle) - distance)
                        filled = max(filled - _filled(canvas, _wall(inner, n, share, angle) - distance), 0.0)
                    canvas.values[k, j, i] += filled * (values[n] - canvas.values[k, j, i])


def paint_tube(
    canvas: Canvas, centres: Array, axes: Array, outer: Array, values: ArrayLike, inner: Array | None = None
) -> None:
    """`outer` and `inner` hold radii: a row for each section, and a column for each of some even angles."""
    outer = np.array(outer, float).reshape(len(centres), -1)
    inner = np.full((len(centres), 1), -10.0) if inner is None else np.array(inner, float).reshape(len(centres), -1)
    levels = np.broadcast_to(np.asarray(values, float), len(centres)).copy()
    _paint_tube(canvas, np.ascontiguousarray(centres), np.ascontiguousarray(axes), outer, inner, levels)


@inlined
def _texture_at(texture: Array, point: Vector, grain: float) -> float:
    x, y, z = along((4096.0, 4096.0, 4096.0), point, 4 / grain)
    i, j, k, value = int(x), int(y), int(z), 0.0
    for corner in range(4):
        up_j, up_k = corner & 1, corner >> 1
        at_k, at_j = (k + up_k) & (TEXTURE_SIZE - 1), (j + up_j) & (TEXTURE_SIZE - 1)
        low, high = texture[at_k, at_j, i & (TEXTURE_SIZE - 1)], texture[at_k, at_j, (i + 1) & (TEXTURE_SIZE - 1)]
        value += (y - j if up_j else 1 - y + j) * (z - k if up_k else 1 - z + k) * (low + (x - i) * (high - low))
    return value


@kernel
def _paint_lump(canvas: Canvas, centre: Vector, axes: Array, sizes: Vector, lump: Lump, texture: Array) -> None:
    margin = 2 * lump.roughness + canvas.step
    reach = np.sqrt((axes[0] * sizes[0]) ** 2 + (axes[1] * sizes[1]) ** 2 + (axes[2] * sizes[2]) ** 2) + margin
    (low_i, high_i), (low_j, high_j) = _span(canvas, 0, centre[0], reach[0]), _span(canvas, 1, centre[1], reach[1])
    low_k, high_k = _span(canvas, 2, centre[2], reach[2])
    first, second, third = row(axes, 0), row(axes, 1), row(axes, 2)
    for k in range(low_k, high_k):
        for j in range(low_j, high_j):
            for i in range(low_i, high_i):
                point = along(canvas.origin, (float(i), float(j), float(k)), canvas.step)
                offset = along(point, centre, -1.0)
                scaled = dot(offset, first) / sizes[0], dot(offset, second) / sizes[1], dot(offset, third) / sizes[2]
                slope = scaled[0] / sizes[0], scaled[1] / sizes[1], scaled[2] / sizes[2]
                size = math.sqrt(dot(scaled, scaled)) + 1e-9
                depth = (1 - size) * size / (math.sqrt(dot(slope, slope)) + 1e-9)
                if depth < -margin:
                    continue
                if lump.roughness > 0 and depth < margin + lump.shell:
                    depth += lump.roughness * min(_texture_at(texture, point, 7.0), 2.0)
                if depth < -canvas.step:
                    continue
                value = lump.core_value
                if lump.grain_value > 0:
                    grain = _texture_at(texture, point, lump.grain)
                    value = -900.0 if grain > lump.air_above else value + lump.grain_value * max(grain, -1.5)
                value += (1 - _filled(canvas, depth - lump.shell)) * (lump.shell_value - value)
                canvas.values[k, j, i] += _filled(canvas, depth) * (value - canvas.values[k, j, i])


def paint_lump(canvas: Canvas, centre: Array, axes: Array, sizes: ArrayLike, lump: Lump, texture: Array) -> None:
    """`axes` has a row for each of the half lengths `sizes`."""
    lengths, material = as_vector(np.broadcast_to(sizes, 3)), Lump(*map(float, lump))
    _paint_lump(canvas, as_vector(centre), np.ascontiguousarray(axes, float), lengths, material, texture)
