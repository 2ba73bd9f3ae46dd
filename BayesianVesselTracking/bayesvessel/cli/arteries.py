"""`bayesvessel arteries`."""

from __future__ import annotations

import math
from typing import Annotated

import typer

from ..errors import InputError
from ..progress import part
from .arguments import Modality, Out, Overwrite, ScanPath, Series, Space, changed, option
from .findings import say_impression
from .reading import read_for
from .terminal import progress_bar, say


def arteries(
    scan: ScanPath,
    out: Out,
    series: Series = None,
    space: Space = None,
    modality: Modality = None,
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Also write objects for the PACS, naming the patient.")
    ] = False,
    surface: Annotated[bool, typer.Option("--surface", help="Also write one watertight surface of all.")] = False,
    window: Annotated[str | None, option(None, "LEVEL,WIDTH", "Of the lesions' pictures, such as 300,1000.")] = None,
    overwrite: Overwrite = False,
    changes: Annotated[
        list[str] | None, option(None, "NAME=VALUE", "Change one of `bayesvessel settings`. Repeatable.", "--set")
    ] = None,
) -> None:
    """Find, name and grade all arteries of a head and neck, with no seed, and write the patient's report."""
    from ..io.output_names import arteries_files
    from ..io.safe_output import output_folder
    from ..tracking.settings import TrackSettings

    settings, greys = changed(TrackSettings(), changes or []), None if window is None else _window(window)
    with output_folder(out, overwrite, arteries_files(dicom, surface), [scan]) as staging, progress_bar() as progress:
        volume = read_for(dicom, scan, series, part(progress, 0.0, 0.2), space, modality)
        from ..pipeline import find_arteries

        found = find_arteries(volume, settings, part(progress, 0.2, 0.75))
        from ..measures.workup import work_up
        from ..patient_outputs import write_arteries

        workup = work_up(volume, found)
        say_impression(workup)
        rest = part(progress, 0.8, 1.0)
        write_arteries(volume, workup, staging, dicom=dicom, window=greys, surface=surface, progress=rest)
    say(f"Read the report in {out / 'report.html'}")


def _window(text: str) -> tuple[float, float]:
    try:
        level, width = map(float, text.split(","))
    except ValueError:
        level = width = math.nan
    if not (math.isfinite(level) and 0 < width < math.inf):
        raise InputError(f"--window takes a level and a width above 0, such as 300,1000, not {text!r}.")
    return level, width
