"""The likeliest trees of named arteries in a labelled graph.

The arteries follow each other in a fixed order, and some end in two branches. So the best tree that starts on each
edge, as each artery, follows from those of the later ones. An artery thus takes the way that leads to its branches.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, INTERNAL, PARTS_OF, VERTEBRAL, Part
from ..tracking.graph import MOST_SWEEPS, Graph
from .labels import Labels

_KINDS = [*PARTS_OF, "other vertebral"]  # the last is followed backwards, and only places the start of the basilar
BRANCHES = {
    "brachiocephalic": (COMMON, "subclavian"),
    COMMON: (INTERNAL, EXTERNAL),
    INTERNAL: ("middle cerebral", "anterior cerebral"),
    VERTEBRAL: ("basilar", "other vertebral"),
    "basilar": ("posterior cerebral", "posterior cerebral"),
}
NONE, OTHER_VERTEBRAL, _INTERNAL = -1, len(PARTS_OF), _KINDS.index(INTERNAL)
_NEXT = np.array([[_KINDS.index(one) for one in BRANCHES.get(kind, ())] or [NONE, NONE] for kind in _KINDS])
_KEEPS_SIDE = ~np.isin(_KINDS, ("brachiocephalic", "basilar", "posterior cerebral", "other vertebral"))

EVEN = 0.33  # the probability at which a mm neither gains nor loses
MOST_PER_MM, LEAST_PER_MM = 1.2, -1.6  # the model is surer than real scans allow, hence the floor
BRIDGE_PER_MM = -0.1  # at best: no lumen was seen along it
NEXT_PART = 0.2  # of the probability of the parts before and after it: where one ends and the next starts is vague
PAST_TERMINUS = 4.0  # a carotid cut short hides a lesion, which is so much worse than one that runs into its branch
LOOSE_END = 5.0  # what it costs to start or stop short of a junction: about 3 mm without a name
HAIRPIN = 8.0  # and to turn right back at one
LEAST_EVIDENCE = 9.0  # of a tree: about 7 mm of sure artery
MOST_FROM_BRANCH = 16.0
MOST_TREES, NAMELESS_EDGES = 30, 16  # no tree crosses a longer stretch without a name
BARRED = -1e6

_SHARES = np.array([np.isin(range(len(Part)), parts) for parts in PARTS_OF.values()], float)
for _kind, (_onward, _) in BRANCHES.items():
    _SHARES[_KINDS.index(_kind), PARTS_OF[_onward][0]] = _SHARES[_KINDS.index(_onward), PARTS_OF[_kind][-1]] = NEXT_PART


class Branch(NamedTuple):
    """One artery of a tree."""

    kind: str
    edges: Array
    evidence: float
    feeder: int  # the number of the branch that it follows, or -1
    is_whole: bool  # it goes on into its own branches


class _Best(NamedTuple):
    """The best tree of one side."""

    score: float
    kind: int
    edge: int
    onward: Array
    children: Array


def trees_of(graph: Graph, labels: Labels, is_barred: Array, first_bridge: int) -> Iterator[list[Branch]]:
    """The best founded first. No two share an edge, and none crosses to the other side but by the basilar."""
    kept = _near_names(graph, labels, is_barred)
    places = np.full(len(graph.heads) + 1, -1)
    places[kept] = np.arange(len(kept))
    most = np.where(kept < first_bridge, MOST_PER_MM, BRIDGE_PER_MM)
    gains = graph.lengths[kept] * np.minimum(_gains_per_mm(Labels(*(each[kept] for each in labels))), most)
    gains, following = np.ascontiguousarray(gains), places[graph.following[kept]]
    starts, ends = (np.where(graph.degrees[nodes[kept]] == 2, -LOOSE_END, 0.0) for nodes in (graph.tails, graph.heads))
    tolls = HAIRPIN * np.maximum(-graph.turns[kept], 0) * (graph.degrees[graph.heads[kept], None] > 2)

    def best_of(side: int) -> _Best:
        values, onward, children = _best_trees(following, gains[side], tolls, ends, _NEXT)
        scores = values[:OTHER_VERTEBRAL] + starts
        kind, edge = divmod(int(scores.argmax()), len(kept))
        return _Best(scores[kind, edge], kind, edge, onward, children)

    bounds = np.full(2, np.inf if len(kept) else 0.0)  # what is left on each side can score no more than this
    for _ in range(2 * MOST_TREES):
        side = int(bounds.argmax())
        if bounds[side] < LEAST_EVIDENCE - LOOSE_END:
            return
        best = best_of(side)
        bounds[side] = best.score
        if best.score >= max(bounds.max(), LEAST_EVIDENCE - LOOSE_END):
            yield [branch._replace(edges=kept[branch.edges]) for branch in _taken(best, gains, side)]


def _near_names(graph: Graph, labels: Labels, is_barred: Array) -> Array:
    """The edges that a tree could use, each beside its reverse. Most of a scan's are twigs, far from any name."""
    is_near = np.zeros(len(graph.nodes), bool)
    is_near[graph.heads[labels.parts[:, Part.BRACHIOCEPHALIC :].sum(axis=1) > EVEN / 2]] = True
    for _ in range(NAMELESS_EDGES // 2):
        is_near[graph.heads[is_near[graph.tails]]] = True
    return np.flatnonzero(is_near[graph.heads] & is_near[graph.tails] & ~is_barred)


def _taken(best: _Best, gains: Array, side: int) -> list[Branch]:
    """Its edges are barred in `gains`."""
    tree, waiting = list[Branch](), [(best.kind, best.edge, -1)]
    while waiting:
        kind, edge, feeder = waiting.pop(0)
        edges = _chain(best.onward[kind], gains[side, kind], edge)
        if len(edges):
            pairs = zip(_NEXT[kind], best.children[kind, edges[-1]], strict=True)
            onward = [(one, first, len(tree)) for one, first in pairs if first >= 0 and one != OTHER_VERTEBRAL]
            onward *= bool(best.onward[kind, edges[-1]] < 0)
            tree.append(Branch(_KINDS[kind], edges, float(gains[side, kind, edges].sum()), feeder, bool(onward)))
            gains[..., edges] = gains[..., edges ^ 1] = BARRED
            waiting += onward
    return tree


def _gains_per_mm(labels: Labels) -> Array:
    """(left and right, kinds, edges). They rise in step with the probability, so a doubtful detour does not pay."""
    shares, parts = _SHARES @ labels.parts.T, labels.parts.T
    shares[_INTERNAL] += np.minimum(parts[Part.MIDDLE_CEREBRAL], (PAST_TERMINUS - 1) * parts[Part.SUPRACLINOID])
    shares = np.r_[shares.clip(max=1) * labels.downstream, parts[None, Part.V4] * (1 - labels.downstream)]
    on_side = np.minimum(2 * expit(np.outer((-1, 1), labels.right)), 1)
    shares = shares * np.where(_KEEPS_SIDE[:, None], on_side[:, None], 1)
    losses = np.maximum(np.log(shares / EVEN + 1e-9), LEAST_PER_MM)
    return np.where(shares > EVEN, MOST_PER_MM * (shares - EVEN) / (1 - EVEN), losses)


@kernel
def _chain(onward: Array, gains: Array, edge: int) -> Array:
    """As far as it goes, or to an edge that another branch has taken."""
    edges, count = np.empty(len(onward), np.int64), 0
    while edge >= 0 and gains[edge] > BARRED:
        edges[count], count, edge = edge, count + 1, onward[edge]
    return edges[:count]


@kernel
def _best_trees(following: Array, gains: Array, tolls: Array, ends: Array, nexts: Array) -> tuple[Array, Array, Array]:
    """For each kind and edge: the value of the best tree, its next edge, and the first edges of its two branches."""
    values, onward = np.full(gains.shape, BARRED), np.full(gains.shape, -1)
    children, worth = np.full((len(gains), len(ends), 2), -1), np.full((len(gains) + 1, len(ends) + 1), BARRED)
    for kind in range(len(gains) - 1, -1, -1):
        firsts, seconds, is_fork = worth[nexts[kind, 0]], worth[nexts[kind, 1]], nexts[kind, 1] != NONE
        for edge in range(len(ends)):
            best, toll = ends[edge], ends[edge] * is_fork
            for slot in range(following.shape[1]):
                one = following[edge, slot]
                own = firsts[one] - tolls[edge, slot] + toll
                if own > best:
                    best, children[kind, edge, 0], children[kind, edge, 1] = own, one, -1
                if nexts[kind, 1] != OTHER_VERTEBRAL and seconds[one] + toll > best:
                    best, children[kind, edge, 0], children[kind, edge, 1] = seconds[one] + toll, -1, one
                for other in following[edge]:
                    if other != one and own + seconds[other] > best:
                        best, children[kind, edge, 0], children[kind, edge, 1] = own + seconds[other], one, other
            values[kind, edge] = gains[kind, edge] + best
        _extend(following, gains[kind], tolls, values[kind], onward[kind])
        # A branch can be named without its feeder, so only so much of it speaks for the way that the feeder takes.
        alone = 0.0 if kind == _INTERNAL else max(values[kind].max() - MOST_FROM_BRANCH, 0.0)
        for edge in range(len(ends)):
            worth[kind, edge] = max(values[kind, edge] - alone, min(values[kind, edge], LEAST_EVIDENCE))
    return values, onward, children


@kernel
def _extend(following: Array, gains: Array, tolls: Array, values: Array, onward: Array) -> None:
    """Raise each edge's value to that of the best path on from it, which may not come back to it."""
    count = len(gains)
    for sweep in range(MOST_SWEEPS):  # edges are numbered along their vessels, so a sweep each way carries far
        has_changed = False
        for place in range(count):
            edge = place if sweep % 2 else count - 1 - place
            for slot in range(following.shape[1]):
                other = following[edge, slot]
                value = gains[edge] + values[other] - tolls[edge, slot]
                if other < 0 or value <= max(values[edge] + 1e-6, BARRED / 2):
                    continue
                ahead = other if other != onward[edge] else -1
                while ahead >= 0 and ahead != edge:
                    ahead = onward[ahead]
                if ahead < 0:
                    values[edge], onward[edge], has_changed = value, other, True
        if sweep and not has_changed:
            return
