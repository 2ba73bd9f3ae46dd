"""Corrections. Each takes an `Artery` and returns it measured again, or the same one if nothing changes.

Markers that the user has set stay on their anatomy, and become automatic where the vessel no longer passes.
Calipers and contours that the user has drawn stay too, where the vessel still passes squarely through them.
As in `pipeline`, the tracker is imported where it runs.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .measures import redrawing
from .model import polyline
from .model.arrays import Array, as_point, as_points
from .model.artery import NAMES, Arteries, Artery
from .model.course import EXTERNAL, INTERNAL, PARTS_OF, VERTEBRAL, Course, Part
from .model.lumen import Lumen
from .model.scan import Scan
from .model.stenosis import MarkerPositions
from .model.track import POINT_SPACING_MM, Track
from .pipeline import measure_artery

MARKER_STAYS_WITHIN_MM = 2.0  # about a carotid's radius, so the marker is still in the same lumen
BULB_MM = 20.0


def with_markers(artery: Artery, markers: MarkerPositions) -> Artery:
    """Graded again with these markers, of which None is automatic. It reads no scan."""
    return replace(artery, stenosis=replace(artery.stenosis, markers=markers).moved())


def move_caliper(artery: Artery, position_mm: float, ends: ArrayLike) -> Artery:
    """Set the least diameter of the section at this position by its two ends, in RAS. It reads no scan."""
    row = _row_at(artery, position_mm)
    return _redrawn(artery, row, redrawing.with_caliper(artery.stenosis.lumen, row, as_points(ends, "A caliper")))


def redraw_contour(artery: Artery, position_mm: float, points: ArrayLike) -> Artery:
    """Set the contour of the section at this position by RAS points in order round it. It reads no scan."""
    row = _row_at(artery, position_mm)
    return _redrawn(artery, row, redrawing.with_contour(artery.stenosis.lumen, row, as_points(points, "A contour")))


def rename(arteries: Arteries, old: str, new: str) -> Arteries:
    """The artery is graded as what it is now called. A name that is not one of `NAMES` makes it a plain vessel."""
    artery, new = arteries.named(old), " ".join(new.split())
    new = new.lower() if new.lower() in (*NAMES, *PARTS_OF) else new
    if new == old:
        return arteries
    if not new or new in arteries:
        raise InputError(f"There is a {new} already. Rename or reject that first." if new else "A name is needed.")
    side, kind = NAMES.get(new, ("", new if new in PARTS_OF else ""))
    track, lumen = artery.track, artery.stenosis.lumen.noting(f"renamed from {old}")
    if track is None:
        cautions = tuple(replace(one, text=one.text.replace(old, new)) for one in artery.stenosis.cautions)
        renamed = Artery(new, None, replace(artery.stenosis, lumen=lumen, cautions=cautions))
    else:
        track = replace(track, course=_course_as(track.course, track.arc_length, side, kind))
        lumen = replace(lumen, course=_course_as(lumen.course, lumen.positions, side, kind))
        renamed = Artery(new, track, replace(artery.stenosis, lumen=lumen).moved())
    return Arteries((renamed if one is artery else one for one in arteries.values()), arteries.rejected).with_artery(
        renamed
    )


def reject(arteries: Arteries, name: str) -> Arteries:
    """Without this artery. The report then says that it was rejected, and gives no figure of it."""
    artery = arteries.named(name)
    return Arteries((one for one in arteries.values() if one is not artery), (*arteries.rejected, name))


def _row_at(artery: Artery, position_mm: float) -> int:
    length = artery.centerline.length
    if not -POINT_SPACING_MM <= position_mm <= length + POINT_SPACING_MM:
        raise InputError(f"{position_mm:g} mm is not on this track, which is {length:.0f} mm long.")
    return artery.stenosis.lumen.index_at(position_mm)


def _redrawn(artery: Artery, row: int, lumen: Lumen) -> Artery:
    """A marker on the edited section is set there, or it would slip to the unedited section beside it."""
    grade, position = artery.stenosis, float(lumen.positions[row])
    narrowest, reference = (
        position if section is not None and section.position == position else marker
        for section, marker in zip((grade.narrowest, grade.reference), grade.markers, strict=True)
    )
    for lesion in grade.lesions:
        if lesion.start <= position <= lesion.stop and position in (narrowest, lesion.position):
            lumen = redrawing.no_narrower_than(lumen, lumen.least_diameters[row], lesion, row)
    return with_markers(replace(artery, stenosis=replace(grade, lumen=lumen)), (narrowest, reference))


def _course_as(course: Course | None, positions: Array, side: str, kind: str) -> Course:
    """Landmarks are not found again for another kind: a carotid gets a bulb and a neck, and a vertebral is all V2."""
    course = course or Course(np.zeros(len(positions), np.uint8))
    if not kind:
        return Course(np.zeros_like(course.parts))
    if kind == course.kind:
        return replace(course, side=side, probability=1.0)
    part = {INTERNAL: Part.NECK, VERTEBRAL: Part.V2}.get(kind, PARTS_OF[kind][0])
    parts = np.full_like(course.parts, part)
    from_fork = course.origin_seen and {kind, course.kind} == {INTERNAL, EXTERNAL}
    if from_fork:
        own = course.holds(*PARTS_OF[course.kind])
        origin = positions[own][0 if course.runs_downstream else -1]
        parts[(kind == INTERNAL) & (abs(positions - origin) < BULB_MM)] = Part.BULB
        parts[course.holds(Part.COMMON_CAROTID)] = Part.COMMON_CAROTID
    return Course(parts, kind, side, 1.0, course.runs_downstream, from_fork)


def trim(scan: Scan, artery: Artery, start_mm: float = 0.0, stop_mm: float = np.inf) -> Artery:
    """Keep the stretch between two distances along the vessel."""
    return with_track(scan, artery, artery.centerline.trimmed(start_mm, stop_mm))


def switch_branch(scan: Scan, artery: Artery, index: int = 0) -> Artery:
    """Take one of the track's `alternatives`."""
    return with_track(scan, artery, artery.centerline.switch_branch(index))


def add_via(scan: Scan, artery: Artery, point: ArrayLike) -> Artery:
    """Reroute the vessel through a point."""
    from .tracking import corrections

    return with_track(scan, artery, corrections.add_via(scan, artery.centerline, point))


def extend(scan: Scan, artery: Artery, end: int, to: ArrayLike | None = None) -> Artery:
    """Go on from the first (0) or last (-1) point: to a point, or as far as the vessel leads."""
    from .tracking import corrections

    return with_track(scan, artery, corrections.extend(scan, artery.centerline, end, to))


def end_at(scan: Scan, artery: Artery, point: ArrayLike) -> Artery:
    """Make a point the vessel's end: by trimming if the vessel passes it, which keeps the seed, or by extending."""
    track, point = artery.centerline, as_point(point, "The end point")
    index = polyline.nearest_index(track.points, point)
    passes = np.linalg.norm(track.points[index] - point) <= track.radii[index] + POINT_SPACING_MM
    if not (passes and 0 < index < len(track.points) - 1):
        nearer_end = -polyline.nearest_index(track.points[[0, -1]], point)
        return extend(scan, artery, nearer_end, point)
    kept = len(track.points) // 2 if track.seed is None else polyline.nearest_index(track.points, track.seed)
    at = float(track.arc_length[index])
    return trim(scan, artery, stop_mm=at) if index > kept else trim(scan, artery, start_mm=at)


def follow_curve(scan: Scan, artery: Artery, points: ArrayLike) -> Artery:
    """Take a dragged or redrawn centerline as it is."""
    from .tracking import corrections

    return with_track(scan, artery, corrections.fit_curve(scan, points, artery.track))


def follow_scan(scan: Scan, artery: Artery, points: ArrayLike) -> Artery:
    """Measure afresh on a scan that has moved or changed. `points` is where the track's points now are."""
    from .tracking import corrections

    earlier, track = artery.centerline, corrections.fit_curve(scan, points)
    if len(track.points) != len(earlier.points):
        return _measured_along(scan, artery, track)
    if earlier.seed is not None:  # why it ends, and where it began, still hold
        seed = track.points[polyline.nearest_index(earlier.points, earlier.seed)]
        track = replace(track, stop_reasons=earlier.stop_reasons, seed=seed, settings=earlier.settings)
    return measure_artery(scan, track, artery.name, artery.stenosis.markers)


def with_track(scan: Scan, artery: Artery, track: Track) -> Artery:
    """The artery along another version of its track."""
    if track is artery.track:
        return artery
    fresh, earlier = _measured_along(scan, artery, track), artery.stenosis.lumen
    if not earlier.edits:
        return fresh
    names = tuple(note for note in earlier.edits if redrawing.drawn_row(earlier, note) is None)
    lumen = redrawing.with_drawn_sections(replace(fresh.stenosis.lumen, edits=names), earlier, fresh.stenosis.lesions)

    def on_its_section(before: float | None, carried: float | None) -> float | None:
        """The nearest point of the track may belong to the section beside a drawn one."""
        row = None if before is None else redrawing.same_row(earlier, earlier.index_at(before), lumen)
        return carried if row is None else float(lumen.positions[row])

    narrowest, reference = map(on_its_section, artery.stenosis.markers, fresh.stenosis.markers)
    return with_markers(replace(fresh, stenosis=replace(fresh.stenosis, lumen=lumen)), (narrowest, reference))


def lost_edits(before: Artery, after: Artery) -> list[str]:
    """The calipers and contours of `before`, in the words of its `lumen.edits`, that a correction did not keep."""
    earlier, lumen = before.stenosis.lumen, after.stenosis.lumen
    kept = {redrawing.drawn_row(lumen, note) for note in lumen.edits} - {None}
    rows = {note: redrawing.drawn_row(earlier, note) for note in earlier.edits if note not in lumen.edits}
    return [
        note for note, row in rows.items() if row is not None and redrawing.same_row(earlier, row, lumen) not in kept
    ]


def _measured_along(scan: Scan, artery: Artery, track: Track) -> Artery:
    narrowest, reference = (_carried(marker, artery.centerline, track) for marker in artery.stenosis.markers)
    return measure_artery(scan, track, artery.name, (narrowest, reference))


def _carried(marker_mm: float | None, earlier: Track, track: Track) -> float | None:
    if marker_mm is None:
        return None
    point = polyline.interpolate(np.array(marker_mm), earlier.arc_length, earlier.points)
    index = polyline.nearest_index(track.points, point)
    is_near = np.linalg.norm(track.points[index] - point) <= MARKER_STAYS_WITHIN_MM
    return float(track.arc_length[index]) if is_near else None
