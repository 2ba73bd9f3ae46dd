"""Which edges of one forest another has too."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ...imaging.kernels import inlined, kernel
from ...model import topology
from ...model.arrays import Array

SAME_PLACE = 2.5  # working pixels
CANDIDATES = 5
MOST_HOPS = 8


def has_edges(forest: tuple[Array, Array], other: tuple[Array, Array], tolerance: float = SAME_PLACE) -> Array:
    """For each edge of a forest (points, parents), whether the other joins its two ends with no detour.

    Vertices of two samples never coincide, so an end is wherever the other passes within the tolerance.
    """
    (points, parents), (other_points, other_parents) = forest, other
    links = topology.links_of(other_parents)
    if len(links) == 0 or len(points) == 0:
        return parents < 0
    starts, ends = other_points[links[:, 0]], other_points[links[:, 1]]
    near = KDTree((starts + ends) / 2).query(points, list(range(1, min(CANDIDATES, len(links)) + 1)))[1]
    steps, offsets = (ends - starts)[near], points[:, None] - starts[near]
    shares = np.clip(np.einsum("nkd,nkd->nk", offsets, steps) / (np.einsum("nkd,nkd->nk", steps, steps) + 1e-12), 0, 1)
    is_near = np.linalg.norm(offsets - shares[..., None] * steps, axis=2) <= tolerance
    longest = 1.5 * topology.edge_lengths(points, parents) + 4 * tolerance
    other_lengths = topology.edge_lengths(other_points, other_parents)
    return _are_joined(parents, np.where(is_near, links[near, 0], -1), shares, longest, other_parents, other_lengths)


@inlined
def _way(parents: Array, lengths: Array, a: int, share_a: float, b: int, share_b: float) -> float:
    """The distance along the trees between two places, each a share of the way up the edge above a vertex."""
    up_a, above_a = -share_a * lengths[a], a
    for _ in range(MOST_HOPS):
        up_b, above_b = -share_b * lengths[b], b
        for _ in range(MOST_HOPS):
            if above_a == above_b:
                return abs(up_a - up_b) if min(up_a, up_b) <= 0 else up_a + up_b
            up_b, above_b = up_b + lengths[above_b], parents[above_b]
            if above_b < 0:
                break
        up_a, above_a = up_a + lengths[above_a], parents[above_a]
        if above_a < 0:
            break
    return np.inf


@kernel
def _are_joined(parents: Array, near: Array, shares: Array, longest: Array, others: Array, lengths: Array) -> Array:
    joined = parents < 0
    for vertex in range(len(parents)):
        parent = parents[vertex]
        for i in range(near.shape[1]):
            for j in range(near.shape[1]):
                a, b = near[vertex, i], near[parent, j]
                if not joined[vertex] and min(a, b) >= 0:
                    joined[vertex] = (
                        _way(others, lengths, a, shares[vertex, i], b, shares[parent, j]) <= longest[vertex]
                    )
    return joined
