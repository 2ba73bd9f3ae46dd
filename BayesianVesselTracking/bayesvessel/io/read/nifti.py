"""NIfTI, through NiBabel. ITK refuses a skewed matrix, or silently takes the unskewed qform in its place."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ...errors import InputError
from ...model.arrays import Array
from ...model.scan import Scan
from ..lps import LPS_TO_RAS
from .limits import check_voxel_count

SCANNER_CODE = 1
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and microns; all else is taken as mm


def read_nifti(path: Path) -> Scan:
    image = nibabel.load(path, mmap=False, keep_file_open=True)
    if not isinstance(image, nibabel.Nifti1Pair):
        raise InputError(f"{path} is an Analyze file, which does not say which side is left. Use NIfTI or DICOM.")
    volumes = math.prod(image.shape[3:])
    if volumes > 1:
        raise InputError(f"{path} holds {volumes} volumes (phases, echoes or channels). Save the one to use.")
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"{path} holds colours or complex numbers, not one intensity per voxel.")
    check_voxel_count(image.shape, str(path))
    matrix, notes = _placement(image.header)
    matrix[:3] *= MM_PER_UNIT.get(int(image.header["xyzt_units"]) & 7, 1.0)
    return Scan(_voxels(image.dataobj), matrix, notes=notes)


def _voxels(proxy: Any) -> Array:
    """Scaled values in native byte order. Slice by slice, as NiBabel would scale the whole volume in float64."""
    proxy = proxy.reshape((*proxy.shape, 1, 1)[:3])
    scaled = (proxy.slope, proxy.inter) != (1, 0)
    voxels = np.empty(proxy.shape[::-1], np.float32 if scaled else proxy.dtype.newbyteorder("="))
    for k in range(len(voxels)):
        voxels[k] = proxy[:, :, k].T
    return voxels


def _placement(header: Any) -> tuple[Array, tuple[str, ...]]:
    """The matrix that Slicer would use, so that its markups fit; but a skewed sform is kept whole."""
    sform, sform_code = header.get_sform(coded=True)
    qform, qform_code = header.get_qform(coded=True)
    if not sform_code and not qform_code:
        note = "The file has neither qform nor sform, so left and right are unknown. Its axes are taken as L, P, S."
        return LPS_TO_RAS @ np.diag([*(*header.get_zooms(), 1, 1)[:3], 1.0]), (note,)
    if not sform_code or not qform_code or np.allclose(sform, qform, atol=1e-3):
        return (sform if sform_code else qform), ()
    directions = sform[:3, :3] / np.linalg.norm(sform[:3, :3], axis=0)
    if sform_code == SCANNER_CODE or not np.allclose(directions.T @ directions, np.eye(3), atol=1e-4):
        return sform, ("The file's qform and sform differ. The sform is used.",)
    return qform, (
        "The file's qform and sform differ. The qform is used, as in Slicer: the sform is not the scanner's.",
    )
