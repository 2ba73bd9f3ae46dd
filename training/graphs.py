"""Graphs as the search would find them in a scan: cropped, broken, diseased, tangled with veins, and full of twigs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bayesvessel.anatomy.context import Context, context_of
from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import PARTS_OF, Part
from bayesvessel.phantom.vessels import BRANCH, SIDES, STEP_MM, VEIN, Vessel, bump, change_posture, random_vessels
from bayesvessel.tracking.graph import Graph
from bayesvessel.tracking.observation import STENCIL, STEP

from .disease import wander

NODE = np.dtype(
    [
        ("centre", float, 3),
        *((name, float) for name in ("radius", "canal", "brightness", "along", "side")),
        ("part", int),
        ("vessel", int),
    ]
)


class Example(NamedTuple):
    context: Context
    parts: Array  # for each piece
    downstream: Array
    side: Array  # 1 for right, -1 for left, 0 for neither


@dataclass(eq=False)
class Tree:
    nodes: Array  # NODE
    pairs: Array  # upstream, then downstream

    def with_branch(self, points: Array, radii: Array, part: int, start: int = -1) -> None:
        new = np.zeros(len(points), NODE)
        new["centre"], new["radius"], new["part"] = points, radii, part
        new["vessel"], new["along"] = self.nodes["vessel"].max(initial=0) + 1, polyline.arc_length(points)
        numbers = np.r_[start, len(self.nodes) + np.arange(len(points))][int(start < 0) :]
        self.nodes = np.concatenate([self.nodes.view(np.uint8), new.view(np.uint8)]).view(NODE)  # records copy slowly
        self.pairs = np.concatenate([self.pairs, np.stack([numbers[:-1], numbers[1:]], axis=1)])


def tree_of(vessels: list[Vessel]) -> Tree:
    """Nodes a tracker's step apart."""
    parts, rows_of, first_of, count = [], {}, {}, 0
    for number, vessel in enumerate(vessels):
        steps = np.cumsum(STEP_MM / (STEP * np.hypot(vessel.radii, STENCIL.least_scale)))
        rows = np.unique(
            np.r_[np.searchsorted(steps, np.arange(vessel.parent is not None, steps[-1] - 0.5)), len(steps) - 1]
        )
        rows = rows[:-1] if vessel.outlet is not None and len(rows) > 1 else rows
        nodes = np.zeros(len(rows), NODE)
        nodes["centre"], nodes["radius"], nodes["along"] = vessel.points[rows], vessel.radii[rows], rows * STEP_MM
        named = PARTS_OF.get(vessel.kind, ({VEIN: Part.VEIN, BRANCH: Part.UNNAMED}.get(vessel.kind, Part.AORTA),))
        starts = [vessel.parts[part.word] for part in named[1:]]
        nodes["part"], nodes["vessel"] = np.array(named)[np.searchsorted(starts, rows, "right")], number
        nodes["side"] = SIDES.get(vessel.side, 0) * (vessel.kind in PARTS_OF)
        parts.append(nodes)
        rows_of[vessel], first_of[vessel], count = rows, count, count + len(rows)
    nodes = np.concatenate(parts)
    pairs = [np.flatnonzero(np.diff(nodes["vessel"]) == 0)[:, None] + (0, 1)]
    for vessel in vessels:
        for other, end in ((vessel.parent, 0), (vessel.outlet, -1)):
            if other is not None:
                joint = first_of[other] + polyline.nearest_index(other.points[rows_of[other]], vessel.points[end])
                pairs.append(
                    np.array(
                        [[first_of[vessel] + len(rows_of[vessel]) - 1, joint] if end else [joint, first_of[vessel]]]
                    )
                )
    return Tree(nodes, np.concatenate(pairs))


def random_tree(random: Generator) -> Tree:
    vessels = random_vessels(random, variety=random.uniform(0.7, 1.7))
    change_posture(vessels, random)
    return tree_of(vessels)


def _wandering(start: Array, heading: Array, length: float, radius: float, bend: float, random: Generator) -> Array:
    step = STEP * np.hypot(radius, STENCIL.least_scale)
    along = np.arange(max(int(length / step), 2)) * step
    ways = heading + np.column_stack([wander(along, bend, random) for _ in range(3)]) * random.choice(
        [0, 0.15, 0.5, 0.9]
    )
    return np.asarray(start + np.cumsum(polyline.unit(ways), axis=0) * step)


def _add_twigs(tree: Tree, starts: Array, random: Generator, longest: float) -> None:
    for start in starts:
        node = tree.nodes[start]
        radius = min(random.uniform(0.4, 1.3) * (1 + (longest > 50)), node["radius"])
        points = _wandering(
            node["centre"],
            polyline.unit(random.normal(size=3)),
            np.exp(random.uniform(np.log(3), np.log(longest))),
            radius,
            15,
            random,
        )
        points += polyline.unit(points[0] - node["centre"]) * 0.7 * node["radius"]
        tree.with_branch(
            points,
            np.linspace(radius, 0.7 * radius, len(points)),
            Part.VEIN if node["part"] == Part.VEIN else Part.UNNAMED,
            start,
        )


def _add_companions(tree: Tree, hosts: Array, random: Generator) -> None:
    """Veins that follow a carotid or a vertebral, and stretches of an artery that were followed twice."""
    parts = tree.nodes["part"][hosts]
    hosts = hosts[((parts >= Part.COMMON_CAROTID) & (parts <= Part.V3))]
    for start in random.choice(hosts, random.poisson(0.6 + len(hosts) / 300)) if len(hosts) else ():
        is_twice = random.random() < 0.5
        reach = random.integers(3, 12) if is_twice else random.integers(8, 60)
        rows = hosts[(abs(hosts - start) < reach) & (tree.nodes["vessel"][hosts] == tree.nodes["vessel"][start])]
        if len(rows) < 4:
            continue
        own, radius = tree.nodes[rows], random.uniform(0.7, 2) if is_twice else random.uniform(1, 6.5)
        aside = polyline.unit(np.cross(own["centre"][-1] - own["centre"][0], random.normal(size=3)))
        points = own["centre"] + aside * (own["radius"].mean() + radius + random.uniform(-0.5, 1.5))
        points = polyline.resample(points[:: random.choice([-1, 1])], STEP * np.hypot(radius, STENCIL.least_scale))
        joined = (
            rows[polyline.nearest_index(own["centre"], points[0])] if random.random() < 0.35 + 0.5 * is_twice else -1
        )
        tree.with_branch(points, np.full(len(points), radius), Part.UNNAMED if is_twice else Part.VEIN, joined)
        if random.random() < 0.1 + 0.4 * is_twice:  # and back again
            tree.pairs = np.r_[
                tree.pairs, [[len(tree.nodes) - 1, rows[polyline.nearest_index(own["centre"], points[-1])]]]
            ]


def _blur_siphons(tree: Tree, hosts: Array, random: Generator) -> None:
    """Short spurs into the cavernous sinus, and the long branches that leave a carotid just before its terminus."""
    parts = tree.nodes["part"][hosts]
    for part, count, longest in (
        (Part.CAVERNOUS, 1.5, 14),
        (Part.SUPRACLINOID, 1.2, 45),
        (Part.EXTERNAL_CAROTID, 3, 30),
    ):
        if len(own := hosts[parts == part]):
            _add_twigs(
                tree, random.choice(own, random.poisson(count * random.exponential() * len(own) / 25)), random, longest
            )


def foreign_tree(random: Generator) -> Tree:
    """A coronary, a leg's artery, a test object or a ridge of bone: nothing to name."""
    tree, radius = (
        Tree(np.zeros(0, NODE), np.zeros((0, 2), int)),
        np.exp(random.uniform(np.log(0.6), np.log(random.choice([1.5, 4, 12])))),
    )
    heading = polyline.unit(random.normal((0, 0, random.choice([0, 8]))))
    points = _wandering(
        np.zeros(3), heading, np.exp(random.uniform(np.log(15), np.log(300))), radius, random.uniform(8, 80), random
    )
    tree.with_branch(
        points, radius * np.linspace(1, random.choice([1, random.uniform(0.5, 1)]), len(points)), Part.UNNAMED
    )
    for _ in range(random.choice([0, 0, 1, 2, 3])):  # generations of branches, as in the lung or on the brain
        _add_twigs(
            tree, random.integers(len(tree.nodes), size=random.poisson(min(len(tree.nodes) / 25, 6))), random, 60
        )
    return tree


def _lose_and_narrow(tree: Tree, random: Generator) -> Array:
    """Which nodes the search finds. Stenoses and collapses change the radii."""
    nodes = tree.nodes
    kept = nodes["radius"] > random.uniform(0.25, 0.95)
    has_veins, misses, illness = random.random() < 0.65, random.uniform(0, 0.8), random.choice([0.3, 1, 2.5])
    firsts = np.flatnonzero(np.diff(nodes["vessel"], prepend=-1, append=-1))
    for rows in map(slice, firsts[:-1], firsts[1:]):
        part, along = nodes["part"][rows.start], nodes["along"][rows]
        if part <= Part.VEIN:
            if random.random() < misses * (0.5 if nodes["radius"][rows.start] > 0.95 else 1) or (
                part == Part.VEIN and not has_veins
            ):
                kept[rows] = False
            elif part == Part.VEIN and random.random() < 0.4:  # found in pieces
                kept[rows] &= wander(along, 40, random) > 0
            elif random.random() < 0.5:
                kept[rows] &= (along < random.uniform(0, along[-1])) ^ (part == Part.VEIN and random.random() < 0.5)
            nodes["radius"][rows] *= np.exp(
                random.normal(0, 0.15) + 0.15 * (part == Part.VEIN) * wander(along, 20, random)
            )
            continue
        nodes["radius"][rows] *= np.exp(random.normal(0, 0.05) + random.uniform(0, 0.1) * wander(along, 15, random))
        is_internal = part == Part.BULB
        if random.random() < 0.3:  # blended slices and sinuses make an artery wander
            nodes["centre"][rows] += (
                np.column_stack([wander(along, 5, random) for _ in range(3)])
                * random.uniform(0, 0.7)
                * np.minimum(along / 5, 1)[:, None]
            )
        at = random.uniform(0, 24) if is_internal and random.random() < 0.75 else random.uniform(0, along[-1])
        event = random.random() / illness / (4 if is_internal else 1)
        if event < 0.1:
            nodes["radius"][rows] *= 1 - random.uniform(0.2, 0.9) * bump(along, at, random.uniform(4, 15))
        elif event < 0.125:
            thread = np.clip((along - at + 6) / 6, 0, 1) * np.clip(
                (along[-1] - random.uniform(0, 25) - along) / 10, 0, 1
            )
            nodes["radius"][rows] += thread * (
                np.minimum(random.uniform(0.5, 1.3), nodes["radius"][rows]) - nodes["radius"][rows]
            )
            kept[rows] = True
        elif event < 0.175:
            kept[rows] &= (along < at * random.choice([0.1, 1, 1])) | (
                along > max(along[-1] - random.uniform(-10, 35), at + 10)
            )
        elif event < 0.2:
            kept[rows] &= abs(along - at) > random.uniform(1, 8)
        if (
            part in (Part.EXTERNAL_CAROTID, Part.SUBCLAVIAN, Part.ANTERIOR_CEREBRAL, Part.POSTERIOR_CEREBRAL)
            and random.random() < 0.25
        ):
            kept[rows] &= along < random.uniform(0.4, 1) * along[-1]
    for _ in range(random.choice([0, 1, 3], p=(0.72, 0.2, 0.08))):  # bands of streaks or of missing slices
        kept &= abs(
            nodes["centre"][:, 2] - random.choice([random.uniform(-100, 125), random.uniform(85, 115)])
        ) > random.uniform(1, 4)
    return np.asarray(kept)


def _in_view(tree: Tree, random: Generator) -> tuple[Array, bool]:
    """Which nodes the scan covers, and whether that is one side only."""
    nodes, kind = tree.nodes, random.random()
    points = nodes["centre"]
    if kind < 0.17:
        return points[:, 2] > random.uniform(-190, -100), False
    if kind < 0.55:
        low = random.choice([random.uniform(-140, 85), random.uniform(50, 92)])
        return (points[:, 2] > low) & (points[:, 2] < low + random.uniform(45, 230)) & (
            abs(points[:, 0]) < random.uniform(50, 130)
        ), False
    side = random.choice([-1, 1])
    own = np.isin(nodes["part"], PARTS_OF["internal carotid"]) & (nodes["side"] == side)
    low, high = points[own].min(axis=0) - random.uniform(8, 35, 3), points[own].max(axis=0) + random.uniform(6, 30, 3)
    low[2] -= random.choice([0, 0, random.uniform(-40, 60)])
    high[2] = random.choice([high[2], high[2], low[2] + random.uniform(50, 120)])
    others = (nodes["side"] == -side) | (
        (nodes["part"] >= Part.V1) & ~np.isin(nodes["part"], (Part.MIDDLE_CEREBRAL, Part.ANTERIOR_CEREBRAL))
    )
    return ((points > low) & (points < high)).all(axis=1) & ~(others & (random.random() < 0.6)), True


def _pose(points: Array, is_one_side: bool, random: Generator) -> Array:
    """The head turned and the neck stretched, then the whole person turned and sized."""
    rise = np.clip(points[:, 2] / 60, 0, 1)
    points = points + np.outer(rise, (0, 0, random.uniform(-10, 45 if is_one_side else 15)))
    is_loose = is_one_side and random.random() < 0.5  # a crop may have been turned any way
    if is_loose:
        middle = np.median(points, axis=0)
        twist = Rotation.from_rotvec(np.outer(rise, (0, 0, random.uniform(-np.pi, np.pi))))
        skull = (
            Rotation.from_rotvec(random.normal(0, 0.25, 3)).apply(points - points[np.argmin(abs(rise - 0.99))])
            + points[np.argmin(abs(rise - 0.99))]
        )
        points = twist.apply(points + rise[:, None] ** 3 * (skull - points) - middle)
    turn = random.normal((0, 0, random.uniform(-np.pi, np.pi) * (is_loose or random.random() < 0.03)), 0.16)
    return np.asarray(Rotation.from_rotvec(turn * random.choice([1, 3], p=(0.96, 0.04))).apply(points))


def random_example(whole: Tree | None, random: Generator) -> Example | None:
    tree = foreign_tree(random) if whole is None else Tree(whole.nodes.copy(), whole.pairs)
    if whole is None:
        kept = seen = np.ones(len(tree.nodes), bool)
        tree.nodes["radius"] *= 1 - random.choice([0, random.uniform(0, 0.8)]) * bump(
            np.arange(len(kept)), random.uniform(0, len(kept)), 6
        )
        at_border, is_one_side = np.full(len(kept), random.random() < 0.6), False
    else:
        seen, is_one_side = _in_view(tree, random)
        kept = _lose_and_narrow(tree, random) & seen
        if kept.sum() < 10:
            return None
        hosts = np.flatnonzero(kept)
        _add_companions(tree, hosts, random)
        _blur_siphons(tree, hosts, random)
        for near in random.choice(
            hosts, random.poisson(random.uniform(0, 1) * len(hosts) / 150)
        ):  # strays of all kinds
            way, radius = polyline.unit(random.normal(size=3)), random.uniform(0.5, 1.6)
            start = tree.nodes["centre"][near] + random.normal(0, 15, 3)
            points = _wandering(start, way, random.uniform(6, 60), radius, random.uniform(6, 40), random)
            tree.with_branch(points, np.full(len(points), radius), Part.UNNAMED)
            _add_twigs(tree, len(tree.nodes) - 1 - random.integers(len(points), size=random.poisson(0.7)), random, 30)
        in_head = hosts[tree.nodes["part"][hosts] >= Part.SUPRACLINOID]
        for group, rate in ((hosts, 30), (in_head, 15)):
            _add_twigs(
                tree, random.choice(group, random.poisson(random.uniform(0, 1) ** 2 * len(group) / rate)), random, 30
            )
        kept, seen = (np.r_[flags, np.ones(len(tree.nodes) - len(flags), bool)] for flags in (kept, seen))
        at_border = np.zeros(len(kept), bool)
        at_border[tree.pairs[seen[tree.pairs].sum(axis=1) == 1]] = random.random() < 0.9
        near = KDTree(tree.nodes["centre"][kept]).query_pairs(random.uniform(4, 9), output_type="ndarray")
        near = np.flatnonzero(kept)[near]
        near = near[
            ((np.diff(tree.nodes["vessel"][near])[:, 0] != 0) | (np.abs(np.diff(tree.nodes["along"][near])[:, 0]) > 16))
            & ((tree.nodes["part"][near].min(axis=1) <= Part.VEIN) | (random.random(len(near)) < 0.25))
        ]
        tree.pairs = np.r_[
            tree.pairs,
            random.permutation(near)[: random.poisson(random.choice([0, kept.sum() / 500, kept.sum() / 150]))],
        ]  # leaks
    nodes, pairs = tree.nodes, tree.pairs[kept[tree.pairs].all(axis=1)]
    if not len(pairs):
        return None
    _, groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(nodes),) * 2), directed=False)
    named = np.bincount(groups, kept * (nodes["part"] > Part.VEIN))
    pairs = pairs[
        ((named > 2) & (random.random(len(named)) < 0.93) | (random.random(len(named)) < 0.5) | (whole is None))[
            groups[pairs[:, 0]]
        ]
    ]
    if not len(pairs):
        return None
    size, in_head = np.exp(random.normal(0, 0.07)), np.clip(nodes["centre"][:, 2] / 20 - 3.5, 0, 1)
    nodes["radius"] *= np.exp(random.normal(-0.05, 0.1) * in_head)
    nodes["centre"] = size * _pose(nodes["centre"], is_one_side, random) + random.normal(
        0, random.uniform(0.05, 0.3), (len(nodes), 3)
    )
    nodes["radius"] = np.maximum(nodes["radius"] * size * np.exp(random.normal(0, 0.06)), 0.25)
    _guess_surroundings(nodes, random)
    context = context_of(Graph.of(nodes, np.zeros(len(nodes)), pairs), at_border)
    edges = np.zeros(len(context.beside), int)
    edges[context.piece_of] = np.arange(len(context.piece_of))
    edges = np.repeat(np.maximum(edges[::2], edges[1::2]) // 2, 2)
    own = np.where(
        nodes["vessel"][pairs[edges, 0]] > nodes["vessel"][pairs[edges, 1]], pairs[edges, 0], pairs[edges, 1]
    )
    downstream = context.piece_of[2 * edges] == np.arange(len(edges))
    return Example(context, nodes["part"][own], downstream, nodes["side"][own])


def _guess_surroundings(nodes: Array, random: Generator) -> None:
    """The observation model's view of bone and of the blood's brightness, which is rough, and on MRA blind."""
    order, part = np.arange(len(nodes)) * 1.3, nodes["part"]
    in_bone = np.select(
        [part == Part.PETROUS, np.isin(part, (Part.V2, Part.V3)), np.isin(part, (Part.CAVERNOUS, Part.VEIN))],
        [6, 3, 2],
        0,
    )
    in_bone = np.roll(in_bone, random.integers(-6, 7))
    nodes["canal"] = (random.random() < 0.7) / (
        1 + np.exp(random.uniform(3, 6) - in_bone - 1.5 * wander(order, 12, random))
    )
    venous, drift = np.log(random.uniform(0.5, 1.2)), random.choice([0.02, 0.05, 0.12])
    nodes["brightness"] = (
        random.normal(0, 0.04) + drift * wander(order, 25, random) - (nodes["radius"] < 1.3) * random.uniform(0, 0.2)
    )
    nodes["brightness"] += (part == Part.VEIN) * (venous + 0.08 * wander(order, 60, random)) - venous * (
        random.random() < 0.1
    )
