"""A small network that treats all spokes alike, so that turning the vessel about its axis turns the answer with it.

Each layer updates a spoke from itself, its two neighbours, the spoke opposite, and the mean and greatest of all.
`training/` fits the weights.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from ..model.arrays import Array
from .kernels import inlined, kernel
from .spokes import COSINES, SINES, SPOKES

WIDTH = 64
TAPS = (0, 1, SPOKES - 1, SPOKES // 2)


class Network(NamedTuple):
    """Float32. The last row of `first`, `last` and each of `pooled` is its bias."""

    first: Array  # (FEATURES + 1, WIDTH)
    layers: Array  # (depth, len(TAPS) * WIDTH, WIDTH)
    pooled: Array  # (depth, 2 * WIDTH + 1, WIDTH)
    last: Array  # (WIDTH + 1, outputs)


@cache
def load_weights(name: str) -> dict[str, Array]:
    with (files("bayesvessel") / "weights" / f"{name}.npz").open("rb") as file, np.load(file) as stored:
        return {key: stored[key].astype(np.float32) for key in stored}


def load_network(name: str) -> Network:
    return Network(*(load_weights(name)[field] for field in Network._fields))


@kernel
def _add_rectified(state: Array, change: Array, shared: Array) -> None:
    for spoke in range(SPOKES):
        own, new = state[spoke], change[spoke]
        for unit in range(WIDTH):
            total = new[unit] + shared[unit]
            own[unit] += total if total > 0 else np.float32(0)


@kernel
def evaluate(network: Network, features: Array) -> Array:
    """From (SPOKES, FEATURES) to (SPOKES, outputs)."""
    state, change = np.zeros((SPOKES, WIDTH), np.float32), np.dot(features, network.first[:-1])
    _add_rectified(state, change, network.first[-1])
    taps, summary = np.empty((SPOKES, len(TAPS) * WIDTH), np.float32), np.empty((1, 2 * WIDTH + 1), np.float32)
    means, peaks = summary[0, :WIDTH], summary[0, WIDTH:]
    for layer in range(len(network.layers)):
        for unit in range(WIDTH):
            means[unit], peaks[unit] = 0, 0
        peaks[WIDTH] = 1
        for spoke in range(SPOKES):
            own = state[spoke]
            for unit in range(WIDTH):
                means[unit] += own[unit] * np.float32(1 / SPOKES)
                peaks[unit] = own[unit] if own[unit] > peaks[unit] else peaks[unit]
            for tap in range(len(TAPS)):
                target = taps[(spoke + SPOKES - TAPS[tap]) % SPOKES, tap * WIDTH :]
                for unit in range(WIDTH):
                    target[unit] = own[unit]
        _add_rectified(state, np.dot(taps, network.layers[layer]), np.dot(summary, network.pooled[layer])[0])
    outputs, bias = np.dot(state, network.last[:-1]), network.last[-1]
    for spoke in range(SPOKES):
        own = outputs[spoke]
        for output in range(len(bias)):
            own[output] += bias[output]
    return outputs


@kernel
def evaluate_all(network: Network, features: Array) -> Array:
    outputs = np.empty((len(features), SPOKES, network.last.shape[1]), np.float32)
    for n in range(len(features)):
        one = evaluate(network, features[n])
        for spoke in range(SPOKES):
            for output in range(one.shape[1]):
                outputs[n, spoke, output] = one[spoke, output]
    return outputs


@inlined
def number_at(outputs: Array, column: int) -> float:
    """An output that holds for the whole section is the mean over its spokes."""
    total = 0.0
    for spoke in range(SPOKES):
        total += outputs[spoke, column]
    return total / SPOKES


@inlined
def vector_at(outputs: Array, column: int) -> tuple[float, float]:
    """An output that is a vector across the axis is their first harmonic."""
    right = up = 0.0
    for spoke in range(SPOKES):
        right, up = right + outputs[spoke, column] * COSINES[spoke], up + outputs[spoke, column] * SINES[spoke]
    return 2 * right / SPOKES, 2 * up / SPOKES
