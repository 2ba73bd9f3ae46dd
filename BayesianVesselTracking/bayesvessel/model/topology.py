"""Questions about trees given as an array of parents, with -1 at roots."""

import numpy as np

from .arrays import Array


def parents_or_self(parents: Array) -> Array:
    return np.where(parents < 0, np.arange(len(parents)), parents)


def edge_lengths(points: Array, parents: Array) -> Array:
    return np.linalg.norm(points - points[parents_or_self(parents)], axis=1)


def child_counts(parents: Array) -> Array:
    return np.bincount(parents[parents >= 0], minlength=len(parents))


def degrees(parents: Array) -> Array:
    return child_counts(parents) + (parents >= 0)


def roots_of(parents: Array) -> Array:
    roots = parents_or_self(parents)
    for _ in range(len(parents).bit_length()):
        roots = roots[roots]
    return roots


def path_between(parents: Array, first: int, last: int) -> Array:
    """The vertices from one to another of the same tree. Parents must come before their children."""
    up, down = [first], [last]
    while up[-1] != down[-1]:
        later = up if up[-1] > down[-1] else down
        later.append(parents[later[-1]])
    return np.array(up + down[-2::-1])


def branches(parents: Array) -> list[Array]:
    """The vertices of each stretch from a root or fork to the next fork or end. Parents must come first."""
    counts = child_counts(parents)
    stretches: list[list[int]] = []
    stretch_of: dict[int, list[int]] = {}
    for vertex, parent in enumerate(parents.tolist()):
        if parent < 0:
            continue
        if counts[parent] == 1 and parent in stretch_of:
            stretch = stretch_of[parent]
        else:
            stretches.append(stretch := [parent])
        stretch.append(vertex)
        stretch_of[vertex] = stretch
    return [np.array(stretch) for stretch in stretches]


def subset(parents: Array, kept: Array) -> Array:
    """The parents among the vertices `kept` (indices, in their new order). Orphans become roots."""
    renumbered = np.full(len(parents) + 1, -1)
    renumbered[kept] = np.arange(len(kept))
    return renumbered[parents[kept]]


def hung_from(roots: Array, links: Array, count: int) -> tuple[Array, Array]:
    """The vertices that undirected `links` join to `roots`, depth first, and their parents among those."""
    from scipy import sparse  # slow to import

    ends = np.concatenate([links, np.column_stack([np.full(len(roots), count), roots])]).astype(np.int32)
    graph = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(count + 1, count + 1))
    order, before = sparse.csgraph.depth_first_order(graph, count, directed=False)
    return order[1:], subset(np.where(before[:count] == count, -1, np.maximum(before[:count], -1)), order[1:])


def links_of(parents: Array) -> Array:
    """Rows of child and parent."""
    children = np.flatnonzero(parents >= 0)
    return np.column_stack([children, parents[children]])


def best_of_each(groups: Array, scores: Array) -> Array:
    """The index of the highest score in each group."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]
