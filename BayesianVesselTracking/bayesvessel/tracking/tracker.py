"""One click in, one vessel out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..imaging.voxels import voxels_of
from ..model.arrays import Array, as_point, as_points, format_point
from ..model.polyline import unit
from ..model.scan import Scan
from ..model.track import StopReason, Track
from ..progress import Progress, no_progress
from . import checks
from .routes import NoTubeError, Router
from .schaap import track_as_published
from .seed import Start, find_start, study_vessel
from .settings import MOST_WAYPOINTS, TrackSettings, as_settings


def track(
    scan: Scan,
    seed: ArrayLike,
    direction: ArrayLike | None = None,
    via: ArrayLike = (),
    end: ArrayLike | None = None,
    settings: TrackSettings | str | None = None,
    progress: Progress = no_progress,
) -> Track:
    """The centerline of the vessel that holds `seed`. All points are RAS mm.

    It runs both ways from the seed, through any `via` points, which may come in any order.
    With `direction` it starts at the seed and runs that way; with `end` it runs from the seed to there.
    `settings` may be a preset's name. Raises `InputError` for a point that is not in a vessel, or if no path exists.
    """
    settings, seed = as_settings(settings), as_point(seed, "The seed")
    direction = None if direction is None else as_point(direction, "The direction")
    if direction is not None and not direction.any():
        raise InputError("The direction must not be zero.")
    targets = [("The via point", point) for point in as_points(via, "A via point")]
    targets += [] if end is None else [("The end point", as_point(end, "The end point"))]
    if len(targets) > MOST_WAYPOINTS:
        raise InputError(f"There are {len(targets)} via points; the limit is {MOST_WAYPOINTS}.")
    if targets and settings.model == "schaap2007":
        raise InputError("The paper's method takes no via or end points. Use the default preset.")
    checks.require_volume(scan)
    voxels = voxels_of(scan, seed)
    for name, point in [("The seed", seed), *targets]:
        checks.require_inside(scan, point, name)
        checks.require_lumen(scan, voxels, point, name)

    progress(0.0, "Measuring the vessel at the seed")
    look, start = study_vessel(scan, voxels, seed, settings.intensity)
    if start is None:
        raise checks.no_tube_error(scan, voxels, seed)
    router = Router(scan, voxels, look, settings, progress)
    try:
        if settings.model == "schaap2007":
            found = track_as_published(router, start, direction)
        elif targets:
            found = _through(router, start, [point for _, point in targets], direction, end is not None)
        else:
            found = router.both_ways(start) if direction is None else router.one_way(start, direction)
    except NoTubeError:
        raise checks.no_tube_error(scan, voxels, seed) from None
    if direction is None and end is None and found.points[0, 2] > found.points[-1, 2]:
        found = found.reversed()
    progress(1.0, "Done")
    about = {"seed": seed, "settings": settings.to_dict()}
    branches = tuple(replace(other, track=replace(other.track, **about)) for other in found.alternatives)  # type: ignore[arg-type]
    return replace(found, alternatives=branches, **about)  # type: ignore[arg-type]


def _through(router: Router, seed: Start, points: list[Array], direction: Array | None, has_end: bool) -> Track:
    starts = [find_start(router.voxels, router.look, point)._replace(lumen=seed.lumen) for point in points]
    ends = [seed, starts.pop()] if has_end else [seed]
    if has_end and _coincide(*ends):
        raise InputError(f"The end point {format_point(points[-1])} is at the seed. Put it farther along the vessel.")
    via: list[Start] = []
    for start in sorted(starts, key=lambda start: tuple(start.centre)):
        if not any(_coincide(start, other) for other in ends + via):
            via.append(start)
    starts = [seed, *via, *ends[1:]]
    if len(starts) == 1:
        return router.both_ways(seed) if direction is None else router.one_way(seed, direction)
    closed = {0: StopReason.SET_BY_USER} if has_end or direction is not None else {}
    if has_end:
        closed[len(starts) - 1] = StopReason.REACHED_END_POINT
    found = router.through(starts, closed)
    if has_end and found.stop_reasons[1] != StopReason.REACHED_END_POINT:
        raise InputError("A via point lies beyond the end point.")
    if direction is not None and (
        found.stop_reasons[0] != StopReason.SET_BY_USER or unit(found.points[:6][-1] - found.points[0]) @ direction < 0
    ):
        raise InputError("The direction leads away from a via or end point. Leave the direction out.")
    return found


def _coincide(one: Start, other: Start) -> bool:
    return bool(np.linalg.norm(one.centre - other.centre) < min(one.radius, other.radius))


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that the first click is as quick as the rest."""
    _, j, i = np.indices((24, 17, 17)) - 8
    track(Scan(np.where(np.hypot(i, j) < 3.5, 400, 0).astype(np.int16), np.eye(4)), (8, 8, 12))
