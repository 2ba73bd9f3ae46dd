"""Log odds that a section is the tracked artery's lumen and not something else."""

import math

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..model.arrays import Array
from .section import Look, Sections, with_lumen

FULL_EVIDENCE = 1.0  # log odds per step, of a whole wall around the right intensity
NO_LUMEN = -1e3
MOST_DIMMING = 0.85
LEAST_ENHANCEMENT = 0.08  # share of the contrast; less is soft tissue or clot


@inlined
def robust_square(z: float, tail: float) -> float:
    """Half of z squared near zero, growing only as a logarithm beyond `tail`: a Student t penalty."""
    return 0.5 * tail * tail * math.log1p((z / tail) ** 2)


@inlined
def dimming(look: Look, radius: float) -> float:
    """The share of its contrast that a lumen of this apparent radius can lose to blur."""
    return min(MOST_DIMMING, 1.4 * math.exp(-0.39 * (radius / look.blur) ** 2))


@kernel
def section_evidence(look: Look, radius: float, wall: float, outside: float, core: float, spread: float) -> float:
    enhancement = 1 + (core - look.lumen) / look.contrast
    if enhancement < LEAST_ENHANCEMENT:
        return NO_LUMEN
    # A narrow lumen takes on some of its surroundings' intensity, be they plaque or calcium.
    blurred = dimming(look, radius)
    darkest = look.lumen - blurred * max(look.lumen - outside, 0.0)
    brightest = look.lumen + blurred * max(outside - look.lumen, 0.35 * (outside - look.lumen))
    mismatch = max(darkest - core, core - brightest, 0.0)
    leeway = ((0.065 if core > brightest else 0.042) + 0.11 * blurred if look.steady else 0.25) * look.contrast
    tolerance = math.hypot(leeway, look.noise * min(1.0, 1.6 * look.blur / radius))
    mottling = max(spread - look.noise, 0.0) / ((0.05 if look.steady else 0.2) * look.contrast + 0.5 * look.noise)
    unlike_lumen = (
        robust_square(mismatch / tolerance, 1.4) + robust_square(mottling, 1.0) + 8 * max(0.22 - enhancement, 0)
    )
    breadth = 1 - min(blurred / 0.7, 1.0)  # a wide disc of the lumen's intensity is evidence in itself
    standing_free = min(max((core - outside) / (0.6 * look.contrast), 0.0), 1.0) * wall**4
    doubt = (3.3 - 1.2 * breadth) * (1 - wall) + 0.6 * (1 - breadth) * (1 - standing_free)
    return FULL_EVIDENCE + 0.45 * standing_free - doubt - 0.58 * unlike_lumen


@inlined
def calcified_evidence(look: Look, radius: float, wall: float, core: float) -> float:
    """For the outline of lumen and calcium together. Never positive: it can bridge a plaque, but not follow a bone."""
    too_small = 2.9 * max(math.log(1.1 * look.calibre / radius), 0.0)  # a lump of calcium, with no lumen in it
    return -too_small - 1.2 * max(0.85 - wall, 0.03) - 6.8 * max((look.lumen - core) / look.contrast - 0.15, 0.0)


@inlined
def break_in_lumen(look: Look, radius: float, darkest_on_axis: float) -> float:
    """The log odds against a step whose axis is darker than blur and noise explain: it crosses a wall or a clot."""
    explained = dimming(look, radius) + (0.17 if look.steady else 0.5) + look.noise / look.contrast
    return 16 * max((look.lumen - darkest_on_axis) / look.contrast - explained, 0.0)


@kernel
def _weigh_sections(look: Look, measures: Array, out: Array) -> None:
    for n in range(len(measures)):
        here = with_lumen(look, measures[n, 5], look.bright_is_wall)
        out[n] = section_evidence(here, measures[n, 0], measures[n, 1], measures[n, 2], measures[n, 3], measures[n, 4])


def evidence_of(look: Look, fits: Sections, lumens: Array) -> Array:
    evidence = np.empty(len(lumens))
    _weigh_sections(
        look, np.stack([fits.radii, fits.walls, fits.outsides, fits.cores, fits.spreads, lumens], 1), evidence
    )
    return evidence
