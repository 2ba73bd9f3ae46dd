"""Kernels read the scan in place, as bytes: one compiled form serves every voxel type and memory order."""

import math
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
    to_ijk, (stride_k, stride_j, stride_i) = scan.ras_to_ijk, (np.array(array.strides) * (scan.size[::-1] > 1)).tolist()
    thick = 2 - int(np.argmax(scan.spacing[::-1].round(2)))
    normal = unit(to_ijk[thick, :3])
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
        as_vector(
            normal if tuple(normal.round(6)[::-1]) > (0, 0, 0) else -normal
        ),  # the same however the slices are ordered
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
def _finite(value: float) -> float:
    return value if abs(value) < BRIGHTEST else 0.0


@kernel
def _gather(memory: Array, layout: Layout, offsets: Array, out: Array) -> None:
    """The voxels at these bytes. Loops of their own let the compiler read the common types with one load each."""
    is_native = not layout.is_big_endian
    if is_native and layout.width == 2 and layout.is_signed:
        for n in range(len(out)):
            out[n] = np.int16(_bits(memory, offsets[n], 2, False))
    elif is_native and layout.width == 4 and layout.is_float:
        for n in range(len(out)):
            out[n] = _finite(np.uint32(_bits(memory, offsets[n], 4, False)).view(np.float32))
    elif is_native and layout.width == 8 and layout.is_float:
        for n in range(len(out)):
            out[n] = _finite(np.uint64(_bits(memory, offsets[n], 8, False)).view(np.float64))
    else:
        spare = 64 - 8 * layout.width
        for n in range(len(out)):
            bits = _bits(memory, offsets[n], layout.width, layout.is_big_endian)
            if layout.is_float:
                out[n] = _finite(
                    np.uint32(bits).view(np.float32) if layout.width == 4 else np.uint64(bits).view(np.float64)
                )
            else:
                out[n] = float(np.int64(bits) << spare >> spare) if layout.is_signed else float(bits)


@inlined
def _cell(position: float, last: float) -> tuple[int, float]:
    """The voxel below, and the share of the one above. The edge extends."""
    position = min(position, last) if position > 0 else 0.0
    index = min(math.floor(position), max(int(last) - 1, 0))
    return index, position - index


@kernel
def read_grid(voxels: Voxels, places: Array, out: Array) -> None:
    """Trilinear values at places given as three rows: i, j and k. Each step has its own loop, to run in vectors."""
    memory, layout, _ = voxels
    count, (stride_i, stride_j, stride_k) = len(out), layout.strides
    offsets, shares, corners = np.empty(count, np.int64), np.empty((3, count)), np.empty((8, count))
    along_i, along_j, along_k, (share_i, share_j, share_k) = (
        places[0],
        places[1],
        places[2],
        (shares[0], shares[1], shares[2]),
    )
    for n in range(count):
        i, share_i[n] = _cell(along_i[n], layout.last[0])
        j, share_j[n] = _cell(along_j[n], layout.last[1])
        k, share_k[n] = _cell(along_k[n], layout.last[2])
        offsets[n] = layout.first_byte + i * stride_i + j * stride_j + k * stride_k
    before = 0
    for corner in range(8):
        shift = (corner & 1) * stride_i + (corner >> 1 & 1) * stride_j + (corner >> 2) * stride_k
        for n in range(count):
            offsets[n] += shift - before
        _gather(memory, layout, offsets, corners[corner])
        before = shift
    for pair in range(7):  # along i four times, along j twice, then along k
        span = 1 if pair < 4 else 2 if pair < 6 else 4
        first = 2 * pair if pair < 4 else 4 * (pair - 4) if pair < 6 else 0
        low, high, share = corners[first], corners[first + span], shares[span >> 1]
        for n in range(count):
            low[n] += share[n] * (high[n] - low[n])
    for n in range(count):
        out[n] = corners[0, n]


@inlined
def nearest_voxel(layout: Layout, point: Vector) -> tuple[int, int, int]:
    (i, j, k), last = grid_point(layout, point), layout.last
    return _cell(i + 0.5, last[0] + 1)[0], _cell(j + 0.5, last[1] + 1)[0], _cell(k + 0.5, last[2] + 1)[0]


@inlined
def blend_distance_at(voxels: Voxels, point: Vector) -> float:
    return voxels.blend_distances[nearest_voxel(voxels.layout, point)[2]]


def are_inside(voxels: Voxels, points: Array) -> Array:
    return np.array([is_inside(voxels.layout, as_vector(point)) for point in points])


def values_at(voxels: Voxels, points: Array) -> Array:
    layout, values = voxels.layout, np.empty(points.shape[:-1])
    places = np.array([layout.to_i, layout.to_j, layout.to_k]) @ np.reshape(points, (-1, 3)).T
    read_grid(voxels, np.ascontiguousarray(places + np.array(layout.ijk_of_origin)[:, None]), values.reshape(-1))
    return values
