"""The NASCET grade of a measured lumen. It reads no scan, so it follows a dragged marker at once."""

from __future__ import annotations

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ..arrays import Array
from ..centerline import DOUBTFUL_BELOW, StopReason
from .anatomy import Anatomy, Dip
from .contours import Lumen
from .stenosis import MILD_FROM_PERCENT, Finding, Lesion, Stenosis

SHORTEST_MM = 15.0
LEAST_REFERENCE_MM = 4.0
CLEAR_OF_BULB_MM = 10.0
REFERENCE_REACH_MM = 60.0
PARALLEL_SLOPE = 0.05  # mm of diameter per mm of length
BEYOND_NECK_FROM_PERCENT = 50.0  # bone and the cavernous sinus hide the wall, so milder narrowings are not trusted

# Near-occlusion: a tight lumen, then a small internal carotid, also when compared with the common carotid.
TIGHT_MM, SMALL_DISTAL_MM, SMALL_DISTAL_RATIO = 1.3, 3.5, 0.55
COLLAPSED_MM, COLLAPSED_RATIO = 2.2, 0.35  # this much collapse needs no visible tight spot

_anatomies: WeakKeyDictionary[Lumen, Anatomy] = WeakKeyDictionary()


def grade_stenosis(lumen: Lumen, narrowest_mm: float | None = None, reference_mm: float | None = None) -> Stenosis:
    """The grade, with the markers at these positions along the track, or where None, placed automatically."""
    if lumen not in _anatomies:
        _anatomies[lumen] = Anatomy(lumen)
    anatomy = _anatomies[lumen]
    in_neck = [dip for dip in anatomy.dips if dip.narrowest < anatomy.neck_end]
    set_narrowest, set_reference = (
        None if mm is None else int(anatomy.order[lumen.index_at(mm)]) for mm in (narrowest_mm, reference_mm)
    )
    worst = in_neck[0] if in_neck else None
    if set_narrowest is not None:
        worst = Dip(set_narrowest, set_narrowest, set_narrowest, 0.0)

    normal = _normal_stretch(anatomy, worst)
    reference, scatter = (set_reference, 0.0) if set_reference is not None else _typical_section(anatomy, normal)
    narrowest = worst.narrowest if worst else _least_upstream(anatomy, reference)
    rows = anatomy.order[[narrowest, reference]]
    tight, wide = (lumen.section(lumen.positions[row]) for row in rows)
    by_user = set_narrowest is not None and set_reference is not None
    has_reference = set_reference is not None or len(normal) * anatomy.step >= LEAST_REFERENCE_MM
    finding, reason = _finding(lumen, anatomy, (narrowest, reference), has_reference, by_user)
    notes = (reason, *_cautions(lumen, anatomy, narrowest, reference))
    result = Stenosis(
        lumen, finding, tight, wide, notes=tuple(filter(None, notes)), markers=(narrowest_mm, reference_mm)
    )
    if finding is not Finding.GRADED:
        return result

    ratio = tight.least_diameter / wide.least_diameter
    tight_error, wide_error = lumen.diameter_errors[rows]
    margin = 1.96 * float(np.hypot(tight_error, ratio * np.hypot(wide_error, scatter))) / wide.least_diameter
    return replace(
        result,
        nascet_percent=_percent(ratio),
        interval=(_percent(ratio + margin), _percent(ratio - margin)),
        area_percent=_percent(tight.area / wide.area),
        lesions=_lesions(lumen, anatomy, wide.least_diameter),
    )


def _percent(ratio: float) -> float:
    return float(np.clip(100 * (1 - ratio), 0, 100))


def _normal_stretch(anatomy: Anatomy, worst: Dip | None) -> Array:
    """The sections that may serve as the reference: beyond the bulb, in the neck and free of narrowings."""
    at = np.arange(len(anatomy.order))
    free = at < anatomy.neck_end
    for dip in anatomy.dips:
        if dip.narrowest < anatomy.neck_end:
            free[dip.first : dip.last + 1] = False
    start = anatomy.bulb or 0
    beyond = max(start, worst.last) if worst else start
    reach, clear = anatomy.sections(REFERENCE_REACH_MM), anatomy.sections(CLEAR_OF_BULB_MM)
    choices = [(beyond + clear, beyond + reach), (beyond + clear // 3, beyond + reach)]
    if anatomy.bulb is not None and worst:  # a narrowing just under the skull has only normal artery below it
        choices.append((start + clear, worst.first))
    stretches = [at[free & anatomy.sure & (at >= first) & (at < after)] for first, after in choices]
    return next(
        (each for each in stretches if len(each) * anatomy.step >= 2 * LEAST_REFERENCE_MM), max(stretches, key=len)
    )


def _typical_section(anatomy: Anatomy, normal: Array) -> tuple[int, float]:
    """A section whose diameter is the stretch's usual one where the walls are parallel, and the scatter about it."""
    if not len(normal):
        return anatomy.neck_end - 1, 0.0
    diameters = anatomy.diameters[normal]
    slopes = ndimage.gaussian_filter1d(anatomy.diameters, 2.0 / anatomy.step, order=1, mode="nearest") / anatomy.step
    weights = 1 / (1 + (slopes[normal] / PARALLEL_SLOPE) ** 2)
    # A mean of the middle half moves less than a median when the stretch shifts.
    middle = np.quantile(diameters, np.linspace(0.25, 0.75, 21), weights=weights, method="inverted_cdf")
    off_centre = np.abs(normal - normal[len(normal) // 3]) * anatomy.step
    misfit = np.abs(diameters - middle.mean()) + 0.05 * (1 - weights) + 0.0005 * off_centre
    return int(normal[np.argmin(misfit)]), float(middle[-1] - middle[0]) / 2.7


def _least_upstream(anatomy: Anatomy, reference: int) -> int:
    """Without a narrowing, the least diameter up to the reference; beyond it a natural taper would count."""
    upstream = slice(0, reference + 1)
    return int(np.argmin(anatomy.diameters[upstream] + 100 * ~anatomy.sure[upstream]))


def _finding(
    lumen: Lumen, anatomy: Anatomy, markers: tuple[int, int], has_reference: bool, by_user: bool
) -> tuple[Finding, str]:
    if not lumen.measured.any():
        return Finding.TOO_UNSURE, "The scan shows no bright vessel along this track."
    ends_in_neck = anatomy.neck_end >= len(anatomy.order) - anatomy.sections(10.0)
    if anatomy.distal_stop is StopReason.LUMEN_ENDS and ends_in_neck:
        return Finding.OCCLUSION, f"The lumen ends at {lumen.positions[anatomy.order[-1]]:.0f} mm."
    if anatomy.proximal_stop is StopReason.LUMEN_ENDS and anatomy.bulb is None:
        return Finding.OCCLUSION, f"The lumen ends at {lumen.positions[anatomy.order[0]]:.0f} mm, on its proximal side."

    tight, distal = anatomy.diameters[list(markers)]
    # Without the common carotid, a collapsed artery cannot be told from one that is small by nature.
    if has_reference and anatomy.common_diameter is not None:
        ratio = distal / anatomy.common_diameter
        small = tight <= TIGHT_MM and distal <= SMALL_DISTAL_MM and ratio <= SMALL_DISTAL_RATIO
        if small or (distal <= COLLAPSED_MM and ratio <= COLLAPSED_RATIO):
            return Finding.NEAR_OCCLUSION, (
                f"The distal artery is only {distal:.1f} mm wide, against {anatomy.common_diameter:.1f} mm below the "
                "bulb, so a percent would understate the stenosis. Compare it with the other side."
            )
    if by_user:
        return Finding.GRADED, ""
    if lumen.positions[-1] < SHORTEST_MM:
        return Finding.TOO_SHORT, f"A grade needs {SHORTEST_MM:.0f} mm of track; extend it, or set both markers."
    if anatomy.sure[: anatomy.neck_end].mean() < 0.5:
        return Finding.TOO_UNSURE, "Most of the track is doubtful; check and correct it, or set both markers."
    if not has_reference:
        if anatomy.sure[markers[0] : anatomy.neck_end].mean() < 0.5:
            return Finding.TOO_UNSURE, "The track is doubtful beyond the narrowing; correct it, or set the reference."
        return Finding.TOO_SHORT, "The track shows no normal distal artery; extend it, or set the reference."
    return Finding.GRADED, ""


def _cautions(lumen: Lumen, anatomy: Anatomy, narrowest: int, reference: int) -> list[str]:
    row, near = anatomy.order[narrowest], anatomy.sections(3.0)
    cautions = {
        "No carotid bulb was recognized on this track: the grade holds for the tracked stretch only.": anatomy.bulb
        is None,
        "The track ends within the narrowing, which may be tighter further on.": narrowest < near
        and any(dip.narrowest == narrowest for dip in anatomy.dips),
        "The track is doubtful at the narrowest section; check it.": lumen.confidence[row] < DOUBTFUL_BELOW,
        "The scan shows little of the wall at a marker; check its contour.": not lumen.measured[
            [row, anatomy.order[reference]]
        ].all(),
        "The reference lies proximal to the narrowest section.": reference < narrowest,
        "The lumen ends outside the graded stretch, which may be an occlusion.": StopReason.LUMEN_ENDS
        in lumen.stop_reasons
        and anatomy.bulb is not None,
    }
    return [text for text, applies in cautions.items() if applies]


def _lesions(lumen: Lumen, anatomy: Anatomy, reference_diameter: float) -> tuple[Lesion, ...]:
    lesions = []
    for dip in anatomy.dips:
        least, beyond_neck = float(anatomy.diameters[dip.narrowest]), dip.narrowest >= anatomy.neck_end
        percent = _percent(least / min(reference_diameter, dip.normal if beyond_neck else np.inf))
        trusted = not beyond_neck or (percent >= BEYOND_NECK_FROM_PERCENT and anatomy.sure[dip.narrowest])
        if trusted and round(percent) >= MILD_FROM_PERCENT:
            start, position, stop = sorted(
                lumen.positions[anatomy.order[[dip.first, dip.narrowest, dip.last]]].tolist()
            )
            lesions.append(Lesion(position, start, stop, least, percent, beyond_neck))
    return tuple(sorted(lesions, key=lambda lesion: -lesion.nascet_percent))
