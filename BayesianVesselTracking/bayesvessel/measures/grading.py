"""The NASCET grade of a measured lumen. It reads no scan, so it follows a dragged marker at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ..anatomy.landmarks import Anatomy
from ..model.caution import SERIOUS, Caution, CautionKind
from ..model.lumen import Lumen
from ..model.stenosis import MILD_FROM_PERCENT, Finding, Lesion, Stenosis
from .findings import cautions, obstacle
from .markers import Markers, place_markers

BEYOND_NECK_FROM_PERCENT = 50.0  # bone and the cavernous sinus hide the wall, so milder narrowings are not trusted
HIDDEN_WAIST = 0.3  # 1/mm: at x mm from the nearest measured section, a short stenosis is this times x² narrower

_landmarks: WeakKeyDictionary[Lumen, tuple[Anatomy, Markers]] = WeakKeyDictionary()


def grade_stenosis(lumen: Lumen, narrowest_mm: float | None = None, reference_mm: float | None = None) -> Stenosis:
    """The grade, with the markers at these positions along the track, or where None, placed automatically."""
    if lumen not in _landmarks:
        anatomy = Anatomy(lumen)
        _landmarks[lumen] = anatomy, place_markers(anatomy)
    anatomy, markers = _landmarks[lumen]
    if narrowest_mm is not None:
        markers = replace(markers, narrowest=int(anatomy.order[lumen.index_at(narrowest_mm)]))
    if reference_mm is not None:
        markers = Markers(markers.narrowest, int(anatomy.order[lumen.index_at(reference_mm)]), True, 0.0)

    rows = anatomy.order[[markers.narrowest, markers.reference]]
    tight, wide = (lumen.section(position) for position in lumen.positions[rows])
    result = Stenosis(lumen, Finding.GRADED, tight, wide, markers=(narrowest_mm, reference_mm), grader=grade_stenosis)
    if verdict := obstacle(lumen, anatomy, markers, None not in result.markers):
        return replace(result, finding=verdict[0], cautions=(Caution(CautionKind.NO_GRADE, verdict[1], SERIOUS),))

    ratio = tight.least_diameter / wide.least_diameter
    tight_error, wide_error = lumen.diameter_errors[rows]
    error = float(np.hypot(tight_error, ratio * np.hypot(wide_error, markers.reference_scatter)))
    margin = 1.96 * error / wide.least_diameter
    hidden = _least_if_hidden(anatomy, markers.narrowest, narrowest_mm is None) / wide.least_diameter
    return replace(
        result,
        nascet_percent=_percent(ratio),
        interval=(_percent(ratio + margin), _percent(min(ratio, hidden) - margin)),
        may_be_tighter=hidden < ratio - margin,
        area_percent=_percent(tight.area / wide.area),
        lesions=tuple(sorted(_lesions(lumen, anatomy, markers), key=lambda lesion: -lesion.nascet_percent)),
        cautions=tuple(cautions(lumen, anatomy, markers)),
    )


def _percent(ratio: float) -> float:
    return float(np.clip(100 * (1 - ratio), 0, 100))


def _least_if_hidden(anatomy: Anatomy, narrowest: int, whole_lesion: bool) -> float:
    """The least diameter that could lie unseen at the marker, or in the unmeasured sections of its lesion."""
    lesions = (slice(dip.first, dip.last + 1) for dip in anatomy.dips if whole_lesion and dip.narrowest == narrowest)
    rows = next(lesions, slice(narrowest, narrowest + 1))
    unseen_mm = ndimage.distance_transform_edt(~anatomy.measured)[rows] * anatomy.step
    return float(np.min(anatomy.diameters[rows] - HIDDEN_WAIST * unseen_mm**2))


def _lesions(lumen: Lumen, anatomy: Anatomy, markers: Markers) -> Iterator[Lesion]:
    for dip in anatomy.dips:
        beyond_neck = dip.narrowest >= anatomy.neck_end
        shares_reference = (anatomy.is_carotid and not beyond_neck) or dip.first <= markers.narrowest <= dip.last
        least, reference = anatomy.diameters[[dip.narrowest, markers.reference]].tolist()
        percent = _percent(least / reference) if shares_reference else 100 * dip.depth
        at_least = _percent((least + 1.96 * lumen.diameter_errors[anatomy.order[dip.narrowest]]) / dip.normal)
        trusted = not beyond_neck or (at_least >= BEYOND_NECK_FROM_PERCENT and anatomy.sure[dip.narrowest])
        if trusted and round(percent) >= MILD_FROM_PERCENT:
            rows = np.sort(anatomy.order[[dip.first, dip.narrowest, dip.last]])
            start, position, stop = lumen.positions[rows].tolist()
            yield Lesion(position, start, stop, least, percent, beyond_neck)
