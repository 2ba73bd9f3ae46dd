"""More graphs than there are scans: each found graph bent, broken, thinned out and occluded anew."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from bayesvessel.model.arrays import Array
from bayesvessel.model.course import Part
from bayesvessel.tracking.graph import Graph

from .disease import wander
from .surveys import Survey

# Where a clot starts, in what share of the graphs, and its greatest length in mm.
CLOTS = ((Part.BULB, 0.14, 400), (Part.NECK, 0.05, 300), (Part.MIDDLE_CEREBRAL, 0.1, 60), (Part.V1, 0.03, 200))
FLUSH = 0.35  # the share of clots that leave no stump


def spoilt(survey: Survey, random: Generator) -> Survey:
    graph, nodes, sections = survey.graph, survey.graph.nodes.copy(), survey.sections.copy()
    points, open_ends, vessels = graph.points, survey.open_ends.copy(), sections["vessel"][:, 0]
    kept = np.ones(len(nodes), bool)
    if random.random() < 0.25:  # a slab
        kept = (points[:, 2] - random.choice(points[:, 2])) * random.choice([-1, 1]) < random.uniform(10, 60)
        open_ends[graph.tails[~kept[graph.heads]]] = True
    for part, share, longest in CLOTS:
        if random.random() < share and (is_in := sections["part"] == part).any():
            rows = np.flatnonzero(is_in & (vessels == random.choice(vessels[is_in])))
            start = rows[sections["along"][rows, 0].argmin()] if random.random() < FLUSH else random.choice(rows)
            is_clot = _clot(sections, int(start), longest, random)
            nodes["dead_end"][graph.tails[is_clot[graph.heads]]] = random.uniform(0, 1) ** 0.5
            kept &= ~is_clot
    kept &= ~_missed(sections, points, random)
    _bend(nodes, sections, random)
    calibres = random.normal(0, 0.1, vessels.max() + 2)[vessels]
    nodes["radius"] *= np.exp(calibres + 0.07 * wander(points[:, 2] + points[:, 0], 30, random))
    graph, used = Graph(nodes, graph.scores, graph.heads).with_edges(kept[graph.tails.reshape(-1, 2)].all(axis=1))
    return Survey(graph, open_ends[used], survey.is_ct, sections[used])


def _clot(sections: Array, node: int, longest: float, random: Generator) -> Array:
    """From this node on. A carotid mostly fills again at its top."""
    beyond = sections["along"][:, 0] - sections["along"][node, 0]
    is_top = (sections["part"] > Part.CAVERNOUS + random.integers(2)) & (sections["part"][node] < Part.PETROUS)
    return np.asarray(
        (sections["vessel"] == sections["vessel"][node])[:, 0]
        & (beyond >= 0)
        & (beyond < random.uniform(0.2, 1) * longest)
        & ~is_top
    )


def _missed(sections: Array, points: Array, random: Generator) -> Array:
    """The nodes that a search of a worse scan would lack: short stretches, bands of slices, and small branches."""
    parts, vessels, along = sections["part"], sections["vessel"][:, 0], sections["along"][:, 0]
    is_missed = (parts <= Part.VEIN) & (random.random(vessels.max() + 2)[vessels] < random.uniform(-0.6, 0.7))
    named, in_head = np.flatnonzero(parts > Part.AORTA), np.flatnonzero(parts >= Part.BASILAR)
    for node in random.choice(named, random.poisson(len(named) / 400)) if len(named) else ():
        is_missed |= (vessels == vessels[node]) & (abs(along - along[node]) < random.exponential(5))
    for some, share in ((named, 0.2), (in_head, 0.25)):
        if len(some) and random.random() < share:
            level = points[random.choice(some), 2] - random.uniform(0, 6)
            is_missed |= abs(points[:, 2] - level) < random.uniform(1, 4)
    return is_missed


def _bend(nodes: Array, sections: Array, random: Generator) -> None:
    points = nodes["centre"].copy()
    for length in (12.0, 40.0):
        rates, phases = random.normal(0, 1 / length, (3, 4)), random.uniform(0, 7, 4)
        sways = random.normal(0, random.uniform(0, 0.13) * length, (4, 3))
        nodes["centre"] += np.sin(points @ rates + phases) @ sways
        for records in (nodes, sections):
            slopes = np.cos(points @ rates + phases) * (records["tangent"] @ rates)
            records["tangent"] += slopes @ sways
            records["tangent"] /= np.linalg.norm(records["tangent"], axis=1, keepdims=True)
