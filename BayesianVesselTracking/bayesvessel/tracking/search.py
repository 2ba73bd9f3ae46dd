"""Best-first growth of a tree of tube hypotheses.

Hypotheses do not compete with others far away, so a narrowed artery is not starved by a clean branch.
One dies when its path has lost `patience` of log odds without winning them back, or when a likelier one
has already passed the same place the same way.
"""

import math

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import along, blend, dot, plane_axes, unit
from ..imaging.voxels import Voxels, is_inside
from ..model.arrays import Array
from .hypotheses import (
    AT_EDGE,
    AT_LIMIT,
    BUCKETS,
    GROWN,
    MERGED,
    NODE,
    TOO_NARROW,
    TOO_WIDE,
    Frontier,
    enter,
    forerunner,
    heading,
    pop,
    position,
    push,
    step_length,
)
from .proposals import CALCIUM, Rules, Scene, propose, try_ostium
from .rays import GOLDEN_ANGLE
from .section import Look, scratch_for

SPOKES = 12
FAN = 6
PLAIN_SAILING = 0.68  # with more evidence straight ahead, no other way is tried
IDLE_NODES = 110  # per unit of patience: how many may grow in debt, with no sound one among them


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


@inlined
def _expand(scene: Scene, frontier: Frontier, index: int) -> None:
    look, rules, node = scene.look, scene.rules, frontier.nodes[index]
    if node.debt == 0 and node.free > 0.6:
        try_ostium(scene, frontier, index)
    if propose(scene, frontier, index, heading(node), node.radius, np.bool_(False)) > PLAIN_SAILING:
        return
    if look.bright_is_wall and node.gain < 0 and node.peak > node.lumen + CALCIUM * look.contrast:
        propose(scene, frontier, index, heading(node), 1.15 * node.radius, np.bool_(True))
    u, v = plane_axes(heading(node))
    blades = FAN if node.debt < 1 else FAN // 2
    for blade in range(blades):
        angle = 2 * math.pi * blade / blades + GOLDEN_ANGLE * index + rules.twist
        sideways = blend(u, math.cos(angle), v, math.sin(angle))
        tilt, shrink = (0.9, 0.7) if blade % 2 else (0.6, 1.0)
        way = unit(along(heading(node), sideways, tilt))
        propose(scene, frontier, index, way, shrink * node.radius, np.bool_(False))


@kernel
def _grow(scene: Scene, frontier: Frontier, roots: int) -> None:
    (voxels, look, rules, _), nodes = scene, frontier.nodes
    for _root in range(roots):
        push(frontier)
    idle = 0
    while (
        idle < IDLE_NODES * rules.patience and frontier.counts[1] > 0 and frontier.counts[0] + 2 * FAN + 1 < len(nodes)
    ):
        index = pop(frontier)
        node = nodes[index]
        # Beside a vessel that went on, a loss is borne only in soft tissue, where it may be a narrowed branch.
        side_patience = (0.7 if node.free > 0.71 else 0.22) * rules.patience
        if node.debt > side_patience and _is_bypassed(nodes, node.anchor, 3.5 * look.calibre):
            continue
        node.met = forerunner(frontier, look, index) if index >= roots else -1
        if node.met >= 0:
            node.fate = MERGED
            continue
        enter(frontier, look, index)
        node.fate = _fate(voxels, look, rules, node)
        if node.debt == 0:
            _mark_passed(nodes, index, 6 * look.calibre)
        idle = max(idle - 50, 0) if node.debt == 0 else idle + 1
        if node.fate == GROWN:
            _expand(scene, frontier, index)


def grow(voxels: Voxels, look: Look, rules: Rules, roots: Array, most_nodes: int) -> Array:
    """Every hypothesis tried, from `roots` of rows (point, heading, radius, lumen). Parents precede children."""
    nodes = np.zeros(most_nodes + len(roots), NODE)
    first = nodes[: len(roots)]
    for name, column in zip(("x", "y", "z", "dx", "dy", "dz", "radius", "lumen"), roots.T, strict=True):
        first[name] = column
    first["calibre"], first["core"] = look.calibre, first["lumen"]
    first["parent"], first["root"] = -1, range(len(roots))
    first["anchor"], first["cost"] = first["root"], -1e9
    frontier = Frontier(nodes, np.empty(len(nodes), np.int64), np.full(BUCKETS, -1, np.int64), np.zeros(2, np.int64))
    _grow(Scene(voxels, look, rules, scratch_for(SPOKES)), frontier, len(roots))
    return nodes[: frontier.counts[0]]
