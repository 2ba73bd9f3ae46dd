"""`bayesvessel forest`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..progress import part
from .arguments import Out, Overwrite, Space, changed
from .terminal import progress_bar, say, warn

if TYPE_CHECKING:
    from ..model.forest import Forest


def forest(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A PNG, JPEG or TIFF image, a volume, or DICOM.")],
    out: Out,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An image or label map, nonzero where vessels are wanted.")
    ] = None,
    series: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The DICOM series, by number, UID or description.")
    ] = None,
    space: Space = None,
    polarity: Annotated[
        str | None, typer.Option(metavar="bright|dark", help="The vessels against tissue. Found if not given.")
    ] = None,
    diameter: Annotated[
        str | None,
        typer.Option(metavar="MM", help="Of the main vessels; in pixels if their size is unknown. Found if not given."),
    ] = None,
    pixel_size: Annotated[
        float | None, typer.Option(metavar="MM", help="Of a photograph. Without it, lengths are in pixels.")
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="default, or thonnes2001 for the paper's model.")
    ] = "default",
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Change field_of_view, sensitivity, chains, sweeps or seed. Repeatable."
        ),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find all vessels of an image as trees, with widths and a probability for each connection."""
    from ..forest.settings import ForestSettings
    from ..io.output_names import FOREST_FILES
    from ..io.safe_output import output_folder

    given = {"polarity": polarity, "largest_diameter_mm": diameter}
    assignments = [f"{name}={value}" for name, value in given.items() if value is not None]
    settings = changed(ForestSettings.preset(preset), assignments + (changes or []))
    with output_folder(out, overwrite, FOREST_FILES, [image, mask]) as staging, progress_bar() as progress:
        from ..io.read.scans import read_mask, read_scan
        from ..model.forest import with_pixel_size

        scan = read_scan(image, series, part(progress, 0.0, 0.1), space=space)
        if pixel_size is not None:
            scan = with_pixel_size(scan, pixel_size)
        region = None if mask is None else read_mask(mask)
        progress(0.1, "Loading the sampler (the first run compiles it)")
        from ..forest.inference import infer_forest

        found = infer_forest(scan, region, settings, part(progress, 0.1, 0.85))
        for note in scan.notes + found.notes:
            warn(note)
        _say_findings(found)
        progress(0.85, "Writing the results")
        from ..io.forest_files import write_forest_outputs

        write_forest_outputs(scan, found, staging)
    say(f"Results are in {out}. Start with overlay.png.")


def _say_findings(found: Forest) -> None:
    summary, diagnostics = found.summary(), found.diagnostics
    if not summary["length_mm"]:
        return
    say("Trees: {trees}, with {branches} branches and {length_mm:.0f} {unit} of vessel".format(**summary), "bold")
    say("  Vessels: {polarity}, the main ones about {largest_diameter_mm:.3g} {unit} wide".format(**summary))
    if named := set(found.arteries) - {""}:
        say(f"  Named arteries: {len(named)}")
    say(f"  Certain (probability 0.9 or more): {summary['certain_share']:.0%} of the length")
    say(f"  Chains: agree on {diagnostics.agreement:.0%} of edges; largest R-hat {max(diagnostics.r_hat.values()):.2f}")
