"""What the anatomical model sees of a graph: pieces of a few millimetres, each with what lies before and beyond it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..imaging.kernels import kernel
from ..model.arrays import Array
from ..tracking.graph import Graph
from ..tracking.paths import main_ways

PIECE_MM = 4.0
REACHES = (1, 2, 4, 8, 16, 32)  # in pieces: how far along the vessel the layers look
# These bring the features to about unit size. The weights were fitted with them.
GAIN, CHORD_GROWTH, USUAL_RADIUS_MM, SUREST = 1.5, 0.85, 1.5, 0.02
OBSERVED = ("artery", "vein", "canal", "artefact")  # probabilities. Their features follow the radius and brightness


class Context(NamedTuple):
    """Rows are directed pieces, and piece `p ^ 1` is piece `p` backwards."""

    own: Array  # numbers that hold for the piece both ways
    forward: Array  # numbers about what lies beyond it
    chords: Array  # (pieces, 1 + len(REACHES), 3): its heading, and the way to each piece in `ahead`
    ahead: Array  # (len(REACHES), pieces): the piece that far along the main way, or the last one on it
    beside: Array  # the best other branch at each piece's head, or -1
    piece_of: Array  # for each edge of the graph
    middles: Array  # RAS
    sizes: Array  # length times radius

    @property
    def features(self) -> Array:
        looks = np.c_[self.forward, self.chords.reshape(len(self.own), -1)]
        return np.c_[self.own, looks, looks[np.arange(len(looks)) ^ 1]].astype(np.float32)


def context_of(graph: Graph, first_bridge: int, open_ends: Array, is_ct: bool) -> Context:
    """`open_ends` tells for each node whether what lies beyond it is unknown."""
    piece_of, pairs = _pieces(graph.heads, graph.following, graph.degrees, graph.lengths)
    pieces, nodes = Graph.of(graph.nodes, graph.scores, pairs), graph.nodes
    lengths, is_bridge = np.bincount(piece_of, graph.lengths), np.arange(len(piece_of)) >= first_bridge

    def mean(values: Array) -> Array:
        return np.bincount(piece_of, graph.lengths * (values[graph.heads] + values[graph.tails]) / 2) / lengths

    radii, bridged = mean(nodes["radius"]), np.bincount(piece_of, graph.lengths * is_bridge)
    askew = 2 - sum(abs((graph.headings * nodes["tangent"][ends]).sum(axis=1)) for ends in (graph.heads, graph.tails))
    own = [
        2 * np.log(radii / USUAL_RADIUS_MM),
        3 * mean(nodes["brightness"]),
        *(logit(mean(nodes[name]).clip(SUREST, 1 - SUREST)) / 3 for name in OBSERVED),
        mean(graph.scores) / 2,
        mean(nodes["in_air"]),
        np.log(lengths / PIECE_MM),
        np.sqrt(bridged / PIECE_MM),
        np.sqrt(np.bincount(piece_of, askew**2)),
        np.full(len(radii), is_ct - 0.5),
    ]
    onward, beside = main_ways(pieces, radii * np.sqrt(1 - bridged / lengths + 1e-9), lengths)
    has_more = onward >= 0
    ahead, crossed = [np.where(has_more, onward, np.arange(len(onward)))], [bridged[onward] * has_more]
    for _ in REACHES[1:]:
        crossed.append(crossed[-1] + crossed[-1][ahead[-1]])
        ahead.append(ahead[-1][ahead[-1]])
    tips, starts = graph.points[pieces.heads], graph.points[pieces.tails]
    degrees = np.bincount(graph.tails[:first_bridge], minlength=len(nodes))[pieces.heads]
    forward = [degrees == 1, degrees > 2, open_ends[pieces.heads] & (degrees == 1), nodes["dead_end"][pieces.heads]]
    chords = [pieces.headings]
    for reach, far, gaps in zip(REACHES, ahead, crossed, strict=True):
        chords.append((tips[far] - starts) / (PIECE_MM * (reach + 1) ** CHORD_GROWTH))
        forward += [~has_more[far], np.log(radii[far] / radii), np.tanh(gaps / PIECE_MM)]
    return Context(
        np.array(own, np.float32).T,
        np.array(forward, np.float32).T,
        GAIN * np.stack(chords, axis=1, dtype=np.float32),
        np.array(ahead),
        beside,
        piece_of,
        (tips + starts) / 2,
        (lengths - bridged) * radii,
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
