"""A forest as files: one that reloads whole, and those of other programs."""

from __future__ import annotations

import csv
import json
import os
from dataclasses import asdict, astuple, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..model import topology
from ..model.branches import Branch, branch_table
from ..model.forest import MILLIMETRES, Diagnostics, Forest
from ..model.scan import Scan
from ..version import __version__
from . import archive
from .failures import reading
from .lps import LPS_TO_RAS
from .output_names import FOREST_FILES
from .safe_output import output_file, output_folder

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

FORMAT, FORMAT_VERSION = "bayesvessel forest", 1
VESSEL_LABEL = (1, "vessel", (0.85, 0.2, 0.2))
SWC_CUSTOM_TYPE = 5
_ARRAYS = ("points", "parents", "radii", "edge_probability")


def write_forest_outputs(
    scan: Scan, forest: Forest, folder: str | os.PathLike[str], overwrite: bool = False
) -> list[Path]:
    """Publish every output of a forest, whole or not at all. None names the scan or its patient."""
    from ..pictures.forest import draw_forest
    from .polylines import write_lps_polydata
    from .volumes import write_labels, write_volume

    in_lps = replace(forest, points=forest.points @ LPS_TO_RAS[:3, :3])
    writers = {
        "forest.npz": lambda path: path.write_bytes(_to_bytes(forest)),
        "forest.swc": lambda path: _write_swc(in_lps, path),
        "forest.vtp": lambda path: write_lps_polydata(forest_polydata(in_lps), path),
        "branches.csv": lambda path: _write_branches(forest, path),
        "probability.nrrd": lambda path: write_volume(forest.probability, path),
        "labels.nrrd": lambda path: write_labels(forest.label_map(), [VESSEL_LABEL], path, scan),
        "summary.json": lambda path: _write_summary(scan, forest, path),
        "overlay.png": lambda path: draw_forest(scan, forest, path),
    }
    with output_folder(folder, overwrite, FOREST_FILES, [scan.file]) as staging:
        for name, write in writers.items():
            write(staging / name)
    return [Path(folder, name).expanduser() for name in writers]


def save_forest(forest: Forest, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    with output_file(path, overwrite) as staged:
        staged.write_bytes(_to_bytes(forest))


def load_forest(path: str | os.PathLike[str]) -> Forest:
    with reading(path):
        header, arrays = archive.unpack(Path(path).expanduser().read_bytes(), str(path), FORMAT, FORMAT_VERSION)
        return Forest(
            arrays["points"],
            arrays["parents"],
            arrays["radii"],
            arrays["edge_probability"],
            Scan(arrays["probability"], arrays["probability_ijk_to_ras"]),
            Diagnostics(**header["diagnostics"]),
            dict(header["settings"]),
            str(header["polarity"]),
            float(header["largest_diameter_mm"]),
            tuple(header["notes"]),
            str(header.get("unit", MILLIMETRES)),  # the first release wrote neither of these
            tuple(arrays.get("arteries", ())),
        )


def forest_polydata(forest: Forest) -> vtkPolyData:
    """A polyline for each branch. Branches share the point at which they meet."""
    from .polylines import polylines

    arrays = {"Radius": forest.radii, "Probability": forest.edge_probability, "Tree": forest.trees.astype(np.int32)}
    return polylines(forest.points, (branch.tolist() for branch in topology.branches(forest.parents)), arrays)


def _description(forest: Forest) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "polarity": forest.polarity,
        "largest_diameter_mm": forest.largest_diameter_mm,
        "unit": forest.unit,
        "notes": forest.notes,
        "diagnostics": asdict(forest.diagnostics),
        "settings": forest.settings,
    }


def _to_bytes(forest: Forest) -> bytes:
    arrays = {name: getattr(forest, name) for name in _ARRAYS}
    arrays |= {"probability": forest.probability.voxels, "probability_ijk_to_ras": forest.probability.ijk_to_ras}
    arrays["arteries"] = np.array(forest.arteries, str)
    return archive.pack({"format": FORMAT, "coordinates": f"RAS {forest.unit}", **_description(forest)}, arrays)


def _write_summary(scan: Scan, forest: Forest, path: Path) -> None:
    summary = _description(forest) | forest.summary() | {"tree_names": forest.tree_names, "scan_notes": scan.notes}
    path.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _write_swc(forest: Forest, path: Path) -> None:
    numbers = np.arange(1, len(forest.points) + 1)
    parents = np.where(forest.parents < 0, -1, forest.parents + 1)
    rows = np.column_stack([numbers, np.full(len(numbers), SWC_CUSTOM_TYPE), forest.points, forest.radii, parents])
    header = f"Vascular forest from bayesvessel. SPACE=LPS, in {forest.unit}\nid type x y z radius parent"
    with path.open("w", encoding="utf-8") as file:
        np.savetxt(file, rows, "%d %d %.4f %.4f %.4f %.4f %d", header=header)


def _write_branches(forest: Forest, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(column.name for column in fields(Branch))
        for branch in branch_table(forest):
            table.writerow(round(value, 4) if isinstance(value, float) else value for value in astuple(branch))
