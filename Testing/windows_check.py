"""The logic's self-test, the demo and a small cohort, with every path under this file's folder. `wine.sh` runs it."""

import os
import sys
from pathlib import Path

HOME = Path(__file__).resolve().parent
WORK = HOME / "work"
os.environ.update(BAYESVESSEL_HOME=str(HOME / "home"), NUMBA_CACHE_DIR=str(HOME / "kernels"))
os.environ.update(dict.fromkeys(("TEMP", "TMP"), str(HOME / "temp")))
sys.path.insert(0, str(HOME / "BayesianVesselTracking"))


def main():
    import slicer

    import bayesvessel as bv
    from BayesianVesselTrackingLib import Logic
    from BayesianVesselTrackingLib.self_test import run_self_test

    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    assert sys.platform == "win32" and not str(HOME).isascii(), (
        "This is for Windows, in a folder with a non-ASCII name."
    )
    scene, colours = slicer.vtkMRMLScene(), slicer.vtkMRMLColorLogic()
    colours.SetMRMLScene(scene)
    colours.AddDefaultColorNodes()
    logic = Logic(scene)
    run_self_test(logic)

    volume, _ = logic.load_demo(whole_neck=True)
    listed = logic.find_arteries(volume)
    assert len(listed) > 10
    print(f"The demo has {len(listed)} arteries. The {listed[0].name}: {listed[0].stenosis.headline}")
    logic.export_arteries(volume, WORK / "demo")
    assert bv.read_scan(WORK / "demo" / "arteries.seg.nrrd").voxels.any()
    print("Its report and label map are written, and the label map is read back.")

    phantom = bv.neck_phantom(small=True)
    bv.write_volume(phantom.scan, WORK / "Zoë.nrrd")
    seed = ",".join(map(str, phantom.click))
    (WORK / "manifest.csv").write_text(f"scan,name,r,a,s\nZoë.nrrd,a,{seed}\nZoë.nrrd,b,{seed}\n", "utf-8")
    rows = bv.run_cohort(WORK / "manifest.csv", WORK / "out", workers=1).rows
    assert len(rows) == 2 and all(abs(row["percent"] - phantom.nascet_percent) < 10 for row in rows), rows
    cohort = bv.open_cohort(WORK / "out")
    vessel = logic.open_case(cohort, cohort.entries[0]).vessel
    logic.trim(vessel, 5)
    assert logic.save_correction(vessel).exists()
    print("A cohort of two rows has run, and one of them has been opened and corrected.")

    folder = logic.worker.folder
    logic.close()
    assert not list(folder.glob("scan-*")), "a copy of the voxels is left"
    print("Passed.")


if __name__ == "__main__":
    main()
