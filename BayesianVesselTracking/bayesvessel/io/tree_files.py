"""Several arteries as one surface, and as one tree of centerlines."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData

from ..model import polyline
from ..model.arrays import Array
from ..model.mesh import Mesh
from ..model.track import Track
from .curves import vmtk_arrays
from .lps import LPS_TO_RAS
from .polylines import polylines, write_lps_polydata
from .surfaces import triangle_polydata, write_stl

_TO_LPS = LPS_TO_RAS.diagonal()[:3]
WALL_ID = 1  # as in VMTK, whose caps follow it


def write_mesh(mesh: Mesh, path: Path) -> None:
    """`.stl`, or `.vtp` with each triangle's `CellEntityIds`. A `.json` beside it names the openings. All are LPS."""
    if path.suffix.lower() == ".stl":
        write_stl(mesh.points, mesh.triangles, path)
    else:
        surface = triangle_polydata(mesh.points * _TO_LPS, mesh.triangles)
        _add_to_cells(surface, {"CellEntityIds": mesh.faces + WALL_ID})
        write_lps_polydata(surface, path)
    openings = [
        {"id": number, "name": one.name, "area_mm2": round(one.area, 3)}
        | {"centre": (one.centre * _TO_LPS).round(3).tolist(), "outward": (one.outward * _TO_LPS).round(5).tolist()}
        for number, one in enumerate(mesh.openings, WALL_ID + 1)
    ]
    text = json.dumps({"coordinates": "LPS mm", "wall_id": WALL_ID, "openings": openings}, indent=1)
    path.with_suffix(".json").write_text(text + "\n", encoding="utf-8")


def write_centerline_tree(tracks: Mapping[str, Track], lineages: list[list[str]], path: Path) -> None:
    """As VMTK splits centerlines: each runs from an inlet to an outlet in tracts, and shared tracts share a group.

    `tracks` run downstream, and `lineages` lists for each the arteries from its tree's root down to it.
    """
    leaves_at = {
        line[-1]: polyline.nearest_index(tracks[line[-2]].points, tracks[line[-1]].points[0])
        for line in lineages
        if len(line) > 1
    }
    cuts = {name: {0, len(track.points) - 1} for name, track in tracks.items()}
    for *_, parent, name in (line for line in lineages if len(line) > 1):
        cuts[parent].add(leaves_at[name])
    ends = {line[-2] for line in lineages if len(line) > 1 and _is_at_end(tracks[line[-2]], leaves_at[line[-1]])}
    tables = {name: vmtk_arrays(track) | {"": track.points * _TO_LPS} for name, track in tracks.items()}
    groups: dict[tuple[str, int], int] = {}
    tracts: list[dict[str, Array]] = []
    cells, names = [], vtkStringArray()
    for number, line in enumerate(line for line in lineages if line[-1] not in ends):
        before, first = 0.0, len(tracts)
        for name, onward in zip(line, [*line[1:], None], strict=True):
            last = len(tracks[name].points) - 1 if onward is None else leaves_at[onward]
            rows = sorted(row for row in cuts[name] if row <= last)
            for start, stop in itertools.pairwise(rows):
                tract = {key: values[start : stop + 1] for key, values in tables[name].items()}
                cells.append((number, len(tracts) - first, groups.setdefault((name, start), len(groups)), 0))
                tracts.append(tract | {"Abscissas": tract["Abscissas"] + before})
                names.InsertNextValue(name.encode(errors="replace").decode())
            before += tracks[name].arc_length[last]
    arrays = {key: np.concatenate([tract[key] for tract in tracts]) for key in tracts[0]}
    stops = np.cumsum([0, *(len(tract[""]) for tract in tracts)]).tolist()
    tree = polylines(arrays.pop(""), map(range, stops[:-1], stops[1:]), arrays)
    _add_to_cells(
        tree, dict(zip(("CenterlineIds", "TractIds", "GroupIds", "Blanking"), np.array(cells).T, strict=True))
    )
    names.SetName("Artery")
    tree.GetCellData().AddArray(names)
    write_lps_polydata(tree, path)


def _is_at_end(track: Track, row: int) -> bool:
    return bool(track.length - track.arc_length[row] <= track.radii[-1])


def _add_to_cells(polydata: vtkPolyData, arrays: Mapping[str, Array]) -> None:
    for name, values in arrays.items():
        array = numpy_to_vtk(values.astype(np.int32), deep=True)
        array.SetName(name)
        polydata.GetCellData().AddArray(array)
