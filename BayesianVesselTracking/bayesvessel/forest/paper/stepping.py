"""Metropolis-Hastings steps: choose a move, weigh it, keep or undo it."""

import math
import random

import numpy as np

from ...model.arrays import Array
from ..uncounted import kernel
from . import moves
from .likelihood import fit_change
from .prior import Model, prior_change
from .proposals import Guide
from .state import NONE, Chain, attach, create, keep, made_a_loop, undo

# Name, reverse, and tries per vertex in a sweep. Those that apply only at a root or leaf are tried most.
MOVES = (
    ("birth", "death", 0.04),
    ("death", "birth", 0.5),
    ("add", "delete", 4.0),
    ("delete", "add", 4.0),
    ("graft", "split", 1.0),
    ("split", "graft", 0.03),
    ("insert", "remove", 0.12),
    ("remove", "insert", 0.12),
    ("shift", "shift", 0.6),
    ("reshape", "reshape", 0.15),
    ("reattach", "reattach", 0.2),
    ("swap", "swap", 0.1),
    ("reroot", "reroot", 0.2),
)
NAMES = [name for name, _, _ in MOVES]
BIRTH, DEATH, ADD, DELETE, GRAFT, SPLIT, INSERT, REMOVE, SHIFT, RESHAPE, REATTACH, SWAP, REROOT = range(len(MOVES))
RATES = np.array([rate for _, _, rate in MOVES])
TRIES_PER_SWEEP = float(RATES.sum())
_RUNNING_RATES = np.cumsum(RATES)
_LOG_CHOICE_RATIOS = np.log(RATES[[NAMES.index(reverse) for _, reverse, _ in MOVES]] / RATES)


@kernel
def propose(chain: Chain, model: Model, guide: Guide, move: int, index: int, edges: int) -> float:
    """Edits the forest at a vertex, and returns the log ratio of proposal densities."""
    vertex = chain.vertices[index]
    if move == BIRTH:
        ratio = moves.birth(chain, model, guide, edges)
    elif move == DEATH:
        ratio = moves.death(chain, model, guide, vertex, edges)
    elif move == ADD:
        ratio = moves.add(chain, model, guide, vertex, edges)
    elif move == DELETE:
        ratio = moves.delete(chain, model, guide, vertex, edges)
    elif move == GRAFT:
        ratio = moves.graft(chain, model, guide, vertex)
    elif move == SPLIT:
        ratio = moves.split(chain, model, guide, vertex)
    elif move == INSERT:
        ratio = moves.insert(chain, model, guide, vertex)
    elif move == REMOVE:
        ratio = moves.remove(chain, model, guide, vertex)
    elif move == SHIFT:
        ratio = moves.shift(chain, model, vertex)
    elif move == RESHAPE:
        ratio = moves.reshape(chain, model, vertex)
    elif move == REATTACH:
        ratio = moves.reattach(chain, vertex)
    elif move == SWAP:
        ratio = moves.swap(chain, vertex)
    else:
        ratio = moves.reroot(chain, vertex)
    return ratio + _LOG_CHOICE_RATIOS[move]


@kernel
def accept(chain: Chain, prior_gain: float, redraw: bool) -> None:
    totals = chain.totals[0]
    totals.log_prior += prior_gain
    if redraw:
        totals.fit += fit_change(chain, redraw)
    keep(chain)


@kernel
def run(chain: Chain, model: Model, guide: Guide, tries: int, temperature: float, tally: Array) -> None:
    """At temperature 1 the posterior is the equilibrium. `tally` counts each move's proposals and acceptances."""
    totals = chain.totals[0]
    for _ in range(tries):
        move = np.searchsorted(_RUNNING_RATES, random.random() * _RUNNING_RATES[-1])
        grows = move in (BIRTH, ADD, INSERT)
        if (move != BIRTH and totals.count == 0) or (grows and totals.count + moves.LONGEST_TWIG >= len(chain.order)):
            continue
        index = chain.order[int(random.random() * totals.count)]
        ratio = propose(chain, model, guide, move, index, moves.twig_length() if move <= DELETE else 0)
        if ratio > moves.REFUSED:
            tally[move, 0] += 1
            prior_gain = prior_change(chain, model)
            redraw = move != REROOT and model.precision > 0 and prior_gain > -math.inf
            gain = prior_gain + (model.precision * fit_change(chain, not redraw) if redraw else 0.0)
            may_loop = move in (GRAFT, REATTACH, SWAP)  # finding out takes a walk to the root, so it comes last
            if math.log(random.random()) < gain / temperature + ratio and not (may_loop and made_a_loop(chain)):
                tally[move, 1] += 1
                accept(chain, prior_gain, redraw)
                continue
        undo(chain)


@kernel
def plant(chain: Chain, model: Model, points: Array, parents: Array, profiles: Array) -> None:
    """Puts a forest in an empty chain. Parents come first, and a root's one child straight after it."""
    for row in range(len(points)):
        vertex = create(chain, (points[row, 0], points[row, 1], points[row, 2]))
        vertex.log_width, vertex.log_amplitude = profiles[row, 0], profiles[row, 1]
        if parents[row] != NONE:
            attach(chain, vertex, chain.vertices[parents[row]])
            accept(chain, prior_change(chain, model), model.precision > 0)
