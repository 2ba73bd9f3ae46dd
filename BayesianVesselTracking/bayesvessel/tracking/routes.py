"""Tracks from a search: both ways from a seed, one way, or through given points."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..imaging.voxels import Voxels
from ..model.arrays import Array, format_point
from ..model.polyline import nearest_index, unit
from ..model.scan import Scan
from ..model.track import Alternative, StopReason, Track, join
from ..progress import Progress
from .hypotheses import GROWN
from .proposals import Rules
from .refine import refine
from .search import grow
from .section import Look
from .seed import Start
from .settings import TrackSettings
from .stops import stop_reason
from .tree import Tree
from .waypoints import chain, free_root

MOST_ALTERNATIVES = 4


@dataclass(frozen=True)
class Router:
    scan: Scan
    voxels: Voxels
    look: Look
    settings: TrackSettings
    progress: Progress

    def both_ways(self, start: Start) -> Track:
        tree, (down, up) = self._best_of_searches([start.root(-1), start.root(1)])
        return self._track(tree, down, up[:1], up)

    def one_way(self, start: Start, direction: Array) -> Track:
        if abs(start.axis @ unit(direction)) < 0.05:
            axis = format_point(start.axis)
            raise InputError(f"The direction points across the vessel, which runs along {axis} or its opposite here.")
        tree, (path,) = self._best_of_searches([start.root(1 if start.axis @ direction >= 0 else -1)])
        return self._track(tree, StopReason.SET_BY_USER, path[:1], path)

    def through(self, starts: list[Start], closed: dict[int, StopReason]) -> Track:
        """The path through all starts. It goes on past the outer two, unless they are among the `closed`."""
        for attempt in range(self.settings.searches):
            tree = self._search([start.root(sign) for start in starts for sign in (-1, 1)], attempt)
            try:
                order, middle = chain(tree, starts)
                break
            except InputError:
                if attempt == self.settings.searches - 1:
                    raise
        if order.index(0) > order.index(len(starts) - 1):
            order, middle = order[::-1], middle[::-1]
        first, last = (
            closed.get(point) or tree.onward(free_root(tree, point, path))
            for point, path in ((order[0], middle), (order[-1], middle[::-1]))
        )
        return self._track(tree, first, middle, last)

    def _best_of_searches(self, roots: list[Array]) -> tuple[Tree, list[list[int]]]:
        """The likeliest path from each root. In a hard stretch luck plays a part, so the search is then repeated."""
        trees = []
        for attempt in range(self.settings.searches):
            tree = self._search(roots, attempt)
            trees.append(tree)
            if all(self._was_easy(tree, tree.onward(root)) for root in range(len(roots))):
                break
        tree, firsts = Tree.merged(trees)
        paths = [[tree.onward(first + root) for first in firsts] for root in range(len(roots))]
        best = [max(rivals, key=tree.evidence) for rivals in paths]
        return tree, [best[0], *(tree.short_of(best[0], path) for path in best[1:])]

    def _was_easy(self, tree: Tree, path: list[int]) -> bool:
        nodes = tree.nodes[path]
        dwindled = nodes["free"][-12:].mean() > 0.75 and np.median(nodes["radius"][-24:]) < 0.75 * self.look.calibre
        clear_end = nodes["fate"][-1] != GROWN or dwindled
        main_branch = np.median(nodes["radius"]) > 0.65 * self.look.calibre
        return bool(nodes["debt"].max() < 1.5 and clear_end and main_branch)

    def _search(self, roots: list[Array], attempt: int) -> Tree:
        self.progress(0.2 + 0.5 * attempt / self.settings.searches, "Following the vessel")
        settings = self.settings
        look = self.look._replace(blur=self.look.blur * (1.0, 0.9, 1.1)[attempt % 3])
        narrowest = max(settings.narrowest * look.calibre, 1.2 * look.blur)
        bend = math.radians(settings.bend_degrees)
        rules = Rules(settings.patience, settings.max_length_mm, bend, narrowest, settings.widest, float(attempt))
        return Tree(grow(self.voxels, look, rules, np.array(roots), settings.most_hypotheses), look.calibre)

    def _track(
        self, tree: Tree, first: list[int] | StopReason, middle: list[int], last: list[int] | StopReason
    ) -> Track:
        """Each end is a path that leads outward from `middle`, or the reason why none does."""
        self.progress(0.7, "Refining the centerline")
        head, tail = (end[1:] if isinstance(end, list) else [] for end in (first, last))
        reasons = (self._reason(tree, first), self._reason(tree, last))
        track = self._refined(tree, head[::-1] + middle + tail, reasons)
        forks = [(*fork, end) for end in (first, last) if isinstance(end, list) for fork in tree.forks(end)]
        # The fork nearest the seed matters most: all that follows depends on it.
        forks.sort(key=lambda fork: -fork[2] * math.exp(-fork[0] / 60))
        alternatives = []
        for at, branch, odds, end in forks[:MOST_ALTERNATIVES]:
            outward = track if end is last else track.reversed()
            other = self._refined(tree, end[max(at - 8, 0) : at + 1] + branch, (reasons[0], self._reason(tree, branch)))
            junction = tree.points[end[max(at - 3, 0)]]
            leaves = nearest_index(outward.points, junction)
            whole = join(outward, leaves + 1, other, nearest_index(other.points, outward.points[leaves]) + 1)
            whole = whole if end is last else whole.reversed()
            alternatives.append(Alternative(outward.points[leaves], odds / (1 + odds), whole))
        return replace(track, alternatives=tuple(sorted(alternatives, key=lambda other: -other.probability)))

    def _reason(self, tree: Tree, end: list[int] | StopReason) -> StopReason:
        return stop_reason(self.scan, self.voxels, self.look, tree.nodes[end]) if isinstance(end, list) else end

    def _refined(self, tree: Tree, path: list[int], reasons: tuple[StopReason, StopReason]) -> Track:
        nodes, points = tree.nodes[path], tree.points[path]
        if np.ptp(points, axis=0).max() < self.look.blur:
            raise NoTubeError
        return Track(
            *refine(self.voxels, self.look, points, np.c_[nodes["radius"], nodes["lumen"], nodes["debt"]]), reasons
        )


class NoTubeError(Exception):
    """No hypothesis got anywhere."""
