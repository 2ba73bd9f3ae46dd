"""Corrections. Each takes an `Artery` and returns it measured again, or the same one if nothing changes.

Markers that the user has set stay on their anatomy, and become automatic where the vessel no longer passes.
As in `pipeline`, the tracker is imported where it runs.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .model import polyline
from .model.arrays import as_point
from .model.artery import Artery
from .model.scan import Scan
from .model.stenosis import MarkerPositions
from .model.track import POINT_SPACING_MM, Track
from .pipeline import measure_artery

MARKER_STAYS_WITHIN_MM = 2.0  # about a carotid's radius, so the marker is still in the same lumen


def with_markers(artery: Artery, markers: MarkerPositions) -> Artery:
    """Graded again with these markers, of which None is automatic. It reads no scan."""
    return replace(artery, stenosis=replace(artery.stenosis, markers=markers).moved())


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
        return with_track(scan, artery, track)
    if earlier.seed is not None:  # why it ends, and where it began, still hold
        seed = track.points[polyline.nearest_index(earlier.points, earlier.seed)]
        track = replace(track, stop_reasons=earlier.stop_reasons, seed=seed, settings=earlier.settings)
    return measure_artery(scan, track, artery.name, artery.stenosis.markers)


def with_track(scan: Scan, artery: Artery, track: Track) -> Artery:
    """The artery along another version of its track."""
    if track is artery.track:
        return artery
    narrowest, reference = (_carried(marker, artery.centerline, track) for marker in artery.stenosis.markers)
    return measure_artery(scan, track, artery.name, (narrowest, reference))


def _carried(marker_mm: float | None, earlier: Track, track: Track) -> float | None:
    if marker_mm is None:
        return None
    point = polyline.interpolate(np.array(marker_mm), earlier.arc_length, earlier.points)
    index = polyline.nearest_index(track.points, point)
    is_near = np.linalg.norm(track.points[index] - point) <= MARKER_STAYS_WITHIN_MM
    return float(track.arc_length[index]) if is_near else None
