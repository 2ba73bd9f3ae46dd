"""The manual's programs run as they stand, and its links lead somewhere. Slicer's page is run with its tests."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bayesvessel as bv
import dicom_series
from studies import write_study

ROOT = Path(__file__).parents[3]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def programs_of(name):
    blocks = re.findall(r"```python\n(.*?)```", PAGES[name].read_text(encoding="utf-8"), re.DOTALL)
    return [block for block in blocks if "SLURMCluster" not in block]


def write_neck(folder, click):
    """A DICOM series whose carotid passes through a point."""
    phantom = bv.neck_phantom(small=True)
    matrix = phantom.scan.ijk_to_ras.copy()
    matrix[:3, 3] += np.subtract(click, phantom.click)
    dicom_series.save(dicom_series.slices(replace(phantom.scan, ijk_to_ras=matrix)), folder)
    return folder


def write_photograph(path):
    rows, columns = np.indices((160, 320))
    vessel = np.abs(rows - 80 - 20 * np.sin(columns / 40)) < 3
    grey = 160 - 70 * vessel + np.random.default_rng(0).normal(0, 3, vessel.shape)
    Image.fromarray(grey.astype(np.uint8)).save(path, quality=95)


INPUTS = {
    '"dicom-folder"': lambda: write_neck(Path("dicom-folder"), (-24, -78, -694)),
    '"study.zip"': lambda: shutil.make_archive("study", "zip", write_neck(Path("series"), (-21, 14, -712))),
    '"fundus.jpg"': lambda: write_photograph("fundus.jpg"),
    '"study/manifest.csv"': lambda: write_study(Path("study"), ["a.nrrd,left"]),
}


@pytest.mark.parametrize("name", [name for name in PAGES if programs_of(name) and name != "slicer-scripting.md"])
def test_the_programs_of_a_page_run_in_order(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = "\n".join(programs_of(name))
    for mention, write in INPUTS.items():
        if mention in program:
            write()
    exec(compile(program, name, "exec"), names := {"bv": bv})
    assert any(isinstance(value, bv.Track | bv.Artery) for value in names.values())


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading(name):
    page = PAGES[name]
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file
