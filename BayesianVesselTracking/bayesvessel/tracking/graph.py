"""A graph of lumen, and the best paths in it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..model.polyline import unit

MOST_SWEEPS, SETTLED = 200, 1e-3


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges are directed, and edge `e ^ 1` is edge `e` backwards."""

    nodes: Array  # records with at least a centre and a radius
    scores: Array  # for each node
    heads: Array  # for each edge, the node that it leads to

    @classmethod
    def of(cls, nodes: Array, scores: Array, pairs: Array) -> Graph:
        return cls(nodes, scores, np.array(pairs, np.int64).reshape(-1, 2)[:, ::-1].ravel())

    @cached_property
    def tails(self) -> Array:
        return self.heads.reshape(-1, 2)[:, ::-1].ravel()

    @cached_property
    def points(self) -> Array:
        return np.ascontiguousarray(self.nodes["centre"])

    @cached_property
    def lengths(self) -> Array:
        return np.maximum(np.linalg.norm(self.points[self.heads] - self.points[self.tails], axis=1), 1e-6)

    @cached_property
    def headings(self) -> Array:
        return unit(self.points[self.heads] - self.points[self.tails])

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.tails, minlength=len(self.nodes))

    @cached_property
    def leaving(self) -> Array:
        """(nodes, most): the edges that leave each node, filled with -1."""
        order = np.argsort(self.tails, kind="stable")
        table = np.full((len(self.nodes), max(self.degrees.max(initial=0), 2)), -1)
        table[
            self.tails[order], np.arange(len(order)) - (np.cumsum(self.degrees) - self.degrees)[self.tails[order]]
        ] = order
        return table

    @cached_property
    def following(self) -> Array:
        """(edges, most): the edges that can come after each, filled with -1."""
        table = self.leaving[self.heads]
        return np.where(table == (np.arange(len(table)) ^ 1)[:, None], -1, table)

    @cached_property
    def turns(self) -> Array:
        """The cosine of the turn into each of `following`."""
        return np.asarray(np.einsum("ei,efi->ef", self.headings, self.headings[self.following]))

    def best_ahead(self, gains: Array, factors: Array | float = 1.0, most: float = np.inf) -> tuple[Array, Array]:
        """For each edge, the greatest sum of gains on a path that starts with it, and that path's next edge or -1.

        At each turn into one of `following`, what lies beyond counts by its factor. Sums stop at `most`, since
        a path may go round a loop.
        """
        factors = np.array(np.broadcast_to(factors, self.following.shape), float)
        values, onward = _best_ahead(self.following, np.array(gains, float), factors, float(most))
        return values, onward

    def nodes_of(self, path: Array) -> Array:
        """Of a path of edges."""
        return np.r_[self.tails[path[:1]], self.heads[path]]

    def with_edges(self, kept: Array) -> tuple[Graph, Array]:
        """The graph of these pairs of edges, and the old number of each of its nodes."""
        used, pairs = np.unique(self.tails.reshape(-1, 2)[kept], return_inverse=True)
        return Graph.of(self.nodes[used], self.scores[used], pairs), used


@kernel
def _best_ahead(following: Array, gains: Array, factors: Array, most: float) -> tuple[Array, Array]:
    count = len(gains)
    values, onward = np.empty(count), np.empty(count, np.int64)
    for edge in range(count):
        values[edge], onward[edge] = gains[edge], -1
    for sweep in range(MOST_SWEEPS):  # edges are numbered along their vessels, so a sweep each way carries far
        change = 0.0
        for place in range(count):
            edge, best = place if sweep % 2 else count - 1 - place, 0.0
            for slot in range(following.shape[1]):
                other = following[edge, slot]
                if other >= 0 and factors[edge, slot] * values[other] > best:
                    best, onward[edge] = factors[edge, slot] * values[other], other
            value = min(gains[edge] + best, most)
            change, values[edge] = max(change, value - values[edge]), value
        if change < SETTLED and sweep:
            break
    return values, onward
