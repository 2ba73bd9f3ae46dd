"""Scanning a scene: blur, slices, noise, streaks, motion, and what archives and viewers then do to the result."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from bayesvessel.model.arrays import Array
from bayesvessel.model.scan import Scan

from .disease import one_of
from .scenes import Scene
from .surroundings import transformed

MOVED = 0.35  # far more scans than in life, or a doubled artery would be taken for one beside a plaque


@dataclass(eq=False)
class Acquisition:
    scan: Scan
    harm: Scan  # what artefacts changed
    blend_distances: Array  # as the product would know them
    blur: tuple[float, float]  # sigma in the slices and across them, mm
    noise: float


def acquire(scene: Scene, random: Generator) -> Acquisition:
    canvas, contrast = scene.canvas, scene.blood - scene.tissue
    pixel = max(_between(0.3, 0.75, random), canvas.step * random.uniform(0.75, 1.1))
    thickness = max(
        one_of([_between(0.4, 1.3, random), _between(1.2, 3.2, random), 5.0], random, p=(0.8, 0.185, 0.015)), pixel
    )
    spacing = max(thickness * one_of([1, 1, random.uniform(0.5, 1)], random), 0.3)
    blur = _between(max(0.25, 0.55 * pixel), max(0.85, pixel), random)
    blur_across = max(thickness * random.uniform(0.33, 0.55), blur * random.uniform(0.7, 1.1))
    sharpening = random.choice([0, 0, 0, random.uniform(0, 0.5)])
    sources = [
        np.linspace(low, -low, count) for low, count in zip(canvas.origin, canvas.values.shape[::-1], strict=True)
    ]
    xs, ys, zs = (
        np.arange(source[0] + random.uniform(0, step), source[-1], step)
        for source, step in zip(sources, (pixel, pixel, spacing), strict=True)
    )
    in_slice = (
        (1 + sharpening) * _gaussian(at, source, blur) - sharpening * _gaussian(at, source, 2 * blur)
        for at, source in ((ys, sources[1]), (xs, sources[0]))
    )
    clean = transformed(canvas.values, _gaussian(zs, sources[2], blur_across), *in_slice)

    image = clean.copy()
    if not scene.is_plain:
        bands = 1 + int(np.ptp(zs) / 150)
        for _ in range(random.binomial(bands, 0.22 * scene.is_ct)):
            _streak(image, xs, ys, zs, random)
        for _ in range(random.binomial(bands, MOVED)):
            _move(image, zs, pixel, random)
        if not scene.is_ct and random.random() < 0.5:  # the seam between two slabs, or a loss of inflow
            image *= (
                1
                - random.uniform(0, 0.4)
                * np.exp(-(((zs - random.choice(zs)) / _between(1, 9, random)) ** 2))[:, None, None]
            )
    grain = blur * random.uniform(0.1, 1.2)
    streaky = _between(1, 5, random) if random.random() < 0.12 else grain  # from the shoulders
    grains = ((zs, blur_across * random.uniform(0.1, 0.9)), (ys, grain), (xs, streaky))
    noise = transformed(random.standard_normal(image.shape, np.float32), *(_gaussian(at, at, by) for at, by in grains))
    level = min(_between(5, 60, random), 0.25 * contrast) * (not scene.is_plain or random.random() < 0.6)
    noise *= level / noise[::3, ::3].std()
    image, clean = image + noise, clean + noise

    distances = np.zeros(len(zs))
    if spacing < 1.3 and random.random() < 0.22:
        image, distances = _drop_slices(image, zs, random)
        distances *= random.random() < 0.75  # or else nothing tells of it
    harm = image - clean
    if random.random() < 0.15:  # the fine grain of a sharp kernel
        image += random.standard_normal(image.shape, np.float32) * random.uniform(0, 0.11) * contrast
    if scene.is_ct:
        image = image.clip(-1024, 3071)
    else:
        image = np.minimum(abs(image), scene.blood * random.choice([9, 9, random.uniform(0.9, 1.2)]))
        if random.random() < 0.25:  # the background was set to zero
            image *= ndimage.maximum_filter(image, 3) > scene.tissue + random.uniform(0.15, 0.35) * contrast
    matrix = np.diag([pixel, pixel, spacing, 1.0])
    matrix[:3, 3] = xs[0], ys[0], zs[0]
    acquired = tuple(np.flatnonzero(distances == 0).tolist())
    scan = Scan(image.astype(np.float32, copy=False), matrix, "CT" if scene.is_ct else "MR", acquired=acquired)
    return Acquisition(scan, Scan(harm, matrix), distances, (blur, blur_across), level)


def _between(low: float, high: float, random: Generator) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _gaussian(targets: Array, sources: Array, sigma: float) -> Array:
    squares = ((targets[:, None] - sources) / sigma) ** 2
    weights = np.exp(-0.5 * (squares - squares.min(axis=1, keepdims=True))).round(6)  # tinier ones are slow
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _linear(targets: Array, sources: Array) -> Array:
    return np.array([np.interp(targets, sources, column) for column in np.eye(len(sources))], np.float32).T


def _streak(image: Array, xs: Array, ys: Array, zs: Array, random: Generator) -> None:
    """Bright and dark rays from fillings, screws or undiluted contrast, in the slices that hold them."""
    for _ in range(random.integers(1, 3)):
        bearing, distance = random.uniform(0, 2 * np.pi), random.uniform(15, 80)
        right, up = xs - distance * np.cos(bearing), ys[:, None] - distance * np.sin(bearing)
        ray = ((np.arctan2(up, right) / np.pi + 1) * 749.5).astype(int)
        slices = np.flatnonzero(abs(zs - random.uniform(zs[0], zs[-1]) * 0.7) < _between(1.5, 11, random))
        if not len(slices):
            continue
        widths = _between(0.3, 3, random) / (zs[1] - zs[0]), _between(1.5, 14, random)
        rays = ndimage.gaussian_filter(random.standard_normal((len(slices), 1500), np.float32), widths)
        rays = (rays / rays.std() - random.uniform(-0.2, 0.9)) * _between(35, 260, random)
        image[slices] += rays[:, ray] * (distance / np.maximum(np.hypot(right, up), 0.5 * distance)).astype(np.float32)


def _move(image: Array, zs: Array, pixel: float, random: Generator) -> None:
    """A swallow or a pulse doubles the neck for some slices. A flinch leaves a step."""
    at, half = random.uniform(zs[0], zs[-1]) * 0.7, _between(1.5, 8, random)
    shift, ghost = (
        random.normal(0, random.uniform(0.7, 2.8), 2) / pixel,
        random.choice([1.0, random.uniform(0.4, 0.9), random.uniform(0.4, 0.9)]),
    )
    wave = np.cos(np.clip((zs - at) / half, -1, 1) * np.pi / 2) ** random.uniform(0.3, 2)
    for k in np.flatnonzero(abs(zs - at) < half):
        down, across = (
            np.maximum(1 - abs(np.clip(grid - wave[k] * way, 0, grid[-1])[:, None] - grid), 0).astype(np.float32)
            for way, grid in zip(shift, map(np.arange, image.shape[1:]), strict=True)
        )
        image[k] += ghost * (down @ image[k] @ across.T - image[k])


def _drop_slices(image: Array, zs: Array, random: Generator) -> tuple[Array, Array]:
    kept = random.random(len(zs)) < random.uniform(0.35, 0.95)
    for _ in range(1 + int(np.ptp(zs) / 60)):
        kept &= abs(zs - random.choice(zs)) > random.uniform(0, 4)
    kept[[0, -1]] = True
    below = zs - np.maximum.accumulate(np.where(kept, zs, -np.inf))
    above = np.minimum.accumulate(np.where(kept, zs, np.inf)[::-1])[::-1] - zs
    return np.tensordot(_linear(zs, zs[kept]), image[kept], 1), np.sqrt(below * above)
