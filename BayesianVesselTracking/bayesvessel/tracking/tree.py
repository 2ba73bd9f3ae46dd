"""Choosing paths through the tree of hypotheses."""

from __future__ import annotations

import math

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, blend, dot, row, unit
from ..model.arrays import Array
from ..model.polyline import unit as unit_rows
from .hypotheses import AT_EDGE, AT_LIMIT, GROWN, TOO_WIDE, heading, headings_of, position, positions_of

HORIZON = 45.0  # calibres; what lies farther on counts less, so that length alone does not win a fork
MEMORY = 15.0  # calibres over which a path's course is taken
LEAST_CREDIT = 0.1  # the odds of still being in the same vessel, below which a path is cut
TWIG_RADIUS_MM, TWIG_LENGTH_MM = 1.4, 13.0
LEAST_BRANCH = 5.0  # log odds that a branch must gather to be worth offering
# Columns of the outlook from a node along its best continuation. The first three are where that leads.
EVIDENCE, APPEAL, CLAIM, BEST_CLAIM, ROUGHNESS = 3, 4, 5, 6, 7
# Columns of a node's history. The first three are its course.
PINCH_START, CREDIT = 3, 4


@inlined
def _put(table: Array, index: int, vector: Vector) -> None:
    table[index, 0], table[index, 1], table[index, 2] = vector


@kernel
def _look_back(nodes: Array, calibre: float, history: Array) -> None:
    """Each node's course, and how far to credit what lies beyond it.

    A vessel that widens again after a long narrow stretch is the same one if it has kept its course, as past
    a stenosis. If it has veered off, the stretch was more likely a communicating channel into another.
    Small branches lie close together, so among them any hard stretch may be a hop from one to the next.
    """
    for index in range(len(nodes)):
        node = nodes[index]
        history[index, PINCH_START], history[index, CREDIT] = index, 1.0
        if node.parent < 0:
            continue
        step = along(position(node), position(nodes[node.parent]), -1.0)
        fading = math.exp(-math.sqrt(dot(step, step)) / (MEMORY * calibre))
        _put(history, index, along(step, row(history, node.parent), fading))
        start = int(history[node.parent, PINCH_START])
        crossing = along(position(node), position(nodes[start]), -1.0)
        veer = max(0.7 - dot(unit(crossing), unit(row(history, start))), 0.0)
        excess = max(math.sqrt(dot(crossing, crossing)) / calibre - 3.5, 0.0)
        if node.radius < (0.7 if start == node.parent else 0.85) * min(nodes[start].calibre, calibre):
            history[index, PINCH_START] = start
            in_small_branch = node.radius < 0.6 * calibre and node.free > 0.7 and excess > 1.5
            if in_small_branch and (veer > 0 or node.length - nodes[start].length > 12 * calibre):
                history[index, CREDIT] = math.exp(-1.2 * max(0.1 - node.gain, 0.0))
        else:
            history[index, CREDIT] = math.exp(-veer * excess)


@kernel
def _look_ahead(nodes: Array, calibre: float, history: Array, outlook: Array, best_child: Array) -> None:
    """A path goes on while evidence lies ahead. At a fork it takes the widest, surest way that does not turn back."""
    for index in range(len(nodes) - 1, -1, -1):
        node, ahead = nodes[index], outlook[index]
        if node.fate < GROWN:
            continue
        flow = min(node.radius / calibre, 1.2) ** 2.7
        if node.fate in (AT_EDGE, AT_LIMIT, TOO_WIDE) and node.debt < 3:  # the vessel goes on, though we do not
            beyond = HORIZON * min(flow, 1.0) / (1 + node.debt)
            ahead[EVIDENCE], ahead[APPEAL] = beyond, beyond * flow
            _put(outlook, index, blend(heading(node), beyond * calibre, heading(node), 0.0))
        gain = node.gain
        if gain < 0 and node.parent >= 0:
            # A poor view among bone and veins is forgiven more than a break in a wall that was plain to see.
            gain *= 0.35 + 0.6 * nodes[node.parent].free ** 2 - 0.15 * gain
        ahead[EVIDENCE] += gain
        ahead[APPEAL] += max(node.gain, 0.0) * flow
        if node.parent < 0:
            continue
        step = along(position(node), position(nodes[node.parent]), -1.0)
        fading, loss = math.exp(-math.sqrt(dot(step, step)) / (HORIZON * calibre)), max(0.31 - node.gain, 0.0)
        fading *= history[index, CREDIT]
        destination = along(step, row(outlook, index), fading)
        reversal = min(max(-dot(destination, row(history, node.parent)) / (120 * calibre**2), 0.0), 1.0)
        # An artery may turn back on itself, but one that seems to do so in a hard stretch has been swapped for another.
        unswapped = math.exp(-1.5 * loss * reversal)
        history[index, CREDIT] *= unswapped
        evidence = (ahead[EVIDENCE] - gain) * fading * unswapped + gain
        appeal = ahead[APPEAL] * fading * math.exp(-0.096 * loss * (1 - node.free))
        roughness = loss + 0.92 * ahead[ROUGHNESS]  # an arch turns back smoothly; a turn into a sibling does not
        ahead[CLAIM] = (
            appeal * math.exp(-3.5 * reversal * min(0.15 + roughness, 1.0)) * min(max(evidence / 8, 0.0), 1.0)
        )
        before = outlook[node.parent]
        if ahead[CLAIM] > before[BEST_CLAIM]:
            before[EVIDENCE], before[APPEAL], before[BEST_CLAIM] = evidence, appeal, ahead[CLAIM]
            before[ROUGHNESS] = roughness
            _put(outlook, node.parent, destination)
            best_child[node.parent] = index


class Tree:
    def __init__(self, nodes: Array, calibre: float) -> None:
        self.nodes, self.calibre, self.points = nodes, calibre, positions_of(nodes)
        self.outlook, self.best_child = np.zeros((len(nodes), 8)), np.full(len(nodes), -1, np.int64)
        self.history = np.zeros((len(nodes), 5))
        _look_back(nodes, calibre, self.history)
        _look_ahead(nodes, calibre, self.history, self.outlook, self.best_child)

    @classmethod
    def merged(cls, trees: list[Tree]) -> tuple[Tree, list[int]]:
        """All their nodes in one table, and where each tree's begin."""
        firsts = np.cumsum([0] + [len(tree.nodes) for tree in trees[:-1]]).tolist()
        if len(trees) == 1:
            return trees[0], firsts
        nodes = np.concatenate([tree.nodes for tree in trees])
        for first, tree in zip(firsts, trees, strict=True):
            nodes["parent"][first : first + len(tree.nodes)] += first * (tree.nodes["parent"] >= 0)
        return cls(nodes, trees[0].calibre), firsts

    def evidence(self, path: list[int]) -> float:
        gains = self.nodes["gain"][path] * np.minimum(self.nodes["radius"][path] / self.calibre, 1.0) ** 2
        return float(np.where(gains > 0, gains * np.cumprod(self.history[path, CREDIT]), gains / 2).sum())

    def onward(self, index: int) -> list[int]:
        """The best path from a node to its end."""
        path = [index]
        while (index := int(self.best_child[index])) >= 0:
            path.append(index)
        credit = np.cumprod(self.history[path, CREDIT])
        if credit[-1] < LEAST_CREDIT:  # what lies beyond is another vessel: end at the last place that was sound
            sound = (credit > 0.6) & (self.nodes["debt"][path] == 0)
            path = path[: np.flatnonzero(sound).max(initial=0) + 1]
        path = self._short_of_far_twigs(path)
        # The last steps into a blind end are ever smaller circles in its cap, and no part of the axis.
        radii, shortest = self.nodes["radius"], max(len(path) - 4, 2)
        if self.nodes["fate"][path[-1]] == GROWN:
            usual = np.median(radii[path[-8:]])
            while len(path) > shortest and radii[path[-1]] < 0.85 * usual:
                path.pop()
        return path

    def _short_of_far_twigs(self, path: list[int]) -> list[int]:
        """A small branch that was hard to follow is taken only a short way, lest it lead to the other side."""
        nodes = self.nodes[path]
        wide = np.flatnonzero(nodes["radius"] > min(0.8 * self.calibre, 1.2 * TWIG_RADIUS_MM)).max(initial=0)
        twig, steps = nodes[wide:], np.diff(nodes["length"][wide:], prepend=nodes["length"][wide])
        is_small = (twig["radius"] < min(0.7 * self.calibre, TWIG_RADIUS_MM)) & (twig["free"] > 0.95)
        was_hard = np.maximum.accumulate(twig["debt"] * is_small) > 1
        way = unit_rows(self.points[path[wide:]] - self.points[path[wide]])
        has_veered = way @ unit_rows(self.history[path[wide], :3]) < 0.7
        beyond = np.flatnonzero((np.cumsum(steps * is_small) > TWIG_LENGTH_MM) & was_hard & has_veered)
        return path[: wide + beyond[0]] if len(beyond) else path

    def short_of(self, taken: list[int], path: list[int]) -> list[int]:
        """`path` up to where it runs into `taken`, as two searches from one seed may in a ring of vessels."""
        far = [node for node in taken if self.nodes["length"][node] > 4 * self.calibre]
        squared = ((self.points[path][:, None] - self.points[far]) ** 2).sum(axis=2).min(axis=1, initial=np.inf)
        inside = np.flatnonzero(squared < (0.6 * self.nodes["radius"][path]) ** 2)
        return path[: max(inside[0], 1)] if len(inside) else path

    def from_root(self, index: int) -> list[int]:
        path, parents = [index], self.nodes["parent"]
        while (index := int(parents[index])) >= 0:
            path.append(index)
        return path[::-1]

    def forks(self, path: list[int]) -> list[tuple[int, list[int], float]]:
        """Branches off an outward path: the place in it, the branch's nodes, and the odds against the path's own."""
        nodes, place = self.nodes, {node: at for at, node in enumerate(path)}
        claim = self.outlook[:, CLAIM]
        leaving = np.isin(nodes["parent"], path[:-1]) & (claim > 0) & (self.outlook[:, EVIDENCE] > LEAST_BRANCH / 2)
        leaving[path] = False
        taken, found = self.points[path], []
        for first in sorted(np.flatnonzero(leaving), key=lambda n: -claim[n]):
            at, branch = place[int(nodes["parent"][first])], self.onward(int(first))
            gaps = np.linalg.norm(self.points[branch][:, None] - taken, axis=2).min(axis=1)
            apart = np.array(branch)[gaps > 1.5 * self.calibre]
            if nodes["gain"][apart].sum() < LEAST_BRANCH:
                continue
            incoming = headings_of(nodes[path[max(at - 5, 0) : at + 1]]).mean(axis=0)
            if unit_rows(headings_of(nodes[apart[:12]]).mean(axis=0)) @ unit_rows(incoming) < -0.3:
                continue  # it turns back: a sibling of the vessel we came by, not a continuation
            taken = np.r_[taken, self.points[branch]]
            found.append((at, branch, float(min(claim[first] / claim[path[at + 1]], 1.0) ** 2)))
        return found
