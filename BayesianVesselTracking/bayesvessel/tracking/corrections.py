"""Corrections to a track. Each changes only the stretch that it touches."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..errors import InputError
from ..imaging.voxels import values_at, voxels_of
from ..model import polyline
from ..model.arrays import Array, as_point, as_points
from ..model.scan import Scan
from ..model.track import POINT_SPACING_MM, StopReason, Track, join
from ..progress import no_progress
from . import checks
from .appearance import first_look
from .refine import measure
from .routes import NoTubeError, Router
from .seed import Start, find_start, study_vessel
from .settings import TrackSettings

SAME_PATH_MM = 0.5
LONGEST_CURVE_MM = 10_000


def add_via(scan: Scan, track: Track, point: ArrayLike) -> Track:
    """The track rerouted through `point`: back onto itself if the vessel leads there, or else on to a new end."""
    router = _router(scan, track)
    via = _start_at(router, as_point(point, "The via point"), "The via point")
    nearest = polyline.nearest_index(track.points, via.centre)
    distance = float(np.linalg.norm(track.points[nearest] - via.centre))
    if distance < SAME_PATH_MM:
        return track
    seed = _seed_index(track)
    forward = nearest >= seed
    outward = track if forward else track.reversed()
    nearest, seed = (index if forward else len(track.points) - 1 - index for index in (nearest, seed))
    # Start from ever farther back, since the wrong turn may lie well before the nearest point; last from the far side.
    backs = outward.arc_length[nearest] - distance - router.look.calibre * np.array([4, 15, 40])
    anchors = dict.fromkeys([*np.maximum(np.searchsorted(outward.arc_length, backs), seed), seed])
    failure = None
    for anchor in anchors:
        try:
            detour = router.through([_start_on(router, outward, anchor), via], {0: StopReason.SET_BY_USER})
        except InputError as error:
            failure = error
            continue
        goes_outward = (detour.points[:6][-1] - detour.points[0]) @ polyline.tangents(outward.points)[anchor] > 0
        if goes_outward or anchor == seed:
            spliced = _splice(outward if goes_outward else outward.reversed(), detour, via.centre)
            return _with_branches(spliced if goes_outward == forward else spliced.reversed(), track)
    raise failure or InputError("No path through the lumen leads from the track to the via point.")


def extend(scan: Scan, track: Track, end: int, to: ArrayLike | None = None) -> Track:
    """The track continued from its first (`end` 0) or last (`end` -1) point, as far as it goes or `to` a point."""
    if end not in (0, -1):
        raise InputError(f"The end to extend is 0 (first) or -1 (last), not {end!r}.")
    router, outward = _router(scan, track), track if end else track.reversed()
    tip = _start_on(router, outward, len(outward.points) - 1)
    try:
        if to is None:
            more = router.one_way(tip, tip.axis)
        else:
            target = _start_at(router, as_point(to, "The end point"), "The end point")
            more = router.through([tip, target], {0: StopReason.SET_BY_USER, 1: StopReason.REACHED_END_POINT})
    except NoTubeError:
        more = None
    if more is None or more.length < 4 * POINT_SPACING_MM:
        raise InputError("The vessel cannot be followed any farther from this end. Give a point to extend it to.")
    if KDTree(outward.points).query(more.points[-1])[0] < min(tip.radius, more.length / 2):
        raise InputError("That point is already on the track. To end the track there, trim it.")
    if to is not None and (retraced := _retraced_mm(outward, more)) > 2 * tip.radius:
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
    router = _router(scan, earlier or blank)
    if earlier is None:
        return Track(*measure(router.voxels, router.look, points, np.full(len(points), router.look.calibre)))
    gap, nearest = KDTree(earlier.points).query(points)
    _, radii, confidence = measure(router.voxels, router.look, points, earlier.radii[nearest])
    same = gap < 1e-3
    radii[same], confidence[same] = earlier.radii[nearest[same]], earlier.confidence[nearest[same]]
    first, last = (
        reason if np.linalg.norm(points[end] - earlier.points[end]) < SAME_PATH_MM else StopReason.SET_BY_USER
        for end, reason in zip((0, -1), earlier.stop_reasons, strict=True)
    )
    return _with_branches(Track(points, radii, confidence, (first, last)), earlier)


def _router(scan: Scan, track: Track) -> Router:
    """Set up as at the seed, or else where the track is most like its usual self."""
    checks.require_volume(scan)
    voxels, settings = (
        voxels_of(scan, track.points[len(track.points) // 2]),
        replace(TrackSettings.from_dict(track.settings), model="wall"),
    )
    places = polyline.interpolate(np.linspace(0, track.length, 17)[1:-1], track.arc_length, track.points)
    values = values_at(voxels, places)
    typical = list(places[np.argsort(abs(values - np.median(values)))[:3]])
    for place in typical if track.seed is None else [track.seed, *typical]:
        look, start = study_vessel(scan, voxels, place, settings.intensity)
        if start is not None:
            break
    else:
        look = first_look(scan, voxels, typical[0], settings.intensity)
    return Router(scan, voxels, look, settings, no_progress)


def _start_at(router: Router, point: Array, name: str) -> Start:
    checks.require_inside(router.scan, point, name)
    checks.require_lumen(router.scan, router.voxels, point, name)
    return find_start(router.voxels, router.look, point)._replace(lumen=router.look.lumen)


def _start_on(router: Router, track: Track, index: int) -> Start:
    axis = polyline.unit(track.points[: index + 3][-1] - track.points[max(index - 2, 0)])
    return Start(track.points[index], axis, max(float(track.radii[index]), router.look.blur), router.look.lumen)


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
    at, shared = polyline.nearest_index(new.points, via), np.flatnonzero(gap < 0.8 * SAME_PATH_MM)
    leaves = shared[shared < at].max(initial=0)
    spliced = join(old, nearest[leaves] + 1, new, leaves + 1)
    returns = shared[(shared > at) & (nearest[shared] > nearest[leaves])]
    if len(returns):
        return join(spliced, nearest[leaves] + returns[0] - leaves, old, nearest[returns[0]])
    return replace(spliced, alternatives=new.alternatives)


def _with_branches(changed: Track, earlier: Track) -> Track:
    changed = replace(changed, seed=earlier.seed, settings=earlier.settings)
    return changed.with_branches_of(replace(earlier, alternatives=earlier.alternatives + changed.alternatives))
