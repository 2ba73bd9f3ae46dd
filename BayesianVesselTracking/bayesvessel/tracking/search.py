"""Best-first search: hypotheses grow along the lumen, leap to the arteries that they see, and merge where they meet.

A step's score is the observation model's log odds plus the shape prior. A path's loss is how far the sum of its
scores lies below its best so far, and it dies at `Rules.patience`. Near, wide and sure vessels grow first.
"""

from __future__ import annotations

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.spokes import COSINES, SINES, SPOKES, scale_of
from ..imaging.vectors import Vector, along, blend, dot, plane_axes, unit
from ..imaging.voxels import is_inside
from ..model.arrays import Array
from .observation import (
    CELL_REACH,
    CELL_RINGS,
    CELL_WIDTH,
    OBSERVATION,
    STEP,
    Cell,
    Observer,
    Output,
    logistic,
    observe,
)
from .prior import Rules, blood_after, log_going_on, log_likelihood, log_prior, remoteness_of

SEED, LEAP, RETRY, ONWARD = range(4)  # how a hypothesis came about. The first two have no parent
HYPOTHESIS = np.dtype(
    [(name, float) for name in ("score", "loss", "length", "remoteness")]
    + [(name, np.int64) for name in ("parent", "origin", "met", "next_in_cell")]
)
PROPOSAL = np.dtype(  # a pose, and what it inherits
    [("point", float, 3), ("axis", float, 3)]
    + [(name, float) for name in ("radius", "blood", "loss", "length", "remoteness")]
    + [(name, np.int64) for name in ("parent", "origin", "is_waiting")]
)
PROPOSALS_PER_HYPOTHESIS = 5
CELL_MM, WIDE_CELL_MM, CELLS = 6.0, 48.0, 1 << 14  # the hash grid in which hypotheses find each other
SAME_LUMEN = 0.72  # of a radius: centres this near are in one lumen
SAME_STEP = 0.7  # of a step: and these are, however thin the lumen
LEAST_LEAP = 0.25  # an artery nearby that is less probable than this is not tried
MOST_LEAPS = 5  # from one hypothesis
LEAP_REMOTENESS = 0.12  # so a branch waits until the vessel that it leaves has been followed some way
REMOTENESS_PER_LOSS = 0.05
LOOK_AGAIN = 0.1  # of the scale: a centre less sure than this is observed once more
WEAK_STEP = 0.0  # log odds under which a step is tried again in other ways
RETRIES = ((0.5, 1.0), (1.0, 2.0), (1.0, 3.5), (1.7, 1.0), (0.3, 2.0))  # factor on the radius; steps straight on


class Hypotheses(NamedTuple):
    """A search, which can be taken up again."""

    seen: Array  # OBSERVATION. Its blood is the path's, and its centre and radius are the hypothesis's
    states: Array  # HYPOTHESIS
    proposals: Array  # PROPOSAL
    cells: Array  # the last hypothesis put in each cell
    counts: Array  # the rows in use: of hypotheses, and of proposals

    @classmethod
    def with_room(cls, size: int) -> Hypotheses:
        proposals = np.empty(PROPOSALS_PER_HYPOTHESIS * size, PROPOSAL)
        return cls(
            np.empty(size, OBSERVATION),
            np.empty(size, HYPOTHESIS),
            proposals,
            np.full((2, CELLS), -1),
            np.zeros(2, np.int64),
        )

    def add_seeds(self, seeds: Array, remoteness: Array | float = 0.0, lengths: Array | float = 0.0) -> None:
        new = self.proposals[self.counts[1] :][: len(seeds)]
        seeds, new[:] = seeds[: len(new)], 0
        new["point"], new["axis"], new["radius"], new["blood"] = (
            seeds[key] for key in ("centre", "tangent", "radius", "blood")
        )
        new["remoteness"], new["length"] = np.resize(remoteness, len(new)), np.resize(lengths, len(new))
        new["parent"], new["origin"], new["is_waiting"] = -1, SEED, 1
        self.counts[1] += len(new)

    def hurry(self, point: Array, reach: float) -> None:
        """Put first all that waits to be tried near a point."""
        waiting = np.flatnonzero(self.proposals["is_waiting"][: self.counts[1]])
        self.proposals["remoteness"][
            waiting[np.linalg.norm(self.proposals["point"][waiting] - point, axis=1) < reach]
        ] = 0


@inlined
def _vector(values: Array) -> Vector:
    return values[0], values[1], values[2]


@inlined
def _distance(a: Vector, b: Vector) -> float:
    offset = along(a, b, -1.0)
    return math.sqrt(dot(offset, offset))


@inlined
def _cell(point: Vector, wide: int, i: int, j: int, k: int) -> int:
    """Lumens too wide for the grid are in a second, coarser one."""
    size = WIDE_CELL_MM if wide else CELL_MM
    x, y, z = (
        math.floor(point[0] / size + i / 2),
        math.floor(point[1] / size + j / 2),
        math.floor(point[2] / size + k / 2),
    )
    return (x * 73856093 ^ y * 19349663 ^ z * 83492791) & (CELLS - 1)


@inlined
def _reach(observer: Observer, radius: float) -> float:
    return max(SAME_LUMEN * radius, SAME_STEP * STEP * scale_of(observer.stencil, radius))


@kernel
def holder_of(observer: Observer, found: Hypotheses, point: Vector, parent: int) -> int:
    """The hypothesis in whose lumen the point lies, or -1. The parent and its parent do not count."""
    best, least = -1, 1.0
    grandparent = found.states[parent].parent if parent >= 0 else -1
    for corner in range(16):
        wide = corner >> 3
        n = found.cells[wide, _cell(point, wide, 2 * (corner & 1) - 1, (corner & 2) - 1, (corner >> 1 & 2) - 1)]
        while n >= 0:
            share = _distance(point, _vector(found.seen[n].centre)) / _reach(observer, found.seen[n].radius)
            if share < least and n != parent and n != grandparent:
                best, least = n, share
            n = found.states[n].next_in_cell
    return best


@kernel
def _propose(
    queue: Any, found: Hypotheses, source: int, origin: int, point: Vector, axis: Vector, radius: float
) -> None:
    n, state = found.counts[1], found.states[source]
    if n < len(found.proposals):
        found.counts[1] += 1
        new = found.proposals[n]
        for a in range(3):
            new.point[a], new.axis[a] = point[a], axis[a]
        new.radius, new.blood, new.loss, new.length = radius, found.seen[source].blood, state.loss, state.length
        new.remoteness = state.remoteness + (
            LEAP_REMOTENESS if origin == LEAP else REMOTENESS_PER_LOSS if origin == RETRY else 0.0
        )
        new.parent, new.origin, new.is_waiting = -1 if origin == LEAP else source, origin, 1
        heapq.heappush(queue, (new.remoteness + REMOTENESS_PER_LOSS * new.loss, n))


@inlined
def _cell_vector(cell: Array, first: int, outward: Vector, around: Vector, axis: Vector) -> Vector:
    return along(
        blend(outward, np.float64(cell[first]), around, np.float64(cell[first + 1])), axis, np.float64(cell[first + 2])
    )


@kernel
def _propose_leaps(queue: Any, observer: Observer, found: Hypotheses, n: int, pose: Any, outputs: Array) -> None:
    """To the arteries that the model sees about the pose, the likeliest first."""
    axis, scale, first_new = _vector(pose.axis), scale_of(observer.stencil, pose.radius), found.counts[1]
    (u, v), centre, onward = plane_axes(axis), _vector(found.seen[n].centre), _vector(found.seen[n].onward)
    while found.counts[1] < first_new + MOST_LEAPS:
        best, spoke, ring = math.log(LEAST_LEAP / (1 - LEAST_LEAP)), -1, 0
        for place in range(SPOKES * len(CELL_RINGS)):
            log_odds = outputs[place % SPOKES, Output.CELLS.value + place // SPOKES * Cell.COLUMNS.value]
            if log_odds > best:
                best, spoke, ring = np.float64(log_odds), place % SPOKES, place // SPOKES
        if spoke < 0:
            return
        cell = outputs[spoke, Output.CELLS.value + ring * Cell.COLUMNS.value :]
        cell[Cell.ARTERY.value] = -np.inf
        outward, around = blend(u, COSINES[spoke], v, SINES[spoke]), blend(u, -SINES[spoke], v, COSINES[spoke])
        middle = blend(outward, CELL_REACH * math.sin(CELL_RINGS[ring]), axis, CELL_REACH * math.cos(CELL_RINGS[ring]))
        point = along(
            _vector(pose.point), along(middle, _cell_vector(cell, Cell.SHIFT.value, outward, around, axis), 1.0), scale
        )
        offset = along(point, centre, -1.0)
        is_new = _distance(offset, along((0.0, 0.0, 0.0), onward, dot(offset, onward))) > CELL_WIDTH * scale / 2
        for other in range(first_new, found.counts[1]):
            is_new &= _distance(point, _vector(found.proposals[other].point)) > CELL_WIDTH * scale
        if is_new:
            way = unit(_cell_vector(cell, Cell.TANGENT.value, outward, around, axis))
            _propose(queue, found, n, np.int64(LEAP), point, way, scale * math.exp(cell[Cell.RADIUS.value]))
            found.proposals[found.counts[1] - 1].loss -= math.log(logistic(best))


@kernel
def _weigh(observer: Observer, rules: Rules, found: Hypotheses, pose: Any, n: int) -> Array:
    """Make row `n` the hypothesis at a proposed pose. Returns the network's outputs."""
    new, state, point, axis = found.seen[n], found.states[n], _vector(pose.point), _vector(pose.axis)
    outputs = observe(observer, point, axis, pose.radius, pose.blood, new)
    scale, prior = scale_of(observer.stencil, pose.radius), 0.0
    if pose.parent >= 0:
        before = found.seen[pose.parent]
        steps = max(_distance(point, _vector(before.centre)) / (STEP * scale_of(observer.stencil, before.radius)), 1.0)
        prior = log_going_on(before, axis) + log_prior(rules, observer.stencil, point, axis, pose.radius, steps, new)
    if new.artery + new.vein > 0.5 and new.centre_error > LOOK_AGAIN * scale:  # it sees more from the middle
        for a in range(3):
            pose.point[a], pose.axis[a] = new.centre[a], new.tangent[a]
        point, axis, pose.radius = _vector(pose.point), _vector(pose.axis), new.radius
        outputs = observe(observer, point, axis, pose.radius, pose.blood, new)
    lumen, state.score = new.artery + new.vein, log_likelihood(rules, new) + prior
    # Where no lumen shows, the model's corrections mean nothing, and the hypothesis coasts on.
    heed = min(2 * lumen, 1.0)
    centre, onward = (
        blend(point, 1 - heed, _vector(new.centre), heed),
        unit(blend(axis, 1 - heed, _vector(new.onward), heed)),
    )
    for a in range(3):
        new.centre[a], new.onward[a] = centre[a], onward[a]
    new.radius, new.blood = pose.radius + heed * (new.radius - pose.radius), blood_after(rules, pose.blood, new)
    step = 0.0
    if not math.isnan(rules.blood):  # against the arteries' own, which is how a vein shows
        new.brightness += math.log((pose.blood - observer.levels.tissue) / (rules.blood - observer.levels.tissue))
    if pose.parent >= 0:
        step = _distance(centre, _vector(found.seen[pose.parent].centre))
    state.parent, state.origin, state.next_in_cell = pose.parent, pose.origin, -1
    state.loss, state.length = max(pose.loss - state.score, 0.0), pose.length + step
    state.remoteness = pose.remoteness + remoteness_of(step, new)
    state.met = holder_of(observer, found, centre, pose.parent) if lumen > 0.5 else -1
    return outputs


@kernel
def grow(observer: Observer, rules: Rules, found: Hypotheses, most: int) -> None:
    """Go on until nothing is left to try, or there are `most` hypotheses."""
    seen, states, proposals, queue = found.seen, found.states, found.proposals, [(0.0, 0)]
    queue.pop()
    for number in range(found.counts[1]):
        if proposals[number].is_waiting:
            heapq.heappush(queue, (proposals[number].remoteness + REMOTENESS_PER_LOSS * proposals[number].loss, number))
    while len(queue) and found.counts[0] < min(most, len(seen)):
        pose, n = proposals[heapq.heappop(queue)[1]], found.counts[0]
        pose.is_waiting, parent, is_root = 0, pose.parent, pose.parent < 0
        if not is_inside(observer.voxels.layout, _vector(pose.point)):
            continue
        if pose.origin != ONWARD and holder_of(observer, found, _vector(pose.point), np.int64(-1)) >= 0:
            continue
        new, state = seen[n], states[n]
        if pose.origin == LEAP:  # it may have landed askew at a wall, from where its two ways lead into two vessels
            observe(observer, _vector(pose.point), _vector(pose.axis), pose.radius, pose.blood, new)
            if new.artery < LEAST_LEAP or holder_of(observer, found, _vector(new.centre), np.int64(-1)) >= 0:
                continue
            for a in range(3):
                pose.point[a], pose.axis[a] = new.centre[a], new.tangent[a]
            pose.radius = new.radius
        outputs = _weigh(observer, rules, found, pose, n)
        centre, is_lumen = _vector(new.centre), new.artery + new.vein > 0.5
        if state.score < WEAK_STEP and pose.origin == ONWARD and states[parent].score > WEAK_STEP:
            start, ahead = (
                _vector(seen[parent].centre),
                unit(
                    along(
                        _vector(pose.axis),
                        _vector(seen[parent].tangent),
                        math.copysign(1, dot(_vector(pose.axis), _vector(seen[parent].tangent))),
                    )
                ),
            )
            for retry in range(min(rules.retries, len(RETRIES))):
                point = along(start, ahead, RETRIES[retry][1] * STEP * scale_of(observer.stencil, pose.radius))
                _propose(queue, found, parent, np.int64(RETRY), point, ahead, RETRIES[retry][0] * pose.radius)
        if state.loss > rules.patience or not is_inside(observer.voxels.layout, centre):
            continue
        if is_root and (state.met >= 0 or not is_lumen or (pose.origin == LEAP and state.score < WEAK_STEP)):
            continue
        found.counts[0] += 1
        if state.met >= 0 or state.length > rules.max_length:
            continue
        if is_lumen:
            wide = int(_reach(observer, new.radius) > CELL_MM / 2)
            cell = _cell(centre, wide, 0, 0, 0)
            state.next_in_cell, found.cells[wide, cell] = found.cells[wide, cell], n
        step = STEP * scale_of(observer.stencil, new.radius)
        for back in range(1 + is_root):  # a branch is followed back too, to where it begins
            way = along((0.0, 0.0, 0.0), _vector(new.tangent), -1.0) if back else _vector(new.onward)
            _propose(queue, found, n, np.int64(ONWARD), along(centre, way, step), way, new.radius)
        if is_lumen:
            _propose_leaps(queue, observer, found, n, pose, outputs)
