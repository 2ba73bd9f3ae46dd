"""The lumen as a closed surface."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOGeometry import vtkSTLWriter

from ..errors import InputError
from ..model.arrays import Array
from ..model.lumen import SPOKES, Lumen
from .lps import LPS_TO_RAS


def lumen_surface(lumen: Lumen) -> vtkPolyData:
    """Triangles through all contours, capped at both ends and facing outwards, in RAS."""
    return triangle_polydata(*_mesh(lumen))


def write_surface(lumen: Lumen, path: str | Path) -> None:
    """A binary STL file in LPS mm. Its header says so, in the words that Slicer reads."""
    if Path(path).suffix.lower() != ".stl":
        raise InputError(f"A surface is written as STL, so its name must end in .stl, unlike {Path(path).name}.")
    write_stl(*_mesh(lumen), path)


def write_stl(vertices: Array, triangles: Array, path: str | Path) -> None:
    writer = vtkSTLWriter()
    writer.SetInputData(triangle_polydata(vertices @ LPS_TO_RAS[:3, :3], triangles))
    writer.SetHeader("BayesianVesselTracking lumen. SPACE=LPS")
    writer.SetFileTypeToBinary()
    writer.SetFileName(str(path))
    if not writer.Write() or writer.GetErrorCode():
        raise InputError(f"{path} cannot be written.")


def _mesh(lumen: Lumen) -> tuple[Array, Array]:
    vertices = np.concatenate([lumen.contours.reshape(-1, 3), lumen.centres[[0, -1]]])
    here = np.arange(len(lumen.centres) * SPOKES).reshape(-1, SPOKES)
    beside = np.roll(here, -1, axis=1)
    first_centre, last_centre = np.full(SPOKES, here.size), np.full(SPOKES, here.size + 1)
    strips = (
        (here[:-1], beside[:-1], beside[1:]),
        (here[:-1], beside[1:], here[1:]),
        (first_centre, beside[0], here[0]),
        (last_centre, here[-1], beside[-1]),
    )
    triangles = np.concatenate([np.stack(corners, axis=-1).reshape(-1, 3) for corners in strips])
    volume = np.linalg.det((vertices - vertices.mean(axis=0))[triangles]).sum()
    return vertices, triangles if volume > 0 else triangles[:, ::-1]


def triangle_polydata(vertices: Array, triangles: Array) -> vtkPolyData:
    points, cells, surface = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(triangles.astype(np.int64).ravel(), deep=True))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    return surface
