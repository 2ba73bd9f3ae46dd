"""What a worker does with one scan."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from ..errors import InputError
from ..forest.settings import ForestSettings
from ..io.read.scans import read_mask, read_scan
from ..io.safe_output import output_folder
from ..model.artery import Artery
from ..model.scan import Scan
from ..pipeline import find_arteries, measure_artery, trace_artery
from ..tracking.settings import TrackSettings
from ..version import __version__
from . import doubt, layout
from .cases import TRACK, Job, Outcome, Recipe, Row, Task, picture_name
from .corrections import load_arteries_correction, load_correction
from .fingerprint import fingerprint
from .inputs import located
from .privacy import failure


def run_task(task: Task) -> Iterator[Outcome | None]:
    """None once the scan is read, then an outcome for each job. A result is on disk before it is reported."""
    recipe, first = task.recipe, task.jobs[0].case
    try:
        _check_host(recipe)
        scan = read_scan(
            located(recipe.base, first.scan), first.series or None, space=first.space, modality=first.modality
        )
    except Exception as error:
        yield from (failure(job.case, error) for job in task.jobs)
        return
    yield None
    for job in task.jobs:
        try:
            with output_folder(
                layout.case_folder(recipe.out, job.case.key), overwrite=True, inputs=[scan.file]
            ) as staging:
                values = (_forest if recipe.kind != TRACK else _patient if job.case.is_whole else _vessel)(
                    recipe, job, scan, staging
                )
                layout.write_record(staging, job.stamp, recipe.brief, values)
        except Exception as error:
            yield failure(job.case, error)
        else:
            yield Outcome(job.case.key, values)


def _check_host(recipe: Recipe) -> None:
    if recipe.code != fingerprint():
        raise InputError(
            f"The worker's bayesvessel ({__version__}) is not the same code as the run's ({recipe.version}). "
            "Install the same."
        )
    if not (recipe.out / layout.CASES).is_dir():
        raise InputError("The worker does not see the output folder. All must share a file system, at the same paths.")


def _vessel(recipe: Recipe, job: Job, scan: Scan, folder: Path) -> Row:
    from ..measures.shape import measure_shape
    from ..measures.tables import vessel_row
    from ..outputs import write_brief_outputs, write_outputs

    artery = _artery(recipe, job, scan)
    (write_brief_outputs if recipe.brief else write_outputs)(scan, artery, folder)
    return {
        "corrected": job.corrected,
        **({"doubt": 0.0, "doubts": ""} if job.corrected else doubt.of_vessel(artery)),
        **vessel_row(artery, measure_shape(artery.centerline)),
        "scan_notes": " ".join(scan.notes),
    }


def _patient(recipe: Recipe, job: Job, scan: Scan, folder: Path) -> Row:
    from ..measures.tables import artery_rows, segment_rows
    from ..measures.workup import work_up
    from ..patient_outputs import site_png, write_arteries, write_brief_arteries

    if job.corrected:
        arteries = load_arteries_correction(layout.correction_file(recipe.out, job.case.key), scan)
    else:
        arteries = find_arteries(scan, cast(TrackSettings, recipe.settings))
    workup = work_up(scan, arteries)
    if recipe.brief:
        write_brief_arteries(scan, workup, folder)
    else:  # a row's number changes with the manifest, and a finished case is not written again
        write_arteries(scan, workup, folder, label=f"Case {job.case.key}")
    rows = artery_rows(workup)
    for row, (name, artery) in zip(rows, arteries.items(), strict=True):
        if len((site := workup.sites_of(name)[0]).course):
            (folder / picture_name(name)).write_bytes(site_png(scan, workup, site))
        # To correct one artery is not to have checked the others, so each keeps its cautions.
        row |= doubt.of_vessel(artery) | {"corrected": job.corrected, "scan_notes": " ".join(scan.notes)}
    return {"arteries": rows, "segments": segment_rows(workup)}


def _artery(recipe: Recipe, job: Job, scan: Scan) -> Artery:
    name = f"{job.case.case}, {job.case.name}" if job.case.case else job.case.name
    if not job.corrected:
        return trace_artery(scan, name=name, **job.case.route, settings=cast(TrackSettings, recipe.settings))
    correction = load_correction(layout.correction_file(recipe.out, job.case.key), scan)
    if correction.stenosis is not None:  # the grade that a person has seen and confirmed
        return replace(correction.artery, name=name)
    return measure_artery(scan, correction.track, name, correction.stenosis_markers)


def _forest(recipe: Recipe, job: Job, scan: Scan, folder: Path) -> Row:
    from ..forest.inference import infer_forest
    from ..io.forest_files import write_forest_outputs

    mask = read_mask(located(recipe.base, job.case.mask)) if job.case.mask else None
    forest = infer_forest(scan, mask, cast(ForestSettings, recipe.settings))
    write_forest_outputs(scan, forest, folder)
    figures = {key: round(value, 4) if isinstance(value, float) else value for key, value in forest.summary().items()}
    return doubt.of_forest(forest) | figures | {"scan_notes": " ".join(scan.notes + forest.notes)}
