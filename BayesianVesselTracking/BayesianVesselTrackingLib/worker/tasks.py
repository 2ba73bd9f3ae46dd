"""What the worker can be asked to do. Slicer imports this file to name a task, so kernels are reached through `bv`."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import bayesvessel as bv
from bayesvessel import Artery, Cohort, Entry, Forest, ForestSettings, Scan, Track, embedding
from bayesvessel.embedding import Array, Geometry, part

from .server import report
from .shared_scan import SharedScan

HALFWAY_FUNCTIONS = 60
DEMO_CLICK_MM = 35.0  # above the fork, and so beyond the lesion


@dataclass(frozen=True, eq=False)
class DrawnArtery:
    """An artery with the label maps that the scene shows of it."""

    artery: Artery
    geometry: Geometry
    tube_labels: Scan
    lumen_labels: Scan
    probability: Scan | None


@contextlib.contextmanager
def compiling_shown() -> Iterator[None]:
    """Numba does not know how many functions are to come, so the bar slows down instead of ending."""
    from numba.core import event

    class Count(event.Listener):
        done = 0

        def on_start(self, _: event.Event) -> None:
            pass

        def on_end(self, _: event.Event) -> None:
            self.done += 1
            report(self.done / (self.done + HALFWAY_FUNCTIONS), f"Compiling, only this once ({self.done} functions)")

    with event.install_listener("numba:compile", Count()):
        yield


@functools.cache
def warm_up() -> None:
    report(0.0, "Getting ready (slow only the first time)")
    with compiling_shown():
        embedding.warm_up()


def trace(shared: SharedScan, seed: Array, options: dict[str, Any]) -> DrawnArtery:
    warm_up()
    return draw(shared, False, bv.trace_artery(shared.open(), seed, progress=part(report, 0.0, 0.8), **options))


def find_arteries(shared: SharedScan, settings: bv.TrackSettings | str | None) -> list[DrawnArtery | Artery]:
    warm_up()
    return draw_all(shared, bv.find_arteries(shared.open(), settings, part(report, 0.0, 0.8)))


def draw_all(shared: SharedScan, arteries: bv.Arteries) -> list[DrawnArtery | Artery]:
    """One that does not fill has nothing to draw."""
    return [artery if artery.track is None else draw(shared, False, artery) for artery in arteries.values()]


def without_scan(_: Scan, artery: Artery, edit: Callable[..., Artery], *arguments: Any) -> Artery:
    """Lets `correct` run an edit that reads no scan."""
    return edit(artery, *arguments)


def measure_curve(shared: SharedScan, points: Array) -> DrawnArtery:
    warm_up()
    report(0.1, "Measuring the lumen")
    scan = shared.open()
    return draw(shared, False, bv.measure_artery(scan, bv.fit_curve(scan, points)))


def correct(
    shared: SharedScan, with_probability: bool, edit: Callable[..., Artery], artery: Artery, *arguments: Any
) -> DrawnArtery | None:
    """Run one of `bayesvessel.edits`. None if it changes nothing."""
    warm_up()
    report(0.1, "Correcting the vessel")
    edited = edit(shared.open(), artery, *arguments)
    return None if edited is artery else draw(shared, with_probability, edited)


def reopen(shared: SharedScan, result: bv.Result) -> DrawnArtery:
    """A saved vessel, with its saved grade if it has one."""
    if result.stenosis is not None:
        return draw(shared, False, result.artery)
    report(0.1, "Measuring the lumen")
    return draw(shared, False, bv.measure_artery(shared.open(), result.track, result.name, result.stenosis_markers))


def draw(shared: SharedScan, with_probability: bool, artery: Artery) -> DrawnArtery:
    report(0.8, "Drawing the label maps")
    scan = shared.open()
    probability = bv.tube_probability(scan, artery.centerline)
    labels = bv.tube_labels(probability), bv.lumen_labels(scan, artery.stenosis.lumen)
    return DrawnArtery(artery, Geometry.of(scan), *labels, probability if with_probability else None)


def probability_of(shared: SharedScan, track: Track) -> Scan:
    return bv.tube_probability(shared.open(), track)


def export(shared: SharedScan, artery: Artery, folder: Path) -> None:
    embedding.write_outputs(shared.open(), artery, folder, progress=report)


def export_arteries(shared: SharedScan, arteries: bv.Arteries, folder: Path, dicom: bool) -> None:
    report(0.0, "Measuring plaque and forks")
    scan = shared.open()
    embedding.write_arteries(scan, bv.work_up(scan, arteries), folder, dicom=dicom, progress=report)


def export_dicom(shared: SharedScan, artery: Artery, folder: Path) -> None:
    bv.export_dicom(shared.open(), artery.centerline, folder, artery.name, progress=report)


def infer_forest(shared: SharedScan, region: Scan | None, settings: ForestSettings) -> tuple[Forest, bytes]:
    report(0.0, "Getting ready (slow only the first time)")
    scan = shared.open()
    if region is not None:
        scan = scan.crop_around(region.corners(), margin=float(region.spacing.max()))
    forest = bv.infer_forest(scan, region, settings, report)
    return forest, forest_archive(forest)


def forest_archive(forest: Forest) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        bv.save_forest(forest, path := Path(folder) / "forest.npz")
        return path.read_bytes()


def export_forest(shared: SharedScan, forest: Forest, folder: Path) -> None:
    report(0.1, "Writing the forest")
    bv.write_forest_outputs(shared.open(), forest, folder)


def read_case_scan(cohort: Cohort, entry: Entry, scans_folder: Path | None) -> Scan:
    return cohort.read_scan(entry, scans_folder, report)


def demo(whole_neck: bool) -> tuple[Scan, Array]:
    report(0.1, "Making the phantom")
    if whole_neck:
        neck = bv.head_neck_phantom()
        carotid = neck.truth[next(iter(neck.lesions))]
        return neck.scan, carotid.points[np.searchsorted(carotid.arc_length, DEMO_CLICK_MM)]
    phantom = bv.neck_phantom()
    return phantom.scan, np.asarray(phantom.click)
