"""Where we place DICOM series, beside where dcm2niix does: python benchmarks/placement.py FOLDER...

Each folder of DICOM files under those given is read on its own. Needs the dcm2niix program.
"""

import itertools
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np

from bayesvessel import InputError, Scan
from bayesvessel.io.read.scans import read_scan

PARTS_PER_FOLDER = 3  # a diffusion run has dozens of volumes on one grid
SAME_PLACE_MM, SAME_VALUES, SAME_WHEN_RESAMPLED = 0.1, 0.999, 0.995


def ours(folder: Path) -> Iterator[tuple[str, Scan]]:
    try:
        yield "", read_scan(folder)
    except InputError as error:
        names = re.findall(r"^  ([\d.]+):", str(error), re.MULTILINE)
        if not names:
            raise
        for name in dict.fromkeys([*names[: PARTS_PER_FOLDER - 1], names[-1]]):
            yield name, read_scan(folder, name)


def theirs(folder: Path) -> list[Scan]:
    scans = []
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-d", "0", "-b", "n", "-z", "n", "-p", "n", "-f", "%s", "-o", scratch]
        subprocess.run(["dcm2niix", *options, folder], capture_output=True, check=False)
        for path in sorted(Path(scratch).glob("*.nii")):
            image = nibabel.load(path, mmap=False)
            if image.get_data_dtype().kind in "iuf":
                volumes = np.asarray(image.dataobj, np.float32).reshape((*(*image.shape, 1)[:3], -1), order="F").T
                scans += [Scan(volume, image.affine) for volume in volumes]
    return scans


def agreement(scan: Scan, reference: Scan) -> tuple[float, float]:
    """The correlation of values at the same world points, and how far apart the grids' corners are in mm."""
    ijk = np.random.default_rng(0).integers(0, scan.size, (5000, 3))
    mine, other = scan.voxels[tuple(ijk.T[::-1])], reference.sample(scan.to_ras(ijk))
    both = np.isfinite(other) & (other >= mine.min())  # padding is lower still in dcm2niix's volumes
    if both.mean() < 0.3 or not (mine[both].std() and other[both].std()):
        return 0.0, np.inf
    apart = np.linalg.norm(scan.corners()[:, None] - reference.corners(), axis=-1).min(axis=1).max()
    return float(np.corrcoef(mine[both], other[both])[0, 1]), float(apart)


def judged(correlation: float, apart: float) -> str:
    if apart <= SAME_PLACE_MM:
        return "same" if correlation >= SAME_VALUES else "differs"
    return "resampled" if correlation >= SAME_WHEN_RESAMPLED else "differs"  # dcm2niix resamples tilted series


def main(roots: list[str]) -> None:
    tally: Counter[str] = Counter()
    files = itertools.chain.from_iterable(Path(root).rglob("*") for root in roots)
    for folder in sorted({file.parent for file in files if file.is_file()}):
        if any(child.is_dir() for child in folder.iterdir()):
            continue
        try:
            scans = list(ours(folder))
        except InputError as error:
            tally["refused"] += 1
            print(f"refused  {folder}: {str(error).replace(str(folder), '')}")
            continue
        references = theirs(folder)
        for name, scan in scans:
            scores = [agreement(scan, reference) for reference in references]
            correlation, apart = max(scores, key=lambda score: (round(score[0], 4), -score[1]), default=(0, np.inf))
            verdict = judged(correlation, apart) if references else "only ours"
            tally[verdict] += 1
            print(f"{verdict:8} {folder} {name}: correlation {correlation:.4f}, corners {apart:.3f} mm apart")
    print(dict(tally))


if __name__ == "__main__":
    main(sys.argv[1:])
