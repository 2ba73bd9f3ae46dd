"""NRRD and MetaImage, through SimpleITK."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...model.arrays import Array
from ...model.scan import Scan
from ..itk_paths import itk_path
from ..lps import LPS_TO_RAS
from ..scan_record import NRRD_FIELD, facts_for
from .checksums import verify_checksums
from .limits import check_voxel_count
from .text_headers import TextHeader, read_text_header

SPACES = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}  # NRRD's anatomical ones, and their signs in RAS
MM_PER_UNIT = {
    **dict.fromkeys(("", "?", "???", "unknown", "pixel", "voxel", "px", "mm", "millimeter"), 1.0),
    **dict.fromkeys(("m", "meter"), 1e3),
    **dict.fromkeys(("dm", "decimeter"), 100.0),
    **dict.fromkeys(("cm", "centimeter"), 10.0),
    **dict.fromkeys(("um", "\u03bcm", "micron", "micrometer"), 1e-3),
    **dict.fromkeys(("nm", "nanometer"), 1e-6),
    **dict.fromkeys(("in", "inch", "inche"), 25.4),
}
META_MODALITIES = {"MET_MOD_CT": "CT", "MET_MOD_MR": "MR"}


def read_itk_volume(path: Path, as_mask: bool = False) -> Scan:
    header, reader = read_text_header(path), sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if header.is_nrrd else "MetaImageIO")
    reader.SetFileName(itk_path(path))
    reader.ReadImageInformation()
    size, rank = reader.GetSize(), reader.GetDimension()
    volumes = int(np.prod(size[3:])) * reader.GetNumberOfComponents()
    if volumes > 1 and not as_mask:
        raise InputError.about(
            path, f"holds {volumes} values per voxel (phases, echoes or colours). Save the one to use."
        )
    check_voxel_count((*size, *[reader.GetNumberOfComponents()] * (volumes > 1)), str(path))

    axes = min(rank, 3)
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:axes, :axes] = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:axes, :axes]
    ijk_to_lps[:axes, 3] = reader.GetOrigin()[:axes]
    matrix, oriented = (_nrrd_placement if header.is_nrrd else _meta_placement)(header, LPS_TO_RAS @ ijk_to_lps, axes)
    voxels = voxels_of(reader.Execute())
    verify_checksums(header, voxels)
    if volumes > 1:  # the layers of a segmentation, or colours
        layers = np.nan_to_num(voxels).reshape(-1, np.prod(size[:axes]), reader.GetNumberOfComponents())
        voxels = np.asarray(layers.any(axis=(0, 2)))
    modality = META_MODALITIES.get(header.fields.get("modality", ""), "")
    scan = Scan(voxels.reshape(size[:axes][::-1]), matrix, modality, oriented=oriented)
    return replace(scan, **facts_for(scan, header.fields[NRRD_FIELD])) if NRRD_FIELD in header.fields else scan


def _nrrd_placement(header: TextHeader, by_itk: Array, axes: int) -> tuple[Array, bool]:
    """From the header itself. ITK ignores units, mirrors a space with a time axis and, before SimpleITK 2.6, LAS."""
    fields, matrix = header.fields, by_itk.copy()
    words = re.findall(r"[a-z]+", fields.get("space", "").lower())
    letters = ("".join(word[0] for word in words) if len(words) > 1 else "".join(words))[:3]
    directions = _vectors(fields.get("spacedirections", ""))
    oriented = letters in SPACES and len(directions) >= 3
    if oriented:
        matrix[:3] = (np.array([*directions[:3], *_vectors(fields.get("spaceorigin", "(0,0,0)"))]) * SPACES[letters]).T
    if "spaceunits" in fields:  # one for each axis of the world
        scales = _mm_per_units(header, _quoted(fields["spaceunits"])[:3], axes)
        matrix[: len(scales)] *= scales[:, None]
    elif "units" in fields:  # one for each axis of the array
        scales = _mm_per_units(header, _quoted(fields["units"])[:axes], axes)
        matrix[:3, :axes] *= scales
        matrix[:axes, 3] *= scales
    return matrix, oriented


def _meta_placement(header: TextHeader, by_itk: Array, axes: int) -> tuple[Array, bool]:
    fields, matrix = header.fields, by_itk.copy()
    matrix[:axes] *= _mm_per_units(header, [fields.get("distanceunits", "")], axes)[:, None]
    has_matrix = any(name in fields for name in ("transformmatrix", "orientation", "rotation"))
    return matrix, axes == 3 and (has_matrix or fields.get("anatomicalorientation") == "RAI")  # its name for LPS


def _mm_per_units(header: TextHeader, units: list[str], axes: int) -> Array:
    """A lone unit stands for all axes."""
    scales = []
    for unit in units:
        text = unit.replace("\udcb5", "u")  # the micro sign in Latin-1
        name = unicodedata.normalize("NFKC", text).strip().lower().removesuffix("s").replace("metre", "meter")
        if name not in MM_PER_UNIT:
            cause = "states its spacing in an unknown unit{}. Convert it to mm."
            raise InputError(f"{header.path} {cause.format(f', {unit!r}')}", f"The file {cause.format('')}")
        scales.append(MM_PER_UNIT[name])
    return np.resize(scales or [1.0], max(axes, len(scales)))


def _quoted(text: str) -> list[str]:
    return re.findall(r'"(.*?)"', text) or text.split()


def _vectors(text: str) -> list[list[float]]:
    return [[float(number) for number in vector.split(",")[:3]] for vector in re.findall(r"\((.*?)\)", text)]


def voxels_of(image: sitk.Image) -> Array:
    """The image's own buffer as an array that keeps the image alive."""
    return np.asarray(_Buffer(image))


class _Buffer:
    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self.view = sitk.GetArrayViewFromImage(image)
        self.__array_interface__ = self.view.__array_interface__ | {"data": (self.view.ctypes.data, False)}
