"""Named arteries laid into the graph of the lumen, in place of the coarser paths that the search left there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logit

from ..model.arrays import Array
from ..model.track import Track
from .lumen_graph import LumenGraph

UNNAMED = -1
STRIDE = 2  # of a track's points, which leaves them about as far apart as the search's
TOUCHING_MM = 1.5  # between two lumens at a junction
MUCH_WIDER = 2.0  # a branch of such a vessel, as of the aorta, is lost from view at its wall
NEAR_WALL = 2.0  # in the branch's radii


class NamedGraph(NamedTuple):
    lumen: LumenGraph
    arteries: Array  # for each point, the number of its track or UNNAMED. A track's points are numbered downstream


def with_arteries(lumen: LumenGraph, tracks: list[Track]) -> NamedGraph:
    kept = [np.unique(np.r_[: len(track.points) : STRIDE, len(track.points) - 1]) for track in tracks]
    columns = [(t.points[rows], t.radii[rows], logit(t.confidence[rows])) for t, rows in zip(tracks, kept, strict=True)]
    points, radii, log_odds = (np.concatenate(column) for column in zip(*columns, lumen[:3], strict=True))
    arteries = np.repeat([*range(len(tracks)), UNNAMED], [*map(len, kept), len(lumen.points)])
    count, same = len(points) - len(lumen.points), np.arange(len(points))
    links = lumen.links + count
    if tracks:
        distance, nearest = KDTree(points[:count]).query(lumen.points)
        same[count:] = np.where(distance < radii[nearest], nearest, same[count:])
        along = np.flatnonzero(arteries[: count - 1] == arteries[1:count])
        links = np.r_[np.column_stack([along, along + 1]), links[(same[links] >= count).any(axis=1)]]
        same = _fed(points, radii, np.searchsorted(arteries[:count], np.arange(1, len(tracks))))[same]
    links = same[links]
    return NamedGraph(LumenGraph(points, radii, log_odds, np.r_[links, _origins(points, radii, links)]), arteries)


def _fed(points: Array, radii: Array, starts: Array) -> Array:
    """For each point, the one that stands for it: a track's start gives way to an earlier artery that it touches."""
    same = np.arange(len(points))
    for start in starts:
        distances = np.linalg.norm(points[:start] - points[start], axis=1)
        if distances.min() < radii[start] + radii[nearest := distances.argmin()] + TOUCHING_MM:
            same[start] = same[nearest]
    return same


def _origins(points: Array, radii: Array, links: Array) -> Array:
    """Links from the free ends at the wall of a much wider vessel to its axis."""
    degrees, origins = np.bincount(links.ravel(), minlength=len(points)), [np.empty((0, 2), int)]
    for end in np.flatnonzero(degrees == 1):
        wider = np.flatnonzero((radii > MUCH_WIDER * radii[end]) & (degrees > 0))
        gaps = np.linalg.norm(points[wider] - points[end], axis=1) - radii[wider]
        if gaps.min(initial=np.inf) < NEAR_WALL * radii[end]:
            origins.append(np.array([[end, wider[gaps.argmin()]]]))
    return np.vstack(origins)
