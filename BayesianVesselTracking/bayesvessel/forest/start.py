"""A first forest, linked up from local estimates. Each chain gets another."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from ..imaging.kernels import inlined, kernel
from ..model import topology
from ..model.arrays import Array
from .sample import Sample
from .sampler.prior import Model
from .sampler.state import NEIGHBOUR_REACH

SPACING = 3.6  # least distance between vertices, in pixels
ALIGNED = 0.8  # cosine between a vertex's axis and a link that continues it
BAR = 0.53  # share of the usual amplitude at which a kernel begins to pay
TREE_COST = 15.0  # roughly what the prior asks for another tree, in log units


def first_forest(estimates: tuple[Array, Array], image: Array, model: Model, random: np.random.Generator) -> Sample:
    """`estimates` are points on lines, and those lines' unit axes."""
    points, axes = estimates
    usual = np.exp(model.log_amplitude.mean)
    bar = usual * BAR * np.exp(random.normal(0, 0.06))
    heights = _heights(image, points)
    order = np.argsort(-heights * np.exp(random.normal(0, 0.15, len(points))))
    order = order[heights[order] > 0.7 * bar]
    kept = order[_spread_out(_pairs(points[order], SPACING), len(order))]
    points, axes, heights = points[kept], axes[kept], heights[kept]

    pairs = _pairs(points, NEIGHBOUR_REACH)
    steps = points[pairs[:, 1]] - points[pairs[:, 0]]
    lengths = np.linalg.norm(steps, axis=1)
    along = points[pairs[:, :1]] + np.linspace(0.1, 0.9, 5)[:, None] * steps[:, None]
    link_heights = np.minimum(_heights(image, along), heights[pairs].min(axis=1, keepdims=True)).mean(axis=1)
    cosines = np.einsum("pd,ped->pe", steps / lengths[:, None], axes[pairs]) * (1, -1)
    costs = lengths * (1.3 - np.minimum(link_heights / usual, 1)) * (1 + 3 * (1 - np.abs(cosines)).sum(axis=1))
    by_cost = np.argsort(costs * np.exp(random.normal(0, 0.15, len(costs))))
    chosen = by_cost[_link_up(pairs[by_cost], cosines[by_cost], link_heights[by_cost] > 0.7 * bar, len(points))]

    section = (np.sqrt(np.pi) * np.exp(model.log_width.mean)) ** (model.dimensions - 1)
    gains = model.precision * section * usual * lengths * (link_heights - bar)
    links = pairs[chosen][_worth_keeping(pairs[chosen], gains[chosen], len(points), TREE_COST)]
    return _rooted(points, links, heights, model)


def _heights(image: Array, points: Array) -> Array:
    flat = ndimage.map_coordinates(image, points.reshape(-1, 3).T, order=1, mode="nearest")
    return flat.reshape(points.shape[:-1])


def _pairs(points: Array, reach: float) -> Array:
    return KDTree(points).query_pairs(reach, output_type="ndarray").astype(np.int64)


def _spread_out(close_pairs: Array, count: int) -> Array:
    return _first_of_close(close_pairs[np.argsort(close_pairs[:, 0])], np.ones(count, bool))


@kernel
def _first_of_close(close_pairs: Array, kept: Array) -> Array:
    for pair in range(len(close_pairs)):
        if kept[close_pairs[pair, 0]]:
            kept[close_pairs[pair, 1]] = False
    return kept


@inlined
def _group(groups: Array, vertex: int) -> int:
    while groups[vertex] != vertex:
        groups[vertex] = groups[groups[vertex]]
        vertex = groups[vertex]
    return vertex


@kernel
def _link_up(pairs: Array, cosines: Array, is_seen: Array, count: int) -> Array:
    """Kruskal's algorithm twice: first smooth curves, which may cross, then their free ends to other curves."""
    groups, degrees = np.arange(count), np.zeros(count, np.int64)
    is_taken = np.zeros((count, 2), np.bool_)  # a vertex's two ends
    chosen = np.zeros(len(pairs), np.bool_)
    for needed in (2, 1):
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            end_a, end_b = int(cosines[pair, 0] > 0), int(cosines[pair, 1] > 0)
            least = ALIGNED if needed == 2 else 0.5
            continues_a = abs(cosines[pair, 0]) > least and not is_taken[a, end_a]
            continues_b = abs(cosines[pair, 1]) > least and not is_taken[b, end_b]
            if continues_a + continues_b < needed or max(degrees[a], degrees[b]) == 3:
                continue
            if (needed == 1 or is_seen[pair]) and _group(groups, a) != _group(groups, b):
                groups[_group(groups, a)] = _group(groups, b)
                chosen[pair] = True
                is_taken[a, end_a] |= continues_a
                is_taken[b, end_b] |= continues_b
                degrees[a] += 1
                degrees[b] += 1
    return chosen


def _any_roots(links: Array, count: int, scores: Array) -> Array:
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T.astype(np.int32))), shape=(count, count))
    return topology.best_of_each(sparse.csgraph.connected_components(graph, directed=False)[1], scores)


def _worth_keeping(links: Array, gains: Array, count: int, tree_cost: float) -> Array:
    """Which links make the forest of most gain, if each tree has a cost."""
    order, parents = topology.hung_from(_any_roots(links, count, np.zeros(count)), links, count)
    children = np.argsort(order)[links].max(axis=1)
    gain_above = np.zeros(count)
    gain_above[children] = gains
    return _best_edges(parents, gain_above, tree_cost)[children]


@kernel
def _best_edges(parents: Array, gains: Array, tree_cost: float) -> Array:
    """Dynamic programming from the leaves up. A vertex's subtree is worth `held` with it, and `left` without it."""
    held, left = np.zeros(len(parents)), np.zeros(len(parents))
    for vertex in range(len(parents) - 1, -1, -1):
        if parents[vertex] >= 0:
            apart = max(left[vertex], held[vertex] - tree_cost)
            held[parents[vertex]] += max(apart, held[vertex] + gains[vertex])
            left[parents[vertex]] += apart
    is_held, is_joined = np.zeros(len(parents), np.bool_), np.zeros(len(parents), np.bool_)
    for vertex in range(len(parents)):
        apart = max(left[vertex], held[vertex] - tree_cost)
        is_joined[vertex] = parents[vertex] >= 0 and is_held[parents[vertex]] and held[vertex] + gains[vertex] > apart
        is_held[vertex] = is_joined[vertex] or held[vertex] - tree_cost > left[vertex]
    return is_joined


def _rooted(points: Array, links: Array, heights: Array, model: Model) -> Sample:
    degrees = np.bincount(links.ravel(), minlength=len(points))
    roots = _any_roots(links, len(points), np.where(degrees == 1, heights, -np.inf))
    order, parents = topology.hung_from(roots[degrees[roots] == 1], links, len(points))
    amplitude = model.log_amplitude
    log_heights = np.log(heights[order])
    log_heights = (log_heights + log_heights[topology.parents_or_self(parents)] + amplitude.mean) / 3
    return Sample(points[order], parents, np.column_stack([np.full(len(order), model.log_width.mean), log_heights]))
