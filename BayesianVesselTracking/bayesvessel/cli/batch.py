"""`bayesvessel batch`."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..progress import Progress
from .arguments import Out, changed, option
from .terminal import progress_bar, say, warn

if TYPE_CHECKING:
    from ..cohort.run import CohortRun

_WHERE = "Where it runs"


def batch(
    manifest: Annotated[
        Path,
        typer.Argument(
            metavar="MANIFEST", help="A CSV file with a column scan, and name, r, a, s for seeds; or a folder of scans."
        ),
    ],
    out: Out,
    forest: Annotated[bool, typer.Option("--forest", help="Find each row's forest. It needs no seeds.")] = False,
    arteries: Annotated[
        bool, typer.Option("--arteries", help="For a folder: find all arteries of each scan, and not its forest.")
    ] = False,
    brief: Annotated[
        bool, typer.Option("--brief", help="Write only the result file and the review pictures of each vessel.")
    ] = False,
    preset: Annotated[str, option(None, "NAME", "default, or the paper's: schaap2007 or thonnes2001.")] = "default",
    changes: Annotated[
        list[str] | None,
        option(None, "NAME=VALUE", "Change a setting, as in `track` or `forest`. Repeatable.", "--set"),
    ] = None,
    workers: Annotated[
        int | None, option(_WHERE, "N", "Local processes. By default, as many as cores and memory allow.")
    ] = None,
    scheduler: Annotated[str | None, option(_WHERE, "ADDRESS", "Run on this Dask cluster instead.")] = None,
    timeout: Annotated[float, option(_WHERE, "MINUTES", "Fail a row that takes longer than this (30).")] = 30,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another manifest's results in that folder.")
    ] = False,
    show_paths: Annotated[
        bool, typer.Option("--show-paths", help="Put scan paths, which can name patients, in the table, page and log.")
    ] = False,
) -> None:
    """Run a whole cohort into one table and a review page. Run it again to resume, or to take up corrections."""
    from ..cohort.run import run_cohort
    from ..forest.settings import ForestSettings
    from ..tracking.settings import TrackSettings

    kind = ForestSettings if forest or (manifest.expanduser().is_dir() and not arteries) else TrackSettings
    settings = changed(kind.preset(preset), changes or [])
    with progress_bar() as progress:
        run = run_cohort(
            manifest,
            out,
            settings,
            forest=forest,
            arteries=arteries,
            brief=brief,
            workers=workers,
            scheduler=scheduler,
            timeout_minutes=timeout,
            overwrite=overwrite,
            show_paths=show_paths,
            progress=progress if os.isatty(2) else _in_lines(),
            report=warn,
        )
    _say_summary(run, out)
    if run.failed:
        raise typer.Exit(1)


def _in_lines() -> Progress:
    """For the log of a job, where no bar is drawn: a line at each tenth."""
    said = 0

    def progress(share: float, stage: str) -> None:
        nonlocal said
        if (tenth := math.floor(10 * share)) > said:
            said = tenth
            typer.echo(stage, err=True)

    return progress


def _say_summary(run: CohortRun, out: Path) -> None:
    from ..cohort.doubt import needs_check
    from ..cohort.layout import KEY

    total, failed = len(run.rows), len(run.failed)
    counts = {
        "failed": failed,
        "to check": sum(map(needs_check, run.rows)),
        "corrected": sum(bool(row.get("corrected")) for row in run.rows),
        "up to date already": run.reused,
    }
    details = "".join(f", {count} {words}" for words, count in counts.items() if count)
    say(f"{total - failed} of {total} done{details}.", "bold")
    say(f"The table is {out / run.table.name}")
    say(f"Check the cases in {out / run.page.name}")
    say(f"{KEY} says which scan each row is. Leave it out when you share the results.")
