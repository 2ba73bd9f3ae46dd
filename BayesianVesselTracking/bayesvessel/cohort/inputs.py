"""Which files a case is read from, and whether they have changed."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..io.dicom.files import in_folder
from ..io.failures import reading
from ..io.scans import IMAGE_SUFFIXES, ITK_SUFFIXES, NIFTI_SUFFIXES
from .cases import digest

_DETACHED = (".nhdr", ".mhd", ".hdr", ".img", ".img.gz")
_WHOLE = (*IMAGE_SUFFIXES, *ITK_SUFFIXES, *NIFTI_SUFFIXES, ".zip")
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile *=) *(.*?)\s*$", re.IGNORECASE | re.MULTILINE)


class State(NamedTuple):
    stamp: str
    size: int  # bytes on disk


def located(base: Path, text: str) -> Path:
    """A path as a manifest gives it, which may have been typed on Windows."""
    literal, with_slashes = (base / os.path.expanduser(each) for each in (text, text.replace("\\", "/")))  # noqa: PTH111
    return literal if os.path.lexists(literal) else with_slashes


def state_of(path: Path, out: Path) -> State:
    """By sizes and times, as make and rsync judge it: reading a thousand scans to compare them would take hours."""
    with reading(path):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        results = f"{out}{os.sep}" if out not in path.parents else "\0"  # they may be kept in a scan's folder
        files = [(file.name, file.stat()) for file in files_of(path) if not str(file).startswith(results)]
    marks = [(name, status.st_size, status.st_mtime_ns) for name, status in files]
    return State(digest(marks), sum(status.st_size for _, status in files))


def files_of(path: Path) -> list[Path]:
    """All that `read_scan` may look at, but for the hidden files that file browsers leave."""
    name = path.name.lower()
    if path.is_dir():
        files = in_folder(path)
    elif name.endswith(_DETACHED):
        stem = name.removesuffix(".gz").rpartition(".")[0]
        files = [file for file in in_folder(path.parent, nested=False) if file.name.lower().startswith(f"{stem}.")]
        files += _data_files(path) if name.endswith(ITK_SUFFIXES) else []
    elif name.endswith(_WHOLE):
        return [path]
    else:  # one file of a DICOM series, or a DICOMDIR
        files = in_folder(path.parent, nested=name == "dicomdir")
    return [file for file in files if file.name not in (".DS_Store", "Thumbs.db", "desktop.ini")]


def _data_files(header: Path) -> list[Path]:
    with header.open("rb") as file, suppress(ValueError):
        named = [header.parent / os.fsdecode(name) for name in _DATA_FILE.findall(file.read(2**16))]
        return named if all(map(Path.is_file, named)) else in_folder(header.parent, nested=False)  # a list or pattern
    return []
