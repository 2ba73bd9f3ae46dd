"""Where a reformat would show a second copy of its vessel.

A line drawn sideways from the curve meets the curve again beyond a tight bend. It is cut at the first point whose
distance to another part of the curve is `NEARER` times its distance to its own start. The results are "nearness",
one over the length of the line, so that zero means no cut and values interpolate well.
"""

from collections.abc import Iterator

import numpy as np

from ..model.arrays import Array

NEARER = 0.9  # 1 would cut at the medial axis, and so blank the inside of every gentle bend
SEARCH_MM = 80.0
JITTER_MM = 1.5  # points closer than this are one place on the curve
BEARINGS = np.linspace(0, 2 * np.pi, 72, endpoint=False)  # from `right` toward `front`
_BLOCK = 64
_SLACK = 1 - NEARER**2


def nearness_around(centres: Array, rights: Array, fronts: Array) -> Array:
    """Nearness along each bearing from each centre, for a straightened reformat."""
    nearness = np.zeros((len(centres), len(BEARINGS)))
    bearings = np.array([np.cos(BEARINGS), np.sin(BEARINGS)], np.float32)
    for rows, others, offsets in _neighbours(centres):
        squared = np.einsum("rnx,rnx->rn", offsets, offsets)
        sideways = offsets @ np.stack([rights[rows], fronts[rows]], axis=-1).astype(np.float32)
        can_cut = (squared > JITTER_MM**2) & (np.einsum("rnx,rnx->rn", sideways, sideways) > _SLACK * squared)
        # Neighbouring points that are far from a row cut it at much the same place.
        can_cut &= (others % 6 == 0) | ((others % 2 == 0) & (squared < 12**2)) | (squared < 5**2)
        cut, firsts = np.unique(np.nonzero(can_cut)[0], return_index=True)
        each = _nearness(sideways[can_cut] @ bearings, squared[can_cut][:, None])
        nearness[rows.start + cut] = np.maximum.reduceat(each, firsts)
    return nearness


def nearness_sideways(centres: Array, right: Array, heights: Array) -> Array:
    """Nearness toward the left and the right, for a stretched reformat that puts the centres at these heights."""
    nearness = np.zeros((len(centres), 2))
    flat = centres - np.outer(centres @ right, right)
    for rows, others, offsets in _neighbours(flat):
        apart = np.sqrt(np.einsum("rnx,rnx->rn", offsets, offsets))
        # A part that lies about as far away in the picture as in the scan is the vessel itself, not a copy.
        row, other = np.nonzero(np.abs(heights[others] - heights[rows, None]) > 2 * apart + JITTER_MM)
        ahead = (centres[others[other]] - centres[rows.start + row]) @ right
        squared = np.maximum(ahead**2 + apart[row, other] ** 2, JITTER_MM**2)
        np.maximum.at(nearness, (rows.start + row, (ahead > 0).astype(int)), _nearness(np.abs(ahead), squared))
    return nearness


def _nearness(ahead: Array, squared_distance: Array) -> Array:
    """One over the least u with |u * direction - offset| = NEARER * u, where `ahead` is direction . offset."""
    discriminant = ahead**2 - _SLACK * squared_distance
    return np.where((discriminant > 0) & (ahead > 0), (ahead + np.sqrt(np.abs(discriminant))) / squared_distance, 0)


def _neighbours(points: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Blocks of points, the indices of the points near each block, and the offsets from the one to the other."""
    points = (points - points[0]).astype(np.float32)
    for first in range(0, len(points), _BLOCK):
        block = points[first : first + _BLOCK]
        near = (points > block.min(axis=0) - SEARCH_MM) & (points < block.max(axis=0) + SEARCH_MM)
        others = np.flatnonzero(near.all(axis=1))
        yield slice(first, first + len(block)), others, points[others] - block[:, None]
