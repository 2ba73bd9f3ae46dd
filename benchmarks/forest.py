"""Forest inference: calibration on synthetic forests, time by image size, and the cost of one move.

python benchmarks/forest.py
"""

import sys
import time
from pathlib import Path

import numpy as np
from bayesvessel.forest.chains import Walker

from bayesvessel import Scan
from bayesvessel.forest import models, preparation, start
from bayesvessel.forest.inference import infer_forest, warm_up
from bayesvessel.forest.settings import ForestSettings
from bayesvessel.progress import no_progress

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))
from synthetic_forests import calibration, faint_forest

UNSEEN_SEEDS = {2: range(100, 136), 3: range(100, 109)}  # the model was tuned on seeds below 20


def print_calibration(dimensions: int) -> None:
    truths = [faint_forest(dimensions, seed) for seed in UNSEEN_SEEDS[dimensions]]
    rows = calibration([(infer_forest(truth.scan), truth) for truth in truths], [0.2, 0.4, 0.6, 0.8])
    print(f"Calibration on {len(truths)} forests in {dimensions}D")
    for count, predicted, true in rows:
        print(f"  {count:6} edges: probability {predicted:.2f}, true {true:.2f}")
    counts, predicted, true = np.transpose(rows)
    print(f"  expected calibration error {np.average(np.abs(predicted - true), weights=counts):.3f}")


def microseconds_per_move(scan: Scan) -> float:
    settings, random = ForestSettings(), np.random.default_rng(0)
    prepared = preparation.prepare(scan, None, settings)
    problem = models.pose(prepared.flat, prepared.searched, settings, no_progress)
    first = start.first_forest(problem.estimates, problem.image, problem.model, random)
    walker, began = Walker(problem.image, problem.model, first, random), time.process_time()
    walker.advance(problem.guides[-1], 2_000_000)
    return (time.process_time() - began) * 1e6 / walker.tally[:, 0].sum()


def print_scaling() -> None:
    tile = faint_forest(2, 0).scan.voxels[0]
    for repeats in (1, 2, 5):
        scan = Scan(np.pad(tile, (0, (repeats - 1) * len(tile)), "symmetric"), np.eye(4))
        began, cpu = time.perf_counter(), time.process_time()
        vertices = len(infer_forest(scan).points)
        took = f"{time.perf_counter() - began:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"
        print(f"{scan.size[0]}² pixels, {vertices} vertices: {took}, {microseconds_per_move(scan):.2f} µs a move")


if __name__ == "__main__":
    warm_up()
    print_scaling()
    print_calibration(2)
    print_calibration(3)
