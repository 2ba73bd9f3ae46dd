"""The whole fit of the 2D forest, as one stage of `python -m training`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from bayesvessel.forest.planar import candidates_in
from bayesvessel.model.arrays import Array

from .examples import Example, labelled_photographs
from .field import fit_field, true_pieces
from .network import CenterlineNetwork, Crops, fit_centerlines
from .simulation import clutter, simulated_vessels

STEPS, RATE = 13_500, 6e-3
SIMULATED, CLUTTERS = 600, 900
SIMULATED_SHARE = 0.15  # of the crops
FIELD_PHOTOGRAPHS = 7  # of each set


def fit_forest(folders: Sequence[Path], seed: int, effort: float) -> dict[str, Array]:
    """The weights `forest`. Each folder is one camera's set, with `images` and `labels` in it."""
    return fit_to([labelled_photographs(folder) for folder in folders], seed, effort)


def fit_to(sets: list[list[Example]], seed: int, effort: float) -> dict[str, Array]:
    torch.set_flush_denormal(False)  # with it, SciPy's KDTree recurses without end on points along a border
    random, network = np.random.default_rng(seed), CenterlineNetwork()
    steps, simulated, clutters = (max(round(effort * count), 2) for count in (STEPS, SIMULATED, CLUTTERS))
    shares = np.sqrt([len(some) for some in sets])  # a small set still shows a camera of its own
    shared = [*zip((1 - SIMULATED_SHARE) * shares / shares.sum(), sets, strict=True)]
    shared.append((SIMULATED_SHARE, [simulated_vessels(random) for _ in range(simulated)]))
    crops = Crops(shared, [clutter(random) for _ in range(clutters)], seed)
    torch.set_flush_denormal(True)
    fit_centerlines(network, crops, steps, RATE)
    torch.set_flush_denormal(False)
    weights, cases = network.arrays(), []
    for some in sets:
        for number in random.permutation(len(some))[:FIELD_PHOTOGRAPHS]:
            relief, inside, centerlines = some[number]
            candidates = candidates_in(relief, inside, inside, weights)
            cases.append((candidates, true_pieces(candidates, centerlines)))
    return weights | fit_field(cases, seed)
