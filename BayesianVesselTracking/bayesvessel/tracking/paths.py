"""Paths in a graph that need no anatomy: the main way on, and the way through given points."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..model.arrays import Array, format_point
from ..model.polyline import unit
from .graph import Graph

LOOK_AHEAD_MM = 45.0  # the scale over which a branch's size decides whether it is the main one
KEPT_AT_TURN = ((-0.8, 0, 0.8), (0.1, 0.55, 1))  # by the turn's cosine, the share of that size which a branch keeps

DOUBLED_BACK = 2.0  # radii: a path that retraces more of itself at a point has left the way for that point
HAIRPIN = -0.5  # the cosine of a turn at a fork that no blood takes
NODE_SLACK_MM = 1.0  # nodes are about twice this apart
TURN_NODES = 5  # over which such a turn is judged


def main_ways(graph: Graph, radii: Array, lengths: Array) -> tuple[Array, Array]:
    """For each edge, the one that continues it as the wider, longer, straighter vessel, and the next best; or -1."""
    factors = np.exp(-lengths / LOOK_AHEAD_MM)[:, None] * np.interp(graph.turns, *KEPT_AT_TURN)
    at_forks = np.where(graph.degrees[graph.heads, None] > 2, factors, np.exp(-lengths / LOOK_AHEAD_MM)[:, None])
    sizes, onward = graph.best_ahead(lengths * radii**2, at_forks)
    others = np.where((graph.following >= 0) & (graph.following != onward[:, None]), sizes[graph.following], 0)
    return onward, np.where(others.any(axis=1), graph.following[np.arange(len(others)), others.argmax(axis=1)], -1)


def walk(graph: Graph, onward: Array, edge: int, most_mm: float = np.inf, taken: Array | None = None) -> Array:
    """The edges from this one on, short of any node that is `taken` or has been passed."""
    path, length, passed = [], 0.0, {int(graph.tails[edge]), *([] if taken is None else taken.tolist())}
    while edge >= 0 and length < most_mm and (head := int(graph.heads[edge])) not in passed:
        path.append(edge)
        passed.add(head)
        length, edge = length + graph.lengths[edge], int(onward[edge])
    return np.array(path, int)


def nearest_node(graph: Graph, point: Array, radius: float = 0.0) -> int:
    """The node in whose lumen the point lies, or which lies within `radius` of it; -1 if there is none."""
    distances = np.linalg.norm(graph.points - point, axis=1)
    node = int(np.argmin(distances)) if len(distances) else -1
    return node if node >= 0 and distances[node] < max(radius, graph.nodes["radius"][node]) + NODE_SLACK_MM else -1


def _ways_from(graph: Graph, vessels: Array) -> tuple[list[int], Array, Array]:
    """The node of each observation, and from each the cost to every node and the node before that one."""
    from scipy.sparse import csgraph, csr_array  # slow to import, and a plain click does without

    stops, beyond = [nearest_node(graph, vessel["centre"], vessel["radius"]) for vessel in vessels], len(graph.nodes)
    stops = [beyond + number if stop < 0 else stop for number, stop in enumerate(stops)]
    costs = graph.lengths * (1 + np.maximum(-graph.scores[graph.heads], 0) + np.maximum(-graph.scores[graph.tails], 0))
    ends = np.array([graph.tails, graph.heads], np.int32)  # all that Slicer's SciPy takes
    matrix = csr_array((costs, tuple(ends)), (beyond + len(stops),) * 2)
    distances, previous = csgraph.dijkstra(matrix, indices=stops, return_predecessors=True)
    return stops, distances, previous


def are_joined(graph: Graph, vessels: Array) -> bool:
    stops, distances, _ = _ways_from(graph, vessels)
    return bool(np.isfinite(distances[0, stops]).all())


def path_through(graph: Graph, vessels: Array) -> tuple[list[int], Array]:
    """The order of these observations along one path, with the first before the last, and that path's nodes."""
    stops, distances, previous = _ways_from(graph, vessels)
    for number in np.flatnonzero(np.isinf(distances[0, stops])):
        raise InputError(
            f"No path through the lumen joins {format_point(vessels['centre'][0])} and "
            f"{format_point(vessels['centre'][number])}. They are in different vessels, or the vessel is occluded "
            "between them. If it is open, add a via point where it is hard to see."
        )
    between = distances[:, stops]
    order = np.argsort(between[between.max(axis=1).argmax()], kind="stable").tolist()
    order = order if order.index(0) < order.index(len(stops) - 1) else order[::-1]
    nodes = [stops[order[-1]]]
    for number in order[-2::-1]:
        while nodes[-1] != stops[number]:
            nodes.append(int(previous[number, nodes[-1]]))
        nodes = _without_retracing(graph, nodes, vessels["centre"][order[order.index(number) + 1]])
    path = np.array(nodes[::-1])
    if len(path) < 2:
        raise InputError(
            f"The point {format_point(vessels['centre'][-1])} is at the seed. Put it farther along the vessel."
        )
    for turn in np.flatnonzero(graph.degrees[path] > 2) if len(order) > 2 else ():
        before, at, after = graph.points[path[np.clip(turn + np.array([-TURN_NODES, 0, TURN_NODES]), 0, len(path) - 1)]]
        if unit(at - before) @ unit(after - at) < HAIRPIN:
            raise InputError(f"The points are not on one path: it would turn back at the fork at {format_point(at)}.")
    return order, path


def _without_retracing(graph: Graph, nodes: list[int], point: Array) -> list[int]:
    first = next((place for place, node in enumerate(nodes) if nodes.count(node) > 1), None)
    if first is None:
        return nodes
    if np.linalg.norm(graph.points[nodes[first]] - point) > DOUBLED_BACK * graph.nodes["radius"][nodes[first]]:
        raise InputError(f"The points are not on one path: {format_point(point)} is on another branch.")
    return nodes[:first] + nodes[len(nodes) - 1 - nodes[::-1].index(nodes[first]) :]
