"""The surface, the table, the picture and the report."""

import base64
import csv
import io
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from vtkmodules.vtkFiltersCore import vtkFeatureEdges

from bayesvessel import Course, InputError, Part, StopReason
from bayesvessel.io.lumen_table import write_sections
from bayesvessel.io.surfaces import lumen_surface, write_surface
from bayesvessel.lumen.measure import measure_lumen
from bayesvessel.model.shape import SHAPE_MEASURES
from bayesvessel.outputs import write_report
from bayesvessel.pictures.stenosis import write_stenosis_picture
from bayesvessel.pipeline import measure_stenosis
from lumen_phantoms import BLOOD, axis_track, imaged, tube, waist

RADIUS = waist(2.5, 1.0, 15)


@pytest.fixture(scope="module")
def case():
    scan = imaged([(tube(RADIUS, centre=(2.0, -1.0)), BLOOD)], 50, half_width=15)
    track = axis_track(50, RADIUS, 2.0, -1.0)
    return scan, track, measure_stenosis(scan, track)


@pytest.mark.parametrize("backward", [False, True])
def test_the_stl_is_closed_faces_outwards_and_lies_in_lps(case, tmp_path, backward):
    scan, track, _ = case
    lumen = measure_lumen(scan, track.reversed() if backward else track)
    edges = vtkFeatureEdges()
    edges.SetInputData(lumen_surface(lumen))
    edges.FeatureEdgesOff()
    edges.Update()
    assert edges.GetOutput().GetNumberOfCells() == 0

    path = tmp_path / "lumière 管.stl"
    write_surface(lumen, path)
    content = path.read_bytes()
    assert b"SPACE=LPS" in content[:80]
    corners = np.frombuffer(content, [("normal", "<3f4"), ("corners", "<(3,3)f4"), ("", "<u2")], offset=84)["corners"]
    assert corners.mean(axis=(0, 1)) == pytest.approx((-2, 1, 25), abs=0.05)
    volume = np.pi * np.mean(RADIUS(np.linspace(0, 50, 500)) ** 2) * 50
    assert np.linalg.det(corners.astype(float)).sum() / 6 == pytest.approx(volume, rel=0.03)


def test_a_surface_that_cannot_be_written_is_refused(case, tmp_path):
    for name, cause in (("lumen.obj", r"\.stl"), ("missing/lumen.stl", "cannot be written")):
        with pytest.raises(InputError, match=cause):
            write_surface(case[2].lumen, tmp_path / name)


def test_the_table_has_a_row_for_each_section(case, tmp_path):
    write_sections(case[2].lumen, tmp_path / "sections.csv")
    rows = list(csv.DictReader((tmp_path / "sections.csv").read_text().splitlines()))
    assert len(rows) == 101
    keys = ("position_mm", "r_mm", "a_mm", "s_mm", "least_diameter_mm", "measured")
    assert [float(rows[30][key]) for key in keys] == pytest.approx([15, 2, -1, 15, 2, 1], abs=0.08)


def test_the_picture_shows_the_narrow_section_above_the_reference(case):
    file = io.BytesIO()
    write_stenosis_picture(case[0], case[2], file)
    pixels = np.asarray(Image.open(file).convert("RGB"), int)
    sections = pixels[:, : pixels.shape[1] * 23 // 100]
    is_blood = (np.ptp(sections, axis=-1) < 5) & (sections[..., 0] > 125) & (sections[..., 0] < 200)
    narrow, normal = (half.sum() for half in np.array_split(is_blood, 2))
    assert 0.05 < narrow / normal < 0.25  # their areas are as 4 to 25


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_keeps_text_as_text_and_names_no_file(case, tmp_path):
    scan, track, stenosis = case
    name = '</title><script>alert("é")</script>'
    scan = replace(scan, dicom_files=(Path("Doe^Jane/1.dcm"),), notes=("<b>tilted</b>",))
    write_report(scan, track, stenosis, tmp_path / "report.html", name)
    source = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(source)
    assert not page.tags & {"script", "link", "b"}
    assert all(words in page.text for words in (name, "<b>tilted</b>", stenosis.headline))
    assert re.search(r"Moderate stenosis: (58|59|6[0-3])% by diameter", page.text)
    assert all(measure.name in page.text and measure.formula in page.text for measure in SHAPE_MEASURES)
    assert "Doe^" not in source and str(tmp_path) not in source
    assert len(page.links) == 2
    for link in page.links:
        Image.open(io.BytesIO(base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True))).verify()


def test_the_report_of_an_occlusion_has_no_percent(case, tmp_path):
    scan, track, _ = case
    course = Course(np.full(len(track.points), Part.NECK), "internal carotid", "left", 1.0)
    ended = replace(track, stop_reasons=(StopReason.LEFT_SCAN, StopReason.LUMEN_ENDS), course=course)
    write_report(scan, ended, measure_stenosis(scan, ended), tmp_path / "report.html")
    text = Page((tmp_path / "report.html").read_text(encoding="utf-8")).text
    assert "Occlusion" in text and "% NASCET" not in text
