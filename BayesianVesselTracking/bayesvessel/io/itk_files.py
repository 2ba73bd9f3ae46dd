"""NRRD and MetaImage, through SimpleITK."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..arrays import Array
from ..errors import InputError
from ..scan import Scan
from .limits import check_voxel_count
from .lps import LPS_TO_RAS


def read_itk_volume(path: Path) -> Scan:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if path.suffix.lower() in (".nrrd", ".nhdr") else "MetaImageIO")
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
    return Scan(voxels_of(reader.Execute()).reshape(size[:axes][::-1]), LPS_TO_RAS @ ijk_to_lps)


def voxels_of(image: sitk.Image) -> Array:
    """The image's own buffer as an array that keeps the image alive."""
    return np.asarray(_Buffer(image))


class _Buffer:
    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self.view = sitk.GetArrayViewFromImage(image)
        self.__array_interface__ = self.view.__array_interface__ | {"data": (self.view.ctypes.data, False)}
