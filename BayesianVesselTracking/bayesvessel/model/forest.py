"""An inferred forest of vessels."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from . import polyline, topology
from .arrays import Array, as_point, as_points, format_point
from .scan import Scan
from .track import POINT_SPACING_MM, Track

CERTAIN_FROM = 0.9
CONVERGED_R_HAT = 1.2
CONVERGED_AGREEMENT = 0.9
MILLIMETRES, PIXELS = "mm", "pixels"


def unit_of(scan: Scan) -> str:
    """Readers give an image that states no pixel size one of exactly 1. A slice of a CT or an MR always states it."""
    is_sized = scan.size.min() > 1 or scan.modality in ("CT", "MR") or not np.allclose(scan.spacing[scan.size > 1], 1)
    return MILLIMETRES if is_sized else PIXELS


def with_pixel_size(image: Scan, size_mm: float) -> Scan:
    """A 2D image with square pixels of that size, so that its forest is measured in millimetres."""
    if image.size.min() > 1:
        raise InputError("A pixel size can be given only to a 2D image. A volume states its own.")
    if not 0 < size_mm < np.inf:
        raise InputError(f"The pixel size must be above 0 mm, not {size_mm:g}.")
    return replace(image, ijk_to_ras=image.ijk_to_ras * np.r_[size_mm / image.spacing, 1])


@dataclass(frozen=True)
class Diagnostics:
    """How far the chains agree."""

    r_hat: dict[str, float] = field(default_factory=dict)  # split R-hat of whole-forest quantities
    agreement: float = 1.0  # share of edges whose probability is within 0.5 in all chains
    acceptance: dict[str, float] = field(default_factory=dict)  # accepted share of each move's proposals
    moves: int = 0  # proposals weighed, in all chains

    @property
    def converged(self) -> bool:
        return max(self.r_hat.values(), default=1.0) < CONVERGED_R_HAT and self.agreement >= CONVERGED_AGREEMENT


@dataclass(frozen=True, eq=False)
class Forest:
    """Binary trees in RAS mm. A vertex stands for the edge to its parent too, and comes after that parent."""

    points: Array  # (n, 3)
    parents: Array  # (n,), -1 at roots
    radii: Array  # (n,) mm
    edge_probability: Array  # (n,) that a vessel joins the vertex to its parent; 1 at roots
    probability: Scan  # that a voxel is in a vessel: float32, on the scan's grid, cropped
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    settings: dict[str, Any] = field(default_factory=dict)  # ForestSettings.to_dict() of the run
    polarity: str = "bright"  # as found or given
    largest_diameter_mm: float = 0.0  # as found or given
    notes: tuple[str, ...] = ()  # what a user should know about this run
    unit: str = MILLIMETRES  # of all lengths and positions, also of those whose names end in _mm
    arteries: tuple[str, ...] = ()  # for each vertex, the named artery that its edge lies in, or ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_points(self.points, "A forest"))
        count = len(self.points)
        parents = np.array(self.parents, dtype=np.int64)
        if parents.shape != (count,) or not ((parents >= -1) & (parents < np.arange(count))).all():
            raise InputError("A forest's parents must give, for each point, an earlier point or -1.")
        if (topology.child_counts(parents) > 2).any():
            raise InputError("A forest's trees are binary, but a point here has more than two children.")
        object.__setattr__(self, "parents", parents)
        for name in ("radii", "edge_probability"):
            values = np.array(getattr(self, name), dtype=float)
            if values.shape != (count,) or not (np.isfinite(values) & (values >= 0)).all():
                raise InputError(f"A forest's {name} must be one finite value, zero or more, for each point.")
            object.__setattr__(self, name, values)
        object.__setattr__(self, "arteries", tuple(map(str, self.arteries)) if any(self.arteries) else ("",) * count)
        if len(self.arteries) != count:
            raise InputError("A forest's arteries must give a name, which may be empty, for each point.")

    @cached_property
    def edge_lengths(self) -> Array:
        """Of the edge to each vertex's parent, in mm; 0 at roots."""
        return topology.edge_lengths(self.points, self.parents)

    @cached_property
    def trees(self) -> Array:
        """Each vertex's tree, numbered from 0 by falling length."""
        _, tree = np.unique(topology.roots_of(self.parents), return_inverse=True)
        return np.argsort(np.argsort(-np.bincount(tree, self.edge_lengths), kind="stable"))[tree]

    @cached_property
    def tree_names(self) -> tuple[str, ...]:
        """For each tree, the widest of the named arteries that no other feeds, or "" if it holds none."""
        names, radii = [""] * int((self.parents < 0).sum()), np.zeros(len(self.parents))
        is_fed = np.zeros(len(self.parents) + 1, bool)  # the last stands above all roots
        for vertex, (parent, tree, name) in enumerate(zip(self.parents, self.trees, self.arteries, strict=True)):
            is_fed[vertex] = is_fed[parent] or bool(name)
            if name and not is_fed[parent] and self.radii[vertex] >= radii[tree]:
                names[tree], radii[tree] = name, self.radii[vertex]
        return tuple(names)

    def label_map(self) -> Scan:
        """1 where a voxel is more likely vessel than not."""
        return Scan((self.probability.voxels >= 0.5).astype(np.uint8), self.probability.ijk_to_ras)

    def path(self, start: ArrayLike, end: ArrayLike) -> Track:
        """The way along one tree between the vertices nearest to two points. Its confidence is the edges'."""
        first, last = self._vertex_at(as_point(start, "The start")), self._vertex_at(as_point(end, "The end"))
        if self.trees[first] != self.trees[last]:
            raise InputError("No path joins these points: they lie on different trees.")
        if first == last:
            raise InputError("The start and the end are at the same place on the tree.")
        way = topology.path_between(self.parents, first, last)
        along = polyline.arc_length(self.points[way])
        wanted = polyline.even_positions(along[-1], POINT_SPACING_MM)
        edges = np.maximum(way[:-1], way[1:])
        edge_at = np.clip(np.searchsorted(along, wanted) - 1, 0, len(edges) - 1)

        from scipy.interpolate import CubicSpline  # slow to import

        points = CubicSpline(along, self.points[way], bc_type="natural")(wanted)
        return Track(points, np.interp(wanted, along, self.radii[way]), self.edge_probability[edges[edge_at]])

    def _vertex_at(self, point: Array) -> int:
        if len(self.points) == 0:
            raise InputError("This forest has no vessels.")
        vertex = polyline.nearest_index(self.points, point)
        distance = np.linalg.norm(self.points[vertex] - point)
        if distance > 2 * self.radii[vertex] + self.edge_lengths.max():
            raise InputError(f"The point {format_point(point)} is {distance:.1f} {self.unit} from the nearest vessel.")
        return vertex

    def summary(self) -> dict[str, Any]:
        """Whole-forest measures, for a row of a table. Those that an empty forest lacks are None."""
        length = float(self.edge_lengths.sum())

        def mean_along(values: Array) -> float | None:
            return float(self.edge_lengths @ values / length) if length else None

        return {
            "trees": int((self.parents < 0).sum()),
            "branches": len(topology.branches(self.parents)),
            "bifurcations": int((topology.child_counts(self.parents)[self.parents >= 0] == 2).sum()),
            "unit": self.unit,
            "length_mm": length,
            "mean_diameter_mm": mean_along(2 * self.radii),
            "certain_share": mean_along(self.edge_probability >= CERTAIN_FROM),
            "polarity": self.polarity,
            "largest_diameter_mm": self.largest_diameter_mm,
            "chain_agreement": self.diagnostics.agreement,
            "converged": self.diagnostics.converged,
        }
