"""How much the readers accept. Each limit is checked on headers, before anything is allocated."""

import math
from collections.abc import Iterable

from ...errors import InputError

MAX_VOXELS = 2**32  # 1024 x 1024 x 4096
MAX_IMAGE_PIXELS = 80_000_000  # of a 2D image, or of one slice
MAX_ZIP_BYTES = 32 * 2**30
MAX_ZIP_RATIO = 1000  # deflate gets this far only on bytes that are all alike
MAX_DEFLATED_BYTES = 2**29  # of one file in DICOM's deflated encoding, which is inflated whole
MAX_GRID_PER_SLICE = 100  # slices of the even grid for each slice that was scanned
WIDEST_TRUSTED_GAP_MM = 7.5  # about the width of a common carotid; a wider gap is not interpolated
MAX_FILES = 200_000
MAX_MARKUPS_BYTES = 64 * 2**20


def check_voxel_count(shape: Iterable[int], name: str) -> None:
    sizes = [int(size) for size in shape]
    if math.prod(sizes) > MAX_VOXELS:
        raise InputError.about(
            name,
            f"has {' x '.join(map(str, sizes))} voxels, more than the limit of {MAX_VOXELS:,}. "
            "Crop it to the region of the vessel.",
            "The scan",
        )
