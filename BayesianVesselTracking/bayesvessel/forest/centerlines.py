"""The fitted likelihood of a 2D image: a small U-Net tells where centerlines run. `training/fundus` fits it."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum

import joblib
import numpy as np
from scipy import ndimage

from ..imaging.kernels import kernel
from ..model.arrays import Array
from .flattening import main_contrast
from .grid import enlarged

WIDTH = 32  # channels of every layer
BLOCK = 2  # the finest level takes each block of 2 x 2 pixels as one, with four channels
LAYERS_DOWN, LAYERS_UP = (2, 2, 2, 2), (2, 2, 1)  # at each level, from the finest
MARGIN = 4  # pixels
PIXELS_AT_ONCE = 2000**2  # of looks on threads, which take about 100 bytes for each
SHADING_BLUR, SHADING_STRIDE = 12.0, 4  # pixels
VESSEL_QUANTILE = 0.97  # of a photograph's flattened pixels: about half the main vessels' contrast
SPARSE_SHARE = 0.3  # of the main contrast, which stands in for that quantile where vessels are few


class Map(IntEnum):
    """The network's outputs, as log odds."""

    CREST = 0  # peaks on a centerline
    NEAR = 1  # that a centerline passes within `NEAR_PIXELS`


NEAR_PIXELS = 2.2


def without_shading(image: Array) -> Array:
    coarse = ndimage.uniform_filter(image, SHADING_STRIDE + 1)[::SHADING_STRIDE, ::SHADING_STRIDE]
    return image - enlarged(ndimage.gaussian_filter(coarse, SHADING_BLUR / SHADING_STRIDE), image.shape, SHADING_STRIDE)


def relief_of(image: Array, flat: Array, inside: Array) -> Array:
    """The image in units of its vessels' contrast, so that neither camera nor exposure matters."""
    contrast = max(float(np.quantile(flat[inside], VESSEL_QUANTILE)), SPARSE_SHARE * main_contrast(flat, inside))
    return without_shading(image) / np.float32(contrast)


def centerline_maps(weights: dict[str, Array], relief: Array) -> Array:
    """(len(Map), rows, columns): the mean of four looks, each turned by a right angle."""
    padded = np.pad(relief, MARGIN, "reflect")  # at its own border, the network splays a vessel that runs out

    def look(turns: int) -> Array:
        return np.rot90(evaluate(weights, np.rot90(padded, turns)), -turns, (1, 2))

    with ThreadPoolExecutor(int(np.clip(PIXELS_AT_ONCE // padded.size, 1, joblib.cpu_count()))) as pool:
        return np.asarray(sum(pool.map(look, range(4))) / 4)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]


def evaluate(weights: dict[str, Array], relief: Array) -> Array:
    coarsest = BLOCK * 2 ** (len(LAYERS_DOWN) - 1)
    padded = np.pad(np.arcsinh(relief, dtype=np.float32), [(0, -size % coarsest) for size in relief.shape], "edge")
    rows, columns = np.array(padded.shape) // BLOCK
    blocks = padded.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2).reshape(rows, columns, -1)
    state, layers = _rectified_convolution(np.ascontiguousarray(blocks), weights["first"]), iter(weights["layers"])
    finer: list[Array] = []
    for count in LAYERS_DOWN:
        if finer:
            state = (state[::2, ::2] + state[1::2, ::2] + state[::2, 1::2] + state[1::2, 1::2]) / 4
        for _ in range(count):
            state += _rectified_convolution(state, next(layers))
        finer.append(state)
    finer.pop()
    for count in LAYERS_UP[::-1]:
        coarse, state = state, finer.pop()
        state.reshape(len(coarse), 2, -1, 2, WIDTH)[...] += coarse[:, None, :, None]
        for _ in range(count):
            state += _rectified_convolution(state, next(layers))
    maps = (state @ weights["last"][:-1] + weights["last"][-1]).reshape(rows, columns, len(Map), BLOCK, BLOCK)
    return maps.transpose(2, 0, 3, 1, 4).reshape(len(Map), *padded.shape)[:, : relief.shape[0], : relief.shape[1]]


@kernel
def _rectified_convolution(state: Array, matrix: Array) -> Array:
    """3 x 3, with zeros beyond the border. The matrix has a row for each neighbour and channel, then the bias."""
    rows, columns, channels = state.shape
    result, patches = np.empty((rows, columns, WIDTH), np.float32), np.zeros((columns, len(matrix)), np.float32)
    patches[:, -1] = 1
    line = np.zeros((columns + 2) * channels, np.float32)
    for row in range(rows):
        for tap in range(3):
            source, inner = state[min(max(row + tap - 1, 0), rows - 1)].ravel(), line[channels:]
            share = np.float32(0 <= row + tap - 1 < rows)
            for n in range(len(source)):
                inner[n] = share * source[n]
            for column in range(columns):
                patch, three = patches[column, 3 * tap * channels :], line[column * channels :]
                for n in range(3 * channels):
                    patch[n] = three[n]
        np.dot(patches, matrix, result[row])
        sums = result[row].ravel()
        for n in range(len(sums)):
            sums[n] = sums[n] if sums[n] > 0 else np.float32(0)
    return result
