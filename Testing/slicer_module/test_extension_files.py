import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cmake_lists
import publish_at
from slicer_standin.processes import is_running

ROOT = cmake_lists.MODULE.parent


def test_cmake_lists_exactly_the_files_of_the_module():
    needed, listed = (
        {file for files in lists().values() for file in files} for lists in (cmake_lists.needed, cmake_lists.listed)
    )
    assert needed == listed, (
        f"CMakeLists.txt omits {sorted(needed - listed)} and lists the absent {sorted(listed - needed)}. "
        "Run: python Testing/cmake_lists.py"
    )


def test_the_module_folder_has_one_python_file_at_its_top():
    assert [path.name for path in cmake_lists.MODULE.glob("*.py")] == ["BayesianVesselTracking.py"]


def test_the_three_descriptions_agree():
    cmake = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (ROOT / "CMakeLists.txt").read_text()))
    s4ext = dict(line.split(" ", 1) for line in (ROOT / "extension.s4ext").read_text().splitlines())
    catalogue = json.loads((ROOT / "BayesianVesselTracking.json").read_text())
    assert len(cmake) == 7
    assert {key: s4ext[key.lower()] for key in cmake} == cmake
    assert (catalogue["category"], catalogue["scm_url"]) == (s4ext["category"], s4ext["scmurl"])
    assert catalogue["$schema"].endswith(".json#")
    for url in (cmake["ICONURL"], *cmake["SCREENSHOTURLS"].split()):
        assert (ROOT / url[url.index("Resources/") :]).is_file()


def test_one_command_gives_every_file_the_public_address(tmp_path):
    for name in publish_at.FILES:
        shutil.copy(ROOT / name, tmp_path)
    with pytest.raises(SystemExit, match="starts with Slicer"):
        publish_at.publish_at("https://github.com/lab/Vessels", tmp_path)
    for owner in ("first", "lab"):
        publish_at.publish_at(f"https://github.com/{owner}/SlicerVessels.git", tmp_path)
    text = "".join((tmp_path / name).read_text() for name in publish_at.FILES)
    assert "example.org" not in text and "first" not in text
    assert text.count("https://github.com/lab/SlicerVessels.git") == 2
    assert text.count("https://raw.githubusercontent.com/lab/SlicerVessels/main/Resources/") == 4


def test_slicers_process_traces_without_qt_numba_or_matplotlib_and_leaves_nothing_behind():
    script = """
import sys, slicer
from BayesianVesselTrackingLib import Logic
from BayesianVesselTrackingLib.self_test import run_self_test
logic = Logic(slicer.vtkMRMLScene())
run_self_test(logic)
lacking = {"numba", "matplotlib", "pydicom", "nibabel", "psutil", "filelock", "qt", "ctk", "PyQt5"}
print(sorted(lacking & set(sys.modules)))
print((logic.worker.folder / "pid").read_text(), logic.worker.folder)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=cmake_lists.MODULE, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *_, imported, worker = done.stdout.splitlines()
    pid, folder = worker.split(" ", 1)
    assert imported == "[]"
    assert not is_running(int(pid)) and not Path(folder).exists()
