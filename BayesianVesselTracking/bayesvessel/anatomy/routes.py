"""From labelled edges to arteries: each is the likeliest path of its kind, cut at its junctions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, INTERNAL, PARTS_OF, Part
from ..tracking.graph import Graph
from ..tracking.paths import walk
from .labels import Labels

CAROTID = "carotid"  # the common and the internal carotid, which are followed as one
FAMILIES = {CAROTID: PARTS_OF[COMMON] + PARTS_OF[INTERNAL]} | {
    kind: parts for kind, parts in PARTS_OF.items() if kind not in (COMMON, INTERNAL)
}
MOST_PER_MM = 3.0  # log odds: the model is surer than scans unlike its simulator allow
LEAST_PER_MM = 1.2  # and more often misses a stretch of an artery than it makes one up
LEAST_EVIDENCE = 12.0  # 4 mm of sure artery
BARRED = -1e6
MOST_CANDIDATES = 6  # of a family: two sides, each perhaps in pieces
JUNCTION_ODDS = 12.0  # an artery starts and ends at a fork, rather than some mm short of one
OVERRUN_MM = 15.0  # how far beyond its labels such a fork is looked for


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
        return bool(np.isin(self.parts, PARTS_OF[kind]).any())

    def joined(self, onward: Route) -> Route:
        evidence = self.evidence + onward.evidence
        probability, right = (
            (getattr(self, name) * self.evidence + getattr(onward, name) * onward.evidence) / evidence
            for name in ("probability", "right")
        )
        parts = np.maximum.accumulate(np.r_[self.parts, onward.parts])
        return replace(
            self,
            nodes=np.r_[self.nodes, onward.nodes],
            parts=parts,
            evidence=evidence,
            probability=probability,
            right=right,
        )


def candidates(graph: Graph, labels: Labels, main_way: Array) -> list[Route]:
    """All stretches that look like a named artery, the best founded first."""
    routes = []
    for family, parts in FAMILIES.items():
        shares = labels.parts[:, parts] * labels.downstream[:, None]
        own = shares.sum(axis=1).clip(1e-9, 1 - 1e-9)
        gains = graph.lengths * np.log(own / (1 - own)).clip(-LEAST_PER_MM, MOST_PER_MM)
        for _ in range(MOST_CANDIDATES):
            if gains[gains > 0].sum() < LEAST_EVIDENCE:
                break
            path = _best_path(graph, gains)
            if (evidence := float(gains[path].sum())) < LEAST_EVIDENCE:
                break
            gains[path] = gains[path ^ 1] = BARRED
            path, states = _cut(graph, _overrun(graph, main_way, path), shares, family)
            if len(path):
                weights, found = graph.lengths[path], np.array(parts)[states]
                probability, right = (
                    float(np.average(values[path], weights=weights)) for values in (own, labels.right)
                )
                routes.append(Route(family, graph.nodes_of(path), np.r_[found[0], found], evidence, probability, right))
    return sorted(routes, key=lambda route: -route.evidence)


def _best_path(graph: Graph, gains: Array) -> Array:
    """Where limbs of an artery touch, it can seem to run in a ring. A ring's weakest edge is barred in `gains`."""
    while True:
        values, onward = graph.best_ahead(gains, most=2 * gains[gains > 0].sum())
        path = walk(graph, onward, int(values.argmax()))
        closing = onward[path[-1]]
        if closing < 0:
            return path
        ring = np.r_[path, closing][np.argmax(graph.tails[np.r_[path, closing]] == graph.heads[closing]) :]
        # A link between two limbs turns sharply where it leaves one and where it joins the other.
        turns = (graph.headings[ring] * graph.headings[np.roll(ring, 1)]).sum(axis=1)
        gains[
            ring[np.argmin(gains[ring] / graph.lengths[ring] + MOST_PER_MM * np.minimum(turns, np.roll(turns, -1)))]
        ] = BARRED


def _overrun(graph: Graph, main_way: Array, path: Array) -> Array:
    for _ in range(2):
        if main_way[path[-1]] >= 0:
            path = np.r_[path, walk(graph, main_way, main_way[path[-1]], OVERRUN_MM, graph.nodes_of(path))]
        path = path[::-1] ^ 1
    return path


def _cut(graph: Graph, path: Array, shares: Array, family: str) -> tuple[Array, Array]:
    """The stretch of the path that is the artery, and the place of each of its edges among the artery's parts.

    This is Viterbi's algorithm on the states: before it, each of its parts in order, and after it.
    """
    outside = 1 - shares[path].sum(axis=1, keepdims=True)
    fits = graph.lengths[path, None] * np.log(np.c_[outside, shares[path], outside].clip(np.exp(-2 * MOST_PER_MM)))
    sums = np.r_[np.zeros((1, fits.shape[1])), np.cumsum(fits, axis=0)]
    bonus = JUNCTION_ODDS * (graph.degrees[graph.nodes_of(path)] != 2)
    at_junction = {1, fits.shape[1] - 1} | ({1 + FAMILIES[CAROTID].index(Part.BULB)} if family == CAROTID else set())
    best, entries = sums[:, 0], []
    for state in range(1, fits.shape[1]):
        entries.append(best + bonus * (state in at_junction) - sums[:, state])
        best = np.maximum.accumulate(entries[-1]) + sums[:, state]
    starts = [len(path)]
    for entry in entries[::-1]:
        starts.insert(0, int(entry[: starts[0] + 1].argmax()))
    kept = np.arange(starts[0], starts[-2])
    return path[kept], np.searchsorted(starts[1:-1], kept, "right")


def feeder_of(route: Route, routes: list[Route]) -> Route | None:
    """The carotid that an external carotid or a cerebral artery leaves."""
    if route.family not in (EXTERNAL, "middle cerebral", "anterior cerebral"):
        return None
    return next((other for other in routes if other.family == CAROTID and route.nodes[0] in other.nodes), None)
