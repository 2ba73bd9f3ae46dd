"""Where a grade is measured: the narrowest section, and the normal one that it is compared with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model.arrays import Array
from ..model.course import IN_THE_HEAD, Part
from .profile import BELOW_FORK_MM, FROM_THE_FORK, Profile

NASCET, WASID, BY_DIAMETER = "NASCET", "WASID", "by diameter"
CLEAR_OF_BULB_MM = 25.0  # from the fork: NASCET's reference is where the walls are parallel
CLEAR_OF_LESION_MM = 6.0  # and past any widening beyond the stenosis
LEAST_REFERENCE_MM = 4.0


@dataclass(frozen=True)
class Markers:
    """Rows of the profile."""

    narrowest: int
    reference: int
    method: str
    reference_is_normal: bool = True  # False if the track holds too little normal artery


def place_markers(profile: Profile) -> Markers:
    if profile.fork is not None:
        return _by_nascet(profile, profile.fork)
    if profile.narrowings:
        worst = min(
            profile.narrowings, key=lambda one: profile.diameters[one.narrowest] / profile.diameters[one.normal]
        )
        return Markers(worst.narrowest, worst.normal, method_at(profile, worst.narrowest))
    normal = np.flatnonzero(profile.is_normal)
    usual = profile.typical(normal, 0.5) if len(normal) else len(profile.order) // 2
    return Markers(usual, usual, method_at(profile, usual), len(normal) >= profile.rows(LEAST_REFERENCE_MM))


def in_nascet_reach(profile: Profile) -> Array:
    """The rows of the carotid fork and of the internal carotid in the neck."""
    if profile.fork is None:
        return np.zeros(len(profile.order), bool)
    at = np.arange(len(profile.order))
    return np.isin(profile.parts, (Part.COMMON_CAROTID, *FROM_THE_FORK)) & (
        at >= profile.fork - profile.rows(BELOW_FORK_MM)
    )


def method_at(profile: Profile, row: int) -> str:
    return NASCET if in_nascet_reach(profile)[row] else WASID if profile.parts[row] in IN_THE_HEAD else BY_DIAMETER


def _by_nascet(profile: Profile, fork: int) -> Markers:
    at, reach = np.arange(len(profile.order)), in_nascet_reach(profile)
    if not reach.any():
        return Markers(0, 0, NASCET, False)
    lesions = [one for one in profile.narrowings if reach[one.narrowest]]
    free = profile.is_normal & reach & (at >= fork)
    for one in lesions:
        free[one.first : one.last + 1] = False
    beyond = lesions[0].last if lesions else fork
    clear_of_bulb, clear_of_lesion = (
        at >= fork + profile.rows(CLEAR_OF_BULB_MM),
        at > beyond + profile.rows(CLEAR_OF_LESION_MM),
    )
    # A narrowing just under the skull has normal neck only below it, and a short scan none far from the bulb.
    choices = [
        free & clear_of_bulb & clear_of_lesion,
        free & clear_of_bulb,
        free & clear_of_lesion & (profile.parts == Part.NECK),
    ]
    normal = next((at[rows] for rows in choices if rows.sum() >= profile.rows(LEAST_REFERENCE_MM)), None)
    reference = int(at[reach][-1]) if normal is None else profile.typical(normal, 0.5)
    if lesions:
        return Markers(lesions[0].narrowest, reference, NASCET, normal is not None)
    # The least diameter that is sure. A collapsed artery is narrow throughout, so it has no narrowing to stand out.
    at_most = (
        profile.diameters
        + profile.doubts
        + np.where((profile.in_bulb & profile.assessable & (at < reference)) | (at == reference), 0, np.inf)
    )
    return Markers(int(at_most.argmin()), reference, NASCET, normal is not None)
