"""A track that a person has corrected or confirmed: a result file, and the scan's intensities along that track."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io import archive, arteries_file
from ..io.failures import reading
from ..io.result import FORMAT, FORMAT_VERSION, Geometry, Result, load_result, result_to_bytes
from ..io.safe_output import output_file
from ..measures.tree import filling
from ..model.arrays import Array
from ..model.artery import Arteries
from ..model.scan import Scan
from .layout import FORMER_CORRECTIONS

_INTENSITIES = "scan_along_track"
_TOLERANCE = 0.01  # of the brightest: more than a change of file format, less than the noise of another scan


def save_correction(path: Path, scan: Scan, result: Result) -> None:
    _save(path, scan, result.track.points, *archive.unpack(result_to_bytes(result), str(path), FORMAT, FORMAT_VERSION))


def save_arteries_correction(path: Path, scan: Scan, arteries: Arteries) -> None:
    data = arteries_file.arteries_to_bytes(arteries, scan)
    _save(
        path,
        scan,
        _points(arteries),
        *archive.unpack(data, str(path), arteries_file.FORMAT, arteries_file.FORMAT_VERSION),
    )


def _points(arteries: Arteries) -> Array:
    return np.concatenate([artery.centerline.points for artery in filling(arteries)])


def _save(path: Path, scan: Scan, points: Array, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    del arrays["header"]
    with output_file(path, overwrite=True) as staged:
        staged.write_bytes(archive.pack(header, arrays | {_INTENSITIES: scan.sample(points, 0.0)}))
        _keep_copy(path)


def withdraw_correction(path: Path) -> None:
    _keep_copy(path)
    path.unlink(missing_ok=True)


def _keep_copy(path: Path) -> None:
    if path.exists():
        places = (path.parent / FORMER_CORRECTIONS / f"{path.stem}.{number}.npz" for number in itertools.count(1))
        with output_file(next(place for place in places if not place.exists())) as staged:
            staged.write_bytes(path.read_bytes())


def load_correction(path: Path, scan: Scan) -> Result:
    """Refuses one that was made on another scan: its track would lie beside the vessel."""
    result = load_result(path)
    _require_same_scan(path, scan, result.track.points, result.geometry)
    return result


def load_arteries_correction(path: Path, scan: Scan) -> Arteries:
    arteries = arteries_file.load_arteries(path)
    _require_same_scan(path, scan, _points(arteries), arteries_file.geometry_in(path))
    return arteries


def _require_same_scan(path: Path, scan: Scan, points: Array, geometry: Geometry | None) -> None:
    with reading(path), np.load(path) as stored:
        if _INTENSITIES in stored:
            then, now = stored[_INTENSITIES], scan.sample(points, 0.0)
            fits = np.quantile(abs(now - then), 0.9) <= _TOLERANCE * abs(then).max()
        else:  # a result.npz that was copied here
            fits = geometry is None or geometry.matches(scan)
    if not fits:
        cause = "was made on another scan. Correct the track again, or remove it."
        raise InputError.about(f"The correction {path}", cause, "The row's correction")
