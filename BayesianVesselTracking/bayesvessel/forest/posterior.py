"""Forests drawn by several chains from unlike starts, and what they say of each piece and join."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import joblib
import numpy as np

from ..model.arrays import Array
from ..model.forest import Diagnostics
from ..progress import Progress
from . import sampler
from .candidates import Candidates
from .diagnostics import diagnose
from .junctions import GROUPS, JOINED, JOINS, PRESENT
from .potentials import Potentials
from .settings import ForestSettings
from .uncounted import seed_this_thread

TRIES_PER_SWEEP = 20  # for each piece
SAMPLES, BURN_IN = 96, 32  # a chain stops at even intervals, and the forests at its first stops are not kept
STOPS_AT_ONCE = 8  # between two chances to cancel


@dataclass(frozen=True, eq=False)
class Posterior:
    candidates: Candidates
    potentials: Potentials
    states: Array  # (chains, samples, nodes): rows of `junctions.GROUPS`
    tally: Array  # (moves, 2): proposed and accepted

    @cached_property
    def is_vessel(self) -> Array:
        """(chains, samples, pieces)"""
        return GROUPS[self.states[..., self.candidates.nodes[::2]], self.candidates.slots[::2]] > 0

    @cached_property
    def piece_probability(self) -> Array:
        return np.asarray(self.is_vessel.mean(axis=(0, 1)))

    def join_probability(self, ends: Array, others: Array) -> Array:
        """(chains, pairs) that the pieces of two ends at one node are vessel, and joined there."""
        nodes, slots = self.candidates.nodes, self.candidates.slots
        return np.asarray(JOINED[self.states[..., nodes[ends]], slots[ends], slots[others]].mean(axis=1))

    def diagnostics(self, chain_probabilities: Array) -> Diagnostics:
        """`chain_probabilities` is (chains, edges), of the forest that is reported."""
        terms, nodes = self.potentials, np.arange(self.states.shape[2])
        at_nodes = terms.nodes[:, PRESENT] + terms.joins
        quantities = {
            "log_posterior": [a @ terms.pieces + at_nodes[nodes, b].sum(axis=1) for a, b in self._chains()],
            "length": [is_vessel @ self.candidates.lengths for is_vessel, _ in self._chains()],
            "trees": [is_vessel.sum(axis=1) - JOINS[states].sum(axis=1) for is_vessel, states in self._chains()],
        }
        return diagnose(quantities, chain_probabilities, sampler.MOVES, self.tally)

    def _chains(self) -> zip[tuple[Array, Array]]:
        return zip(self.is_vessel, self.states, strict=True)


def sample_posterior(
    candidates: Candidates, potentials: Potentials, settings: ForestSettings, progress: Progress
) -> Posterior:
    """The first chain starts with no vessel and the last with every candidate, so that their agreement means much."""
    field, count = sampler.Field.of(candidates, potentials), len(potentials.pieces)
    randoms = np.random.default_rng(settings.seed).spawn(settings.chains)
    shares = np.linspace(0, 1, settings.chains)
    chains = [sampler.Chain.starting_with(field, r.random(count) < s) for r, s in zip(randoms, shares, strict=True)]
    states = np.empty((settings.chains, BURN_IN + SAMPLES, len(candidates.ends)), np.uint8)
    tries = -(-settings.sweeps * TRIES_PER_SWEEP * count // states.shape[1])

    def advance(number: int, first: int) -> None:
        seed_this_thread(int(randoms[number].integers(2**31)))
        if first == BURN_IN:
            chains[number].tally[:] = 0
        for stop in range(first, first + STOPS_AT_ONCE):
            sampler.advance(field, chains[number], tries)
            states[number, stop] = chains[number].states

    with ThreadPoolExecutor(min(settings.chains, joblib.cpu_count())) as pool:
        for first in range(0, states.shape[1], STOPS_AT_ONCE):
            progress(first / states.shape[1], "Sampling forests")
            list(pool.map(advance, range(settings.chains), [first] * settings.chains))
    return Posterior(candidates, potentials, states[:, BURN_IN:], np.sum([chain.tally for chain in chains], axis=0))
