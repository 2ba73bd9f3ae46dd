"""Fitting the two networks that read the scan: the tracker's observation model, and that of a section."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss
from torch.nn.functional import cross_entropy

from bayesvessel.lumen.sections import Output as Section
from bayesvessel.model.arrays import Array
from bayesvessel.tracking.observation import CELL_WIDTH, OUTPUTS, Cell
from bayesvessel.tracking.observation import Output as Pose

from .corpus import read_shards
from .networks import HARMONIC, SpokeNetwork, arrays_of, fastest_precision, fit, laplace, load_layers, robust

type Batch = dict[str, Tensor]
type Weights = dict[str, Array]
ON, OFF, SECTIONS = 320, 192, 512  # examples in a step
CELL_SHARPNESS = 18.0


def _batches(folder: Path, kind: str, size: int) -> Callable[[], Batch]:
    examples = {key: torch.from_numpy(values) for key, values in read_shards(folder, kind).items()}

    def draw() -> Batch:
        rows = torch.randint(len(examples["features"]), (size,))
        return {key: values.index_select(0, rows).float() for key, values in examples.items()}

    return draw


def _run(network: SpokeNetwork, features: Tensor) -> Tensor:
    with fastest_precision():
        return network(features)


def _cell_losses(outputs: Tensor, truth: Tensor) -> dict[str, Tensor]:
    cells = outputs[:, :, Pose.CELLS :].unflatten(2, (-1, Cell.COLUMNS))
    lit = torch.sigmoid((CELL_WIDTH - truth[..., Cell.ARTERY]) * CELL_SHARPNESS)
    held = lit > 0.3
    # The cells straight on hold the artery itself, which is easy. Those to its side hold its branches.
    weights = torch.tensor([0.3, 0.6, 1.0, 1.0, 1.0, 0.6]).expand_as(lit)
    errors = robust(cells[held][:, 1:] - truth[held][:, 1:], 0.05) @ torch.tensor([1.0, 1, 1, 1, 0.4, 0.4, 0.4])
    return {
        "cells": 14 * (logistic_loss(cells[..., Cell.ARTERY], lit, reduction="none") * weights).mean(),
        "cell places": (errors * weights[held]).sum() / weights[held].sum(),
    }


def _fitted(network: SpokeNetwork, losses: Callable[[], Batch], steps: int, start: Weights | None) -> Weights:
    if start:
        load_layers(network.named_layers(), start)
    fit(network, losses, steps, 1.5e-3 if start else 4e-3)
    return arrays_of(network.named_layers())


def fit_observation(folder: Path, steps: int, start: Weights | None = None) -> Weights:
    network = SpokeNetwork(OUTPUTS)
    draw_on, draw_off = _batches(folder, "on", ON), _batches(folder, "off", OFF)

    def losses() -> dict[str, Tensor]:
        on, off = draw_on(), draw_off()
        outputs = _run(network, torch.cat([on["features"], off["features"]]))
        kinds = outputs[:, :, : Pose.SHIFT].mean(1)
        kind_loss = cross_entropy(torch.cat([0 * kinds[:, :1], kinds], 1), torch.cat([on["kind"], off["kind"]]).long())
        outputs = outputs[:ON]
        numbers, vectors = outputs[:, :, : Pose.CELLS].mean(1), outputs[:, :, : Pose.CELLS].transpose(1, 2) @ HARMONIC
        shift = torch.cat([vectors[:, Pose.SHIFT], numbers[:, Pose.ADVANCE, None]], 1) - on["shift"]
        miss, radius, blood = (
            (shift**2).sum(1).add(1e-6).sqrt(),
            numbers[:, Pose.RADIUS] - on["radius"],
            numbers[:, Pose.BLOOD] - on["blood"],
        )
        errors = (
            laplace(error, numbers[:, column] - 2)
            for error, column in ((miss, Pose.CENTRE_ERROR), (radius, Pose.RADIUS_ERROR), (blood, Pose.BLOOD_ERROR))
        )
        return {
            "kind": 4 * kind_loss,
            "centre": 4 * robust(miss, 0.02).mean(),
            "tangent": robust(vectors[:, Pose.TANGENT] - on["tangent"], 0.03).sum(1).mean(),
            "onward": 2 * robust(vectors[:, Pose.ONWARD] - on["onward"], 0.03).sum(1).mean(),
            "radius": 3 * robust(radius, 0.02).mean(),
            "blood": 2 * robust(blood, 0.02).mean(),
            "errors": 0.1 * torch.stack(list(errors)).sum(0).mean(),
            "flags": (
                logistic_loss(numbers[:, Pose.DEAD_END :], on["flags"], reduction="none") @ torch.tensor([2, 0.5, 0.5])
            ).mean(),
            **_cell_losses(outputs, on["cells"]),
        }

    return _fitted(network, losses, steps, start)


def fit_sections(folder: Path, steps: int, start: Weights | None = None) -> Weights:
    network, draw = SpokeNetwork(len(Section)), _batches(folder, "sections", SECTIONS)

    def losses() -> dict[str, Tensor]:
        batch = draw()
        outputs = _run(network, batch["features"])
        numbers = outputs.mean(1)
        least, blood = numbers[:, Section.LEAST_RADIUS] - batch["least"], numbers[:, Section.BLOOD] - batch["blood"]
        errors = laplace(least, numbers[:, Section.LEAST_RADIUS_ERROR] - 3) + 0.3 * laplace(
            blood, numbers[:, Section.BLOOD_ERROR] - 3
        )
        flags = numbers[:, np.array([Section.ARTEFACT, Section.CANAL, Section.STENT])]
        return {
            "wall": 8 * robust(outputs[:, :, Section.WALL] - batch["wall"], 0.01).mean(),
            "centre": 3 * robust(outputs[:, :, Section.SHIFT] @ HARMONIC - batch["shift"], 0.01).sum(1).mean(),
            "least": 12 * robust(least, 0.01).mean(),
            "blood": 3 * robust(blood, 0.01).mean(),
            "errors": 0.25 * errors.mean(),
            "blur": 0.4 * robust(numbers[:, Section.BLUR_IN_SLICE : Section.CALCIUM] - batch["blur"], 0.03).mean(),
            "flags": (logistic_loss(flags, batch["flags"], reduction="none") @ torch.tensor([0.7, 0.3, 0.3])).mean(),
            "calcium": 0.7 * logistic_loss(outputs[:, :, Section.CALCIUM], batch["calcium"]),
        }

    return _fitted(network, losses, steps, start)
