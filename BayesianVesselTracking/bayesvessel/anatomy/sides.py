"""Left and right. Three things speak to it: an artery's own course, where its twin lies, and what feeds it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..model.arrays import Array
from ..model.course import UNPAIRED
from .routes import Route, feeder_of

MOST_FROM_COURSE, MOST_FROM_TWIN = 6.0, 10.0  # log odds
TWIN_MM = 1.5  # so far to the right of its twin is one unit of log odds
ABREAST_MM = 20.0  # twins are compared where they lie this near, seen from the side
SURE_SIDE = 4.0  # log odds: 98%
SAMPLES = 30


def with_sides(routes: list[Route], points: Array) -> list[Route]:
    """The routes, in order of evidence, with a side wherever that is sure."""
    odds = [
        float(np.clip(route.right, -MOST_FROM_COURSE, MOST_FROM_COURSE))
        + _from_twin(route, routes, points)
        + _from_basilar(route, routes, points)
        for route in routes
    ]
    feeders = [feeder_of(route, routes) for route in routes]
    groups = np.array([routes.index(feeder or route) for route, feeder in zip(routes, feeders, strict=True)], int)
    totals = np.bincount(groups, odds)[groups] if routes else []
    return [
        replace(route, side="right" if total > 0 else "left")
        if abs(total) > SURE_SIDE and route.family not in UNPAIRED
        else route
        for route, total in zip(routes, totals, strict=True)
    ]


def _from_basilar(route: Route, routes: list[Route], points: Array) -> float:
    """It feeds both posterior cerebrals, and its tip lies between them."""
    basilar = next((one for one in routes if one.family == "basilar"), None)
    if basilar is None or route.family != "posterior cerebral":
        return 0.0
    lead = np.median(points[route.nodes, 0]) - points[basilar.nodes[-1], 0]
    return float(np.clip(lead / TWIN_MM, -MOST_FROM_TWIN, MOST_FROM_TWIN))


def _from_twin(route: Route, routes: list[Route], points: Array) -> float:
    own = points[route.nodes[:: 1 + len(route.nodes) // SAMPLES]]
    for other in routes:
        if other.family == route.family and other is not route:
            offsets = own[:, None] - points[other.nodes]
            distances = np.linalg.norm(offsets[..., 1:], axis=2)
            abreast = np.flatnonzero(distances.min(axis=1) < ABREAST_MM)
            if len(abreast) > len(own) / 3:
                lead = np.median(offsets[abreast, distances[abreast].argmin(axis=1), 0])
                # A poorly founded twin may be some other vessel on the same side.
                trust = min(3 * other.evidence / route.evidence, 1.0) * other.probability
                return float(trust * np.clip(lead / TWIN_MM, -MOST_FROM_TWIN, MOST_FROM_TWIN))
    return 0.0
