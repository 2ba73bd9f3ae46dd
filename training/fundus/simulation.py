"""Simulated projections of vessels, and what lies on a retina or its picture without being a vessel."""

from __future__ import annotations

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.spatial import KDTree

from bayesvessel.forest.centerlines import relief_of, without_shading
from bayesvessel.forest.flattening import flattened
from bayesvessel.model.arrays import Array

from .examples import Example

SIDE = 160  # pixels
STEP = 0.7
PIXELS = np.moveaxis(np.indices((SIDE, SIDE), np.float32), 0, -1)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def texture(random: Generator, blur: float) -> Array:
    """Of unit spread."""
    spectrum = ndimage.fourier_gaussian(np.fft.rfft2(random.normal(size=(SIDE, SIDE))), blur, SIDE)
    values = np.fft.irfft2(spectrum)
    return (values - values.mean()) / values.std()


def simulated_vessels(random: Generator) -> Example:
    """From a clean drawing to a noisy angiogram. One in eight has no vessel."""
    image, axes = np.zeros((SIDE, SIDE)), [np.empty((0, 2))]
    fading, noise = random.uniform(0.2, 1.2), log_uniform(random, 0.004, 0.3)
    for _ in range(0 if random.random() < 1 / 8 else random.integers(1, 5)):
        points, radii = _tree(random)
        shadow = _shadow(random, points, radii, fading) * random.uniform(0.6, 1.1)
        image = np.maximum(image, shadow) + random.random() * np.minimum(image, shadow)
        axes.append(points)
    image = ndimage.gaussian_filter(image, random.uniform(0.3, 1.2))
    image += noise * (texture(random, random.uniform(0, 0.8)) + random.uniform(0, 0.6) * texture(random, 2.0))
    image += random.uniform(0, 0.15) * texture(random, random.uniform(8, 30))
    image, inside = image.astype(np.float32), np.ones(image.shape, bool)
    return Example(relief_of(image, flattened(image), inside), inside, np.vstack(axes))


def _tree(random: Generator) -> tuple[Array, Array]:
    """Points along the axes, and their radii."""
    heading, winding = random.uniform(0, 2 * np.pi), log_uniform(random, 0.003, 0.09)
    start = random.uniform(0.2, 0.8, 2) * SIDE - random.uniform(0.2, 0.7) * SIDE * _way(heading)
    tips, points, radii = [(start, heading, log_uniform(random, 1.5, 5.0))], list[Array](), list[Array]()
    while tips and len(points) < 14:
        start, heading, radius = tips.pop(0)
        count = int(random.uniform(18, 90) / STEP)
        turns = ndimage.gaussian_filter1d(random.normal(size=count), 5) * 4 * winding
        headings = heading + np.cumsum(turns) * STEP
        points.append(start + STEP * np.cumsum(_way(headings), axis=0))
        radii.append(np.linspace(radius, 0.93 * radius, count))
        if radius > 0.8 and random.random() < 0.85:
            share, side = random.uniform(0.3, 0.8), random.choice([-1, 1])
            tips.append((points[-1][-1], headings[-1] - side * 0.5 * share, 0.93 * radius * np.cbrt(1 - share**3)))
            tips.append((points[-1][-1], headings[-1] + side * random.uniform(0.5, 1.6), max(share * radius, 0.6)))
    return np.vstack(points), np.concatenate(radii)


def _way(heading: Array | float) -> Array:
    return np.stack([np.sin(heading), np.cos(heading)], axis=-1)


def _shadow(random: Generator, points: Array, radii: Array, fading: float) -> Array:
    """A flat or a round profile, perhaps with a central reflex. Thin vessels are fainter by the power `fading`."""
    distance, nearest = KDTree(points).query(PIXELS, k=[1, 6], distance_upper_bound=radii.max() + 1)
    radius, distance = np.r_[radii, 1e-3][nearest], np.minimum(distance, SIDE)
    depth = np.clip(radius + 0.5 - distance, 0, 1) * np.minimum(radius / 3, 1.2) ** fading
    depth *= np.maximum(1 - (distance / (radius + 0.7)) ** 2, 0) ** random.uniform(0, 0.7)
    reflex = (random.random() < 0.3) * random.uniform(0.2, 1.1) * np.clip(radius[..., 0] - 2, 0, 1)
    return depth.max(axis=-1) * (1 - reflex * np.exp(-((distance[..., 0] / (0.25 * radius[..., 0])) ** 2)))


def clutter(random: Generator) -> Array:
    """To be added to a relief, in which vessels are positive."""
    kinds = (
        _haemorrhages,
        _haemorrhages,
        _exudates,
        _exudates,
        _optic_disc,
        _border,
        _text,
        _choroid,
        _choroid,
        _choroid,
    )
    layer = kinds[random.integers(len(kinds))](random)
    return without_shading(ndimage.gaussian_filter(layer.astype(np.float32), random.uniform(0.5, 1.2)))


def _haemorrhages(random: Generator) -> Array:
    """Dots, blots and flames."""
    layer, ragged = np.zeros((SIDE, SIDE)), 1 + 0.2 * texture(random, random.uniform(1.5, 4))
    for _ in range(random.integers(2, 14)):
        turn, size = random.uniform(0, np.pi), log_uniform(random, 1.2, 14)
        axes = np.column_stack([_way(turn) / random.uniform(1, 2.2), _way(turn + np.pi / 2)]) / size
        reach = np.linalg.norm((PIXELS - random.uniform(0, SIDE, 2)) @ axes, axis=-1) * ragged
        layer = np.maximum(layer, random.uniform(0.5, 3.5) * np.clip((1.2 - reach) * random.uniform(1, 4), 0, 1))
    return layer


def _exudates(random: Generator) -> Array:
    """Clusters of bright spots, whose gaps look like vessels."""
    level = texture(random, log_uniform(random, 1.2, 6)) + 0.8 * texture(random, 14) - random.uniform(0.8, 2)
    return -log_uniform(random, 0.7, 7) * np.clip(level * log_uniform(random, 0.6, 4), 0, 1)


def _optic_disc(random: Generator) -> Array:
    """Or a scar: bright, with pigment along a part of its edge."""
    offsets = PIXELS - random.uniform(0.3, 0.7, 2) * SIDE
    beyond = np.linalg.norm(offsets, axis=-1) - random.uniform(15, 48) + random.uniform(0, 2) * texture(random, 6)
    pigment = np.exp(-(((beyond - 2) / random.uniform(1.5, 4)) ** 2)) * np.clip(texture(random, 12) + 0.3, 0, 1.5)
    return random.uniform(0, 1.5) * pigment - random.uniform(2, 7) * np.clip(-beyond / random.uniform(1, 5), 0, 1)


def _border(random: Generator) -> Array:
    """A step, as at a shadow or a rim that the field of view let through."""
    radius = log_uniform(random, 60, 2000)
    centre = random.uniform(0.3, 0.7, 2) * SIDE + radius * _way(random.uniform(0, 2 * np.pi))
    beyond = (np.linalg.norm(PIXELS - centre, axis=-1) - radius) / log_uniform(random, 0.5, 6)
    return random.choice([-1, 1]) * log_uniform(random, 1, 12) * np.clip(beyond, 0, 1)


def _text(random: Generator) -> Array:
    page = Image.new("L", (SIDE, SIDE))
    for _ in range(random.integers(1, 4)):
        words = "".join(random.choice(list(string.ascii_letters + 3 * string.digits + " :/.-" * 3), 14))
        font = ImageFont.load_default(int(random.integers(9, 26)))
        ImageDraw.Draw(page).text(tuple(random.uniform((-20, 0), (SIDE / 2, SIDE))), words, 255, font)
    return random.choice([-1, -1, 1]) * log_uniform(random, 3, 15) * np.array(page) / 255


def _choroid(random: Generator) -> Array:
    """A tessellated fundus: broad vessels side by side, out of focus, with pigment between them."""
    turn, period = random.uniform(0, np.pi), random.uniform(9, 26)
    layer = np.zeros((SIDE, SIDE))
    for _ in range(random.integers(1, 4)):
        across = PIXELS @ _way(turn + random.normal(0, 0.5)) + random.uniform(3, 14) * texture(random, 16)
        bands = np.cos(2 * np.pi * across / period + 0.7 * texture(random, 7)) + 0.5 * texture(random, 7)
        layer = np.maximum(layer, np.clip(bands + random.uniform(-0.3, 0.8), 0, 1))
    layer = ndimage.gaussian_filter(layer, random.uniform(0.8, 2.2))
    return random.choice([-1, -1, -1, 0.6]) * log_uniform(random, 0.4, 2.0) * layer
