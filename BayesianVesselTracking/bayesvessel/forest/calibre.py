"""Radii, measured in the image."""

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from ..model.polyline import unit
from .lines import spokes

STEP = 0.5  # pixels
REACH = 9.0
CORE = 2.0  # the vessel's own level is the highest this near to its axis, which a central reflex may dim
THINNEST = 0.5


def measure_radii(flat: Array, points: Array, links: Array) -> Array:
    """In pixels, at each vertex: half the full width at half the contrast."""
    if len(links) == 0:
        return np.zeros(len(points))
    lower, upper = (points[end, -flat.ndim :] for end in links.T)
    distances = np.arange(0, REACH + STEP / 2, STEP)
    outward = spokes(unit(lower - upper))[:, :, None] * distances[:, None]
    profiles = np.zeros(outward.shape[:-1])
    for share in (0.25, 0.75):
        places = (upper + share * (lower - upper))[:, None, None] + outward
        profiles += ndimage.map_coordinates(flat, np.moveaxis(places, -1, 0), order=1, mode="nearest")

    core = profiles[..., distances <= CORE]
    level = np.median(core.max(axis=2), axis=1)[:, None, None]
    surroundings = np.maximum(np.median(profiles.min(axis=2), axis=1), 0)[:, None, None]
    above = profiles - (level + surroundings) / 2
    is_outside = (above < 0) & (np.arange(len(distances)) > core.argmax(axis=2, keepdims=True))
    first = np.where(is_outside.any(axis=2), is_outside.argmax(axis=2), len(distances) - 1)[..., None]
    before, after = (np.take_along_axis(above, index, axis=2)[..., 0] for index in (first - 1, first))
    reaches = STEP * (first[..., 0] - 1 + np.clip(before / np.maximum(before - after, 1e-20), 0, 1))
    # A spoke that runs into a neighbour or along a branch says nothing about this vessel.
    shortest = reaches.min(axis=1, keepdims=True)
    radii = np.maximum(np.minimum(reaches, 1.5 * shortest + 1).mean(axis=1), THINNEST)
    return _at_vertices(links, radii, len(points))


def _at_vertices(links: Array, radii: Array, count: int) -> Array:
    """Smoothed along the trees. Crossings and forks only ever widen a measure, so the mean favours the thin."""
    ends = links.ravel()
    degrees = np.maximum(np.bincount(ends, minlength=count), 1)
    for _ in range(2):
        inverse = np.bincount(ends, np.repeat(1 / radii, 2), count) / degrees
        radii = 1 / inverse[links].mean(axis=1)
    return 1 / np.maximum(inverse, 1 / REACH)
