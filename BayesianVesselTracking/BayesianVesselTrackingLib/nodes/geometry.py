"""Between NumPy and VTK geometry, and from a volume's voxels to the world through its parent transforms."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from bayesvessel import InputError
from bayesvessel.embedding import Array, polylines

from ..worker.shared_scan import Warp, lattice
from .scene import Node

WARP_TOLERANCE_VOXELS = 0.1
MOST_LATTICE_POINTS = 300_000
MOST_GROWTH = 16  # of the voxel count, when a non-linear transform is applied


def to_vtk_points(points: Array) -> Any:
    result = vtk.vtkPoints()
    result.SetData(numpy_to_vtk(np.ascontiguousarray(points, dtype=float).reshape(-1, 3), deep=True))
    return result


def from_vtk_points(points: Any) -> Array:
    if points is None or points.GetNumberOfPoints() == 0:
        return np.empty((0, 3))
    return vtk_to_numpy(points.GetData()).astype(float)


def lines_of(lines: Iterable[Array]) -> Any:
    """Polydata with a line through each array of points."""
    parts = [np.empty((0, 3)), *lines]
    ends = np.cumsum([len(part) for part in parts])
    return polylines(np.concatenate(parts), [range(*pair) for pair in itertools.pairwise(ends)], {})


def control_points(markups: Node) -> Array:
    """In world coordinates."""
    points = to_vtk_points(np.empty((0, 3)))
    markups.GetControlPointPositionsWorld(points)
    return from_vtk_points(points)


def set_control_points(markups: Node, points: Array) -> None:
    markups.SetControlPointPositionsWorld(to_vtk_points(points))


def own_matrix(volume: Node) -> Array:
    """From voxels to the volume's own coordinates, before any parent transform."""
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def world_matrix(volume: Node) -> Array | None:
    """From voxels to the world, or None under a non-linear transform."""
    parent = volume.GetParentTransformNode()
    if parent is None:
        return own_matrix(volume)
    if not parent.IsTransformToWorldLinear():
        return None
    matrix = vtk.vtkMatrix4x4()
    parent.GetMatrixTransformToWorld(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix) @ own_matrix(volume)


def placement(volume: Node) -> tuple[object, ...]:
    """Changes whenever the volume may have moved in the world."""
    parents = []
    parent = volume.GetParentTransformNode()
    while parent is not None:
        parents.append((parent.GetID(), parent.GetTransformToWorldMTime()))
        parent = parent.GetParentTransformNode()
    return (own_matrix(volume).tobytes(), *parents)


def voxels_to_world(volume: Node, ijk: Array) -> Array:
    return _transformed(_apply(own_matrix(volume), ijk), volume.GetParentTransformNode(), None)


def world_to_voxels(volume: Node, ras: Array) -> Array:
    return _apply(np.linalg.inv(own_matrix(volume)), _transformed(ras, None, volume.GetParentTransformNode()))


def warp_of(volume: Node) -> Warp:
    """A grid for the volume under its non-linear transform, with a lattice just fine enough to describe it."""
    matrix, size = _world_grid(volume)

    def source_of(counts: Array) -> Array:
        return world_to_voxels(volume, _apply(matrix, lattice(size, counts)))

    counts = np.full(3, 2)
    # Off-centre probes, since a symmetric warp can vanish at every midpoint.
    probes = np.random.default_rng(0).random((400, 3)) * (size - 1)
    truth = world_to_voxels(volume, _apply(matrix, probes))
    inside = ((truth >= -0.5) & (truth <= np.array(volume.GetImageData().GetDimensions()) - 0.5)).all(axis=1)
    probes, truth = probes[inside], truth[inside]

    def error_along(axis: int) -> float:
        step = max(size[axis] - 1, 1) / (counts[axis] - 1)
        share = probes[:, axis] / step % 1
        direction = np.eye(3)[axis] * step
        before, after = (
            world_to_voxels(volume, _apply(matrix, probes + np.outer(offset, direction)))
            for offset in (-share, 1 - share)
        )
        return float(np.abs(before + share[:, None] * (after - before) - truth).max(initial=0))

    while counts.prod() < MOST_LATTICE_POINTS:
        errors = [error_along(axis) for axis in range(3)]
        axis = int(np.argmax(np.where(counts < size, errors, 0)))
        if counts[axis] >= size[axis] or errors[axis] < WARP_TOLERANCE_VOXELS:
            break
        counts[axis] = min(2 * counts[axis] - 1, size[axis])
    return Warp(matrix, size, source_of(counts))


def _world_grid(volume: Node) -> tuple[Array, Array]:
    """Follows the transformed voxel axes, shear included, so that a gantry tilt costs no sharpness."""
    own_size = np.array(volume.GetImageData().GetDimensions())
    world = voxels_to_world(volume, lattice(own_size, np.full(3, 9)))
    matrix = np.eye(4)
    matrix[:3, 3] = world[0, 0, 0]
    for axis in range(3):
        counts = np.where(np.arange(3) == axis, max(own_size[axis], 2), 3)
        steps = np.diff(voxels_to_world(volume, lattice(own_size, counts)), axis=2 - axis).reshape(-1, 3)
        mean = steps.mean(axis=0)
        lengths = steps @ mean / max(float(mean @ mean), 1e-12)
        matrix[:3, axis] = mean * max(np.quantile(lengths, 0.1), 1 / 8)  # uneven slices keep their finest spacing
    if np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 1e-12:
        ijk = _apply(np.linalg.inv(matrix), world).reshape(-1, 3)
        low, high = np.floor(ijk.min(axis=0) + 0.01), np.ceil(ijk.max(axis=0) - 0.01)
        matrix[:3, 3] = _apply(matrix, low)
        if (high - low + 1).prod() <= MOST_GROWTH * own_size.prod():
            return matrix, (high - low + 1).astype(int)
    raise InputError("The volume's transform distorts it too much to be applied here. Harden or remove it first.")


def _apply(matrix: Array, points: Array) -> Array:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _transformed(points: Array, source: Node, target: Node) -> Array:
    transform, result = vtk.vtkGeneralTransform(), to_vtk_points(np.empty((0, 3)))
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    transform.TransformPoints(to_vtk_points(points), result)
    return from_vtk_points(result).reshape(points.shape)
