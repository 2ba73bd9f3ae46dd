"""The file that holds one vessel's whole result: a NumPy `.npz` of plain arrays and a JSON header."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..measures.grading import grade_stenosis
from ..model.arrays import Array
from ..model.artery import Artery
from ..model.lumen import Lumen
from ..model.scan import Scan
from ..model.stenosis import AUTOMATIC, MarkerPositions, Stenosis
from ..model.track import Track
from ..version import __version__
from .archive import pack, unpack
from .failures import reading
from .format_1.reading import read_stenosis, read_track
from .safe_output import output_file
from .stored import restored, stored

FORMAT, FORMAT_VERSION = "bayesvessel result", 2


@dataclass(frozen=True, eq=False)
class Geometry:
    """Where a scan's voxels lie, without the voxels."""

    size: tuple[int, ...]  # along i, j and k
    ijk_to_ras: Array
    modality: str = ""

    @classmethod
    def of(cls, scan: Scan) -> Geometry:
        return cls(tuple(scan.size.tolist()), scan.ijk_to_ras, scan.modality)

    def matches(self, scan: Scan) -> bool:
        return self.size == tuple(scan.size) and np.allclose(self.ijk_to_ras, scan.ijk_to_ras, rtol=0, atol=1e-4)


@dataclass(frozen=True, eq=False)
class Result:
    """It holds no voxels of the scan, no path and no DICOM header."""

    track: Track
    name: str = "vessel"
    geometry: Geometry | None = None
    stenosis_markers: MarkerPositions = AUTOMATIC  # a track that is not graded yet can have them too
    stenosis: Stenosis | None = None  # as it was when it was saved
    version: str = __version__  # of the program that made it

    @classmethod
    def of(cls, scan: Scan, track: Track, name: str = "vessel", stenosis: Stenosis | None = None) -> Result:
        return cls(track, name, Geometry.of(scan), stenosis.markers if stenosis else AUTOMATIC, stenosis)

    @property
    def lumen(self) -> Lumen | None:
        return None if self.stenosis is None else self.stenosis.lumen

    @property
    def artery(self) -> Artery:
        if self.stenosis is None:
            raise InputError(f"The stored result of {self.name} holds a track, but no lumen and no grade.")
        return Artery(self.name, self.track, self.stenosis)


def save_result(result: Result, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    with output_file(path, overwrite) as staged:
        staged.write_bytes(result_to_bytes(result))


def load_result(path: str | os.PathLike[str]) -> Result:
    with reading(path):
        return result_from_bytes(Path(path).expanduser().read_bytes(), str(path))


def result_to_bytes(result: Result) -> bytes:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "coordinates": "RAS mm"}
    return pack(header | stored(result, "result", arrays), arrays)


def result_from_bytes(
    data: bytes, source: str = "The stored result", format_1_markers: MarkerPositions | None = None
) -> Result:
    """`source` names the data in error messages. Slicer scenes kept the markers of format 1 beside the data."""
    header, arrays = unpack(data, source, FORMAT, FORMAT_VERSION)
    with reading(source):
        if header["format_version"] == 1:
            result = _from_format_1(header, arrays, format_1_markers)
        else:
            result = restored(Result, header, arrays)
    return replace(result, stenosis=result.stenosis and movable(result.stenosis))


def movable(stenosis: Stenosis) -> Stenosis:
    """Loading grades nothing. Moving a marker afterwards does, by today's rules."""
    return replace(stenosis, grader=grade_stenosis)


def _from_format_1(header: dict[str, Any], arrays: dict[str, Array], markers: MarkerPositions | None) -> Result:
    grid, markers = header["geometry"], markers or restored(MarkerPositions, header["stenosis_markers"], arrays)
    return Result(
        track=read_track(header["track"], arrays),
        name=str(header["name"]),
        geometry=grid and Geometry(tuple(grid["size"]), np.reshape(grid["ijk_to_ras"], (4, 4)), grid["modality"]),
        stenosis_markers=markers,
        stenosis=read_stenosis(arrays, markers),
        version=str(header["version"]),
    )
