"""Forests within a graph that is given as rows of two vertices."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..imaging.kernels import kernel
from ..model import topology
from ..model.arrays import Array


def _graph(links: Array, values: Array, count: int) -> sparse.csr_array:
    return sparse.csr_array((values, tuple(links.T.astype(np.int32))), shape=(count, count))


def ranks_in(groups: Array) -> Array:
    """How many of its group come before each member."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def components(links: Array, count: int) -> Array:
    """For each vertex, the number of its connected part."""
    return np.asarray(sparse.csgraph.connected_components(_graph(links, np.ones(len(links)), count), False)[1])


def cheapest_forest(links: Array, costs: Array, count: int) -> Array:
    """Which links are in the minimum spanning forest."""
    order, is_kept = np.argsort(costs, kind="stable"), np.zeros(len(links), bool)
    ranks = np.unique(np.sort(links[order], axis=1), axis=0, return_index=True)[1]  # of a link given twice, the cheaper
    tree = sparse.csgraph.minimum_spanning_tree(_graph(links[order[ranks]], ranks + 1.0, count))
    is_kept[order[tree.data.astype(int) - 1]] = True
    return is_kept


def worth_keeping(links: Array, gains: Array, count: int, tree_cost: float) -> Array:
    """Which links of a forest make the part of most gain, if each tree has a cost."""
    roots = np.unique(components(links, count), return_index=True)[1]
    order, parents = topology.hung_from(roots, links, count)
    children = np.argsort(order)[links].max(axis=1)
    gain_above = np.zeros(count)
    gain_above[children] = gains
    return np.asarray(_best_edges(parents, gain_above, tree_cost)[children])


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
