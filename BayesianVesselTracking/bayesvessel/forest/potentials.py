"""The posterior of a forest among the candidates, as a term for each piece and for each node.

Which pieces are vessel follows a Markov field with fitted weights. How those are joined follows from their angles.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from ..model.arrays import Array
from .candidates import NONE, SLOTS, Candidates
from .junctions import FIRST_STATE, GROUPS, PRESENT

SUREST = 6.0  # log odds; the models are not believed beyond this
# Labelled photographs do not say what is joined, so these are chosen. All are in log odds.
TURN_COST = 3.0  # of a right angle in the straightest way through a group
GROUP_COSTS = (0.0, 4.0, 0.0, 0.3, 2.0)  # by the number of pieces: 1 in 40 side branches is left loose
KNOWN_COST = 6.0  # more for leaving a named artery loose
SENSITIVITY_GAIN = 1.5  # log odds that a piece gains with each e-fold of the setting

_MEMBERS = (np.arange(2**SLOTS)[:, None] >> np.arange(SLOTS)) & 1 == 1
_COUNTS = _MEMBERS.sum(axis=1)


class Potentials(NamedTuple):
    """Logarithms."""

    pieces: Array  # (pieces,) that each adds as a vessel
    nodes: Array  # (nodes, 2 ** SLOTS) that each adds, by which of its pieces are vessel
    joins: Array  # (nodes, states): the chance of each state among those with the same pieces


def piece_features(candidates: Candidates) -> Array:
    log_odds, sizes = candidates.log_odds.clip(-SUREST, SUREST), candidates.sizes
    mean, chance = log_odds.mean(axis=1), special.expit(log_odds).mean(axis=1)
    return np.column_stack([sizes, sizes * mean, sizes * (chance - 0.5), mean, log_odds.min(axis=1)])


def node_features(candidates: Candidates) -> Array:
    """(nodes, 2 ** SLOTS, features): an end, an end that could have gone on, a bend, a fork, a crossing."""
    turns, has_choice = _least_turns(candidates), candidates.ends[:, 1:2] != NONE
    counts = np.broadcast_to(_COUNTS, turns.shape)
    kinds = [counts == count for count in range(1, SLOTS + 1)]
    return np.stack([*kinds, (counts == 1) & has_choice, (counts == 2) * turns, (counts > 2) * turns], axis=-1)


def potentials_of(
    candidates: Candidates, weights: dict[str, Array], sensitivity: float = 1.0, is_known: Array | None = None
) -> Potentials:
    """`is_known` marks the pieces of named arteries, so that a ring is opened elsewhere."""
    pieces = piece_features(candidates) @ weights["pieces"] + SENSITIVITY_GAIN * np.log(sensitivity) * candidates.sizes
    costs = np.array(GROUP_COSTS)[_COUNTS] + TURN_COST * _least_turns(candidates)
    if is_known is not None:
        costs[:, 1 << np.arange(SLOTS)] += KNOWN_COST * is_known[candidates.ends // 2]
    joins = -sum(costs[:, (group == GROUPS) @ (1 << np.arange(SLOTS))] for group in range(1, SLOTS + 1))
    totals = np.logaddexp.reduceat(joins, FIRST_STATE[:-1], axis=1)
    return Potentials(
        pieces, node_features(candidates) @ weights["nodes"], np.array(joins - totals[:, PRESENT], order="C")
    )


def _least_turns(candidates: Candidates) -> Array:
    """(nodes, 2 ** SLOTS): of the straightest way through each set of a node's pieces; 0 for fewer than two."""
    turns = np.zeros((len(candidates.ends), 2**SLOTS))
    for bits in np.flatnonzero(_COUNTS > 1):
        one, other = np.nonzero(np.triu(np.outer(_MEMBERS[bits], _MEMBERS[bits]), 1))
        turns[:, bits] = candidates.turns[:, one, other].min(axis=1)
    return turns
