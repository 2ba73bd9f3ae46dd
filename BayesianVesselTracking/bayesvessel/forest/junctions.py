"""Every state of a node: which of its pieces are vessel, and which of those are joined."""

from __future__ import annotations

import itertools

import numpy as np

from ..model.arrays import Array
from .candidates import SLOTS


def _states() -> Array:
    """Each way to number the groups of joined slots in order of appearance. 0 is no vessel."""
    rows = [
        row
        for row in itertools.product(range(SLOTS + 1), repeat=SLOTS)
        if all(group <= max(row[:slot], default=0) + 1 for slot, group in enumerate(row))
    ]
    return np.array(sorted(rows, key=lambda row: sum(1 << slot for slot, group in enumerate(row) if group)), np.int8)


GROUPS = _states()  # (states, SLOTS)
PRESENT = (GROUPS > 0) @ (1 << np.arange(SLOTS))  # for each state, a bit for each slot that is vessel
FIRST_STATE = np.searchsorted(PRESENT, np.arange(2**SLOTS + 1))  # of those with the same bits
JOINED = (GROUPS[:, :, None] == GROUPS[:, None]) & (GROUPS[:, None] > 0) & ~np.eye(SLOTS, dtype=bool)
JOINS = (GROUPS > 0).sum(axis=1) - GROUPS.max(axis=1)  # by how many a state lessens the number of trees
APART = np.array([FIRST_STATE[bits] + JOINS[bits == PRESENT].argmin() for bits in range(2**SLOTS)])
