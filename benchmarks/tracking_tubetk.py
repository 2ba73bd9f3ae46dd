"""The tracker beside TubeTK's ridge tracker on a real CTA.

python benchmarks/tracking_tubetk.py SCAN REFERENCE.csv [REFERENCE.csv ...] --python PYTHON_WITH_ITK_TUBETK

A reference is a centerline in RAS mm, with one header line. TubeTK runs in its own process under a memory cap
(Linux), on a crop around the artery. Reading and importing are timed on neither side.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MEMORY_CAP = 8 << 30
CLICKS = (0.05, 0.1, 0.2, 0.3, 0.4)  # shares of the reference's length


def ridge_track(path: str, seeds: list[list[float]]) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    import itk

    image, lps = itk.imread(path, itk.F), np.array([-1, -1, 1])
    image[:] = np.clip(image, 0, 700)  # its thresholds are relative to the range, which air and bone would stretch
    for seed in seeds:
        resampler = itk.TubeTK.ResampleImage.New(Input=image, MakeHighResIso=True)
        tracker = itk.TubeTK.SegmentTubes[type(image)].New()
        start = time.perf_counter()
        resampler.Update()  # the tracker takes isotropic voxels only
        tracker.SetInput(resampler.GetOutput())
        tracker.SetRadiusInObjectSpace(2.0)
        tracker.SetMinCurvature(0)  # with its default thresholds it finds no carotid
        tracker.SetMinRoundness(0.02)
        tracker.SetMinRidgeness(0.5)
        tracker.SetMinLevelness(0)
        ready = time.perf_counter()
        tube = tracker.ExtractTubeInObjectSpace((seed * lps).tolist(), 1)
        end = time.perf_counter()
        points = [(list(point.GetPositionInObjectSpace()) * lps).tolist() for point in tube.GetPoints()] if tube else []
        print("\nRESULT", json.dumps([points, end - start, end - ready]))


def compare() -> None:
    from scipy.spatial import KDTree

    import bayesvessel as bv

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan")
    parser.add_argument("references", nargs="+")
    parser.add_argument("--python", required=True)
    arguments = parser.parse_args()
    scan, rows = bv.read_scan(arguments.scan), []
    for reference in (np.loadtxt(path, delimiter=",", skiprows=1) for path in arguments.references):
        bv.track(scan, reference[len(reference) // 5])
        with tempfile.TemporaryDirectory() as folder:
            bv.write_volume(scan.crop_around(reference, 25), crop := Path(folder) / "crop.nrrd")
            seeds = reference[(np.array(CLICKS) * len(reference)).astype(int)]
            command = [arguments.python, __file__, "--peer", str(crop), json.dumps(seeds.tolist())]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        results = [json.loads(line[6:]) for line in output.splitlines() if line.startswith("RESULT")]
        for seed, (theirs, *their_seconds) in zip(seeds, results, strict=True):
            start = time.perf_counter()
            ours = bv.track(scan, seed).points
            seconds = time.perf_counter() - start
            overlaps = [(KDTree(p).query(reference)[0] < 2.5).mean() if len(p) else 0 for p in (ours, theirs)]
            rows.append([*overlaps, seconds, *their_seconds])
    print("Mean overlap: {:.3f}; TubeTK {:.3f}".format(*np.mean(rows, axis=0)[:2]))
    print("Median time: {:.3f} s; TubeTK {:.2f} s, of which tracking {:.2f} s".format(*np.median(rows, axis=0)[2:]))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        ridge_track(sys.argv[2], json.loads(sys.argv[3]))
    else:
        compare()
