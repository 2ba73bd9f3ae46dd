"""The named arteries in a search's graph, and their tracks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, IN_THE_HEAD, INTERNAL, MIDDLE, PARTS_OF, UNPAIRED, Part
from ..model.track import StopReason
from ..tracking.exploring import Search
from ..tracking.graph import Graph
from ..tracking.paths import walk
from ..tracking.pruning import LIKE_WIDTH
from ..tracking.stops import LAST_NODES
from .bridges import LONGEST_MM as LONGEST_GAP_MM
from .bridges import with_bridges
from .context import context_of
from .labels import Labels, label
from .routes import (
    CAROTID,
    FAMILIES,
    LONGEST_PLAQUE_MM,
    RUN_THROUGH,
    Route,
    feeder_of,
    routes_of,
    short_of_specks,
    spliced,
    without_rivals,
)
from .sides import with_sides

LONGEST_GAP_IN_HEAD_MM = 12.0  # that is bridged where the other side is near
FORK_MM = 8.0  # branches that start this near are of one fork
TIP_MM = 5.0  # what lies this near an artery's end is part of it
SURE_NAME = 0.6  # under this probability a name is withheld
LEAST_EXTERNAL_MM = 12.0  # so much of an external carotid shows that the fork has been passed
MAY_BE_CAROTID = 0.1  # a vessel above a stump with even this probability could be its continuation
LEAST_DOUBT = 0.02  # of a name
MOST_ROUNDS = 4
LOOSE = (StopReason.LOST, StopReason.LUMEN_ENDS, StopReason.SCAN_GAP, StopReason.TOO_SMALL, StopReason.LENGTH_LIMIT)


class Naming:
    """Of the graph as it stands."""

    def __init__(self, search: Search) -> None:
        self.search, self.graph = search, search.graph
        open_ends = search.open_ends()
        bridged, first_bridge = with_bridges(self.graph, open_ends), len(self.graph.heads)
        labels = label(context_of(bridged, first_bridge, open_ends, search.observer.levels.is_ct))
        self.labels = Labels(*(each[:first_bridge] for each in labels))
        routes = routes_of(bridged, labels, self._are_shut(bridged, labels), first_bridge)
        routes = [route for route in routes if route.probability >= SURE_NAME]
        routes = spliced(routes, self.graph.points, self._may_cross)
        routes = [route if open_ends[route.nodes[-1]] else short_of_specks(route, self.graph) for route in routes]
        routes = with_sides(routes, self.graph.points) if search.scan.oriented else routes
        self.routes = without_rivals(routes, self.graph.points)

    def _are_shut(self, bridged: Graph, labels: Labels) -> Array:
        """For each edge, whether it is a bridge that no blood takes."""
        is_shut, parts = np.zeros(len(bridged.heads), bool), labels.parts.argmax(axis=1)
        for edge in range(len(self.graph.heads), len(bridged.heads), 2):
            if labels.parts[edge, Part.BRACHIOCEPHALIC :].sum() >= LEAST_DOUBT:
                is_shut[edge : edge + 2] = not self._may_cross(bridged.heads[edge : edge + 2], parts[edge])
        return is_shut

    def _may_cross(self, ends: Array, part: int) -> bool:
        """Not a clot, nor much of the head, where the other side is near."""
        # An internal carotid that fills in the neck has no branch to fill from, so a thread must feed it.
        if part in (Part.BULB, Part.NECK):
            return True
        start, stop = self.graph.points[ends]
        if part in IN_THE_HEAD and np.linalg.norm(stop - start) > LONGEST_GAP_IN_HEAD_MM:
            return False
        reasons = map(self.search.reason_at_leaf, ends[self.graph.degrees[ends] == 1])
        return not (StopReason.LUMEN_ENDS in reasons and self.search.is_dark_along(start, stop - start))

    def reasons(self, route: Route) -> tuple[StopReason, StopReason]:
        to_tip = self._to_a_near_end(route.nodes)
        first, last = (
            self.search.reason_at(nodes) if self.graph.degrees[nodes[-1]] == 1 else StopReason.JUNCTION
            for nodes in (route.nodes[::-1], to_tip)
        )
        if route.family == MIDDLE and last is StopReason.LUMEN_ENDS and self._has_branches_near(route, to_tip):
            last = StopReason.JUNCTION
        # A fork part of the way along an artery is no end of it: there the name was lost.
        parts = FAMILIES[route.family]
        if first is StopReason.JUNCTION and route.parts[0] != parts[0]:
            first = StopReason.LOST
        if last is StopReason.JUNCTION and route.parts[-1] != parts[-1]:
            last = StopReason.LUMEN_ENDS if self._goes_on_as_external(route) else StopReason.LOST
        if last is StopReason.JOINED_LARGER_VESSEL:  # downstream there is none, so it is a sinus
            last = StopReason.LOST
        if last in (StopReason.LOST, StopReason.SCAN_GAP) and self.is_empty_beyond(route):
            last = StopReason.LUMEN_ENDS
        return first, last

    def _to_a_near_end(self, nodes: Array) -> Array:
        """A name may fade just short of a stump's tip, which makes no junction of that place."""
        graph, edges = self.graph, self.graph.leaving[nodes[-1]]
        edges = edges[(edges >= 0) & ~np.isin(graph.heads[edges], nodes)]
        ways = [graph.heads[walk(graph, self.search.findings.onward, edge, TIP_MM, nodes)] for edge in edges]
        tips = [way[-1] for way in ways]
        is_stump = tips and (graph.degrees[tips] == 1).all() and not self.search.findings.is_unfinished[tips].any()
        return np.r_[nodes, max(ways, key=len)] if is_stump else nodes

    def _has_branches_near(self, route: Route, own: Array) -> bool:
        """Whether other arteries start at its end, though the search did not join them to it."""
        nodes, tip = self.graph.nodes, self.graph.nodes[route.nodes[-LAST_NODES:]]
        is_other = (nodes["radius"] > LIKE_WIDTH * np.median(tip["radius"])) & (nodes["artery"] > 0.5)
        is_other[own] = False
        offsets = nodes["centre"][is_other] - tip["centre"][-1]
        is_ahead = offsets @ (tip["centre"][-1] - tip["centre"][0]) > 0
        return bool((np.linalg.norm(offsets[is_ahead], axis=1) < TIP_MM).any())

    def is_empty_beyond(self, route: Route) -> bool:
        """Whether a carotid ends in a stump, with its place empty for longer than any artefact could hide it."""
        if not route.ends_in_neck(self.graph):
            return False
        last = self.graph.nodes[route.nodes[-2 * LAST_NODES :]]
        tip, way = last["centre"][-1], polyline.unit(last["centre"][-1] - last["centre"][0])
        offsets, nodes = self.graph.points - tip, self.graph.nodes
        distances, could_be_it = np.linalg.norm(offsets, axis=1), np.zeros(len(nodes), bool)
        could_be_it[self.graph.heads[self.labels.parts[:, PARTS_OF[INTERNAL]].sum(axis=1) > MAY_BE_CAROTID]] = True
        could_be_it &= (distances < LONGEST_PLAQUE_MM) & (offsets @ way > 0)
        could_be_it &= nodes["radius"] > LIKE_WIDTH * np.median(last["radius"])
        for other in self.routes:
            could_be_it[other.nodes] &= other.family == CAROTID and other is not route
        return not could_be_it.any() and self.search.is_dark_along(tip, way * LONGEST_GAP_MM)

    def _goes_on_as_external(self, route: Route) -> bool:
        """Whether the fork is plainly seen and passed, and still no internal carotid leaves it."""
        external = self.external_of(route) if route.family == CAROTID and route.parts[-1] <= Part.BULB else None
        is_clean = self.graph.nodes["artefact"][route.nodes[-3:]].mean() < 0.5
        return external is not None and self.length(external.nodes) >= LEAST_EXTERNAL_MM and bool(is_clean)

    def loose_ends(self, routes: list[Route]) -> list[Array]:
        """The nodes that lead up to each end at which an artery should have gone on."""
        return [
            nodes
            for route in routes
            if route.family in RUN_THROUGH
            for nodes, reason in zip((route.nodes[::-1], route.nodes), self.reasons(route), strict=True)
            if reason in LOOSE
        ]

    def length(self, nodes: Array) -> float:
        return float(polyline.arc_length(self.graph.points[nodes])[-1])

    def external_of(self, carotid: Route) -> Route | None:
        if not carotid.holds(COMMON):
            return None
        fork = self.graph.points[carotid.nodes[carotid.rows_of(COMMON)][-1]]
        externals = (route for route in self.routes if route.family == EXTERNAL)
        return next(
            (
                one
                for one in externals
                if feeder_of(one, [carotid]) or np.linalg.norm(self.graph.points[one.nodes[0]] - fork) < FORK_MM
            ),
            None,
        )

    def best_of_each(self) -> list[Route]:
        """One route for each name. Those without a side are withheld, unless no artery has one."""
        has_sides, chosen = any(route.side for route in self.routes), dict[tuple[str, str], Route]()
        for route in self.routes:
            if route.side or route.family in UNPAIRED:
                chosen.setdefault((route.family, route.side), route)
            elif not has_sides:
                chosen.setdefault((route.family, str(int((route.family, "0") in chosen))), route)
        return list(chosen.values())

    def doubt_at_forks(self, route: Route, nodes: Array) -> dict[int, float]:
        """For the nodes of a path along the route, downstream: how likely it is that a branch there is the artery."""
        places = np.flatnonzero(np.isin(nodes, route.nodes))
        first, last = (route.nodes.tolist().index(node) for node in nodes[places[[0, -1]]])
        downstream = nodes if first < last else nodes[::-1]
        externals = [other.nodes[0] for other in self.routes if other.family == EXTERNAL]
        doubt = max(1 - route.probability, LEAST_DOUBT)
        return {int(node): doubt if node in externals else doubt * LEAST_DOUBT for node in downstream}

    def from_common(self, external: Route) -> Route:
        """An external carotid with the common carotid that leads to it."""
        carotid = feeder_of(external, self.routes)
        if carotid is None:
            return external
        before = slice(int(np.flatnonzero(carotid.nodes == external.nodes[0])[0]) + 1)
        parts = np.r_[np.full(before.stop, PARTS_OF[COMMON][0]), external.parts[1:]]
        return replace(external, nodes=np.r_[carotid.nodes[before], external.nodes[1:]], parts=parts)


def settled_naming(search: Search, chosen: Callable[[Naming], list[Route]]) -> Naming:
    """Names, after the search has been sent past each loose end of the chosen arteries for as long as that helps."""
    naming, tried = Naming(search), np.empty((0, 3))
    for _ in range(MOST_ROUNDS):
        points, ends = naming.graph.points, naming.loose_ends(chosen(naming))
        ends = [nodes for nodes in ends if (np.linalg.norm(tried - points[nodes[-1]], axis=1) > TIP_MM).all()]
        if not search.look_beyond(ends):
            break
        naming, tried = Naming(search), np.r_[tried, points[[nodes[-1] for nodes in ends]]]
    return naming
