"""Rough outlines from where each spoke first leaves the blood: close enough for the blur model to take over."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..arrays import Array
from ..scan import Scan
from .appearance import Appearance
from .contours import DIRECTIONS
from .outline import CENTRE, RADIUS, TERMS, Chain, Evidence, Outlines
from .planes import Planes

SAMPLES = 24
EVERY = 2  # of the spokes
BRIGHTER = 0.35  # this much above the blood is calcium or bone
BRIGHT_TRUST = 0.4  # a thin wall can hide in front of it
EXIT_ERROR_MM = 0.5


def rough_outlines(scan: Scan, planes: Planes, look: Appearance, chain: Chain, terms: Array) -> Array:
    """Better terms, from spokes cast from the centres of these."""
    sigma = look.blur.in_slice
    reach = 1.4 * chain.expected[:, RADIUS] + 4 * sigma
    distances = reach[:, None] * np.linspace(0, 1, SAMPLES)
    points = terms[:, None, None, CENTRE] + distances[:, None, :, None] * DIRECTIONS[::EVERY, None]
    profiles = look.relative(planes.sample(scan, points)).clip(-1, 3)
    profiles = ndimage.convolve1d(profiles, [0.25, 0.5, 0.25], axis=0, mode="nearest")
    peak = np.clip(np.nan_to_num(profiles[:, 0, 0], nan=1.0), 0.15, 1.0)
    exits, trust = _exits(profiles, peak, look.noise, np.ceil(3 * sigma / distances[:, 1, None, None]).astype(int))
    exits = np.maximum(exits * distances[:, 1, None] - (trust == BRIGHT_TRUST) * 0.7 * sigma, 0.1)
    expected = chain.expected[:, RADIUS, None]
    trust /= 1 + (np.maximum(exits - expected, 0) / (0.25 * expected)) ** 2  # more likely a leak than a bulge
    walls = terms[:, None, CENTRE] + exits[..., None] * DIRECTIONS[::EVERY]

    terms = terms.copy()
    terms[:, RADIUS + 1 :] = 0
    typical = np.quantile(
        np.where(trust > 0, exits, expected), 0.5, axis=1, weights=trust + 0.02, method="inverted_cdf"
    )
    terms[:, RADIUS] = ndimage.median_filter(typical, 5, mode="nearest")
    for tolerance in (2.0, 1.4, 1.0, 1.0):
        terms = chain.solve(_towards(walls, trust * planes.step, terms, tolerance * (0.5 * sigma + 0.04 * typical)))

    # Half of a narrow lumen's peak is crossed at the blur's width, however narrow it is. The peak tells its size.
    from_peak = sigma * np.sqrt(-2 * np.log(1 - np.minimum(peak, 0.99)))
    narrow = np.clip((2.4 * sigma - terms[:, RADIUS]) / (0.6 * sigma), 0, 1)
    terms[:, RADIUS] -= narrow * np.maximum(terms[:, RADIUS] - from_peak, 0)
    return terms


def _exits(profiles: Array, peak: Array, noise: float, foot: Array) -> tuple[Array, Array]:
    """In samples, where each spoke first falls, dips or turns bright; and how much that is to be trusted."""
    level = peak[:, None, None]
    dip = np.minimum(max(0.1, 2.0 * noise), level / 3)
    lowest = np.minimum.accumulate(profiles, axis=-1)
    falls = (profiles < level - 1.8 * dip) | ((lowest < level - dip) & (profiles > lowest + dip))
    left = falls | (profiles > 1 + BRIGHTER)
    left[..., 0] = False

    def at(values: Array, samples: Array) -> Array:
        return np.take_along_axis(values, np.clip(samples, 0, SAMPLES - 1), axis=-1)

    # A fall's edge is half way down to its foot, at most `foot` samples on.
    first = left.argmax(axis=-1)[..., None]
    fell = at(falls, first)
    threshold = np.where(fell, (level + np.maximum(at(lowest, first + foot), -0.1)) / 2, 1 + BRIGHTER)
    first = np.where(fell, (lowest > threshold).sum(axis=-1, keepdims=True), first)
    after, before = at(profiles, first), at(profiles, first - 1)
    exits = first - np.clip((after - threshold) / np.where(after == before, 1, after - before), 0, 1)
    found = left.any(axis=-1, keepdims=True) & np.isfinite(exits)
    return np.nan_to_num(exits[..., 0]), (found * np.where(fell, 1.0, BRIGHT_TRUST))[..., 0]


def _towards(walls: Array, trust: Array, terms: Array, tolerance: Array) -> Evidence:
    """Draw the outlines to points on their walls. Points far off, in a branch or a vein, count for little."""
    outlines = Outlines.of(terms)
    offsets = walls - terms[:, None, CENTRE]
    spokes = np.rint(np.arctan2(offsets[..., 1], offsets[..., 0]) * len(DIRECTIONS) / (2 * np.pi)).astype(int)
    nearest = np.arange(len(terms))[:, None], spokes
    misses = ((walls - outlines.vertices[nearest]) * outlines.normals[nearest]).sum(axis=-1)
    weights = trust / EXIT_ERROR_MM**2 / (1 + (misses / tolerance[:, None]) ** 2) ** 2
    growth = outlines.growth[nearest]
    weighted = (growth * weights[..., None]).transpose(0, 2, 1)
    return Evidence.around(terms, weighted @ growth, (weighted @ misses[..., None]).reshape(-1, TERMS))
