"""Whether an artery starts where it should. The labels look along vessels; this looks across the gaps between them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ..model.arrays import Array
from ..model.course import COMMON, EXTERNAL, VERTEBRAL, Part
from ..tracking.graph import Graph
from ..tracking.pruning import ONE_WIDTH
from .routes import CAROTID, Route

FORK, TERMINUS, CONFLUENCE, BASILAR_TIP, CHEST = "fork", "terminus", "confluence", "basilar tip", "chest"
# In the order of flow: the landmarks near which each family starts, and within about how many mm. These are the
# distances in `phantom/courses.py`, with room for a lost or absent first segment.
STARTS_NEAR: dict[str, dict[str, float]] = {
    CAROTID: {},
    VERTEBRAL: {},
    "brachiocephalic": {CHEST: 30},
    "subclavian": {CHEST: 35},
    EXTERNAL: {FORK: 7},
    "basilar": {CONFLUENCE: 10, TERMINUS: 30},
    "middle cerebral": {TERMINUS: 9, BASILAR_TIP: 16},
    "anterior cerebral": {TERMINUS: 9, BASILAR_TIP: 14},
    "posterior cerebral": {BASILAR_TIP: 8, TERMINUS: 13},
}
# Radii that a stretch of each does not exceed, with room for ectasia. The labels know nothing of vessels far wider.
WIDEST_MM = {CAROTID: 6.0, VERTEBRAL: 3.8, "brachiocephalic": 11.0, "subclavian": 8.0, EXTERNAL: 3.5, "basilar": 4.5}
WIDEST_CEREBRAL_MM = 2.2
ANTERIOR = ("middle cerebral", "anterior cerebral")  # near the basilar's tip, but never at it
IN_PLACE, OUT_OF_PLACE = 2.0, -8.0  # log odds, for starting at its landmark, and far from it
AMPLE_EVIDENCE = 90.0  # 30 mm of sure artery: one with no landmark to check it by needs this much to be believed
RIVAL_SHARE = 0.15  # and this share of the evidence of the best of its kind
LANDMARK_FROM = 0.6  # the probability that an artery needs before others are judged by it
FORK_MM = 8.0  # branches that start this near are of one fork
SUREST = 0.99  # labels alone are never surer


def placed(routes: list[Route], graph: Graph, open_ends: Array) -> list[Route]:
    """The routes with their probability and evidence weighed by where they start, the best founded first."""
    landmarks: dict[str, list[Array]] = {}
    judged, points, degrees = [], graph.points, graph.degrees
    for family, reaches in STARTS_NEAR.items():
        own = [route for route in routes if route.family == family]
        for route in own:
            start = points[route.nodes[0]]
            misses = [
                np.linalg.norm(start - at) / reach for name, reach in reaches.items() for at in landmarks.get(name, [])
            ]
            tips = [np.linalg.norm(start - at) for at in landmarks.get(BASILAR_TIP, [])]
            if family in ANTERIOR and min(tips, default=np.inf) < STARTS_NEAR["posterior cerebral"][BASILAR_TIP]:
                odds = OUT_OF_PLACE
            elif misses:
                odds = max(IN_PLACE - min(misses) ** 2 / 2, OUT_OF_PLACE)
            elif family == CAROTID and any(
                other.family == EXTERNAL and other.nodes[0] in route.nodes for other in routes
            ):
                odds = IN_PLACE
            else:
                odds = 2 * min(float(np.log(route.evidence / AMPLE_EVIDENCE)), 0.0)
                is_adrift = bool(reaches) and (not open_ends[route.nodes[0]] if landmarks else family != "basilar")
                # A plain stretch of neck could be any upright vessel, the jugular vein above all.
                is_plain = (
                    family == CAROTID and len(set(route.parts)) == 1 and (degrees[route.nodes[[0, -1]]] == 1).all()
                )
                odds += OUT_OF_PLACE / 2 * (is_adrift or is_plain)
            odds += OUT_OF_PLACE * (
                np.median(graph.nodes["radius"][route.nodes]) > WIDEST_MM.get(family, WIDEST_CEREBRAL_MM)
            )
            probability = float(expit(logit(np.clip(route.probability, 1 - SUREST, SUREST)) + odds))
            judged.append(replace(route, probability=probability, evidence=route.evidence * float(expit(odds + 1))))
            if probability > LANDMARK_FROM and route.evidence > RIVAL_SHARE * own[0].evidence:
                for name, node in _landmarks_of(route).items():
                    landmarks.setdefault(name, []).append(points[node])
    return sorted(judged, key=lambda route: -route.evidence)


def without_doubtful(routes: list[Route], graph: Graph) -> list[Route]:
    """Less the names that their neighbours do not bear out."""
    carotids = [route for route in routes if route.family == CAROTID]

    def starts_at_end(route: Route, carotid: Route) -> bool:
        return bool(np.linalg.norm(np.subtract(*graph.points[[route.nodes[0], carotid.nodes[-1]]])) < FORK_MM)

    # The brain's arteries look alike, so one that no carotid feeds needs much evidence of its own.
    doubtful = [
        route
        for route in routes
        if route.family in ANTERIOR
        and route.evidence < AMPLE_EVIDENCE
        and not any(route.right * one.right > 0 and starts_at_end(route, one) for one in carotids)
    ]
    # Of two like branches at the end of a common carotid, one is the internal.
    for carotid in (route for route in carotids if route.parts[-1] <= Part.BULB):
        branches = [route for route in routes if route.family == EXTERNAL and starts_at_end(route, carotid)]
        widths = sorted(np.median(graph.nodes["radius"][route.nodes]) for route in branches)
        if len(widths) > 1 and widths[-2] > ONE_WIDTH * widths[-1]:
            doubtful += branches
    return [route for route in routes if route not in doubtful]


def _landmarks_of(route: Route) -> dict[str, int]:
    first, last = route.parts[[0, -1]]
    found = {
        CHEST: route.nodes[0] if first in (Part.COMMON_CAROTID, Part.V1, Part.BRACHIOCEPHALIC) else None,
        FORK: route.nodes[route.rows_of(COMMON)][-1]
        if first == Part.COMMON_CAROTID
        else route.nodes[0]
        if first == Part.BULB
        else None,
        TERMINUS: route.nodes[-1] if last in (Part.CAVERNOUS, Part.SUPRACLINOID) else None,
        CONFLUENCE: route.nodes[-1] if last == Part.V4 else None,
        BASILAR_TIP: route.nodes[-1] if last == Part.BASILAR else None,
    }
    return {name: int(node) for name, node in found.items() if node is not None}
