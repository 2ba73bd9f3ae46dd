"""All outputs of one vessel. This derives what they show, and hands it to the writers, which measure nothing."""

from __future__ import annotations

import io
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .io.curves import write_markups, write_polydata, write_table
from .io.lumen_table import write_sections
from .io.output_names import vessel_files
from .io.result import Result, result_to_bytes
from .io.safe_output import output_folder
from .io.summary import write_summary
from .io.surfaces import write_surface
from .io.volumes import write_colour_table, write_labels, write_volume
from .lumen.segments import LUMEN_LABELS, lumen_labels
from .measures.shape import measure_shape
from .model.artery import Artery
from .model.scan import Scan
from .model.stenosis import Stenosis
from .model.track import Track
from .pipeline import measure_artery
from .progress import Progress, no_progress, part
from .reformat import Frames, reformat_width, straightened, stretched
from .tracking.probability import TUBE_LABELS, tube_labels, tube_probability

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
    with output_folder(folder, overwrite, vessel_files(dicom), [scan.file]) as staging:
        artery = Artery(name, track, stenosis) if stenosis else measure_artery(scan, track, name)
        written = write_outputs(scan, artery, staging, dicom=dicom, progress=progress)
    return [Path(folder).expanduser() / path.relative_to(staging) for path in written]


def write_report(scan: Scan, track: Track, stenosis: Stenosis, path: str | Path, name: str = "") -> None:
    """An HTML file with the grade, the pictures that it is checked by, and all figures. `name` is its title."""
    from .pictures.cpr import write_cpr_picture
    from .pictures.stenosis import write_stenosis_picture

    sections, reformats = io.BytesIO(), io.BytesIO()
    write_stenosis_picture(scan, stenosis, sections)
    write_cpr_picture(scan, track, reformats, "", _marks(stenosis))
    _write_page(scan, Artery(name, track, stenosis), Path(path), sections.getvalue(), reformats.getvalue())


def write_outputs(
    scan: Scan, artery: Artery, folder: Path, *, dicom: bool = False, progress: Progress = no_progress
) -> list[Path]:
    """Fill the empty folder that `output_folder` gives, for callers who open it before their long work."""
    track = artery.centerline
    if dicom:  # first, because it alone can refuse the scan
        from .io.dicom_export import export_dicom

        export_dicom(scan, track, folder / "dicom", artery.name, progress=part(progress, 0.0, 0.5))
    done = 0.5 * dicom
    # Sampling and compressing release the GIL, which drawing does not.
    with ThreadPoolExecutor(1) as helper:
        volumes = [
            helper.submit(_write_reformats, scan, track, folder),
            helper.submit(_write_label_maps, scan, track, artery.stenosis, folder),
        ]
        progress(done, "Writing curves and tables")
        _write_geometry(scan, artery, folder)
        progress(done + 0.1, "Drawing the pictures")
        _write_pictures(scan, artery, folder)
        progress(0.9, "Writing volumes")
        for volume in volumes:
            volume.result()
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def write_brief_outputs(scan: Scan, artery: Artery, folder: Path) -> None:
    """Only what a review needs. The rest can be made from the result file and the scan."""
    _write_result(scan, artery, folder)
    _write_review_pictures(scan, artery, folder)


def _write_result(scan: Scan, artery: Artery, folder: Path) -> None:
    result = Result.of(scan, artery.centerline, artery.name, artery.stenosis)
    (folder / "result.npz").write_bytes(result_to_bytes(result))


def _write_geometry(scan: Scan, artery: Artery, folder: Path) -> None:
    track, lumen = artery.centerline, artery.stenosis.lumen
    _write_result(scan, artery, folder)
    write_summary(scan, artery, measure_shape(track), folder / "summary.json")
    write_markups(track, folder / "centerline.mrk.json", artery.name)
    write_polydata(track, folder / "centerline.vtp")
    write_table(track, folder / "centerline.csv")
    write_sections(lumen, folder / "sections.csv")
    write_surface(lumen, folder / "lumen.stl")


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


def _write_review_pictures(scan: Scan, artery: Artery, folder: Path) -> None:
    from .pictures.cpr import write_cpr_picture
    from .pictures.overview import write_overview_picture
    from .pictures.stenosis import write_stenosis_picture

    write_stenosis_picture(scan, artery.stenosis, folder / "stenosis.png")
    write_overview_picture(scan, artery.centerline, folder / "overview.png", artery.name)
    write_cpr_picture(scan, artery.centerline, folder / "cpr.png", artery.name, _marks(artery.stenosis))


def _write_pictures(scan: Scan, artery: Artery, folder: Path) -> None:
    _write_review_pictures(scan, artery, folder)
    sections, reformats = ((folder / name).read_bytes() for name in ("stenosis.png", "cpr.png"))
    _write_page(scan, artery, folder / "report.html", sections, reformats)


def _write_page(scan: Scan, artery: Artery, path: Path, sections_png: bytes, reformats_png: bytes) -> None:
    from .report.vessel import vessel_page

    page = vessel_page(scan, artery, measure_shape(artery.centerline), sections_png, reformats_png)
    path.write_text(page, encoding="utf-8", errors="replace")


def _marks(stenosis: Stenosis) -> dict[str, float]:
    sections = {"narrowest": stenosis.narrowest, "reference": stenosis.reference}
    return {label: section.position for label, section in sections.items() if section is not None}
