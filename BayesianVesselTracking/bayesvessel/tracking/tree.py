"""Choosing paths through the tree of hypotheses."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Array
from ..kernels import kernel
from ..polyline import unit
from .search import AT_EDGE, AT_LIMIT, GROWN, TOO_WIDE, headings_of, positions_of

HORIZON = 35.0  # calibres; evidence farther on counts less, so that length alone does not win a fork
LEAST_BRANCH = 4.0  # log odds that a branch must gather to be worth offering


@kernel
def _look_ahead(nodes: Array, calibre: float, promise: Array, best_child: Array) -> None:
    """Each node's discounted evidence from itself onward, along its best continuation."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.fate < GROWN:
            continue
        if node.fate in (AT_EDGE, AT_LIMIT, TOO_WIDE) and node.debt < 2:
            promise[index] = 1.2 * HORIZON / (1 + node.debt)  # the vessel goes on, though we do not
        promise[index] += node.gain * (min(node.radius / calibre, 1.3) if node.gain > 0 else 1.0)
        if node.parent >= 0:
            parent = earlier = nodes[node.parent]
            for _ in range(5):
                earlier = nodes[earlier.parent] if earlier.parent >= 0 else earlier
            reversal = max(0.3 - node.dx * earlier.dx - node.dy * earlier.dy - node.dz * earlier.dz, 0.0)
            worth = promise[index] * math.exp(-(node.length - parent.length) / (HORIZON * calibre) - 0.1 * reversal)
            if worth > promise[node.parent]:
                promise[node.parent], best_child[node.parent] = worth, index


class Tree:
    def __init__(self, nodes: Array, calibre: float) -> None:
        self.nodes, self.calibre = nodes, calibre
        self.points = positions_of(nodes)
        self.promise, self.best_child = np.zeros(len(nodes)), np.full(len(nodes), -1, np.int64)
        _look_ahead(nodes, calibre, self.promise, self.best_child)

    def onward(self, index: int) -> list[int]:
        """The best path from a node to its end."""
        path = [index]
        while (index := int(self.best_child[index])) >= 0:
            path.append(index)
        return path

    def from_root(self, index: int) -> list[int]:
        path, parents = [index], self.nodes["parent"]
        while (index := int(parents[index])) >= 0:
            path.append(index)
        return path[::-1]

    def forks(self, path: list[int]) -> list[tuple[int, list[int], float]]:
        """Branches off an outward path: the place in it, the branch's nodes, and the odds against the path's own."""
        nodes, place = self.nodes, {node: at for at, node in enumerate(path)}
        leaving = np.isin(nodes["parent"], path[:-1]) & (self.promise > LEAST_BRANCH)
        leaving[path] = False
        taken, found = self.points[path], []
        for first in sorted(np.flatnonzero(leaving), key=lambda n: -self.promise[n]):
            at, branch = place[int(nodes["parent"][first])], self.onward(int(first))
            gaps = np.linalg.norm(self.points[branch][:, None] - taken, axis=2).min(axis=1)
            apart = np.array(branch)[gaps > 1.5 * self.calibre]
            if nodes["gain"][apart].sum() < LEAST_BRANCH:
                continue
            incoming = headings_of(nodes[path[max(at - 5, 0) : at + 1]]).mean(axis=0)
            if unit(headings_of(nodes[apart[:12]]).mean(axis=0)) @ unit(incoming) < -0.3:
                continue  # it turns back: a sibling of the vessel we came by, not a continuation
            taken = np.r_[taken, self.points[branch]]
            found.append((at, branch, float(min(self.promise[first] / self.promise[path[at + 1]], 1.0) ** 3)))
        return found
