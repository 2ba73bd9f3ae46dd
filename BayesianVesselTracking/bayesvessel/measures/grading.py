"""The grade of a measured lumen. It reads no scan, so it follows a dragged marker at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ..model.caution import SERIOUS, Caution, CautionKind
from ..model.lumen import Lumen
from ..model.stenosis import MILD_FROM_PERCENT, Finding, Lesion, Stenosis
from .findings import LOST_LUMEN, Verdict, blind_stretches, cautions, name_cautions, obstacle
from .markers import NASCET, WASID, Markers, in_nascet_reach, method_at, place_markers
from .profile import Profile

NINETY_FIVE = 2.2  # standard errors. Their tails lie between a normal's (1.96) and, for the same mean, Laplace's (2.4)
SHARED_ERROR = 0.6  # of a section's: the part that its neighbours have too, and that choosing a typical one leaves
USELESS_POINTS = 50.0  # an interval this wide spans every category

_profiles: WeakKeyDictionary[Lumen, tuple[Profile, Markers]] = WeakKeyDictionary()


def grade_stenosis(lumen: Lumen, narrowest_mm: float | None = None, reference_mm: float | None = None) -> Stenosis:
    """The grade, with the markers at these positions along the track, or where None, placed automatically."""
    if lumen not in _profiles:
        profile = Profile(lumen)
        _profiles[lumen] = profile, place_markers(profile)
    profile, markers = _profiles[lumen]
    if narrowest_mm is not None:
        row = int(profile.order[lumen.index_at(narrowest_mm)])
        markers = replace(markers, narrowest=row, method=method_at(profile, row))
    if reference_mm is not None:
        markers = replace(markers, reference=int(profile.order[lumen.index_at(reference_mm)]), reference_is_normal=True)

    tight, wide = (lumen.section(position) for position in profile.positions[[markers.narrowest, markers.reference]])
    blind = tuple(
        sorted(
            (min(ends), max(ends))
            for ends in (profile.positions[list(rows)].tolist() for rows in blind_stretches(profile))
        )
    )
    result = Stenosis(
        lumen,
        Finding.GRADED,
        tight,
        wide,
        markers=(narrowest_mm, reference_mm),
        method=markers.method,
        not_assessable=blind,
        grader=grade_stenosis,
    )
    is_judged = None not in result.markers
    if verdict := obstacle(lumen, profile, markers, is_judged):
        return _without_percent(result, profile, verdict)

    ratio = tight.least_diameter / wide.least_diameter
    tight_error, wide_error = profile.errors[[markers.narrowest, markers.reference]]
    margin = NINETY_FIVE * float(np.hypot(tight_error, ratio * SHARED_ERROR * wide_error)) / wide.least_diameter
    hidden = _least_if_hidden(profile, markers.narrowest, narrowest_mm is None) / wide.least_diameter
    low, high = _percent(ratio + margin), _percent(min(ratio - margin, hidden))
    if high - low > USELESS_POINTS and not is_judged:
        reason = f"The scan leaves the stenosis anywhere from {low:.0f} to {high:.0f}%, so it gets no grade."
        return _without_percent(result, profile, Verdict(Finding.TOO_UNSURE, reason, markers.narrowest))
    return replace(
        result,
        nascet_percent=_percent(ratio) if markers.method == NASCET else None,
        other_percent=None if markers.method == NASCET else _percent(ratio),
        interval=(low, high),
        may_be_tighter=hidden < ratio - 2 * margin,
        area_percent=_percent(tight.area / wide.area),
        place=profile.place(markers.narrowest),
        lesions=tuple(sorted(_lesions(profile, markers), key=lambda lesion: -lesion.percent)),
        cautions=tuple(cautions(profile, markers)),
    )


def unfilled(name: str) -> Stenosis:
    """The finding for an internal carotid of which nothing fills."""
    text = f"The common carotid goes on only as the external: the {name} does not fill from its origin."
    return Stenosis(
        Lumen.empty(), Finding.OCCLUSION, cautions=(Caution(CautionKind.NO_GRADE, text, SERIOUS),), place="at the fork"
    )


def _without_percent(result: Stenosis, profile: Profile, verdict: Verdict) -> Stenosis:
    """A finding is shown where it is."""
    if verdict.row is None:
        return replace(
            result, finding=verdict.finding, cautions=(Caution(CautionKind.NO_GRADE, verdict.reason, SERIOUS),)
        )
    position = float(profile.positions[verdict.row])
    return replace(
        result,
        finding=verdict.finding,
        narrowest=result.lumen.section(position) if result.markers[0] is None else result.narrowest,
        place=profile.place(verdict.row),
        cautions=(Caution.at(position, CautionKind.NO_GRADE, verdict.reason, SERIOUS), *name_cautions(profile)),
    )


def _percent(ratio: float) -> float:
    return float(np.clip(100 * (1 - ratio), 0, 100))


def _least_if_hidden(profile: Profile, narrowest: int, whole_lesion: bool) -> float:
    """The least diameter that could lie where the marker's lesion is not assessable, or a bulb shows no lumen."""
    lesion = next((one for one in profile.narrowings if whole_lesion and one.narrowest == narrowest), None)
    rows = np.arange(lesion.first, lesion.last + 1) if lesion else np.array([narrowest])
    is_lost = profile.in_bulb & (profile.confidence < LOST_LUMEN) & whole_lesion
    rows = np.r_[rows, np.flatnonzero(is_lost)]
    rows = rows[~profile.assessable[rows]]
    return float(np.min(profile.diameters[rows] - NINETY_FIVE * profile.errors[rows], initial=np.inf))


def _lesions(profile: Profile, markers: Markers) -> Iterator[Lesion]:
    by_nascet = in_nascet_reach(profile)
    for one in profile.narrowings:
        shares_reference = (by_nascet[one.narrowest] and markers.method == NASCET) or one.holds(markers.narrowest)
        least, reference = profile.diameters[
            [one.narrowest, markers.reference if shares_reference else one.normal]
        ].tolist()
        if round(percent := _percent(least / reference)) >= MILD_FROM_PERCENT:
            start, position, stop = np.sort(profile.positions[[one.first, one.narrowest, one.last]]).tolist()
            method = method_at(profile, one.narrowest)
            yield Lesion(position, start, stop, least, percent, method == WASID, method, profile.place(one.narrowest))
