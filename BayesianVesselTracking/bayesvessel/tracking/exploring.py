"""From seeds to the graph of the lumen that can be reached from them, and from a path in it to a track."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..imaging.blending import blend_distances
from ..imaging.directions import RAYS
from ..imaging.levels import levels_near
from ..imaging.network import Network, load_network
from ..imaging.units import is_ct
from ..imaging.voxels import values_at, voxels_of
from ..model.arrays import Array
from ..model.polyline import unit
from ..model.scan import Scan
from ..model.track import StopReason, Track
from .graph import Graph
from .observation import STENCIL, Observer
from .paths import main_ways, walk
from .prior import TWIG_RADIUS_MM, Rules
from .pruning import graph_of
from .refine import refine
from .search import Hypotheses, grow
from .seeding import bright_spots, sure_seeds
from .settings import TrackSettings
from .stops import DARK, LAST_NODES, at_border, stop_reason

STEADY_DRIFT, VARIABLE_DRIFT = 0.012, 0.06  # of the blood's contrast in a step: CT; MRA, whose flow effects vary it
SCOUT_STEPS, SCOUT_MM = 50, 45.0  # enough to leave a plaque behind
VEIN_WEIGHT = 0.3  # the model may take an artery for a vein
FIRST_EFFORT = 1500  # hypotheses: a carotid with its neighbours. Each further effort is three times the last
WHOLE_EFFORT = 16_000  # all the arteries of a head and neck, with their branches
SEED_REMOTENESS = 1.0  # of the last seed of a scan, so that the surest have grown before it is tried
BEYOND_MM = 22.0  # how far past a loose end the vessel is looked for
BEYOND_RADII = 16.0  # or so far past a wide one: a carotid's plaque or streaks can be 4 cm long
WORTH_FOLLOWING = 0.5  # the probability of an artery there. To miss it could make an occlusion of an open one
BLOOD_SPREAD = 0.12  # of its contrast: how the arteries of one CT differ, with noise
FAN_MM, FAN_COSINE = (4.0, 7.0, 11.0), 0.2
ARTERIAL_QUANTILE = 0.6  # of the seeds' brightness: veins are among them, and are mostly dimmer
OUTSHONE = 1.5  # even in a late scan, veins have at most about 1.4 times the arteries' contrast
STAYS_NODES = 12  # over which a vessel must stay narrow to have dwindled
OPEN_DRIFT = 0.25  # while scouting, when the blood is known from one click


def observer_of(scan: Scan, near: Array, network: Network | None = None) -> Observer:
    """With the shipped weights, unless others are being fitted."""
    voxels = voxels_of(scan, blend_distances(scan, near))
    return Observer(network or load_network("observation"), STENCIL, voxels, levels_near(scan, voxels, near))


def rules_of(observer: Observer, settings: TrackSettings, blood: float, vein_weight: float = VEIN_WEIGHT) -> Rules:
    is_steady = observer.levels.is_ct if settings.intensity == "auto" else settings.intensity == "steady"
    drift = STEADY_DRIFT if is_steady else VARIABLE_DRIFT
    bend = math.radians(settings.bend_degrees)
    return Rules(
        settings.patience,
        settings.max_length_mm,
        bend,
        settings.searches - 1,
        blood if is_steady else math.nan,
        drift,
        vein_weight,
    )


def scout(observer: Observer, settings: TrackSettings, seed: Array) -> Array:
    """The sure observations within a short way of one, taken with an open mind about its blood."""
    found = Hypotheses.with_room(SCOUT_STEPS)
    found.add_seeds(seed)
    rules = rules_of(observer, settings, math.nan, 1.0)._replace(max_length=SCOUT_MM, blood_drift=OPEN_DRIFT)
    grow(observer, rules, found, SCOUT_STEPS)
    states = found.states[: found.counts[0]]
    return found.seen[: len(states)][(states["score"] > 0) & (states["loss"] == 0)]


@dataclass(frozen=True, eq=False)
class Findings:
    """The graph as it stands, with the hypothesis that each node is."""

    graph: Graph
    states: Array
    is_unfinished: Array  # for each node, whether the search has yet to go on from it

    @cached_property
    def onward(self) -> Array:
        """For each edge, the main way on."""
        return main_ways(self.graph, self.graph.nodes["radius"][self.graph.heads], self.graph.lengths)[0]


class Search:
    """It grows only as far as it is asked to."""

    def __init__(
        self, scan: Scan, observer: Observer, settings: TrackSettings, blood: float, vein_weight: float = VEIN_WEIGHT
    ) -> None:
        self.scan, self.observer, self.settings, self.blood = scan, observer, settings, blood
        self._rules = rules_of(observer, settings, blood, vein_weight)
        self._found = Hypotheses.with_room(settings.most_hypotheses)

    @classmethod
    def of_whole(cls, scan: Scan, settings: TrackSettings, network: Network | None = None) -> Search:
        """Grown from all the seeds that the scan offers."""
        points, axes, radii, brightness = bright_spots(scan, is_ct(scan))
        seeds = points[:0]
        if len(points):
            observer = observer_of(scan, points, network)
            seeds = sure_seeds(observer, points, axes, radii, brightness)
        if not len(seeds):
            raise InputError(
                "The scan shows no contrast-filled artery. It may be without contrast, or not of the head or neck."
            )
        best = seeds[: len(seeds) // 3 + 1]
        blood = float(
            np.quantile(best["blood"], ARTERIAL_QUANTILE, weights=best["blood_error"] ** -2, method="inverted_cdf")
        )
        if observer.levels.is_ct:
            seeds = sure_seeds(observer, seeds["centre"], seeds["tangent"], seeds["radius"], blood)
        search = cls(scan, observer, settings, blood)
        search.start_at(seeds, spread=True)
        search.grow(WHOLE_EFFORT)
        return search

    def start_at(self, seeds: Array, spread: bool = False) -> None:
        """All at once; or `spread`, so that later ones are tried only if the first have not reached them."""
        self._found.add_seeds(seeds, np.linspace(0, SEED_REMOTENESS * spread, len(seeds)))

    def grow(self, more: int | None = None) -> bool:
        """By so many hypotheses, or else by twice as many as it has. False if it could not grow."""
        before = int(self._found.counts[0])
        grow(self.observer, self._rules, self._found, before + (more or max(2 * before, FIRST_EFFORT)))
        self.__dict__.pop("findings", None)
        return bool(self._found.counts[0] > before)

    def go_on_from(self, ends: list[int], efforts: int) -> bool:
        """Grow, from about these nodes first. False if it could not."""
        for point in self.graph.points[ends]:
            self._found.hurry(point, BEYOND_MM)
        return self.grow(efforts * FIRST_EFFORT)

    def look_beyond(self, ends: list[Array]) -> bool:
        """Seek the vessel again past the ends of these paths of nodes. False if nothing new is there."""
        lengths = self.findings.states["length"]
        ends = [path for path in ends if lengths[path[-1]] < self.settings.max_length_mm]
        for path in ends:
            nodes = self.graph.nodes[path]
            tip, last = nodes[-1], nodes["centre"][-1] - nodes["centre"][-LAST_NODES:][0]
            reach = max(BEYOND_MM, min(BEYOND_RADII * np.median(nodes["radius"][-2 * STAYS_NODES :]), 2 * BEYOND_MM))
            near = self.scan.crop_around(tip["centre"] + unit(last) * reach / 4, reach)
            spots = bright_spots(near, self.observer.levels.is_ct)
            # In a canal or a sinus no dark tissue rings an artery, so the model also looks straight ahead.
            ways = np.tile(RAYS[RAYS @ unit(last) > FAN_COSINE], (len(FAN_MM), 1))
            fan = tip["centre"] + ways * np.repeat(FAN_MM, len(ways) // len(FAN_MM))[:, None]
            sizes = np.full(len(fan), np.median(nodes["radius"][-LAST_NODES:]))
            points, axes, radii, brightness = map(
                np.concatenate, zip(spots, (fan, ways, sizes, 0 * sizes + tip["blood"]), strict=True)
            )
            blood = self.blood if self.observer.levels.is_ct else brightness
            seeds = sure_seeds(self.observer, points, axes, radii, blood, WORTH_FOLLOWING)
            seeds = seeds[self.excess_at(seeds["centre"]) < 2 * BLOOD_SPREAD]
            beyond = lengths[path[-1]] + np.linalg.norm(seeds["centre"] - tip["centre"], axis=1)
            self._found.add_seeds(seeds, lengths=beyond)
            self._found.hurry(nodes["centre"][-1], BEYOND_MM)
        return bool(ends) and self.grow(FIRST_EFFORT)

    @cached_property
    def findings(self) -> Findings:
        graph, numbers = graph_of(self._found)
        proposals = self._found.proposals[: self._found.counts[1]]
        states, waiting = self._found.states[: self._found.counts[0]], np.zeros(self._found.counts[0], bool)
        waiting[proposals["parent"][(proposals["is_waiting"] == 1) & (proposals["parent"] >= 0)]] = True
        in_graph = np.isin(np.arange(len(states)), numbers)
        while len(rising := np.flatnonzero(waiting & ~in_graph & (states["parent"] >= 0))):  # a weak tip was pruned
            waiting[rising], waiting[states["parent"][rising]] = False, True
        return Findings(graph, states[numbers], waiting[numbers])

    @property
    def graph(self) -> Graph:
        return self.findings.graph

    def open_ends(self) -> Array:
        """For each node, whether what lies beyond it is unknown."""
        leaves, unknown = np.flatnonzero(self.graph.degrees == 1), self.findings.is_unfinished.copy()
        unknown[leaves] |= at_border(self.scan, self.observer, self.graph.nodes[leaves])
        return unknown

    def reason_at(self, nodes: Array) -> StopReason:
        """Why the graph ends at the last of these nodes."""
        if (
            self.findings.states["length"][nodes[-1]] > self.settings.max_length_mm
            or self.findings.is_unfinished[nodes[-1]]
        ):
            return StopReason.LENGTH_LIMIT
        return (
            stop_reason(self.scan, self.observer, self.graph.nodes[nodes])
            if self.graph.degrees[nodes[-1]] == 1
            else StopReason.LOST
        )

    def reason_at_leaf(self, leaf: int) -> StopReason:
        edges = walk(self.graph, self.findings.onward, self.graph.leaving[leaf, 0], BEYOND_MM)
        return self.reason_at(self.graph.nodes_of(edges[:LAST_NODES])[::-1])

    def main_way(self, path: Array, calibre: float) -> tuple[Array, StopReason]:
        """The nodes that follow these, while the vessel neither dwindles nor joins a much larger one."""
        graph, onward = self.graph, self.findings.onward
        edge = next(edge for edge in graph.leaving[path[-2]] if graph.heads[edge] == path[-1])
        nodes = graph.heads[walk(graph, onward, onward[edge], taken=path)] if onward[edge] >= 0 else path[:0]
        radii = graph.nodes["radius"][nodes]
        so_far = np.maximum.accumulate(np.r_[np.full(STAYS_NODES // 2, calibre), radii])[: len(radii)]
        if (is_wide := radii > self.settings.widest * so_far).any():
            widening = int(is_wide.argmax())
            kept = np.flatnonzero(radii[:widening] < np.sqrt(self.settings.widest) * so_far[:widening])
            return nodes[: kept.max(initial=-1) + 1], StopReason.JOINED_LARGER_VESSEL
        # A stenosis is narrow too, but the vessel is wide again soon after it.
        widest_ahead = np.maximum.accumulate(radii[::-1])[::-1][:-STAYS_NODES]
        if len(dwindled := np.flatnonzero(widest_ahead < self.settings.narrowest * calibre)):
            return nodes[: dwindled[0]], StopReason.TOO_SMALL
        return nodes, self.reason_at(np.r_[path, nodes])

    def is_outshone(self, point: Array) -> bool:
        """Whether an artery near this point is far brighter than the vessel that was clicked, which is then a vein."""
        if not self.observer.levels.is_ct:
            return False
        seeds = sure_seeds(self.observer, *bright_spots(self.scan.crop_around(point, BEYOND_MM), True))
        seeds, tissue = seeds[seeds["radius"] > TWIG_RADIUS_MM], self.observer.levels.tissue
        return bool(np.count_nonzero(seeds["blood"] - tissue > OUTSHONE * (self.blood - tissue)) >= STAYS_NODES // 3)

    def excess_at(self, points: Array) -> Array:
        """On CT, by what share of their contrast these points outshine the arteries. The model allows for a poor guess
        at the blood, so it takes a rod of bone for a bright artery."""
        levels = self.observer.levels
        excess = (values_at(self.observer.voxels, points) - self.blood) / (self.blood - levels.tissue)
        return np.asarray(np.maximum(excess, 0) * levels.is_ct)

    def is_dark_along(self, start: Array, line: Array) -> bool:
        """Whether the scan holds this line, and shows soft tissue along most of it."""
        points, tissue = start + np.outer(np.linspace(0, 1, STAYS_NODES), line), self.observer.levels.tissue
        is_soft = abs(values_at(self.observer.voxels, points) - tissue) < DARK * (self.blood - tissue)
        return bool(self.scan.contains(points).all() and is_soft.mean() > 0.5)

    def track_along(self, nodes: Array, reasons: tuple[StopReason, StopReason]) -> Track:
        """Through these observations."""
        return Track(*refine(self.observer, nodes), reasons)
