"""Speed and accuracy of the stenosis grade on the neck phantom: python benchmarks/stenosis.py

Exits 1 if click to grade takes a second or more, or the mean error is over 5 points.
With a scan and points, it measures how the grade moves with the click instead: ... SCAN R,A,S [R,A,S ...]
"""

import sys
import tempfile
import time
import timeit
import tracemalloc
from pathlib import Path

import numpy as np

import bayesvessel as bv
from bayesvessel.io.read.points import parse_point
from bayesvessel.model import polyline

SPACINGS = ((0.4, 0.4, 0.5), (0.5, 0.5, 0.7), (0.5, 0.5, 1.2))


def seconds(work, repeats=5):
    work()
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def speed(folder: Path) -> float:
    phantom = bv.neck_phantom()
    scan = phantom.scan
    track = bv.track(scan, phantom.click)
    stenosis = bv.measure_stenosis(scan, track)
    steps = {
        "click to grade": lambda: bv.measure_stenosis(scan, bv.track(scan, phantom.click)),
        "lumen and grade alone": lambda: bv.measure_stenosis(scan, track),
        "a dragged marker": lambda: stenosis.moved(reference_mm=100),
        "shape": lambda: bv.measure_shape(track),
        "label map": lambda: bv.lumen_labels(scan, stenosis.lumen),
        "surface": lambda: bv.write_surface(stenosis.lumen, folder / "lumen.stl"),
        "report": lambda: bv.write_report(scan, track, stenosis, folder / "report.html"),
    }
    times = {name: seconds(work) for name, work in steps.items()}
    print(f"A {track.length:.0f} mm carotid, median of 5 warm runs")
    for name, taken in times.items():
        print(f"  {name}: {1000 * taken:.1f} ms")
    return times["click to grade"]


def growth() -> None:
    for length in (20, 200, 2000):
        heights = np.arange(0, length, 0.5)
        points = np.c_[4 * np.cos(heights / 12), 4 * np.sin(heights / 12), 0.94 * heights]
        scan, track = bv.tube_scan(points, 2.4, noise=15), bv.Track(points, np.full(len(points), 2.4), 1 + 0 * heights)
        start = time.perf_counter()
        bv.measure_stenosis(scan, track)
        taken = time.perf_counter() - start
        tracemalloc.start()
        bv.measure_stenosis(scan, track)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  a {length} mm tube: {1000 * taken:.0f} ms, {peak / 1e6:.0f} MB")


def accuracy() -> float:
    errors, covered = [], []
    for seed, percent in enumerate(np.repeat((0, 30, 45, 60, 70, 80, 85), 3)):
        phantom = bv.neck_phantom(seed, percent, SPACINGS[seed % 3])
        stenosis = bv.measure_stenosis(phantom.scan, bv.track(phantom.scan, phantom.click))
        errors.append(abs((100 if stenosis.nascet_percent is None else stenosis.nascet_percent) - percent))
        covered.append(stenosis.interval is not None and stenosis.interval[0] <= percent <= stenosis.interval[1])
    print(f"{len(errors)} phantoms from 0 to 85%, one click each; no percent counts as 100")
    print(f"  error: mean {np.mean(errors):.1f} points, worst {max(errors):.1f}; in the interval: {sum(covered)}")
    return float(np.mean(errors))


def repeatability(path: str, points: list[str]) -> None:
    scan, random = bv.read_scan(path), np.random.default_rng(0)
    for point in points:
        first = bv.track(scan, parse_point(point))
        along = first.position_of(parse_point(point)) + np.linspace(-18, 18, 10)
        aims = polyline.interpolate(along, first.arc_length, first.points)
        clicks = aims + polyline.unit(random.standard_normal((10, 3))) * random.uniform(0.25, 0.8, (10, 1))
        grades = [bv.measure_stenosis(scan, bv.track(scan, click)).nascet_percent for click in clicks]
        given = [grade for grade in grades if grade is not None]
        spread = f", from {min(given):.1f} to {max(given):.1f}%" if given else ""
        print(f"Ten clicks within 18 mm of {point}: {len(given)} graded{spread}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(repeatability(sys.argv[1], sys.argv[2:]))
    with tempfile.TemporaryDirectory() as scratch:
        click_to_grade = speed(Path(scratch))
    growth()
    sys.exit(0 if accuracy() <= 5 and click_to_grade < 1 else 1)
