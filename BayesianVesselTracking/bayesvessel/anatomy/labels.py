"""The fitted anatomical model: for each edge of a graph, which artery it is, which way it flows, and on which side.

Each layer updates a piece of vessel from the pieces some way before and beyond it, and from the branches at its ends.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..imaging.network import load_weights
from ..model.arrays import Array
from ..model.course import Part
from ..tracking.graph import Graph
from .context import Context, context_of

LAYER_REACHES = (0, 1, 2, 3, 0, 4, 2, 5, 1, 0)  # for each layer, a place in `context.REACHES`
DOWNSTREAM, RIGHT = len(Part), len(Part) + 1  # the outputs after those of the parts


class Labels(NamedTuple):
    """A row for each edge."""

    parts: Array  # the probability of each `Part`
    downstream: Array  # the probability that blood flows the edge's way
    right: Array  # the log odds that it is on the patient's right


def taps_of(context: Context) -> Array:
    """(layers, pieces, 5): the pieces that each layer reads for each. A missing branch is the row after the last."""
    own, count = np.arange(len(context.beside)), len(context.beside)
    beside = np.where(context.beside < 0, count, context.beside)
    ahead = context.ahead[list(LAYER_REACHES)]
    return np.stack(np.broadcast_arrays(own, ahead, ahead[:, own ^ 1] ^ 1, beside, beside[own ^ 1]), axis=-1)


def label(graph: Graph, at_border: Array) -> Labels:
    weights, context = load_weights("anatomy"), context_of(graph, at_border)
    state = np.maximum(_affine(context.features, weights["first"]), 0)
    for layer, taps in zip(weights["layers"], taps_of(context), strict=True):
        state += np.maximum(_affine(np.pad(state, ((0, 1), (0, 0)))[taps].reshape(len(state), -1), layer), 0)
    outputs = _affine(state, weights["last"]).astype(float)
    forwards, backwards = outputs[context.piece_of], outputs[context.piece_of ^ 1]
    both = forwards + backwards
    odds = np.exp(both[:, :DOWNSTREAM] - both[:, :DOWNSTREAM].max(axis=1, keepdims=True))
    downstream = 0.5 + 0.5 * np.tanh((forwards - backwards)[:, DOWNSTREAM] / 2)
    return Labels(odds / odds.sum(axis=1, keepdims=True), downstream, both[:, RIGHT])


def _affine(inputs: Array, matrix: Array) -> Array:
    return np.asarray(inputs @ matrix[:-1] + matrix[-1])
