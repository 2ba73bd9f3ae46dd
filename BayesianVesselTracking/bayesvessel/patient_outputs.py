"""All outputs of a scan's named arteries. As in `outputs`, the writers are handed what they show."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np

from .errors import InputError
from .io.arteries_file import FILE_NAME, arteries_to_bytes
from .io.output_names import arteries_files
from .io.safe_output import output_file, output_folder
from .io.tables import write_rows
from .measures.tables import artery_rows, segment_rows
from .measures.tree import artery_labels, downstream, filling, lineage
from .measures.workup import work_up
from .model.artery import Arteries
from .model.course import INTERNAL
from .model.scan import Scan
from .model.workup import Site, Workup
from .pictures.site import write_site_picture
from .pictures.tree import write_tree_picture
from .progress import Progress, no_progress, part
from .reformat import lumen_window
from .report.impression import impression
from .report.patient import patient_page, site_title

MOST_LESIONS_SHOWN = 12
Window = tuple[float, float]  # level and width


def save_arteries(
    scan: Scan,
    arteries: Arteries,
    folder: str | os.PathLike[str],
    dicom: bool = False,
    overwrite: bool = False,
    *,
    window: Window | None = None,
    surface: bool = False,
    progress: Progress = no_progress,
) -> list[Path]:
    """Publish the patient's report and all other outputs in `folder`, whole or not at all.

    `window` is the level and width of the lesions' pictures. `surface` adds the whole tree's, capped.
    """
    with output_folder(folder, overwrite, arteries_files(dicom, surface), [scan.file]) as staging:
        workup = work_up(scan, arteries)
        write_arteries(scan, workup, staging, dicom=dicom, window=window, surface=surface, progress=progress)
        written = sorted(path.relative_to(staging) for path in staging.rglob("[!.]*") if path.is_file())
    return [Path(folder).expanduser() / path for path in written]


def write_arteries(
    scan: Scan,
    workup: Workup,
    folder: Path,
    *,
    dicom: bool = False,
    window: Window | None = None,
    surface: bool = False,
    label: str = "",
    progress: Progress = no_progress,
) -> None:
    """Fill the empty folder that `output_folder` gives. `label` tells on the report which row of a cohort it is."""
    arteries = workup.arteries
    filling(arteries)  # refuses a scan with nothing to show
    with ThreadPoolExecutor(1) as helper:
        volumes = helper.submit(_write_geometry, scan, workup, folder)
        progress(0.0, "Drawing the pictures")
        shown = [(site, site_png(scan, workup, site, window)) for site in key_sites(workup)]
        tree_png = write_brief_arteries(scan, workup, folder)
        progress(0.4, "Writing the report")
        page = patient_page(scan, workup, tree_png, shown, label)
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
        (folder / "impression.txt").write_text("\n".join(impression(workup)) + "\n", encoding="utf-8", errors="replace")
        write_rows(artery_rows(workup), folder / "arteries.csv")
        write_rows(segment_rows(workup), folder / "segments.csv")
        volumes.result()
    if surface:
        progress(0.5, "Building the surface")
        write_tree_surface(arteries, folder / "surface.vtp")
    if dicom:
        from .io.dicom_patient import export_patient

        def labels_on(grid: Scan) -> Scan:
            return artery_labels(grid, arteries)

        words = impression(workup)
        export_patient(scan, workup, words, tree_png, shown, labels_on, folder / "dicom", part(progress, 0.6, 1.0))


def write_brief_arteries(scan: Scan, workup: Workup, folder: Path) -> bytes:
    """The stored result and the picture of all arteries, which is also returned."""
    (folder / FILE_NAME).write_bytes(arteries_to_bytes(workup.arteries, scan))
    png = _png(lambda file: write_tree_picture(scan, workup.arteries, key_sites(workup), file))
    (folder / "arteries.png").write_bytes(png)
    return png


def write_tree_surface(
    arteries: Arteries,
    path: str | os.PathLike[str],
    names: Iterable[str] | None = None,
    *,
    capped: bool = True,
    step_mm: float = 0.3,
    overwrite: bool = False,
) -> None:
    """One watertight surface of these arteries, or of all, as `.vtp` or `.stl`. A `.json` beside it names its ends."""
    from .io.tree_files import write_mesh
    from .measures.surface import tree_mesh

    if Path(path).suffix.lower() not in (".vtp", ".stl"):
        raise InputError(f"A surface's name must end in .vtp or .stl, unlike {Path(path).name}.")
    with output_file(path, overwrite) as staged:
        write_mesh(tree_mesh(filling(arteries, names), step_mm, capped), staged)


def key_sites(workup: Workup) -> list[Site]:
    """The worst lesions, then each internal carotid that has none: its normal grade must be checked too."""
    sites = [site for site in workup.sites if len(site.course)]
    lesions = [site for site in sites if site.is_lesion][:MOST_LESIONS_SHOWN]
    clear = [site for site in sites if site.artery.endswith(INTERNAL) and not site.is_lesion]
    return lesions + clear


def site_png(scan: Scan, workup: Workup, site: Site, window: Window | None = None) -> bytes:
    artery = workup.arteries[site.artery]
    if window is None:
        lumen = (artery if artery.track else filling(workup.arteries)[0]).stenosis.lumen
        greys = lumen_window(float(np.median(lumen.blood)), lumen.tissue)
    elif len(window) == 2 and np.isfinite(window).all() and window[1] > 0:
        greys = window[0] - window[1] / 2, window[0] + window[1] / 2
    else:
        raise InputError(f"A window is a level and a width above 0, such as (300, 1000), not {window}.")
    title = site_title(site) + " (edited)" * artery.stenosis.is_edited
    return _png(lambda file: write_site_picture(scan, site, file, title, greys))


def _png(write: Callable[[IO[bytes]], None]) -> bytes:
    write(file := io.BytesIO())
    return file.getvalue()


def _write_geometry(scan: Scan, workup: Workup, folder: Path) -> None:
    from .io.tree_files import write_centerline_tree
    from .io.volumes import named_labels, write_labels

    arteries = workup.arteries
    write_labels(artery_labels(scan, arteries), named_labels(arteries), folder / "arteries.seg.nrrd", scan)
    tracks = {artery.name: downstream(artery) for artery in filling(arteries)}
    write_centerline_tree(tracks, [lineage(name, workup.parents) for name in tracks], folder / "centerlines.vtp")
