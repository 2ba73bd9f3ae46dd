"""What is done to the values of a scan that has been read. Each repair leaves a note."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...imaging.units import has_grey_levels, is_ct, storage_offset
from ...model.arrays import Array
from ...model.scan import Scan, runs_without_numbers
from .limits import WIDEST_TRUSTED_GAP_MM


def noted(scan: Scan, note: str) -> Scan:
    return replace(scan, notes=(*scan.notes, note))


def without_nans(scan: Scan, path: Path) -> Scan:
    """Slices without numbers count as missing, and other such voxels become background."""
    if scan.voxels.dtype.kind != "f" or all(np.isfinite(plane).all() for plane in scan.voxels):
        return scan
    lowest = min(plane.min(where=np.isfinite(plane), initial=np.inf) for plane in scan.voxels)
    if not np.isfinite(lowest):
        raise InputError.about(path, "holds no numbers: every voxel is NaN or infinite.")
    scan = _blank_slices_along_k(replace(scan, voxels=np.require(scan.voxels, requirements="W")))
    blank, count = runs_without_numbers(scan.voxels), 0
    for plane in scan.voxels:  # a slice at a time, so that memory stays flat
        holes = ~np.isfinite(plane)
        plane[holes] = lowest
        count += int(holes.sum())
    if count := count - int(np.diff(blank).sum()) * scan.voxels[0].size:
        scan = noted(scan, f"{count:,} voxels were NaN or infinite, and now hold the scan's lowest value, {lowest:g}.")
    return _as_missing(scan, blank) if len(blank) else scan


def _blank_slices_along_k(scan: Scan) -> Scan:
    """The same voxels in the same places. Gaps run along k, so another axis with blank slices inside becomes k."""
    for axis in range(3):
        voxels = scan.voxels.swapaxes(0, axis)
        if any(start > 0 and stop < len(voxels) for start, stop in runs_without_numbers(voxels)):
            matrix = scan.ijk_to_ras.copy()
            matrix[:, [2, 2 - axis]] = matrix[:, [2 - axis, 2]]
            return replace(scan, voxels=voxels, ijk_to_ras=matrix, gaps=(), acquired=None) if axis else scan
    return scan


def _as_missing(scan: Scan, blank: Array) -> Scan:
    voxels, gaps = scan.voxels, set(scan.gaps)
    acquired = np.arange(len(voxels)) if scan.acquired is None else np.array(scan.acquired)
    for start, stop in blank.tolist():
        acquired = acquired[(acquired <= start - 1) | (acquired >= stop)]
        if start > 0 and stop < len(voxels) and (stop - start + 1) * scan.spacing[2] <= WIDEST_TRUSTED_GAP_MM:
            voxels[start - 1 : stop + 1] = np.linspace(voxels[start - 1], voxels[stop], stop - start + 2)
            gaps.discard((start, stop))
    note = (
        f"{np.diff(blank).sum()} slices were NaN, and count as missing. Gaps of up to {WIDEST_TRUSTED_GAP_MM:g} mm "
        "are interpolated; a track stops at wider ones."
    )
    return noted(replace(scan, gaps=tuple(gaps), acquired=tuple(acquired)), note)


def in_hounsfield_units(scan: Scan) -> Scan:
    """Takes away the offset with which a CT was stored, and says so where a volume's kind is left to guess."""
    if scan.size.min() < 3:
        return scan
    if offset := storage_offset(scan):
        voxels = scan.voxels
        if voxels.dtype.kind == "u":
            fits = voxels.dtype == np.uint16 and int(voxels.max()) - offset < 2**15
            voxels = (voxels - np.uint16(offset)).view(np.int16) if fits else voxels.astype(np.float32) - offset
        else:
            voxels = np.maximum(voxels, offset - 2**15) - offset
        note = f"The values are those of a CT with about {offset} added. That is taken away, to give Hounsfield units."
        return noted(replace(scan, voxels=voxels, modality="CT"), note)
    if not scan.modality and has_grey_levels(scan) and not is_ct(scan):
        return noted(
            scan,
            "The file names no modality and its values are not Hounsfield units, so it is taken as MRA. If it is a "
            "rescaled or windowed CT, calcium and bone can pass for lumen: use the original.",
        )
    return scan
