"""Best-first search: hypotheses grow along the lumen, into every branch, and merge where they meet.

A step's score is the observation model's log odds plus the shape prior. A path's loss is how far the sum of its
scores lies below its best so far. The hypothesis with the least loss grows first, and one dies at `Rules.patience`.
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
from .observation import EXIT_REACH, EXIT_RINGS, OBSERVATION, STEP, Observer, Output, logistic, observe
from .prior import Rules, blood_after, log_likelihood, log_prior

ROOT, ONWARD, RETRY, EXIT = range(4)  # how a hypothesis came about
HYPOTHESIS = np.dtype(
    [
        *((name, float) for name in ("level", "score", "loss", "length")),  # `level` is the blood that it expects
        *((name, np.int64) for name in ("parent", "origin", "met", "next_in_cell")),
    ]
)
PROPOSAL = np.dtype(
    [("point", float, 3), ("axis", float, 3), ("radius", float), ("cost", float), ("parent", np.int64), ("origin", np.int64)]
)
CELL_MM, CELLS = 6.0, 1 << 14  # the hash grid in which hypotheses find each other
SAME_LUMEN = 0.72  # of a radius: centres this near are in one lumen
SAME_STEP = 0.7  # of a step: and these are, however thin the lumen
LEAST_EXIT = 0.12  # a way out less probable than this is not tried
BRANCHING = 0.5  # log odds: a branch waits until the vessel that it leaves has been followed
WEAK_STEP = 1.0  # log odds under which a step is tried again in other ways
RETRIES = ((1.0, 1.0), (0.5, 0.0), (1.0, 2.0), (1.7, 0.0), (0.3, 1.0))  # factor on the radius; steps straight on
LOSS_PER_MM = 0.002  # breaks ties, so that the search spreads evenly


class Hypotheses(NamedTuple):
    """Room for a search, which later searches from other seeds may share."""

    seen: Array  # OBSERVATION
    states: Array  # HYPOTHESIS
    cells: Array  # the last hypothesis put in each cell
    count: Array  # one number: how many rows are in use

    @classmethod
    def with_room(cls, size: int) -> Hypotheses:
        return cls(np.empty(size, OBSERVATION), np.empty(size, HYPOTHESIS), np.full((2, CELLS), -1), np.zeros(1, np.int64))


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
    size = CELL_MM * (1 + 7 * wide)
    x, y, z = math.floor(point[0] / size + i / 2), math.floor(point[1] / size + j / 2), math.floor(point[2] / size + k / 2)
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
def _propose(queue: Any, proposals: Array, state: Any, parent: int, origin: int, point: Vector, axis: Vector, radius: float, cost: float) -> None:
    """The last row of `proposals` counts the others."""
    n = proposals[-1].parent
    if n < len(proposals) - 1:
        proposals[-1].parent += 1
        new = proposals[n]
        for a in range(3):
            new.point[a], new.axis[a] = point[a], axis[a]
        new.radius, new.cost, new.parent, new.origin = radius, cost, parent, origin
        waits = BRANCHING if origin == EXIT else 0.0
        heapq.heappush(queue, (state.loss + cost + waits + LOSS_PER_MM * state.length, n))


@inlined
def _is_peak(outputs: Array, spoke: int, ring: int) -> bool:
    own = outputs[spoke, Output.EXITS.value + 4 * ring]
    around = SPOKES // 2 if ring == 0 or ring == len(EXIT_RINGS) - 1 else 1
    for other in range(max(ring - 1, 0), min(ring + 2, len(EXIT_RINGS))):
        for turn in range(-around, around + 1):
            if outputs[(spoke + turn) % SPOKES, Output.EXITS.value + 4 * other] > own:
                return False
    return True


@kernel
def _propose_exits(queue: Any, proposals: Array, state: Any, n: int, pose: Any, scale: float, outputs: Array) -> None:
    axis = _vector(pose.axis)
    u, v = plane_axes(axis)
    for spoke in range(SPOKES):
        for ring in range(len(EXIT_RINGS)):
            column = Output.EXITS.value + 4 * ring
            if outputs[spoke, column] > math.log(LEAST_EXIT / (1 - LEAST_EXIT)) and _is_peak(outputs, spoke, ring):
                outward, around = blend(u, COSINES[spoke], v, SINES[spoke]), blend(u, -SINES[spoke], v, COSINES[spoke])
                sine, cosine = math.sin(EXIT_RINGS[ring]), math.cos(EXIT_RINGS[ring])
                turn, tilt = np.float64(outputs[spoke, column + 2]), np.float64(outputs[spoke, column + 3])
                way = unit(along(blend(outward, sine + tilt * cosine, axis, cosine - tilt * sine), around, turn))
                point, radius = along(_vector(pose.point), way, EXIT_REACH * scale), scale * math.exp(outputs[spoke, column + 1])
                cost = -math.log(logistic(np.float64(outputs[spoke, column])))
                _propose(queue, proposals, state, n, np.int64(EXIT), point, way, radius, cost)


@kernel
def _grow(observer: Observer, rules: Rules, found: Hypotheses, proposals: Array, levels: Array, most: int) -> None:
    seen, states, queue = found.seen, found.states, [(0.0, root) for root in range(len(levels))]
    while len(queue) and found.count[0] < most:
        number = heapq.heappop(queue)[1]
        pose, n = proposals[number], found.count[0]
        point, axis, parent = _vector(pose.point), _vector(pose.axis), pose.parent
        if not is_inside(observer.voxels.layout, point):
            continue
        if pose.origin >= RETRY and holder_of(observer, found, point, np.int64(-1)) >= 0:
            continue
        new, state = seen[n], states[n]
        level = levels[number] if parent < 0 else states[parent].level
        outputs = observe(observer, point, axis, pose.radius, level, new)
        lumen, likelihood = new.artery + new.vein, log_likelihood(rules, new)
        # Where no lumen shows, the model's corrections mean nothing, and the hypothesis coasts on.
        heed = min(2 * lumen, 1.0)
        centre = blend(point, 1 - heed, _vector(new.centre), heed)
        onward = unit(blend(axis, 1 - heed, _vector(new.onward), heed))
        new.radius = pose.radius + heed * (new.radius - pose.radius)
        for a in range(3):
            new.centre[a] = centre[a]
        state.parent, state.origin, state.next_in_cell = parent, pose.origin, -1
        state.level, state.score, state.loss, state.length = blood_after(rules, observer.levels, level, new), likelihood, 0.0, 0.0
        if parent >= 0:
            state.score += log_prior(rules, observer.stencil, point, axis, pose.radius, new) - pose.cost
            state.loss = max(states[parent].loss - state.score, 0.0)
            state.length = states[parent].length + _distance(centre, _vector(seen[parent].centre))
            if likelihood < WEAK_STEP and pose.origin == ONWARD and states[parent].score > 0:
                start, ahead = _vector(seen[parent].centre), _vector(seen[parent].tangent)
                for retry in range(min(rules.retries, len(RETRIES))):
                    factor, steps = RETRIES[retry]
                    reach = STEP * scale_of(observer.stencil, pose.radius)
                    again = along(start, ahead, (1 + steps) * reach) if steps else point
                    _propose(queue, proposals, states[parent], parent, np.int64(RETRY), again, ahead, factor * pose.radius, BRANCHING)
        state.met = holder_of(observer, found, centre, parent) if lumen > 0.5 else -1
        if state.loss > rules.patience or not is_inside(observer.voxels.layout, centre):
            continue
        found.count[0] += 1
        if state.met >= 0 or state.length > rules.max_length:
            continue
        if lumen > 0.5:
            wide = int(_reach(observer, new.radius) > CELL_MM / 2)
            cell = _cell(centre, wide, 0, 0, 0)
            state.next_in_cell, found.cells[wide, cell] = found.cells[wide, cell], n
        step = STEP * scale_of(observer.stencil, new.radius)
        _propose(queue, proposals, state, n, np.int64(ONWARD), along(centre, onward, step), onward, new.radius, 0.0)
        if (pose.origin == ROOT or pose.origin == EXIT) and lumen > 0.5:  # back, to where this branch begins
            back = along((0.0, 0.0, 0.0), _vector(new.tangent), -1.0)
            _propose(queue, proposals, state, n, np.int64(ONWARD), along(centre, back, step), back, new.radius, 0.0)
        if lumen > LEAST_EXIT:
            _propose_exits(queue, proposals, state, n, pose, scale_of(observer.stencil, pose.radius), outputs)


def grow(observer: Observer, rules: Rules, found: Hypotheses, seeds: Array, most: int | None = None) -> None:
    """Add what can be reached from these observations, up to `most` more hypotheses."""
    most = min(len(found.seen), int(found.count[0]) + (most or len(found.seen)))
    proposals = np.empty(6 * (most - int(found.count[0])) + len(seeds) + 1, PROPOSAL)
    roots = proposals[: len(seeds)]
    roots["point"], roots["axis"], roots["radius"] = seeds["centre"], seeds["tangent"], seeds["radius"]
    roots["cost"], roots["parent"], roots["origin"], proposals[-1]["parent"] = 0, -1, ROOT, len(seeds)
    _grow(observer, rules, found, proposals, seeds["blood"].copy(), most)
