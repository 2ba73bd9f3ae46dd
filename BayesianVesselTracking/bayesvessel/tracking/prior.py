"""The score of one step of a vessel: how well the scan bears it out, and how well it follows from the last."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..imaging.kernels import inlined
from ..imaging.spokes import Stencil, scale_of
from ..imaging.vectors import Vector, along, dot

# Neighbouring steps see much the same voxels, and no scan is quite like the simulator. So a step says only so much.
MOST_FOR, MOST_AGAINST = 2.0, 4.0  # log odds
BRIGHTNESS_DRIFTS, BRIGHTNESS_ERRORS = 8.0, 1.25  # how far a path's level lags, in steps of drift; sigma per mean error
MOST_MISFIT = 3.0  # log odds: a streak can dim an artery too
UNSEEN_STEP = 3.0  # what a step costs that is skipped
CORE_DRIFTS = 5.0  # the sigma of the core's intensity, likewise: 6% of the contrast on CT
RADIUS_CHANGE = 0.18  # usual change of the logarithm of the scale in a step
TAILS = 2.5  # of the Student's t that all three follow: smaller is heavier
SIDESTEP = 0.3  # usual distance of the centre from where it was expected, in scales
# The order of the search. A path is as remote as this length of a named artery, or much less of a twig.
REMOTE_MM, TWIG_RADIUS_MM, MOST_TWIGGY = 400.0, 1.3, 6.0
DOUBT_MM = 20.0  # or this length that is surely no artery
IN_LUNG = 0.6  # a vessel with this share of air about it is in the lung, which has thousands
BLOOD_MEMORY = 0.03  # each step's pull towards the level of the whole artery; CT only


class Rules(NamedTuple):
    patience: float  # the loss at which a path dies
    max_length: float  # mm from its seed
    bend: float  # usual turn in a step, radians
    retries: int
    blood: float  # the arteries' level, or NaN where it varies
    blood_drift: float  # usual change of the logarithm of the contrast in a step
    vein_weight: float  # from 0, where a vein is as bad as no vessel, to 1, where it is as good as an artery


@inlined
def log_likelihood(rules: Rules, seen: Any) -> float:
    """The model allows for a poor guess at the blood. Here that is known, and a dimmer lumen is likely a vein."""
    wanted = seen.artery + rules.vein_weight * seen.vein
    spread = math.hypot(BRIGHTNESS_DRIFTS * rules.blood_drift, BRIGHTNESS_ERRORS * seen.blood_error)
    misfit = max(abs(seen.brightness) / spread, seen.core_misfit / (CORE_DRIFTS * rules.blood_drift))
    mismatch = min(0.5 * max(misfit**2 - 1, 0.0), MOST_MISFIT)
    return min(max(math.log((wanted + 1e-12) / (1 - wanted + 1e-12)), -MOST_AGAINST), MOST_FOR) - mismatch


@inlined
def log_prior(
    rules: Rules, stencil: Stencil, point: Vector, axis: Vector, radius: float, steps: float, seen: Any
) -> float:
    """Of what was seen, given what was expected so many steps on. Plaques and forks give it heavy tails."""
    scale = scale_of(stencil, radius)
    aside = along((seen.centre[0], seen.centre[1], seen.centre[2]), point, -1.0)
    bend = 2 * (1 - dot(axis, (seen.tangent[0], seen.tangent[1], seen.tangent[2]))) / rules.bend**2
    growth = math.log(scale_of(stencil, seen.radius) / scale) / RADIUS_CHANGE
    return (
        -TAILS * math.log1p((bend + growth**2 + dot(aside, aside) / (SIDESTEP * scale) ** 2) / (2 * TAILS))
        - (steps - 1) * UNSEEN_STEP
    )


@inlined
def log_going_on(before: Any, axis: Vector) -> float:
    """That the lumen did not end at the last step. The model says so only of the way in which it was looking."""
    is_ahead = dot(axis, (before.tangent[0], before.tangent[1], before.tangent[2])) > 0
    return max(math.log(1 - before.dead_end * (before.artery + before.vein) * is_ahead + 1e-12), -MOST_AGAINST)


@inlined
def blood_after(rules: Rules, level: float, seen: Any) -> float:
    """One step of a Kalman filter on the blood's intensity."""
    gain = (seen.artery + seen.vein) * rules.blood_drift / (rules.blood_drift + seen.blood_error)
    level += gain * (seen.blood - level)
    return level if math.isnan(rules.blood) else level + BLOOD_MEMORY * (rules.blood - level)


@inlined
def remoteness_of(length: float, seen: Any) -> float:
    return length * (
        min(max(TWIG_RADIUS_MM / seen.radius, 1.0) ** 3, MOST_TWIGGY) / REMOTE_MM
        + (1 - seen.artery + (seen.in_air > IN_LUNG)) / DOUBT_MM
    )
