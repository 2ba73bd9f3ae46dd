"""Links that the search did not make, but that an artery may take: across a gap, or where two limbs touch."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..model.arrays import Array
from ..model.polyline import unit
from ..tracking.graph import Graph
from ..tracking.pruning import LEAST_LOOP_MM, leave_loops_open

LONGEST_MM = 24.0
# A bridge's cost is its length over this, plus how far it turns at both ends, plus the change of width.
# These only set how many bridges the anatomical model is offered. It judges them itself.
COST_MM, MOST_COST, FROM_THE_SIDE = 11.0, 2.7, 0.7
NEAR_NODES, NEAR_ENDS, TOUCHING_NODES, PER_END = 40, 6, 8, 2
LEAST_RADIUS_MM = 0.6
TOUCHING_GAP_MM, IN_LINE = 1.0, 0.7


def with_bridges(graph: Graph, open_ends: Array) -> Graph:
    """The same nodes and edges, then the bridges. None starts where the scan or the search merely ends."""
    if len(graph.nodes) <= TOUCHING_NODES:
        return graph
    tree = KDTree(graph.points)
    offers = _from_ends(graph, tree, open_ends), _touching(graph, tree)
    pairs, costs = (np.concatenate(each) for each in zip(*offers, strict=True))
    pairs = pairs[np.argsort(costs, kind="stable")]
    loops = LEAST_LOOP_MM + 2 * np.linalg.norm(graph.points[pairs[:, 0]] - graph.points[pairs[:, 1]], axis=1)
    pairs, loops = np.r_[graph.tails.reshape(-1, 2), pairs], np.r_[np.zeros(len(graph.heads) // 2), loops]
    return Graph.of(graph.nodes, graph.scores, pairs[leave_loops_open(graph.nodes, pairs, loops, 0.0)])


def _from_ends(graph: Graph, tree: KDTree, open_ends: Array) -> tuple[Array, Array]:
    last, points, radii = np.flatnonzero(graph.degrees[graph.heads] == 1), graph.points, graph.nodes["radius"]
    ends, before = graph.heads[last], graph.following[last ^ 1].max(axis=1, initial=-1)
    if not len(ends):
        return np.zeros((0, 2), int), np.zeros(0)
    outward = np.zeros_like(points)
    outward[ends] = unit(graph.headings[last] - np.where(before[:, None] < 0, 0, graph.headings[before]))
    own = ends[(radii[ends] > LEAST_RADIUS_MM) & ~open_ends[ends]]
    others = np.c_[
        tree.query(points[own], range(1, min(NEAR_NODES, len(points)) + 1))[1],
        ends[KDTree(points[ends]).query(points[own], range(1, min(NEAR_ENDS, len(ends)) + 1))[1]],
    ]
    spans = points[others] - points[own, None]
    lengths, ways = np.linalg.norm(spans, axis=2), unit(spans)
    arrival = np.where(graph.degrees[others] == 1, 1 + np.einsum("nki,nki->nk", ways, outward[others]), FROM_THE_SIDE)
    costs = lengths / COST_MM + 1 - np.einsum("nki,ni->nk", ways, outward[own]) + arrival
    costs += abs(np.log(radii[others] / radii[own, None])) / 2
    # Its own vessel lies behind it.
    costs[(lengths > LONGEST_MM) | (np.einsum("nki,ni->nk", ways, outward[own]) <= 0)] = np.inf
    rows, pairs, chosen = np.arange(len(own)), [], []
    for _ in range(PER_END):
        best = costs.argmin(axis=1)
        pairs.append(np.c_[own, others[rows, best]])
        chosen.append(costs[rows, best])
        costs[np.linalg.norm(spans - spans[rows, best, None], axis=2) < COST_MM / 2] = np.inf
    is_cheap = np.concatenate(chosen) < MOST_COST
    return np.concatenate(pairs)[is_cheap], np.concatenate(chosen)[is_cheap]


def _touching(graph: Graph, tree: KDTree) -> tuple[Array, Array]:
    """Nodes that lie on each other's axis, as if one step apart."""
    lengths, others = tree.query(graph.points, range(2, TOUCHING_NODES + 1))
    radii, tangents = graph.nodes["radius"], graph.nodes["tangent"]
    ways = unit(graph.points[others] - graph.points[:, None])
    in_line = np.minimum(abs((ways * tangents[:, None]).sum(axis=2)), abs((ways * tangents[others]).sum(axis=2)))
    fits = (lengths < 2 * np.minimum(radii[others], radii[:, None]) + TOUCHING_GAP_MM) & (in_line > IN_LINE)
    fits &= ~(graph.heads[graph.leaving][:, None] == others[..., None]).any(axis=2)
    own, place = np.nonzero(fits & (others > np.arange(len(others))[:, None]))
    return np.c_[own, others[own, place]], lengths[own, place] / COST_MM + 2 * (1 - in_line[own, place])
