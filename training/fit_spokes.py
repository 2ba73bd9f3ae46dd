"""Fitting the two networks that read the scan: the tracker's observation model, and that of a section."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss
from torch.nn.functional import cross_entropy

from bayesvessel.imaging.spokes import SPOKES
from bayesvessel.lumen.sections import Output as Section
from bayesvessel.model.arrays import Array
from bayesvessel.tracking.observation import EXIT_RINGS, OUTPUTS
from bayesvessel.tracking.observation import Output as Pose

from .corpus import read_shards
from .networks import HARMONIC, SpokeNetwork, fit, laplace, robust

Batch = dict[str, Tensor]
ON, OFF, SECTIONS = 352, 160, 512  # examples in a step
RINGS = torch.tensor(EXIT_RINGS, dtype=torch.float32)
SPOKE_ANGLES = torch.arange(SPOKES) * 2 * torch.pi / SPOKES
EXIT_WIDTH = 0.27  # radians: a way out lights the cells this near it


def _batches(folder: Path, kind: str, size: int) -> Callable[[], Batch]:
    examples = {key: torch.from_numpy(values) for key, values in read_shards(folder, kind).items()}

    def draw() -> Batch:
        rows = torch.randint(len(examples["features"]), (size,))
        return {key: values.index_select(0, rows).float() for key, values in examples.items()}

    return draw


def _run(network: SpokeNetwork, features: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        return network(features)


def _exit_losses(outputs: Tensor, exits: Tensor) -> dict[str, Tensor]:
    cells = outputs[:, :, Pose.EXITS :].reshape(len(outputs), SPOKES, len(RINGS), 4)
    with torch.no_grad():
        exits = exits[:, :5]
        present, (about, away, radius) = ~exits[..., 0].isnan(), exits.nan_to_num().unbind(-1)
        cosine = torch.cos(about[:, None] - SPOKE_ANGLES[:, None])[:, :, None] * (RINGS.sin()[:, None] * away.sin()[:, None])[:, None]
        cosine = cosine + (RINGS.cos()[:, None] * away.cos()[:, None] - 9 * ~present[:, None])[:, None]
        nearness, nearest = cosine.max(dim=-1)
        lit = torch.sigmoid((EXIT_WIDTH - torch.acos(nearness.clamp(-1, 1))) * 25)
        about, away, radius = (values.gather(1, nearest.flatten(1)).view_as(nearest) for values in (about, away, radius))
        turn = about - SPOKE_ANGLES[:, None]
        # The way out, in the cell's own axes: round the ring, and away from straight on.
        target = torch.stack([radius, away.sin() * turn.sin(), away.sin() * turn.cos() * RINGS.cos() - away.cos() * RINGS.sin()], -1)
    weights = RINGS.sin().sqrt()
    return {
        "exits": 9 * (logistic_loss(cells[..., 0], lit, reduction="none") * weights).mean(),
        "exit places": (robust(cells[..., 1:] - target, 0.05).sum(-1) * lit * weights).sum() / (lit * weights).sum(),
    }


def fit_observation(folder: Path, steps: int, network: SpokeNetwork | None = None) -> dict[str, Array]:
    network = network or SpokeNetwork(64, 4, OUTPUTS)
    draw_on, draw_off = _batches(folder, "on", ON), _batches(folder, "off", OFF)

    def losses() -> dict[str, Tensor]:
        on, off = draw_on(), draw_off()
        outputs = _run(network, torch.cat([on["features"], off["features"]]))
        kinds = outputs[:, :, : Pose.SHIFT].mean(1)
        kind_loss = cross_entropy(torch.cat([0 * kinds[:, :1], kinds], 1), torch.cat([on["kind"], off["kind"]]).long())
        outputs = outputs[:ON]
        numbers, vectors = outputs[:, :, : Pose.EXITS].mean(1), outputs[:, :, : Pose.EXITS].transpose(1, 2) @ HARMONIC
        shift = torch.cat([vectors[:, Pose.SHIFT], numbers[:, Pose.ADVANCE, None]], 1) - on["shift"]
        miss, radius, blood = (shift**2).sum(1).add(1e-6).sqrt(), numbers[:, Pose.RADIUS] - on["radius"], numbers[:, Pose.BLOOD] - on["blood"]
        errors = (laplace(error, numbers[:, column] - 2) for error, column in ((miss, Pose.CENTRE_ERROR), (radius, Pose.RADIUS_ERROR), (blood, Pose.BLOOD_ERROR)))
        return {
            "kind": 2.5 * kind_loss,
            "centre": 4 * robust(miss, 0.02).mean(),
            "tangent": robust(vectors[:, Pose.TANGENT] - on["tangent"], 0.03).sum(1).mean(),
            "onward": 2 * robust(vectors[:, Pose.ONWARD] - on["onward"], 0.03).sum(1).mean(),
            "radius": 3 * robust(radius, 0.02).mean(),
            "blood": 2 * robust(blood, 0.02).mean(),
            "errors": 0.1 * torch.stack(list(errors)).sum(0).mean(),
            "flags": (logistic_loss(numbers[:, Pose.DEAD_END :], on["flags"], reduction="none") @ torch.tensor([2, 0.5, 0.5])).mean(),
            **_exit_losses(outputs, on["exits"]),
        }

    fit(network, losses, steps, 4e-3)
    return network.arrays()


def fit_sections(folder: Path, steps: int, network: SpokeNetwork | None = None) -> dict[str, Array]:
    network, draw = network or SpokeNetwork(64, 4, len(Section)), _batches(folder, "sections", SECTIONS)

    def losses() -> dict[str, Tensor]:
        batch = draw()
        outputs = _run(network, batch["features"])
        numbers = outputs.mean(1)
        least, blood = numbers[:, Section.LEAST_RADIUS] - batch["least"], numbers[:, Section.BLOOD] - batch["blood"]
        errors = laplace(least, numbers[:, Section.LEAST_RADIUS_ERROR] - 3) + 0.3 * laplace(blood, numbers[:, Section.BLOOD_ERROR] - 3)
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

    fit(network, losses, steps, 4e-3)
    return network.arrays()
