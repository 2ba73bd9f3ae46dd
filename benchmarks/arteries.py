"""Finding and naming arteries with no click, on whole phantoms: python benchmarks/arteries.py [--first N] [--count N]

Each phantom has random variants, and half have an occlusion. With --scale, it measures time and memory instead.
"""

import argparse
import time
import tracemalloc
from collections import Counter

import numpy as np
from scipy.spatial import KDTree

import bayesvessel as bv

NEAR_MM = 2.5
FIRST_SEGMENT_MM = {"subclavian": 45, "external": 35, "cerebral": 12}  # of those that need not be followed further
FROM_THE_ARCH = ("brachiocephalic", "left common carotid", "left subclavian")
IN_THE_ARCH_MM = 20.0  # their truth starts on the aorta's axis
OCCLUDED = [f"{side} {kind}" for side in ("left", "right") for kind in ("internal carotid",) * 2 + ("middle cerebral",)]


def near(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return KDTree(those).query(these)[0] < NEAR_MM


def examine(seed: int) -> Counter[str]:
    random = np.random.default_rng(seed)
    occlusions = [str(random.choice(OCCLUDED))] * (seed % 2)
    lesions = {f"{random.choice(['left', 'right'])} internal carotid": random.uniform(30, 85)}
    phantom = bv.head_neck_phantom(seed, None, lesions, occlusions)
    arteries, tally, faults = bv.find_arteries(phantom.scan), Counter[str](), []
    for name, truth in phantom.truth.items():
        artery = arteries.get(name)
        if name in occlusions:
            is_right = artery is not None and artery.stenosis.finding is bv.Finding.OCCLUSION
            tally.update(occlusions=1, occlusions_found=is_right)
            faults += [f"occlusion of {name} missed"] * (not is_right)
            continue
        most_mm = next((mm for word, mm in FIRST_SEGMENT_MM.items() if word in name), np.inf)
        points = truth.trimmed(IN_THE_ARCH_MM * (name in FROM_THE_ARCH), most_mm).points
        is_right = artery is not None and artery.track is not None and near(points, artery.track.points).mean() >= 0.85
        is_alarm = artery is not None and "occlusion" in artery.stenosis.finding.value
        tally.update(arteries=1, named=int(is_right), false_occlusions=is_alarm)
        faults += [f"{name} missed"] * (not is_right) + [f"{name} called shut"] * is_alarm
    for name, artery in arteries.items():
        twin = " ".join({"left": "right", "right": "left"}.get(word, word) for word in name.split())
        if twin != name and twin in phantom.truth and artery.track is not None:
            own = near(artery.track.points, phantom.truth[name].points).mean() if name in phantom.truth else 0
            is_swapped = bool(near(artery.track.points, phantom.truth[twin].points).mean() > max(own, 0.5))
            tally.update(wrong_sides=is_swapped)
            faults += [f"{name} on the WRONG SIDE"] * is_swapped
    print(seed, sorted(phantom.variants), *occlusions, "|", "; ".join(faults), flush=True)
    return tally


def scale() -> None:
    phantom = bv.head_neck_phantom()
    finer = phantom.scan.voxels.repeat(2, axis=0).repeat(2, axis=1).repeat(2, axis=2)
    finer = np.pad(finer, ((0, len(finer) // 4), (0, 0), (0, 0)), constant_values=-1000)
    bv.find_arteries(phantom.scan)
    for scan in (phantom.scan, bv.Scan(finer, phantom.scan.ijk_to_ras @ np.diag([0.5, 0.5, 0.5, 1]), "CT")):
        start = time.perf_counter()
        count, seconds = len(bv.find_arteries(scan)), time.perf_counter() - start
        tracemalloc.start()
        bv.find_arteries(scan)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{scan.voxels.size / 1e6:.0f} million voxels: {count} arteries in {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--scale", action="store_true")
    options = parser.parse_args()
    if options.scale:
        scale()
    else:
        print(dict(sum(map(examine, range(options.first, options.first + options.count)), Counter[str]())))
