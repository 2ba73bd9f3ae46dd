"""Times the Slicer module's logic on a real MRML scene: `python benchmarks/slicer_logic.py [SCAN R,A,S]`.

With no arguments it uses the phantom, padded to the size of a clinical CTA. It needs the `test-slicer` extra.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "BayesianVesselTracking"))

import bayesvessel as bv
from BayesianVesselTrackingLib import Logic
from BayesianVesselTrackingLib.jobs import Job
from BayesianVesselTrackingLib.nodes.geometry import control_points
from BayesianVesselTrackingLib.nodes.listed import Listed
from BayesianVesselTrackingLib.nodes.volumes import add_scan
from BayesianVesselTrackingLib.views import layout

CPR_LENGTH_MM = 180


def padded_phantom() -> tuple[bv.Scan, np.ndarray]:
    phantom = bv.neck_phantom()
    padding = [(0, wanted - has) for wanted, has in zip((460, 512, 512), phantom.scan.voxels.shape, strict=True)]
    voxels = np.pad(phantom.scan.voxels, padding, constant_values=-1000)
    return bv.Scan(voxels, phantom.scan.ijk_to_ras, "CT"), phantom.click


def review_views(scene: slicer.vtkMRMLScene) -> dict[str, slicer.vtkMRMLSliceLogic]:
    """Slicer's own pipeline from a volume to a view's pixels, for each slice view of the layout."""
    views = {}
    for name in (*layout.OWN_VIEWS, layout.SCAN):
        views[name] = view = slicer.vtkMRMLSliceLogic()
        view.SetMRMLScene(scene)
        view.AddSliceNode(name)
        view.ResizeSliceNode(400, 900 if name == layout.CPR else 400)
    scene.AddNewNodeByClass("vtkMRMLPlotViewNode").SetSingletonTag(layout.PLOT)
    return views


def median_ms(action: Callable[[int], object], repeats: int) -> np.ndarray:
    """Elapsed time, and the processor time of this process, which leaves out the worker's."""
    times = []
    for repeat in range(repeats):
        started = np.array([time.perf_counter(), time.process_time()])
        action(repeat)
        times.append((time.perf_counter(), time.process_time()) - started)
    return 1000 * np.median(times, axis=0)


def longest_poll_ms(logic: Logic, job: Job) -> np.ndarray:
    """The longest that the window would not respond."""
    longest = np.zeros(2)
    while not job.done:
        longest = np.maximum(longest, median_ms(lambda _: logic.poll(), 1))
        time.sleep(0.01)
    job.result()
    return longest


def main() -> None:
    scan, click = (
        (bv.read_scan(sys.argv[1]), np.array(sys.argv[2].split(","), float)) if sys.argv[1:] else padded_phantom()
    )
    scene, colours = slicer.vtkMRMLScene(), slicer.vtkMRMLColorLogic()
    colours.SetMRMLScene(scene)
    colours.AddDefaultColorNodes()
    views, volume = review_views(scene), add_scan(scene, scan, "CTA")
    volume.GetImageData().GetScalarRange()  # Slicer has done this by the time that a scan shows
    print("Scan: {} x {} x {}".format(*scan.size))

    def show(name: str, milliseconds: np.ndarray) -> None:
        print(f"{name:<58}{milliseconds[0]:8.0f} ms, {milliseconds[1]:4.0f} ms of CPU here", flush=True)

    logic = Logic(scene)
    vessel = logic.track(volume, click)  # compiles the kernels, if they are not cached yet
    expected = bv.track(scan, click)
    difference = np.abs(control_points(vessel.curve) - expected.points).max()
    print(f"Track: {expected.length:.0f} mm; it differs from bv.track's by at most {difference:.0e} mm")
    logic.close()
    show("Click to grade, starting the worker and sharing the scan", median_ms(lambda _: logic.track(volume, click), 1))
    show("Click to grade", median_ms(lambda _: logic.track(volume, click), 5))
    show("Longest pause of the window during it", longest_poll_ms(logic, logic.track.start(volume, click)))

    vessel, review = logic.vessels[-1], logic.review
    show("Trim, with all measures again", median_ms(lambda _: logic.trim(vessel, 1), 3))
    logic.trim(vessel, 0, CPR_LENGTH_MM)

    def redraw(view: str, change: Callable[[int], object]) -> np.ndarray:
        def step(repeat: int) -> None:
            change(repeat)
            views[view].GetImageDataConnection().GetProducer().Update()

        return median_ms(step, 36)

    for kind, slab in (("straightened", 0), ("stretched", 0), ("straightened", 5)):
        review.set(kind=kind, slab=slab)
        name = f"Rotate a {review.frames.length:.0f} mm {kind} CPR" + f", {slab} mm slab" * bool(slab)
        show(name, redraw(layout.CPR, lambda repeat: review.set(angle=10 * repeat - 175)))
    draft = redraw(layout.CPR, lambda repeat: review.set(draft=True, angle=10 * repeat - 175))
    show("The same as the slider draws it, until it rests", draft)
    review.set(slab=0)
    show("Move along the vessel", redraw(layout.SECTION, lambda repeat: review.move_to(4 * repeat)))
    show(
        "Drag a marker, with a new grade",
        redraw(layout.REFERENCE, lambda repeat: vessel.move_markers(None, 80 + repeat)),
    )
    for vessel in logic.vessels:
        vessel.remove()
    logic.poll()

    whole = scan if sys.argv[1:] else bv.head_neck_phantom(spacing=0.5).scan
    neck = volume if sys.argv[1:] else add_scan(scene, whole, "Neck")
    show("Find arteries", median_ms(lambda _: logic.find_arteries(neck), 3))
    show("Longest pause of the window during it", longest_poll_ms(logic, logic.find_arteries.start(neck)))
    found, own, listed = logic.arteries_of(neck), bv.find_arteries(whole), logic.listed(neck)
    same = {name: one.stenosis.summary() for name, one in found.items()} == {
        name: one.stenosis.summary() for name, one in own.items()
    }
    apart = max(np.abs(found[name].track.points - one.track.points).max() for name, one in own.items() if one.track)
    print(f"{len(found)} arteries. Names and grades are bv.find_arteries': {same}. Tracks differ by {apart:.0e} mm")

    def switch(record: Listed, _: int) -> None:
        logic.open(record)
        for view in views.values():
            if view.GetImageDataConnection():
                view.GetImageDataConnection().GetProducer().Update()

    rounds = [[median_ms(partial(switch, record), 1) for record in listed[::-1]] for _ in range(3)]
    show("Switch artery, the median one", np.median(rounds, axis=(0, 1)))
    show("Switch artery, the slowest one", np.median(rounds, axis=0).max(axis=0))
    show("Idle poll with all arteries, 100 times", 100 * median_ms(lambda _: logic.poll(), 20))
    logic.track.start(volume, click)
    logic.poll()
    show("Cancel", median_ms(lambda _: logic.cancel(), 1))
    logic.close()


if __name__ == "__main__":
    main()
