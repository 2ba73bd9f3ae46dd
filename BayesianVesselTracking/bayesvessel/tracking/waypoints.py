"""One path through given points, whatever their order.

Hypotheses grow from all points at once. Where those of two points meet, the two are neighbours on the vessel.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..model.arrays import Array, format_point
from ..model.polyline import unit
from .hypotheses import MERGED, headings_of
from .seed import Start
from .tree import Tree


class Link(NamedTuple):
    cost: float
    path: list[int]  # nodes, from a root of one point to a root of the other


def chain(tree: Tree, starts: list[Start]) -> tuple[list[int], list[int]]:
    """The points in their order along the vessel, and the nodes from the first to the last."""
    links = _links(tree, starts)
    group = list(range(len(starts)))
    neighbours: list[dict[int, list[int]]] = [{} for _ in starts]
    for (a, b), link in sorted(links.items(), key=lambda item: item[1].cost):
        if group[a] != group[b]:
            group = [group[a] if member == group[b] else member for member in group]
            neighbours[a][b], neighbours[b][a] = link.path, link.path[::-1]
    for point, start in enumerate(starts):
        if group[point] != group[0]:
            raise InputError(
                f"No path through the lumen joins {format_point(starts[0].centre)} and {format_point(start.centre)}. "
                "They are in different vessels, or the vessel is occluded between them. "
                "If it is open, add a via point where it is hard to see."
            )
        ways = [leaving(tree, path) for path in neighbours[point].values()]
        if len(ways) > 2 or (len(ways) == 2 and ways[0] @ ways[1] > 0.5):
            raise InputError(f"The points are not on one path: {format_point(start.centre)} is on another branch.")
    order = [next(point for point, near in enumerate(neighbours) if len(near) < 2)]
    nodes: list[int] = []
    while onward := [point for point in neighbours[order[-1]] if point not in order]:
        nodes += neighbours[order[-1]][onward[0]][bool(nodes) :]
        order.append(onward[0])
    return order, nodes


def leaving(tree: Tree, path: list[int]) -> Array:
    return unit(tree.points[path[:4][-1]] - tree.points[path[0]])


def free_root(tree: Tree, point: int, path: list[int]) -> int:
    """The root at `point` that heads away from `path`."""
    return 2 * point + int(np.argmin(headings_of(tree.nodes[2 * point : 2 * point + 2]) @ leaving(tree, path)))


def _links(tree: Tree, starts: list[Start]) -> dict[tuple[int, int], Link]:
    nodes = tree.nodes
    point_of, headings = nodes["root"] // 2, headings_of(nodes)
    head_on = (headings * headings[nodes["met"]]).sum(axis=1) < 0
    meetings = [(int(n), int(nodes["met"][n])) for n in np.flatnonzero((nodes["fate"] == MERGED) & head_on)]
    for point, start in enumerate(starts):  # a point whose own hypotheses went astray may still be passed
        passing = (nodes["fate"] >= MERGED) & (np.linalg.norm(tree.points - start.centre, axis=1) < start.radius)
        meetings += [(int(n), 2 * point) for n in np.flatnonzero(passing)]
    links: dict[tuple[int, int], Link] = {}
    for one, other in meetings:
        if point_of[one] == point_of[other]:
            continue
        one, other = sorted((one, other), key=lambda n: point_of[n])
        path = tree.from_root(one) + tree.from_root(other)[::-1]
        lengths, pair = nodes["length"][[one, other]], (int(point_of[one]), int(point_of[other]))
        cost = float(np.maximum(-nodes["gain"][path], 0).sum() + 0.05 * lengths.sum())
        if pair not in links or cost < links[pair].cost:
            # The two nodes that met lie side by side, and keeping either could put a step backwards in the path.
            links[pair] = Link(cost, [n for n in path if n not in (one, other) or nodes["parent"][n] < 0])
    return links
