"""The one forest that stands for the posterior: the most probable vessel in the fewest trees."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..model.arrays import Array
from .candidates import EDGES, NONE, SLOTS
from .junctions import JOINED, PRESENT
from .posterior import Posterior
from .spanning import cheapest_forest, components, worth_keeping

WORTH_KEEPING = 0.4  # a piece about half as probable as the F1 neither helps nor harms it
TREE_COST = 0.5  # in pieces that are surely vessel: so much doubt is borne to keep a tree whole
WORTH_WEIGHING = 0.05


class Consensus(NamedTuple):
    """An undirected forest. Each link lies in one piece, and a fork has three links."""

    points: Array
    sources: Array  # for each point, as in `Candidates`
    links: Array
    pieces: Array  # for each link
    ends: Array  # (links, 2): the end of that piece which each of the link's points is, or NONE

    def only(self, links: Array) -> Consensus:
        used, pairs = np.unique(self.links[links].ravel(), return_inverse=True)
        return Consensus(
            self.points[used], self.sources[used], pairs.reshape(-1, 2), self.pieces[links], self.ends[links]
        )


def consensus_of(posterior: Posterior) -> Consensus:
    candidates, probability = posterior.candidates, posterior.piece_probability
    is_kept = probability >= WORTH_WEIGHING
    for _ in range(2):  # once the doubtful pieces have gone, the rest may be joined otherwise
        pieces, joins = np.flatnonzero(is_kept), _joins(posterior, is_kept)
        links = np.r_[2 * pieces[:, None] + (0, 1), joins]
        gains = np.r_[((probability - WORTH_KEEPING) * candidates.sizes)[pieces], np.full(len(joins), 1e-9)]
        is_kept[pieces] = worth_keeping(links, gains, len(candidates.nodes), TREE_COST)[: len(pieces)]
    return _drawn(posterior, np.flatnonzero(is_kept), _joins(posterior, is_kept))


def _joins(posterior: Posterior, is_kept: Array) -> Array:
    """Pairs of ends: each node's likeliest state for these pieces. A loop is opened at its least probable join."""
    ends = posterior.candidates.ends
    bits = ((ends != NONE) & is_kept[ends // 2]) @ (1 << np.arange(SLOTS))
    states = np.where(bits[:, None] == PRESENT, posterior.potentials.joins, -np.inf).argmax(axis=1)
    node, one, other = np.nonzero(np.triu(JOINED[states]))
    pairs, pieces = np.column_stack([ends[node, one], ends[node, other]]), np.flatnonzero(is_kept)
    chances = posterior.join_probability(*pairs.T).mean(axis=0)
    # A group is tied by its least count of pairs, and in order of their probability, so a side branch comes last.
    links, costs = np.r_[2 * pieces[:, None] + (0, 1), pairs], np.r_[np.zeros(len(pieces)), 2 - chances]
    return pairs[cheapest_forest(links, costs, 2 * len(is_kept))[len(pieces) :]]


def _drawn(posterior: Posterior, pieces: Array, joins: Array) -> Consensus:
    candidates = posterior.candidates
    numbers = np.arange(candidates.sources.size).reshape(-1, EDGES + 1)
    at_ends = numbers[:, [0, -1]].ravel()
    groups = components(joins, len(at_ends))
    shared = at_ends[np.unique(groups, return_index=True)[1]][groups]
    # Four pieces in one group make two forks: one piece leaves another at that one's second point.
    is_kept = np.isin(np.arange(len(at_ends)) // 2, pieces)
    for group in np.flatnonzero(np.bincount(groups[is_kept], minlength=1) == SLOTS):
        members = candidates.ends[node := candidates.nodes[np.argmax(groups == group)]]
        host, guest = members[list(divmod((candidates.turns[node] - 9 * np.eye(SLOTS)).argmax(), SLOTS))]
        shared[guest] = numbers[host // 2, -2 if host % 2 else 1]
    numbers[:, [0, -1]] = shared.reshape(-1, 2)
    used, links = np.unique(np.stack([numbers[pieces, :-1], numbers[pieces, 1:]], axis=2).ravel(), return_inverse=True)
    ends = np.full((len(pieces), EDGES, 2), NONE)
    ends[:, 0, 0], ends[:, -1, 1] = 2 * pieces, 2 * pieces + 1
    points = candidates.points.reshape(candidates.sources.size, candidates.points.shape[2])[used]
    sources = candidates.sources.ravel()[used]
    return Consensus(points, sources, links.reshape(-1, 2), np.repeat(pieces, EDGES), ends.reshape(-1, 2))


def chain_probabilities(posterior: Posterior, consensus: Consensus, order: Array, parents: Array) -> Array:
    """(chains, vertices) of the consensus hung in that order: that each edge is vessel, and joined to the one above."""
    places = np.zeros(len(consensus.points), int)
    places[order] = np.arange(len(order))
    lower = places[consensus.links].argmax(axis=1)
    rows, children = np.arange(len(lower)), places[consensus.links].max(axis=1)
    top, bottom = np.full((2, len(order)), NONE)
    top[children], bottom[children] = consensus.ends[rows, 1 - lower], consensus.ends[rows, lower]
    probabilities = np.ones((len(posterior.states), len(order)))
    probabilities[:, children] = posterior.is_vessel.mean(axis=1)[:, consensus.pieces]
    joining = children[(top[children] != NONE) & (bottom[parents[children]] != NONE)]
    nodes = posterior.candidates.nodes
    joining = joining[nodes[top[joining]] == nodes[bottom[parents[joining]]]]
    probabilities[:, joining] = posterior.join_probability(top[joining], bottom[parents[joining]])
    return probabilities
