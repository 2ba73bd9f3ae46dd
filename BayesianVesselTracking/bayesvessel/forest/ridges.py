"""From intensities to the crests of lines, scored against the noise around them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from ..progress import Progress
from .grid import enlarged
from .lines import LineShape, directions, find_lines, normals

# Coarse to fine: a line, the weight of its score, and its least noise level as a share of the main vessels' contrast.
# In a projection a wide vessel is a deep one, so a wide, faint line is something else, such as the choroid.
SCALES = {
    2: (
        (LineShape(2.3, 6.0, 6.5, 0.45, 0.2, 12), 0.7, 0.14),
        (LineShape(1.6, 4.2, 5.6, 0.45, 0.2, 12), 0.85, 0.055),
        (LineShape(1.1, 3.2, 5.0, 0.45, 0.2, 12), 0.98, 0.02),
        (LineShape(0.65, 2.1, 4.0, 0.45, 0.2, 12), 1.0, 0.006),
    ),
    3: (
        (LineShape(2.2, 6.2, 2.5, 1.0, 0.2, 20), 1.0, 0.04),
        (LineShape(1.3, 3.8, 2.0, 1.0, 0.3, 20), 1.0, 0.04),
        (LineShape(0.7, 2.2, 1.5, 1.0, 0.3, 20), 1.0, 0.04),
    ),
}
BACKGROUND_WINDOW = {2: (3, 7), 3: (5, 5)}  # stride and size of a median, together three main vessels wide
FAINTEST = {2: 0.01, 3: 0.04}  # a pixel's noise level is at least this share of the main vessels' contrast
ROUNDING = 1e-4  # contrast that float32 arithmetic can make from nothing, with room to spare
NOISE_BLOCK = 16
LOCAL_SHARE = 0.7  # of the noise level that is taken from nearby; the rest is the whole image's
NOISE_RANGE = (0.5, 2.5)  # of a block's noise level, in the image's own
INNER_DETAIL = 0.2  # share of a wide vessel's contrast that counts as noise for the thin lines inside it
REFLEX_WIDTH = 5
SPILL_LEVEL = 10.0  # in noise levels: what is this strong spills into the lines that touch it
SPILL_WINDOW = 19
SPILL_SHARE = 0.8  # of a line's contrast that its own pixel must then show
LOWEST_SCORE = 1.0


class Ridges(NamedTuple):
    """Points on the crests of lines."""

    points: Array
    axes: Array
    scores: Array


def filled(image: Array, inside: Array) -> Array:
    """With the picture continued smoothly past its field of view, so that the rim is no edge."""
    if inside.all():
        return image
    weight = ndimage.gaussian_filter(inside.astype(np.float32), 1.0, truncate=2)
    mean = ndimage.gaussian_filter(image * inside, 1.0, truncate=2) / np.maximum(weight, 1e-6)
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    return np.where(inside, image, mean[tuple(nearest)])


def flattened(image: Array, polarity: str) -> Array:
    """Vessels bright, on a background of zero."""
    if polarity == "dark":  # vessels absorb a share of the light
        image = image - min(image.min(), 0)
        image = -np.log(image + 0.5 * image.mean() + np.float32(1e-20))
    stride, size = BACKGROUND_WINDOW[image.ndim]
    coarse = ndimage.gaussian_filter(image, 1.0, truncate=2)[(slice(None, None, stride),) * image.ndim]
    return image - enlarged(ndimage.gaussian_filter(ndimage.median_filter(coarse, size), 0.5), image.shape, stride)


def main_contrast(contrast: Array, inside: Array) -> float:
    """What the brightest stretch of vessel reaches, if it is as long as the image."""
    values = contrast[inside]
    rank = max(len(values) - 2 * max(contrast.shape), len(values) // 2)
    return float(max(np.partition(values, rank)[rank], 0.05 * values.max(), ROUNDING))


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
    log_spread = np.log(np.clip(spread, *np.multiply(NOISE_RANGE, usual)) + 1e-30)
    local = np.exp(ndimage.gaussian_filter(log_spread * weight, 0.9) / ndimage.gaussian_filter(weight, 0.9))
    return enlarged(local**LOCAL_SHARE * usual ** (1 - LOCAL_SHARE), inside.shape, NOISE_BLOCK, NOISE_BLOCK / 2 - 1)


def _without_sheen(flat: Array, inside: Array) -> Array:
    """Exudates and reflexes, negative here, must neither make a ridge beside them nor split a vessel in two."""
    limit = np.float32(noise_level(flat, inside))
    flat = np.where(flat < 0, limit * np.tanh(flat / limit), flat)
    if flat.ndim == 3:
        return flat
    smooth = ndimage.gaussian_filter(flat, 1.0)
    groove = ndimage.grey_closing(smooth, REFLEX_WIDTH) - smooth
    return flat + np.clip(10 * smooth, 0, groove)  # a gap between two vessels goes down to the background


def find_ridges(flat: Array, inside: Array, progress: Progress) -> Ridges:
    """Crests of the best line score over all directions and scales."""
    flat = _without_sheen(flat, inside)
    main = main_contrast(flat, inside)
    (best, best_contrast), direction = np.zeros((2, *flat.shape), np.float32), np.zeros(flat.shape, np.uint8)
    scales = SCALES[flat.ndim]
    contrasts: list[tuple[float, Array]] = []
    for done, (shape, weight, least_noise) in enumerate(scales):
        progress(done / len(scales), "Finding ridges")
        lines = find_lines(flat, shape)
        noise = np.maximum(_local_noise(lines.plain, inside), np.float32(least_noise * main))
        if wider := [contrast for blur, contrast in contrasts if blur > 1.6 * shape.blur]:
            noise = np.sqrt(noise**2 + (INNER_DETAIL * np.max(wider, axis=0, initial=0)) ** 2)
        contrasts.append((shape.blur, lines.contrast))
        score = weight * lines.contrast / noise
        is_better = score > best
        for kept, new in ((best, score), (best_contrast, lines.contrast), (direction, lines.direction)):
            np.copyto(kept, new, where=is_better)
    best = ndimage.gaussian_filter(best, 0.6)
    pixels = np.argwhere((best > LOWEST_SCORE) & inside & ~_is_spill(flat, best_contrast, inside))
    axes = directions(flat.ndim, shape.directions)[direction[tuple(pixels.T)]]
    is_rim = _follows_border(pixels, axes, inside)
    return _crests(best, pixels[~is_rim], axes[~is_rim])


def _is_spill(flat: Array, contrast: Array, inside: Array) -> Array:
    """Where a line owes its contrast to something strong nearby, such as a haemorrhage or a vessel's blunt end."""
    if flat.ndim == 3:  # there the filter is short, and what misleads it is the curved wall of a wide vessel
        smooth = ndimage.gaussian_filter(flat, 1.5, truncate=2)
        return smooth < SPILL_SHARE * ndimage.maximum_filter(smooth, 3)
    smooth = ndimage.gaussian_filter(flat, 0.8, truncate=2)
    is_near_strong = ndimage.maximum_filter(smooth > SPILL_LEVEL * noise_level(smooth, inside), SPILL_WINDOW)
    return is_near_strong & (smooth < SPILL_SHARE * contrast)


def _follows_border(pixels: Array, axes: Array, inside: Array) -> Array:
    """A photograph dims toward its rim, which leaves a false line along it."""
    if inside.ndim == 3 or inside.all():
        return np.zeros(len(pixels), bool)
    slopes = np.column_stack(
        [s[tuple(pixels.T)] for s in np.gradient(ndimage.gaussian_filter(np.float32(inside), 2.5))]
    )
    steepness = np.linalg.norm(slopes, axis=1)
    return (steepness > 0.03) & (np.abs((slopes * axes).sum(axis=1)) < 0.4 * steepness)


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
