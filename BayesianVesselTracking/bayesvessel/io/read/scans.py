"""Opens a scan of any supported kind. Each format's library is imported only when that format is met."""

import os
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...model.scan import Scan
from ...progress import Progress, no_progress
from ..failures import missing, private_unless_stated, reading
from ..lps import LPS_TO_RAS
from .repairs import in_hounsfield_units, noted, without_nans
from .text_headers import META_SUFFIXES, NRRD_SUFFIXES

NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")
ITK_SUFFIXES = NRRD_SUFFIXES + META_SUFFIXES
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".webp", ".avif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pbm", ".pnm"),
)
SPACES, MODALITIES = ("RAS", "LPS"), ("CT", "MR")

AnyPath = str | os.PathLike[str]


def read_scan(
    path: AnyPath,
    series: str | int | None = None,
    progress: Progress = no_progress,
    *,
    space: str | None = None,
    modality: str | None = None,
) -> Scan:
    """Read a volume file, a 2D image, or DICOM: a folder, a zip, a DICOMDIR or one file of a series.

    `series` picks among several DICOM series, by number, UID or description.
    `space` ("RAS" or "LPS") and `modality` ("CT" or "MR") state what the file does not.
    What the reader chose or filled in is in the scan's `notes`.
    """
    space, modality = one_of(SPACES, space, "space"), one_of(MODALITIES, modality, "modality")
    file = _expanded(path)
    with private_unless_stated():
        scan = _read(file, series, progress, as_mask=False)
    with reading(file):
        scan = _with_modality(_with_space(replace(scan, file=file.absolute()), space), modality)
        return in_hounsfield_units(without_nans(scan, file))


def read_mask(path: AnyPath) -> Scan:
    """Read a label image or label map of any kind as 1 wherever it has a label, in any colour or layer."""
    file = _expanded(path)
    try:
        with private_unless_stated():
            mask = _read(file, None, no_progress, as_mask=True)
    except InputError as error:
        raise InputError(str(error), f"The mask: {error.public}") from error
    labelled = (mask.voxels > 0) | (mask.voxels < 0)  # NaN is neither
    return Scan(labelled.view(np.uint8), mask.ijk_to_ras, oriented=mask.oriented, file=file.absolute())


def one_of(choices: tuple[str, ...], given: str | None, name: str) -> str:
    word = unicodedata.normalize("NFKC", given or "").strip(" .").upper()
    if word and word not in choices:
        raise InputError(f"The {name} must be {' or '.join(choices)}, not {given!r}.")
    return word


def _expanded(path: AnyPath) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on a name such as "~scan.nrrd")


def _read(path: Path, series: str | int | None, progress: Progress, as_mask: bool) -> Scan:
    with reading(path):
        if not path.exists():
            raise missing(path)
        if not path.is_dir() and not (path.is_file() and path.stat().st_size):
            raise InputError.about(path, "is empty.")
        name = "" if path.is_dir() or _has_dicom_prefix(path) else path.name.lower()
    if not name.endswith(NIFTI_SUFFIXES + ITK_SUFFIXES + IMAGE_SUFFIXES):
        from .dicom.reader import read_dicom

        return read_dicom(path, series, progress)
    if series not in (None, ""):
        raise InputError.about(path, "is not DICOM, and a series can be chosen only in DICOM.")
    progress(0.0, "Reading the scan")
    read = _file_reader(name)
    with reading(path):
        return read(path, as_mask)


def _file_reader(name: str) -> Callable[[Path, bool], Scan]:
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


def _with_space(scan: Scan, space: str) -> Scan:
    if scan.oriented:
        return noted(scan, f"The file states its own space, which is used and not {space}.") if space else scan
    if space:  # the readers have taken it as LPS
        return replace(scan, ijk_to_ras=(LPS_TO_RAS if space == "RAS" else np.eye(4)) @ scan.ijk_to_ras, oriented=True)
    note = "The file names no anatomical space, so left and right are unknown. Its axes are taken as L, P, S."
    return noted(scan, note) if len(scan.voxels) > 1 else scan


def _with_modality(scan: Scan, modality: str) -> Scan:
    if modality and scan.modality not in ("", modality):
        return noted(scan, f"The file states its own modality, which is used and not {modality}.")
    return replace(scan, modality=scan.modality or modality)
