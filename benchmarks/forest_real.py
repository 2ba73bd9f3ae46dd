"""Forest inference on real data that you supply: accuracy, the worth of the probabilities, and time.

python benchmarks/forest_real.py --images FOLDER --labels FOLDER     photographs and vessel masks, paired by name order
python benchmarks/forest_real.py --volume SCAN --references CSV...   centerlines as rows of r,a,s under a header
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

import bayesvessel as bv
from bayesvessel.forest.inference import warm_up
from bayesvessel.model import topology

TOLERANCE = 2 / 565  # of the image's width
CERTAINTIES = {"below 0.5": (0, 0.5), "0.5 to 0.9": (0.5, 0.9), "0.9 or more": (0.9, 2)}


def timed(scan: bv.Scan, preset: str) -> tuple[bv.Forest, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    forest = bv.infer_forest(scan, settings=preset)
    return forest, time.perf_counter() - wall, time.process_time() - cpu


def along_edges(forest: bv.Forest, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Points about `step` apart, and the vertex whose edge each is on."""
    counts = np.ceil(forest.edge_lengths / step).astype(int)
    edge = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge] + 0.5) / counts[edge]
    steps = forest.points[topology.parents_or_self(forest.parents)] - forest.points
    return forest.points[edge] + share[:, None] * steps[edge], edge


def photographs(images: Path, labels: Path, preset: str) -> None:
    rows, probabilities, are_right = [], [], []
    for image, label in zip(sorted(images.iterdir()), sorted(labels.iterdir()), strict=True):
        scan, skeleton = bv.read_scan(image), np.argwhere(skeletonize(np.array(Image.open(label).convert("L")) > 127))
        forest, wall, cpu = timed(scan, preset)
        points, edge = along_edges(forest, 1.0)
        pixels, reach = scan.to_ijk(points)[:, 1::-1].round(), max(TOLERANCE * scan.size[0], 2) + 1e-9
        is_right = KDTree(skeleton).query(pixels)[0] <= reach
        recall, in_ten = (
            (KDTree(some).query(skeleton)[0] <= reach).mean() for some in (pixels, pixels[forest.trees[edge] < 10])
        )
        f1 = 2 / (1 / is_right.mean() + 1 / recall)
        rows.append((f1, in_ten, wall, cpu, forest.diagnostics.agreement, max(forest.diagnostics.r_hat.values())))
        probabilities.append(forest.edge_probability[edge])
        are_right.append(is_right)
        print(f"{image.name}: F1 {f1:.3f}, {wall:.1f} s", flush=True)
    print("F1 {:.3f}, in ten trees {:.0%}".format(*np.mean(rows, axis=0)))
    print("Medians: {:.1f} s, {:.1f} s of CPU, agreement {:.2f}, R-hat {:.1f}".format(*np.median(rows, axis=0)[2:]))
    probability, is_right = np.concatenate(probabilities), np.concatenate(are_right)
    for name, (low, high) in CERTAINTIES.items():
        chosen = (low <= probability) & (probability < high)
        print(f"Probability {name}: {chosen.mean():.0%} of the length, {1 - is_right[chosen].mean():.0%} of it wrong")


def volume(path: Path, references: list[Path], preset: str) -> None:
    forest, wall, cpu = timed(bv.read_scan(path), preset)
    print(f"{wall:.1f} s, {cpu:.1f} s of CPU")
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
    given = parser.parse_args()
    if not (given.volume or (given.images and given.labels)):
        parser.error("give --images with --labels, or --volume")
    warm_up()
    if given.volume:
        volume(given.volume, given.references, given.preset)
    else:
        photographs(given.images, given.labels, given.preset)
