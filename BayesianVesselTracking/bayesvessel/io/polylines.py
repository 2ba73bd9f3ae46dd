"""Lines with values at their points, as VTK holds and writes them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from ..model.arrays import Array


def polylines(points: Array, lines: Iterable[Sequence[int]], arrays: Mapping[str, Array]) -> vtkPolyData:
    polydata, places, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
    places.SetData(numpy_to_vtk(points, deep=True))
    for line in lines:
        cells.InsertNextCell(len(line), line)
    polydata.SetPoints(places)
    polydata.SetLines(cells)
    for name, values in arrays.items():
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        polydata.GetPointData().AddArray(array)
    return polydata


def write_lps_polydata(polydata: vtkPolyData, path: str | os.PathLike[str]) -> None:
    """A `.vtp` file of points that are in LPS, declared as Slicer declares it."""
    space = vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    polydata.GetFieldData().AddArray(space)
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(polydata)
    writer.WriteToOutputStringOn()  # VTK only logs a file that it cannot write
    writer.Write()
    Path(path).write_text(writer.GetOutputString(), encoding="utf-8")
