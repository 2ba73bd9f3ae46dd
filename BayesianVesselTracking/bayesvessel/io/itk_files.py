"""NRRD and MetaImage, through SimpleITK."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..arrays import Array
from ..errors import InputError
from ..scan import Scan
from .limits import check_voxel_count
from .lps import LPS_TO_RAS

MM_PER_UNIT = {b"m": 1000.0, b"cm": 10.0, b"um": 0.001, b"microns": 0.001}


def read_itk_volume(path: Path) -> Scan:
    reader = sitk.ImageFileReader()
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, rank = reader.GetSize(), reader.GetDimension()
    volumes = int(np.prod(size[3:])) * reader.GetNumberOfComponents()
    if volumes > 1:
        raise InputError(f"{path} holds {volumes} values per voxel (phases, echoes or colours). Save the one to use.")
    check_voxel_count(size, str(path))

    axes = min(rank, 3)
    ijk_to_lps = np.eye(4)
    ijk_to_lps[:axes, :axes] = (np.reshape(reader.GetDirection(), (rank, rank)) * reader.GetSpacing())[:axes, :axes]
    ijk_to_lps[:axes, 3] = reader.GetOrigin()[:axes]
    to_ras, notes = _nrrd_space(reader, path) if is_nrrd else (LPS_TO_RAS, ())
    return Scan(voxels_of(reader.Execute()).reshape(size[:axes][::-1]), to_ras @ ijk_to_lps, notes=notes)


def _nrrd_space(reader: sitk.ImageFileReader, path: Path) -> tuple[Array, tuple[str, ...]]:
    """From ITK's coordinates to RAS mm. ITK ignores units, and does not turn a space with a time axis into LPS."""
    space = reader.GetMetaData("NRRD_space") if reader.HasMetaDataKey("NRRD_space") else ""
    with path.open("rb") as file:
        units = re.search(rb'^space units: *"(\w+)"', file.read(2**16).split(b"\n\n")[0], re.MULTILINE)
    scale = MM_PER_UNIT.get(units[1], 1.0) if units else 1.0
    signs = np.array([1 if space.startswith("right") else -1, 1 if "anterior" in space else -1, 1])
    unknown = "superior" not in space and reader.GetDimension() > 2
    note = "The file names no anatomical space, so left and right are unknown. Its axes are taken as L, P, S."
    return np.diag([*signs * scale, 1.0]), (note,) if unknown else ()


def voxels_of(image: sitk.Image) -> Array:
    """The image's own buffer as an array that keeps the image alive."""
    return np.asarray(_Buffer(image))


class _Buffer:
    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self.view = sitk.GetArrayViewFromImage(image)
        self.__array_interface__ = self.view.__array_interface__ | {"data": (self.view.ctypes.data, False)}
