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
from .products import COLUMNS, add_product
from .spokes import COSINES, SINES, SPOKES

WIDTH = 64
CACHE_LINE = 64  # bytes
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


@cache
def load_network(name: str) -> Network:
    return network_of(load_weights(name))


def network_of(weights: dict[str, Array]) -> Network:
    """From the stored arrays. The outputs are filled up to a width that `add_product` takes."""
    last = np.pad(weights["last"], ((0, 0), (0, -weights["last"].shape[1] % COLUMNS)))
    return Network(*(_aligned(each) for each in (weights["first"], weights["layers"], weights["pooled"], last)))


def _aligned(values: Array) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    room = np.empty(values.size + CACHE_LINE, np.float32)
    aligned = room[-room.ctypes.data % CACHE_LINE // room.itemsize :][: values.size].reshape(values.shape)
    aligned[:] = values
    return aligned


@kernel
def _fill_rows(out: Array, values: Array) -> None:
    for spoke in range(SPOKES):
        own = out[spoke]
        for unit in range(len(values)):
            own[unit] = values[unit]


@kernel
def _add_rectified(state: Array, change: Array) -> None:
    own, new = state.reshape(-1), change.reshape(-1)
    for n in range(len(own)):
        own[n] += new[n] if new[n] > 0 else np.float32(0)


@kernel
def _pool(state: Array, weights: Array, out: Array) -> None:
    """What all spokes get from the mean and the greatest of them."""
    summary = np.zeros((2, WIDTH), np.float32)
    means, peaks = summary[0], summary[1]
    for spoke in range(SPOKES):
        own = state[spoke]
        for unit in range(WIDTH):
            means[unit] += own[unit] * np.float32(1 / SPOKES)
            peaks[unit] = own[unit] if own[unit] > peaks[unit] else peaks[unit]
    shared = weights[-1].copy()
    for source in range(WIDTH):
        of_mean, of_peak, mean, peak = weights[source], weights[WIDTH + source], means[source], peaks[source]
        for unit in range(WIDTH):
            shared[unit] += mean * of_mean[unit] + peak * of_peak[unit]
    _fill_rows(out, shared)


@kernel
def evaluate(network: Network, features: Array) -> Array:
    """From (SPOKES, FEATURES) to (SPOKES, outputs)."""
    state, change = np.zeros((SPOKES, WIDTH), np.float32), np.empty((SPOKES, WIDTH), np.float32)
    outputs, unturned = np.empty((SPOKES, network.last.shape[1]), np.float32), np.int64(0)
    _fill_rows(change, network.first[-1])
    add_product(change, features, network.first, unturned)
    _add_rectified(state, change)
    for layer in range(len(network.layers)):
        _pool(state, network.pooled[layer], change)
        for tap in range(len(TAPS)):
            add_product(change, state, network.layers[layer, tap * WIDTH :], TAPS[tap])
        _add_rectified(state, change)
    _fill_rows(outputs, network.last[-1])
    add_product(outputs, state, network.last, unturned)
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
