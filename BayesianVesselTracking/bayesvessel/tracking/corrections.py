"""Corrections to a track. Each changes only the stretch that it touches."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array, as_point, as_points
from ..model.scan import Scan
from ..model.track import StopReason, Track, join
from . import checks
from .branches import with_alternatives
from .clicks import blood_along
from .exploring import Search, observer_of
from .observation import OBSERVATION
from .paths import are_joined, nearest_node, path_through
from .refine import measure
from .seed import vessel_at
from .settings import TrackSettings

SAME_PATH_MM = 0.5
LONGEST_CURVE_MM = 10_000
STEPS_BACK = np.array([4, 15, 40])  # radii
USUAL_RADIUS_MM = 2.0  # the first guess for a drawn curve
LEAST_EXTENSION_MM = 2.0


def add_via(scan: Scan, track: Track, point: ArrayLike) -> Track:
    """The track rerouted through `point`: back onto itself if the vessel leads there, or else on to a new end."""
    search = _search(scan, track)
    via = _vessel_at(search, as_point(point, "The via point"), "The via point")
    nearest = polyline.nearest_index(track.points, via["centre"][0])
    distance = float(np.linalg.norm(track.points[nearest] - via["centre"][0]))
    if distance < SAME_PATH_MM:
        return track
    seed = _seed_index(track)
    forward = nearest >= seed
    outward = track if forward else track.reversed()
    nearest, seed = (index if forward else len(track.points) - 1 - index for index in (nearest, seed))
    # Start from ever farther back, since the wrong turn may lie well before the nearest point; last from the far side.
    backs = outward.arc_length[nearest] - distance - np.median(track.radii) * STEPS_BACK
    anchors = dict.fromkeys([*np.maximum(np.searchsorted(outward.arc_length, backs), seed), seed])
    failure = None
    for anchor in anchors:
        try:
            detour = _through(_search(scan, track), _pose_on(search, outward, anchor), via)
        except InputError as error:
            failure = error
            continue
        goes_outward = (detour.points[:6][-1] - detour.points[0]) @ polyline.tangents(outward.points)[anchor] > 0
        if goes_outward or anchor == seed:
            spliced = _splice(outward if goes_outward else outward.reversed(), detour, via["centre"][0])
            return _with_branches(spliced if goes_outward == forward else spliced.reversed(), track)
    raise failure or InputError("No path through the lumen leads from the track to the via point.")


def extend(scan: Scan, track: Track, end: int, to: ArrayLike | None = None) -> Track:
    """The track continued from its first (`end` 0) or last (`end` -1) point, as far as it goes or `to` a point."""
    if end not in (0, -1):
        raise InputError(f"The end to extend is 0 (first) or -1 (last), not {end!r}.")
    search, outward = _search(scan, track), track if end else track.reversed()
    tip = _pose_on(search, outward, len(outward.points) - 1)
    if to is None:
        more = _onward(search, tip, float(np.median(track.radii)))
    else:
        target = _vessel_at(search, as_point(to, "The end point"), "The end point")
        more = _through(search, tip, target, StopReason.REACHED_END_POINT)
    if more is None or more.length < LEAST_EXTENSION_MM:
        raise InputError("The vessel cannot be followed any farther from this end. Give a point to extend it to.")
    if KDTree(outward.points).query(more.points[-1])[0] < min(tip["radius"][0], more.length / 2):
        raise InputError("That point is already on the track. To end the track there, trim it.")
    if to is not None and (retraced := _retraced_mm(outward, more)) > 2 * tip["radius"][0]:
        raise InputError(
            f"The way to that point runs {retraced:.0f} mm back along the track. "
            "Extend the other end; or, if the point is in a branch, make it a via point."
        )
    longer = replace(join(outward, len(outward.points), more, 1), alternatives=more.alternatives)
    return _with_branches(longer if end else longer.reversed(), track)


def fit_curve(scan: Scan, points: ArrayLike, earlier: Track | None = None) -> Track:
    """A track on exactly these points. Radii and confidence are measured, but for points that `earlier` has too."""
    points = as_points(points, "The curve")
    blank = Track(points, np.ones(len(points)), np.zeros(len(points)))
    if blank.length > LONGEST_CURVE_MM:
        raise InputError(f"The curve is {blank.length:.0f} mm long; the limit is {LONGEST_CURVE_MM} mm.")
    checks.require_volume(scan)
    if not any(map(scan.contains, points)):
        checks.require_inside(scan, points[len(points) // 2], "The curve through")
    observer = observer_of(scan, points)
    if earlier is None:
        return Track(
            *measure(
                observer, points, np.full(len(points), USUAL_RADIUS_MM), blood_along(observer, blank, USUAL_RADIUS_MM)
            )
        )
    gap, nearest = KDTree(earlier.points).query(points)
    _, radii, confidence = measure(observer, points, earlier.radii[nearest], blood_along(observer, earlier))
    same = gap < 1e-3
    radii[same], confidence[same] = earlier.radii[nearest[same]], earlier.confidence[nearest[same]]
    first, last = (
        reason if np.linalg.norm(points[end] - earlier.points[end]) < SAME_PATH_MM else StopReason.SET_BY_USER
        for end, reason in zip((0, -1), earlier.stop_reasons, strict=True)
    )
    return _with_branches(Track(points, radii, confidence, (first, last)), earlier)


def _search(scan: Scan, track: Track) -> Search:
    """A new one, with the track's settings and its blood."""
    checks.require_volume(scan)
    observer = observer_of(scan, track.points)
    settings = replace(TrackSettings.from_dict(track.settings), model="wall")
    return Search(scan, observer, settings, blood_along(observer, track), vein_weight=1.0)  # the user knows the way


def _vessel_at(search: Search, point: Array, name: str) -> Array:
    checks.require_lumen(search.scan, point, name)
    return vessel_at(search.observer, point, search.blood if search.observer.levels.is_ct else None)


def _pose_on(search: Search, track: Track, index: int) -> Array:
    pose = np.zeros(1, OBSERVATION)
    pose["tangent"] = polyline.unit(track.points[: index + 3][-1] - track.points[max(index - 2, 0)])
    pose["centre"], pose["radius"], pose["blood"] = track.points[index], track.radii[index], search.blood
    return pose


def _through(search: Search, start: Array, target: Array, reason: StopReason | None = None) -> Track:
    """From a pose to a vessel, where it ends for this reason; or if none is given, on past it."""
    stops = np.concatenate([start, target])
    search.start_at(stops)
    while search.grow() and not are_joined(search.graph, stops):
        pass
    nodes = path_through(search.graph, stops)[1]
    if reason is None:
        return _continued(search, start, nodes, float(target["radius"][0]))
    return search.track_along(
        np.concatenate([start, search.graph.nodes[nodes[1:-1]], target]), (StopReason.SET_BY_USER, reason)
    )


def _onward(search: Search, tip: Array, calibre: float) -> Track | None:
    search.start_at(tip)
    search.grow()
    graph, node = search.graph, nearest_node(search.graph, tip["centre"][0], tip["radius"][0])
    edges = (
        [edge for edge in graph.leaving[node] if edge >= 0 and graph.headings[edge] @ tip["tangent"][0] > 0]
        if node >= 0
        else []
    )
    return _continued(search, tip, graph.nodes_of(np.array(edges[:1])), calibre) if edges else None


def _continued(search: Search, start: Array, nodes: Array, calibre: float) -> Track:
    beyond, reason = search.main_way(nodes, calibre)
    nodes = np.r_[nodes, beyond]
    more = search.track_along(np.concatenate([start, search.graph.nodes[nodes[1:]]]), (StopReason.SET_BY_USER, reason))
    return with_alternatives(search, more, nodes, start["centre"][0])


def _seed_index(track: Track) -> int:
    return len(track.points) // 2 if track.seed is None else polyline.nearest_index(track.points, track.seed)


def _retraced_mm(track: Track, more: Track) -> float:
    """How far `more`, which starts at the track's last point, goes back in its lumen before it first leaves it."""
    gap, nearest = KDTree(track.points).query(more.points)
    inside = np.logical_and.accumulate(gap < np.maximum(track.radii[nearest], SAME_PATH_MM))
    return float(track.length - track.arc_length[nearest[inside]].min(initial=track.length))


def _splice(old: Track, new: Track, via: Array) -> Track:
    """`old`, but for the stretch around `via` where `new`, which starts on it, takes another way."""
    gap, nearest = KDTree(old.points).query(new.points)
    at, shared = polyline.nearest_index(new.points, via), np.flatnonzero(gap < SAME_PATH_MM)
    leaves = shared[shared < at].max(initial=0)
    spliced = join(old, nearest[leaves] + 1, new, int(leaves) + 1)
    returns = shared[(shared > at) & (nearest[shared] > nearest[leaves])]
    if len(returns):
        return join(spliced, nearest[leaves] + returns[0] - leaves, old, nearest[returns[0]])
    return replace(spliced, alternatives=new.alternatives)


def _with_branches(changed: Track, earlier: Track) -> Track:
    changed = replace(changed, seed=earlier.seed, settings=earlier.settings)
    return changed.with_branches_of(replace(earlier, alternatives=earlier.alternatives + changed.alternatives))
