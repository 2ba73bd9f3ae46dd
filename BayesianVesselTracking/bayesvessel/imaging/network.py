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

TAPS = (0, 1, SPOKES - 1, SPOKES // 2)


class Network(NamedTuple):
    """Float32. The last row of `first`, `last` and each of `pooled` is its bias."""

    first: Array  # (FEATURES + 1, width)
    layers: Array  # (depth, len(TAPS) * width, width)
    pooled: Array  # (depth, 2 * width + 1, width)
    last: Array  # (width + 1, outputs)


@cache
def load_weights(name: str) -> dict[str, Array]:
    with (files("bayesvessel") / "weights" / f"{name}.npz").open("rb") as file, np.load(file) as stored:
        return {key: stored[key].astype(np.float32) for key in stored}


def load_network(name: str) -> Network:
    return Network(*(load_weights(name)[field] for field in Network._fields))


@kernel
def evaluate(network: Network, features: Array) -> Array:
    """From (SPOKES, FEATURES) to (SPOKES, outputs)."""
    width, zero = network.first.shape[1], np.float32(0)
    state = np.dot(features, network.first[:-1])
    for spoke in range(SPOKES):
        for unit in range(width):
            state[spoke, unit] = max(state[spoke, unit] + network.first[-1, unit], zero)
    taps, summary = np.empty((SPOKES, len(TAPS) * width), np.float32), np.empty((1, 2 * width + 1), np.float32)
    for layer in range(len(network.layers)):
        means, peaks = summary[0, :width], summary[0, width:]
        for unit in range(width):
            means[unit], peaks[unit] = zero, zero
        peaks[width] = 1
        for spoke in range(SPOKES):
            own = state[spoke]
            for unit in range(width):
                means[unit] += own[unit] * np.float32(1 / SPOKES)
            for unit in range(width):
                peaks[unit] = own[unit] if own[unit] > peaks[unit] else peaks[unit]
            for tap in range(len(TAPS)):
                source, target = state[(spoke + TAPS[tap]) % SPOKES], taps[spoke, tap * width :]
                for unit in range(width):
                    target[unit] = source[unit]
        change, shared = np.dot(taps, network.layers[layer]), np.dot(summary, network.pooled[layer])
        for spoke in range(SPOKES):
            for unit in range(width):
                total = change[spoke, unit] + shared[0, unit]
                state[spoke, unit] += total if total > zero else zero
    outputs = np.dot(state, network.last[:-1])
    for spoke in range(SPOKES):
        for output in range(outputs.shape[1]):
            outputs[spoke, output] += network.last[-1, output]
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
