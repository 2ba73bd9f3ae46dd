"""What may lie just outside the wall, as a mixture of Gaussians over short profiles across it.

A profile is what is left of the scan once the blurred lumen is subtracted, with blood at 1 and tissue at 0.
Its samples lie at fixed multiples of the blur, so one mixture serves every spoke.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ..model.arrays import Array

OFFSETS = np.linspace(-2.1, 2.8, 8)  # outwards from the wall, in sigmas of the blur
NOISE_CORRELATION = 1.2  # in the same unit
MODEL_ERROR = 0.025
DRAW_IN = 8.0  # about the weight of a clear wall


def _step(gap: float) -> Array:
    return ndtr(OFFSETS - gap)


def _shift(gap: float) -> Array:
    """How a step changes as it moves inwards."""
    return np.exp(-0.5 * (OFFSETS - gap) ** 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True, eq=False)
class _Kind:
    odds: float
    variations: list[Array]  # each is added with a standard normal weight
    height: float = 0.0  # of what begins at `gap` beyond the wall
    gap: float = 0.0
    shows_wall: bool = True


def _kinds() -> list[_Kind]:
    soft = [0.06 * _step(0), 0.12 * _step(1.2), 0.15 * _step(2.4)]
    kinds = [_Kind(0.6, soft)]
    for height, spread, odds, gaps in (
        (0.7, 0.25, 0.03, (0.7, 1.4, 2.1)),  # a vein, or another artery
        (2.0, 0.5, 0.015, (0.0, 0.7, 1.4, 2.1, 3.0)),  # calcium or bone
        (3.8, 1.0, 0.015, (0.0, 0.7, 1.4, 2.1, 3.0)),
        (-1.5, 1.0, 0.01, (0.7, 1.4, 2.4)),  # air
    ):
        for gap in gaps:
            further = [0.4 * height * _step(gap + 2), 0.4 * height * _step(gap + 3.5)]
            anywhere = 0.35 * height * _shift(gap) * (1 if gap else 0.3)
            kinds.append(_Kind(odds, [*soft, spread * _step(gap), anywhere, *further], height, gap))
    branch = [0.12 * _step(0), 0.3 * _step(1.5), 0.4 * _step(3)]
    anything = [*(0.5 * np.eye(len(OFFSETS))), *map(_step, (-3, -1, 1, 3))]
    kinds += [_Kind(0.02, branch, 1.0, shows_wall=False), _Kind(0.002, anything, 1.0, shows_wall=False)]
    # Last, what is left where calcium was taken out: its faint rim, and a small dent in the lumen.
    left = [0.3 * _step(1.6), 0.3 * _step(2.8), 0.12 * _step(0.8), 0.25 * _shift(-1.4), 0.25 * _shift(0)]
    return [*kinds, _Kind(1e-9, left, 0.01)]


@dataclass(frozen=True, eq=False)
class Explanation:
    """Derivatives of each profile's log-likelihood: by the lumen's share of each sample, and last by how many
    sigmas the surroundings move outwards with the wall."""

    slope: Array  # (m, 9)
    curvature: Array  # (m, 9, 9)
    wall: Array  # (m,) the probability that the profile shows a wall at all
    clear: Array  # (m,) and that nothing bright lies against it

    def drawn_in(self, share: Array) -> Explanation:
        """With this share of each profile's say replaced by: the wall lies a sigma further in."""
        kept = 1 - share
        slope, curvature = self.slope * kept[:, None], self.curvature * kept[:, None, None]
        slope[:, -1] -= share * DRAW_IN
        curvature[:, -1, -1] += share * DRAW_IN
        return Explanation(slope, curvature, self.wall, self.clear * kept)


class Surroundings:
    def __init__(self, noise: float, slack: float) -> None:
        """`slack` is how far the wall may lie from the outline on one spoke, in sigmas of the blur."""
        kinds, identity = _kinds(), np.eye(len(OFFSETS))
        apart = (OFFSETS[:, None] - OFFSETS) / NOISE_CORRELATION
        grain = noise**2 * np.exp(-0.5 * apart**2) + (MODEL_ERROR**2 + 0.1 * noise**2) * identity
        grain += MODEL_ERROR**2  # the blood's level is not exact
        drifts = np.array([-kind.height * _shift(kind.gap) for kind in kinds])
        variations = [np.array([*k.variations, slack * (_shift(0) + d)]) for k, d in zip(kinds, drifts, strict=True)]
        covariances = np.array([grain + each.T @ each for each in variations])
        precisions = np.linalg.inv(covariances)
        means = np.array([kind.height * _step(kind.gap) for kind in kinds])
        pulls = np.einsum("kij,kj->ki", precisions, means)
        odds = np.log([kind.odds for kind in kinds]) - 0.5 * np.linalg.slogdet(covariances)[1]
        walls = np.array([kind.shows_wall for kind in kinds])
        clear = [kind.shows_wall and (kind.height <= 0 or kind.gap > 2) for kind in kinds]
        responses = np.array([np.vstack([identity, drift]) for drift in drifts]) * walls[:, None, None]

        def table(*columns: ArrayLike) -> Array:
            return np.hstack([np.reshape(column, (len(kinds), -1)) for column in columns]).astype(np.float32)

        # Both act on a profile with a 1 appended, so that all kinds are one matrix product.
        constants = 2 * odds - (pulls * means).sum(axis=1)
        forms = np.block([[-precisions, pulls[:, :, None]], [pulls[:, None], constants[:, None, None]]]) / 2
        self._log_odds = table(forms)
        self._slopes = table(responses @ (-2 * forms[:, :-1]))
        self._curvatures = table(responses @ precisions @ responses.transpose(0, 2, 1))
        self._traits = table(walls, clear)

    def explain(self, profiles: Array, cleared: Array) -> Explanation:
        """`cleared` is, from 0 to 1, how much each profile is one from which calcium was taken out."""
        padded = np.c_[profiles, np.ones(len(profiles), np.float32)]
        square = (*padded.shape, padded.shape[1])
        odds = self._log_odds @ np.einsum("mi,mj->mij", padded, padded).reshape(len(padded), -1).T
        chances = np.exp(np.maximum(odds - odds.max(axis=0), -30))
        chances = (chances * ((1 - cleared) / chances.sum(axis=0))).T
        chances[:, -1] += cleared
        slope = np.einsum("mij,mj->mi", (chances @ self._slopes).reshape(square), padded)
        return Explanation(slope, (chances @ self._curvatures).reshape(square), *(chances @ self._traits).T)
