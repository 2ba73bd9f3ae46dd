"""Named arteries as paths in a graph, each from junction to junction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, INTERNAL, MIDDLE, PARTS_OF, VERTEBRAL, Part
from ..model.polyline import arc_length, nearest_index
from ..tracking.graph import Graph
from .labels import Labels
from .trees import Branch, trees_of

CAROTID = "carotid"  # the common and the internal carotid, which are followed as one
FAMILIES = {CAROTID: PARTS_OF[COMMON] + PARTS_OF[INTERNAL]} | {
    kind: parts for kind, parts in PARTS_OF.items() if kind not in (COMMON, INTERNAL)
}
LONGEST_MM = {  # further on, an artery's branches are too alike to tell apart
    "subclavian": 120.0,
    EXTERNAL: 80.0,
    "middle cerebral": 35.0,
    "anterior cerebral": 32.0,
    "posterior cerebral": 40.0,
}
RUN_THROUGH = (CAROTID, VERTEBRAL, "basilar", MIDDLE)  # these have no loose end unless something is wrong
LONGEST_SPLICE_MM = 30.0  # a little over one vertebra, or the widest band of streaks
LONGEST_PLAQUE_MM = 45.0  # so much of a carotid may be hidden
MOST_OVERLAP_MM = 15.0  # of two stretches that are spliced: a bend may bring their ends side by side
SHORTEST_IN_SKULL_MM = 48.0  # from the canal to the terminus, which is about 80 mm
LEAST_FILLING_MM = 40.0  # of a carotid beyond a gap: more than a styloid process
LEAST_OWN_EVIDENCE = 3.0  # of one artery in a tree. The stump of a middle cerebral needs none, and must not be lost
LEAST_SHARE = 0.01  # no part is ruled out at any one place
SIDES_APART_MM = 18.0  # arteries of the neck that lie nearer than this are of one side


@dataclass(frozen=True, eq=False)
class Route:
    family: str
    nodes: Array  # of the graph, downstream. Two in a row need not be joined: a gap may have been bridged
    parts: Array  # for each node
    evidence: float
    probability: float
    right: float  # the log odds that it is on the patient's right
    side: str = ""

    def rows_of(self, kind: str) -> slice:
        """The nodes of one of its arteries, with the junction at which that starts."""
        rows = np.flatnonzero(np.isin(self.parts, PARTS_OF[kind]))
        return slice(max(rows[0] - 1, 0), rows[-1] + 1) if len(rows) else slice(0, 0)

    def holds(self, kind: str) -> bool:
        return bool(((self.parts >= PARTS_OF[kind][0]) & (self.parts <= PARTS_OF[kind][-1])).any())

    def ends_in_neck(self, graph: Graph) -> bool:
        """Whether it is a carotid whose lumen goes no further than the neck."""
        return bool(self.family == CAROTID and self.parts[-1] <= Part.NECK and graph.degrees[self.nodes[-1]] <= 1)


def routes_of(graph: Graph, labels: Labels, is_barred: Array, first_bridge: int) -> list[Route]:
    """All stretches that look like a named artery, those of the best founded tree first."""
    routes = list[Route]()
    for tree in trees_of(graph, labels, is_barred, first_bridge):
        arteries: dict[int, list[Branch]] = {}
        tree = _without_false_siphon(graph, labels, tree)
        for number, branch in enumerate(tree):
            goes_on = branch.feeder >= 0 and branch.kind == INTERNAL
            arteries[number] = [*(arteries.pop(branch.feeder) if goes_on else []), branch]
        for branches in arteries.values():
            route, is_stump = _route(graph, labels, branches), branches[0].kind == MIDDLE and branches[0].feeder >= 0
            routes += [route] * (route.evidence > (0 if is_stump else LEAST_OWN_EVIDENCE))
    return routes


def _without_false_siphon(graph: Graph, labels: Labels, tree: list[Branch]) -> list[Branch]:
    """Where the internal carotid is shut, the bends of the external can pass for a siphon, but a very short one."""
    for number, branch in enumerate(tree):
        if branch.kind == INTERNAL and branch.feeder >= 0:
            parts = _parts_along(graph, labels, branch)
            in_skull = parts >= Part.PETROUS
            if parts[-1] == Part.SUPRACLINOID and graph.lengths[branch.edges[in_skull]].sum() < SHORTEST_IN_SKULL_MM:
                rest = [one for one in tree[number + 1 :] if one.feeder != number]
                return [*tree[:number], branch._replace(edges=branch.edges[~in_skull], is_whole=False), *rest]
    return tree


def spliced(routes: list[Route], points: Array, may_cross: Callable[[Array, int], bool]) -> list[Route]:
    """An artery that was lost for a stretch and found again is one route. `may_cross` takes two nodes and a part."""
    for lower, upper in permutations(routes, 2):
        ends = np.array([lower.nodes[-1], upper.nodes[0]])
        is_in_neck = lower.family == CAROTID and upper.parts[0] <= Part.NECK
        longest = LONGEST_PLAQUE_MM if is_in_neck else LONGEST_SPLICE_MM
        if (
            lower.family == upper.family in RUN_THROUGH
            and lower.parts[-1] <= upper.parts[0] + 1
            and np.linalg.norm(points[ends[0]] - points[ends[1]]) < longest
            and _lie_end_to_end(points[lower.nodes], points[upper.nodes])
            and lower.right * upper.right > -1
            and (upper.family != CAROTID or upper.parts[-1] >= Part.PETROUS)  # or it could be the external
            and may_cross(ends, lower.parts[-1])
        ):
            weights, rest = [lower.evidence, upper.evidence], slice(int(ends[0] == ends[1]), None)
            whole = Route(
                lower.family,
                np.r_[lower.nodes, upper.nodes[rest]],
                np.maximum.accumulate(np.r_[lower.parts, upper.parts[rest]]),
                sum(weights),
                *np.average([(one.probability, one.right) for one in (lower, upper)], axis=0, weights=weights).tolist(),
            )
            others = [one for one in routes if one not in (lower, upper)]
            others.insert(min(routes.index(lower), routes.index(upper)), whole)
            return spliced(others, points, may_cross)
    return routes


def _lie_end_to_end(lower: Array, upper: Array) -> bool:
    """Not side by side, as a streak of plaque lies along its artery."""
    overlaps = (arc_length(own)[nearest_index(own, other[0])] for own, other in permutations((lower[::-1], upper)))
    return bool(max(overlaps) < MOST_OVERLAP_MM)


def short_of_specks(route: Route, graph: Graph) -> Route:
    """A carotid may cross a gap in the neck because it fills beyond. A speck of plaque or a rod of bone is not that."""
    if not route.ends_in_neck(graph):
        return route
    neighbours = np.where(graph.leaving < 0, -1, graph.heads[graph.leaving])[route.nodes[:-1]]
    is_gap, along = ~(neighbours == route.nodes[1:, None]).any(axis=1), arc_length(graph.points[route.nodes])
    is_gap &= along[-1] - along[1:] < np.minimum(along[:-1], LEAST_FILLING_MM)
    kept = slice(int(is_gap.argmax()) + 1)
    return replace(route, nodes=route.nodes[kept], parts=route.parts[kept]) if is_gap.any() else route


def _route(graph: Graph, labels: Labels, branches: list[Branch]) -> Route:
    family = CAROTID if branches[0].kind in (COMMON, INTERNAL) else branches[0].kind
    edges = np.concatenate([branch.edges for branch in branches])
    parts = np.concatenate([_parts_along(graph, labels, branch) for branch in branches])
    edges = edges[: np.searchsorted(np.cumsum(graph.lengths[edges]), LONGEST_MM.get(family, np.inf)) + 1]
    own, lengths = labels.parts[edges][:, FAMILIES[family]].sum(axis=1), graph.lengths[edges]
    if family == MIDDLE and branches[0].feeder >= 0:  # a stump looks like more of the carotid, but lies past its fork
        own = own + labels.parts[edges, Part.SUPRACLINOID]
    # No vein runs from a carotid's fork into its canal, whatever one stretch of it looks like.
    is_anchored = parts[0] == Part.COMMON_CAROTID and parts[-1] > Part.PETROUS
    return Route(
        family,
        graph.nodes_of(edges),
        np.r_[parts[0], parts[: len(edges)]],
        sum(branch.evidence for branch in branches),
        float(np.median(own) if is_anchored else np.average(own, weights=lengths)),
        float(np.average(labels.right[edges], weights=lengths)),
    )


def _parts_along(graph: Graph, labels: Labels, branch: Branch) -> Array:
    """For each edge, the likeliest part, given that they come in their order."""
    own, edges = np.array(PARTS_OF[branch.kind]), branch.edges
    sums = np.cumsum(np.c_[0 * own, graph.lengths[edges] * np.log(labels.parts[edges][:, own].T + LEAST_SHARE)], axis=1)
    best, leads = sums[0], []  # `best` is of the parts so far, for each place at which they could end
    for gained in sums[1:]:
        leads.append(best - gained)
        best = gained + np.maximum.accumulate(leads[-1])
    parts, end = np.full(len(edges), own[-1]), len(edges)
    for part, lead in zip(own[-2::-1], leads[::-1], strict=True):
        end = int(lead[: end + 1].argmax())
        parts[:end] = part
    parts[-1] = own[-1] if branch.is_whole else parts[-1]
    parts[0] = own[0] if branch.feeder >= 0 else parts[0]
    return parts


def feeder_of(route: Route, routes: list[Route]) -> Route | None:
    """The carotid that an external carotid or a cerebral artery leaves."""
    if route.parts[0] not in (Part.EXTERNAL_CAROTID, Part.MIDDLE_CEREBRAL, Part.ANTERIOR_CEREBRAL):
        return None
    return next((other for other in routes if other.family == CAROTID and route.nodes[0] in other.nodes), None)


def without_rivals(routes: list[Route], points: Array) -> list[Route]:
    """A person has one of each. A lesser route beside a better one of its name is a vein or a branch."""
    kept: list[Route] = []
    for route in routes:
        twins = (one for one in kept if one.family == route.family and {one.side, route.side} != {"left", "right"})
        if not any(_runs_beside(points[route.nodes], points[one.nodes], route.side == one.side != "") for one in twins):
            kept.append(route)
    return kept


def _runs_beside(own: Array, other: Array, is_same_side: bool) -> bool:
    distances = np.linalg.norm(own[:, None] - other, axis=2)
    is_abreast = (distances.argmin(axis=1) > 0) & (distances.argmin(axis=1) < len(other) - 1)
    return bool((is_abreast & (is_same_side | (distances.min(axis=1) < SIDES_APART_MM))).mean() > 0.5)
