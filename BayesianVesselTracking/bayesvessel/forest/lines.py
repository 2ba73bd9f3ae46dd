"""An oriented line filter for 2D and 3D. A line must stand above its surroundings on every side, at both its ends."""

from __future__ import annotations

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..imaging.kernels import inlined, kernel
from ..model.arrays import Array

RUN = 2048  # pixels at a time, to stay in the processor's cache
NOISE_DIRECTIONS = 4


class LineShape(NamedTuple):
    """In pixels."""

    blur: float
    side: float  # from the line to the surroundings that it is compared with
    length: float  # standard deviation of the weights along it
    step_penalty: float  # at 1 only the brightest side counts, so a step or a sheet gives nothing
    end_penalty: float  # at 1 only the fainter half counts, so a spot gives little
    directions: int


class Lines(NamedTuple):
    contrast: Array  # of the best direction
    direction: Array  # its index in `directions`
    plain: Array  # contrasts without penalties in a few directions, at every other pixel: noise is judged by them


def directions(dimensions: int, count: int) -> Array:
    """Evenly spread unit vectors, none opposite to another."""
    index = np.arange(count)
    if dimensions == 2:
        return np.column_stack([np.sin(np.pi * index / count), np.cos(np.pi * index / count)])
    height, turn = (index + 0.5) / count, index * np.pi * (3 - np.sqrt(5))
    return np.column_stack([height, np.sqrt(1 - height**2) * np.sin(turn), np.sqrt(1 - height**2) * np.cos(turn)])


def normals(axes: Array) -> Array:
    """For rows of unit vectors, (n, dimensions - 1, dimensions) unit vectors at right angles to them."""
    if axes.shape[1] == 2:
        return (axes[:, ::-1] * (1, -1))[:, None]
    first = np.cross(axes, np.eye(3)[np.abs(axes).argmin(axis=1)])
    first /= np.maximum(np.linalg.norm(first, axis=1, keepdims=True), 1e-12)
    return np.stack([first, np.cross(axes, first)], axis=1)


def spokes(axes: Array) -> Array:
    """(n, 2 or 6, dimensions) unit vectors that point away from each axis."""
    turns = np.arange(6) * np.pi / 3
    return (np.array([[1.0], [-1.0]]) if axes.shape[1] == 2 else np.c_[np.cos(turns), np.sin(turns)]) @ normals(axes)


def find_lines(image: Array, shape: LineShape, sign: int = 1) -> Lines:
    """Bright lines, or dark ones for a `sign` of -1."""
    margin = int(np.hypot(2 * shape.length, shape.side)) + 3
    padded = np.pad(sign * ndimage.gaussian_filter(image, shape.blur, output=np.float32, truncate=3), margin, "edge")
    inner = (slice(margin, -margin),) * image.ndim
    strides = np.array(padded.strides) // padded.itemsize
    best, direction = np.full(padded.shape, -np.inf, np.float32), np.zeros(padded.shape, np.uint8)
    line, tilt, contrast = np.zeros((3, padded.size), np.float32)
    penalties, plain = (np.float32(shape.step_penalty), np.float32(shape.end_penalty)), []
    for index, (along, line_weights, tilt_weights, around, side_weights) in enumerate(_taps(shape, image.ndim)):
        _average_along(padded.ravel(), along @ strides, line_weights, tilt_weights, line, tilt)
        _compare_sides(
            line, tilt, around @ strides, side_weights, penalties, index, (best.ravel(), direction.ravel(), contrast)
        )
        if index % max(shape.directions // NOISE_DIRECTIONS, 1) == 0:
            plain.append(contrast.reshape(padded.shape)[inner][(slice(None, None, 2),) * image.ndim].copy())
    return Lines(best[inner], direction[inner], np.array(plain))


@lru_cache(maxsize=32)
def _taps(shape: LineShape, dimensions: int) -> list[tuple[Array, ...]]:
    """For each direction, pixel offsets and weights: along the line, and at its sides."""
    reach = np.arange(0, 2 * shape.length + 0.1, max(shape.blur, 1.0))
    along = np.r_[-reach[:0:-1], reach]
    bell = np.exp(-0.5 * (along / shape.length) ** 2)
    taps: list[tuple[Array, ...]] = []
    axes = directions(dimensions, shape.directions)
    for axis, outward in zip(axes, spokes(axes), strict=True):
        pixels, shares = _pixels_at(along[:, None] * axis)
        offsets, same = np.unique(pixels.reshape(-1, dimensions), axis=0, return_inverse=True)
        weights = shares * (bell / bell.sum())[:, None]
        line, tilt = (np.bincount(same.ravel(), (weights * s).ravel()) for s in (1, np.sign(along)[:, None]))
        used = line > 0.002
        line, tilt = ((values[used] / line[used].sum()).astype(np.float32) for values in (line, tilt))
        taps.append((offsets[used], line, tilt, *_pixels_at(shape.side * outward)))
    return taps


def _pixels_at(points: Array) -> tuple[Array, Array]:
    """The pixels that give the value at each point, and their shares: bilinear, but nearest in 3D for speed."""
    if points.shape[1] == 3:
        return np.rint(points).astype(int)[:, None], np.ones((len(points), 1), np.float32)
    pixels = np.floor(points).astype(int)[:, None] + np.array(list(itertools.product((0, 1), repeat=2)))
    return pixels, (1 - np.abs(pixels - points[:, None])).prod(axis=2).astype(np.float32)


@inlined
def _fill(values: Array, value: float) -> None:
    """Several times faster than Numba's assignment to a slice."""
    for i in range(len(values)):
        values[i] = value


@inlined
def _add_scaled(total: Array, weight: np.float32, values: Array) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]


@kernel
def _average_along(image: Array, offsets: Array, weights: Array, tilts: Array, line: Array, tilt: Array) -> None:
    margin = np.abs(offsets).max()
    for start in range(margin, len(image) - margin, RUN):
        stop = min(start + RUN, len(image) - margin)
        _fill(line[start:stop], 0.0)
        _fill(tilt[start:stop], 0.0)
        for tap in range(len(offsets)):
            _add_scaled(line[start:stop], weights[tap], image[start + offsets[tap] :])
            _add_scaled(tilt[start:stop], tilts[tap], image[start + offsets[tap] :])


@kernel
def _compare_sides(
    line: Array, tilt: Array, offsets: Array, weights: Array, penalties: tuple, index: int, found: tuple
) -> None:
    margin, share = np.abs(offsets).max(), np.float32(1 / len(offsets))
    side, mean, top, mean_tilt = (
        np.empty(RUN, np.float32),
        np.empty(RUN, np.float32),
        np.empty(RUN, np.float32),
        np.empty(RUN, np.float32),
    )
    for start in range(margin, len(line) - margin, RUN):
        count = min(RUN, len(line) - margin - start)
        _fill(mean, 0.0)
        _fill(mean_tilt, 0.0)
        _fill(top, -np.inf)
        for spoke in range(len(offsets)):
            _fill(side, 0.0)
            for tap in range(offsets.shape[1]):
                _add_scaled(side[:count], weights[spoke, tap], line[start + offsets[spoke, tap] :])
                _add_scaled(mean_tilt[:count], share * weights[spoke, tap], tilt[start + offsets[spoke, tap] :])
            for i in range(count):
                mean[i] += share * side[i]
                top[i] = side[i] if side[i] > top[i] else top[i]
        centre, centre_tilt, best, direction, contrast = (
            line[start:],
            tilt[start:],
            found[0][start:],
            found[1][start:],
            found[2][start:],
        )
        for i in range(count):
            contrast[i] = centre[i] - mean[i]
        for i in range(count):
            side[i] = (
                contrast[i] - penalties[0] * (top[i] - mean[i]) - penalties[1] * abs(centre_tilt[i] - mean_tilt[i])
            )
        for i in range(count):
            better = side[i] > best[i]
            best[i] = side[i] if better else best[i]
            direction[i] = index if better else direction[i]
