"""What a search found, as a graph of lumen: its forks and its loops are kept, and its false starts are not."""

from __future__ import annotations

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..model.polyline import unit
from .search import Hypotheses

LEAST_LOOP_MM, LEAST_LOOP_RADII = (
    22.0,
    11.0,
)  # a shorter loop is one lumen followed twice; Willis's circle is about 70 mm
LEAST_BRANCH = 5.0  # the sum of scores that a branch needs: about three sure steps
IN_LINE, CLEAR_LOSS = 0.8, 2.0  # a cosine; log odds
RUNG_EDGES, RUNG_GAP_MM = (
    8,
    3.5,
)  # the most edges of a link between touching vessels; what it may span beside their lumens
AMPLE = 40.0  # a sum of scores beyond any doubt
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


def graph_of(found: Hypotheses) -> tuple[Graph, Array]:
    """The graph, and the hypothesis that each of its nodes is."""
    count = int(found.counts[0])
    seen, states, numbers = found.seen[:count], found.states[:count], np.arange(count)
    own = np.where(states["met"] >= 0, states["met"], numbers)  # a hypothesis that merged is the one it met
    children = np.flatnonzero(states["parent"] >= 0)
    parents, merged = states["parent"][children], states["met"][children] >= 0
    # Through a hard stretch a vessel may meet its own continuation. To join another from the side, it must be clear.
    way = unit(seen["centre"][children] - seen["centre"][parents])
    head_on = np.abs((way * seen["tangent"][own[children]]).sum(axis=1)) > IN_LINE
    children = children[~merged | head_on | (states["loss"][parents] < CLEAR_LOSS)]
    children = children[np.argsort((states["met"] >= 0)[children] * (1 + states["loss"][children]), kind="stable")]
    pairs = np.c_[states["parent"][children], own[children]]
    loops = np.maximum(LEAST_LOOP_MM, LEAST_LOOP_RADII * seen["radius"][pairs].max(axis=1, initial=0))
    lengths = np.linalg.norm(seen["centre"][pairs[:, 0]] - seen["centre"][pairs[:, 1]], axis=1)
    pairs = pairs[_without_short_loops(pairs, lengths, loops, count)]
    graph = Graph.of(seen, states["score"], pairs[np.argsort(pairs.max(axis=1, initial=0), kind="stable")])
    for rule in (_are_founded, _are_no_rungs, _are_founded):
        graph, used = graph.with_edges((kept := rule(graph))[::2] & kept[1::2])
        numbers = numbers[used]
    return graph, numbers


def _are_founded(graph: Graph) -> Array:
    """For each edge, whether enough lies ahead of it: something at the end of a vessel, and more for a branch."""
    values, backwards = graph.best_ahead(graph.scores[graph.heads], most=AMPLE)[0], np.arange(len(graph.heads)) ^ 1
    rivals = np.where(graph.following[backwards] >= 0, values[graph.following[backwards]], 0)
    is_twig = (values < LEAST_BRANCH) & ((rivals > values[:, None]).sum(axis=1) >= 2)
    return np.asarray((values > 0) & ~is_twig & (values + values[backwards] > LEAST_BRANCH))


def _are_no_rungs(graph: Graph) -> Array:
    """Where two vessels touch, the search may step from one into the other. Such a link is no longer than the two
    are wide, and lies across both. For each edge, whether it is none."""
    kept, nodes = np.ones(len(graph.heads), bool), graph.nodes
    onward = np.where(graph.degrees[graph.heads] == 2, graph.following.max(axis=1, initial=-1), -1)
    first = np.flatnonzero(graph.degrees[graph.tails] > 2)
    chains = [first]
    for _ in range(RUNG_EDGES - 1):
        chains.append(np.where(onward[chains[-1]] < 0, chains[-1], onward[chains[-1]]))
    start, stop = graph.tails[first], graph.heads[chains[-1]]
    span = graph.points[stop] - graph.points[start]
    is_rung = (graph.degrees[stop] > 2) & (
        np.linalg.norm(span, axis=1) < nodes["radius"][start] + nodes["radius"][stop] + RUNG_GAP_MM
    )
    for end, edges in ((start, first), (stop, chains[-1] ^ 1)):
        # The vessel itself runs through the fork, by the two edges that are most in line with its axis.
        along = np.where(
            graph.leaving[end] >= 0,
            np.einsum("nei,ni->ne", graph.headings[graph.leaving[end]], nodes["tangent"][end]),
            0,
        )
        along[graph.leaving[end] == edges[:, None]] = 0
        across = np.abs((unit(span) * nodes["tangent"][end]).sum(axis=1))
        is_rung &= np.minimum(along.max(axis=1, initial=0), -along.min(axis=1, initial=0)) > across
    kept[np.array(chains)[:, is_rung]] = False
    return kept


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
