"""Kernels read the scan in place, as bytes: one compiled form serves every voxel type and memory order."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..model.arrays import Array
from ..model.polyline import unit
from ..model.scan import Scan
from .kernels import inlined, kernel
from .vectors import Vector, along, as_vector, dot

BRIGHTEST = 1e30  # anything beyond, and NaN, reads as zero


class Layout(NamedTuple):
    """How to find a world point among a scan's bytes. Axes run i, j, k."""

    ijk_of_origin: Vector
    to_i: Vector
    to_j: Vector
    to_k: Vector
    last: Vector
    strides: tuple[int, int, int]
    first_byte: int
    width: int
    is_float: bool
    is_signed: bool
    is_big_endian: bool
    thick_axis: Vector  # the direction in which the voxels are longest
    finest: float  # their least and greatest size, mm
    thickest: float


class Voxels(NamedTuple):
    memory: Array
    layout: Layout
    blend_distances: Array  # for each slice, mm from the acquired slices that it was blended from


def voxels_of(scan: Scan, blend_distances: Array | None = None) -> Voxels:
    array = scan.voxels.astype(np.float32) if scan.voxels.dtype.char in "eg" else scan.voxels
    spans = [(count - 1) * stride for count, stride in zip(array.shape, array.strides, strict=True)]
    lowest = array[tuple(slice(-1, None) if span < 0 else slice(1) for span in spans)]
    size = sum(map(abs, spans)) + array.itemsize
    memory = as_strided(lowest[0, 0, :, None].view(np.uint8), (size,), (1,), writeable=False)
    to_ijk, (stride_k, stride_j, stride_i) = scan.ras_to_ijk, array.strides
    thick = 2 - int(np.argmax(scan.spacing[::-1].round(2)))
    layout = Layout(
        as_vector(to_ijk[:, 3]),
        as_vector(to_ijk[0]),
        as_vector(to_ijk[1]),
        as_vector(to_ijk[2]),
        as_vector(scan.size - 1),
        (stride_i, stride_j, stride_k),
        -sum(min(span, 0) for span in spans),
        array.itemsize,
        array.dtype.kind == "f",
        array.dtype.kind == "i",
        array.dtype.str[0] == ">",
        as_vector(unit(to_ijk[thick, :3])),
        float(scan.spacing.min()),
        float(scan.spacing.max()),
    )
    return Voxels(memory, layout, np.zeros(len(array)) if blend_distances is None else np.array(blend_distances, float))


@inlined
def grid_step(layout: Layout, way: Vector) -> Vector:
    return dot(layout.to_i, way), dot(layout.to_j, way), dot(layout.to_k, way)


@inlined
def grid_point(layout: Layout, point: Vector) -> Vector:
    return along(layout.ijk_of_origin, grid_step(layout, point), 1.0)


@kernel
def is_inside(layout: Layout, point: Vector) -> bool:
    i, j, k = grid_point(layout, point)
    return min(i, j, k) >= -0.5 and max(i - layout.last[0], j - layout.last[1], k - layout.last[2]) <= 0.5


@inlined
def _bits(memory: Array, at: int, width: int, is_big_endian: bool) -> np.uint64:
    bits = np.uint64(0)
    for place in range(width):
        bits = bits << np.uint64(8) | memory[np.uint64(at + (place if is_big_endian else width - 1 - place))]
    return bits


@inlined
def _voxel(memory: Array, layout: Layout, at: int) -> float:
    # Constant widths let the compiler fuse the bytes of the common types into one load.
    if layout.width == 2 and not layout.is_big_endian:
        bits = _bits(memory, at, 2, False)
        return float(np.int16(bits)) if layout.is_signed else float(np.int64(bits))
    if layout.width == 4 and not layout.is_big_endian:
        bits = _bits(memory, at, 4, False)
    elif layout.width == 8 and not layout.is_big_endian:
        bits = _bits(memory, at, 8, False)
    else:
        bits = _bits(memory, at, layout.width, layout.is_big_endian)
    if layout.is_float:
        value = np.float64(np.uint32(bits).view(np.float32)) if layout.width == 4 else np.uint64(bits).view(np.float64)
        return value if abs(value) < BRIGHTEST else 0.0
    spare = 64 - 8 * layout.width
    return float(np.int64(bits) << spare >> spare) if layout.is_signed else float(bits)


@inlined
def _cell(position: float, last: float, stride: int) -> tuple[int, int, float]:
    """Byte offset of the voxel below, step to the one above, and the share of that one. The edge extends."""
    position = min(position, last) if position > 0 else 0.0
    index = int(position)
    return index * stride, stride if index < last else 0, position - index


@kernel
def read_grid(voxels: Voxels, places: Array, out: Array) -> None:
    """Trilinear values at places given as three rows: i, j and k."""
    memory, layout, _ = voxels
    for n in range(len(out)):
        i, j, k = places[0, n], places[1, n], places[2, n]
        at_i, next_i, share_i = _cell(i, layout.last[0], layout.strides[0])
        at_j, next_j, share_j = _cell(j, layout.last[1], layout.strides[1])
        at_k, next_k, share_k = _cell(k, layout.last[2], layout.strides[2])
        value = 0.0
        for corner in range(4):
            at = layout.first_byte + at_i + at_j + at_k + (corner & 1) * next_j + (corner >> 1) * next_k
            low, high = _voxel(memory, layout, at), _voxel(memory, layout, at + next_i)
            weight = (share_j if corner & 1 else 1 - share_j) * (share_k if corner >> 1 else 1 - share_k)
            value += weight * (low + share_i * (high - low))
        out[n] = value


@inlined
def nearest_voxel(layout: Layout, point: Vector) -> tuple[int, int, int]:
    (i, j, k), last = grid_point(layout, point), layout.last
    return _cell(i + 0.5, last[0], 1)[0], _cell(j + 0.5, last[1], 1)[0], _cell(k + 0.5, last[2], 1)[0]


@inlined
def blend_distance_at(voxels: Voxels, point: Vector) -> float:
    return voxels.blend_distances[nearest_voxel(voxels.layout, point)[2]]


@inlined
def value_of(voxels: Voxels, voxel: tuple[int, int, int]) -> float:
    (i, j, k), (stride_i, stride_j, stride_k) = voxel, voxels.layout.strides
    return _voxel(voxels.memory, voxels.layout, voxels.layout.first_byte + i * stride_i + j * stride_j + k * stride_k)


def values_at(voxels: Voxels, points: Array) -> Array:
    layout, values = voxels.layout, np.empty(points.shape[:-1])
    places = np.array([layout.to_i, layout.to_j, layout.to_k]) @ np.reshape(points, (-1, 3)).T
    read_grid(voxels, np.ascontiguousarray(places + np.array(layout.ijk_of_origin)[:, None]), values.reshape(-1))
    return values
