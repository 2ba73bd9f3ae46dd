"""What a picture of the fundus holds besides its vessels, and the units of its lengths."""

import csv
import json
from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import bayesvessel as bv
from bayesvessel.cli.app import main
from bayesvessel.forest.field_of_view import field_of_view
from photographs import SETTINGS, presented
from synthetic_forests import synthetic_forest

SIDE, CLEARANCE = 360, 14
BRIDGED = CLEARANCE / 2 + 1  # two ends that face each other may be joined, as on a retina they would be
ROWS, COLUMNS = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2


@cache
def fundus():
    """Dark vessels that dim towards the rim, and their truth."""
    truth = synthetic_forest((SIDE, SIDE), 3, trees=4, thinnest=1.2, clearance=CLEARANCE)
    return dimmed(truth), truth


def dimmed(truth):
    return (170 - 0.35 * truth.scan.voxels[0]) * (1 - 1.6 * (ROWS**2 + COLUMNS**2) / SIDE**2)


def astray(points, truth):
    """The distance from each (x, y) to a true vessel."""
    inner = truth.parents >= 0
    axes = np.linspace(truth.points[inner, :2], truth.points[truth.parents[inner], :2], 6).reshape(-1, 2)
    return KDTree(axes).query(points)[0]


@settings(max_examples=12, phases=[Phase.generate])
@given(st.sampled_from(SETTINGS), st.integers(0, 999))
def test_the_field_of_view_is_found_among_frames_text_and_notches(setting, seed):
    image, truth, _ = presented(fundus()[0], setting, seed)
    view = field_of_view(image.astype(np.float32))
    assert not (ndimage.binary_erosion(view, iterations=3) & ~truth).any()
    assert view[truth].mean() > 0.97


def test_both_eyes_of_a_report_are_found_though_it_is_stretched():
    left, right = (presented(fundus()[0], "camera", seed) for seed in (1, 2))
    image, truth = (
        ndimage.zoom(np.hstack(pair), (1.0, 1.15), order=0) for pair in zip(left[:2], right[:2], strict=True)
    )
    assert (field_of_view(image.astype(np.float32)) == truth).mean() > 0.985


def test_a_cropped_photograph_is_not_cut_down_to_its_optic_disc():
    disc = ndimage.gaussian_filter(1.0 * (np.hypot(ROWS - 20, COLUMNS + 30) < 55), 2)
    assert field_of_view((fundus()[0] * (1 + 0.8 * disc)).astype(np.float32)).all()


@pytest.mark.parametrize("setting", SETTINGS)
def test_only_the_vessels_of_a_presented_photograph_are_traced(setting):
    (square, truth), rings = fundus(), np.cos(np.hypot(ROWS, COLUMNS) - 0.49 * SIDE)
    ringing = 12 * rings * (np.hypot(ROWS, COLUMNS) > 0.49 * SIDE - 8)
    image, view, to_square = presented(square + ringing, setting, 4)
    forest = bv.infer_forest(bv.Scan(image, np.eye(4)))
    found = to_square(forest.points[:, :2])
    assert view[tuple(forest.points[:, 1::-1].round().astype(int).T)].all()
    assert (astray(found, truth) > BRIDGED).mean() < 0.01
    is_central = np.linalg.norm(truth.points[:, :2] - SIDE / 2, axis=1) < 0.33 * SIDE
    assert (KDTree(found).query(truth.points[is_central, :2])[0] < 3).mean() > 0.95


def test_lesions_and_the_edge_of_the_optic_disc_are_no_vessels():
    (square, truth), random = fundus(), np.random.default_rng(0)
    places = random.uniform(20, SIDE - 20, (400, 2))
    blots = np.zeros((SIDE, SIDE))
    for x, y in places[astray(places, truth) > 14][:25]:
        blots[np.hypot(ROWS + SIDE / 2 - y, COLUMNS + SIDE / 2 - x) < random.uniform(2, 8)] = 1
    exudates = (ndimage.gaussian_filter(random.normal(size=square.shape), 2.5) > 0.14) & (ROWS > 60)
    disc = np.hypot(ROWS + 50, COLUMNS - 40) < 38
    shade = ndimage.gaussian_filter(1 - 0.25 * blots + 0.3 * exudates + 0.5 * disc, 1.2)
    forest = bv.infer_forest(bv.Scan(square * shade, np.eye(4)))
    assert (astray(forest.points[:, :2], truth) > BRIDGED).mean() < 0.01
    assert (KDTree(forest.points).query(truth.points)[0] < 3).mean() > 0.9


def test_a_few_dark_vessels_on_a_bright_dome_are_found():
    truth = synthetic_forest((SIDE, SIDE), 3, trees=4, thinnest=1.2, clearance=24)
    forest = bv.infer_forest(bv.Scan(dimmed(truth), np.eye(4)))
    assert forest.polarity == "dark"
    assert (KDTree(forest.points).query(truth.points)[0] < 3).mean() > 0.9


def test_lengths_are_pixels_unless_a_pixel_size_is_given(tmp_path, capsys):
    Image.fromarray(fundus()[0][100:260, 100:260].astype(np.uint8)).save(tmp_path / "eye.png")
    lengths = []
    for unit, options in (("pixels", []), ("mm", ["--pixel-size", "0.02"])):
        with pytest.raises(SystemExit) as stop:
            main(["forest", str(tmp_path / "eye.png"), "--out", str(out := tmp_path / unit), *options])
        assert stop.value.code == 0
        assert f"{unit} of vessel" in capsys.readouterr().out
        assert {row["unit"] for row in csv.DictReader((out / "branches.csv").read_text().splitlines())} == {unit}
        assert bv.load_forest(out / "forest.npz").unit == unit
        lengths.append(json.loads((out / "summary.json").read_text())["length_mm"])
    assert lengths[1] == pytest.approx(0.02 * lengths[0], rel=0.02)


@pytest.mark.parametrize(
    ("shape", "size", "message"),
    [((9, 9, 9), 1.0, "only to a 2D"), ((9, 9), 0.0, "above 0"), ((9, 9), np.nan, "above 0")],
)
def test_a_wrong_pixel_size_is_refused(shape, size, message):
    with pytest.raises(bv.InputError, match=message):
        bv.with_pixel_size(bv.Scan(np.ones(shape), np.eye(4)), size)
