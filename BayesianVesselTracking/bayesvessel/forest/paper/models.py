"""The paper's problem: the image that its kernels explain, their prior, and the features that guide its moves."""

from __future__ import annotations

from math import log
from typing import NamedTuple

import numpy as np

from ...model.arrays import Array
from ..flattening import main_contrast, noise_level
from .chains import guide_from
from .features import local_features
from .prior import Model, Process
from .proposals import Guide

BLOCKS = (16, 8, 4)  # sides of the features' blocks, coarse to fine


class Problem(NamedTuple):
    image: Array  # (z, y, x)
    model: Model
    guides: list[Guide]
    estimates: tuple[Array, Array]  # points on lines, and their axes


def pose(flat: Array, inside: Array, sensitivity: float) -> Problem:
    """Kernels on a flattened image, in units of its noise."""
    noise = noise_level(flat, inside)
    usual = max(main_contrast(flat, inside) / noise / 3, 2.0) / sensitivity
    model = Model(
        dimensions=flat.ndim,
        log_tree_density=-23.0,
        end_probability=0.03,
        fork_probability=0.025,
        step=Process(0.0, 4.5, 0.8),
        log_width=Process(log(1.4), 0.45, 0.9),
        log_amplitude=Process(log(usual), 0.5, 0.9),
        precision=1.0,
    )
    image = (flat * inside / np.float32(noise)).reshape((1, *flat.shape)[-3:])
    guides = [guide_from(local_features(image, block, 0.4 * usual), block) for block in BLOCKS]
    return Problem(image, model, guides, _estimates_in(guides[-1], inside))


def _estimates_in(guide: Guide, inside: Array) -> tuple[Array, Array]:
    lines = guide.features[guide.features["strength"] > 0]
    points, axes = (np.column_stack([lines[prefix + name] for name in "zyx"]).astype(float) for prefix in ("", "axis_"))
    return np.clip(points, 0, np.array((1, *inside.shape)[-3:]) - 1), axes
