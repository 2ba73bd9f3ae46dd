"""The branches that a track passes, as alternatives to it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..model.arrays import Array
from ..model.polyline import nearest_index
from ..model.track import Alternative, Track, join
from .exploring import Search
from .refine import sketch

MOST_ALTERNATIVES = 4
LEAST_NODES = 8  # a shorter branch is not worth offering
JUDGED_NODES = 12  # over which its width is compared with the track's
FLOW_POWER = 3  # Murray's law: flow goes as the cube of the radius
NEAR_SEED_MM = 60.0  # the forks within this of the seed matter most, since all that follows depends on them


def with_alternatives(
    search: Search, track: Track, nodes: Array, seed: Array, doubts: dict[int, float] | None = None
) -> Track:
    """`nodes` are the track's in the graph. For a named artery `doubts` holds them downstream, each with the
    probability that a branch there is the artery instead. Otherwise branches leave outward from the seed."""
    graph, offers = search.graph, []
    at_seed = nearest_index(graph.points[nodes], seed)
    is_backward = doubts is not None and next(iter(doubts)) != nodes[0]
    for place in np.flatnonzero(graph.degrees[nodes[1:-1]] > 2) + 1:
        forward = not is_backward if doubts else place >= at_seed
        before, after = (
            (nodes[: place + 1], nodes[place:]) if forward else (nodes[place:][::-1], nodes[: place + 1][::-1])
        )
        for edge in graph.leaving[nodes[place]]:
            if edge < 0 or graph.heads[edge] in nodes:
                continue
            calibre = float(graph.nodes["radius"][graph.heads[edge]])
            beyond, reason = search.main_way(np.r_[after[:0:-1], before, graph.heads[edge]], calibre)
            branch = np.r_[graph.heads[edge], beyond]
            if len(branch) >= LEAST_NODES:
                own, other = (
                    np.median(graph.nodes["radius"][each[:JUDGED_NODES]]) ** FLOW_POWER for each in (after, branch)
                )
                share = float(other / (own + other)) * (doubts[nodes[place]] if doubts else 1.0)
                rank = share * (
                    1.0 if doubts else np.exp(-np.linalg.norm(graph.points[nodes[place]] - seed) / NEAR_SEED_MM)
                )
                offers.append((rank, share, forward, np.r_[before[-LEAST_NODES:], branch], before[-2], reason))
    alternatives = []
    for _, share, forward, path, junction, reason in sorted(offers, key=lambda offer: -offer[0])[:MOST_ALTERNATIVES]:
        outward, other = track if forward else track.reversed(), Track(*sketch(graph.nodes[path]), (reason, reason))
        leaves = nearest_index(outward.points, graph.points[junction])
        whole = join(outward, leaves + 1, other, nearest_index(other.points, outward.points[leaves]) + 1)
        alternatives.append(Alternative(outward.points[leaves], share, whole if forward else whole.reversed()))
    return replace(track, alternatives=tuple(sorted(alternatives, key=lambda other: -other.probability)))
