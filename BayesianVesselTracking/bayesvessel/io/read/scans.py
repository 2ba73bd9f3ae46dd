"""Opens a scan of any supported kind. Each format's library is imported only when that format is met."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...model.scan import Scan
from ...progress import Progress, no_progress
from ..failures import reading

NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".img.gz")
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")


def read_scan(path: str | os.PathLike[str], series: str | int | None = None, progress: Progress = no_progress) -> Scan:
    """Read a volume file, a 2D image, or DICOM: a folder, a zip, a DICOMDIR or one file of a series.

    `series` picks among several DICOM series, by number, UID or description.
    What the reader chose or filled in is in the scan's `notes`.
    """
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on a name such as "~scan.nrrd")
    with reading(path):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        if not path.is_dir() and not (path.is_file() and path.stat().st_size):
            raise InputError(f"{path} is empty.")
        name = "" if path.is_dir() or _has_dicom_prefix(path) else path.name.lower()
    if not name.endswith(NIFTI_SUFFIXES + ITK_SUFFIXES + IMAGE_SUFFIXES):
        from .dicom.reader import read_dicom

        return read_dicom(path, series, progress)
    if series not in (None, ""):
        raise InputError(f"A series can be chosen only in DICOM, and {path} is not DICOM.")
    progress(0.0, "Reading the scan")
    read = _file_reader(name)
    with reading(path):
        return _without_nans(read(path), path)


def _file_reader(name: str) -> Callable[[Path], Scan]:
    if name.endswith(NIFTI_SUFFIXES):
        from .nifti import read_nifti

        return read_nifti
    if name.endswith(ITK_SUFFIXES):
        from .itk_files import read_itk_volume

        return read_itk_volume
    from .images import read_image

    return read_image


def _has_dicom_prefix(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _without_nans(scan: Scan, path: Path) -> Scan:
    """Voxels that hold no number become background, a slice at a time so that memory stays flat."""
    if scan.voxels.dtype.kind != "f":
        return scan
    holed = [k for k, plane in enumerate(scan.voxels) if not np.isfinite(plane).all()]
    if not holed:
        return scan
    lowest = min(plane.min(where=np.isfinite(plane), initial=np.inf) for plane in scan.voxels)
    if not np.isfinite(lowest):
        raise InputError(f"{path} holds no numbers: every voxel is NaN or infinite.")
    voxels, count = np.require(scan.voxels, requirements="W"), 0
    for k in holed:
        holes = ~np.isfinite(voxels[k])
        voxels[k][holes] = lowest
        count += int(holes.sum())
    note = f"{count:,} voxels were NaN or infinite, and now hold the scan's lowest value, {lowest:g}."
    return replace(scan, voxels=voxels, notes=(*scan.notes, note))
