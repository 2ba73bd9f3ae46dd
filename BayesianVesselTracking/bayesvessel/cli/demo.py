"""`bayesvessel demo`."""

import shlex
from pathlib import Path

from ..progress import part
from .arguments import Out, Overwrite
from .findings import say_impression
from .terminal import progress_bar, say


def demo(out: Out = Path("bayesvessel-demo"), overwrite: Overwrite = False) -> None:
    """Build a phantom of a head and neck, find and grade its arteries with no click, and write the report."""
    from ..io.output_names import ARTERIES_FILES
    from ..io.safe_output import output_folder

    with output_folder(out, overwrite, (*ARTERIES_FILES, "phantom.nrrd")) as staging, progress_bar() as progress:
        progress(0.0, "Building the phantom (the first run compiles)")
        from ..io.volumes import write_volume
        from ..measures.workup import work_up
        from ..patient_outputs import write_arteries
        from ..phantom.head_neck import head_neck_phantom
        from ..pipeline import find_arteries

        phantom = head_neck_phantom()
        write_volume(phantom.scan, staging / "phantom.nrrd")
        workup = work_up(phantom.scan, find_arteries(phantom.scan, progress=part(progress, 0.3, 0.8)))
        write_arteries(phantom.scan, workup, staging, label="Phantom", progress=part(progress, 0.85, 1.0))

    say_impression(workup)
    say(f"Read the report in {out / 'report.html'}")
    ((name, percent),) = phantom.lesions.items()
    say(f"\nThe phantom has {len(phantom.truth)} named arteries, and one stenosis: {percent:.0f}% in the {name}.")
    seed = ",".join(f"{mm:.1f}" for mm in phantom.truth[name].points[70])
    saved = shlex.quote((out.expanduser() / "phantom.nrrd").as_posix())
    say(f"That artery alone, from the saved scan: bayesvessel track {saved} --seed {seed} --out FOLDER")
