"""The file that holds all arteries of a scan, as `result` holds one vessel."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..model.artery import Arteries, Artery
from ..model.scan import Scan
from ..version import __version__
from .archive import pack, unpack
from .failures import reading
from .result import Geometry, movable
from .stored import restored, stored

FORMAT, FORMAT_VERSION = "bayesvessel arteries", 1
FILE_NAME = "arteries.npz"


@dataclass(frozen=True, eq=False)
class _Contents:
    arteries: tuple[Artery, ...]
    rejected: tuple[str, ...] = ()
    geometry: Geometry | None = None
    version: str = __version__


def load_arteries(path: str | os.PathLike[str]) -> Arteries:
    """From `arteries.npz`, or the folder that holds it. The grades are as they were saved."""
    file = Path(path).expanduser()
    with reading(path):
        return arteries_from_bytes((file / FILE_NAME if file.is_dir() else file).read_bytes(), str(path))


def geometry_in(path: Path) -> Geometry | None:
    """Of the scan that a stored file was made on."""
    with reading(path):
        header, arrays = unpack(path.read_bytes(), str(path), FORMAT, FORMAT_VERSION)
        return header["geometry"] and restored(Geometry, header["geometry"], arrays)


def arteries_to_bytes(arteries: Arteries, scan: Scan | None = None) -> bytes:
    arrays: dict[str, Any] = {}
    contents = _Contents(tuple(arteries.values()), arteries.rejected, Geometry.of(scan) if scan else None)
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "coordinates": "RAS mm"}
    return pack(header | stored(contents, "scan", arrays), arrays)


def arteries_from_bytes(data: bytes, source: str = "The stored arteries") -> Arteries:
    header, arrays = unpack(data, source, FORMAT, FORMAT_VERSION)
    with reading(source):
        contents = restored(_Contents, header, arrays)
    return Arteries((replace(one, stenosis=movable(one.stenosis)) for one in contents.arteries), contents.rejected)
