"""The fitted anatomical model: for each edge of a graph, which artery it is, which way it flows, and on which side.

Each layer updates a piece of vessel from the pieces some way before and beyond it, and from the branches at its ends.
Part of the way through it makes a first guess, and each piece is then told where it lies among the arteries so found.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ..imaging.network import load_weights
from ..model.arrays import Array
from ..model.course import Part
from ..tracking.graph import Graph
from .context import Context, context_of

LAYER_REACHES = (0, 1, 2, 3, 0, 4, 2, 5, 1, 0, 3, 1)  # for each layer, a place in `context.REACHES`
GUESS_BEFORE = (6, 9)  # the layers before which it makes a guess
ANCHORS = (
    (Part.AORTA, Part.BRACHIOCEPHALIC), (Part.SUBCLAVIAN,), (Part.COMMON_CAROTID,), (Part.BULB,), (Part.NECK,),
    (Part.PETROUS,), (Part.CAVERNOUS, Part.SUPRACLINOID), (Part.V2, Part.V3), (Part.V4, Part.BASILAR),
    (Part.MIDDLE_CEREBRAL,),
)  # fmt: skip
ANCHOR_FEATURES = 6 * len(ANCHORS)
ANCHOR_SCALE_MM, AMPLE_ANCHOR_MM2 = 12.5, 30.0
SHARPNESS = 4  # the power of a piece's probability by which it counts towards an anchor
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


def bearings(guess: Array, context: Context) -> Array:
    """(pieces, ANCHOR_FEATURES): where each piece lies from the middle of each group of `ANCHORS`, how far that group
    spreads from side to side, and how much of it there is. `guess` holds the first outputs for each piece."""
    parts = softmax(guess[:, :DOWNSTREAM] + guess[np.arange(len(guess)) ^ 1, :DOWNSTREAM], axis=1)
    weights = np.array([parts[:, group].sum(axis=1) for group in ANCHORS]) ** SHARPNESS * context.sizes
    totals = weights.sum(axis=1, keepdims=True) + 1e-9
    offsets = context.middles - (weights @ context.middles / totals)[:, None]
    spreads = (weights * np.abs(offsets[..., 0])).sum(axis=1, keepdims=True) / totals
    lengths = [*offsets.transpose(2, 0, 1), np.abs(offsets[..., 0]) - spreads, spreads + 0 * weights]
    features = np.array([*np.arcsinh(np.array(lengths) / ANCHOR_SCALE_MM), 1 + 0 * weights], np.float32)
    features *= totals / (totals + AMPLE_ANCHOR_MM2)
    return features.reshape(ANCHOR_FEATURES, -1).T


def label(graph: Graph, at_border: Array) -> Labels:
    weights, context = load_weights("anatomy"), context_of(graph, at_border)
    state = np.maximum(_affine(context.features, weights["first"]), 0)
    for number, taps in enumerate(taps_of(context)):
        if number in GUESS_BEFORE:
            guess, told = (weights[name][GUESS_BEFORE.index(number)] for name in ("guesses", "told"))
            state += np.maximum(_affine(np.c_[state, bearings(_affine(state, guess), context)], told), 0)
        around = np.r_[state, 0 * state[:1]][taps].reshape(len(state), taps.shape[1] * state.shape[1])
        state += np.maximum(_affine(around, weights["layers"][number]), 0)
    outputs = _affine(state, weights["last"]).astype(float)
    forwards, backwards = outputs[context.piece_of], outputs[context.piece_of ^ 1]
    both = forwards + backwards
    return Labels(softmax(both[:, :DOWNSTREAM], axis=1), expit((forwards - backwards)[:, DOWNSTREAM]), both[:, RIGHT])


def _affine(inputs: Array, matrix: Array) -> Array:
    return np.asarray(inputs @ matrix[:-1] + matrix[-1])
