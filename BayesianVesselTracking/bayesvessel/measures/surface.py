"""One watertight surface about several lumens, cut flat and named at each free end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array
from ..model.artery import Artery
from ..model.lumen import SPOKES, Lumen
from ..model.mesh import Mesh, Opening
from ..model.scan import Scan
from .tree import TOUCHES_MM, clearance, downstream

MOST_VOXELS = 400_000_000
LEVELS_PER_STEP = 60  # depths are kept as bytes, so that a whole tree fits in memory
SECTIONS_AT_ONCE = 8


class _End(NamedTuple):
    name: str
    centre: Array
    outward: Array
    radius: float


def tree_mesh(arteries: list[Artery], step_mm: float = 0.3, capped: bool = True) -> Mesh:
    """The union of the lumens, from a grid of this step. Without caps, its only open edges are its openings."""
    points, triangles = _contour(_depths([artery.stenosis.lumen for artery in arteries], step_mm))
    openings, faces = [], np.zeros(len(triangles), int)
    for end in _free_ends(arteries):
        points, triangles, faces, rim = _cut(points, triangles, faces, end, step_mm)
        if not len(rim):
            continue
        centre = points[rim[:, 0]].mean(axis=0)
        area = np.linalg.norm(np.cross(points[rim[:, 0]] - centre, points[rim[:, 1]] - centre).sum(axis=0)) / 2
        openings.append(Opening(end.name, centre, end.outward, float(area)))
        if capped:
            triangles = np.r_[triangles, np.c_[rim[:, ::-1], np.full(len(rim), len(points))]]
            points, faces = np.r_[points, [centre]], np.r_[faces, np.full(len(rim), len(openings))]
    used, numbers = np.unique(triangles, return_inverse=True)
    return Mesh(points[used], numbers.reshape(-1, 3), faces, tuple(openings))


def _depths(lumens: list[Lumen], step: float) -> Scan:
    """How far within a lumen each voxel lies. Each lumen has round ends, which fill the corners at its junctions."""
    reach = [(lumen.centres, lumen.radii.max(axis=1, keepdims=True) + 3 * step) for lumen in lumens]
    low = np.min([(centres - radii).min(axis=0) for centres, radii in reach], axis=0)
    high = np.max([(centres + radii).max(axis=0) for centres, radii in reach], axis=0)
    if not 0 < step <= 1 or np.prod((high - low) / step) > MOST_VOXELS:
        finest = (np.prod(high - low) / MOST_VOXELS) ** (1 / 3) + 0.005
        raise InputError(f"The step of this surface must be from {finest:.2f} to 1 mm, not {step:g}.")
    matrix = np.diag([step, step, step, 1])
    matrix[:3, 3] = low
    field = Scan(np.full(np.ceil((high - low) / step + 1).astype(int)[::-1], -127, np.int8), matrix)
    for lumen in lumens:
        sections, last = KDTree(lumen.centres), len(lumen.centres) - 1
        for first in range(0, last + 1, SECTIONS_AT_ONCE):
            own = slice(first, first + SECTIONS_AT_ONCE)
            box = field.crop_around(lumen.centres[own], lumen.radii[own].max() + 2 * step)
            points = box.to_ras(np.indices(box.size.tolist()).T.reshape(-1, 3))
            distances, rows = sections.query(points)
            offsets = points - lumen.centres[rows]
            right, up = np.einsum("nij,nj->in", lumen.axes[rows], offsets)
            spoke, share = np.divmod(np.arctan2(up, right) * SPOKES / (2 * np.pi), 1)
            before, after = (lumen.radii[rows, (spoke.astype(int) + turn) % SPOKES] for turn in (0, 1))
            # A lumen thinner than the grid would break in two.
            depths = np.maximum(before + share * (after - before), step) - distances
            levels = np.floor(depths / step * LEVELS_PER_STEP).clip(-127, 127).astype(np.int8)
            np.maximum(box.voxels, levels.reshape(box.voxels.shape), out=box.voxels)
    return field


def _contour(field: Scan) -> tuple[Array, Array]:
    image, contour = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(*field.size.tolist())
    image.GetPointData().SetScalars(numpy_to_vtk(field.voxels.ravel()))
    contour.SetInputData(image)
    contour.SetValue(0, -0.5)  # between two levels, so that no vertex falls on a voxel
    contour.ComputeNormalsOff()
    contour.Update()
    surface = contour.GetOutput()
    points = field.to_ras(vtk_to_numpy(surface.GetPoints().GetData()))
    triangles = np.array(vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3), int)
    return points, triangles if np.linalg.det((points - points[0])[triangles]).sum() > 0 else triangles[:, ::-1]


def _free_ends(arteries: list[Artery]) -> Iterator[_End]:
    """Those that lie in no other of these arteries. Arteries that start together, unfed, share no inlet."""
    for artery in arteries:
        lumen, forward = artery.stenosis.lumen, downstream(artery) is artery.track
        for row, inner, is_inlet in ((0, 2, forward), (-1, -3, not forward)):
            centre, normal = lumen.centres[row], np.cross(*lumen.axes[row])
            if all(clearance(centre, other.centerline) > TOUCHES_MM for other in arteries if other is not artery):
                outward = normal * np.sign(normal @ (centre - lumen.centres[inner]))
                name = f"{artery.name} {'inlet' if is_inlet else 'outlet'}"
                yield _End(name, centre, outward, float(lumen.radii[row].max()))


def _cut(points: Array, triangles: Array, faces: Array, end: _End, step: float) -> tuple[Array, Array, Array, Array]:
    """Takes off the round tip beyond an end's plane. Also gives the rim's edges, as its triangles run along them."""
    heights, distances = (points - end.centre) @ end.outward, np.linalg.norm(points - end.centre, axis=1)
    beyond = (heights > 0) & (distances < end.radius + 2 * step)
    if not beyond.any():
        return points, triangles, faces, np.empty((0, 2), int)
    edges = _edges(triangles[beyond[triangles].any(axis=1)])
    edges = edges[beyond[edges].all(axis=1)]
    pieces = connected_components(coo_array((np.ones(len(edges)), edges.T), (len(points),) * 2), directed=False)[1]
    tip = np.flatnonzero(beyond)[polyline.nearest_index(points[beyond], end.centre + end.radius * end.outward)]
    is_off = pieces == pieces[tip]  # a neighbour that also crosses the plane stays
    gone = is_off[triangles].any(axis=1)
    removed = set(map(tuple, _edges(triangles[gone]).tolist()))
    rim = np.array([(to, start) for start, to in sorted(removed) if (to, start) not in removed], int).reshape(-1, 2)
    points = points.copy()
    points[rim[:, 0]] -= np.outer(heights[rim[:, 0]], end.outward)
    return points, triangles[~gone], faces[~gone], rim


def _edges(triangles: Array) -> Array:
    return np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=-1).reshape(-1, 2)
