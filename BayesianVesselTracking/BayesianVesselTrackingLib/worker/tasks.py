"""What the worker can be asked to do. Slicer imports this file to name a task, so Numba is imported inside them."""

from __future__ import annotations

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesvessel.cohort.saved import Cohort, Entry
from bayesvessel.forest.result import Forest
from bayesvessel.forest.settings import ForestSettings
from bayesvessel.io.forest_files import save_forest, write_forest_outputs
from bayesvessel.io.result import Result, result_to_bytes
from bayesvessel.io.safe_output import MANIFEST
from bayesvessel.lumen.measure import measure_lumen
from bayesvessel.lumen.segments import lumen_labels
from bayesvessel.measures.grading import grade_stenosis
from bayesvessel.model.arrays import Array
from bayesvessel.model.lumen import Lumen
from bayesvessel.model.polyline import nearest_index
from bayesvessel.model.scan import Scan
from bayesvessel.model.stenosis import Stenosis
from bayesvessel.model.track import Track
from bayesvessel.tracking.probability import tube_labels, tube_probability

from .server import report
from .shared_scan import SharedScan


@dataclass(frozen=True, eq=False)
class Findings:
    """A track and everything that the scene shows of it."""

    track: Track
    lumen: Lumen
    tube_labels: Scan
    lumen_labels: Scan
    probability: Scan | None
    archive: bytes  # the core's result file


@functools.cache
def warm_up() -> None:
    report(0.0, "Getting ready (slow only the first time)")
    from bayesvessel.tracking import tracker

    tracker.warm_up()


def trace(shared: SharedScan, seed: Array, options: dict[str, Any]) -> Track:
    warm_up()
    from bayesvessel.tracking.tracker import track

    return track(shared.open(), seed, progress=lambda share, stage: report(0.5 * share, stage), **options)


def correct(shared: SharedScan, correction: str, *arguments: Any) -> Track:
    """Run one of the functions of `bayesvessel.tracking.corrections`."""
    warm_up()
    report(0.1, "Correcting the centerline")
    from bayesvessel.tracking import corrections

    return getattr(corrections, correction)(shared.open(), *arguments)


def refit(shared: SharedScan, points: Array, earlier: Track) -> Track:
    """Measure all along a curve whose scan has moved or changed. Why it ends, and where it began, still hold."""
    track = correct(shared, "fit_curve", points)
    if len(points) != len(earlier.points) or earlier.seed is None:
        return track
    seed = points[nearest_index(earlier.points, earlier.seed)]
    return replace(track, stop_reasons=earlier.stop_reasons, seed=seed, settings=earlier.settings)


def examine(shared: SharedScan, track: Track, lumen: Lumen | None, with_probability: bool) -> Findings:
    scan = shared.open()
    if lumen is None:
        report(0.5, "Measuring the lumen")
        lumen = measure_lumen(scan, track)
    report(0.8, "Drawing the label maps")
    probability = tube_probability(scan, track)
    archive = result_to_bytes(Result.of(scan, track, stenosis=grade_stenosis(lumen)))
    labels = tube_labels(probability), lumen_labels(scan, lumen)
    return Findings(track, lumen, *labels, probability if with_probability else None, archive)


def probability_of(shared: SharedScan, track: Track) -> Scan:
    return tube_probability(shared.open(), track)


def export(shared: SharedScan, track: Track, stenosis: Stenosis, folder: Path, name: str) -> None:
    from bayesvessel.io.bundle import write_outputs

    write_outputs(shared.open(), track, folder, name, stenosis=stenosis, progress=report)


def export_dicom(shared: SharedScan, track: Track, folder: Path, name: str) -> None:
    from bayesvessel.io.dicom_export import export_dicom

    export_dicom(shared.open(), track, folder, name, progress=report)
    (folder / MANIFEST).unlink()  # the caller publishes the folder, and lists its files itself


def infer_forest(shared: SharedScan, region: Scan | None, settings: ForestSettings) -> tuple[Forest, bytes]:
    report(0.0, "Getting ready (slow only the first time)")
    from bayesvessel.forest.inference import infer_forest

    scan = shared.open()
    if region is not None:
        scan = scan.crop_around(region.corners(), margin=float(region.spacing.max()))
    forest = infer_forest(scan, region, settings, report)
    return forest, forest_archive(forest)


def forest_archive(forest: Forest) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save_forest(forest, path := Path(folder) / "forest.npz")
        return path.read_bytes()


def export_forest(shared: SharedScan, forest: Forest, folder: Path) -> None:
    report(0.1, "Writing the forest")
    write_forest_outputs(shared.open(), forest, folder)


def read_case_scan(cohort: Cohort, entry: Entry, scans_folder: Path | None) -> Scan:
    return cohort.read_scan(entry, scans_folder, report)


def demo() -> tuple[Scan, Array]:
    report(0.1, "Making the phantom")
    from bayesvessel.phantom import neck_phantom

    phantom = neck_phantom()
    return phantom.scan, np.asarray(phantom.click)
