"""`bayesvessel demo`."""

import shlex
from pathlib import Path

from ..progress import part
from .arguments import Out, Overwrite
from .findings import say_findings, say_written
from .terminal import progress_bar, say

NAME = "Phantom, left carotid"


def demo(out: Out = Path("bayesvessel-demo"), overwrite: Overwrite = False) -> None:
    """Build a neck phantom, track its carotid from one point and write all results."""
    from ..io.output_names import VESSEL_FILES
    from ..io.safe_output import output_folder

    with output_folder(out, overwrite, (*VESSEL_FILES, "phantom.nrrd")) as staging, progress_bar() as progress:
        progress(0.0, "Building the phantom")
        from scipy.spatial import KDTree

        from ..io.volumes import write_volume
        from ..model.polyline import resample
        from ..phantom import neck_phantom

        phantom = neck_phantom()
        write_volume(phantom.scan, staging / "phantom.nrrd")
        from ..outputs import write_outputs
        from ..pipeline import trace_artery

        artery = trace_artery(phantom.scan, phantom.click, NAME, progress=part(progress, 0.3, 0.6))
        write_outputs(phantom.scan, artery, staging, progress=part(progress, 0.65, 1.0))

    say_findings(artery)
    say_written(out)
    misses = KDTree(resample(artery.centerline.points, 0.05)).query(phantom.truth.points)[0]
    found = misses < phantom.truth.radii
    say(f"\nThe phantom's true stenosis is {phantom.nascet_percent:.0f}%.")
    say(f"The track covers {found.mean():.0%} of its true centerline, {misses[found].mean():.2f} mm off on average.")
    seed = ",".join(f"{mm:.1f}" for mm in phantom.click)
    saved = shlex.quote((out.expanduser() / "phantom.nrrd").as_posix())
    say(f"The same from the saved scan: bayesvessel track {saved} --seed {seed} --out FOLDER")
