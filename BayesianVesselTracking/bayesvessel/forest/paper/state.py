"""A chain's state as plain arrays, and the edits that moves are made of.

A move edits vertices in place. Each is first copied to a journal, from which the change in prior and likelihood
follows, and by which a refused move is undone.
"""

import random
from typing import Any, NamedTuple

import numpy as np

from ...imaging.vectors import Vector, dot
from ...model.arrays import Array
from ..uncounted import inlined, kernel

Record = Any  # one element of a structured array

NONE = -1
NEIGHBOUR_REACH = 12.0  # how far a graft may reach, and the side of a cell of the neighbour grid
JOURNAL_SIZE = 256
CHUNK = 2048  # pixels weighed at a time

_FLOATS = ("z", "y", "x", "log_width", "log_amplitude", "log_prior")
_STEP = ("step_z", "step_y", "step_x")  # from the parent, as drawn in the residual
_LINKS = ("parent", "first", "second", "slot", "cell", "next_in_cell", "index")
VERTEX = np.dtype(
    [(name, "f8") for name in _FLOATS + _STEP]
    + [(name, "i4") for name in _LINKS]
    + [("alive", "?"), ("in_journal", "?")],
    align=True,
)
TOTALS = np.dtype([(name, "i8") for name in ("count", "edited", "born")] + [("log_prior", "f8"), ("fit", "f8")])


class Chain(NamedTuple):
    vertices: Array  # VERTEX; the width and amplitude are those of the edge to the parent
    order: Array  # the live vertices' indices, then the free ones
    cells: Array  # first vertex in each cell of the neighbour grid
    residual: Array  # image minus kernels
    journal: Array  # VERTEX, as they were before the move
    totals: Array  # one TOTALS; `fit` is half the fall in the squared residual since the empty forest
    scratch: Array


def empty_chain(image: Array, capacity: int) -> Chain:
    vertices = np.zeros(capacity, VERTEX)
    vertices["index"] = vertices["slot"] = np.arange(capacity)
    return Chain(
        vertices,
        np.arange(capacity, dtype=np.int32),
        np.full([int(side // NEIGHBOUR_REACH) + 1 for side in image.shape], NONE, np.int32),
        np.array(image, dtype=np.float32, order="C"),
        np.zeros(JOURNAL_SIZE, VERTEX),
        np.zeros(1, TOTALS),
        np.zeros((4, CHUNK), np.float32),
    )


@inlined
def position(vertex: Record) -> Vector:
    return vertex.z, vertex.y, vertex.x


@inlined
def between(start: Record, end: Record) -> Vector:
    return end.z - start.z, end.y - start.y, end.x - start.x


@inlined
def child_count(vertex: Record) -> int:
    return int(vertex.first != NONE) + int(vertex.second != NONE)


@inlined
def edit(chain: Chain, index: int) -> Record:
    """The vertex, safe to change."""
    vertex, totals = chain.vertices[index], chain.totals[0]
    if not vertex.in_journal:
        chain.journal[totals.edited] = vertex
        totals.edited += 1
        vertex.in_journal = True
    return vertex


@inlined
def create(chain: Chain, at: Vector) -> Record:
    totals = chain.totals[0]
    vertex = edit(chain, chain.order[totals.count + totals.born])
    totals.born += 1
    vertex.z, vertex.y, vertex.x = at
    vertex.parent = vertex.first = vertex.second = NONE
    vertex.alive = True
    return vertex


@inlined
def attach(chain: Chain, child: Record, parent: Record) -> None:
    edit(chain, child.index).parent = parent.index
    edit(chain, parent.index)
    if parent.first == NONE:
        parent.first = child.index
    else:
        parent.second = child.index


@inlined
def detach(chain: Chain, child: Record) -> Record:
    """Returns the former parent."""
    parent = edit(chain, child.parent)
    edit(chain, child.index).parent = NONE
    if parent.first == child.index:
        parent.first = parent.second
    parent.second = NONE
    return parent


@kernel
def undo(chain: Chain) -> None:
    totals = chain.totals[0]
    for entry in range(totals.edited):
        chain.vertices[chain.journal[entry].index] = chain.journal[entry]
    totals.edited = totals.born = 0


@kernel
def keep(chain: Chain) -> None:
    """Brings the list of live vertices and the neighbour grid up to date with the edits."""
    totals = chain.totals[0]
    totals.count += totals.born
    for entry in range(totals.edited):
        old = chain.journal[entry]
        vertex = chain.vertices[old.index]
        vertex.in_journal = False
        cell = _cell_of(chain, vertex) if vertex.alive else NONE
        if old.alive and cell != old.cell:
            _leave_cell(chain, vertex)
        if vertex.alive and not (old.alive and cell == old.cell):
            vertex.cell, vertex.next_in_cell = cell, chain.cells.flat[cell]
            chain.cells.flat[cell] = vertex.index
        if old.alive and not vertex.alive:
            totals.count -= 1
            last = chain.vertices[chain.order[totals.count]]
            chain.order[vertex.slot], chain.order[totals.count] = last.index, vertex.index
            last.slot, vertex.slot = vertex.slot, totals.count
    totals.edited = totals.born = 0


@kernel
def made_a_loop(chain: Chain) -> bool:
    for entry in range(chain.totals[0].edited):
        old = chain.journal[entry]
        above = chain.vertices[old.index].parent
        if old.alive and above != old.parent:
            for _ in range(chain.totals[0].count):
                if above == NONE or above == old.index:
                    break
                above = chain.vertices[above].parent
            if above != NONE:
                return True
    return False


@inlined
def cell_along(coordinate: float, side: float, cells: int) -> int:
    return min(max(int((coordinate + 0.5) / side), 0), cells - 1)


@inlined
def _cell_of(chain: Chain, vertex: Record) -> int:
    depth, height, width = chain.cells.shape
    row = cell_along(vertex.z, NEIGHBOUR_REACH, depth) * height + cell_along(vertex.y, NEIGHBOUR_REACH, height)
    return row * width + cell_along(vertex.x, NEIGHBOUR_REACH, width)


@inlined
def _leave_cell(chain: Chain, vertex: Record) -> None:
    before = chain.cells.flat[vertex.cell]
    if before == vertex.index:
        chain.cells.flat[vertex.cell] = vertex.next_in_cell
        return
    while chain.vertices[before].next_in_cell != vertex.index:
        before = chain.vertices[before].next_in_cell
    chain.vertices[before].next_in_cell = vertex.next_in_cell


@inlined
def are_neighbours(a: Record, b: Record) -> bool:
    offset = between(a, b)
    return a.index != b.index and dot(offset, offset) < NEIGHBOUR_REACH**2


@kernel
def random_neighbour(chain: Chain, vertex: Record) -> tuple[int, int]:
    """One of the vertices within reach, or NONE, and how many there are."""
    depth, height, width = chain.cells.shape
    k, j, i = vertex.cell // (height * width), vertex.cell // width % height, vertex.cell % width
    chosen, count = NONE, 0
    for z in range(max(k - 1, 0), min(k + 2, depth)):
        for y in range(max(j - 1, 0), min(j + 2, height)):
            for x in range(max(i - 1, 0), min(i + 2, width)):
                other = chain.cells[z, y, x]
                while other != NONE:
                    if are_neighbours(vertex, chain.vertices[other]):
                        count += 1
                        if random.random() * count < 1:
                            chosen = other
                    other = chain.vertices[other].next_in_cell
    return chosen, count
