"""What the samples say: how likely each edge and each pixel is, and whether the chains agree."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..imaging.kernels import inlined, kernel
from ..model import topology
from ..model.arrays import Array
from ..model.forest import Diagnostics
from .chains import Run
from .sampler.stepping import NAMES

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


def vessel_probability(shape: tuple[int, ...], tubes: list[tuple[Array, Array, Array]]) -> Array:
    """The share of forests (points, parents, radii) in which each pixel of a (z, y, x) grid is inside a vessel."""
    total, one = np.zeros((2, *shape), np.float32)
    for points, parents, radii in tubes:
        _draw_tubes(one, points, parents, radii)
        total += one
        one[:] = 0
    return total / len(tubes)


@kernel
def _draw_tubes(image: Array, points: Array, parents: Array, radii: Array) -> None:
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for vertex in range(len(parents)):
        parent = parents[vertex]
        if parent < 0:
            continue
        reach = max(radii[vertex], radii[parent]) + 0.5
        for axis in range(3):
            low[axis] = max(np.ceil(min(points[vertex, axis], points[parent, axis]) - reach), 0)
            high[axis] = min(np.ceil(max(points[vertex, axis], points[parent, axis]) + reach), image.shape[axis])
        z, y, x = points[vertex, 0], points[vertex, 1], points[vertex, 2]
        dz, dy, dx = points[parent, 0] - z, points[parent, 1] - y, points[parent, 2] - x
        for k in range(low[0], high[0]):
            for j in range(low[1], high[1]):
                for i in range(low[2], high[2]):
                    t = ((k - z) * dz + (j - y) * dy + (i - x) * dx) / (dz * dz + dy * dy + dx * dx + 1e-12)
                    t = min(max(t, 0.0), 1.0)
                    distance = np.sqrt((k - z - t * dz) ** 2 + (j - y - t * dy) ** 2 + (i - x - t * dx) ** 2)
                    covered = radii[vertex] + t * (radii[parent] - radii[vertex]) + 0.5 - distance
                    image[k, j, i] = max(image[k, j, i], min(covered, 1.0))


def split_r_hat(values: Array) -> float:
    """Gelman and Rubin's ratio for (chains, samples), with each chain cut in two. Near 1 when all mix alike."""
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]])
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt((half - 1) / half + between / max(within, between / 1e4))) if between > 0 else 1.0


def diagnose(run: Run, chain_probabilities: Array) -> Diagnostics:
    """`chain_probabilities` is (chains, edges)."""
    lengths = [[topology.edge_lengths(s.points, s.parents).sum() for s in chain] for chain in run.samples]
    trees = [[(sample.parents < 0).sum() for sample in chain] for chain in run.samples]
    quantities = {"log_posterior": run.log_posteriors, "length": np.array(lengths), "trees": np.array(trees)}
    is_agreed = np.ptp(chain_probabilities, axis=0) <= 0.5
    return Diagnostics(
        {name: split_r_hat(values) for name, values in quantities.items()},
        float(is_agreed.mean()) if is_agreed.size else 1.0,
        {name: kept / max(tried, 1) for name, (tried, kept) in zip(NAMES, run.tally.tolist(), strict=True)},
        int(run.tally[:, 0].sum()),
    )
