"""NRRD and MetaImage, through SimpleITK."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...model.arrays import Array
from ...model.scan import Scan
from ..lps import LPS_TO_RAS
from .limits import check_voxel_count

SPACES = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}  # NRRD's anatomical ones, and their signs in RAS
MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "microns": 0.001}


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
    matrix = LPS_TO_RAS @ ijk_to_lps
    matrix, notes = _nrrd_placement(path, matrix) if is_nrrd and rank > 2 else (matrix, ())
    return Scan(voxels_of(reader.Execute()).reshape(size[:axes][::-1]), matrix, notes=notes)


def _nrrd_placement(path: Path, by_itk: Array) -> tuple[Array, tuple[str, ...]]:
    """From the header itself. ITK ignores units, mirrors a space with a time axis and, before SimpleITK 2.6, LAS."""
    with path.open("rb") as file:
        header = re.split(r"\n\r?\n", file.read(2**20).decode("latin-1").lower(), maxsplit=1)[0]
    fields = dict(re.findall(r"^space ?(|directions|origin|units): (.*)", header, re.MULTILINE))
    words = re.findall(r"[a-z]+", fields.get("", ""))
    letters = ("".join(word[0] for word in words) if len(words) > 1 else "".join(words))[:3]
    if letters not in SPACES or "directions" not in fields:
        note = "The file names no anatomical space, so left and right are unknown. Its axes are taken as L, P, S."
        return by_itk, (note,)
    columns = [*_vectors(fields["directions"])[:3], *_vectors(fields.get("origin", "(0,0,0)"))]
    unit = re.findall(r"\w+", fields.get("units", "")) or ["mm"]
    matrix = np.eye(4)
    matrix[:3] = (np.array(columns) * SPACES[letters] * MM_PER_UNIT.get(unit[0], 1.0)).T
    return matrix, ()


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
