"""From labelled edges to arteries: each is the likeliest path of its kind, cut at its junctions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, INTERNAL, PARTS_OF, VERTEBRAL, Part
from ..model.polyline import arc_length, nearest_index, unit
from ..tracking.graph import Graph
from ..tracking.paths import are_joined, path_through, walk
from ..tracking.prior import MOST_FOR
from ..tracking.pruning import ONE_WIDTH
from ..tracking.stops import LAST_NODES
from .context import PIECE_MM
from .labels import Labels

CAROTID = "carotid"  # the common and the internal carotid, which are followed as one
FAMILIES = {CAROTID: PARTS_OF[COMMON] + PARTS_OF[INTERNAL]} | {
    kind: parts for kind, parts in PARTS_OF.items() if kind not in (COMMON, INTERNAL)
}
FED_BY = {  # the family, and the part of it, at whose end each starts
    EXTERNAL: (CAROTID, Part.COMMON_CAROTID),
    "subclavian": ("brachiocephalic", Part.BRACHIOCEPHALIC),
    "basilar": (VERTEBRAL, Part.V4),
    "middle cerebral": (CAROTID, Part.SUPRACLINOID),
    "anterior cerebral": (CAROTID, Part.SUPRACLINOID),
    "posterior cerebral": ("basilar", Part.BASILAR),
}
LONGEST_MM = {
    "subclavian": 120.0,
    EXTERNAL: 80.0,
    "middle cerebral": 35.0,
    "anterior cerebral": 32.0,
    "posterior cerebral": 40.0,
}
EXPECTED, EXPECTED_MM = 0.85, 32.0  # how surely a branch there is one of those, and for how far
THINNEST_SIPHON, WIDEST_BRANCH = 0.5, 0.88  # of its width in the canal
SURE_CANAL = 0.8  # a probability
CANALS_APART_MM, MIDLINE_MM = 14.0, 3.5  # the least between the two, and from the midline
LEAST_IN_HEAD_MM, LEAST_CANAL_MM = 15.0, 7.0  # of a petrous segment of about 30 mm
SOME_CANAL = 0.2  # a real canal is less regular than a simulated one, so it is rarely more probable than not
LONGEST_SIPHON_MM = 45.0
SIPHON_MM = 34.0  # all of it lies this near the end of the petrous canal
MOST_PER_MM = 3.0  # log odds: the model is surer than scans unlike its simulator allow
LEAST_PER_MM = 1.2  # and more often misses a stretch of an artery than it makes one up
WEAKNESS = 2.0  # how much a step's poor score counts against its name: a leak is named like the artery that it leaves
LEAST_EVIDENCE = 12.0  # 4 mm of sure artery
BARRED = -1e6
MOST_CANDIDATES = 7  # of a family: two sides, each perhaps in pieces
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


def candidates(graph: Graph, labels: Labels, main_way: Array, shows_bone: bool) -> list[Route]:
    """All stretches that look like a named artery, the best founded first."""
    routes: list[Route] = []
    weakness = np.minimum((graph.scores[graph.heads] + graph.scores[graph.tails]) / 2 - MOST_FOR / 2, 0) * WEAKNESS
    for family, parts in FAMILIES.items():
        shares = labels.parts[:, parts] * labels.downstream[:, None]
        for feeder in [route for route in routes if route.family == FED_BY.get(family, ("",))[0]][:2]:
            _expect(graph, labels, main_way, feeder, family, shares)
        is_free = np.ones(len(shares), bool)
        for _ in range(MOST_CANDIDATES):
            own, gains = shares, _gains(graph, shares, is_free) + weakness
            if gains[gains > 0].sum() < LEAST_EVIDENCE:
                break
            path = _best_path(graph, gains)
            if family == CAROTID and shows_bone and len(beyond := _without_canal(graph, labels, path)):
                shares[beyond] = 0
                continue
            if family == CAROTID and (siphon := _through_siphon(graph, labels, shares, path)):
                own, gains = siphon[0], _gains(graph, siphon[0], is_free) + weakness + siphon[1]
                path = _best_path(graph, gains)
            if (evidence := float(gains[path].sum())) < LEAST_EVIDENCE:
                break
            is_free[path] = is_free[path ^ 1] = False
            path, states = _cut(graph, _overrun(graph, main_way, path), own, family)
            if family == CAROTID and len(path) and parts[states[-1]] >= Part.CAVERNOUS:
                path = np.r_[path, more := _to_terminus(graph, labels, main_way, path)]
                states = np.r_[states, np.full(len(more), len(parts) - 1)]
            path, states = (each[: _first_segments(graph, path, family)] for each in (path, states))
            if len(path):
                weights, found = graph.lengths[path], np.array(parts)[states]
                probability, right = (
                    float(np.average(each[path], weights=weights)) for each in (own.sum(axis=1), labels.right)
                )
                routes.append(Route(family, graph.nodes_of(path), np.r_[found[0], found], evidence, probability, right))
    routes.sort(key=lambda route: -route.evidence)
    return [_up_to_its_branch(graph, route, routes) if route.family == CAROTID else route for route in routes]


def _up_to_its_branch(graph: Graph, carotid: Route, routes: list[Route]) -> Route:
    """A carotid whose labels gave out in the siphon still runs on to the middle cerebral of its side."""
    branches = [each for each in routes if each.family == "middle cerebral" and each.right * carotid.right > 0]
    if carotid.parts[-1] not in (Part.CAVERNOUS, Part.SUPRACLINOID) or not branches:
        return carotid
    ends = np.array([carotid.nodes[-1], branches[0].nodes[0]])
    gap = np.linalg.norm(np.diff(graph.points[ends], axis=0))
    if not PIECE_MM < gap < SIPHON_MM or not are_joined(graph, graph.nodes[ends]):
        return carotid
    more = path_through(graph, graph.nodes[ends])[1][1:]
    radii = graph.nodes["radius"]
    is_as_wide = np.median(radii[more]) > ONE_WIDTH * np.median(radii[carotid.nodes[-LAST_NODES:]])
    if not is_as_wide or np.isin(more, carotid.nodes).any() or arc_length(graph.points[more])[-1] > LONGEST_SIPHON_MM:
        return carotid
    parts = np.r_[carotid.parts, np.full(len(more), Part.SUPRACLINOID)]
    return replace(carotid, nodes=np.r_[carotid.nodes, more], parts=parts)


def _to_terminus(graph: Graph, labels: Labels, main_way: Array, path: Array) -> Array:
    """The edges that a carotid still lacks. Its terminus is where the anterior cerebral leaves; a fork where that
    does not, and beyond which the artery is as wide as before, is only that of a branch."""
    nodes = graph.nodes_of(path)
    branches = (walk(graph, main_way, edge, OVERRUN_MM, nodes) for edge in graph.following[path[-1]])
    if any(len(way) and labels.parts[way, Part.ANTERIOR_CEREBRAL].mean() > 0.5 for way in branches):
        return path[:0]
    way, radii = walk(graph, main_way, main_way[path[-1]], OVERRUN_MM + PIECE_MM, nodes), graph.nodes["radius"]
    is_wide = np.cumsum(radii[graph.heads[way]]) > ONE_WIDTH * np.median(radii[nodes[-LAST_NODES:]]) * np.arange(
        1, len(way) + 1
    )
    way = way[np.logical_and.accumulate(is_wide)]
    forks = np.flatnonzero((graph.degrees[graph.heads[way]] > 2) & (np.cumsum(graph.lengths[way]) > PIECE_MM))
    return (
        way[: forks[0] + 1]
        if len(forks)
        else way[np.cumsum(graph.lengths[way]) < PIECE_MM * (graph.degrees[nodes[-1]] == 2)]
    )


def _first_segments(graph: Graph, path: Array, family: str) -> int:
    """How many edges of the path keep the name. Further on, an artery's branches are too alike to tell apart."""
    if family == "basilar" and len(path):  # it runs straight, so what turns back is a branch or a leak
        return (
            int(np.linalg.norm(graph.points[graph.heads[path]] - graph.points[graph.tails[path[0]]], axis=1).argmax())
            + 1
        )
    return int(np.searchsorted(np.cumsum(graph.lengths[path]), LONGEST_MM.get(family, np.inf))) + 1


def _gains(graph: Graph, shares: Array, is_free: Array) -> Array:
    own = shares.sum(axis=1).clip(1e-9, 1 - 1e-9)
    return np.where(is_free, graph.lengths * np.log(own / (1 - own)).clip(-LEAST_PER_MM, MOST_PER_MM), BARRED)


def _without_canal(graph: Graph, labels: Labels, path: Array) -> Array:
    """A winding external carotid can look like a siphon, but it enters no bone. These are the edges of a path beyond
    the fork, if it seems to run from the neck into the head and no canal shows."""
    parts = labels.parts[path].argmax(axis=1)
    in_head = graph.lengths[path] @ np.isin(parts, PARTS_OF[INTERNAL][2:])
    in_bone = graph.lengths[path] @ (graph.nodes["canal"][graph.heads[path]] > SOME_CANAL)
    is_false = in_head > LEAST_IN_HEAD_MM and in_bone < LEAST_CANAL_MM and Part.COMMON_CAROTID in parts
    return path[np.flatnonzero(parts == Part.COMMON_CAROTID)[-1] + 1 :] if is_false else path[:0]


def _through_siphon(graph: Graph, labels: Labels, shares: Array, path: Array) -> tuple[Array, Array] | None:
    """In the cavernous sinus the graph is a tangle, and its labels are poor. But a carotid keeps its width there,
    which its first path has shown. Returns the shares with that in mind, and a cost for each edge that is thinner."""
    in_canal = path[labels.parts[path, Part.PETROUS] > 0.5]
    if not len(in_canal):
        return None
    radii = graph.nodes["radius"][graph.heads]
    is_near = np.linalg.norm(graph.points[graph.heads] - graph.points[graph.heads[in_canal[-1]]], axis=1) < SIPHON_MM
    widths, shares = radii / np.median(radii[in_canal]), shares.copy()
    is_thin = widths < THINNEST_SIPHON
    too_wide = labels.parts[:, Part.MIDDLE_CEREBRAL :].sum(axis=1) * (widths > WIDEST_BRANCH)
    spare = EXPECTED * (labels.parts[:, : Part.AORTA].sum(axis=1) + too_wide) * (is_near & (widths > ONE_WIDTH))
    shares[:, -2:] += spare[:, None] / 2
    # Nor does it reach the midline, which lies halfway to the other canal. The sinuses do join there.
    canals = graph.points[graph.heads[labels.parts[:, Part.PETROUS] > SURE_CANAL]]
    own_end = graph.points[graph.heads[in_canal[-1]]]
    apart = np.linalg.norm(canals[:, None] - graph.points[graph.heads[in_canal]], axis=2).min(axis=1, initial=np.inf)
    if len(others := canals[apart > CANALS_APART_MM]) > len(in_canal) / 2:
        across = others[nearest_index(others, own_end)] - own_end
        is_across = (graph.points[graph.heads] - own_end - across / 2) @ unit(across) > -MIDLINE_MM
        shares[is_near & is_across] = 0
        is_thin |= is_across
    return shares, -2 * MOST_PER_MM * graph.lengths * (is_near & is_thin)


def _expect(graph: Graph, labels: Labels, main_way: Array, feeder: Route, family: str, shares: Array) -> None:
    """What leaves a named junction is one of the few arteries that start there. So it gets, in `shares`, its part
    of the probability that the labels left without a name."""
    at = np.flatnonzero(feeder.parts == FED_BY[family][1])
    if not len(at):
        return
    rivals = [FAMILIES[other][0] for other, origin in FED_BY.items() if origin == FED_BY[family]]
    leaving = [
        edge for edge in graph.leaving[feeder.nodes[at[-1]]] if edge >= 0 and graph.heads[edge] not in feeder.nodes
    ]
    # The widest of them: an artery outgrows the twigs that leave beside it.
    leaving.sort(
        key=lambda edge: (
            -np.median(graph.nodes["radius"][graph.heads[np.r_[edge, walk(graph, main_way, edge, OVERRUN_MM)]]])
        )
    )
    for edge in leaving[: 2 if feeder.family == "basilar" else len(rivals)]:
        way = walk(graph, main_way, edge, EXPECTED_MM, feeder.nodes)
        if len(way):
            odds = labels.parts[way][:, rivals].sum(axis=0) + 1e-9
            spare = 1 - labels.parts[way][:, [Part.VEIN, *rivals]].sum(axis=1)
            is_kept = np.logical_and.accumulate(spare * (family != EXTERNAL) < labels.parts[way, Part.UNNAMED] + 0.5)
            own = (
                labels.parts[way, FAMILIES[family][0]]
                + EXPECTED * spare * odds[rivals.index(FAMILIES[family][0])] / odds.sum()
            )
            shares[way[is_kept], 0] = np.maximum(shares[way, 0], own)[is_kept]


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
