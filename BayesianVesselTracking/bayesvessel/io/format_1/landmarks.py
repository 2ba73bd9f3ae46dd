"""Where version 0.1 found the bulb, the skull base and the narrowings, and put the markers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...model.arrays import Array
from .sections import Sections

LONGEST_PLAQUE_MM = 35.0
BULB_WINDOW_MM = 20.0
LEAST_STRAIGHT_MM = 15.0  # over less, a limb of the siphon is straight too
BULB_STEP = 1.15  # the common carotid and bulb are at least this much wider than the internal carotid
COMMON_CAROTID_MM = (4.8, 12.0)
WIDEST_INTERNAL_MM = 7.5
NECK_MM = 80.0  # from the bulb to the skull base, where the scan shows no bone
BULB_TO_SKULL_MM = (25.0, 140.0)
LEAST_NECK_MM = 20.0
CLEAR_OF_BONE_MM = 5.0
DIP_DEPTH = 0.15  # a narrowing is this much narrower than the vessel on both sides, which a taper never is
DIP_REACH_MM = 50.0
DOUBTED_DIP_DEPTH = 0.4  # needed in a branch, and of a dip that the track's end cuts off
BRANCH_SHARE = 0.6  # of the trunk's diameter
BELOW_BULB_MM = 20.0  # plaque of the bulb reaches this far down
REMOTE_DIP_DEPTH = 0.5  # needed further down, where swallowing and streaks mimic milder narrowings
LEAST_REFERENCE_MM = 4.0
CLEAR_OF_BULB_MM = 10.0
REFERENCE_REACH_MM = 60.0
SAME_ARTERY = 0.8
NORMAL_QUANTILES = (0.4, 0.8)
PARALLEL_SLOPE = 0.05  # mm of diameter per mm of length


@dataclass(frozen=True)
class Dip:
    """A focal narrowing, by the numbers of its sections counted downstream."""

    first: int
    narrowest: int
    last: int
    normal: float  # the diameter that the vessel has on both sides
    depth: float  # the share of it that is lost


class Anatomy:
    """Every array here runs downstream; `order` holds the lumen's row for each of its entries."""

    def __init__(self, lumen: Sections) -> None:
        self.step = float(lumen.positions[1] - lumen.positions[0])
        self.forward = _runs_downstream(lumen)
        self.order = np.arange(len(lumen.positions))[:: 1 if self.forward else -1]
        self.diameters = lumen.least_diameters[self.order]
        self.measured = lumen.measured[self.order]
        self.sure = lumen.sure[self.order]
        self.proximal_stop, self.distal_stop = lumen.stop_reasons[:: 1 if self.forward else -1]

        count = len(self.order)
        self.skull_base, steps = self._find_neck(lumen.centres[self.order], lumen.in_bone[self.order])
        self.bulb = steps[0][0] if steps else None
        self.common_diameter = steps[0][1] if steps else None
        self.is_carotid = self.bulb is not None or self.skull_base is not None
        self.neck_start = max((self.bulb or 0) - self.sections(BELOW_BULB_MM), 0)
        self.neck_end = count
        if self.skull_base is not None:
            self.neck_end = self.skull_base - self.sections(CLEAR_OF_BONE_MM)
        elif steps:
            self.neck_end = min(count, steps[-1][0] + self.sections(NECK_MM))
        self.dips = self._find_dips(lumen.diameter_errors[self.order])

    def sections(self, length_mm: float) -> int:
        return max(round(length_mm / self.step), 1)

    def _find_neck(self, centres: Array, in_bone: Array) -> tuple[int | None, list[tuple[int, float]]]:
        """The skull base, and the steps down before it. Each confirms the other: the chest can pass for a canal,
        and where the canal is missed, other bone follows in the head."""
        entries = np.flatnonzero(np.diff(in_bone.astype(int), prepend=0) > 0).tolist()
        for entry in entries:
            if steps := self._steps_down(centres, entry, is_skull=True):
                return entry, steps
        if not entries:
            return None, self._steps_down(centres, len(centres), is_skull=False)
        if steps := self._steps_down(centres, entries[0] - self.sections(BULB_TO_SKULL_MM[1]), is_skull=False):
            return None, steps[-1:]
        return (entries[0] if entries[0] >= self.sections(LEAST_NECK_MM) else None), []

    def _steps_down(self, centres: Array, before: int, is_skull: bool) -> list[tuple[int, float]]:
        """Where a wide, straight, rising artery steps down for good, as at the bulb; and its diameter until then."""
        window, least = self.sections(BULB_WINDOW_MM), self.sections(5.0)
        at = np.arange(least, before - least)
        if is_skull:
            below_skull = (before - at) * self.step
            at = at[(below_skull > BULB_TO_SKULL_MM[0]) & (below_skull < BULB_TO_SKULL_MM[1])]
        if not len(at):
            return []
        unplaqued = ndimage.grey_closing(self.diameters, self.sections(LONGEST_PLAQUE_MM) | 1, mode="nearest")
        total = np.r_[0.0, np.cumsum(np.log(unplaqued))]
        first, last = np.maximum(at - window, 0), np.minimum(at + window, before)
        below = np.exp((total[at] - total[first]) / (at - first))
        above = np.exp((total[last] - total[at]) / (last - at))
        ahead = np.clip(first + self.sections(LEAST_STRAIGHT_MM), at, len(centres) - 1)
        course = (centres[ahead] - centres[first]) / ((ahead - first) * self.step)[:, None]
        fits = (np.linalg.norm(course, axis=1) > 0.9) & (course[:, 2] > 0.5)
        fits &= (below > COMMON_CAROTID_MM[0]) & (below < COMMON_CAROTID_MM[1]) & (above < WIDEST_INTERNAL_MM)
        steps = np.where(fits, below / above, 0)
        peaks = (steps >= BULB_STEP) & (steps == ndimage.maximum_filter1d(steps, 2 * window + 1))
        return [(int(at[peak]), float(below[peak])) for peak in np.flatnonzero(peaks)]

    def _find_dips(self, errors: Array) -> list[Dip]:
        """The narrowest first. Lesser dips within a narrowing are part of it."""
        # The tightest spot often hides its wall, so a section beside a measured one counts too, if it is
        # narrower by more than its error.
        measured = ndimage.maximum_filter1d(self.measured, self.sections(4.0) | 1)
        diameters = np.where(measured, self.diameters + errors * ~self.measured, np.inf)
        level = ndimage.median_filter(self.diameters, self.sections(4.0) | 1, mode="nearest")  # without branch mouths
        lows = np.flatnonzero(measured & (diameters == ndimage.minimum_filter1d(diameters, 5)))
        branch_below = 0.0 if self.is_carotid else BRANCH_SHARE * np.percentile(level, 85)
        dips: list[Dip] = []
        for low in lows[np.argsort(diameters[lows], kind="stable")].tolist():
            if any(dip.first <= low <= dip.last for dip in dips):
                continue
            dip = self._dip_at(low, diameters, level)
            if dip and dip.depth < REMOTE_DIP_DEPTH and low < self.neck_end:
                # Marrow can pass for lumen in the canal, and would make all of the neck look narrow.
                dip = self._dip_at(low, diameters, level[: max(self.neck_end, low + self.sections(10.0))])
            least_depth = (
                DOUBTED_DIP_DEPTH if low < self.sections(5.0) or (dip and dip.normal < branch_below) else DIP_DEPTH
            )
            if dip and dip.depth >= (REMOTE_DIP_DEPTH if low < self.neck_start else least_depth):
                dips.append(dip)
        return dips

    def _dip_at(self, low: int, diameters: Array, level: Array) -> Dip | None:
        reach, sides = self.sections(DIP_REACH_MM), []
        for side in (slice(low, None, -1), slice(low, None)):
            narrower = np.flatnonzero(diameters[side][:reach] < diameters[low])
            sides.append(level[side][: narrower[0] if len(narrower) else reach])
        upstream, downstream = sides
        if diameters[low] > (1 - DIP_DEPTH) * downstream.max():
            return None
        # The proximal end may cut a narrowing off: no healthy artery widens that much downstream.
        is_cut_off = len(upstream) == low + 1 and low < self.sections(5.0) and not self.neck_start
        normal = float(min(np.inf if is_cut_off else np.percentile(upstream, 80), np.percentile(downstream, 80)))
        recovered = diameters[low] + 0.8 * (normal - diameters[low])
        before, after = (
            int(np.argmax(np.r_[self.diameters[low::way][: len(side) - 1] >= recovered, True]))
            for way, side in zip((-1, 1), sides, strict=True)
        )
        return Dip(low - before, low, low + after, normal, float(1 - self.diameters[low] / normal))


def _runs_downstream(lumen: Sections) -> bool:
    """Arteries narrow downstream. Where this one hardly does, it is taken to run towards the head."""
    third = max(len(lumen.positions) // 3, 1)
    first, last = (np.percentile(part, 85) for part in (lumen.least_diameters[:third], lumen.least_diameters[-third:]))
    chord = lumen.centres[-1] - lumen.centres[0]
    return bool(np.log(first / last) + 0.35 * chord[2] / max(float(np.linalg.norm(chord)), 1e-6) >= 0)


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
