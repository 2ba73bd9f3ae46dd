"""From the network's maps to every line that might be a vessel, however faint."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, special

from ..imaging.kernels import kernel
from ..model.arrays import Array
from .candidates import Lines
from .centerlines import Map

FAINTEST_CREST = 0.04  # probability; the posterior keeps almost nothing that is fainter
SURE_CREST = 0.4  # above this even a flat stretch, as in a fork, is searched
CURVED = 0.04  # of a crest's height, per squared pixel: the least curvature across it
LEAST_HOLE = 8  # pixels; no loop of vessels is smaller
RIM_BAND, ALONG_RIM = 8.0, 0.92  # pixels; a cosine
SMOOTHINGS = 4  # of the staircase of pixels, which would overstate lengths
_AROUND = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])


def crest_lines(maps: Array, inside: Array, in_view: Array) -> Lines:
    """In working pixels."""
    height = ndimage.gaussian_filter(special.expit(maps[Map.CREST]), 0.6)
    region, is_crest = _crests(height, inside, in_view)
    pixels = np.argwhere(region)
    _thin(region, is_crest, pixels[np.argsort(height[tuple((pixels - 1).T)], kind="stable")], _is_removable())
    pixels, links = np.argwhere(region) - 1, _links(region)
    points = _smoothed(pixels.astype(float), links)
    return Lines(points, ndimage.map_coordinates(maps[Map.NEAR], points.T, order=1, mode="nearest"), links)


def _crests(height: Array, inside: Array, in_view: Array) -> tuple[Array, Array]:
    """The ridges, and the pixels on their crests, both with a margin of one pixel."""
    rows, columns = np.nonzero((height > FAINTEST_CREST) & inside)
    padded, own = np.pad(height, 1, "edge"), height[rows, columns]
    around = padded[rows[:, None] + 1 + _AROUND[:, 0], columns[:, None] + 1 + _AROUND[:, 1]].T
    down, across = around[1] + around[5] - 2 * own, around[3] + around[7] - 2 * own
    mixed = (around[0] + around[4] - around[2] - around[6]) / 4
    curvature = (down + across) / 2 - np.hypot((down - across) / 2, mixed)
    turn = np.arctan2(-2 * mixed, across - down) / 2
    normal = np.array([np.cos(turn), np.sin(turn)])
    sides = [ndimage.map_coordinates(height, (rows, columns) + s * normal, order=1, mode="nearest") for s in (1, -1)]
    region, is_crest = np.zeros((2, *padded.shape), bool)
    region[rows + 1, columns + 1] = (curvature < -CURVED * own) | (own > SURE_CREST)
    region[rows + 1, columns + 1] &= ~_follows_rim(rows, columns, normal, in_view)
    is_crest[rows + 1, columns + 1] = own >= np.maximum(*sides)
    holes = ndimage.label(~region)[0]
    return region | (np.bincount(holes.ravel()) < LEAST_HOLE)[holes] & np.pad(inside, 1), is_crest


def _follows_rim(rows: Array, columns: Array, normal: Array, in_view: Array) -> Array:
    """An aperture leaves rings of light and shade inside its rim. A vessel crosses the rim."""
    slopes = np.array(np.gradient(ndimage.gaussian_filter(np.float32(in_view), RIM_BAND / 2)))[:, rows, columns]
    steepness = np.hypot(*slopes)
    least = np.exp(-2) / (np.sqrt(2 * np.pi) * RIM_BAND / 2)  # that of a blurred step, two deviations from it
    return np.asarray((steepness > least) & (np.abs((slopes * normal).sum(axis=0)) > ALONG_RIM * steepness))


def _is_removable() -> Array:
    """For each pattern of a pixel's eight neighbours, whether it can go without cutting a line or opening a hole."""
    is_empty = (np.arange(256)[:, None] >> np.arange(8)) & 1 == 0
    is_passed = np.roll(is_empty, -1, axis=1) & np.roll(is_empty, -2, axis=1)
    return np.asarray((is_empty & ~is_passed)[:, 1::2].sum(axis=1) == 1)  # Yokoi's connectivity number


@kernel
def _thin(region: Array, is_crest: Array, pixels: Array, is_removable: Array) -> None:
    """Takes pixels away from the lowest up. A line's end stays if it is on a crest."""
    is_changing = True
    while is_changing:
        is_changing = False
        for n in range(len(pixels)):
            row, column = pixels[n, 0], pixels[n, 1]
            if not region[row, column]:
                continue
            pattern = count = 0
            for place in range(8):
                if region[row + _AROUND[place, 0], column + _AROUND[place, 1]]:
                    pattern, count = pattern | 1 << place, count + 1
            if is_removable[pattern] and not (count == 1 and is_crest[row, column]):
                region[row, column], is_changing = False, True


def _links(skeleton: Array) -> Array:
    """Pairs of neighbours, without the diagonals that two straight links make up."""
    rows, columns = np.nonzero(skeleton)
    numbers = np.full(skeleton.shape, -1, np.int32)
    numbers[rows, columns] = np.arange(len(rows))
    links = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        is_linked = skeleton[rows + down, columns + right]
        if down and right:
            is_linked &= ~skeleton[rows + down, columns] & ~skeleton[rows, columns + right]
        links.append(np.column_stack([np.flatnonzero(is_linked), numbers[rows + down, columns + right][is_linked]]))
    return np.vstack(links)


def _smoothed(points: Array, links: Array) -> Array:
    ends, others = links.ravel(), links[:, ::-1].ravel()
    is_inner = np.bincount(ends, minlength=len(points)) == 2
    for _ in range(SMOOTHINGS):
        sums = np.column_stack([np.bincount(ends, along[others], len(points)) for along in points.T])
        points = np.where(is_inner[:, None], (points + sums) / 3, points)
    return points
