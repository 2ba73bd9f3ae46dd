"""Fork angles, plaques and the review order against phantoms' truth: python benchmarks/patient.py measures|review N"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import bayesvessel as bv
from bayesvessel.cohort.table import review_rank
from bayesvessel.measures.plaque import measure_plaques

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))
from true_arteries import LEFT, RIGHT, plaque_case, true_artery

WRONG_BY_POINTS, WRONG_SHARE_OFF_COURSE = 15, 0.2


def spread(name: str, errors: list[float], target: float) -> None:
    sizes = np.abs(errors)
    met = f"{(sizes <= target).sum()} of {len(sizes)} within {target}"
    print(f"{name}: median {np.median(sizes):.2f}, greatest {sizes.max():.2f}, {met}")


def measures(count: int) -> None:
    """All with the tracker's own centerlines and contours."""
    angles, calcium, thickness = [], [], []
    for seed in range(count):
        phantom = bv.head_neck_phantom(seed, lesions={})
        truth = bv.work_up(phantom.scan, bv.Arteries(true_artery(*pair) for pair in phantom.truth.items())).forks
        found = bv.work_up(phantom.scan, bv.find_arteries(phantom.scan)).forks
        angles += [found[n].fork_angle_degrees - truth[n].fork_angle_degrees if n in found else np.inf for n in truth]
        scan, artery, painted = plaque_case(0.7 + 1.2 * seed / count, seed=seed)
        plaque = max(measure_plaques(scan, bv.measure_artery(scan, artery.track)), key=lambda one: one.length)
        calcium.append(100 * ((plaque.calcium_volume or 0) / painted["calcium"] - 1))
        thickness.append((plaque.thickness or np.inf) - painted["thickness"])
    print(f"{np.isinf(angles).sum()} of {len(angles)} forks were not measured.")
    spread("Fork angle, degrees", [angle for angle in angles if np.isfinite(angle)], 3)
    spread("Calcium volume, %", calcium, 15)
    spread("Plaque thickness, mm", thickness, 0.7)


def spoilt(phantom: bv.HeadNeck, random: np.random.Generator) -> bv.Scan:
    """Half of the scans get streaks or a swallow near the fork."""
    scan, voxels = phantom.scan, phantom.scan.voxels.copy()
    k = round(scan.to_ijk(phantom.truth[LEFT].points[0])[2] + random.uniform(0, 30))
    if (draw := random.random()) < 0.25:
        rows, columns = np.indices(voxels.shape[1:])
        rays = np.sin(random.uniform(40, 80) * np.arctan2(rows - len(rows), columns - columns.mean()))
        voxels[k : k + 10] += (random.uniform(150, 400) * rays).astype(np.int16)
    elif draw < 0.5:
        voxels[k : k + 14] = (voxels[k : k + 14] + ndimage.shift(voxels[k : k + 14], (0, 4, 2), order=0)) // 2
    return replace(scan, voxels=voxels)


def is_wrong(row: dict, track: bv.Track | None, truth: dict, lesions: dict, occlusions: tuple) -> bool:
    """A wrong name, a false or missed occlusion, or a percent far off. To give no grade is not wrong."""
    name = row["name"]
    if name not in truth or (row["finding"] == "occlusion") != (name in occlusions):
        return name not in truth or row["finding"] in ("occlusion", "graded")
    if track is not None and name not in occlusions:
        first = track.points[: len(truth[name].points)]
        gaps = np.linalg.norm(first[:, None] - truth[name].points, axis=2) - truth[name].radii
        if np.mean(gaps.min(axis=1) > 1.5) > WRONG_SHARE_OFF_COURSE:
            return True
    painted = lesions.get(name, 0)
    if row["finding"] == "near-occlusion":
        return painted < 70
    return row["percent"] is not None and abs(row["severity"] - painted) > WRONG_BY_POINTS + 15 * (not painted)


def review(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        truths = []
        for seed in range(100, 100 + count):  # the order was chosen with the first twenty in view
            random = np.random.default_rng(seed)
            sites = random.choice([LEFT, RIGHT, "basilar", "left middle cerebral"], 2, False, (0.4, 0.4, 0.1, 0.1))
            lesions = {str(name): random.uniform(30, 85) for name in sites}
            shut = [str(sites[1])] * (random.random() < 0.2)
            phantom = bv.head_neck_phantom(5000 + seed, None, lesions, shut, noise=random.uniform(10, 45))
            bv.write_volume(spoilt(phantom, random), Path(folder, f"{seed:04d}.nrrd"))
            truths.append((phantom.truth, phantom.lesions, phantom.occlusions))
        run = bv.run_cohort(folder, Path(folder, "out"), arteries=True, brief=True, workers=0)
        rows = sorted((row for row in run.rows if row["status"] == "ok"), key=review_rank)
        found = {name: bv.load_arteries(Path(folder, "out", name)) for name in {row["folder"] for row in rows}}
    wrong = np.array([is_wrong(row, found[row["folder"]][row["name"]].track, *truths[row["row"] - 1]) for row in rows])
    print(f"{len(run.failed)} of {count} scans failed. Of {len(rows)} arteries, {wrong.sum()} are wrong.")
    print(f"The first fifth of the review order holds {wrong[: len(rows) // 5].sum()} of those.")
    for place in np.flatnonzero(wrong):
        print(f"  {place + 1}: scan {rows[place]['row']}, {rows[place]['name']}: {rows[place]['headline']}")


if __name__ == "__main__":
    {"measures": measures, "review": review}[sys.argv[1]](int(sys.argv[2]))
