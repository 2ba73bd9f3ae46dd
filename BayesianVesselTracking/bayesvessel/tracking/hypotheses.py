"""The table of tube hypotheses, with a queue of those waiting and a spatial index of those grown."""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, dot
from ..model.arrays import Array
from .section import Look

NODE = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "z", "dx", "dy", "dz", "radius", "core", "peak")),
        ("free", "f8"),  # 0..1, how far its wall borders on dark tissue
        ("lumen", "f8"),  # the intensity and the radius that its path has come to expect
        ("calibre", "f8"),
        ("length", "f8"),  # mm from the root
        ("gain", "f8"),  # log odds that this step adds
        ("debt", "f8"),  # log odds that its path has lost and not won back
        ("cost", "f8"),  # its place in the queue
        ("parent", "i8"),
        ("root", "i8"),
        ("anchor", "i8"),  # its last ancestor with no debt
        ("passed", "i8"),  # whether the vessel has been followed well beyond it
        ("fate", "i8"),
        ("met", "i8"),  # the node that it merged into
        ("neighbour", "i8"),  # the next node in its bucket
    ]
)
# What became of a node. Those from GROWN on are part of the tree.
WAITING, MERGED, GROWN, AT_EDGE, AT_LIMIT, TOO_WIDE, TOO_NARROW = range(7)
BUCKETS = 1 << 14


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
def push(frontier: Frontier) -> None:
    """Let the node after the last counted one wait its turn."""
    nodes, heap, _, counts = frontier
    index, at = counts[0], counts[1]
    counts[0], counts[1] = index + 1, at + 1
    while at > 0 and nodes[heap[(at - 1) // 2]].cost > nodes[index].cost:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = index


@inlined
def pop(frontier: Frontier) -> int:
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


@inlined
def enter(frontier: Frontier, look: Look, index: int) -> None:
    """Make a node findable as a forerunner."""
    bucket = _bucket(position(frontier.nodes[index]), 2 * look.calibre)
    frontier.nodes[index].neighbour, frontier.buckets[bucket] = frontier.buckets[bucket], index


@kernel
def forerunner(frontier: Frontier, look: Look, index: int) -> int:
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
                < max(0.51 * smaller, (0.4 if node.debt < 2 else 0.55) * look.calibre) ** 2
                and abs(dot(heading(node), heading(other))) > 0.54
                and node.radius < 1.5 * other.radius
                and at != node.parent
            ):
                return at
            at = other.neighbour
    return -1
