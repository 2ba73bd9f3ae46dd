"""Reading the scan of a command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..progress import Progress
from .terminal import warn

if TYPE_CHECKING:
    from ..model.scan import Scan


def read_for(
    dicom: bool, path: Path, series: str | None, progress: Progress, space: str | None, modality: str | None
) -> Scan:
    """Says the reader's notes, and refuses before the long work a scan that `--dicom` could not be done for."""
    from ..io.read.scans import read_scan

    scan = read_scan(path, series, progress, space=space, modality=modality)
    for note in scan.notes:
        warn(note)
    if dicom and not scan.dicom_files:
        raise InputError(f"--dicom adds series to the scan's own study, and {path} is not DICOM.")
    return scan
