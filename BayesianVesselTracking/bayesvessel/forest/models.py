"""The two models: what image the kernels explain, and with which prior."""

from __future__ import annotations

from math import log
from typing import NamedTuple

import numpy as np

from ..model.arrays import Array
from ..progress import Progress
from . import evidence, ridges
from .chains import guide_from
from .features import local_features
from .sampler.prior import Model, Process
from .sampler.proposals import Guide
from .settings import ForestSettings

BLOCKS = (16, 8, 4)  # sides of the features' blocks, coarse to fine

RIDGE_MODEL = Model(
    dimensions=2,
    log_tree_density=-23.0,
    end_probability=0.03,
    fork_probability=0.025,
    side_share=0.5,
    step=Process(0.0, 3.5, 0.85),
    log_width=Process(log(evidence.RIDGE_WIDTH), 0.1, 0.5),
    log_amplitude=Process(0.0, 0.22, 0.75),
    precision=2.5,
)


class Problem(NamedTuple):
    image: Array  # (z, y, x)
    model: Model
    guides: list[Guide]
    estimates: tuple[Array, Array]  # points on lines, and their axes


def pose(flat: Array, inside: Array, settings: ForestSettings, progress: Progress) -> Problem:
    """For a flattened image."""
    model, estimates = RIDGE_MODEL._replace(dimensions=flat.ndim), None
    if settings.model == "ridge":
        crests = ridges.find_ridges(flat, inside, progress)
        image = evidence.evidence_image(crests, flat.shape, settings.sensitivity)
        points, axes = (np.pad(values, [(0, 0), (3 - flat.ndim, 0)]) for values in (crests.points, crests.axes))
        estimates = points, axes
    else:
        image, model = _as_published(flat, inside, model, settings.sensitivity)
    faintest = 0.4 * np.exp(model.log_amplitude.mean)
    guides = [guide_from(local_features(image, block, faintest), block) for block in BLOCKS]
    return Problem(image, model, guides, estimates or _estimates_in(guides[-1], inside))


def _as_published(flat: Array, inside: Array, model: Model, sensitivity: float) -> tuple[Array, Model]:
    """Kernels on the intensities themselves, with one noise level, and one AR(1) process through forks too."""
    noise = ridges.noise_level(flat, inside)
    usual = max(ridges.main_contrast(flat, inside) / noise / 3, 2.0) / sensitivity
    model = model._replace(log_width=Process(log(1.4), 0.45, 0.9), log_amplitude=Process(log(usual), 0.5, 0.9))
    image = (flat * inside / np.float32(noise)).reshape((1, *flat.shape)[-3:])
    return image, model._replace(side_share=0.0, step=Process(0.0, 4.5, 0.8), precision=1.0)


def _estimates_in(guide: Guide, inside: Array) -> tuple[Array, Array]:
    lines = guide.features[guide.features["strength"] > 0]
    points, axes = (np.column_stack([lines[prefix + name] for name in "zyx"]).astype(float) for prefix in ("", "axis_"))
    return np.clip(points, 0, np.array((1, *inside.shape)[-3:]) - 1), axes
