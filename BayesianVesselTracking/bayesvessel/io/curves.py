"""A track in the formats of other programs."""

import json
import os
from pathlib import Path

import numpy as np

from ..model.arrays import Array
from ..model.track import Track
from ..reformat import Frames
from .lps import LPS_TO_RAS
from .polylines import polylines, write_lps_polydata

MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/"
    "Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
)
_TO_LPS = LPS_TO_RAS.diagonal()[:3]


def write_markups(track: Track, path: str | os.PathLike[str], name: str = "vessel") -> None:
    """A Slicer curve (`.mrk.json`) in LPS. SlicerVMTK reads its radii from the measurement named Radius."""
    curve = {
        "type": "Curve",
        "name": name,
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "locked": True,  # Slicer would not keep the radii in step with an edit
        "controlPoints": [
            {"id": str(number), "label": "", "position": position, "positionStatus": "defined"}
            for number, position in enumerate((track.points * _TO_LPS).round(5).tolist(), 1)
        ],
        "measurements": [
            {"name": "Radius", "enabled": True, "units": "mm", "controlPointValues": track.radii.round(5).tolist()},
            {"name": "Confidence", "enabled": True, "controlPointValues": track.confidence.round(5).tolist()},
        ],
        "display": {"glyphScale": 0.8, "pointLabelsVisibility": False, "propertiesLabelVisibility": False},
    }
    Path(path).write_text(json.dumps({"@schema": MARKUPS_SCHEMA, "markups": [curve]}) + "\n", encoding="utf-8")


def write_polydata(track: Track, path: str | os.PathLike[str]) -> None:
    """One polyline (`.vtp`) in LPS, declared as Slicer declares it, with the point arrays of VMTK's centerlines."""
    write_lps_polydata(polylines(track.points * _TO_LPS, [range(len(track.points))], vmtk_arrays(track)), path)


def vmtk_arrays(track: Track) -> dict[str, Array]:
    """Their vectors are in LPS."""
    frames = Frames(track.points)
    frame = frames.at(track.arc_length)
    return {
        "MaximumInscribedSphereRadius": track.radii,
        "Radius": track.radii,  # SlicerVMTK's name for the same
        "Abscissas": track.arc_length,
        "FrenetTangent": frame.up * _TO_LPS * (1 if frames.runs_upward else -1),
        "ParallelTransportNormals": frame.front * _TO_LPS,
        "Confidence": track.confidence,
    }


def write_table(track: Track, path: str | os.PathLike[str]) -> None:
    """A CSV file with a row for each point, in RAS."""
    rows = np.column_stack([track.arc_length, track.points, track.radii, track.confidence])
    with Path(path).open("w", encoding="utf-8") as file:
        np.savetxt(file, rows, "%.4f", ",", header="position_mm,r_mm,a_mm,s_mm,radius_mm,confidence", comments="")
