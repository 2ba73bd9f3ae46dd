"""A lumen's diameters read downstream, and the narrowings among them that its errors do not explain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from ..model.course import IN_THE_HEAD, INTERNAL, PARTS_OF, Course, Part
from ..model.lumen import Lumen
from ..model.track import StopReason

ARTEFACT_DISTRUST = 1.5  # a narrowing in a certain artefact must be this many errors deeper for each
ARTEFACT_BAND_MM = 7.0  # streaks and motion spoil bands of slices, and show in only some sections of them
SPOILT_ERROR = 0.07  # of the diameter: an artefact that leaves a smaller error has done no harm
MOUTH_RADII = 1.0  # of the vessel that it leaves or ends in: there its contour is not its own
NORMAL_WITHIN_MM = 30.0  # of a narrowing, on each side
NORMAL_QUANTILE = 0.7  # disease narrows, so normal lies above the middle
LEAST_NORMAL_MM = 3.0
RECOVERED = 0.8  # of the lost width: where a narrowing starts and stops
LEAST_DEPTH = 0.2  # less is within a healthy artery's variation
REMOTE_DEPTH = 0.3  # needed away from the carotid fork, where plaque is rarer and bends and motion are not
BELOW_FORK_MM, ABOVE_FORK_MM = 15.0, 30.0  # how far plaque of the bulb reaches
FINEST_GRADED_MM = 1.8  # in a thinner artery a loss of brightness cannot be told from a loss of width
THICK_BLUR_MM = 0.8  # slices from about 2 mm hide a stenosis that lies in them
RESOLVED = 6.0  # unless the vessel is this many blurs wide
SIGNIFICANT = 3.0  # standard errors. There are hundreds of sections, so two would be met by chance
# An artery that is small from its origin on is a variant in the head, and a stenosis of the mouth elsewhere.
OSTIAL_MM = 12.0
FROM_THE_FORK = (Part.BULB, Part.NECK)
PREFER_SURE = 0.1  # breaks ties among sections of the usual width


@dataclass(frozen=True)
class Narrowing:
    """By the numbers of its sections, counted downstream."""

    first: int
    narrowest: int
    last: int
    normal: int  # a section of the width that the artery would have there

    def holds(self, row: int) -> bool:
        return self.first <= row <= self.last


class Profile:
    """Every array here runs downstream; `order` holds the lumen's row for each of its entries."""

    def __init__(self, lumen: Lumen) -> None:
        count = len(lumen.positions)
        self.course = lumen.course or Course(np.zeros(count, np.uint8))
        forward = self.course.runs_downstream if self.course.kind in PARTS_OF else _narrows_onward(lumen)
        self.step, self.order = (
            float(lumen.positions[1] - lumen.positions[0]),
            np.arange(count)[:: 1 if forward else -1],
        )
        self.positions, self.parts = lumen.positions[self.order], self.course.parts[self.order]
        self.proximal_stop, self.distal_stop = lumen.stop_reasons[:: 1 if forward else -1]
        self.artefact = np.zeros(count) if lumen.artefact is None else lumen.artefact[self.order]
        artefact = ndimage.maximum_filter1d(self.artefact, self.rows(ARTEFACT_BAND_MM) | 1)
        self.diameters, self.confidence = lumen.least_diameters[self.order], lumen.confidence[self.order]
        self.errors = lumen.diameter_errors[self.order]
        self.doubts = self.errors * (1 + ARTEFACT_DISTRUST * artefact)
        usual = ndimage.maximum_filter1d(self.diameters, self.rows(NORMAL_WITHIN_MM))
        self.is_spoilt = (artefact > 0.5) & (lumen.diameter_errors[self.order] > SPOILT_ERROR * usual)
        self.is_own = np.ones(count, bool)
        for stop, rows in ((self.proximal_stop, slice(None)), (self.distal_stop, slice(None, None, -1))):
            if stop in (StopReason.JUNCTION, StopReason.JOINED_LARGER_VESSEL):
                self.is_own[rows][: min(self.rows(MOUTH_RADII * self.diameters[rows][:3].max() / 2), count // 4)] = (
                    False
                )
        lying = np.linalg.norm(lumen.axes[self.order, :, 2], axis=1)  # 1 where the vessel runs along the slices
        self.is_blurred = (usual < RESOLVED * lumen.blur[1] * lying) & (lumen.blur[1] > THICK_BLUR_MM)
        self.assessable = lumen.measured[self.order] & ~self.is_spoilt & ~self.is_blurred
        self.is_normal = self.assessable & lumen.sure[self.order] & self.is_own
        above_fork = (np.arange(count) - (np.inf if self.fork is None else self.fork)) * self.step
        self.in_bulb = (above_fork >= -BELOW_FORK_MM) & (above_fork <= ABOVE_FORK_MM)
        self.narrowings = self._find_narrowings()

    def rows(self, length_mm: float) -> int:
        return max(round(length_mm / self.step), 1)

    @property
    def fork(self) -> int | None:
        """The row at which an internal carotid starts, if that was seen."""
        if self.course.kind != INTERNAL or not self.course.origin_seen:
            return None
        return int(np.flatnonzero(self.parts == Part.COMMON_CAROTID).max(initial=-1)) + 1

    def place(self, row: int) -> str:
        part = Part(self.parts[row])
        if part <= Part.VEIN:
            return ""
        words = f"in the {part.word}" + (
            " segment" if Part.PETROUS <= part <= Part.SUPRACLINOID or part in PARTS_OF["vertebral"] else ""
        )
        if self.fork is not None:
            way = "above" if row >= self.fork else "below"
            return f"{words}, {abs(row - self.fork) * self.step:.0f} mm {way} the fork"
        return f"{words}, {row * self.step:.0f} mm from the origin" if self.course.origin_seen else words

    def typical(self, rows: Array, quantile: float = NORMAL_QUANTILE) -> int:
        """Of these rows, a well measured one with their usual normal diameter."""
        usual = np.quantile(self.diameters[rows], quantile, weights=self.errors[rows] ** -2, method="inverted_cdf")
        return int(rows[np.argmin(abs(self.diameters[rows] - usual) + PREFER_SURE * self.errors[rows])])

    def _find_narrowings(self) -> list[Narrowing]:
        """The narrowest first. Lesser dips within a narrowing are part of it."""
        at_most = np.where(self.is_own & ~self.is_blurred, self.diameters + self.doubts, np.inf)
        widest = ndimage.maximum_filter1d(self.diameters, 2 * self.rows(NORMAL_WITHIN_MM) + 1)
        lows = np.flatnonzero(
            (at_most == ndimage.minimum_filter1d(at_most, 5)) & (at_most < (1 - LEAST_DEPTH) * widest)
        )
        found: list[Narrowing] = []
        for low in lows[np.argsort(at_most[lows], kind="stable")].tolist():
            if not any(other.holds(low) for other in found) and (narrowing := self._narrowing_at(low, at_most)):
                found.append(narrowing)
        return found

    def _narrowing_at(self, low: int, at_most: Array) -> Narrowing | None:
        """A taper or a bulb's end is narrower than what comes before it. A stenosis is narrower than both sides."""
        sides = []
        for way in (-1, 1):
            rows = np.arange(low, -1 if way < 0 else len(at_most), way)[: self.rows(NORMAL_WITHIN_MM)]
            rows = rows[np.logical_and.accumulate(at_most[rows] >= at_most[low])]
            rows = rows[self.is_normal[rows]]
            rows = rows[self.diameters[rows] >= (self.diameters[low] + self.diameters[rows].max(initial=0)) / 2]
            sides.append(self.typical(rows, 0.5) if len(rows) >= self.rows(LEAST_NORMAL_MM) else None)
        before, after = sides
        in_head = self.parts[low] in IN_THE_HEAD
        at_mouth = low * self.step < OSTIAL_MM and not in_head
        if after is None or (before is None and not at_mouth):
            return None
        lesser = after if before is None or at_mouth else min(before, after, key=lambda row: self.diameters[row])
        lost = (self.diameters[lesser] - self.diameters[low]) * (self.diameters[lesser] >= FINEST_GRADED_MM)
        if lost < max(
            (LEAST_DEPTH if self.in_bulb[low] else REMOTE_DEPTH) * self.diameters[lesser],
            SIGNIFICANT * np.hypot(self.doubts[low], self.errors[lesser] / 2),
        ):
            return None
        # WASID takes the artery before a stenosis, and NASCET the one beyond. Neither takes a parent or a branch.
        wanted = before if in_head and before is not None else after
        normal = wanted if self.diameters[wanted] * (1 - LEAST_DEPTH) <= self.diameters[lesser] else lesser
        is_wide = self.diameters >= self.diameters[low] + RECOVERED * lost
        first, last = (low + way * int(np.argmax(np.r_[is_wide[low::way][:-1], True])) for way in (-1, 1))
        return Narrowing(first, low, last, normal)


def _narrows_onward(lumen: Lumen) -> bool:
    """Arteries narrow downstream. Where a vessel without a name hardly does, it is taken to run towards the head."""
    widths, third = lumen.least_diameters, max(len(lumen.positions) // 3, 1)
    first, last = (np.quantile(part, NORMAL_QUANTILE) for part in (widths[:third], widths[-third:]))
    chord = lumen.centres[-1] - lumen.centres[0]
    return bool(np.log(first / last) + LEAST_DEPTH * chord[2] / max(float(np.linalg.norm(chord)), 1e-6) >= 0)
