"""CPRs and cross-sections as DICOM series of the source's study. This is the one output that names the patient."""

import itertools
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread

from ..errors import InputError
from ..imaging.units import is_ct
from ..model.arrays import Array
from ..model.artery import NAMES
from ..model.scan import Scan
from ..model.track import Track
from ..progress import Progress, no_progress
from ..reformat import Frames, Reformat, cross_section, display_window, straightened, stretched
from .derived_series import SOURCE_KEYWORDS, DerivedSeries
from .failures import reading
from .lps import LPS_TO_RAS
from .output_names import DICOM_FILES
from .read.dicom.files import Files
from .read.dicom.headers import Frame, Skipped, read_frames
from .read.dicom.pixels import AIR_HU, Decoder
from .safe_output import output_folder

ANGLES = tuple(range(0, 180, 15))  # the other half turn shows the same images from behind
SECTION_WIDTH_MM, SECTION_PIXEL_MM = 24.0, 0.2
MOST_ANGLES, MOST_SECTIONS = 360, 10_000
STRIPE_PIXELS = 4
LEAST_LIKENESS = 0.9  # the correlation of a source slice with the scan
FLIP = LPS_TO_RAS.diagonal()[:3]
DERIVATIONS = {
    "straightened": "Straightened curved planar reformat. Lengths along it and across it are true. Folds are striped.",
    "stretched": "Stretched curved planar reformat. Lengths within the curved surface are true. Folds are striped.",
    "sections": "Cross-section perpendicular to the centerline, seen from below.",
}


@dataclass(frozen=True)
class _Image:
    values: Array
    pixel: float
    corner: Array  # RAS
    axes: Array  # (2, 3): to the right and down, RAS
    comment: str


def export_dicom(
    scan: Scan,
    track: Track,
    folder: str | os.PathLike[str],
    name: str = "vessel",
    angles: Sequence[float] = ANGLES,
    section_step_mm: float = 1.0,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Write three series, each in a folder of its own: straightened CPRs, stretched CPRs and cross-sections.

    `scan.dicom_files` are the source series. The scan and the track must be in its patient coordinates.
    """
    if not 1 <= len(angles) <= MOST_ANGLES:
        raise InputError(f"A DICOM export takes 1 to {MOST_ANGLES} angles, not {len(angles)}.")
    if not track.length / MOST_SECTIONS <= section_step_mm < np.inf:
        raise InputError(f"Sections of this track must be at least {track.length / MOST_SECTIONS:.3g} mm apart.")
    (source, units), frames = source_header(scan), Frames(track.points)
    if source.get("Modality") == "CT" and units in ("", "HU"):
        units = "HU" if is_ct(replace(scan, modality="CT")) else "US"  # "unspecified"
    outside = AIR_HU if units == "HU" else 0
    positions = np.arange(0, frames.length + 1e-6, section_step_mm)
    window, written = display_window(scan, track.points), []
    makers = {
        "straightened": (_curved(scan, frames, "straightened", angle, outside, window) for angle in angles),
        "stretched": (_curved(scan, frames, "stretched", angle, outside, window) for angle in angles),
        "sections": (_section(scan, frames, position, outside) for position in positions),
    }
    with output_folder(folder, overwrite, DICOM_FILES, scan.dicom_files) as staging:
        for number, (kind, maker) in enumerate(makers.items()):
            description = f"{'Cross-sections' if kind == 'sections' else f'CPR {kind}'} {name}"
            series = DerivedSeries(
                source, _first_number(track, name) + number, description, f"CPR_{kind.upper()}"[:16], DERIVATIONS[kind]
            )
            if kind != "sections":
                series.leave_frame_of_reference()
            images = []
            for image in maker:
                progress(number / len(makers), "Writing DICOM")
                images.append(image)
            series.set_scale(
                _slope(images, scan, outside), units or "US", window, images[0].pixel, float(scan.spacing.max())
            )
            (staging / kind).mkdir()
            for image in _of_one_size(images, outside):
                path = series.write(image.values, image.corner * FLIP, image.axes * FLIP, image.comment, staging / kind)
                written.append(Path(folder).expanduser() / kind / path.name)
    return written


def _first_number(track: Track, name: str) -> int:
    """The last digits of its first series' number. Each named artery has three of its own, and other names share 36."""
    known = name if name in NAMES or track.course is None else track.course.name
    if known in NAMES:
        return 4 + 3 * list(NAMES).index(known)
    if name == "vessel":
        return 1
    is_right = "right" in name.lower() or name.upper().startswith(("R ", "RICA"))
    return 4 + 3 * (len(NAMES) + 2 * (zlib.crc32(name.encode(errors="replace")) % 6) + is_right)


class _Everywhere:
    """A source without an outside, so that only a fold is blank in its reformat."""

    def sample(self, ras: Array, /) -> Array:
        return np.zeros(ras.shape[:-1])


def _curved(scan: Scan, frames: Frames, kind: str, angle: float, outside: float, window: tuple[float, float]) -> _Image:
    """A curved surface has no plane. It gets its mean orientation, with the vessel's middle in its true place."""
    view = (straightened if kind == "straightened" else stretched)(frames, angle)
    image = _flattened(view, view.pixel_at(frames.length / 2), scan, outside, f"Turned by {angle:g} degrees")
    rows, columns = np.nonzero(np.isnan(view.image(_Everywhere())))  # stripes, which no tissue and no air looks like
    image.values[rows, columns] = np.interp((rows + columns) // STRIPE_PIXELS % 2, (-2, 7), window)
    return image


def _section(scan: Scan, frames: Frames, position: float, outside: float) -> _Image:
    view = cross_section(frames, position, width=SECTION_WIDTH_MM, pixel=SECTION_PIXEL_MM)
    return _flattened(view, np.zeros(2), scan, outside, f"{position:.1f} mm along the centerline")


def _flattened(view: Reformat, anchor: Array, scan: Scan, outside: float, comment: str) -> _Image:
    right, up = view.axes()
    axes = np.array([right, -up])
    corner = view.to_world(anchor) - view.pixel * anchor @ axes
    return _Image(view.image(scan, outside=outside), view.pixel, corner, axes, comment)


def _of_one_size(images: list[_Image], outside: float) -> Iterator[_Image]:
    """Many viewers cannot page through images of several sizes."""
    shape: Array = np.max([image.values.shape for image in images], axis=0)
    for image in images:
        before = (shape - image.values.shape) // 2
        margins = np.column_stack([before, shape - image.values.shape - before])
        corner = image.corner - image.pixel * before[::-1] @ image.axes
        yield _Image(
            np.pad(image.values, margins, constant_values=outside), image.pixel, corner, image.axes, image.comment
        )


def _slope(images: list[_Image], scan: Scan, outside: float) -> float:
    """Whole units where they are the scan's own and fit in 16 bits; else the finest step that fits."""
    step = max(float(np.abs(image.values).max()) for image in images) / 32_000
    return 1.0 if step == 0 or (step <= 1 and (outside == AIR_HU or scan.voxels.dtype.kind != "f")) else step


def source_header(scan: Scan) -> tuple[Dataset, str]:
    """A source file's header and Rescale Type, once its pixels show that it is this scan, in this place."""
    if not scan.dicom_files:
        raise InputError("A DICOM export joins the study of its source, and this scan was not read from DICOM.")
    paths = [Path(path) for path in scan.dicom_files]
    middle_first = paths[len(paths) // 2 :] + paths[: len(paths) // 2]
    with Files() as files, Decoder(files) as decoder:
        frames = (frame for path in middle_first for frame in _frames_of(files, path))
        compared = ((frame, score) for frame in frames if (score := _likeness(scan, frame, decoder)) is not None)
        for frame, likeness in itertools.islice(compared, 5):
            if likeness >= LEAST_LIKENESS:
                with reading(frame.header.path), files.open(frame.header.path) as file:
                    header = dcmread(file, stop_before_pixels=True, force=True, specific_tags=SOURCE_KEYWORDS)
                    return header, frame.units
    raise InputError(
        "The scan does not match its DICOM series: it has been moved, transformed or filtered since it was read. "
        "Export from the series as it was read."
    )


def _frames_of(files: Files, path: Path) -> list[Frame]:
    frames = read_frames(files, path)
    if isinstance(frames, Skipped) and frames.damaged:
        raise InputError(f"The source series is needed for a DICOM export, but {frames.reason}")
    return [] if isinstance(frames, Skipped) else frames


def _likeness(scan: Scan, frame: Frame, decoder: Decoder) -> float | None:
    """None where the slice says nothing: it is blank, or outside a cropped scan."""
    rows, columns = np.indices(frame.shape)[:, ::3, ::3].reshape(2, -1)
    in_scan = scan.sample((frame.position + np.column_stack([columns, rows]) @ frame.axes) * FLIP)
    shared = np.isfinite(in_scan)
    if shared.sum() < 16:
        return None
    in_file, in_scan = decoder.values(frame)[rows, columns][shared], in_scan[shared]
    if not np.ptp(in_file.astype(float)):
        return None
    return float(np.corrcoef(in_file, in_scan)[0, 1]) if np.ptp(in_scan) else 0.0
