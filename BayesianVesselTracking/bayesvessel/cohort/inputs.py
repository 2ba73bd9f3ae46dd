"""Which files a case is read from, and whether they have changed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from ..io.failures import missing, reading
from ..io.read.dicom.files import in_folder
from ..io.read.pairs import nifti_pair
from ..io.read.scans import IMAGE_SUFFIXES, ITK_SUFFIXES, NIFTI_SUFFIXES
from ..io.read.text_headers import read_text_header
from .cases import digest

_MOST_SERIES_BYTES = 2**30  # a folder that holds more holds other series too
_WHOLE = (*IMAGE_SUFFIXES, *ITK_SUFFIXES, ".zip")


class State(NamedTuple):
    stamp: str
    size: int  # bytes on disk of what will be read


def located(base: Path, text: str) -> Path:
    """A path as a manifest gives it, which may have been typed on Windows."""
    literal, with_slashes = (base / os.path.expanduser(each) for each in (text, text.replace("\\", "/")))  # noqa: PTH111
    return literal if os.path.lexists(literal) else with_slashes


def state_of(path: Path, out: Path) -> State:
    """By sizes and times, as make and rsync judge it: reading a thousand scans to compare them would take hours."""
    with reading(path):
        if not path.exists():
            raise missing(path)
        files = files_of(path)
        if path in out.parents:  # the results are kept in the scan's folder
            files = [file for file in files if out not in file.parents]
        marks = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    sizes = [size for _, size, _ in marks]
    return State(digest(marks), min(sum(sizes), max([_MOST_SERIES_BYTES, *sizes])))


def files_of(path: Path) -> list[Path]:
    """All that `read_scan` may look at, but for the hidden files that file browsers leave."""
    name = path.name.lower()
    if path.is_dir():
        files = in_folder(path)
    elif name.endswith((".nhdr", ".mhd")):
        files = [path, *_data_files(path)]
    elif name.endswith(NIFTI_SUFFIXES):
        files = sorted(set(nifti_pair(path)))
    elif name.endswith(_WHOLE):
        return [path]
    else:  # one file of a DICOM series, or a DICOMDIR
        files = in_folder(path.parent, nested=name == "dicomdir")
    return [file for file in files if file.name not in (".DS_Store", "Thumbs.db", "desktop.ini")]


def _data_files(header: Path) -> list[Path]:
    named = read_text_header(header).data_files()
    return named if all(map(os.path.isfile, named)) else in_folder(header.parent, nested=False)
