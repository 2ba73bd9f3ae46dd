"""How long the commands take, each as a whole process: python benchmarks/command_line.py

The best of three runs counts, so the tracker is already compiled. Memory is the process's peak. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import bayesvessel as bv


def write_scans(folder: Path) -> str:
    """The phantom as it is, and padded to the size of a clinical CTA. Returns the seed."""
    import SimpleITK as sitk

    phantom = bv.neck_phantom()
    bv.write_volume(phantom.scan, folder / "phantom.nrrd")
    image = sitk.ReadImage(folder / "phantom.nrrd")
    padding = np.subtract((512, 512, 600), image.GetSize()).tolist()
    sitk.WriteImage(sitk.ConstantPad(image, [0, 0, 0], padding, -1000), folder / "clinical.nrrd")
    return ",".join(map(str, phantom.click))


def run(line: str, folder: Path, expected_code: int) -> tuple[float, ...]:
    """Seconds to the first line printed, seconds to the end, processor seconds and peak MB."""
    start = time.perf_counter()
    command = [sys.executable, "-u", "-m", "bayesvessel", *line.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        output = process.stdout.readline()
        first_line = time.perf_counter() - start
        output += process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected_code:
        sys.exit(output.decode())
    return first_line, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with ProcessPoolExecutor(1) as other:  # a child's peak memory starts at its parent's, so this one stays small
            seed = other.submit(write_scans, Path(name)).result()
        track = f"track --seed {seed} --out out --overwrite"
        cases = {
            "`--help`": ("--help", 0),
            "`track` with a mistyped seed": ("track phantom.nrrd --seed 1,2 --out out", 2),
            "`track` on the phantom": (f"{track} phantom.nrrd", 0),
            "`track` on a 512 x 512 x 600 scan": (f"{track} clinical.nrrd", 0),
            "`demo`": ("demo --overwrite", 0),
        }
        print("| Command | Answer printed | Finished | Processor time | Memory |\n| --- | --- | --- | --- | --- |")
        for title, (line, code) in cases.items():
            best = np.min([run(line, Path(name), code) for _ in range(3)], axis=0)
            print("| {} | {:.1f} s | {:.1f} s | {:.1f} s | {:.0f} MB |".format(title, *best))
