"""Forest inference on real data that you supply: accuracy, the worth of the probabilities, convergence and time.

python benchmarks/forest_real.py --images FOLDER --labels FOLDER     photographs and vessel masks, paired by name order
python benchmarks/forest_real.py --volume SCAN --references CSV...   centerlines as rows of r,a,s under a header
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from scipy.special import expit
from skimage.morphology import skeletonize

import bayesvessel as bv
from bayesvessel.forest.centerlines import relief_of
from bayesvessel.forest.consensus import WORTH_KEEPING
from bayesvessel.forest.inference import warm_up
from bayesvessel.forest.planar import candidates_in
from bayesvessel.forest.preparation import prepare
from bayesvessel.imaging.network import load_weights
from bayesvessel.model import topology

TOLERANCE = 2 / 565  # of the image's width
BINS = (0.3, 0.5, 0.7, 0.9)
SEEDS = 3


def timed(scan: bv.Scan, settings: bv.ForestSettings) -> tuple[bv.Forest, float]:
    began = time.process_time()
    return bv.infer_forest(scan, settings=settings), time.process_time() - began


def along_edges(forest: bv.Forest, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Points about `step` apart, and the vertex whose edge each is on."""
    counts = np.ceil(forest.edge_lengths / step).astype(int)
    edge = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge] + 0.5) / counts[edge]
    steps = forest.points[topology.parents_or_self(forest.parents)] - forest.points
    return forest.points[edge] + share[:, None] * steps[edge], edge


def unsampled(scan: bv.Scan, forest: bv.Forest) -> bv.Forest:
    """The same candidates with the network's own probabilities, each piece judged alone."""
    prepared = prepare(scan, None, bv.ForestSettings())
    relief = relief_of(prepared.image, prepared.flat, prepared.in_view)
    candidates = candidates_in(relief, prepared.inside, prepared.in_view, load_weights("forest"))
    chances = expit(candidates.log_odds).mean(axis=1)
    points, chances = candidates.points[chances > WORTH_KEEPING], chances[chances > WORTH_KEEPING]
    count, each = points.shape[:2]
    parents = np.where(np.arange(count * each) % each, np.arange(count * each) - 1, -1)
    ras = prepared.grid.to_ras(points.reshape(-1, 2))
    return bv.Forest(ras, parents, np.ones(len(ras)), np.repeat(chances, each), forest.probability)


def scored(scan: bv.Scan, forest: bv.Forest, skeleton: np.ndarray) -> tuple[float, np.ndarray]:
    """F1, and rows of a probability and whether it is right, for each pixel of the forest."""
    points, edge = along_edges(forest, 1.0)
    pixels, reach = scan.to_ijk(points)[:, 1::-1].round(), max(TOLERANCE * scan.size[0], 2) + 1e-9
    is_right, is_found = KDTree(skeleton).query(pixels)[0] <= reach, KDTree(pixels).query(skeleton)[0] <= reach
    return 2 / (1 / is_right.mean() + 1 / is_found.mean()), np.c_[forest.edge_probability[edge], is_right]


def photographs(images: Path, labels: Path, settings: bv.ForestSettings) -> None:
    scores: dict[str, list[tuple[float, np.ndarray]]] = {"Forest": [], "Without sampling": []}
    seconds, converged, spreads = [], [], []
    for image, label in zip(sorted(images.iterdir()), sorted(labels.iterdir()), strict=True):
        scan, skeleton = bv.read_scan(image), np.argwhere(skeletonize(np.array(Image.open(label).convert("L")) > 127))
        forests, times = zip(*(timed(scan, replace(settings, seed=seed)) for seed in range(SEEDS)), strict=True)
        for rows, forest in zip(scores.values(), (forests[0], unsampled(scan, forests[0])), strict=True):
            rows.append(scored(scan, forest, skeleton))
        lengths = [forest.edge_lengths.sum() for forest in forests]
        seconds += times
        converged += [forest.diagnostics.converged for forest in forests]
        spreads.append(np.ptp(lengths) / np.mean(lengths))
    for name, rows in scores.items():
        probability, is_right = np.vstack([pixels for _, pixels in rows]).T
        gap = np.abs(np.bincount(np.digitize(probability, BINS), probability - is_right)).sum() / len(is_right)
        is_sure, brier = probability >= BINS[-1], np.mean((probability - is_right) ** 2)
        print(f"{name}: F1 {np.mean([f1 for f1, _ in rows]):.3f}, sure {is_sure.mean():.0%}", end=", ")
        print(f"false among the sure {1 - is_right[is_sure].mean():.1%}, calibration gap {gap:.3f}", end=", ")
        print(f"Brier score {brier:.3f} against a constant's {is_right.var():.3f}")
    print(f"{sum(converged)} of {len(converged)} runs converge; lengths differ by at most {max(spreads):.1%}")
    print(f"Median {np.median(seconds):.2f} s of CPU; the last run accepted", forests[-1].diagnostics.acceptance)


def volume(path: Path, references: list[Path], settings: bv.ForestSettings) -> None:
    forest, cpu = timed(bv.read_scan(path), settings)
    print(f"{cpu:.1f} s of CPU")
    found = KDTree(along_edges(forest, 0.1)[0])
    for reference in references:
        distances = found.query(np.loadtxt(reference, delimiter=",", skiprows=1)[:, :3])[0]
        print(f"{reference.name}: {(distances <= 1).mean():.1%} within 1 mm, mean distance {distances.mean():.2f} mm")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--images", "--labels", "--volume"):
        parser.add_argument(option, type=Path)
    parser.add_argument("--references", type=Path, nargs="*", default=[])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--weights", type=Path, help="another forest.npz, such as one that has not seen these images")
    given = parser.parse_args()
    if not (given.volume or (given.images and given.labels)):
        parser.error("give --images with --labels, or --volume")
    if given.weights:
        load_weights("forest").update(
            {key: values.astype(np.float32) for key, values in np.load(given.weights).items()}
        )
    warm_up()
    if given.volume:
        volume(given.volume, given.references, bv.ForestSettings.preset(given.preset))
    else:
        photographs(given.images, given.labels, bv.ForestSettings.preset(given.preset))
