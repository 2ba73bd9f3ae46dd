"""When a vessel gets no percent, and what a user should know about one that it gets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..model.caution import MODERATE, SERIOUS, SLIGHT, Caution, CautionKind
from ..model.course import COMMON, EXTERNAL, INTERNAL, MIDDLE, PARTS_OF, VEIN, Part
from ..model.lumen import Lumen
from ..model.stenosis import Finding
from ..model.track import DOUBTFUL_BELOW, StopReason
from .markers import CLEAR_OF_BULB_MM, NASCET, Markers, in_nascet_reach
from .profile import Profile

SHORTEST_MM = 15.0  # of a vessel without a name
BLIND_MM = 3.0  # enough to hide a stenosis
THICKEST_BLUR_MM = 1.45  # across the slices, as of those 3.5 mm thick: a stenosis is shorter than they are
LEAST_STUMP_MM, STUMP_MM = 1.5, 6.0  # a lumen that is narrower than this over its last stretch only fades from view
PLAQUE_MM3 = 50.0  # of calcium in the wall: no vein has it, and specks of bone do not add up to it
CLEAN_END = 0.25  # the most probability of an artefact at a stump: a dark streak looks like a clot
SURE_NAME, MAYBE_VEIN, LOST_LUMEN = 0.9, 0.15, 0.3  # probabilities
# The parts that never end blindly in health. A vertebral may end in the cerebellum, and the others dwindle.
GO_ON = (
    Part.BRACHIOCEPHALIC,
    Part.COMMON_CAROTID,
    *PARTS_OF[INTERNAL],
    Part.V1,
    Part.V2,
    Part.V3,
    Part.BASILAR,
    Part.MIDDLE_CEREBRAL,
)
FIRST_SEGMENT_MM = {Part.MIDDLE_CEREBRAL: 20.0, Part.SUBCLAVIAN: 50.0}  # beyond this they have branched
SUPRACLINOID_MM = 6.0  # the shortest in `phantom/courses.py`, less the error of its landmark
WIDEST_EXTERNAL_MM = 5.0  # it is about 4 mm wide, and the common carotid about 6
LOOSE = (StopReason.LOST, StopReason.SCAN_GAP, StopReason.TOO_SMALL)
WHOLE = (StopReason.JUNCTION, StopReason.JOINED_LARGER_VESSEL)

# Near-occlusion on CTA, by Bartlett et al. 2006: the narrowest lumen, the distal artery, and that over its neighbours.
TIGHT_MM, SMALL_DISTAL_MM, OF_OPPOSITE, OF_EXTERNAL = 1.3, 3.5, 0.87, 1.27
COLLAPSED_MM = 2.3  # so thin a distal artery is fully collapsed, whatever it is compared with


class Verdict(NamedTuple):
    finding: Finding
    reason: str
    row: int | None = None  # where it is


def obstacle(lumen: Lumen, profile: Profile, markers: Markers, set_by_user: bool) -> Verdict | None:
    """Why there is no percent, if there is none. A user who has set both markers has judged the track."""
    if not lumen.measured.any():
        return Verdict(Finding.TOO_UNSURE, "The scan shows no bright vessel along this track.")
    closure = _occlusion(profile) or _near_occlusion(profile, markers)
    return closure if closure or set_by_user else _unfit(lumen, profile, markers)


def _occlusion(profile: Profile) -> Verdict | None:
    """It needs a named artery that should go on, and a clear, blunt end."""
    if profile.course.kind not in PARTS_OF:
        return None
    named = profile.parts[profile.parts != Part.UNNAMED]
    last, length = named[-1], len(profile.order) * profile.step
    should_go_on = (last in GO_ON or last in FIRST_SEGMENT_MM) and length < FIRST_SEGMENT_MM.get(last, np.inf)
    # An internal carotid that has been followed to its terminus is open, whatever has become of its branches.
    should_go_on &= int(np.count_nonzero(named == Part.SUPRACLINOID)) * profile.step < SUPRACLINOID_MM
    if (
        profile.distal_stop is StopReason.LUMEN_ENDS
        and should_go_on
        and profile.diameters[-profile.rows(STUMP_MM) :].max() >= LEAST_STUMP_MM
    ):
        reason = f"The lumen ends at {profile.positions[-1]:.0f} mm, where the {profile.course.kind} should go on."
        if profile.artefact[-1] > CLEAN_END and not profile.course.is_empty_beyond:
            reason += " It may be shut, or hidden by an artefact there. If it shows further on, extend the track to it."
            return Verdict(Finding.TOO_UNSURE, reason, len(profile.order) - 1)
        return Verdict(
            Finding.OCCLUSION, f"{reason} If it shows further on, extend the track to it.", len(profile.order) - 1
        )
    if profile.proximal_stop is StopReason.LUMEN_ENDS and named[0] in PARTS_OF[INTERNAL][2:]:
        return Verdict(
            Finding.OCCLUSION, f"The artery is empty below {profile.positions[0]:.0f} mm, and fills from above.", 0
        )
    return None


def _ends_in_neck(profile: Profile) -> bool:
    return profile.distal_stop in (*LOOSE, StopReason.LUMEN_ENDS) and profile.parts.max() < Part.PETROUS


def _near_occlusion(profile: Profile, markers: Markers) -> Verdict | None:
    course = profile.course
    if markers.method != NASCET or not markers.reference_is_normal or markers.reference <= markers.narrowest:
        return None
    if _ends_in_neck(profile):  # a thread that leads nowhere may be a twig beside a shut artery
        return None
    tight, distal = profile.diameters[[markers.narrowest, markers.reference]]
    compared = [
        (course.opposite_diameter, OF_OPPOSITE, "the other side"),
        (course.external_diameter, OF_EXTERNAL, "the external carotid"),
    ]
    known = [(width, ratio, name) for width, ratio, name in compared if width]
    is_small = distal <= SMALL_DISTAL_MM and all(distal <= ratio * width for width, ratio, _ in known) and bool(known)
    is_tight = tight <= TIGHT_MM + profile.errors[markers.narrowest] * (distal <= COLLAPSED_MM)
    if not (is_tight and (is_small or distal <= COLLAPSED_MM)):
        return None
    against = " and ".join(f"{width:.1f} mm for {name}" for width, _, name in known)
    reason = f"The lumen narrows to {tight:.1f} mm, and beyond it the artery is only {distal:.1f} mm wide"
    return Verdict(
        Finding.NEAR_OCCLUSION,
        f"{reason}{', against ' * bool(known)}{against}. A percent would understate the stenosis.",
        markers.narrowest,
    )


def _unfit(lumen: Lumen, profile: Profile, markers: Markers) -> Verdict | None:
    course, is_named = profile.course, profile.course.kind in PARTS_OF
    if course.kind == VEIN:
        return Verdict(
            Finding.VEIN, "By its course and its look this is a vein. To measure it anyway, set both markers."
        )
    if not is_named and course.probability > MAYBE_VEIN:
        return Verdict(
            Finding.TOO_UNSURE, "This vessel has no name, and may be a vein. To measure it, set both markers."
        )
    has_plaque = (lumen.calcium_volume or 0) > PLAQUE_MM3
    if course.kind in (COMMON, INTERNAL) and course.probability < SURE_NAME and not has_plaque:
        return Verdict(
            Finding.TOO_UNSURE, "This may be no carotid but a vein that runs like one. To measure it, set both markers."
        )
    if lumen.blur[1] > THICKEST_BLUR_MM:
        return Verdict(Finding.TOO_UNSURE, "The slices are too thick to show a stenosis. Use the thin series.")
    if not is_named and lumen.positions[-1] < SHORTEST_MM:
        return Verdict(
            Finding.TOO_SHORT, f"A grade needs {SHORTEST_MM:.0f} mm of track; extend it, or set both markers."
        )
    if profile.proximal_stop is StopReason.LUMEN_ENDS and is_named and profile.parts[0] in GO_ON:
        return Verdict(
            Finding.TOO_UNSURE, "The artery fills, but its lumen ends upstream, where it is very tight or shut.", 0
        )
    if markers.method == NASCET and not markers.reference_is_normal and _ends_in_neck(profile):
        reason = f"No lumen was found beyond {profile.positions[-1]:.0f} mm: the artery may be shut or nearly so there."
        return Verdict(
            Finding.TOO_UNSURE, f"{reason} If it shows further on, extend the track to it.", len(profile.order) - 1
        )
    if markers.method == NASCET and not markers.reference_is_normal:
        return Verdict(
            Finding.TOO_SHORT, "The track shows no normal artery beyond the bulb; extend it, or set the reference."
        )
    if markers.method == NASCET and profile.diameters[markers.reference] <= COLLAPSED_MM:
        reason = "The internal carotid is thin throughout: small by nature, dissected, or nearly shut out of sight."
        return Verdict(Finding.TOO_UNSURE, reason)
    is_clear = profile.diameters[markers.narrowest] > profile.diameters[markers.reference] / 2
    if markers.method == NASCET and _ends_in_neck(profile) and is_clear:
        reason = "The artery is lost in the neck, so it may be the external carotid, or shut further on. Extend it."
        return Verdict(Finding.TOO_UNSURE, reason, len(profile.order) - 1)
    if course.kind == COMMON and profile.distal_stop in LOOSE and not profile.narrowings:
        reason = "The artery is lost short of the bulb, which may be tight or shut. Extend it, or click above the fork."
        return Verdict(Finding.TOO_UNSURE, reason, len(profile.order) - 1)
    is_trunk = np.median(profile.diameters[: profile.rows(SHORTEST_MM)]) > WIDEST_EXTERNAL_MM
    if course.kind == EXTERNAL and not course.origin_seen and is_trunk:
        reason = (
            "It starts as wide as a common carotid, and no internal carotid was seen to leave it. That may be shut."
        )
        return Verdict(Finding.TOO_UNSURE, reason, 0)
    is_cut_off = profile.proximal_stop in LOOSE or lumen.positions[-1] < SHORTEST_MM
    if course.kind == MIDDLE and is_cut_off and not profile.narrowings:
        reason = "Its first segment was not followed from end to end, and may be shut. Look at it from the terminus on."
        return Verdict(Finding.TOO_UNSURE, reason, 0 if profile.proximal_stop in LOOSE else len(profile.order) - 1)
    row = markers.narrowest
    is_lost = profile.confidence[row] < (DOUBTFUL_BELOW if profile.is_spoilt[row] else LOST_LUMEN)
    if is_named and profile.narrowings and is_lost and not profile.in_bulb[row]:
        reason = f"No clear lumen shows at {profile.positions[row]:.0f} mm: it is tight there, or the track strays."
        return Verdict(Finding.TOO_UNSURE, reason, row)
    graded = in_nascet_reach(profile) if markers.method == NASCET else profile.is_own
    if not markers.reference_is_normal or (profile.assessable[graded].mean() < 1 / 3 and not profile.narrowings):
        return Verdict(
            Finding.TOO_UNSURE,
            "The scan does not show the wall along most of this vessel; check it, or set both markers.",
        )
    return None


def blind_stretches(profile: Profile) -> list[tuple[int, int]]:
    """The first and last row of each stretch that is not assessable."""
    runs = np.flatnonzero(np.diff(np.r_[False, ~profile.assessable & profile.is_own, False])).reshape(-1, 2) - (0, 1)
    return [(first, last) for first, last in runs.tolist() if (last - first) * profile.step >= BLIND_MM]


def cautions(profile: Profile, markers: Markers) -> Iterator[Caution]:
    course, positions = profile.course, profile.positions
    yield from name_cautions(profile)
    if course.kind in PARTS_OF and not course.origin_seen:
        text = f"The origin of the {course.kind} was not seen: the grade holds for the tracked stretch only."
        yield Caution.at(
            positions[0], CautionKind.ORIGIN_NOT_SEEN, text, MODERATE if course.kind == INTERNAL else SLIGHT / 2
        )
    if profile.parts[-1] in GO_ON and profile.distal_stop not in WHOLE:
        text = f"The {course.kind} was not followed to its end: the grade holds for the tracked stretch only."
        yield Caution.at(positions[-1], CautionKind.END_NOT_SEEN, text, SLIGHT / 2)
    if profile.confidence[markers.narrowest] < DOUBTFUL_BELOW:
        yield Caution.at(
            positions[markers.narrowest],
            CautionKind.DOUBTFUL_MARKER,
            "The track is doubtful at the narrowest section; check it.",
            MODERATE,
        )
    for row in {markers.narrowest, markers.reference}:
        if not profile.assessable[row]:
            text = f"The scan shows little of the wall at the marker at {positions[row]:.0f} mm; check its contour."
            yield Caution.at(positions[row], CautionKind.DOUBTFUL_MARKER, text, MODERATE)
    for first, last in blind_stretches(profile):
        start, stop = sorted(positions[[first, last]].tolist())
        cause = (
            "streaks, motion or missing slices spoil it"
            if profile.is_spoilt[first : last + 1].any()
            else "the wall does not show"
        )
        place = profile.place((first + last) // 2).partition(",")[0]
        in_bulb = (
            profile.fork is not None and first < profile.fork + profile.rows(CLEAR_OF_BULB_MM) and last > profile.fork
        )
        text = f"Not assessable from {start:.0f} to {stop:.0f} mm{', ' * bool(place)}{place}, because {cause}."
        yield Caution(CautionKind.WALL_NOT_SEEN, text, MODERATE if in_bulb else SLIGHT / 2, start, stop)
    if markers.method == NASCET and markers.reference < markers.narrowest:
        yield Caution.at(
            positions[markers.reference],
            CautionKind.DOUBTFUL_MARKER,
            "The reference lies proximal to the narrowest section.",
            SLIGHT,
        )
    for reason, position in ((profile.proximal_stop, positions[0]), (profile.distal_stop, positions[-1])):
        if reason is StopReason.LUMEN_ENDS:
            text = f"The lumen ends at {position:.0f} mm; check for an occlusion there."
            yield Caution.at(
                position, CautionKind.POSSIBLE_OCCLUSION, text, SERIOUS if course.kind not in PARTS_OF else MODERATE
            )


def name_cautions(profile: Profile) -> Iterator[Caution]:
    if profile.course.kind in PARTS_OF and profile.course.probability < SURE_NAME:
        text = f"That this is the {profile.course.name} is only {profile.course.probability:.0%} sure; check it."
        yield Caution(CautionKind.UNSURE_NAME, text, 1 - profile.course.probability)
