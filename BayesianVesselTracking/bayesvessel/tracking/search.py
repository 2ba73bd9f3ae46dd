"""Best-first growth of a tree of tube hypotheses.

Hypotheses do not compete with others far away, so a narrowed artery is not starved by a clean branch.
One dies when its path has lost `patience` of log odds without winning them back, or when a likelier one
has already passed the same place the same way.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import inlined, kernel
from .evidence import NO_LUMEN, calcified_evidence, dimming, robust_square, section_evidence
from .section import Look, Scratch, fit_section, measure_core, scratch_for, with_lumen
from .vectors import Vector, along, blend, dot, plane_axes, unit
from .voxels import Voxels, is_inside, read_line

_MEASURES = [
    "x",
    "y",
    "z",
    "dx",
    "dy",
    "dz",
    "radius",
    "wall",
    "core",
    "peak",
    "spread",
    "outside",
    "lumen",
    "calibre",
    "length",
    "gain",
    "debt",
    "cost",
]
_LINKS = ["parent", "root", "met", "fate", "neighbour", "anchor", "passed"]
NODE = np.dtype([(name, "f8") for name in _MEASURES] + [(name, "i8") for name in _LINKS])
# What became of a node. Those from GROWN on are part of the tree.
WAITING, MERGED, GROWN, AT_EDGE, AT_LIMIT, TOO_WIDE, TOO_NARROW = range(7)
SPOKES = 12
FAN = 6
BUCKETS = 1 << 14


class Rules(NamedTuple):
    patience: float
    max_length: float
    bend: float  # radians per step
    narrowest: float
    widest: float


class Frontier(NamedTuple):
    nodes: Array
    heap: Array  # of waiting nodes, the least cost first
    buckets: Array  # a spatial hash: the last grown node of each cell, chained by `neighbour`
    counts: Array  # of nodes and of heap entries


def positions_of(nodes: Array) -> Array:
    return np.stack([nodes["x"], nodes["y"], nodes["z"]], axis=-1)


def headings_of(nodes: Array) -> Array:
    return np.stack([nodes["dx"], nodes["dy"], nodes["dz"]], axis=-1)


@inlined
def position(node: np.record) -> Vector:
    return node.x, node.y, node.z


@inlined
def heading(node: np.record) -> Vector:
    return node.dx, node.dy, node.dz


@inlined
def step_length(look: Look, radius: float) -> float:
    return max(0.5 * radius, 1.2 * look.blur, 0.3 * look.calibre)


@kernel
def _push(frontier: Frontier) -> None:
    """Let the node after the last counted one wait its turn."""
    nodes, heap, _, counts = frontier
    index, at = counts[0], counts[1]
    counts[0], counts[1] = index + 1, at + 1
    while at > 0 and nodes[heap[(at - 1) // 2]].cost > nodes[index].cost:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = index


@inlined
def _pop(frontier: Frontier) -> int:
    nodes, heap, _, counts = frontier
    counts[1] -= 1
    best, last, at = heap[0], heap[counts[1]], 0
    while 2 * at + 1 < counts[1]:
        child = 2 * at + 1
        if child + 1 < counts[1] and nodes[heap[child + 1]].cost < nodes[heap[child]].cost:
            child += 1
        if nodes[heap[child]].cost >= nodes[last].cost:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last
    return best


@inlined
def _bucket(point: Vector, cell: float) -> int:
    i, j, k = math.floor(point[0] / cell), math.floor(point[1] / cell), math.floor(point[2] / cell)
    return (i * 73856093 ^ j * 19349663 ^ k * 83492791) & (BUCKETS - 1)


@kernel
def _forerunner(frontier: Frontier, look: Look, index: int) -> int:
    """A grown node that lies where this one does and along the same line, or -1."""
    nodes, node, reach = frontier.nodes, frontier.nodes[index], look.calibre
    for corner in range(8):
        way = 2.0 * (corner & 1) - 1, 2.0 * (corner >> 1 & 1) - 1, 2.0 * (corner >> 2) - 1
        at = frontier.buckets[_bucket(along(position(node), way, reach), 2 * reach)]
        while at >= 0:
            other = nodes[at]
            gap, smaller = along(position(node), position(other), -1.0), min(node.radius, other.radius)
            ahead = dot(gap, heading(other))
            if other.passed and node.debt > other.debt + 2 and dot(gap, gap) < (0.8 * other.radius) ** 2:
                return at
            if (
                abs(ahead) < 0.65 * step_length(look, smaller)
                and dot(gap, gap) - ahead * ahead
                < max(0.45 * smaller, (0.3 if node.debt < 2 else 0.55) * look.calibre) ** 2
                and abs(dot(heading(node), heading(other))) > 0.7
                and node.radius < 1.5 * other.radius
                and at != node.parent
            ):
                return at
            at = other.neighbour
    return -1


@kernel
def _propose(
    voxels: Voxels,
    look: Look,
    rules: Rules,
    scratch: Scratch,
    frontier: Frontier,
    parent: int,
    way: Vector,
    guess: float,
    calcified: bool,
) -> float:
    """Try one step from `parent`. Returns the evidence of the section found there."""
    old, new = frontier.nodes[parent], frontier.nodes[frontier.counts[0]]
    here = with_lumen(look, old.lumen, look.bright_is_wall and not calcified)
    stride = step_length(look, old.radius)
    origin = along(position(old), way, stride)
    read_line(voxels, origin, way, scratch.profile, np.int64(1))
    if scratch.profile[0] < old.lumen - 0.9 * here.contrast:
        return NO_LUMEN
    fit = fit_section(voxels, here, scratch, origin, way, guess)
    chord = along(fit.centre, position(old), -1.0)
    distance = math.sqrt(dot(chord, chord))
    turn = math.acos(min(max(dot(chord, heading(old)) / distance, -1.0), 1.0))
    if not (turn < 1.3 and distance < 2 * stride):
        return NO_LUMEN
    core, spread = measure_core(voxels, here, scratch, fit.centre, way, fit.radius)
    if calcified:
        evidence = calcified_evidence(here, fit.wall, core) if fit.peak > old.lumen + 0.3 * here.contrast else NO_LUMEN
    else:
        evidence = section_evidence(here, fit.radius, fit.wall, fit.outside, core, spread)
    new.peak = fit.peak

    scale = fit.radius / old.calibre
    unlikely_shape = (
        0.5 * (turn / rules.bend) ** 2
        + robust_square(math.log(fit.radius / old.radius) / 0.25, 1.5)
        + 3 * max(math.log(scale / 1.7), 0.0)
        + 0.8 * max(math.log(0.55 / scale), 0.0)
    )
    steps = distance / step_length(look, max(old.radius, look.calibre))
    new.gain = (evidence - unlikely_shape) * steps
    new.debt = max(old.debt * (1 + 0.02 * steps) - new.gain, 0.0)
    new.cost = new.debt * max(look.calibre / old.calibre, 1.0) ** 2 - 0.3 * new.gain / steps
    if not new.debt < rules.patience:
        return evidence

    new.x, new.y, new.z = fit.centre
    new.dx, new.dy, new.dz = unit(blend(chord, 0.6 / distance, way, 0.4))
    new.spread, new.outside = spread, fit.outside
    new.radius, new.wall, new.core, new.length = fit.radius, fit.wall, core, old.length + distance
    # What the vessel looks like is learnt only from sections that are surely of it.
    trust = steps * min(max(evidence, 0.0), 1.0) / (1 + new.debt)
    drift = (0.04 if look.steady else 0.3) * trust * (1 - dimming(look, fit.radius) / 0.7) ** 2
    new.lumen = old.lumen + drift * (core - old.lumen)
    new.calibre = old.calibre + 0.03 * trust * (fit.radius - old.calibre)
    new.parent, new.root, new.met, new.fate = parent, old.root, -1, WAITING
    new.anchor, new.passed = old.anchor if new.debt > 0 else frontier.counts[0], 0
    met = _forerunner(frontier, look, frontier.counts[0])
    if met < 0 or frontier.nodes[met].root != new.root:
        _push(frontier)
    return evidence


@inlined
def _fate(voxels: Voxels, look: Look, rules: Rules, node: np.record) -> int:
    if not is_inside(voxels.layout, along(position(node), heading(node), step_length(look, node.radius))):
        return AT_EDGE
    if node.length >= rules.max_length:
        return AT_LIMIT
    if node.radius > rules.widest * node.calibre:
        return TOO_WIDE
    return TOO_NARROW if node.calibre < rules.narrowest else GROWN


@inlined
def _mark_passed(nodes: Array, index: int, lead: float) -> None:
    """Note on the ancestors of a sound node that the vessel has been followed well beyond them."""
    node, at = nodes[index], index
    while at >= 0 and not nodes[at].passed:
        earlier = nodes[at]
        if earlier.length < node.length - lead:
            goes_on = dot(heading(earlier), along(position(node), position(earlier), -1.0)) > 0.3 * lead
            earlier.passed = goes_on or earlier.length < node.length - 8 * lead
        at = earlier.parent


@inlined
def _is_bypassed(nodes: Array, index: int, lead: float) -> bool:
    at = index
    while at >= 0 and nodes[index].length - nodes[at].length < lead:
        if nodes[at].passed:
            return True
        at = nodes[at].parent
    return False


@kernel
def _grow(voxels: Voxels, look: Look, rules: Rules, scratch: Scratch, frontier: Frontier, roots: int) -> None:
    nodes = frontier.nodes
    for _ in range(roots):
        _push(frontier)
    idle = 0
    while idle < 100 * rules.patience and frontier.counts[1] > 0 and frontier.counts[0] + 2 * FAN + 1 < len(nodes):
        index = _pop(frontier)
        node = nodes[index]
        in_plaque = (
            node.wall > 0.6 and node.outside < node.lumen - 0.5 * look.contrast and node.radius > 0.6 * node.calibre
        )
        if node.debt > (0.7 if in_plaque else 0.25) * rules.patience and _is_bypassed(
            nodes, node.anchor, 3.5 * look.calibre
        ):
            continue
        node.met = _forerunner(frontier, look, index) if index >= roots else -1
        if node.met >= 0:
            node.fate = MERGED
            continue
        bucket = _bucket(position(node), 2 * look.calibre)
        node.neighbour, frontier.buckets[bucket] = frontier.buckets[bucket], index
        node.fate = _fate(voxels, look, rules, node)
        if node.debt == 0:
            _mark_passed(nodes, index, 6 * look.calibre)
        idle = max(idle - 50, 0) if node.debt == 0 else idle + 1
        if node.fate != GROWN:
            continue
        if _propose(voxels, look, rules, scratch, frontier, index, heading(node), node.radius, np.bool_(False)) > 1.0:
            continue
        if look.bright_is_wall and node.gain < 0 and node.peak > node.lumen + 0.3 * look.contrast:
            _propose(voxels, look, rules, scratch, frontier, index, heading(node), 1.15 * node.radius, np.bool_(True))
        u, v = plane_axes(heading(node))
        blades = FAN if node.debt < 1 else FAN // 2
        for blade in range(blades):
            angle = 2 * math.pi * blade / blades + 2.4 * index
            sideways = blend(u, math.cos(angle), v, math.sin(angle))
            tilt, shrink = (0.9, 0.7) if blade % 2 else (0.55, 1.0)
            way = unit(along(heading(node), sideways, tilt))
            guess = node.radius * shrink
            _propose(voxels, look, rules, scratch, frontier, index, way, guess, np.bool_(False))


def grow(voxels: Voxels, look: Look, rules: Rules, roots: Array, most_nodes: int) -> Array:
    """Every hypothesis tried, from `roots` of rows (point, heading, radius, lumen). Parents precede children."""
    nodes = np.zeros(most_nodes + len(roots), NODE)
    first = nodes[: len(roots)]
    for name, column in zip(("x", "y", "z", "dx", "dy", "dz", "radius", "lumen"), roots.T, strict=True):
        first[name] = column
    first["calibre"], first["core"], first["parent"], first["root"] = (
        look.calibre,
        first["lumen"],
        -1,
        range(len(roots)),
    )
    first["anchor"], first["cost"] = first["root"], -1e9
    frontier = Frontier(nodes, np.empty(len(nodes), np.int64), np.full(BUCKETS, -1, np.int64), np.zeros(2, np.int64))
    _grow(voxels, look, rules, scratch_for(SPOKES), frontier, len(roots))
    return nodes[: frontier.counts[0]]
