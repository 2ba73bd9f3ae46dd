"""Time and memory of reformats and pictures: python benchmarks/reformat.py

The usual case is 180 mm of the phantom's carotid. The large one is a helix ten times as long in a vast scan.
"""

import io
import time
import tracemalloc
from collections.abc import Callable

import numpy as np

import bayesvessel as bv
from bayesvessel.model import polyline
from bayesvessel.pictures.cpr import write_cpr_picture
from bayesvessel.pictures.overview import write_overview_picture


def usual_case() -> tuple[bv.Scan, bv.Track]:
    phantom = bv.neck_phantom()
    return phantom.scan, phantom.truth.trimmed(phantom.truth.length - 180)


def large_case() -> tuple[bv.Scan, bv.Track]:
    voxels = np.empty((2000, 512, 512), np.int16)
    voxels[:] = np.random.default_rng(0).integers(0, 400, (512, 512))
    turn = np.linspace(0, 1800 / np.hypot(30, 20), 5000)
    points = polyline.resample(np.column_stack([30 * np.cos(turn), 30 * np.sin(turn), 20 * turn]) + 128, 0.5)
    track = bv.Track(points, np.full(len(points), 2.5), np.ones(len(points)))
    return bv.Scan(voxels, np.diag([0.5, 0.5, 0.6, 1])), track


def jobs(scan: bv.Scan, track: bv.Track) -> dict[str, Callable[[float], object]]:
    frames = bv.Frames(track.points)
    return {
        "First straightened image of a new curve": lambda a: bv.straightened(bv.Frames(track.points), a).image(scan),
        "Turn the straightened image": lambda a: bv.straightened(frames, a).image(scan),
        "Turn the stretched image": lambda a: bv.stretched(frames, a).image(scan),
        "Turn the straightened image with a 5 mm slab": lambda a: bv.straightened(frames, a).image(scan, slab=5),
        "Cross-section, 20 mm wide with 0.1 mm pixels": lambda a: bv.cross_section(frames, a).image(scan),
        "Straightened volume with 0.5 mm voxels": lambda a: bv.straightened(frames, a, pixel=0.5).volume(scan),
        "`cpr.png`": lambda _: write_cpr_picture(scan, track, io.BytesIO()),
        "`overview.png`": lambda _: write_overview_picture(scan, track, io.BytesIO()),
    }


def measure(job: Callable[[float], object]) -> str:
    """The median processor time over five angles, and the peak of the arrays allocated."""
    job(0)
    seconds = []
    for angle in (10, 45, 80, 115, 150):
        start = time.process_time()
        job(angle)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    job(45)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{1000 * np.median(seconds):.0f} ms, {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    usual, large = ({name: measure(job) for name, job in jobs(*case()).items()} for case in (usual_case, large_case))
    print("| Job | 180 mm carotid | 1,800 mm in a 512 x 512 x 2000 scan |\n| --- | --- | --- |")
    for name in usual:
        print(f"| {name} | {usual[name]} | {large[name]} |")
