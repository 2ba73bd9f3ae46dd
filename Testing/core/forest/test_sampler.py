"""The default sampler against posteriors that are small enough to be written out in full."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesvessel import ForestSettings
from bayesvessel.forest.candidates import NONE, SLOTS, Lines, cut_into_pieces
from bayesvessel.forest.consensus import chain_probabilities, consensus_of
from bayesvessel.forest.junctions import GROUPS, JOINED, JOINS, PRESENT
from bayesvessel.forest.posterior import sample_posterior
from bayesvessel.forest.potentials import Potentials, potentials_of
from bayesvessel.forest.rooting import rooted
from bayesvessel.forest.spanning import components
from bayesvessel.imaging.network import load_weights
from bayesvessel.model import topology
from bayesvessel.progress import no_progress

# Two triangles that share a side, and a tail at one of the shared corners: loops, a fork, a crossing and an end.
CORNERS = np.array([[0.0, 0], [9, 0], [4, 7], [4, -7], [-9, 1]])
SIDES = np.array([[0, 1], [0, 2], [1, 2], [0, 3], [1, 3], [0, 4]])


def sampled(candidates, potentials, **changes):
    return sample_posterior(candidates, potentials, ForestSettings(**changes), no_progress)


def joins_in(candidates, states):
    node, one, other = np.nonzero(np.triu(JOINED[states]))
    return np.column_stack([candidates.ends[node, one], candidates.ends[node, other]])


def is_forest(candidates, is_vessel, states):
    """It then has as many parts as pieces less joins."""
    parts = components(joins_in(candidates, states) // 2, len(is_vessel))
    return len(set(parts[is_vessel])) == is_vessel.sum() - JOINS[states].sum()


def exact_posterior(candidates, potentials):
    """(nodes, states): the probability of each."""
    nodes, total = np.arange(len(candidates.ends)), np.zeros(potentials.joins.shape)
    for is_vessel in map(np.array, itertools.product((False, True), repeat=len(potentials.pieces))):
        bits = ((candidates.ends != NONE) & is_vessel[candidates.ends // 2]) @ (1 << np.arange(SLOTS))
        own = potentials.pieces @ is_vessel + potentials.nodes[nodes, bits].sum()
        for states in map(np.array, itertools.product(*(np.flatnonzero(one == PRESENT) for one in bits))):
            if is_forest(candidates, is_vessel, states):
                total[nodes, states] += np.exp(own + potentials.joins[nodes, states].sum())
    return total / total[0].sum()


@pytest.mark.parametrize("likelihood", [0.0, 1.0], ids=["prior", "posterior"])
def test_the_chains_reproduce_the_exact_distribution(likelihood):
    random, candidates = np.random.default_rng(0), cut_into_pieces(Lines(CORNERS, np.zeros(5), SIDES), 1)
    joins = random.normal(0, 1, (5, len(GROUPS))) + JOINS
    joins -= np.log(np.exp(joins) @ (PRESENT[:, None] == PRESENT))
    potentials = Potentials(likelihood * random.normal(1.5, 1, 6), random.normal(0, 0.7, (5, 2**SLOTS)), joins)
    runs = [sampled(candidates, potentials, chains=16, sweeps=200, seed=seed) for seed in range(8)]
    states = np.concatenate([run.states.reshape(-1, 5) for run in runs])
    found = np.array([np.bincount(column, minlength=len(GROUPS)) for column in states.T]) / len(states)
    assert (runs[0].tally[:, 1] > 100).all(), "every move must take part"
    assert np.abs(found - exact_posterior(candidates, potentials)).max() < 0.016


def lattice(side, log_odds, random, share=1.0):
    """Lines on a square grid, which is all loops and crossings."""
    numbers = np.arange(side**2).reshape(side, side)
    links = np.r_[
        np.c_[numbers[:-1].ravel(), numbers[1:].ravel()], np.c_[numbers.T[:-1].ravel(), numbers.T[1:].ravel()]
    ]
    points = 9.0 * np.argwhere(numbers >= 0) + random.normal(0, 2, (side**2, 2))
    return Lines(points, random.normal(log_odds, 2, side**2), links[random.random(len(links)) < share])


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(-3, 6), st.floats(0.3, 1), st.integers(1, 3), st.integers(0, 1))
def test_every_sample_and_their_consensus_is_a_forest(seed, log_odds, share, links_per_piece, close):
    candidates = cut_into_pieces(lattice(7, log_odds, np.random.default_rng(seed), share), links_per_piece, close)
    posterior = sampled(candidates, potentials_of(candidates, load_weights("forest")), chains=2, sweeps=10)
    for is_vessel, states in zip(posterior.is_vessel[:, -1], posterior.states[:, -1], strict=True):
        assert is_forest(candidates, is_vessel, states)
        assert np.array_equal(GROUPS[states[candidates.nodes[1::2]], candidates.slots[1::2]] > 0, is_vessel)
    consensus = consensus_of(posterior)
    order, parents = rooted(consensus.links, np.ones(len(consensus.points)))
    assert (parents >= 0).sum() == len(consensus.links)
    assert topology.child_counts(parents).max(initial=0) <= 2
    found = chain_probabilities(posterior, consensus, order, parents).mean(axis=0)
    children = np.argsort(order)[consensus.links].max(axis=1, initial=0)
    assert (found[children] <= posterior.piece_probability[consensus.pieces] + 1e-9).all()


def line_of(log_odds):
    count = len(log_odds)
    points = np.c_[3.0 * np.arange(count), np.zeros(count)]
    return cut_into_pieces(Lines(points, np.array(log_odds, float), np.c_[: count - 1, 1:count]), 3)


def test_a_faint_stretch_is_likelier_between_sure_ones_than_alone():
    weights, faint = load_weights("forest"), [-0.5] * 7
    between, alone = (line_of([beside] * 12 + faint + [beside] * 12) for beside in (5, -5))
    between, alone = (sampled(one, potentials_of(one, weights)).piece_probability[4:6] for one in (between, alone))
    assert between.min() > 0.7
    assert alone.max() < 0.2


def test_the_diagnostics_fail_while_the_chains_remember_their_starts():
    """Ends cost so much that a line can come or go only as a whole, which is longer than any move."""
    candidates = line_of([0.0] * 301)
    easy = potentials_of(candidates, load_weights("forest"))
    is_end = np.isin(np.arange(2**SLOTS), (1, 2)) & (candidates.ends[:, 1:2] != NONE)
    hard = easy._replace(pieces=0 * easy.pieces, nodes=-12.0 * is_end)
    runs = [sampled(candidates, potentials) for potentials in (easy, hard)]
    assert [run.diagnostics(run.is_vessel.mean(axis=1)).converged for run in runs] == [True, False]
