"""Rough outlines from where each spoke first leaves the blood: close enough for the blur model to take over."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from ..model.lumen import DIRECTIONS
from .appearance import Appearance
from .outline import CENTRE, RADIUS, TERMS, Chain, Evidence, Outlines
from .planes import Planes
from .view import View

SAMPLES = 24
EVERY = 2  # of the spokes
BRIGHTER = 0.35  # this much above the blood is calcium or bone
BRIGHT_TRUST = 0.4  # a thin wall can hide in front of it
EXIT_ERROR_MM = 0.5
NEARBY_RINGS_MM = ((0.5, 4), (1.0, 4), (1.5, 2))  # each with which of the spokes it uses


def rough_outlines(view: View, planes: Planes, look: Appearance, chain: Chain, terms: Array) -> Array:
    """Better terms, from spokes cast from the centres of these."""
    sigma = look.blur.in_slice
    terms = terms.copy()
    terms[:, CENTRE] = _brightest_nearby(view, planes, look, terms[:, CENTRE])
    reach = 1.4 * chain.expected[:, RADIUS] + 4 * sigma
    distances = reach[:, None] * np.linspace(0, 1, SAMPLES)
    points = terms[:, None, None, CENTRE] + distances[:, None, :, None] * DIRECTIONS[::EVERY, None]
    profiles = look.relative(view.sample(planes, points)).clip(-1, 3)
    profiles = ndimage.convolve1d(profiles, [0.15, 0.7, 0.15], axis=0, mode="nearest")
    if view.glow is not None:  # what was calcium still bounds the lumen
        glow = view.glow_at(planes.to_ras(points)) / (look.blood - look.tissue)[:, None, None]
        profiles[..., 1:] = np.where(glow[..., 1:] > np.maximum(glow[..., :1] + 0.3, 1.0), 3, profiles[..., 1:])
    peak = np.clip(np.nan_to_num(profiles[:, 0, 0], nan=1.0), 0.15, 1.0)
    exits, trust = _exits(profiles, peak, look.noise, np.ceil(3 * sigma / distances[:, 1, None, None]).astype(int))
    exits = np.maximum(exits * distances[:, 1, None], 0.1)
    expected = chain.expected[:, RADIUS, None]
    trust /= 1 + (np.maximum(exits - expected, 0) / (0.25 * expected)) ** 2  # more likely a leak than a bulge
    trust *= view.trust(planes.origins)[:, None]
    walls = terms[:, None, CENTRE] + exits[..., None] * DIRECTIONS[::EVERY]

    terms[:, RADIUS + 1 :] = 0
    typical = _weighted_medians(np.where(trust > 0, exits, expected), trust + 0.02)
    # A section that is wider than its neighbours has leaked. One that is narrower on most spokes is a stenosis.
    steady = ndimage.median_filter(typical, 3, mode="nearest")
    terms[:, RADIUS] = np.where((trust > 0.9).mean(axis=1) > 0.6, np.minimum(typical, steady), steady)
    for tolerance in (2.0, 1.3, 1.0):
        evidence = _towards(walls, trust * planes.step, terms, tolerance * (0.5 * sigma + 0.04 * typical))
        terms = chain.solve(evidence, terms)

    # Half of a narrow lumen's peak is crossed at the blur's width, however narrow it is. The peak tells its size.
    from_peak = sigma * np.sqrt(-2 * np.log(1 - np.minimum(peak, 0.99)))
    narrow = np.clip((2.4 * sigma - terms[:, RADIUS]) / (0.6 * sigma), 0, 1)
    terms[:, RADIUS] -= narrow * np.maximum(terms[:, RADIUS] - from_peak, 0)
    return terms


def _brightest_nearby(view: View, planes: Planes, look: Appearance, centres: Array) -> Array:
    """Spokes must start in the blood, but a track may cut the corner at an eccentric stenosis."""
    offsets = np.concatenate([[(0.0, 0.0)], *(reach * DIRECTIONS[::every] for reach, every in NEARBY_RINGS_MM)])
    values = np.nan_to_num(look.relative(view.sample(planes, centres[:, None] + offsets)))
    values = ndimage.gaussian_filter1d(values, 0.6, axis=0)
    # Beside bone or calcium, a rising intensity is only their glow.
    is_clear = values.max(axis=1, keepdims=True) < 1 + BRIGHTER
    scores = np.minimum(values, 0.9) - 0.04 * (offsets**2).sum(axis=1)
    weights = np.exp((scores - scores.max(axis=1, keepdims=True)) / 0.04)
    return centres + is_clear * (weights @ offsets) / weights.sum(axis=1, keepdims=True)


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
    low = np.maximum(at(lowest, first + foot), -0.1)
    threshold = np.where(fell, (level + low) / 2, 1 + BRIGHTER)
    is_thin_wall = fell & (at(profiles, first + foot) > low + 2 * dip)
    first = np.where(fell, (lowest > threshold).sum(axis=-1, keepdims=True), first)
    after, before = at(profiles, first), at(profiles, first - 1)
    exits = first - np.clip((after - threshold) / np.where(after == before, 1, after - before), 0, 1)
    # Before bone or a vein, a thin wall is only a shallow dip, which begins up to a sigma inside the lumen.
    exits += is_thin_wall * foot / 3 * np.clip(1.2 - 2 * (level - low), 0, 1)
    exits += ~fell * foot / 6  # and with no dip at all, the glow of bone begins there too
    found = left.any(axis=-1, keepdims=True) & np.isfinite(exits)
    return np.nan_to_num(exits[..., 0]), (found * np.where(fell, 1.0, BRIGHT_TRUST))[..., 0]


def _weighted_medians(values: Array, weights: Array) -> Array:
    """Of each row. NumPy's weighted quantile loops over rows, and takes ten times as long."""
    rows, order = np.arange(len(values))[:, None], np.argsort(values, axis=1)
    total = np.cumsum(weights[rows, order], axis=1)
    return values[rows, order][rows[:, 0], (total < total[:, -1:] / 2).sum(axis=1)]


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
