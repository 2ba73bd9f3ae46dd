"""The working grid: cubic pixels along the scan's own axes, without the axis that a 2D image lacks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from ..model.arrays import Array
from ..model.scan import Scan

SLAB_VOXELS = 2**22


def interpolated(values: Array, positions: list[Array], steps: Array | None = None) -> Array:
    """float32 values on the lattice of `positions`, one array for each axis: linear, and averaged over `steps`."""
    for axis in reversed(range(values.ndim)):
        weights = _weights(positions[axis], values.shape[axis], 1.0 if steps is None else max(steps[axis], 1.0))
        moved = np.moveaxis(values, axis, 0)
        values = np.moveaxis((weights @ moved.reshape(len(moved), -1)).reshape(-1, *moved.shape[1:]), 0, axis)
    return np.ascontiguousarray(values, dtype=np.float32)


def _weights(positions: Array, size: int, reach: float) -> sparse.csr_array:
    sources = np.floor(positions)[:, None] + np.arange(1 - np.ceil(reach), np.ceil(reach) + 1)
    weights = np.maximum(1 - np.abs(sources - positions[:, None]) / reach, 0)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    rows = np.broadcast_to(np.arange(len(positions))[:, None], sources.shape)
    columns = np.clip(sources, 0, size - 1).astype(int)
    return sparse.csr_array((weights.ravel(), (rows.ravel(), columns.ravel())), shape=(len(positions), size))


def enlarged(coarse: Array, shape: tuple[int, ...], stride: int, first: float = 0.0) -> Array:
    """Values known at every `stride`-th pixel from `first`, at all pixels."""
    return interpolated(coarse, [(np.arange(size) - first) / stride for size in shape])


@dataclass(frozen=True, eq=False)
class WorkingGrid:
    scan: Scan
    pixel: float  # mm

    @property
    def axes(self) -> list[int]:
        """Those of the scan's array along which it extends."""
        return [axis for axis, size in enumerate(self.scan.voxels.shape) if size > 1]

    @property
    def steps(self) -> Array:
        """A working pixel in the scan's voxels, along each of `axes`."""
        return self.pixel / self.scan.spacing[::-1][self.axes]

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = np.array(self.scan.voxels.shape)[self.axes]
        return tuple(((sizes - 1) / self.steps + 1 + 1e-6).astype(int).tolist())

    def image(self) -> Array:
        """The scan on this grid, scaled so that its largest magnitude is 1.

        What is not a number takes the lowest value of its slab.
        """
        voxels = self.scan.voxels.squeeze()
        positions = [np.arange(size) * step for size, step in zip(self.shape, self.steps, strict=True)]
        slabs = []
        for slab in np.array_split(voxels, min(voxels.size // SLAB_VOXELS + 1, len(voxels))):
            slab = slab.astype(np.float32)
            if not (finite := np.isfinite(slab)).all():
                slab[~finite] = slab[finite].min() if finite.any() else 0
            slabs.append(interpolated(slab, [np.arange(len(slab)), *positions[1:]], np.r_[1, self.steps[1:]]))
        stack = np.concatenate(slabs)
        image = interpolated(stack, [positions[0], *map(np.arange, stack.shape[1:])], np.r_[self.steps[0], 1, 1])
        return image / (np.abs(image).max() or 1)

    def from_grid(self, other: WorkingGrid, values: Array) -> Array:
        """Values on another grid of the same scan, on this one."""
        return interpolated(values, [np.arange(size) * self.pixel / other.pixel for size in self.shape])

    def covered_by(self, region: Scan) -> Array:
        """Which pixels lie in a nonzero voxel of a scan on any grid."""
        corners = region.to_ijk(self.to_ras(np.eye(4, len(self.axes), -1)))[:, ::-1]  # the origin, then each axis
        voxels = ndimage.affine_transform(
            region.voxels, (corners[1:] - corners[0]).T, corners[0], (*self.shape, 1)[:3], order=0, mode="grid-constant"
        )
        return voxels.reshape(self.shape) > 0

    def to_ras(self, points: Array) -> Array:
        """Of rows of working coordinates."""
        kji = np.zeros((len(points), 3))
        kji[:, self.axes] = points * self.steps
        return self.scan.to_ras(kji[:, ::-1])

    def to_scan(self, values: Array) -> Scan:
        """On the scan's own grid, cropped to where the values are not zero."""
        low, indices = np.zeros(3), []
        for place, (axis, step) in enumerate(zip(self.axes, self.steps, strict=True)):
            used = np.flatnonzero(values.any(axis=tuple(other for other in range(values.ndim) if other != place)))
            first, last = ((used[0] - 1) * step, (used[-1] + 1) * step) if len(used) else (0, 0)
            indices.append(np.arange(max(int(first), 0), min(int(last) + 2, self.scan.voxels.shape[axis])))
            low[axis] = indices[-1][0]
        voxels = interpolated(values, [index / step for index, step in zip(indices, self.steps, strict=True)])
        matrix = self.scan.ijk_to_ras.copy()
        matrix[:3, 3] = self.scan.to_ras(low[::-1])
        return Scan(np.expand_dims(voxels, tuple({0, 1, 2} - set(self.axes))), matrix)
