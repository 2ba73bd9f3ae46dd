"""A surface for flow simulation."""

from __future__ import annotations

from dataclasses import dataclass

from .arrays import Array


@dataclass(frozen=True, eq=False)
class Opening:
    name: str  # such as "left internal carotid outlet"
    centre: Array  # RAS
    outward: Array
    area: float  # mm²


@dataclass(frozen=True, eq=False)
class Mesh:
    points: Array  # (n, 3) RAS
    triangles: Array  # (m, 3), facing outwards
    faces: Array  # (m,): 0 for the wall, and for a cap the number of its opening, from 1
    openings: tuple[Opening, ...]
