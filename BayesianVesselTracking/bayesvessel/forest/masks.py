"""Where a mask lies on its image."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..model.arrays import Array
from ..model.scan import Scan

EMPTY_MASK = "The mask leaves nothing of the image: it is empty, or lies elsewhere."


def placed_mask(mask: Scan | ArrayLike, scan: Scan) -> tuple[Scan, tuple[str, ...]]:
    """1 for every label, on a grid in the scan's world, and notes on how it was put there."""
    if not isinstance(mask, Scan):
        mask = Scan(np.asarray(mask), scan.ijk_to_ras)
        if mask.voxels.shape != scan.voxels.shape:
            raise InputError(f"The mask has shape {mask.voxels.shape}, but the image has {scan.voxels.shape}.")
    matrix, notes = _placement(mask, scan)
    return Scan(((mask.voxels > 0) | (mask.voxels < 0)).view(np.uint8), matrix), notes


def _placement(mask: Scan, scan: Scan) -> tuple[Array, tuple[str, ...]]:
    same_size = mask.voxels.shape == scan.voxels.shape
    is_photograph = len(scan.voxels) == 1 and not scan.oriented and _states_no_place(scan)
    if same_size and (is_photograph or _states_no_place(mask)) and not _is_reordered(mask, scan):
        return scan.ijk_to_ras, ()
    if _states_no_place(mask) and not (mask.oriented and _states_no_place(scan)):
        raise InputError(
            f"The mask is {_size(mask)} and the image {_size(scan)}, and the mask does not say where it lies. "
            "Give a mask of the image's size."
        )
    if not is_photograph or _extent(mask, mask.ijk_to_ras, scan) == "whole":
        return mask.ijk_to_ras, ()
    # Slicer and ITK size a photograph's pixels by its DPI, and Slicer cuts a mask down to what is painted.
    in_pixels = np.diag([*1 / mask.spacing, 1]) @ mask.ijk_to_ras
    if _extent(mask, in_pixels, scan) == "beyond":
        raise InputError(f"The mask, of {_size(mask)}, reaches beyond the image, of {_size(scan)}.")
    column, row, _ = np.rint(scan.to_ijk(in_pixels[:3, 3])).astype(int)
    return in_pixels, (
        f"The mask is {_size(mask)} and the image {_size(scan)}. It lies at column {column}, row {row}.",
    )


def _states_no_place(scan: Scan) -> bool:
    return bool(np.allclose(np.abs(scan.ijk_to_ras), np.eye(4)))


def _is_reordered(mask: Scan, scan: Scan) -> bool:
    """Whether the mask covers the same box, with its voxels in another order."""
    same_box = np.allclose(np.sort(mask.corners(), axis=0), np.sort(scan.corners(), axis=0), atol=0.01)
    return bool(same_box and not np.allclose(mask.corners(), scan.corners(), atol=0.01))


def _extent(mask: Scan, matrix: Array, photograph: Scan) -> str:
    edges = photograph.to_ijk(Scan(mask.voxels, matrix).to_ras([(-0.5, -0.5, 0), (*mask.size[:2] - 0.5, 0)]))[:, :2]
    low, high = edges.min(axis=0) + 0.5, edges.max(axis=0) + 0.5 - photograph.size[:2]
    if np.abs([low, high]).max() < 1:
        return "whole"
    return "beyond" if low.min() <= -1 or high.max() >= 1 else "part"


def _size(scan: Scan) -> str:
    return " x ".join(map(str, scan.size[: 2 + (len(scan.voxels) > 1)])) + " pixels"
