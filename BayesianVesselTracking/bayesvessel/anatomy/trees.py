"""The likeliest trees of named arteries in a labelled graph.

The parts follow each other in a fixed order, and some end in two branches. So the best tree that starts on each edge,
as each part, follows from those of the later parts. An artery thus takes the way that leads to its branches.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..model.course import INTERNAL, PARTS_OF, VERTEBRAL, Part
from ..tracking.graph import MOST_SWEEPS, Graph
from .labels import Labels

NONE, OTHER_VERTEBRAL = -1, len(Part)  # the latter is followed backwards, and only places the start of the basilar
BRANCHES = {
    Part.BRACHIOCEPHALIC: (Part.COMMON_CAROTID, Part.SUBCLAVIAN),
    Part.COMMON_CAROTID: (Part.BULB, Part.EXTERNAL_CAROTID),
    Part.SUPRACLINOID: (Part.MIDDLE_CEREBRAL, Part.ANTERIOR_CEREBRAL),
    Part.V4: (Part.BASILAR, OTHER_VERTEBRAL),
    Part.BASILAR: (Part.POSTERIOR_CEREBRAL, Part.POSTERIOR_CEREBRAL),
} | {part: (part + 1, NONE) for kind in (INTERNAL, VERTEBRAL) for part in PARTS_OF[kind][:-1]}
_KEEPS_SIDE = ~np.isin(range(len(Part) + 1), (Part.BRACHIOCEPHALIC, Part.BASILAR, Part.POSTERIOR_CEREBRAL, OTHER_VERTEBRAL))
_GOES_ON = np.isin(range(len(Part) + 1), PARTS_OF[INTERNAL] + PARTS_OF[VERTEBRAL][1:])  # as one vessel with its feeder
_NEXT = np.array([BRANCHES.get(part, (NONE, NONE)) for part in [*Part, OTHER_VERTEBRAL]])

# Each mm gains the logarithm of its probability over `EVEN`. The model is surer than real scans allow, hence the floor.
EVEN, LEAST_PER_MM = 0.3, -1.6
NEXT_PART = 0.2  # of the probability of the parts before and after it: where one ends and the next starts is vague
LOOSE_END = 5.0  # what it costs to start or stop short of a junction: about 3 mm without a name
HAIRPIN = 8.0  # and to turn right back at one
LEAST_EVIDENCE = 9.0  # of a tree: about 7 mm of sure artery
MOST_FROM_BRANCH = 16.0
MOST_TREES, NAMELESS_EDGES = 30, 16  # no tree crosses a longer stretch without a name
BARRED = -1e6

_FOLLOWS = _NEXT[:OTHER_VERTEBRAL, :1] == np.arange(len(Part))
_BLENDS = np.eye(len(Part)) + NEXT_PART * (_FOLLOWS | _FOLLOWS.T)


class Branch(NamedTuple):
    """One part of a tree."""

    part: Part
    edges: Array
    evidence: float
    feeder: int  # the number of the branch that it follows, or -1


class _Best(NamedTuple):
    """The best tree of one side."""

    score: float
    part: int
    edge: int
    onward: Array
    children: Array


def trees_of(graph: Graph, labels: Labels, is_barred: Array) -> Iterator[list[Branch]]:
    """The best founded first. No two share an edge, and none crosses to the other side but by the basilar."""
    kept = _near_names(graph, labels, is_barred)
    places = np.full(len(graph.heads) + 1, -1)
    places[kept] = np.arange(len(kept))
    gains, following = _gains(graph.lengths[kept], Labels(*(each[kept] for each in labels))), places[graph.following[kept]]
    starts, ends = (np.where(graph.degrees[nodes[kept]] == 2, -LOOSE_END, 0.0) for nodes in (graph.tails, graph.heads))
    tolls = HAIRPIN * np.maximum(-graph.turns[kept], 0) * (graph.degrees[graph.heads[kept], None] > 2)

    def best_of(side: int) -> _Best:
        values, onward, children = _best_trees(following, gains[side], tolls, ends, _NEXT)
        scores = values[:OTHER_VERTEBRAL] + starts
        part, edge = divmod(int(scores.argmax()), len(kept))
        return _Best(scores[part, edge], part, edge, onward, children)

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
    tree, waiting = list[Branch](), [(best.part, best.edge, -1)]
    while waiting:
        part, edge, feeder = waiting.pop(0)
        edges = _chain(best.onward[part], gains[side, part], edge)
        if len(edges):
            tree.append(Branch(Part(part), edges, float(gains[side, part, edges].sum()), feeder))
            gains[..., edges] = gains[..., edges ^ 1] = BARRED
            if best.onward[part, edges[-1]] < 0:
                pairs = zip(_NEXT[part], best.children[part, edges[-1]], strict=True)
                waiting += [(one, first, len(tree) - 1) for one, first in pairs if first >= 0 and one < len(Part)]
    return tree


def _gains(lengths: Array, labels: Labels) -> Array:
    """(left and right, parts and `OTHER_VERTEBRAL`, edges)."""
    shares = _BLENDS @ labels.parts.T * labels.downstream
    shares = np.r_[shares, labels.parts[None, :, Part.V4] * (1 - labels.downstream)]
    on_side = np.minimum(np.log(2) - np.logaddexp(0, np.outer((1, -1), labels.right)), 0)
    gains = np.log(shares / EVEN + 1e-9) + on_side[:, None] * _KEEPS_SIDE[:, None]
    gains = lengths * np.maximum(gains, LEAST_PER_MM)
    gains[:, : Part.BRACHIOCEPHALIC] = BARRED
    return np.ascontiguousarray(gains)


@kernel
def _chain(onward: Array, gains: Array, edge: int) -> Array:
    """As far as it goes, or to an edge that another branch has taken."""
    edges, count = np.empty(len(onward), np.int64), 0
    while edge >= 0 and gains[edge] > BARRED:
        edges[count], count, edge = edge, count + 1, onward[edge]
    return edges[:count]


@kernel
def _best_trees(following: Array, gains: Array, tolls: Array, ends: Array, nexts: Array) -> tuple[Array, Array, Array]:
    """For each part and edge: the value of the best tree, its next edge, and the first edges of its two branches."""
    values, onward = np.full(gains.shape, BARRED), np.full(gains.shape, -1)
    children, worth = np.full((len(gains), len(ends), 2), -1), np.full((len(gains) + 1, len(ends) + 1), BARRED)
    for part in range(len(gains) - 1, Part.AORTA.value, -1):
        firsts, seconds, is_fork = worth[nexts[part, 0]], worth[nexts[part, 1]], nexts[part, 1] != NONE
        for edge in range(len(ends)):
            best, toll = ends[edge], ends[edge] * is_fork
            for slot in range(following.shape[1]):
                one = following[edge, slot]
                own = firsts[one] - tolls[edge, slot] + toll
                if own > best:
                    best, children[part, edge, 0], children[part, edge, 1] = own, one, -1
                if nexts[part, 1] != OTHER_VERTEBRAL and seconds[one] + toll > best:
                    best, children[part, edge, 0], children[part, edge, 1] = seconds[one] + toll, -1, one
                for other in following[edge]:
                    if other != one and own + seconds[other] > best:
                        best, children[part, edge, 0], children[part, edge, 1] = own + seconds[other], one, other
            values[part, edge] = gains[part, edge] + best
        _extend(following, gains[part], tolls, values[part], onward[part])
        # A branch can be named without its feeder, so only so much of it speaks for the way that the feeder takes.
        alone = 0.0 if _GOES_ON[part] else max(values[part].max() - MOST_FROM_BRANCH, 0.0)
        for edge in range(len(ends)):
            worth[part, edge] = max(values[part, edge] - alone, min(values[part, edge], LEAST_EVIDENCE))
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
