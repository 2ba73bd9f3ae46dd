"""Which slices were never acquired, but blended from their neighbours.

A slanting vessel shows twice in such a slice, at half its intensity, like a stenosis or a break. Where the scan has
no record, they are recognised: from one acquired slice to the next every voxel changes along a straight line, and
the lines bend sharply at both ends.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..model.arrays import Array
from ..model.scan import Scan

HALF_TRUSTED_MM2 = 1.7  # the product of a blended slice's distances from its two sources
PATCH, BLOCK = 48, 4  # widths in voxels: of what is read of each slice, and of the squares that are averaged
STANDARD_ERRORS = 3.0  # a power under this many is taken for noise
LONGEST_RUN_MM = 15.0
FEWEST_CHANGING_BLOCKS = 6  # a lone edge can move along a line by chance
SAME_BEND = 0.85  # the correlation of two slices' bends, if they are parts of one
ECHO = 0.15  # the most power of such an echo, as a share of the bend's
HABIT_RUNS, HABIT_SHARE = 3, 0.08  # so many runs, over this share of the slices, are no chance


class _Demands(NamedTuple):
    """What a run of slices must show to count as blended."""

    bend: float  # the most power of a slice's second difference, as a share of that of its first
    stray: float  # the most power of the middle slice off the run's line, as a share of that of the whole change
    sharp: float  # how many times more the run's ends bend than its inside


ALONE = _Demands(bend=0.02, stray=0.001, sharp=20.0)
AMONG_MANY = _Demands(bend=0.06, stray=0.004, sharp=3.0)  # cubic resampling rings, and noise hides the bends


def blend_distances(scan: Scan, near: ArrayLike) -> Array:
    """For each k, the geometric mean of its distances in mm to the acquired slices below and above it.

    It is 0 for an acquired slice. `near` holds (n, 3) RAS points, around which a scan without a record is examined.
    """
    step = 1 / float(np.linalg.norm(scan.ras_to_ijk[2, :3]))  # square to the slices, also on a sheared grid
    acquired = _recognised(scan, near, step) if scan.acquired is None else np.array(scan.acquired)
    slices = np.arange(len(scan.voxels))
    below = acquired[(np.searchsorted(acquired, slices, "right") - 1).clip(0)]
    above = acquired[np.searchsorted(acquired, slices).clip(max=len(acquired) - 1)]
    return np.sqrt(np.abs((slices - below) * (above - slices))) * step


def slice_trust(scan: Scan, near: ArrayLike) -> Array:
    """For each k, from 1 if it was acquired to 0 if it is blended from slices far away."""
    return np.asarray(0.5 ** ((blend_distances(scan, near) ** 2 / HALF_TRUSTED_MM2) ** 2))


@dataclass(frozen=True)
class _Power:
    """The mean square of a difference between slices, without the noise that differs from voxel to voxel."""

    value: Array
    noise: Array  # the most that such noise leaves in the value

    @classmethod
    def of(cls, differences: Array) -> _Power:
        """For [k, half, block]. A block's halves share the anatomy but not that noise, so their product lacks it."""
        one, other = differences[:, 0], differences[:, 1]
        variance = ((one - other) ** 2).mean(axis=1) / 2
        return cls((one * other).mean(axis=1), STANDARD_ERRORS * variance / np.sqrt(one.shape[1]))


def _recognised(scan: Scan, near: ArrayLike, step: float) -> Array:
    """The k of the slices that seem acquired."""
    levels = np.arange(len(scan.voxels), dtype=float)
    if len(levels) < 3 or scan.size[:2].min() < 2 * BLOCK:
        return levels
    blocks = _blocks(scan, near)
    change, bend = (_Power.of(np.diff(blocks, order, axis=0)) for order in (1, 2))
    runs = _runs(blocks, change, _without_ringing(bend, blocks), AMONG_MANY, step)
    if len(runs) < HABIT_RUNS or (np.diff(runs) - 1).sum() < HABIT_SHARE * len(levels):
        runs = _runs(blocks, change, bend, ALONE, step)
    levels[runs.ravel()] += _beyond_ends(blocks, runs).ravel()
    for first, last in runs:
        levels[first + 1 : last] = np.nan
    return np.unique(levels[~np.isnan(levels)])


def _without_ringing(bend: _Power, blocks: Array) -> _Power:
    """Cubic resampling echoes a sharp bend in the next slices, weaker and the other way round."""
    bends = np.diff(blocks.sum(axis=1), 2, axis=0)
    power, echo = (bends**2).sum(axis=1), np.zeros(len(bends), bool)
    for lag in (1, 2):
        below, above = power[:-lag], power[lag:]
        opposed = (bends[:-lag] * bends[lag:]).sum(axis=1) < -SAME_BEND * np.sqrt(below * above)
        echo[:-lag] |= opposed & (below < ECHO * above)
        echo[lag:] |= opposed & (above < ECHO * below)
    return _Power(np.where(echo, 0, bend.value), bend.noise)


def _runs(blocks: Array, change: _Power, bend: _Power, demands: _Demands, step: float) -> Array:
    """Rows of the first and last k of each run whose inner slices lie on the line between those two."""
    least_change = np.minimum(change.value[1:], change.value[:-1])
    straight = (bend.value <= demands.bend * least_change + bend.noise) & (least_change > change.noise[1:])
    bends = np.pad(np.maximum(bend.value, bend.noise / STANDARD_ERRORS), 1)
    corners = np.maximum(bends, np.maximum(np.roll(bends, 1), np.roll(bends, -1)))  # resampling spreads a bend
    corners[[0, -1]] = np.inf  # the scan's ends show none
    runs = []
    for first, last in np.flatnonzero(np.diff(np.r_[False, straight, False])).reshape(-1, 2) + np.array([0, 1]):
        sharp = demands.sharp * bends[first + 1 : last].mean() < min(corners[first], corners[last]) < np.inf
        if sharp and (last - first) * step <= LONGEST_RUN_MM and _is_line(blocks[first : last + 1], demands):
            runs.append((first, last))
    return np.array(runs, int).reshape(-1, 2)


def _beyond_ends(blocks: Array, runs: Array) -> Array:
    """How far along k from each run's two ends the acquired slices lay; 0 unless the scan has been resampled.

    Resampling puts an acquired slice between two new ones, which share its bend by how near it is to each.
    """
    outward = np.array([-1, 1])
    both = np.stack([runs, runs + outward]).clip(1, len(blocks) - 2)
    own, outer = (blocks[both - 1] - 2 * blocks[both] + blocks[both + 1]).sum(axis=-2)
    common, own_power, outer_power = ((a * b).sum(axis=-1) for a, b in ((own, outer), (own, own), (outer, outer)))
    shared = (common > SAME_BEND * np.sqrt(own_power * outer_power)) & (outer_power > 0.02 * own_power)
    if shared.sum() < max(HABIT_RUNS, 0.1 * runs.size):
        return np.zeros(runs.shape)
    common = np.where(both[0] == both[1], 0, common.clip(0))  # nothing lies beyond the scan's own ends
    return np.asarray(outward * common / np.maximum(common + own_power, 1e-300))


def _blocks(scan: Scan, near: ArrayLike) -> Array:
    """[k, half, block]: the sums over the black and over the white voxels of chequered blocks around the points."""
    width = np.minimum(scan.size[:2], PATCH) // BLOCK * BLOCK
    middle = np.median(scan.to_ijk(np.reshape(near, (-1, 3))), axis=0)[:2]
    i, j = np.clip(middle - width / 2, 0, scan.size[:2] - width).astype(int)
    with np.errstate(all="ignore"):
        patch = scan.voxels[:, j : j + width[1], i : i + width[0]].astype(np.float32, order="C")
        rows = patch.reshape(len(patch), -1, BLOCK, width[0])
        even, odd = rows[:, :, 0] + rows[:, :, 2], rows[:, :, 1] + rows[:, :, 3]
        halves = np.stack([even[..., ::2] + odd[..., 1::2], even[..., 1::2] + odd[..., ::2]], axis=1)
        blocks = (halves[..., ::2] + halves[..., 1::2]).reshape(len(patch), 2, -1)
    return np.where(np.isfinite(blocks), blocks, 0).astype(float)


def _is_line(blocks: Array, demands: _Demands) -> bool:
    """A smooth vessel bends little from slice to slice too, but strays from the line between a run's ends."""
    middle = len(blocks) // 2
    change = blocks[-1] - blocks[0]
    power = _Power.of(np.stack([change, blocks[middle] - blocks[0] - change * middle / (len(blocks) - 1)]))
    sizes = np.abs(change.sum(axis=0))
    widespread = sizes.sum() ** 2 > FEWEST_CHANGING_BLOCKS * (sizes**2).sum()
    return bool(widespread and power.value[1] <= demands.stray * power.value[0] + power.noise[1])
