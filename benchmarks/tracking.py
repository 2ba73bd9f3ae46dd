"""Accuracy and speed of the tracker on phantoms of known truth: python benchmarks/tracking.py

Needs the `benchmarks` extra, for the minimal path that it is compared with.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.graph import MCP_Geometric

import bayesvessel as bv
from bayesvessel.model import polyline

PHANTOMS = range(100, 112)
SPACINGS = [(0.5, 0.5, 1.2), (0.5, 0.5, 0.7), (0.4, 0.4, 0.5)]
FIRST_TRACK = "import sys, bayesvessel as bv; bv.track(bv.read_scan(sys.argv[1]), [float(x) for x in sys.argv[2:]])"


def minimal_path(phantom: bv.Phantom) -> np.ndarray:
    """The cheapest path between the two true ends, where a voxel costs more the less it is like the lumen."""
    ends = phantom.truth.points[[8, -8]]
    box = phantom.scan.crop_around(ends, 25)
    smoothed = ndimage.gaussian_filter(box.voxels.astype(np.float32), 0.6 / box.spacing[::-1])
    first, last = (tuple(index[::-1]) for index in np.rint(box.to_ijk(ends)).astype(int))
    search = MCP_Geometric(
        0.02 + np.minimum(abs(smoothed / smoothed[first] - 1) * 3, 1) ** 2, sampling=tuple(box.spacing[::-1])
    )
    search.find_costs([first], [last])
    return ndimage.uniform_filter1d(box.to_ras(np.array(search.traceback(last))[:, ::-1]), 5, axis=0, mode="nearest")


METHODS: dict[str, Callable[[bv.Phantom], np.ndarray]] = {
    "Default": lambda phantom: bv.track(phantom.scan, phantom.click).points,
    "`schaap2007`": lambda phantom: bv.track(phantom.scan, phantom.click, settings="schaap2007").points,
    "Two-click minimal path": minimal_path,
}


def timed(job: Callable[..., object], *arguments: object) -> tuple[object, float]:
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def accuracy() -> None:
    phantoms = [bv.neck_phantom(n, (0, 50, 70, 80)[n % 4], SPACINGS[n % 3]) for n in PHANTOMS]
    print("| Method | Complete | Overlap | Distance | Time |\n| --- | --- | --- | --- | --- |")
    for name, method in METHODS.items():
        method(phantoms[0])
        rows = []
        for phantom in phantoms:
            points, seconds = timed(method, phantom)
            gaps = KDTree(polyline.resample(points, 0.1)).query(phantom.truth.points[8:-8])[0]
            rows.append(((gaps < 2.5).all(), (gaps < 2.5).mean(), gaps[gaps < 2.5].mean(), seconds))
        complete, overlap, distance, _ = np.mean(rows, axis=0)
        print(f"| {name} | {complete:.0%} | {overlap:.3f} | {distance:.2f} mm | {np.median(rows, axis=0)[3]:.3f} s |")


def size(phantom: bv.Phantom) -> None:
    vast = np.full((2000, 512, 512), 40, np.int16)
    vast[tuple(map(slice, phantom.scan.voxels.shape))] = phantom.scan.voxels
    for voxels in (phantom.scan.voxels, vast):
        scan = bv.Scan(voxels, phantom.scan.ijk_to_ras, "CT")
        seconds = min(timed(bv.track, scan, phantom.click)[1] for _ in range(5))
        tracemalloc.start()
        bv.track(scan, phantom.click)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{' x '.join(map(str, scan.size))} voxels: {seconds:.3f} s, {megabytes:.0f} MB beyond the scan")


def length() -> None:
    for mm in (200, 2000):
        turn = np.linspace(0, mm / np.hypot(15, 4), mm)
        truth = np.c_[15 * np.cos(turn), 15 * np.sin(turn), 4 * turn]
        scan, settings = bv.tube_scan(truth, 2.2, noise=15), bv.TrackSettings(max_length_mm=3000)
        track, seconds = timed(bv.track, scan, truth[mm // 2], None, (), None, settings)
        print(f"A helix of {mm} mm: {track.length:.0f} mm tracked in {seconds:.3f} s")


def start_up(phantom: bv.Phantom) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bv.write_volume(phantom.scan, Path(folder) / "scan.nrrd")
        command = [sys.executable, "-c", FIRST_TRACK, f"{folder}/scan.nrrd", *map(str, phantom.click)]
        for state in ("compiling", "compiled"):
            seconds = timed(lambda: subprocess.run(command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": folder}))[
                1
            ]
            print(f"Process start to first track, {state}: {seconds:.1f} s")


if __name__ == "__main__":
    accuracy()
    size(bv.neck_phantom())
    length()
    start_up(bv.neck_phantom())
