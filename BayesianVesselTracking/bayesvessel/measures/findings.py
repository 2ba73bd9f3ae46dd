"""When a vessel gets no percent, and what a user should know about one that it gets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..anatomy.landmarks import Anatomy
from ..model.caution import MODERATE, SERIOUS, SLIGHT, Caution, CautionKind
from ..model.lumen import Lumen
from ..model.stenosis import Finding
from ..model.track import DOUBTFUL_BELOW, StopReason
from .markers import Markers

SHORTEST_MM = 15.0
CANAL_MM = 30.0  # this far beyond the neck, a track is still short of the siphon
LEAST_STUMP_MM = 2.0  # a narrower branch that fades is only too small to see
FUNNEL_MM, FUNNEL_SHARE = 6.0, 0.9  # an end is a funnel if it has lost a tenth of its width over this length
STUMP_MM, STRAIGHT = 30.0, 0.9  # the chord of a straight stump is this share of its length
DESCENT_MM = 40.0
WIDE_MM = 4.5
BLIND_MM = 3.0  # enough to hide a stenosis
LOSSES = (StopReason.LOST, StopReason.TOO_SMALL, StopReason.SCAN_GAP, StopReason.LUMEN_ENDS)

# Near-occlusion: a tight lumen, then a small internal carotid, also when compared with the common carotid.
TIGHT_MM, SMALL_DISTAL_MM, SMALL_DISTAL_RATIO = 1.3, 3.5, 0.55
COLLAPSED_MM, COLLAPSED_RATIO = 2.2, 0.35  # this much collapse needs no visible tight spot
EXTERNAL_RATIO = 0.5  # a healthy internal carotid keeps about 0.7 of the common carotid's width

Verdict = tuple[Finding, str]


def obstacle(lumen: Lumen, anatomy: Anatomy, markers: Markers, set_by_user: bool) -> Verdict | None:
    """Why there is no percent, if there is none. A user who has set both markers has judged the track."""
    if not lumen.measured.any():
        return Finding.TOO_UNSURE, "The scan shows no bright vessel along this track."
    closure = _occlusion(lumen, anatomy) or _funnel(lumen, anatomy) or _near_occlusion(anatomy, markers)
    return closure if closure or set_by_user else _unfit_track(lumen, anatomy, markers)


def cautions(lumen: Lumen, anatomy: Anatomy, markers: Markers) -> Iterator[Caution]:
    rows = anatomy.order[[markers.narrowest, markers.reference]]
    narrowest, reference = lumen.positions[rows]
    if anatomy.bulb is None:
        text = "No carotid bulb was recognized on this track: the grade holds for the tracked stretch only."
        yield Caution(CautionKind.ORIGIN_NOT_SEEN, text, MODERATE)
    if markers.narrowest < anatomy.sections(3.0) and any(dip.narrowest == markers.narrowest for dip in anatomy.dips):
        text = "The track ends within the narrowing, which may be tighter further on."
        yield Caution.at(narrowest, CautionKind.MAY_BE_TIGHTER, text, SERIOUS)
    if lumen.confidence[rows[0]] < DOUBTFUL_BELOW:
        text = "The track is doubtful at the narrowest section; check it."
        yield Caution.at(narrowest, CautionKind.DOUBTFUL_MARKER, text, MODERATE)
    if not lumen.measured[rows].all():
        text = "The scan shows little of the wall at a marker; check its contour."
        place = reference if lumen.measured[rows[0]] else narrowest
        yield Caution.at(place, CautionKind.DOUBTFUL_MARKER, text, MODERATE)
    if blind := _blind_stretches(lumen, anatomy):
        places = ", ".join(f"{start:.0f} to {stop:.0f}" for start, stop in blind)
        text = f"The scan does not show the wall at {places} mm; a stenosis there would be missed."
        yield Caution(CautionKind.WALL_NOT_SEEN, text, MODERATE, blind[0][0], blind[-1][1])
    if markers.reference < markers.narrowest:
        text = "The reference lies proximal to the narrowest section."
        yield Caution.at(reference, CautionKind.DOUBTFUL_MARKER, text, SLIGHT)
    for reason, position in zip(lumen.stop_reasons, lumen.positions[[0, -1]], strict=True):
        if reason is StopReason.LUMEN_ENDS:
            text = f"The lumen ends at {position:.0f} mm, outside the graded stretch; check for an occlusion there."
            yield Caution.at(position, CautionKind.POSSIBLE_OCCLUSION, text, MODERATE)


def _blind_stretches(lumen: Lumen, anatomy: Anatomy) -> list[tuple[float, float]]:
    unmeasured = np.zeros(len(anatomy.order), bool)
    graded = anatomy.order[anatomy.neck_start : anatomy.neck_end]
    unmeasured[graded] = ~lumen.measured[graded]
    runs = np.flatnonzero(np.diff(np.r_[False, unmeasured, False])).reshape(-1, 2) - (0, 1)
    return [(start, stop) for start, stop in lumen.positions[runs].tolist() if stop - start >= BLIND_MM]


def _occlusion(lumen: Lumen, anatomy: Anatomy) -> Verdict | None:
    past_neck = (len(anatomy.order) - anatomy.neck_end) * anatomy.step
    if anatomy.distal_stop is not StopReason.LUMEN_ENDS or past_neck > CANAL_MM:
        return None
    if anatomy.bulb is None and not _is_stump(lumen, anatomy, -1):
        return None
    return Finding.OCCLUSION, (
        f"The lumen ends at {lumen.positions[anatomy.order[-1]]:.0f} mm. A very tight stenosis can look the same: "
        "if the artery shows further on, extend the track to it."
    )


def _is_stump(lumen: Lumen, anatomy: Anatomy, end: int) -> bool:
    """Whether an end of the track is wide and, unless it is known to lie below the siphon, straight and clear of bone.

    From the siphon on, bends, bone and the cavernous sinus end a track in an artery that is open.
    """
    rows = anatomy.order[:: -1 if end else 1][: anatomy.sections(STUMP_MM)]
    if (
        lumen.positions[-1] < SHORTEST_MM
        or lumen.least_diameters[rows[: anatomy.sections(10.0)]].max() < LEAST_STUMP_MM
    ):
        return False
    chord = float(np.linalg.norm(lumen.centres[rows[0]] - lumen.centres[rows[-1]]))
    return anatomy.is_carotid or (chord > STRAIGHT * (len(rows) - 1) * anatomy.step and not lumen.in_bone.any())


def _funnel(lumen: Lumen, anatomy: Anatomy) -> Verdict | None:
    """An artery that tapers to nothing upstream is still fed, most likely by a thread too thin to follow."""
    if anatomy.proximal_stop is not StopReason.LUMEN_ENDS or anatomy.bulb is not None:
        return None
    mouth = anatomy.diameters[: anatomy.sections(FUNNEL_MM)]
    if mouth[0] > FUNNEL_SHARE * mouth.max() or not anatomy.measured[0] or not _is_stump(lumen, anatomy, 0):
        return None
    return Finding.NEAR_OCCLUSION, (
        f"The lumen tapers out of sight at {lumen.positions[anatomy.order[0]]:.0f} mm, but the artery fills beyond it. "
        "A short occlusion cannot be excluded. If a thread of contrast shows, extend the track through it."
    )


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
    if anatomy.bulb is None and anatomy.proximal_stop is StopReason.LUMEN_ENDS:
        return Finding.TOO_UNSURE, "The artery fills, but its lumen ends upstream, where it may be tight or shut."
    is_wide = anatomy.diameters[-anatomy.sections(10.0) :].max() >= LEAST_STUMP_MM
    if not anatomy.is_carotid and anatomy.distal_stop is StopReason.LUMEN_ENDS and is_wide:
        return Finding.TOO_UNSURE, "The lumen ends in a bend or by bone, where it may be shut or only lost; extend it."
    if _ends_narrowing(anatomy):
        return Finding.TOO_SHORT, "The track ends in a narrowing; extend it to the normal artery beyond."
    if not markers.reference_is_normal:
        if np.mean(anatomy.sure[markers.narrowest : max(anatomy.neck_end, markers.narrowest + 1)]) < 0.5:
            return Finding.TOO_UNSURE, "The track is doubtful beyond the narrowing; correct it, or set the reference."
        return Finding.TOO_SHORT, "The track shows no normal distal artery; extend it, or set the reference."
    if _may_be_external(anatomy):
        return Finding.TOO_UNSURE, (
            "Beyond the fork the artery is too small for a healthy internal carotid, and may be the external one. "
            "The internal may then be tight or shut: click in it, higher in the neck."
        )
    return None


def _may_be_external(anatomy: Anatomy) -> bool:
    """Where the internal carotid is nearly shut, a track from below takes the external, which would read as healthy."""
    if anatomy.common_diameter is None or anatomy.skull_base is not None:
        return False
    distal = np.median(anatomy.diameters[: anatomy.neck_end][-anatomy.sections(10.0) :])
    is_small = distal <= min(SMALL_DISTAL_MM, EXTERNAL_RATIO * anatomy.common_diameter)
    return bool(is_small) and not any(dip.narrowest < anatomy.neck_end for dip in anatomy.dips)


def _ends_narrowing(anatomy: Anatomy) -> bool:
    """Whether a wide artery in the neck halves just before the track's distal end. That is no taper."""
    before, tip = (anatomy.diameters[-anatomy.sections(mm) :] for mm in (18.0, 5.0))
    return anatomy.neck_end == len(anatomy.order) and before.max() > WIDE_MM and tip.min() < 0.55 * before.max()
