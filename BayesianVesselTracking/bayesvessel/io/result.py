"""The file that holds one vessel's whole result: a NumPy `.npz` of plain arrays and a JSON header."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..model.arrays import Array, as_point
from ..model.lumen import Lumen
from ..model.scan import Scan
from ..model.stenosis import Stenosis
from ..model.track import Alternative, StopReason, Track
from ..version import __version__
from .archive import pack, unpack
from .failures import reading
from .safe_output import output_file

FORMAT, FORMAT_VERSION = "bayesvessel result", 1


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
    stenosis_markers: tuple[float | None, float | None] = (None, None)  # narrowest and reference, if the user set them
    lumen: Lumen | None = None
    version: str = __version__  # of the program that made it

    @classmethod
    def of(cls, scan: Scan, track: Track, name: str = "vessel", stenosis: Stenosis | None = None) -> Result:
        if stenosis is None:
            return cls(track, name, Geometry.of(scan))
        return cls(track, name, Geometry.of(scan), stenosis.markers, stenosis.lumen)

    @property
    def stenosis(self) -> Stenosis | None:
        """The grade of the stored lumen, with the user's markers."""
        from ..measures.grading import grade_stenosis  # it brings SciPy

        return None if self.lumen is None else grade_stenosis(self.lumen, *self.stenosis_markers)


def save_result(result: Result, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    with output_file(path, overwrite) as staged:
        staged.write_bytes(result_to_bytes(result))


def load_result(path: str | os.PathLike[str]) -> Result:
    with reading(path):
        return result_from_bytes(Path(path).expanduser().read_bytes(), str(path))


def result_to_bytes(result: Result) -> bytes:
    arrays: dict[str, Any] = {}
    geometry = result.geometry
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": result.version,
        "coordinates": "RAS mm",
        "name": result.name,
        "geometry": geometry and vars(geometry),
        "stenosis_markers": result.stenosis_markers,
        "track": _store_track(result.track, "track", arrays),
    }
    if result.lumen is not None:
        arrays |= {f"lumen.{key}": values for key, values in result.lumen.to_arrays().items()}
    return pack(header, arrays)


def result_from_bytes(data: bytes, source: str = "The stored result") -> Result:
    """`source` names the data in error messages."""
    header, arrays = unpack(data, source, FORMAT, FORMAT_VERSION)
    with reading(source):
        grid, lumen = header["geometry"], _under("lumen", arrays)
        narrowest, reference = (None if mm is None else float(mm) for mm in header["stenosis_markers"])
        return Result(
            _stored_track(header["track"], "track", arrays),
            str(header["name"]),
            grid and Geometry(tuple(grid["size"]), np.reshape(grid["ijk_to_ras"], (4, 4)), grid["modality"]),
            (narrowest, reference),
            Lumen.from_arrays(lumen) if lumen else None,
            str(header["version"]),
        )


def _store_track(track: Track, key: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Put the track's arrays in `arrays`, and return the rest."""
    arrays |= {f"{key}.{name}": getattr(track, name) for name in ("points", "radii", "confidence")}
    if track.visited is not None:
        arrays[f"{key}.visited"] = track.visited.voxels
    return {
        "stop_reasons": track.stop_reasons,
        "seed": track.seed,
        "settings": track.settings,
        "visited_ijk_to_ras": track.visited and track.visited.ijk_to_ras,
        "alternatives": [
            {
                "fork": other.fork,
                "probability": other.probability,
                "track": _store_track(other.track, f"{key}.{index}", arrays),
            }
            for index, other in enumerate(track.alternatives)
        ],
    }


def _stored_track(entry: dict[str, Any], key: str, arrays: dict[str, Array]) -> Track:
    own, grid = _under(key, arrays), entry["visited_ijk_to_ras"]
    first, last = map(StopReason, entry["stop_reasons"])
    alternatives = tuple(
        Alternative(
            as_point(other["fork"], "A fork"),
            float(other["probability"]),
            _stored_track(other["track"], f"{key}.{index}", arrays),
        )
        for index, other in enumerate(entry["alternatives"])
    )
    seed = None if entry["seed"] is None else as_point(entry["seed"], "The seed")
    visited = None if grid is None else Scan(own["visited"], grid)
    return Track(
        own["points"], own["radii"], own["confidence"], (first, last), seed, alternatives, entry["settings"], visited
    )


def _under(key: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(f"{key}."): values for name, values in arrays.items() if name.startswith(f"{key}.")}
