"""No click: the tracks of all the named arteries of a scan."""

from __future__ import annotations

from dataclasses import replace

from ..errors import InputError
from ..model.course import COMMON, INTERNAL, PARTS_OF
from ..model.scan import Scan
from ..model.track import StopReason, Track
from ..progress import Progress
from ..tracking import checks
from ..tracking.exploring import Search
from ..tracking.settings import TrackSettings, as_settings
from .courses import course_of
from .naming import Naming, settled_naming
from .routes import CAROTID, Route

LEAST_STUMP_MM = 2.0


def named_tracks(scan: Scan, settings: TrackSettings | str | None, progress: Progress) -> dict[str, Track | None]:
    """Downstream, by name, from the arch upwards. None is an internal carotid that does not fill."""
    settings = as_settings(settings)
    if settings.model == "schaap2007":
        raise InputError("The paper's method needs a seed. Use the default preset to find all arteries.")
    checks.require_volume(scan)
    progress(0.0, "Following the arteries")
    search = Search.of_whole(scan, settings)
    progress(0.6, "Naming the arteries")
    naming, found = settled_naming(search, Naming.best_of_each), []
    progress(0.8, "Refining the centerlines")
    for route in naming.best_of_each():
        track = search.track_along(naming.graph.nodes[route.nodes], naming.reasons(route))
        track = replace(track, course=course_of(naming, track), settings=settings.to_dict())
        pieces = _split_at_fork(naming, route, track) if route.family == CAROTID else {route.family: track}
        found += [(kind, route.side, piece) for kind, piece in pieces.items()]
    if not found:
        raise InputError(
            "No artery of the head or neck could be named in this scan. Other vessels can be tracked from a seed."
        )
    tracks: dict[str, Track | None] = {}
    for kind, side, piece in sorted(found, key=lambda entry: (list(PARTS_OF).index(entry[0]), entry[1] != "right")):
        name = f"{side} {kind}".strip()
        tracks[f"second {name}" if name in tracks else name] = piece
    return tracks


def _split_at_fork(naming: Naming, route: Route, track: Track) -> dict[str, Track | None]:
    if not route.holds(COMMON) or track.course is None:
        return {INTERNAL: track}
    fork = track.position_of(naming.graph.points[route.nodes[route.rows_of(COMMON)][-1]])
    pieces: dict[str, Track | None] = {}
    if fork > LEAST_STUMP_MM:
        common = track.trimmed(stop_mm=fork)
        origin_seen = track.stop_reasons[0] is StopReason.JUNCTION
        course = common.course and replace(
            common.course, kind=COMMON, origin_seen=origin_seen, external_diameter=None, opposite_diameter=None
        )
        last = StopReason.JUNCTION if track.course.kind == INTERNAL else track.stop_reasons[1]
        pieces[COMMON] = replace(common, course=course, stop_reasons=(track.stop_reasons[0], last))
    if track.course.kind == INTERNAL and track.length - fork > LEAST_STUMP_MM:
        internal = track.trimmed(start_mm=fork)
        course = internal.course and replace(internal.course, origin_seen=track.course.origin_seen)
        pieces[INTERNAL] = replace(internal, course=course, stop_reasons=(StopReason.JUNCTION, track.stop_reasons[1]))
    elif track.course.kind == INTERNAL and track.stop_reasons[1] is StopReason.LUMEN_ENDS:
        pieces[INTERNAL] = None
    return pieces
