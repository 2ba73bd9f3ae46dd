"""From a folder, a zip, a DICOMDIR or one file to a scan."""

import math
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from ....errors import InputError
from ....model.arrays import Array
from ....model.scan import Scan
from ....progress import Progress
from ...failures import reading, too_large_for_memory
from ...lps import LPS_TO_RAS
from ..limits import MAX_GRID_PER_SLICE, check_voxel_count
from .choice import choose_stack, summary
from .files import Files, in_folder
from .grid import Grid, fit_grid
from .headers import Frame, Header, Skipped, read_frames
from .pixels import Decoder
from .stacks import Stack, sort_into_stacks

HEADER_SHARE = 0.5  # of the time


def read_dicom(path: Path, series: str | int | None, progress: Progress) -> Scan:
    with Files() as files, Decoder(files) as decoder:
        closed: list[Path] = []
        with reading(path):
            paths, own = _candidates(files, path, closed)
        frames, skipped = _survey(files, paths, progress)
        own = own if series in (None, "") else None
        if own:
            frames = [frame for frame in frames if frame.header.series == own.series]
        if not frames and closed:
            raise InputError.about(closed[0], "cannot be read: Permission denied.", "A folder of the scan")
        if not frames:
            raise _why_nothing(path, skipped)
        stacks = sort_into_stacks(frames, decoder.values)
        stack = choose_stack(stacks, series, decoder.values, holding=path if own else None)
        _refuse_damage(stack, skipped)
        grid = fit_grid(stack)
        _check_size(stack, grid, f"Series {stack.name} of {path}")
        try:
            voxels, gaps = _fill(stack, grid, decoder, progress)
        except MemoryError as error:
            raise too_large_for_memory(path) from error

    chosen = [f"Series {stack.name} ({summary(stack)}) is used, of {len(stacks)} found."] if len(stacks) > 1 else []
    sources = tuple(dict.fromkeys(frame.header.path.absolute() for frame in stack.frames))
    notes = (*chosen, *stack.notes, *grid.notes)
    if closed:
        notes += (f"{len(closed)} subfolders could not be read (permission denied). Slices or series may be missing.",)
    if stack.header.modality == "CT" and stack.frames[0].units.upper() not in ("", "HU"):
        notes += ("The series does not state its values as Hounsfield units, so calcium may be misjudged.",)
    thickness = float(np.median([frame.thickness for frame in stack.frames]))
    return Scan(
        voxels,
        LPS_TO_RAS @ grid.ijk_to_lps,
        stack.header.modality,
        notes,
        gaps,
        sources,
        slice_thickness=thickness if thickness > 0 else None,
        acquired=tuple(grid.levels),
    )


def _candidates(files: Files, path: Path, closed: list[Path]) -> tuple[list[Path], Header | None]:
    """The files to look through and, if `path` is one slice, its header."""
    if path.is_dir():
        return in_folder(path, closed=closed), None
    if path.name.upper() == "DICOMDIR":  # its index is often stale, or in another letter case than the files
        return in_folder(path.parent, closed=closed), None
    frames = read_frames(files, path)
    if isinstance(frames, Skipped):
        raise _why_nothing(path, [frames])
    if frames:
        return in_folder(path.parent, nested=False), frames[0].header
    if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        return files.in_zip(path), None
    raise InputError.about(path, "is not DICOM, a zip of DICOM, NRRD, NIfTI, MetaImage or a 2D image.")


def _survey(files: Files, paths: list[Path], progress: Progress) -> tuple[list[Frame], list[Skipped]]:
    frames, skipped = [], []
    for n, path in enumerate(paths):
        progress(HEADER_SHARE * n / len(paths), "Reading headers")
        found = read_frames(files, path)
        if isinstance(found, Skipped):
            skipped.append(found)
        else:
            frames += found
    return frames, skipped


def _why_nothing(path: Path, skipped: list[Skipped]) -> InputError:
    if not skipped:
        cause = "holds no DICOM files. To read a volume file or a zip in it, give that file's own path."
        return InputError.about(path, cause, "The folder or zip")
    if damaged := [file for file in skipped if file.damaged]:
        return InputError(damaged[0].reason, damaged[0].public_reason)
    reason = Counter(file.reason for file in skipped).most_common(1)[0][0]
    example = next(file.path for file in skipped if file.reason == reason)
    subject = example if example == path else f"{path} holds no volume. {example}"
    return InputError.about(subject, f"is no slice of a volume: {reason}.", "A DICOM file")


def _refuse_damage(stack: Stack, skipped: list[Skipped]) -> None:
    """A damaged file that is, or may be, a slice of this stack is never passed over in silence."""
    folders = {frame.header.path.parent for frame in stack.frames}
    for file in skipped:
        if file.damaged and (file.series == stack.header.series if file.series else file.path.parent in folders):
            advice = "Copy it again, or remove it to read the series without it."
            raise InputError(f"{file.reason} {advice}", f"{file.public_reason} {advice}")


def _check_size(stack: Stack, grid: Grid, name: str) -> None:
    check_voxel_count((*stack.frames[0].shape[::-1], grid.depth), name)
    if grid.depth > MAX_GRID_PER_SLICE * len(stack.frames):
        raise InputError.about(
            name,
            f"has {len(stack.frames)} slices spread over {np.ptp(stack.heights):.0f} mm. "
            "Most of it is missing, or a slice has a wrong position.",
            "The series",
        )


def _fill(stack: Stack, grid: Grid, decoder: Decoder, progress: Progress) -> tuple[Array, tuple[tuple[int, int], ...]]:
    """Decodes each slice once, and holds only two beside the volume."""
    voxels: Array = np.empty(0)
    below: Array = np.empty(0)
    gaps, lowest = [], np.inf
    for n, (frame, level) in enumerate(zip(stack.frames, grid.levels, strict=True)):
        progress(HEADER_SHARE + (1 - HEADER_SHARE) * n / len(stack.frames), "Reading slices")
        above = _in_line(decoder.values(frame), grid.shifts[n])
        lowest = min(lowest, above.min())
        if n == 0:
            voxels = np.empty((grid.depth, *frame.shape), above.dtype)
        elif not np.can_cast(above.dtype, voxels.dtype):
            filled = voxels[: math.floor(grid.levels[n - 1]) + 1]
            voxels = np.empty(voxels.shape, above.dtype)
            voxels[: len(filled)] = filled
            del filled
        if level.is_integer():
            voxels[int(level)] = above
        start = grid.levels[max(n - 1, 0)]
        between = range(math.floor(start) + 1, math.ceil(level))
        if between and not grid.trusted[n - 1]:
            gaps.append((between.start, between.stop))
        elif between:
            change = above.astype(np.float32) - below
            for k in between:
                blend = below + change * np.float32((k - start) / (level - start))
                voxels[k] = blend if voxels.dtype.kind == "f" else np.rint(blend)
        below = above
    for start, stop in gaps:
        voxels[start:stop] = lowest
    return voxels, tuple(gaps)


def _in_line(values: Array, shift: Array) -> Array:
    if not shift.any():
        return values
    from scipy import ndimage

    return ndimage.shift(values, shift, order=1, mode="grid-constant", cval=values.min())
