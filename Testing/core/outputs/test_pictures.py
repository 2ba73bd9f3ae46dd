"""The tests read the pictures' pixels, as a viewer would."""

import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor
from scipy import ndimage

from bayesvessel import Scan
from bayesvessel.phantom import neck_phantom, tube_scan
from bayesvessel.pictures import sheet
from bayesvessel.pictures.cpr import write_cpr_picture
from bayesvessel.pictures.overview import write_overview_picture
from sample_vessels import GRIDS, eventful_track, track_through

UPRIGHT = track_through([(0, 0, 0), (0, 0, 60)])
both_pictures = pytest.mark.parametrize("write", [write_cpr_picture, write_overview_picture])


@pytest.fixture
def texts(monkeypatch):
    """Every x, y and words that is put on a sheet."""
    placed, place = [], sheet.Canvas.text

    def record(self, x, y, words, *colour, **style):
        placed.append((x, y, words))
        return place(self, x, y, words, *colour, **style)

    monkeypatch.setattr(sheet.Canvas, "text", record)
    return placed


def drawn(write, scan, track, name=""):
    file = io.BytesIO()
    write(scan, track, file, name)
    return np.asarray(Image.open(file)).astype(int)


def coloured(picture, colour):
    """Pixels of a colour, above the legend."""
    return np.abs(picture[: -sheet.FOOTER] - ImageColor.getrgb(colour)).max(axis=-1) < 25


@both_pictures
@pytest.mark.parametrize("grid", GRIDS)
def test_bone_on_the_patient_s_left_is_drawn_by_the_letter_l(write, grid, texts):
    scan = tube_scan(UPRIGHT.points, 2, GRIDS[grid], margin=16)
    world = scan.to_ras(np.moveaxis(np.indices(scan.voxels.shape)[::-1], 0, -1))
    scan.voxels[np.linalg.norm(world - (-9, 0, 48), axis=-1) < 3] = 1500
    picture = drawn(write, scan, UPRIGHT)
    right, left, top, bottom = (min(place for *place, words in texts if words == letter) for letter in "RLSI")
    first_panel = picture[:, : int(left[0])]
    rows, columns = np.nonzero(ndimage.binary_erosion((first_panel == 255).all(axis=-1), iterations=4))
    assert right[0] < (right[0] + left[0]) / 2 < columns.min()
    assert top[1] < rows.mean() < (top[1] + bottom[1]) / 2


def test_the_scale_bar_and_the_ruler_measure_the_vessel(texts):
    picture = drawn(write_cpr_picture, tube_scan(UPRIGHT.points, 2, margin=16), UPRIGHT)
    height_of = {words: y for _, y, words in texts}
    per_mm = (height_of["0"] - height_of["50"]) / 50
    left = int(min(x for x, _, words in texts if words == "L"))
    row = picture[int(height_of["10"]) + 15, sheet.MARGIN + 44 : left, 0]
    assert (row > (row.max() + row.min()) / 2).sum() / per_mm == pytest.approx(4, abs=0.3)
    x, y, words = next(text for text in texts if text[2].endswith(" mm"))
    bar = (picture[round(y) - 1 : round(y) + 2, : int(x) - 4, 0].max(axis=0) > 150).sum()
    assert bar / per_mm == pytest.approx(float(words.split()[0]), rel=0.08)


def test_a_doubtful_stretch_is_marked_where_it_is(texts):
    scan = tube_scan(UPRIGHT.points, 2, margin=16)
    assert not coloured(drawn(write_cpr_picture, scan, UPRIGHT), sheet.DOUBTFUL).any()
    unsure = replace(UPRIGHT, confidence=np.where(np.abs(UPRIGHT.arc_length - 15) <= 5, 0.1, 1))
    rows = np.nonzero(coloured(drawn(write_cpr_picture, scan, unsure), sheet.DOUBTFUL))[0]
    height_of = {words: y for _, y, words in texts}
    assert (rows.min(), rows.max()) == pytest.approx((height_of["20"], height_of["10"]), abs=6)


def test_the_overview_shows_doubts_branches_and_stop_reasons(texts):
    phantom = neck_phantom(small=True)
    plain, eventful = (drawn(write_overview_picture, phantom.scan, t) for t in (phantom.truth, eventful_track(phantom)))
    for colour in (sheet.DOUBTFUL, sheet.BRANCH):
        assert not coloured(plain, colour).any()
        assert coloured(eventful[:, : -340 - sheet.MARGIN], colour).sum() > 100
    assert {"lost", "left the scan", "Doubtful from 60 to 70 mm"} <= {words for *_, words in texts}


@pytest.mark.parametrize(("shift", "on_vessel"), [((0, 0, 0), True), ((0, 5, 0), False), ((5, 0, 0), False)])
def test_a_track_beside_its_vessel_lies_on_dark_in_both_views(shift, on_vessel):
    wrong = np.array([(0, 0, 0), (0, 0, 35), np.add((0, 0, 40), shift), np.add((0, 0, 60), shift)])
    picture = drawn(write_overview_picture, tube_scan(UPRIGHT.points, 2, margin=16), track_through(wrong))
    line = coloured(picture, sheet.TRACK)
    row = np.nonzero(line)[0].min() + 100
    starts = np.flatnonzero(np.diff(line[row].astype(int)) == 1)
    assert [picture[row, column - 3, 0] > 130 for column in starts] == [on_vessel] * 2


@both_pictures
def test_names_stay_text_and_any_track_can_be_drawn(write, recwarn):
    scan = tube_scan(UPRIGHT.points, 2)
    for ends in ([(0, 0, 0), (0.3, 0, 0)], [(0, -300, 9), (0, 300, 9)], [(900, 0, 0), (900, 0, 20)]):
        picture = drawn(write, scan, track_through(ends, radius=0), "$\\frac{$ 頸動脈\n\udcff" * 20)
        assert max(picture.shape) < 4000
    assert not recwarn


@both_pictures
def test_memory_follows_the_vessel_and_not_the_scan(write):
    vast = Scan(np.broadcast_to(np.int16(40), (4000, 1024, 1024)), np.diag([0.5, 0.5, 0.5, 1]))
    tracemalloc.start()
    write(vast, track_through([(200, 200, 500), (210, 220, 680)]), io.BytesIO())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
