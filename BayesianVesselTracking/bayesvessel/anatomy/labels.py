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
from .context import Context

LAYER_REACHES = (0, 1, 2, 3, 4, 0, 2, 5, 1, 3, 0)  # for each layer, a place in `context.REACHES`
GUESS_BEFORE = (5, 8)  # the layers before which it makes a guess
NEAR_MM = (9.0, 60.0)  # the widths of two views: of the nearest stretch of each part, and of both sides together
BEARINGS = 4 * len(NEAR_MM) * (len(Part) - 1)
BEARING_MM, FAINT_MM2 = 12.5, 0.3  # these bring the features to about unit size
SHARPNESS = 3  # the power of a piece's probability by which it counts towards its part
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


def views_of(context: Context) -> Array:
    """(len(NEAR_MM), pairs, pairs): how much each pair of pieces sees of each other."""
    middles = (context.middles[::2] - context.middles.mean(axis=0)).astype(np.float32)
    squares = (middles**2).sum(axis=1, keepdims=True)
    squares = np.c_[middles, squares, 1 + 0 * squares] @ np.c_[-2 * middles, 1 + 0 * squares, squares].T
    views = squares + np.square(NEAR_MM, dtype=np.float32)[:, None, None]
    return np.square(np.divide(np.square(NEAR_MM, dtype=np.float32)[:, None, None], views, out=views), out=views)


def bearings(guess: Array, context: Context, views: Array) -> Array:
    """(pieces, BEARINGS): in which direction each part lies from each piece, and how much of it is near.
    `guess` holds the first outputs for each piece."""
    parts = softmax(guess[::2, :DOWNSTREAM] + guess[1::2, :DOWNSTREAM], axis=1)[:, Part.VEIN :]
    weights = (np.maximum(parts, 1e-6) ** SHARPNESS * context.sizes[::2, None]).astype(np.float32)
    places = np.c_[context.middles[::2] - context.middles.mean(axis=0), np.ones(len(parts))].astype(np.float32)
    sums = views @ (places[:, :, None] * weights[:, None]).reshape(len(parts), -1)
    sums = sums.reshape(len(views), len(parts), 4, -1)
    amounts = sums[:, :, 3:]
    offsets = (sums[:, :, :3] - amounts * places[:, :3, None]) / (amounts + FAINT_MM2)
    features = np.concatenate([np.arcsinh(offsets / BEARING_MM), np.log1p(amounts / FAINT_MM2) / 4], axis=2)
    return np.repeat(features.transpose(1, 0, 2, 3).reshape(len(parts), BEARINGS), 2, axis=0)


def label(context: Context) -> Labels:
    """The mean of the model's views of the graph and of its mirror image, so that it favours no side."""
    if not len(context.sizes):
        return Labels(np.zeros((0, len(Part))), np.zeros(0), np.zeros(0))
    views, taps, flip = views_of(context), taps_of(context), np.array([-1, 1, 1], np.float32)
    own, mirrored = (
        _labels(_outputs(each, views, taps), context.piece_of)
        for each in (context, context._replace(chords=context.chords * flip, middles=context.middles * flip))
    )
    return Labels(
        (own.parts + mirrored.parts) / 2, (own.downstream + mirrored.downstream) / 2, (own.right - mirrored.right) / 2
    )


def _outputs(context: Context, views: Array, taps: Array) -> Array:
    weights = load_weights("anatomy")
    state = np.maximum(_affine(context.features, weights["first"]), 0)
    for number, rows in enumerate(taps):
        if number in GUESS_BEFORE:
            guess, told = (weights[name][GUESS_BEFORE.index(number)] for name in ("guesses", "told"))
            state += np.maximum(_affine(np.hstack([state, bearings(_affine(state, guess), context, views)]), told), 0)
        around = np.vstack([state, 0 * state[:1]]).take(rows, axis=0).reshape(len(state), -1)
        state += np.maximum(_affine(around, weights["layers"][number]), 0)
    return _affine(state, weights["last"]).astype(float)


def _labels(outputs: Array, piece_of: Array) -> Labels:
    backwards = outputs[np.arange(len(outputs)) ^ 1]
    both, flow = outputs + backwards, (outputs - backwards)[:, DOWNSTREAM]
    return Labels(softmax(both[:, :DOWNSTREAM], axis=1)[piece_of], expit(flow)[piece_of], both[piece_of, RIGHT])


def _affine(inputs: Array, matrix: Array) -> Array:
    return np.asarray(inputs @ matrix[:-1] + matrix[-1])
