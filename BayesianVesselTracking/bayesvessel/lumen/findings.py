"""When a vessel gets no percent, and what a user should know about one that it gets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..centerline import DOUBTFUL_BELOW, StopReason
from .anatomy import Anatomy
from .contours import Lumen
from .markers import Markers
from .stenosis import Finding

SHORTEST_MM = 15.0
CANAL_MM = 45.0  # this far beyond the neck, a track is still well short of the terminus
LEAST_STUMP_MM = 2.0  # a narrower branch that fades is only too small to see
DESCENT_MM = 40.0
WIDE_MM = 4.5
BLIND_MM = 3.0  # enough to hide a stenosis
LOSSES = (StopReason.LOST, StopReason.TOO_SMALL, StopReason.SCAN_GAP, StopReason.LUMEN_ENDS)

# Near-occlusion: a tight lumen, then a small internal carotid, also when compared with the common carotid.
TIGHT_MM, SMALL_DISTAL_MM, SMALL_DISTAL_RATIO = 1.3, 3.5, 0.55
COLLAPSED_MM, COLLAPSED_RATIO = 2.2, 0.35  # this much collapse needs no visible tight spot

Verdict = tuple[Finding, str]


def obstacle(lumen: Lumen, anatomy: Anatomy, markers: Markers, set_by_user: bool) -> Verdict | None:
    """Why there is no percent, if there is none. A user who has set both markers has judged the track."""
    if not lumen.measured.any():
        return Finding.TOO_UNSURE, "The scan shows no bright vessel along this track."
    closure = _occlusion(lumen, anatomy) or _near_occlusion(anatomy, markers)
    return closure if closure or set_by_user else _unfit_track(lumen, anatomy, markers)


def cautions(lumen: Lumen, anatomy: Anatomy, markers: Markers) -> Iterator[str]:
    rows = anatomy.order[[markers.narrowest, markers.reference]]
    if anatomy.bulb is None:
        yield "No carotid bulb was recognized on this track: the grade holds for the tracked stretch only."
    if markers.narrowest < anatomy.sections(3.0) and any(dip.narrowest == markers.narrowest for dip in anatomy.dips):
        yield "The track ends within the narrowing, which may be tighter further on."
    if lumen.confidence[rows[0]] < DOUBTFUL_BELOW:
        yield "The track is doubtful at the narrowest section; check it."
    if not lumen.measured[rows].all():
        yield "The scan shows little of the wall at a marker; check its contour."
    if blind := _blind_stretches(lumen, anatomy):
        yield f"The scan does not show the wall at {', '.join(blind)} mm; a stenosis there would be missed."
    if markers.reference < markers.narrowest:
        yield "The reference lies proximal to the narrowest section."
    for reason, position in zip(lumen.stop_reasons, lumen.positions[[0, -1]], strict=True):
        if reason is StopReason.LUMEN_ENDS:
            yield f"The lumen ends at {position:.0f} mm, outside the graded stretch; check for an occlusion there."


def _blind_stretches(lumen: Lumen, anatomy: Anatomy) -> list[str]:
    unmeasured = np.zeros(len(anatomy.order), bool)
    graded = anatomy.order[anatomy.neck_start : anatomy.neck_end]
    unmeasured[graded] = ~lumen.measured[graded]
    runs = np.flatnonzero(np.diff(np.r_[False, unmeasured, False])).reshape(-1, 2) - (0, 1)
    return [f"{start:.0f} to {stop:.0f}" for start, stop in lumen.positions[runs] if stop - start >= BLIND_MM]


def _occlusion(lumen: Lumen, anatomy: Anatomy) -> Verdict | None:
    first, last = lumen.positions[anatomy.order[[0, -1]]]
    advice = "A very tight stenosis can look the same: if the artery shows further on, extend the track to it."
    past_neck = (len(anatomy.order) - anatomy.neck_end) * anatomy.step
    if anatomy.distal_stop is StopReason.LUMEN_ENDS and past_neck <= CANAL_MM:
        stump = anatomy.diameters[-anatomy.sections(10.0) :].max()
        if anatomy.bulb is not None or stump >= LEAST_STUMP_MM:
            return Finding.OCCLUSION, f"The lumen ends at {last:.0f} mm. {advice}"
    if anatomy.proximal_stop is StopReason.LUMEN_ENDS and not anatomy.is_carotid:
        return Finding.OCCLUSION, f"The lumen ends at {first:.0f} mm, on its proximal side. {advice}"
    return None


def _near_occlusion(anatomy: Anatomy, markers: Markers) -> Verdict | None:
    # Without the common carotid, a collapsed artery cannot be told from one that is small by nature.
    if anatomy.common_diameter is None or not markers.reference_is_normal or markers.reference <= markers.narrowest:
        return None
    tight, distal = anatomy.diameters[[markers.narrowest, markers.reference]]
    ratio = distal / anatomy.common_diameter
    small = tight <= TIGHT_MM and distal <= SMALL_DISTAL_MM and ratio <= SMALL_DISTAL_RATIO
    if not (small or (distal <= COLLAPSED_MM and ratio <= COLLAPSED_RATIO)):
        return None
    return Finding.NEAR_OCCLUSION, (
        f"The distal artery is only {distal:.1f} mm wide, against {anatomy.common_diameter:.1f} mm below the bulb, "
        "so a percent would understate the stenosis. Compare it with the other side."
    )


def _unfit_track(lumen: Lumen, anatomy: Anatomy, markers: Markers) -> Verdict | None:
    heights = lumen.centres[:, 2]
    if lumen.positions[-1] < SHORTEST_MM:
        return Finding.TOO_SHORT, f"A grade needs {SHORTEST_MM:.0f} mm of track; extend it, or set both markers."
    if anatomy.skull_base is not None and heights.max() - heights[[0, -1]].max() > DESCENT_MM:
        return Finding.TOO_UNSURE, "The track enters the skull and leaves it again, so it holds two vessels; trim it."
    if np.mean(anatomy.sure[anatomy.neck_start : anatomy.neck_end]) < 0.5:
        return Finding.TOO_UNSURE, "Most of the track is doubtful; check and correct it, or set both markers."
    # A carotid that fills up to the skull is rarely occluded below, so there "lumen ends" is no proof.
    if anatomy.is_carotid and anatomy.bulb is None and anatomy.proximal_stop in LOSSES:
        return (
            Finding.TOO_UNSURE,
            "The track stops short of the bulb, where the artery may be tight or shut; extend it.",
        )
    if _ends_narrowing(anatomy):
        return Finding.TOO_SHORT, "The track ends in a narrowing; extend it to the normal artery beyond."
    if not markers.reference_is_normal:
        if np.mean(anatomy.sure[markers.narrowest : max(anatomy.neck_end, markers.narrowest + 1)]) < 0.5:
            return Finding.TOO_UNSURE, "The track is doubtful beyond the narrowing; correct it, or set the reference."
        return Finding.TOO_SHORT, "The track shows no normal distal artery; extend it, or set the reference."
    return None


def _ends_narrowing(anatomy: Anatomy) -> bool:
    """Whether a wide artery in the neck halves just before the track's distal end. That is no taper."""
    before, tip = (anatomy.diameters[-anatomy.sections(mm) :] for mm in (18.0, 5.0))
    return anatomy.neck_end == len(anatomy.order) and before.max() > WIDE_MM and tip.min() < 0.55 * before.max()
