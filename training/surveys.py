"""Graphs that the search itself finds in simulated scans, each edge with the artery that it truly follows."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from bayesvessel.errors import InputError
from bayesvessel.imaging.network import Network
from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import Part
from bayesvessel.phantom.painting import random_texture
from bayesvessel.tracking.clicks import examine_click
from bayesvessel.tracking.exploring import FIRST_EFFORT, Search
from bayesvessel.tracking.graph import Graph
from bayesvessel.tracking.observation import OBSERVATION
from bayesvessel.tracking.settings import TrackSettings

from .coverage import wide_scene
from .disease import Tube
from .scanner import acquire
from .scenes import Scene

CLICKS = 3  # in each scan
SETTINGS = TrackSettings(most_hypotheses=7000)
NODE = np.dtype([(name, np.float32, OBSERVATION[name].shape) for name in OBSERVATION.names or ()])
# A true section. It has a place on its own vessel, and by way of each end on the vessel that it meets there.
SECTION = np.dtype(
    [
        *((name, np.float32, 3) for name in ("centre", "tangent", "along", "detour")),
        ("vessel", np.int16, 3),
        *((name, np.float32) for name in ("radius", "healthy", "side")),
        ("part", np.int8),
    ]
)


class Survey(NamedTuple):
    graph: Graph
    open_ends: Array
    is_ct: bool
    sections: Array  # for each node, the one that it lies in. The vessel of one that lies in none is -1


def surveys_of(seed: int, people: range, network: Network | None = None) -> list[Survey]:
    texture, surveys = random_texture(np.random.default_rng([seed, people.start, 2])), []
    for person in people:
        random = np.random.default_rng([seed, person, 2])
        scene = wide_scene(random, texture)
        scan, sections = acquire(scene, random).scan, _sections_of(scene)
        searches = []
        with suppress(InputError):
            searches.append(Search.of_whole(scan, SETTINGS, network))
        for point in _clicks(sections[scan.contains(sections["centre"])], random):
            with suppress(InputError):
                click = examine_click(scan, point, SETTINGS, network)
                searches.append(search := click.search())
                search.start_at(click.vessel)
                search.grow(round(FIRST_EFFORT * np.exp(random.uniform(-1.2, 0.8))))
        tree = KDTree(sections["centre"])
        for search in searches:
            if len((graph := search.graph).heads):
                nodes = graph.nodes.astype(NODE)
                held = _holding(sections, tree, nodes)
                surveys.append(Survey(Graph(nodes, graph.scores, graph.heads), search.open_ends(), scene.is_ct, held))
    return surveys


def _sections_of(scene: Scene) -> Array:
    numbers: dict[Tube | None, int] = {tube: number for number, tube in enumerate(scene.tubes)}
    tables = []
    for tube in scene.tubes:
        table = np.zeros(len(tube.course), SECTION)
        table["centre"], table["tangent"], table["radius"] = tube.centres, tube.axes[:, 2], tube.radii
        table["healthy"], table["side"], table["part"] = tube.healthy, tube.side, tube.parts
        table["vessel"], table["along"][:, 0] = (numbers[tube], -1, -1), tube.along
        for place, (other, end) in enumerate(((tube.parent, 0), (tube.outlet, -1)), 1):
            if other is not None:
                row = polyline.nearest_index(other.course, tube.course[end])
                table["vessel"][:, place], table["along"][:, place] = numbers[other], other.along[row]
                table["detour"][:, place] = abs(tube.along - tube.along[end])
        tables.append(table[::2])
    return np.concatenate(tables)


def _clicks(sections: Array, random: Generator) -> Array:
    """Most people click in a carotid, and some in a vein by mistake."""
    sections = sections[sections["radius"] > 0.7]
    parts = sections["part"]
    kinds = np.select([parts == Part.UNNAMED, parts == Part.VEIN, abs(parts - Part.BULB) <= 1], [0, 1, 2], 3)
    weights = sections["radius"].clip(max=3) ** np.where(kinds < 2, 3, 0)
    weights = weights * np.array([0.08, 0.17, 0.4, 0.35])[kinds] / np.bincount(kinds, weights)[kinds]
    chosen = random.choice(len(parts), CLICKS, p=weights / weights.sum()) if len(parts) else np.zeros(0, int)
    return np.asarray(sections["centre"][chosen] + random.normal(0, 0.3, (len(chosen), 3)))


def _holding(sections: Array, tree: KDTree, nodes: Array) -> Array:
    distances, rows = tree.query(nodes["centre"], range(1, min(24, len(sections)) + 1))
    near = sections[rows]
    in_line = abs((near["tangent"] * nodes["tangent"][:, None]).sum(axis=2))
    unlike = abs(np.log((nodes["radius"][:, None] + 0.3) / (near["radius"] + 0.3)))
    misfits = distances / (near["healthy"] + 0.7) + 0.6 * unlike + 0.7 * (1 - in_line)
    misfits[distances > near["healthy"] + 1] = np.inf
    held = near[np.arange(len(nodes)), misfits.argmin(axis=1)]
    is_lost = misfits.min(axis=1) > 1.6
    held["vessel"][is_lost], held["part"][is_lost], held["side"][is_lost] = -1, Part.UNNAMED, 0
    return np.asarray(held)


def edge_truth(graph: Graph, sections: Array) -> tuple[Array, Array, Array]:
    """For each edge: its part, whether it runs downstream, and its side. One that cuts across has no name."""
    tails, heads = sections[graph.tails], sections[graph.heads]
    is_same = (tails["vessel"][:, :, None] == heads["vessel"][:, None]) & (tails["vessel"][:, :, None] >= 0)
    ways = abs(tails["along"][:, :, None] - heads["along"][:, None]) + tails["detour"][:, :, None]
    ways = np.where(is_same, ways + heads["detour"][:, None], np.inf).min(axis=(1, 2))
    is_within = is_same[:, 0, 0]
    widths = np.maximum(tails["healthy"], heads["healthy"])
    follows = ways < 1.6 * graph.lengths + 2 + np.where(is_within, 1, 4) * widths
    follows &= ~is_within | (ways > 0.35 * graph.lengths - 1)
    # Between two vessels an edge belongs to the branch, which is the one that is nearer to its own end.
    to_end = [np.where(each["vessel"][:, 1:] == other["vessel"][:, :1], each["detour"][:, 1:], np.inf).min(axis=1)
              for each, other in ((tails, heads), (heads, tails))]  # fmt: skip
    is_tail = np.where(to_end[0] == to_end[1], graph.tails < graph.heads, to_end[0] < to_end[1])
    own = np.where(is_tail, tails, heads)
    is_venous = (tails["part"] == Part.VEIN) & (heads["part"] == Part.VEIN)
    parts = np.where(follows, own["part"], np.where(is_venous, Part.VEIN, Part.UNNAMED))
    return parts, (own["tangent"] * graph.headings).sum(axis=1) > 0, own["side"] * follows
