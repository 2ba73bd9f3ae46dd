"""Where a grade's two markers go when the user has not set them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..anatomy.landmarks import Anatomy, Dip
from ..model.arrays import Array

LEAST_REFERENCE_MM = 4.0
CLEAR_OF_BULB_MM = 10.0
REFERENCE_REACH_MM = 60.0
SAME_ARTERY = 0.8
NORMAL_QUANTILES = (0.4, 0.8)
PARALLEL_SLOPE = 0.05  # mm of diameter per mm of length


@dataclass(frozen=True)
class Markers:
    """By the numbers of their sections, counted downstream."""

    narrowest: int
    reference: int
    reference_is_normal: bool  # False if the track holds too little normal artery
    reference_scatter: float  # mm: how much the choice among the normal sections matters


def place_markers(anatomy: Anatomy) -> Markers:
    in_neck = [dip for dip in anatomy.dips if dip.narrowest < anatomy.neck_end]
    if not anatomy.is_carotid:  # other arteries taper, so their worst narrowing need not be the narrowest
        in_neck.sort(key=lambda dip: -dip.depth)
    normal = _normal_stretch(anatomy, in_neck)
    reference, scatter = _typical_section(anatomy, normal) if len(normal) else (anatomy.neck_end - 1, 0.0)
    if in_neck:
        narrowest = in_neck[0].narrowest
    else:  # beyond the reference, a natural taper would count
        first = min(anatomy.neck_start, reference)
        narrowest = first + int(np.argmin((anatomy.diameters + 100 * ~anatomy.measured)[first : reference + 1]))
    return Markers(narrowest, reference, len(normal) * anatomy.step >= LEAST_REFERENCE_MM, scatter)


def _normal_stretch(anatomy: Anatomy, dips: list[Dip]) -> Array:
    """The sections that may serve as the reference: beyond the bulb and the worst dip, and in the neck."""
    at = np.arange(len(anatomy.order))
    free = anatomy.sure & (at < anatomy.neck_end)
    if not anatomy.is_carotid and dips:  # a smaller branch further on is not this artery
        free &= anatomy.diameters > SAME_ARTERY * dips[0].normal
    bulb = anatomy.bulb or 0
    beyond = max(bulb, dips[0].last) if dips else bulb
    reach, clear = anatomy.sections(REFERENCE_REACH_MM), anatomy.sections(CLEAR_OF_BULB_MM)
    end = len(at) if anatomy.is_carotid else beyond + reach  # a carotid keeps its width all through the neck
    choices = [(max(bulb + 2 * clear, beyond + clear // 2), end), (beyond + clear // 3, end)]
    if anatomy.is_carotid and dips:  # a narrowing just under the skull has normal artery only below it
        choices.append((bulb + clear, dips[0].first))
    stretches = [at[free & (at >= first) & (at < after)] for first, after in choices]
    ample = (each for each in stretches if len(each) * anatomy.step >= 2 * LEAST_REFERENCE_MM)
    return next(ample, max(stretches, key=len))


def _typical_section(anatomy: Anatomy, normal: Array) -> tuple[int, float]:
    """A section whose diameter is the stretch's usual one where the walls are parallel, and the scatter about it."""
    diameters = anatomy.diameters[normal]
    slopes = ndimage.gaussian_filter1d(anatomy.diameters, 2.0 / anatomy.step, order=1, mode="nearest") / anatomy.step
    parallel = 1 / (1 + (slopes[normal] / PARALLEL_SLOPE) ** 2)
    # Disease narrows, so normal lies above the middle. A mean of quantiles moves less than any one of them.
    shares = np.r_[0.25, 0.75, np.linspace(*NORMAL_QUANTILES, 21)]
    low, high, *upper = np.quantile(diameters, shares, weights=parallel, method="inverted_cdf")
    off_centre = np.linspace(-1, 1, len(normal)) ** 4  # keep clear of the bulb and the skull
    misfit = np.abs(diameters - np.mean(upper)) + 0.02 * (1 - parallel) + 0.06 * off_centre
    return int(normal[np.argmin(misfit)]), float(high - low) / 2
