"""What a forest may be made of: short pieces of line, and the nodes at which they meet."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from .spanning import ranks_in

SLOTS = 4  # the most pieces that meet at a node, as at a crossing
EDGES = 3  # in each piece
NONE = -1


class Lines(NamedTuple):
    """A graph of closely spaced points, in which loops and false lines abound."""

    points: Array  # (n, dimensions)
    log_odds: Array  # (n,) of a vessel there, by the fitted model
    links: Array  # (m, 2)


@dataclass(frozen=True, eq=False)
class Candidates:
    """End `2 * p` is the start of piece `p`, and end `2 * p + 1` its last point."""

    points: Array  # (pieces, EDGES + 1, dimensions)
    sources: Array  # (pieces, EDGES + 1): the point of the `Lines` that each of those is nearest to
    log_odds: Array  # (pieces, EDGES + 1)
    sizes: Array  # (pieces,) in full pieces
    nodes: Array  # (2 * pieces,) of each end

    @cached_property
    def slots(self) -> Array:
        """The place of each end at its node."""
        return ranks_in(self.nodes)

    @cached_property
    def ends(self) -> Array:
        """(nodes, SLOTS), filled with NONE."""
        table = np.full((self.nodes.max(initial=-1) + 1, SLOTS), NONE)
        table[self.nodes, self.slots] = np.arange(len(self.nodes))
        return table

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(np.linalg.norm(np.diff(self.points, axis=1), axis=2).sum(axis=1))

    @cached_property
    def turns(self) -> Array:
        """(nodes, SLOTS, SLOTS): 0 where one piece runs straight on into another, 1 at a right angle, 2 at most."""
        chords = polyline.unit(self.points[:, -1] - self.points[:, 0])
        leaving = np.stack([chords, -chords], axis=1).reshape(len(self.nodes), self.points.shape[2])[self.ends]
        return np.asarray(1 + np.einsum("nad,nbd->nab", leaving, leaving))


def cut_into_pieces(lines: Lines, links_per_piece: int, close: int = 0) -> Candidates:
    """A spur of at most `close` links is left out. Two forks that near become one node, at which vessels may cross."""
    links, points = _with_room(lines), lines.points.copy()
    for _ in range(2):  # a spur may fork
        links = _without_spurs(links, len(points), close)
    runs, same = _runs(links, len(points)), np.arange(len(points))
    degrees, kept = np.bincount(links.ravel(), minlength=len(points)), []
    for run in sorted(runs, key=len):
        first, last = run[0], run[-1]
        if len(run) <= close + 1 and first != last and degrees[first] == degrees[last] == 3:
            same[last], points[first], degrees[[first, last]] = first, points[run].mean(axis=0), SLOTS
        else:
            kept.append(run)
    kept = [run for run in kept if same[run[0]] != same[run[-1]] or len(run) > 2 * links_per_piece]

    # All runs are laid end to end, and each is cut evenly by its count of links.
    order, steps = same[np.array([n for run in kept for n in run], int)], np.array([len(run) - 1 for run in kept], int)
    counts = -(-steps // links_per_piece)
    run_of = np.repeat(np.arange(len(kept)), counts)
    shares = (ranks_in(run_of)[:, None] + np.linspace(0, 1, EDGES + 1)) / counts[run_of, None]
    places = (np.cumsum(steps + 1) - steps - 1)[run_of, None] + shares * steps[run_of, None]
    before = np.minimum(places.astype(int), len(order) - 2)
    one, other, part = order[before], order[before + 1], places - before
    sources = np.where(part < 0.5, one, other)
    inner = len(points) + np.arange(len(run_of))[:, None] + (0, 1)
    is_outer = shares[:, [0, -1]] == (0, 1)
    return Candidates(
        points[one] + part[..., None] * (points[other] - points[one]),
        sources,
        lines.log_odds[one] + part * (lines.log_odds[other] - lines.log_odds[one]),
        (steps / counts)[run_of] / links_per_piece,
        np.unique(np.where(is_outer, sources[:, [0, -1]], inner).ravel(), return_inverse=True)[1],
    )


def _with_room(lines: Lines) -> Array:
    """The links, each once, and the likeliest where more than SLOTS meet."""
    links = np.unique(np.sort(lines.links[lines.links[:, 0] != lines.links[:, 1]], axis=1), axis=0)
    links = links[np.argsort(-lines.log_odds[links].sum(axis=1), kind="stable")]
    return links[(ranks_in(links.ravel()) < SLOTS).reshape(-1, 2).all(axis=1)]


def _without_spurs(links: Array, count: int, longest: int) -> Array:
    degrees, is_spur = np.bincount(links.ravel(), minlength=count), np.zeros(count, bool)
    for run in sorted((run for run in _runs(links, count) if len(run) <= longest + 1), key=len):
        run = run if degrees[run[0]] == 1 else run[::-1]
        if degrees[run[0]] == 1 and degrees[run[-1]] != 2:  # of two spurs, the longer is the vessel's end
            is_spur[run[:-1]], degrees[run[-1]] = True, degrees[run[-1]] - 1
    return links[~is_spur[links].any(axis=1)]


def _runs(links: Array, count: int) -> list[list[int]]:
    """The points from each end or fork to the next. A bare ring starts anywhere."""
    around: list[list[int]] = [[] for _ in range(count)]
    for one, other in links.tolist():
        around[one].append(other)
        around[other].append(one)
    is_inner, runs = [len(others) == 2 for others in around], []
    for start in sorted(range(count), key=is_inner.__getitem__):
        while around[start]:
            run = [start]
            while len(run) == 1 or (is_inner[run[-1]] and run[-1] != start):
                run.append(around[run[-1]].pop())
                around[run[-1]].remove(run[-2])
            runs.append(run)
    return runs
