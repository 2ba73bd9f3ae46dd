"""`bayesvessel track`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from ..progress import part
from .arguments import Modality, Out, Overwrite, ScanPath, Series, Space, changed, option, point_of, points_of
from .findings import say_findings, say_written
from .reading import read_for
from .terminal import progress_bar

if TYPE_CHECKING:
    from ..model.artery import Artery
    from ..model.scan import Scan


def track(
    scan: ScanPath,
    seed: Annotated[str, option(None, "R,A,S", "A point in the vessel, in RAS mm, or a markups file of one point.")],
    out: Out,
    name: Annotated[str, option(None, "TEXT", "Its name in the results. By default, the artery's own.")] = "",
    series: Series = None,
    space: Space = None,
    modality: Modality = None,
    dicom: Annotated[bool, typer.Option("--dicom", help="Also export reformats as DICOM, naming the patient.")] = False,
    overwrite: Overwrite = False,
    direction: Annotated[str | None, option("Route", "R,A,S", "Track one way only: a vector, up or down.")] = None,
    via: Annotated[
        list[str] | None, option("Route", "R,A,S", "A point to pass, or a markups file. Repeatable.")
    ] = None,
    end: Annotated[str | None, option("Route", "R,A,S", "Track from the seed to this point.")] = None,
    branch: Annotated[int | None, option("Route", "N", "Take branch N, as numbered by a run without this.")] = None,
    narrowest: Annotated[float | None, option("Grade", "MM", "Measure the stenosis this far along the track.")] = None,
    reference: Annotated[float | None, option("Grade", "MM", "Measure the normal vessel this far along it.")] = None,
    preset: Annotated[str, option("Tracker", "NAME", "default, or schaap2007 for the paper's method.")] = "default",
    changes: Annotated[
        list[str] | None, option("Tracker", "NAME=VALUE", "Change one of `bayesvessel settings`. Repeatable.", "--set")
    ] = None,
) -> None:
    """Track a vessel from one point, grade its stenosis and write all results."""
    from ..io.output_names import vessel_files
    from ..io.safe_output import output_folder
    from ..tracking.settings import TrackSettings

    settings = changed(TrackSettings.preset(preset), changes or [])
    start = point_of("--seed", seed)
    route: dict[str, Any] = {
        "direction": None if direction is None else point_of("--direction", direction),
        "via": [point for text in via or [] for point in points_of("--via", text)],
        "end": None if end is None else point_of("--end", end),
    }
    with output_folder(out, overwrite, vessel_files(dicom), [scan]) as staging, progress_bar() as progress:
        volume = read_for(dicom, scan, series, part(progress, 0.0, 0.3), space, modality)
        from ..pipeline import trace_artery

        artery = trace_artery(volume, start, name, **route, settings=settings, progress=part(progress, 0.3, 0.6))
        artery = _with_markers(_on_branch(volume, artery, branch), narrowest, reference)
        say_findings(artery)
        progress(0.6, "Writing the results")
        from ..outputs import write_outputs

        write_outputs(volume, artery, staging, dicom=dicom, progress=part(progress, 0.65, 1.0))
    say_written(out)


def _on_branch(scan: Scan, artery: Artery, number: int | None) -> Artery:
    from .. import edits

    if number is None:
        return artery
    count = len(artery.centerline.alternatives)
    if not 1 <= number <= count:
        known = {0: "no other branch", 1: "only branch 1"}.get(count, f"branches 1 to {count}")
        raise InputError(f"--branch {number}: this track has {known}. Use --via to lead it into another vessel.")
    return edits.switch_branch(scan, artery, number - 1)


def _with_markers(artery: Artery, narrowest: float | None, reference: float | None) -> Artery:
    from .. import edits

    length = artery.centerline.length
    for flag, position in (("--narrowest", narrowest), ("--reference", reference)):
        if position is not None and not 0 <= position <= length + 0.5:
            raise InputError(f"{flag} {position:g} is not on this track, which is {length:.0f} mm long.")
    return edits.with_markers(artery, (narrowest, reference))
