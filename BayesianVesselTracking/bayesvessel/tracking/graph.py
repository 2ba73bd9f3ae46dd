"""What a search found, as a graph of lumen: its forks and its loops are kept, and its false starts are not."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..model.polyline import unit
from .search import EXIT, Hypotheses

LEAST_LOOP_MM, LEAST_LOOP_RADII = 22.0, 11.0  # a shorter loop is one lumen followed twice; Willis's circle is about 70 mm
LEAST_BRANCH = 5.0  # the sum of scores that a branch needs: about three sure steps
AMPLE = 40.0  # a sum of scores beyond any doubt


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
        table[self.tails[order], np.arange(len(order)) - (np.cumsum(self.degrees) - self.degrees)[self.tails[order]]] = order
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
    for sweep in range(200):  # edges are numbered along their vessels, so a sweep each way carries far
        change = 0.0
        for place in range(count):
            edge, best = place if sweep % 2 else count - 1 - place, 0.0
            for slot in range(following.shape[1]):
                other = following[edge, slot]
                if other >= 0 and factors[edge, slot] * values[other] > best:
                    best, onward[edge] = factors[edge, slot] * values[other], other
            value = min(gains[edge] + best, most)
            change, values[edge] = max(change, value - values[edge]), value
        if change < 1e-3 and sweep:
            break
    return values, onward


def graph_of(found: Hypotheses) -> Graph:
    count = int(found.count[0])
    seen, states = found.seen[:count], found.states[:count]
    own = np.where(states["met"] >= 0, states["met"], np.arange(count))  # a hypothesis that merged is the one it met
    children = np.flatnonzero(states["parent"] >= 0)
    # A leap to a branch shows that it is there. The steps back along it show better where it begins.
    rank = 2 * (states["origin"] == EXIT) + (states["met"] >= 0) + 4 * (states["score"] < 0) * (states["met"] >= 0)
    children = children[np.argsort(rank[children], kind="stable")]
    pairs = np.c_[states["parent"][children], own[children]]
    loops = np.maximum(LEAST_LOOP_MM, LEAST_LOOP_RADII * seen["radius"][pairs].max(axis=1, initial=0))
    lengths = np.linalg.norm(seen["centre"][pairs[:, 0]] - seen["centre"][pairs[:, 1]], axis=1)
    pairs = pairs[_without_short_loops(pairs, lengths, loops, count)]
    graph = Graph.of(seen, states["score"], pairs[np.argsort(pairs.max(axis=1, initial=0), kind="stable")])
    for _ in range(2):  # a twig that goes may leave its stem a twig
        values = graph.best_ahead(graph.scores[graph.heads], most=AMPLE)[0]
        rivals = np.where(graph.following[np.arange(len(values)) ^ 1] >= 0, values[graph.following[np.arange(len(values)) ^ 1]], 0)
        is_twig = (values < LEAST_BRANCH) & ((rivals > values[:, None]).sum(axis=1) >= 2)
        graph = graph.with_edges(((values > 0) & ~is_twig).reshape(-1, 2).all(axis=1))[0]
    return graph


@kernel
def _without_short_loops(pairs: Array, lengths: Array, loops: Array, count: int) -> Array:
    """Which pairs to join, taken in order: not those whose nodes a short way joins already."""
    kept, first, links = np.zeros(len(pairs), np.bool_), np.full(count, -1), np.full(2 * len(pairs), -1)
    visited = np.full(count, -1)
    for pair in range(len(pairs)):
        start, goal = pairs[pair, 1], pairs[pair, 0]
        queue, kept[pair] = [(lengths[pair], start)], True
        while len(queue) and kept[pair]:
            distance, node = heapq.heappop(queue)
            kept[pair], edge = node != goal, first[node] if visited[node] != pair else -1
            visited[node] = pair
            while edge >= 0:
                if distance + lengths[edge >> 1] < loops[pair]:
                    heapq.heappush(queue, (distance + lengths[edge >> 1], pairs[edge >> 1, 1 - (edge & 1)]))
                edge = links[edge]
        for end in range(2 * kept[pair]):
            links[2 * pair + end], first[pairs[pair, end]] = first[pairs[pair, end]], 2 * pair + end
    return kept
