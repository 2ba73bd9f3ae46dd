"""One click in, one vessel out: a named artery from junction to junction, or any other as far as it goes."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..model.arrays import Array, as_point, as_points, format_point
from ..model.course import EXTERNAL
from ..model.polyline import unit
from ..model.scan import Scan
from ..model.track import StopReason, Track
from ..progress import Progress, no_progress
from ..tracking import checks
from ..tracking.branches import with_alternatives
from ..tracking.clicks import SAMPLES_ALONG, Click, examine_click, search_along
from ..tracking.exploring import Search
from ..tracking.paths import are_joined, nearest_node, path_through
from ..tracking.schaap import track_as_published
from ..tracking.settings import MOST_WAYPOINTS, TrackSettings, as_settings
from .courses import course_of
from .naming import Naming, settled_naming
from .routes import Route

ACROSS = 0.05  # the cosine under which a direction points across the vessel
Ends = tuple[StopReason, StopReason]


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
    for name, point in [("The seed", seed), *targets]:
        checks.require_lumen(scan, point, name)

    progress(0.0, "Measuring the vessel at the seed")
    click = examine_click(scan, seed, settings)
    if direction is not None and abs(click.axis @ unit(direction)) < ACROSS:
        axis = format_point(click.axis)
        raise InputError(f"The direction points across the vessel, which runs along {axis} or its opposite here.")
    if settings.model == "schaap2007":
        found = track_as_published(click, direction, progress)
    else:
        progress(0.2, "Following the vessel")
        found = _traced(click, direction, [point for _, point in targets], end is not None, progress)
    if direction is None and end is None and found.points[0, 2] > found.points[-1, 2]:
        found = found.reversed()
    progress(1.0, "Done")
    branches = tuple(
        replace(other, track=replace(other.track, seed=seed, settings=settings.to_dict()))
        for other in found.alternatives
    )
    return replace(found, alternatives=branches, seed=seed, settings=settings.to_dict())


def named(scan: Scan, track: Track) -> Track:
    """A track from anywhere, with its course: the arteries about it are found and named, and it is laid on them."""
    if track.course is not None:
        return track
    search = search_along(scan, track)
    naming = settled_naming(search, lambda naming: _routes_near(naming, track.points))
    return replace(track, course=course_of(naming, track))


def _routes_near(naming: Naming, points: Array) -> list[Route]:
    """Those that hold one of these points."""
    nodes = [nearest_node(naming.graph, point) for point in points[:: 1 + len(points) // SAMPLES_ALONG]]
    return [route for route in naming.routes if np.isin(nodes, route.nodes).any()]


def _traced(click: Click, direction: Array | None, targets: list[Array], has_end: bool, progress: Progress) -> Track:
    search, stops = click.search(), click.with_waypoints(targets, has_end)
    search.start_at(stops[np.lexsort(stops["centre"].T)])  # so that it is the same whichever of them is the seed
    search.grow()
    while len(stops) > 1 and not are_joined(search.graph, stops) and search.grow():
        pass
    naming = settled_naming(search, lambda naming: _routes_near(naming, stops["centre"]))
    progress(0.6, "Naming the vessel")
    for doublings in count():
        nodes, observations, reasons = _path(naming, click, stops, direction, has_end)
        unfinished = [end for end in nodes[[0, -1]] if search.findings.is_unfinished[end]]
        if not (unfinished and StopReason.LENGTH_LIMIT in reasons and search.go_on_from(unfinished, 2**doublings)):
            break
        naming = Naming(search)
    progress(0.7, "Refining the centerline")
    found = search.track_along(observations, reasons)
    found = replace(found, course=course_of(naming, found))
    route = _route_along(naming, nodes)
    return with_alternatives(
        search, found, nodes, click.centre, None if route is None else naming.doubt_at_forks(route, nodes)
    )


def _path(
    naming: Naming, click: Click, stops: Array, direction: Array | None, has_end: bool
) -> tuple[Array, Array, Ends]:
    """The nodes of the vessel from the seed's side on, the observations to refine, and why it ends where it does."""
    search, graph = naming.search, naming.graph
    if len(stops) > 1:
        order, middle = path_through(graph, stops)
        if has_end and order[-1] != len(stops) - 1:
            raise InputError("A via point lies beyond the end point.")
        if direction is not None and (order[0] != 0 or (graph.points[middle[:4][-1]] - click.centre) @ direction < 0):
            raise InputError("The direction leads away from a via or end point. Leave the direction out.")
    else:
        order, middle = [0], _first_step(search, click, direction)
    starts_at_seed = order[0] == 0 and (has_end or direction is not None)
    before, first = (
        (middle[:0], StopReason.SET_BY_USER) if starts_at_seed else _onward(naming, middle[::-1], click.calibre)
    )
    after, last = (
        (middle[:0], StopReason.REACHED_END_POINT)
        if has_end
        else _onward(naming, np.r_[before[::-1], middle], click.calibre)
    )
    nodes = np.r_[before[::-1], middle, after]
    observations = graph.nodes[nodes]
    if starts_at_seed:
        observations = _from(stops[:1], observations)
    return nodes, _from(stops[-1:], observations[::-1])[::-1] if has_end else observations, (first, last)


def _from(stop: Array, observations: Array) -> Array:
    """The observations that lie beyond a given one, after it."""
    way = observations["centre"][:3][-1] - observations["centre"][0]
    is_behind = (observations["centre"][0] - stop["centre"][0]) @ way <= 0
    return np.concatenate([stop, observations[int(is_behind and len(observations) > 1) :]])


def _first_step(search: Search, click: Click, direction: Array | None) -> Array:
    """The edge of the clicked vessel at the seed, as two nodes."""
    graph, node = search.graph, nearest_node(search.graph, click.centre, click.calibre)
    if node < 0:
        raise checks.no_tube_error(search.scan, click.point)
    edges = graph.leaving[node][graph.leaving[node] >= 0]
    edge = edges[np.argmax(abs(graph.headings[edges] @ click.axis))]
    return graph.nodes_of(
        np.array([edge ^ int(graph.headings[edge] @ (click.axis if direction is None else direction) < 0)])
    )


def _route_along(naming: Naming, nodes: Array) -> Route | None:
    """The named artery that holds most of these nodes, if one holds most of them."""
    routes = [naming.from_common(route) if route.family == EXTERNAL else route for route in naming.routes]
    shares = [np.isin(nodes, route.nodes).mean() - 1e-6 * (route.family == EXTERNAL) for route in routes]
    return routes[int(np.argmax(shares))] if routes and max(shares) > 0.5 else None


def _onward(naming: Naming, nodes: Array, calibre: float) -> tuple[Array, StopReason]:
    """The nodes that follow these: to the end of the named artery that they end in, or else by the main way."""
    route = _route_along(naming, nodes[-2:])
    if route is not None:
        before, at = (int(np.flatnonzero(route.nodes == node)[0]) for node in nodes[-2:])
        return (
            (route.nodes[at + 1 :], naming.reasons(route)[1])
            if at > before
            else (route.nodes[:at][::-1], naming.reasons(route)[0])
        )
    onward, reason = naming.search.main_way(nodes, calibre)
    # A vessel without a name stops at one that has a name, or its grade would be that of another.
    is_named = np.isin(onward, np.concatenate([nodes[:0], *(route.nodes for route in naming.routes)]))
    return (onward[: is_named.argmax() + 1], StopReason.JUNCTION) if is_named.any() else (onward, reason)
