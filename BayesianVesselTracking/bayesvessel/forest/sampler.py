"""Metropolis-Hastings over the forests that can be made of the candidates.

A move turns a run of pieces into vessel or back, or leaves them be. It then draws the joins at the nodes that it
touched from their own chances, so only the other terms decide. A move that closes a loop is refused.
"""

from __future__ import annotations

import math
import random
from typing import NamedTuple

import numpy as np

from ..model.arrays import Array
from .candidates import NONE, SLOTS, Candidates
from .junctions import APART, FIRST_STATE, JOINED, PRESENT
from .potentials import Potentials
from .uncounted import inlined, kernel

MOVES = ("birth", "death", "add", "delete", "rejoin")  # the first two are of whole trees
BIRTH, DEATH, ADD, DELETE, REJOIN = range(len(MOVES))
REJOIN_SHARE = 0.3
LONGEST_RUN, RUN_ON = 8, 0.55  # pieces; the chance that a run takes one more
HOPELESS = -20.0  # log odds


class Field(NamedTuple):
    """What all chains share."""

    nodes: Array  # these three as in `Candidates`
    slots: Array
    ends: Array
    onward: Array  # for each end, that of the piece which continues it best, or NONE
    piece_terms: Array
    node_terms: Array
    join_chances: Array

    @classmethod
    def of(cls, candidates: Candidates, potentials: Potentials) -> Field:
        ends = candidates.ends
        turns = np.where((ends[:, None] == NONE) | np.eye(SLOTS, dtype=bool), np.inf, candidates.turns)
        turns = turns[candidates.nodes, candidates.slots]
        onward = np.where(np.isfinite(turns.min(axis=1)), ends[candidates.nodes, turns.argmin(axis=1)], NONE)
        terms = potentials.pieces, potentials.nodes, np.exp(potentials.joins)
        return cls(candidates.nodes, candidates.slots, ends, onward, *(np.array(one, float) for one in terms))


class Chain(NamedTuple):
    states: Array  # of each node: a row of `junctions.GROUPS`
    tally: Array  # (moves, 2): proposed and accepted
    run: Array  # the rest is room to work in
    journal: Array  # rows of a node, its state before the move, and its bits after it
    marks: Array
    queues: Array
    stamp: Array

    @classmethod
    def starting_with(cls, field: Field, is_vessel: Array) -> Chain:
        """Those pieces, with none joined."""
        bits = ((field.ends != NONE) & is_vessel[field.ends // 2]) @ (1 << np.arange(SLOTS))
        shapes = (len(MOVES), 2), LONGEST_RUN, (2 * LONGEST_RUN, 3), len(is_vessel), (2, len(is_vessel) + 1), 1
        return cls(APART[bits].astype(np.uint8), *(np.zeros(shape, np.int64) for shape in shapes))


@inlined
def _is_vessel(field: Field, chain: Chain, end: int) -> bool:
    return PRESENT[chain.states[field.nodes[end]]] >> field.slots[end] & 1 == 1


@kernel
def _is_on_a_loop(field: Field, chain: Chain, piece: int) -> bool:
    """Searches from both its ends in turn, and so stops once the smaller side is exhausted."""
    chain.stamp[0] += 2
    stamp, queues = chain.stamp[0], chain.queues
    queues[0, 0], queues[1, 0] = 2 * piece, 2 * piece + 1
    own_count = other_count = 1
    side = turn = 0
    while turn >> 1 < own_count:
        end = queues[side, turn >> 1]
        node = field.nodes[end]
        for slot in range(SLOTS):
            if JOINED[chain.states[node], field.slots[end], slot]:
                met = field.ends[node, slot]
                if met >> 1 == piece or chain.marks[met >> 1] == stamp + 1 - side:
                    return True
                if chain.marks[met >> 1] != stamp + side:
                    chain.marks[met >> 1], queues[side, own_count] = stamp + side, met ^ 1
                    own_count += 1
        side, turn, own_count, other_count = 1 - side, turn + 1, other_count, own_count
    return False


@inlined
def _made_a_loop(field: Field, chain: Chain, node: int, before: int) -> bool:
    """A new loop must pass between two pieces that were not joined before."""
    for one in range(SLOTS):
        for other in range(one):
            if JOINED[chain.states[node], one, other] and not JOINED[before, one, other]:
                newer = other if PRESENT[before] >> one & 1 else one
                if _is_on_a_loop(field, chain, field.ends[node, newer] >> 1):
                    return True
    return False


@kernel
def _rejoin(field: Field, chain: Chain, count: int) -> bool:
    """Draws a state for each node in the journal. All are put back if that closes a loop."""
    journal = chain.journal
    for row in range(count):
        node, bits = journal[row, 0], journal[row, 2]
        state, left = FIRST_STATE[bits], random.random()
        while state + 1 < FIRST_STATE[bits + 1] and left >= field.join_chances[node, state]:
            state, left = state + 1, left - field.join_chances[node, state]
        chain.states[node] = state
    for row in range(count):
        node, before = journal[row, 0], journal[row, 1]
        if chain.states[node] != before and _made_a_loop(field, chain, node, before):
            for undone in range(count):
                chain.states[journal[undone, 0]] = journal[undone, 1]
            return False
    return True


@inlined
def _draw_run(field: Field, chain: Chain, end: int) -> int:
    """Pieces in a row from that end. How it is drawn does not depend on the forest; 0 if they are not all alike."""
    count, is_vessel, left = 0, _is_vessel(field, chain, end), random.random()
    while count < LONGEST_RUN and end != NONE and left < 1:
        for earlier in range(count):
            if chain.run[earlier] == end >> 1:
                return count
        if _is_vessel(field, chain, end) != is_vessel:
            return 0
        chain.run[count] = end >> 1
        count, end, left = count + 1, field.onward[end ^ 1], left / RUN_ON
    return count


@inlined
def _flip(field: Field, chain: Chain, pieces: int) -> None:
    journal, count, gain = chain.journal, 0, 0.0
    is_removal = _is_vessel(field, chain, 2 * chain.run[0])
    for place in range(2 * pieces):
        end, row = 2 * chain.run[place >> 1] + (place & 1), 0
        node = field.nodes[end]
        while row < count and journal[row, 0] != node:
            row += 1
        if row == count:
            journal[row, 0], journal[row, 1], journal[row, 2] = node, chain.states[node], PRESENT[chain.states[node]]
            count += 1
        journal[row, 2] ^= 1 << field.slots[end]
        gain += field.piece_terms[end >> 1] * (0.5 - is_removal)
    is_alone = True
    for row in range(count):
        node, before, after = journal[row, 0], PRESENT[journal[row, 1]], journal[row, 2]
        gain += field.node_terms[node, after] - field.node_terms[node, before]
        is_alone &= before & after == 0
    move = (BIRTH if is_alone else ADD) + is_removal
    chain.tally[move, 0] += 1
    if gain > HOPELESS and random.random() < math.exp(gain) and _rejoin(field, chain, count):
        chain.tally[move, 1] += 1


@inlined
def _redraw_joins(field: Field, chain: Chain, node: int) -> None:
    state = chain.states[node]
    bits = PRESENT[state]
    if FIRST_STATE[bits + 1] - FIRST_STATE[bits] > 1:
        chain.journal[0, 0], chain.journal[0, 1], chain.journal[0, 2] = node, state, bits
        _rejoin(field, chain, np.int64(1))
        chain.tally[REJOIN, 0] += 1
        chain.tally[REJOIN, 1] += chain.states[node] != state


@kernel
def advance(field: Field, chain: Chain, tries: int) -> None:
    for _ in range(tries):
        place = random.random() * len(field.nodes)
        end = int(place)
        if place - end < REJOIN_SHARE:
            _redraw_joins(field, chain, field.nodes[end])
        else:
            pieces = _draw_run(field, chain, end)
            if pieces > 0:
                _flip(field, chain, pieces)
