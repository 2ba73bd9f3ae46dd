"""Measures of each branch: a stretch from a root or fork to the next fork or end."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

import numpy as np

from . import polyline, topology
from .arrays import Array
from .forest import Forest

HEADING_DIAMETERS = 3.0  # a branch's direction at a fork is taken over so many of its parent's diameters


@dataclass(frozen=True)
class Branch:
    branch: int
    tree: int
    parent_branch: int | None
    generation: int  # forks between it and the root
    strahler_order: int
    length_mm: float
    mean_diameter_mm: float
    tortuosity: float  # length over the distance between the ends
    angle_to_parent_deg: float | None  # 0 for straight on
    angle_to_sibling_deg: float | None
    probability: float  # mean over its length
    weakest_probability: float  # of its least likely edge
    attachment_probability: float | None  # of the edge by which it leaves its parent
    start_r_mm: float
    start_a_mm: float
    start_s_mm: float
    end_r_mm: float
    end_a_mm: float
    end_s_mm: float
    unit: str  # of the columns whose names end in _mm
    artery: str  # the named artery that most of it lies in, or ""
    tree_name: str


def branch_table(forest: Forest) -> list[Branch]:
    """A row for each branch. Parents come before their children."""
    stretches = topology.branches(forest.parents)
    ending_at = {int(stretch[-1]): index for index, stretch in enumerate(stretches)}
    leaving: dict[int, list[int]] = {}
    for index, stretch in enumerate(stretches):
        leaving.setdefault(int(stretch[0]), []).append(index)
    orders = [1] * len(stretches)
    for index in reversed(range(len(stretches))):
        below = [orders[child] for child in leaving.get(int(stretches[index][-1]), [])]
        if below:
            orders[index] = max(below) + (below.count(max(below)) > 1)

    rows: list[Branch] = []
    for index, stretch in enumerate(stretches):
        points, lengths, odds = forest.points[stretch], forest.edge_lengths[stretch[1:]], forest.edge_probability
        length, parent = float(lengths.sum()), ending_at.get(int(stretch[0]))
        to_parent = to_sibling = None
        if parent is not None:
            reach = HEADING_DIAMETERS * rows[parent].mean_diameter_mm
            heading = _heading(points, reach)
            to_parent = _angle(heading, -_heading(forest.points[stretches[parent][::-1]], reach))
            (sibling,) = (other for other in leaving[int(stretch[0])] if other != index)
            to_sibling = _angle(heading, _heading(forest.points[stretches[sibling]], reach))
        rows.append(
            Branch(
                index,
                int(forest.trees[stretch[0]]),
                parent,
                0 if parent is None else rows[parent].generation + 1,
                orders[index],
                length,
                float(np.average(forest.radii[stretch[1:]] + forest.radii[stretch[:-1]], weights=lengths + 1e-12)),
                max(length / max(float(np.linalg.norm(points[-1] - points[0])), 1e-12), 1.0),
                to_parent,
                to_sibling,
                float(np.average(odds[stretch[1:]], weights=lengths + 1e-12)),
                float(odds[stretch[1:]].min()),
                None if parent is None else float(odds[stretch[1]]),
                *_coordinates(points[0]),
                *_coordinates(points[-1]),
                forest.unit,
                statistics.mode(forest.arteries[vertex] for vertex in stretch[1:]),
                forest.tree_names[forest.trees[stretch[0]]],
            )
        )
    return rows


def _coordinates(point: Array) -> tuple[float, float, float]:
    return float(point[0]), float(point[1]), float(point[2])


def _heading(points: Array, reach: float) -> Array:
    return polyline.unit(polyline.interpolate(np.array([reach]), polyline.arc_length(points), points)[0] - points[0])


def _angle(a: Array, b: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(a @ b, -1, 1))))
