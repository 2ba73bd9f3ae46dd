"""All outputs of one vessel."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..lumen.segments import LUMEN_LABELS, lumen_labels
from ..model.scan import Scan
from ..model.stenosis import Stenosis
from ..model.track import Track
from ..pipeline import measure_stenosis
from ..progress import Progress, no_progress
from ..reformat import Frames, reformat_width, straightened, stretched
from ..tracking.probability import TUBE_LABELS, tube_labels, tube_probability
from .curves import write_markups, write_polydata, write_table
from .lumen_table import write_sections
from .result import Result, result_to_bytes
from .safe_output import output_folder
from .summary import write_summary
from .surfaces import write_surface
from .volumes import write_colour_table, write_labels, write_volume

_MOST_VOLUME_VOXELS = 16e6


def save_outputs(
    scan: Scan,
    track: Track,
    folder: str | os.PathLike[str],
    name: str = "vessel",
    *,
    stenosis: Stenosis | None = None,
    dicom: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Publish all outputs in `folder`, whole or not at all. The stenosis is measured unless it is given."""
    with output_folder(folder, overwrite) as staging:
        written = write_outputs(scan, track, staging, name, stenosis=stenosis, dicom=dicom, progress=progress)
    return [Path(folder).expanduser() / path.relative_to(staging) for path in written]


def write_outputs(
    scan: Scan,
    track: Track,
    folder: str | os.PathLike[str],
    name: str = "vessel",
    *,
    stenosis: Stenosis | None = None,
    dicom: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Fill the empty folder that `output_folder` gives, for callers who open it before their long work."""
    folder, grade = Path(folder), stenosis or measure_stenosis(scan, track)
    if dicom:  # first, because it alone can refuse the scan
        from .dicom_export import export_dicom

        export_dicom(scan, track, folder / "dicom", name, progress=lambda share, stage: progress(share / 2, stage))
    done = 0.5 * dicom
    # Sampling and compressing release the GIL, which importing Matplotlib and drawing with it do not.
    with ThreadPoolExecutor(1) as helper:
        volumes = [
            helper.submit(_write_reformats, scan, track, folder),
            helper.submit(_write_label_maps, scan, track, grade, folder),
        ]
        progress(done, "Writing curves and tables")
        _write_geometry(scan, track, grade, folder, name)
        progress(done + 0.1, "Drawing the pictures")
        _write_pictures(scan, track, grade, folder, name)
        progress(0.9, "Writing volumes")
        for volume in volumes:
            volume.result()
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def write_brief_outputs(scan: Scan, track: Track, folder: Path, name: str, *, stenosis: Stenosis) -> None:
    """Only what a review needs. The rest can be made from the result file and the scan."""
    _write_result(scan, track, stenosis, folder, name)
    _write_review_pictures(scan, track, stenosis, folder, name)


def _write_result(scan: Scan, track: Track, stenosis: Stenosis, folder: Path, name: str) -> None:
    (folder / "result.npz").write_bytes(result_to_bytes(Result.of(scan, track, name, stenosis)))


def _write_geometry(scan: Scan, track: Track, stenosis: Stenosis, folder: Path, name: str) -> None:
    _write_result(scan, track, stenosis, folder, name)
    write_summary(scan, track, stenosis, folder / "summary.json", name)
    write_markups(track, folder / "centerline.mrk.json", name)
    write_polydata(track, folder / "centerline.vtp")
    write_table(track, folder / "centerline.csv")
    write_sections(stenosis.lumen, folder / "sections.csv")
    write_surface(stenosis.lumen, folder / "lumen.stl")


def _write_label_maps(scan: Scan, track: Track, stenosis: Stenosis, folder: Path) -> None:
    probability, labels = tube_probability(scan, track), [(value, name, rgb) for value, name, _, rgb in TUBE_LABELS]
    write_volume(probability, folder / "tube-probability.nrrd")
    write_labels(tube_labels(probability), labels, folder / "tube-labels.nrrd")
    write_colour_table(labels, folder / "tube-labels.ctbl")
    write_labels(lumen_labels(scan, stenosis.lumen), LUMEN_LABELS, folder / "lumen.seg.nrrd", scan)


def _write_reformats(scan: Scan, track: Track, folder: Path) -> None:
    frames, width = Frames(track.points), reformat_width(scan, track)
    for kind, depth in ((straightened, width), (stretched, width / 3)):
        coarse = kind(frames, 0, width, min(width / 16, 50))
        box = np.prod(coarse.shape) * coarse.pixel**2 * depth
        pixel = max(float(scan.spacing.min()), float(box / _MOST_VOLUME_VOXELS) ** (1 / 3))
        volume = kind(frames, 0, width, pixel).volume(scan, depth)
        voxels = np.nan_to_num(volume.voxels, copy=False, nan=np.nan_to_num(np.fmin.reduce(volume.voxels, axis=None)))
        if scan.voxels.dtype.kind in "iu" and scan.voxels.itemsize == 2:
            voxels = voxels.round().astype(scan.voxels.dtype)
        write_volume(Scan(voxels, volume.ijk_to_ras), folder / f"cpr-{kind.__name__}.nrrd")


def _write_review_pictures(scan: Scan, track: Track, stenosis: Stenosis, folder: Path, name: str) -> None:
    from ..pictures.cpr import write_cpr_picture
    from ..pictures.overview import write_overview_picture

    write_overview_picture(scan, track, folder / "overview.png", name)
    sections = {"narrowest": stenosis.narrowest, "reference": stenosis.reference}
    marks = {label: section.position for label, section in sections.items() if section is not None}
    write_cpr_picture(scan, track, folder / "cpr.png", name, marks)


def _write_pictures(scan: Scan, track: Track, stenosis: Stenosis, folder: Path, name: str) -> None:
    from ..pictures.stenosis import write_stenosis_picture
    from ..report.vessel import write_report

    _write_review_pictures(scan, track, stenosis, folder, name)
    write_stenosis_picture(scan, stenosis, folder / "stenosis.png")
    pictures = ((folder / "stenosis.png").read_bytes(), (folder / "cpr.png").read_bytes())
    write_report(scan, track, stenosis, folder / "report.html", name, pictures)
