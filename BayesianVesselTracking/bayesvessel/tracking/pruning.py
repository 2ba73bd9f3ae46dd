"""What a search found, as a graph: its forks and its loops are kept, and its false starts and short cuts are not."""

from __future__ import annotations

import heapq

import numpy as np
from scipy.spatial import KDTree

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..model.polyline import unit
from .graph import Graph
from .prior import MOST_FOR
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
LONGEST_COIL_MM = 70.0
SMOOTH_ANGLE, DOUBT_ANGLE = (
    0.35,
    0.4,
)  # radians: an edge less askew is no fault; a score of nothing is as bad as this much
LIKE_WIDTH = 0.6  # the least ratio of two radii in one vessel. A communicating artery is less of a carotid
END_GAP_MM, NEAREST = 1.0, 10  # what may lie between an end and its continuation; among how many nodes that is sought
ONE_LUMEN = 1.45  # radii
ONE_WIDTH = 0.75  # and in a ring that is one artery throughout
BEHIND = -0.4  # a cosine
LIKE_BRIGHTNESS = 0.15  # an end that is dimmer than this is a vein's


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
    pairs = pairs[leave_loops_open(seen, pairs, loops, 0.0)]
    graph = Graph.of(seen, states["score"], pairs[np.argsort(pairs.max(axis=1, initial=0), kind="stable")])
    graph, numbers = _keeping(graph, numbers, _are_founded(graph))
    graph = _with_ends_joined(graph)
    pairs = numbers[graph.tails.reshape(-1, 2)]
    graph, numbers = _keeping(
        graph, numbers, _are_no_short_cuts(graph, (states["parent"][pairs] == pairs[:, ::-1]).any(axis=1))
    )
    for rule in (_are_founded, _are_no_rungs, _are_founded):
        graph, numbers = _keeping(graph, numbers, rule(graph))
    return graph, numbers


def _keeping(graph: Graph, numbers: Array, kept: Array) -> tuple[Graph, Array]:
    graph, used = graph.with_edges(kept[::2] & kept[1::2])
    return graph, numbers[used]


def _with_ends_joined(graph: Graph) -> Graph:
    """In a tight bend two paths can slip past each other. An open end goes on in a like lumen that it touches."""
    nodes, last = (
        graph.nodes,
        np.flatnonzero((graph.degrees == 1)[graph.heads] & (graph.nodes["dead_end"][graph.heads] < 0.5)),
    )
    if not len(graph.heads):
        return graph
    ends = graph.heads[last]
    distances, others = KDTree(graph.points).query(graph.points[ends], k=range(2, NEAREST + 2))
    others = np.minimum(others, len(nodes) - 1)
    own, other = nodes["radius"][ends, None], nodes["radius"][others]
    is_ahead = (
        np.einsum("nki,ni->nk", unit(graph.points[others] - graph.points[ends, None]), graph.headings[last]) > BEHIND
    )
    fits = (
        is_ahead
        & (distances < own + other + END_GAP_MM)
        & (np.minimum(own, other) > LIKE_WIDTH * np.maximum(own, other))
    )
    fits &= nodes["brightness"][others] - nodes["brightness"][ends, None] < LIKE_BRIGHTNESS
    chosen = np.argmin(np.where(fits, distances - own * (graph.degrees[others] == 1), np.inf), axis=1)
    pairs = np.r_[graph.tails.reshape(-1, 2), np.c_[ends, others[np.arange(len(ends)), chosen]][fits.any(axis=1)]]
    # Two paths may also cross without meeting. Centres this near are in one lumen, wherever the paths go on to.
    distances, others = KDTree(graph.points).query(graph.points, k=range(2, NEAREST))
    others = np.minimum(others, len(nodes) - 1)
    own, other = nodes["radius"][:, None], nodes["radius"][others]
    one, place = np.nonzero((distances < ONE_LUMEN * own) & (other <= own) & (other > LIKE_WIDTH * own))
    pairs = np.r_[pairs, np.c_[one, others[one, place]][np.argsort(distances[one, place] / own[one, 0], kind="stable")]]
    loops = np.where(np.arange(len(pairs)) < len(graph.tails) // 2, 0.0, LEAST_LOOP_MM)
    return Graph.of(graph.nodes, graph.scores, pairs[leave_loops_open(graph.nodes, pairs, loops, 0.0)])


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
    reach = nodes["radius"][start] + nodes["radius"][stop] + RUNG_GAP_MM
    is_rung = (graph.degrees[stop] > 2) & (np.linalg.norm(span, axis=1) < reach) & (start < stop)
    for end, edges in ((start, first), (stop, chains[-1] ^ 1)):
        # The vessel itself runs through the fork, by the two edges that are most in line with its axis.
        along = np.einsum("nei,ni->ne", graph.headings[graph.leaving[end]], nodes["tangent"][end])
        along[(graph.leaving[end] < 0) | (graph.leaving[end] == edges[:, None])] = 0
        own = np.abs((unit(span) * nodes["tangent"][end]).sum(axis=1))
        is_rung &= (np.minimum(along.max(axis=1, initial=0), -along.min(axis=1, initial=0)) > IN_LINE) & (own < IN_LINE)
    kept[np.array(chains)[:, is_rung]] = False
    return kept


def _are_no_short_cuts(graph: Graph, is_step: Array) -> Array:
    """No artery runs in a small ring of one width. Each such ring is opened where it is least like a vessel:
    where the scan bears it out least, and where it crosses the axes of the lumen at its ends."""
    pairs, nodes = graph.tails.reshape(-1, 2), graph.nodes
    in_line = np.abs(np.einsum("npi,ni->np", nodes["tangent"][pairs], graph.headings[::2])).min(axis=1, initial=1)
    faults = np.arccos(in_line.clip(0, 1)) + DOUBT_ANGLE * (
        1 - graph.scores[pairs].min(axis=1, initial=MOST_FOR) / MOST_FOR
    )
    faults += SMOOTH_ANGLE * ~is_step  # no path took it: two only met there
    order, kept = np.argsort(faults, kind="stable"), np.ones(len(pairs), bool)
    kept[order] = leave_loops_open(nodes, pairs[order], LONGEST_COIL_MM * (faults[order] > SMOOTH_ANGLE), ONE_WIDTH)
    return np.repeat(kept, 2)


def leave_loops_open(nodes: Array, pairs: Array, loops: Array, least_share: float) -> Array:
    """Which pairs to join, taken in order: not those that would close a loop shorter than theirs in `loops`, of
    which all is at least this share as wide as they are."""
    lengths = np.linalg.norm(nodes["centre"][pairs[:, 0]] - nodes["centre"][pairs[:, 1]], axis=1)
    widths = nodes["radius"][pairs].mean(axis=1)
    return np.asarray(
        _without_short_loops(np.ascontiguousarray(pairs), lengths, loops, widths, least_share, len(nodes))
    )


@kernel
def _without_short_loops(
    pairs: Array, lengths: Array, loops: Array, widths: Array, least_share: float, count: int
) -> Array:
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
                if distance + lengths[edge >> 1] < loops[pair] and widths[edge >> 1] >= least_share * widths[pair]:
                    heapq.heappush(queue, (distance + lengths[edge >> 1], pairs[edge >> 1, 1 - (edge & 1)]))
                edge = links[edge]
        for end in range(2 * kept[pair]):
            links[2 * pair + end], first[pairs[pair, end]] = first[pairs[pair, end]], 2 * pair + end
    return kept
