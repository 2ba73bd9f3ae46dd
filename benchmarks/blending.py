"""How well interpolated slices are recognised without a record: `python benchmarks/blending.py DICOM LINE.csv`.

The series must lack slices, so that the reader's record is the truth. The CSV file holds a vessel's r, a, s.
"""

import sys
import time

import numpy as np
from scipy import ndimage

import bayesvessel as bv
from bayesvessel.imaging.blending import blend_distances

FAR_MM = 1.2


def compare(label: str, voxels: np.ndarray, scan: bv.Scan, line: np.ndarray, zoom: np.ndarray) -> None:
    matrix = scan.ijk_to_ras @ np.diag([*zoom, 1])
    bare = bv.Scan(voxels, matrix)
    along = slice(*np.sort(bare.to_ijk(line)[:, 2]).astype(int)[[0, -1]])
    truth = blend_distances(bv.Scan(voxels, matrix, acquired=tuple(np.divide(scan.acquired, zoom[2]))), line)[along]
    found = blend_distances(bare, line)[along]
    far, overstated = truth > FAR_MM, (found > truth + 0.4).sum()
    print(f"{label}: {(found[far] > 0).mean():.0%} of {far.sum()} far slices found, {overstated} overstated")


def main() -> None:
    whole, line = bv.read_scan(sys.argv[1]), np.loadtxt(sys.argv[2], delimiter=",", skiprows=1)[:, :3]
    start = time.process_time()
    for _ in range(20):
        blend_distances(bv.Scan(whole.voxels, whole.ijk_to_ras), line)
    print(f"{(time.process_time() - start) * 50:.1f} ms a call")
    scan = whole.crop_around(np.median(line, axis=0) + np.outer([-1, 1], (0, 0, 1000)), 20)
    for noise in (0, 3, 30):
        noisy = scan.voxels + np.random.default_rng(0).normal(0, noise, scan.voxels.shape)
        compare(f"{noise} HU of noise", noisy, scan, line, np.ones(3))
    for size, order in ((0.5, 1), (0.6, 3), (1.0, 1)):
        zoom = size / scan.spacing
        shape = ((scan.size - 1) / zoom).astype(int)[::-1]
        voxels = ndimage.affine_transform(scan.voxels, zoom[::-1], output_shape=tuple(shape), order=order)
        compare(f"Resampled to {size} mm, order {order}", voxels, scan, line, zoom)


if __name__ == "__main__":
    main()
