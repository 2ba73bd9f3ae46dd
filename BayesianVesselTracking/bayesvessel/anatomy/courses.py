"""Laying a track on the named arteries of its graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ..model import polyline
from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, INTERNAL, PARTS_OF, VEIN, Course, Part
from ..model.track import StopReason, Track
from ..tracking.graph import Graph
from ..tracking.paths import NODE_SLACK_MM
from .naming import Naming
from .routes import CAROTID, Route

LEAST_NAMED_MM = 8.0  # of a branch of the fork, for the track to be named after it
REACHES_MM = 3.0  # a track that comes this near a junction has reached it
EXTERNAL_FROM_FORK_MM = (5.0, 45.0)  # where the external carotid is measured for comparison


def course_of(naming: Naming, track: Track) -> Course:
    graph, unnamed = naming.graph, Course(np.zeros(len(track.points), np.uint8))
    if not len(graph.heads):
        return unnamed
    middles = (graph.points[graph.heads] + graph.points[graph.tails]) / 2
    edges = KDTree(middles).query(track.points)[1]
    parts, owners = _parts_along(graph, naming.routes, track)
    lengths = {kind: track.length * np.isin(parts, own).mean() for kind, own in PARTS_OF.items()}
    at_fork = [
        kind for kind in (INTERNAL, EXTERNAL) if lengths[kind] >= LEAST_NAMED_MM and lengths[kind] >= lengths[EXTERNAL]
    ]
    kind = at_fork[0] if at_fork else max(lengths, key=lengths.__getitem__)
    is_anchored = any(
        naming.external_of(route) or route.holds(INTERNAL) for route in naming.routes if route.family == CAROTID
    )
    if not is_anchored and naming.search.is_outshone(track.points[len(track.points) // 2]):
        return Course(np.full_like(unnamed.parts, Part.VEIN), VEIN, probability=1.0)
    if (parts != Part.UNNAMED).mean() < 0.5:
        venous = naming.labels.parts[edges, Part.VEIN].mean()
        return replace(
            unnamed, parts=unnamed.parts + (venous > 0.5), kind=VEIN * bool(venous > 0.5), probability=float(venous)
        )
    rows = np.flatnonzero(np.isin(parts, PARTS_OF[kind]))
    route = naming.routes[int(np.bincount(owners[rows]).argmax())]
    own = _parts_along(naming.graph, [naming.from_common(route) if kind == EXTERNAL else route], track)[0]
    parts = np.where(own == Part.UNNAMED, parts, own)  # at a fork, its branch lies as near
    first, last = (polyline.nearest_index(graph.points[route.nodes], track.points[row]) for row in rows[[0, -1]])
    reasons = naming.reasons(route)

    def reaches(node: int) -> bool:
        return bool(np.linalg.norm(track.points - graph.points[node], axis=1).min() < REACHES_MM)

    # A common carotid that goes on only as the external, or into a stump, is about its internal carotid.
    is_shut = reasons[1] is StopReason.LUMEN_ENDS and reaches(route.nodes[-1])
    if kind == COMMON and is_shut and (route.holds(INTERNAL) or naming.external_of(route)):
        kind = INTERNAL
    if kind == INTERNAL:
        has_origin = route.holds(COMMON)
        origin = route.nodes[route.rows_of(INTERNAL).start if route.holds(INTERNAL) else -1]
    elif kind == EXTERNAL:
        has_origin, origin = any(naming.external_of(one) is route for one in naming.routes), route.nodes[0]
    else:
        has_origin, origin = reasons[0] in (StopReason.JUNCTION, StopReason.JOINED_LARGER_VESSEL), route.nodes[0]
    course = Course(parts, kind, route.side, route.probability, bool(first <= last), has_origin and reaches(origin))
    course = replace(course, is_empty_beyond=is_shut and naming.is_empty_beyond(route))
    return _with_neighbours(naming, course, route) if kind == INTERNAL else course


def _parts_along(graph: Graph, routes: list[Route], track: Track) -> tuple[Array, Array]:
    """For each point, the part that it lies in, and the number of that part's route."""
    count = len(track.points)
    if not routes:
        return np.zeros(count, np.uint8), np.zeros(count, int)
    # Points are taken along each route's edges, so that parts change at the junctions themselves, and across its gaps.
    tables = []
    for number, route in enumerate(routes):
        along = polyline.arc_length(graph.points[route.nodes])
        positions = polyline.even_positions(along[-1], 1.0)
        positions = (positions[1:] + positions[:-1]) / 2
        known = np.c_[graph.points[route.nodes], graph.nodes["radius"][route.nodes]]
        parts = route.parts[np.searchsorted(along, positions).clip(max=len(along) - 1)]
        tables.append(np.c_[polyline.interpolate(positions, along, known), parts, np.full(len(parts), number)])
    points, (radii, parts, numbers) = np.concatenate(tables)[:, :3], np.concatenate(tables)[:, 3:].T
    distances, nearest = KDTree(points).query(track.points)
    return np.where(distances < radii[nearest] + NODE_SLACK_MM, parts[nearest], 0).astype(np.uint8), numbers[
        nearest
    ].astype(int)


def _with_neighbours(naming: Naming, course: Course, route: Route) -> Course:
    external, nodes = naming.external_of(route), naming.graph.nodes
    if external is not None:
        along = polyline.arc_length(nodes["centre"][external.nodes])
        measured = external.nodes[(along > EXTERNAL_FROM_FORK_MM[0]) & (along < EXTERNAL_FROM_FORK_MM[1])]
        course = replace(course, external_diameter=_diameter(nodes[measured]))
    others = (
        other
        for other in naming.routes
        if other.family == CAROTID and route.side and other.side not in ("", route.side)
    )
    if opposite := next(others, None):
        course = replace(course, opposite_diameter=_diameter(nodes[opposite.nodes[opposite.parts == Part.NECK]]))
    return course


def _diameter(nodes: Array) -> float | None:
    return 2 * float(np.median(nodes["radius"])) if len(nodes) else None
