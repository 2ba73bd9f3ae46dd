"""A scan that the worker maps from a file instead of receiving a copy with every request."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bayesvessel.arrays import Array
from bayesvessel.scan import Scan

from .server import open_scans, report


@dataclass(frozen=True, eq=False)
class SharedScan:
    file: Path
    ijk_to_ras: Array
    modality: str = ""
    gaps: tuple[tuple[int, int], ...] = ()
    dicom_files: tuple[Path, ...] = field(default=(), repr=False)

    def open(self) -> Scan:
        if self.file not in open_scans:
            open_scans.clear()
            # Copy-on-write, because Numba would compile every kernel again for a read-only array.
            open_scans[self.file] = np.asarray(np.load(self.file, mmap_mode="c"))
        return self.with_voxels(open_scans[self.file])

    def with_voxels(self, voxels: Array) -> Scan:
        return Scan(voxels, self.ijk_to_ras, self.modality, gaps=self.gaps, dicom_files=self.dicom_files)


@dataclass(frozen=True, eq=False)
class Warp:
    """A regular grid in the world, and where a lattice stretched over it lies in a volume's own voxels."""

    ijk_to_ras: Array
    size: Array  # voxels along i, j and k
    source_ijk: Array  # (k, j, i, 3)


def lattice(size: Array, counts: Array) -> Array:
    """`counts` points along i, j and k, from a grid's first voxel to its last, as a (k, j, i, 3) array of ijk."""
    axes = [np.linspace(0, max(voxels - 1, 1), count) for voxels, count in zip(size, counts, strict=True)]
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1)


def resample(source: SharedScan, warp: Warp, file: Path) -> SharedScan:
    """Write the scan as it lies in the world under a non-linear transform, so that millimetres are true."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersHybrid import vtkGridTransform
    from vtkmodules.vtkImagingCore import vtkImageReslice

    def image_of(values: Array) -> vtkImageData:
        image = vtkImageData()
        image.SetDimensions(*values.shape[2::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(values.reshape(np.prod(values.shape[:3]), -1)))
        return image

    voxels = source.open().voxels
    counts = np.array(warp.source_ijk.shape[2::-1])
    displacements = image_of(warp.source_ijk - lattice(warp.size, counts))
    displacements.SetSpacing(*np.maximum(warp.size - 1, 1) / (counts - 1))
    transform = vtkGridTransform()
    transform.SetDisplacementGridData(displacements)
    reslice = vtkImageReslice()
    reslice.SetInputData(image_of(voxels))
    reslice.SetResliceTransform(transform)
    reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundLevel(float(np.nanmin(voxels)))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    columns, rows, slices = map(int, warp.size)
    world = np.lib.format.open_memmap(file, "w+", voxels.dtype, (slices, rows, columns))
    for first in range(0, slices, 32):
        report(first / slices, "Applying the scan's transform")
        reslice.SetOutputExtent(0, columns - 1, 0, rows - 1, first, min(first + 32, slices) - 1)
        reslice.UpdateWholeExtent()
        slab = vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars())
        world[first : first + 32] = slab.reshape(-1, rows, columns)
    gap_edges = np.interp(source.gaps, warp.source_ijk[..., 2].mean(axis=(1, 2)), np.linspace(0, slices - 1, counts[2]))
    gaps = tuple((int(start), int(np.ceil(stop))) for start, stop in gap_edges)
    return replace(source, file=file, ijk_to_ras=warp.ijk_to_ras, gaps=gaps)
