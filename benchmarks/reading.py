"""Time and peak memory of reading a long DICOM series, beside SimpleITK's reader: python benchmarks/reading.py

Each reader runs in a fresh process with its imports done, on files in the disk cache. The best of three counts.
Memory is the peak of the process above its size after the imports. Linux only.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import uid

from bayesvessel import Scan
from bayesvessel.io.read.dicom.reader import read_dicom
from bayesvessel.progress import no_progress

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))
from dicom_series import encoded, slices

SYNTAXES = {"plain": uid.ExplicitVRLittleEndian, "jpeg": uid.JPEGLosslessSV1, "jpeg2000": uid.JPEG2000Lossless}


def write_series(folder: Path, count: int, size: int, syntax: uid.UID) -> None:
    values = np.random.default_rng(0).normal(40, 20, (size, size)).astype(np.int16)
    (dataset,) = slices(Scan(values, np.diag([-0.5, -0.5, 0.6, 1])), SeriesDescription="CTA", KVP=120)
    vendor = dataset.private_block(0x0019, "BENCHMARK", create=True)
    for element in range(150):  # a scanner's header has about 200 elements
        vendor.add_new(element, "DS", "1.25")
    encoded(dataset, syntax)
    for k in range(count):
        dataset.SOPInstanceUID, dataset.InstanceNumber = uid.generate_uid(), k + 1
        dataset.ImagePositionPatient = [0, 0, round(0.6 * k, 1)]
        dataset.save_as(folder / f"{k}.dcm", enforce_file_format=True)


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(reader: str, folder: str) -> None:
    before, wall, cpu = memory("VmRSS"), time.perf_counter(), time.process_time()
    if reader == "bayesvessel":
        voxels = read_dicom(Path(folder), None, no_progress).voxels
    else:
        image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))
        voxels = sitk.GetArrayViewFromImage(image)
    seconds = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps([*seconds, (memory("VmHWM") - before) / (2 * voxels.size)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=1000)
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--encoding", choices=SYNTAXES, default="plain")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_series(Path(folder), options.slices, options.size, SYNTAXES[options.encoding])
        print(f"{options.slices} slices of {options.size} x {options.size}, {options.encoding}")
        for reader in ("bayesvessel", "SimpleITK"):
            command = [sys.executable, __file__, "--measure", reader, folder]
            wall, cpu, peak = min(json.loads(subprocess.check_output(command)) for _ in range(3))
            print(f"{reader:12} {wall:.2f} s ({cpu:.2f} s of CPU), peak memory {peak:.2f} x the 16-bit volume")


if __name__ == "__main__":
    main()
