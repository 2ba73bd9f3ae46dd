"""A scan that the worker maps from a file instead of receiving a copy with every request."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesvessel import Scan
from bayesvessel.embedding import Array, mapped_files, polyline

from .server import report


@dataclass(frozen=True, eq=False)
class SharedScan:
    file: Path
    ijk_to_ras: Array
    facts: dict[str, Any] = field(default_factory=dict)  # as `Scan.facts` gives them
    dicom_files: tuple[Path, ...] = field(default=(), repr=False)

    def open(self) -> Scan:
        if self.file not in mapped_files:
            mapped_files.clear()
            # Copy-on-write, because Numba would compile every kernel again for a read-only array.
            mapped_files[self.file] = np.asarray(np.load(self.file, mmap_mode="c"))
        return self.with_voxels(mapped_files[self.file])

    def with_voxels(self, voxels: Array) -> Scan:
        return Scan(voxels, self.ijk_to_ras, dicom_files=self.dicom_files, **self.facts)


@dataclass(frozen=True, eq=False)
class Warp:
    """A regular grid in the world, and where a lattice stretched over it lies in a volume's own voxels."""

    ijk_to_ras: Array
    size: Array  # voxels along i, j and k
    source_ijk: Array  # (k, j, i, 3)

    def slice_matrix(self, k: int) -> Array | None:
        """From slice `k` of the grid to the volume's voxels, if that is affine, as it is for tilt and uneven slices."""
        if self.source_ijk.shape[1:3] != (2, 2):
            return None
        last = np.maximum(self.size - 1, 1)
        levels = np.linspace(0, last[2], len(self.source_ijk))
        corners = polyline.interpolate(np.array(k), levels, self.source_ijk.reshape(-1, 12))
        first, right, below, far = corners.reshape(4, 3)
        if np.abs(right + below - first - far).max() > 0.01:
            return None
        matrix = np.eye(4)
        matrix[:3, [0, 1, 3]] = np.column_stack(
            [(right - first) / last[0], (below - first) / last[1], first - (0, 0, k)]
        )
        return matrix.round(6)  # VTK is much quicker along axes that are exactly parallel


def lattice(size: Array, counts: Array) -> Array:
    """`counts` points along i, j and k, from a grid's first voxel to its last, as a (k, j, i, 3) array of ijk."""
    axes = [np.linspace(0, max(voxels - 1, 1), count) for voxels, count in zip(size, counts, strict=True)]
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1)


def resample(source: SharedScan, warp: Warp, file: Path) -> SharedScan:
    """Write the scan as it lies in the world under a non-linear transform, so that millimetres are true."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkCommonTransforms import vtkTransform
    from vtkmodules.vtkFiltersHybrid import vtkGridTransform
    from vtkmodules.vtkImagingCore import vtkImageReslice

    def image_of(values: Array) -> vtkImageData:
        image = vtkImageData()
        image.SetDimensions(*values.shape[2::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(values.reshape(int(np.prod(values.shape[:3])), -1)))
        return image

    scan = source.open()
    voxels = scan.voxels
    counts = np.array(warp.source_ijk.shape[2::-1])
    displacements = image_of(warp.source_ijk - lattice(warp.size, counts))
    displacements.SetSpacing(*np.maximum(warp.size - 1, 1) / (counts - 1))
    transform = vtkGridTransform()
    transform.SetDisplacementGridData(displacements)
    reslice = vtkImageReslice()
    reslice.SetInputData(image_of(voxels))
    reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundLevel(float(np.nanmin(voxels)))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    columns, rows, slices = map(int, warp.size)
    world = np.lib.format.open_memmap(file, "w+", voxels.dtype, (slices, rows, columns))
    for k in range(slices):
        report(k / slices, "Applying the scan's transform")
        if (matrix := warp.slice_matrix(k)) is None:
            reslice.SetResliceTransform(transform)
        else:
            reslice.SetResliceTransform(affine := vtkTransform())
            affine.SetMatrix(matrix.ravel())
        reslice.SetOutputExtent(0, columns - 1, 0, rows - 1, k, k)
        reslice.UpdateWholeExtent()
        world[k] = vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()).reshape(rows, columns)
    return replace(source, file=file, ijk_to_ras=warp.ijk_to_ras, facts=_warped_facts(scan, warp))


def _warped_facts(scan: Scan, warp: Warp) -> dict[str, Any]:
    """Slices that the warp leaves flat keep their record. Slicer warps so to space uneven DICOM slices."""
    own_k = warp.source_ijk[..., 2]
    heights, new_k = own_k.mean(axis=(1, 2)), np.linspace(0, warp.size[2] - 1, len(own_k))
    gaps = [(int(start), int(np.ceil(stop))) for start, stop in np.interp(scan.gaps, heights, new_k)]
    acquired = None
    if scan.acquired is not None and np.ptp(own_k, axis=(1, 2)).max() < 0.25 and (np.diff(heights) > 0).all():
        acquired = np.unique(np.interp(scan.acquired, heights, new_k)).tolist()
    return scan.facts | {"gaps": gaps, "acquired": acquired}
