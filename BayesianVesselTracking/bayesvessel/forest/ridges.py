"""From intensities to the image that the kernels explain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..arrays import Array
from ..kernels import kernel
from ..progress import Progress
from .grid import enlarged
from .lines import LineShape, directions, find_lines, normals

SHAPES = {
    2: [LineShape(b, s, n, 0.5, 0.3, 12) for b, s, n in ((0.6, 2, 3.5), (1, 3, 4), (1.6, 4, 5), (2.4, 6, 6))],
    3: [LineShape(b, s, n, 0.7, 0.3, 24) for b, s, n in ((0.7, 2.2, 1.5), (1.2, 3.6, 2), (2.2, 6.2, 2.5))],
}
BACKGROUND_WINDOW = {2: (3, 9), 3: (5, 5)}  # stride and size of a median, together three main vessels wide
NOISE_BLOCK = 16
LOCAL_SHARE = 0.7  # of the noise level that is taken from nearby; the rest is the whole image's
FAINTEST = {2: 0.015, 3: 0.04}  # the noise level is at least this share of the main vessels' contrast
SHEEN_LIMIT = 1.2  # in noise levels
RIDGE_WIDTH = 1.1
NO_EVIDENCE = 1.1  # a line's score, in noise levels, that says nothing for a vessel
FULL_EVIDENCE = 1.5
SCALE_WEIGHTS = (1, 1, 1, 1)


class Ridges(NamedTuple):
    """Points on the crests of lines."""

    points: Array
    axes: Array
    scores: Array


def filled(image: Array, inside: Array) -> Array:
    """With the picture continued smoothly past its field of view, so that the rim is no edge."""
    if inside.all():
        return image
    stride = 3
    coarse = (slice(None, None, stride),) * image.ndim
    weight = ndimage.gaussian_filter(inside[coarse].astype(np.float32), 1.0)
    mean = ndimage.gaussian_filter((image * inside)[coarse], 1.0) / np.maximum(weight, 1e-6)
    nearest = ndimage.distance_transform_edt(weight < 0.3 * weight.max(), return_distances=False, return_indices=True)
    return np.where(inside, image, enlarged(mean[tuple(nearest)], image.shape, stride))


def flattened(image: Array, inside: Array, polarity: str) -> Array:
    """Vessels bright, on a background of zero."""
    image = filled(image, inside)
    if polarity == "dark":  # vessels absorb a share of the light
        image = image - min(image.min(), 0)
        image = -np.log(image + 0.05 * image.mean() + np.float32(1e-20))
    stride, size = BACKGROUND_WINDOW[image.ndim]
    coarse = ndimage.gaussian_filter(image, 1.0, truncate=2)[(slice(None, None, stride),) * image.ndim]
    return image - enlarged(ndimage.gaussian_filter(ndimage.median_filter(coarse, size), 1.0), image.shape, stride)


def main_contrast(contrast: Array, inside: Array) -> float:
    """What the brightest stretch of vessel reaches, if it is as long as the image."""
    values = contrast[inside]
    rank = max(len(values) - 2 * max(contrast.shape), len(values) // 2)
    return float(max(np.partition(values, rank)[rank], 0.05 * values.max(), 1e-20))


def noise_level(flat: Array, inside: Array) -> float:
    return max(1.48 * float(np.median(np.abs(flat[inside]))), FAINTEST[flat.ndim] * main_contrast(flat, inside))


def _local_noise(plain: Array, inside: Array) -> Array:
    """The spread of a line filter's answers around each pixel, be it from the camera or from the tissue's texture."""
    half, dimensions = NOISE_BLOCK // 2, inside.ndim

    def in_blocks(values: Array) -> Array:
        values = np.pad(values, [(0, 0)] + [(0, -size % half) for size in values.shape[1:]], "symmetric")
        split = values.reshape(len(values), *(part for size in values.shape[1:] for part in (size // half, half)))
        blocks = split.transpose(*range(1, 2 * dimensions, 2), *range(0, 2 * dimensions + 1, 2))
        return blocks.reshape(*blocks.shape[:dimensions], -1)

    spread = 1.48 * np.median(in_blocks(np.abs(plain)), axis=-1)
    weight = in_blocks(inside[(None, *[slice(None, None, 2)] * dimensions)]).mean(axis=-1) ** 4 + 1e-9
    # A volume may be blanked outside the organ, or everywhere but in its vessels.
    noisy = (spread > 1e-3 * spread.max()) & (weight > 0.5 * weight.max())
    usual = np.median(spread[noisy]) if noisy.sum() > 0.1 * (weight > 0.5 * weight.max()).sum() else 0.0
    spread = np.clip(spread, 0.5 * usual, NOISE_CAP * usual)
    local = np.exp(
        ndimage.gaussian_filter(np.log(spread + 1e-30) * weight, NOISE_BLUR)
        / ndimage.gaussian_filter(weight, NOISE_BLUR)
    )
    return enlarged(local**LOCAL_SHARE * usual ** (1 - LOCAL_SHARE), inside.shape, NOISE_BLOCK, NOISE_BLOCK / 2 - 1)


NOISE_CAP = 2.5
NOISE_BLUR = 1.2


def find_ridges(flat: Array, inside: Array, progress: Progress) -> Ridges:
    """Crests of the best line score over all directions and scales."""
    # What is darker than the background (an exudate or a reflex, before inversion) must not make a ridge beside it.
    limit = np.float32(SHEEN_LIMIT * noise_level(flat, inside))
    flat = np.where(flat < 0, limit * np.tanh(flat / limit), flat)
    least_noise = FAINTEST[flat.ndim] * main_contrast(flat, inside)
    best, direction = np.zeros(flat.shape, np.float32), np.zeros(flat.shape, np.uint8)
    shapes = SHAPES[flat.ndim]
    for done, shape in enumerate(shapes):
        progress(done / len(shapes), "Finding ridges")
        lines = find_lines(flat, shape)
        score = SCALE_WEIGHTS[done] * lines.contrast / np.maximum(_local_noise(lines.plain, inside), least_noise)
        np.copyto(direction, lines.direction, where=score > best)
        np.maximum(best, score, out=best)
    best = ndimage.gaussian_filter(best, 0.6)
    pixels = np.argwhere((best > 0.8) & inside)
    return _crests(best, pixels, directions(flat.ndim, shapes[0].directions)[direction[tuple(pixels.T)]])


def _crests(score: Array, pixels: Array, axes: Array) -> Ridges:
    height, points = score[tuple(pixels.T)], pixels.astype(float)
    on_crest = np.ones(len(pixels), bool)
    for across in normals(axes).transpose(1, 0, 2):
        ahead, behind = (
            ndimage.map_coordinates(score, (pixels + s * across).T, order=1, mode="nearest") for s in (1, -1)
        )
        on_crest &= (height >= ahead) & (height >= behind)
        points += across * ((ahead - behind) / np.maximum(2 * (2 * height - ahead - behind), 1e-6))[:, None]
    return Ridges(points[on_crest], axes[on_crest], height[on_crest])


def evidence_image(ridges: Ridges, shape: tuple[int, ...], sensitivity: float) -> Array:
    """Each crest as a thin Gaussian ridge whose height is its log score, up to a limit.

    One kernel then fits a vessel whatever its profile or central reflex, and the noise is alike everywhere.
    """
    image = np.zeros((1, *shape)[-3:], np.float32)
    heights = np.minimum(np.log(ridges.scores * sensitivity / NO_EVIDENCE), FULL_EVIDENCE)
    _draw_bells(
        image, np.pad(ridges.points, [(0, 0), (3 - len(shape), 0)])[heights > 0], heights[heights > 0], RIDGE_WIDTH
    )
    return image


@kernel
def _draw_bells(image: Array, points: Array, heights: Array, width: float) -> None:
    reach = int(3 * width)
    for row in range(len(points)):
        z, y, x = points[row]
        for k in range(max(round(z) - reach, 0), min(round(z) + reach + 1, image.shape[0])):
            for j in range(max(round(y) - reach, 0), min(round(y) + reach + 1, image.shape[1])):
                for i in range(max(round(x) - reach, 0), min(round(x) + reach + 1, image.shape[2])):
                    bell = np.exp(-((k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2) / (2 * width**2))
                    image[k, j, i] = max(image[k, j, i], heights[row] * bell)
