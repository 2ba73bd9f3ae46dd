"""NIfTI and Analyze, through NiBabel. ITK refuses a skewed matrix, or silently takes the qform in its place."""

import gzip
import math
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from ...errors import InputError
from ...model.arrays import Array
from ...model.scan import Scan
from ..lps import LPS_TO_RAS
from .checksums import GZIP_MAGIC, damage_error
from .limits import check_voxel_count
from .pairs import nifti_pair

SCANNER_CODE = 1
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and microns; all else is taken as mm
HEADERS = (nibabel.Nifti1Header, nibabel.Nifti2Header, nibabel.Spm2AnalyzeHeader)
LONGEST_HEADER = 540


def read_nifti(path: Path, as_mask: bool = False) -> Scan:
    header_path, data_path = nifti_pair(path)
    with ExitStack() as stack:
        head = _opened(header_path, stack)
        data = head if data_path == header_path else _opened(data_path, stack)
        try:
            header = _header(head, path, is_single=data is head)
            volumes = math.prod(header.get_data_shape()[3:])
            if volumes > 1 and not as_mask:
                raise InputError.about(
                    path, f"holds {volumes} volumes (phases, echoes or channels). Save the one to use."
                )
            if header.get_data_dtype().kind not in "iuf" and not as_mask:
                raise InputError.about(path, "holds colours or complex numbers, not one intensity per voxel.")
            check_voxel_count(header.get_data_shape(), str(path))
            proxy = ArrayProxy(data, header, mmap=False)
            voxels = _any_label(proxy) if as_mask else _voxels(proxy)
            for file in (head, data):
                while isinstance(file, gzip.GzipFile) and file.read(2**20):  # its checksum is compared at the end
                    pass
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            if not str(error).startswith("Not a gzipped file"):  # bytes after a sound stream do no harm
                raise damage_error(path) from error
    matrix, notes = _placement(header, path)
    oriented = matrix is not None
    if matrix is None:
        matrix = LPS_TO_RAS @ np.diag([*_voxel_size(header), 1.0])
    if "xyzt_units" in header:
        matrix[:3] *= MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return Scan(voxels, matrix, notes=notes, oriented=oriented)


def _opened(path: Path, stack: ExitStack) -> Any:
    """Its first bytes say whether it is compressed; its name often does not."""
    file = stack.enter_context(path.open("rb"))
    return stack.enter_context(gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == GZIP_MAGIC else file


def _header(file: Any, path: Path, is_single: bool) -> Any:
    start = file.read(LONGEST_HEADER)
    kind = next((kind for kind in HEADERS if kind.may_contain_header(start)), None)
    if kind is None:
        raise InputError.about(path, "is damaged, or is not NIfTI: it does not start with such a header.")
    header: Any = kind(start[: kind.sizeof_hdr])
    if is_single and not header.get_data_offset():
        header.set_data_offset(kind.sizeof_hdr + 4)
    return header


def _voxels(proxy: Any) -> Array:
    """Scaled values in native byte order. Slice by slice, as NiBabel would scale the whole volume in float64."""
    proxy = proxy.reshape((*proxy.shape, 1, 1)[:3])
    scaled = (proxy.slope, proxy.inter) != (1, 0)
    voxels = np.empty(proxy.shape[::-1], np.float32 if scaled else proxy.dtype.newbyteorder("="))
    for k in range(len(voxels)):
        voxels[k] = proxy[:, :, k].T
    return voxels


def _any_label(proxy: Any) -> Array:
    shape = (*proxy.shape, 1, 1)[:3]
    layers = _voxels(proxy.reshape((*shape[:2], -1)))
    channels = [layers[name] for name in layers.dtype.names[:3]] if layers.dtype.names else [layers]
    return np.any([np.abs(channel) > 0 for channel in channels], axis=0).reshape(-1, *shape[::-1]).any(axis=0)


def _voxel_size(header: Any) -> Array:
    return np.array((*header.get_zooms(), 1, 1)[:3], float)


def _placement(header: Any, path: Path) -> tuple[Array | None, tuple[str, ...]]:
    """The matrix that Slicer would use, so that its markups fit; but a skewed sform is kept whole."""
    sform, qform, size = _form(header, "sform"), _form(header, "qform"), _voxel_size(header)
    if sform is None or (qform is not None and np.allclose(sform, qform, atol=2e-3 * size.min())):
        return (qform if sform is None else sform), ()
    lengths = np.linalg.norm(sform[:3, :3], axis=0)
    directions = sform[:3, :3] / lengths
    is_skewed = not np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)
    differ = ("The file's qform and sform differ. The sform is used.",) * (qform is not None)
    if qform is not None and header["sform_code"] != SCANNER_CODE and not is_skewed:
        return qform, (
            "The file's qform and sform differ. The qform is used, as in Slicer: the sform is not the scanner's.",
        )
    across = 1 / np.linalg.norm(np.linalg.inv(sform[:3, :3]), axis=1)  # a tilted scan's slices are this far apart
    agrees = np.isclose(lengths, size, rtol=2e-3) | np.isclose(across, size, rtol=2e-3)
    if agrees[: len(header.get_data_shape())].all():
        return sform, differ
    sizes = f"{_mm(lengths)} in its sform and {_mm(size)} in its pixdim"
    if is_skewed or (size == 1).all():  # a pixdim of ones may never have been set
        raise InputError.about(path, f"states two voxel sizes: {sizes}. Mend the one that is wrong.")
    sform[:3, :3] = directions * size
    return sform, (f"The file states two voxel sizes: {sizes}. The pixdim is used, as in Slicer.",)


def _form(header: Any, name: str) -> Array | None:
    """None if the file does not state it, or states one that is all zero or otherwise no placement."""
    if f"{name}_code" not in header or not header[f"{name}_code"]:
        return None
    try:
        matrix = np.array(getattr(header, f"get_{name}")())
    except ValueError:  # a quaternion that is no rotation
        return None
    return matrix if np.isfinite(matrix).all() and np.linalg.matrix_rank(matrix[:3, :3]) == 3 else None


def _mm(size: Array) -> str:
    return " x ".join(f"{each:.4g}" for each in size)
