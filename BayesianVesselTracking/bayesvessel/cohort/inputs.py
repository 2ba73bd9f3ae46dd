"""Which files a case is read from, and whether they have changed."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..io.failures import reading
from ..io.read.dicom.files import in_folder
from ..io.read.scans import IMAGE_SUFFIXES, ITK_SUFFIXES, NIFTI_SUFFIXES
from .cases import digest

_MOST_SERIES_BYTES = 2**30  # a folder that holds more holds other series too
_NIFTI_PAIR = (".hdr", ".img", ".hdr.gz", ".img.gz")
_WHOLE = (*IMAGE_SUFFIXES, *ITK_SUFFIXES, *NIFTI_SUFFIXES, ".zip")
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile *=) *(.*?)\s*$", re.IGNORECASE | re.MULTILINE)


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
            raise InputError(f"There is no file or folder {path}.")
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
    elif name.endswith((".hdr", ".img", ".img.gz")):
        stem = path.name[: name.removesuffix(".gz").rindex(".")]
        pair = (path.with_name(stem + case(suffix)) for suffix in _NIFTI_PAIR for case in (str.lower, str.upper))
        files = sorted({path, *filter(Path.is_file, pair)})
    elif name.endswith(_WHOLE):
        return [path]
    else:  # one file of a DICOM series, or a DICOMDIR
        files = in_folder(path.parent, nested=name == "dicomdir")
    return [file for file in files if file.name not in (".DS_Store", "Thumbs.db", "desktop.ini")]


def _data_files(header: Path) -> list[Path]:
    with header.open("rb") as file:
        named = [header.parent / os.fsdecode(name) for name in _DATA_FILE.findall(file.read(2**16))]
    return named if all(map(os.path.isfile, named)) else in_folder(header.parent, nested=False)  # a list or a pattern
