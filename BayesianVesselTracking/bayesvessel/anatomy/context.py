"""What the anatomical model sees of a graph: pieces of a few millimetres, each with what lies before and beyond it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..tracking.graph import Graph
from ..tracking.paths import main_ways

PIECE_MM = 4.0
REACHES = (1, 2, 4, 8, 16, 32)  # in pieces: how far along the vessel the layers look
# These bring the features to about unit size. The weights were fitted with them.
GAIN, CHORD_GROWTH, USUAL_RADIUS_MM = 1.5, 0.85, 1.5


class Context(NamedTuple):
    """Rows are directed pieces, and piece `p ^ 1` is piece `p` backwards."""

    features: Array
    ahead: Array  # (len(REACHES), pieces): the piece that far along the main way, or the last one on it
    beside: Array  # the best other branch at each piece's head, or -1
    piece_of: Array  # for each edge of the graph
    middles: Array  # RAS
    sizes: Array  # length times radius


def context_of(graph: Graph, at_border: Array) -> Context:
    """`at_border` tells for each node whether the scan ends there."""
    piece_of, pairs = _pieces(graph.heads, graph.following, graph.degrees, graph.lengths)
    pieces = Graph.of(graph.nodes, graph.scores, pairs)
    lengths = np.bincount(piece_of, graph.lengths)

    def mean(values: Array) -> Array:
        return np.bincount(piece_of, graph.lengths * (values[graph.heads] + values[graph.tails]) / 2) / lengths

    radii = mean(graph.nodes["radius"])
    onward, beside = main_ways(pieces, radii, lengths)
    own = np.arange(len(onward))
    ahead = [np.where(onward < 0, own, onward)]
    for _ in REACHES[1:]:
        ahead.append(ahead[-1][ahead[-1]])
    tips, degrees = graph.points[pieces.heads], graph.degrees[pieces.heads]
    forward = [degrees == 1, degrees > 2, at_border[pieces.heads] & (degrees == 1)]
    for reach, far in zip(REACHES, ahead, strict=True):
        way = tips[far] - graph.points[pieces.tails]
        forward += [
            *(way.T * GAIN / (PIECE_MM * (reach + 1) ** CHORD_GROWTH)),
            onward[far] < 0,
            np.log(radii[far] / radii),
        ]
    looks = np.array(forward, np.float32).T
    own_features = [
        lengths / PIECE_MM - 1,
        2 * np.log(radii / USUAL_RADIUS_MM),
        mean(graph.nodes["canal"]),
        3 * mean(graph.nodes["brightness"]),
    ]
    features = np.c_[np.array(own_features).T, GAIN * pieces.headings, looks, looks[own ^ 1]].astype(np.float32)
    return Context(
        features, np.array(ahead), beside, piece_of, (tips + graph.points[pieces.tails]) / 2, lengths * radii
    )


@kernel
def _pieces(heads: Array, following: Array, degrees: Array, lengths: Array) -> tuple[Array, Array]:
    """The piece of each edge, and the first and last node of each pair of pieces. No piece spans a fork."""
    piece_of, pairs, count = np.full(len(heads), -1), np.empty((len(heads) // 2, 2), np.int64), 0
    for place in range(2 * len(heads)):
        edge = place % len(heads)
        if place < len(heads) and degrees[heads[edge ^ 1]] == 2:  # rings without any fork come last
            continue
        length = 0.0
        while edge >= 0 and piece_of[edge] < 0:
            if length == 0:
                pairs[count, 0] = heads[edge ^ 1]
                count += 1
            piece_of[edge], piece_of[edge ^ 1], pairs[count - 1, 1] = 2 * count - 2, 2 * count - 1, heads[edge]
            length = length + lengths[edge] if length + lengths[edge] + lengths[edge] / 2 < PIECE_MM else 0.0
            edge = max(following[edge, 0], following[edge, 1]) if degrees[heads[edge]] == 2 else -1
    return piece_of, pairs[:count]
