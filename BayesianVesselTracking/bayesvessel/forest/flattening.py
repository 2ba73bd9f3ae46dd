"""From intensities to bright vessels on an even background."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from .grid import enlarged

BACKGROUND_WINDOW = {2: (3, 7), 3: (5, 5)}  # stride and size of a median, together three main vessels wide
FAINTEST = {2: 0.01, 3: 0.04}  # a pixel's noise level is at least this share of the main vessels' contrast
ROUNDING = 1e-4  # contrast that float32 arithmetic can make from nothing, with room to spare


def filled(image: Array, inside: Array) -> Array:
    """With the picture continued smoothly past its field of view, so that the rim is no edge."""
    if inside.all():
        return image
    weight = ndimage.gaussian_filter(inside.astype(np.float32), 1.0, truncate=2)
    mean = ndimage.gaussian_filter(image * inside, 1.0, truncate=2) / np.maximum(weight, 1e-6)
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    return np.where(inside, image, mean[tuple(nearest)])


def with_bright_vessels(image: Array, polarity: str) -> Array:
    if polarity == "bright":
        return image
    image = image - min(image.min(), 0)  # dark vessels absorb a share of the light
    return -np.log(image + 0.5 * image.mean() + np.float32(1e-20))


def flattened(image: Array) -> Array:
    """On a background of zero."""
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
