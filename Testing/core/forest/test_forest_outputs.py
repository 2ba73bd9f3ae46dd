import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from bayesvessel import InputError, Scan
from bayesvessel.cli.app import main
from bayesvessel.forest.paper.matching import has_edges
from bayesvessel.io import forest_files
from bayesvessel.io.forest_files import load_forest, save_forest, write_forest_outputs
from bayesvessel.io.read.scans import read_scan
from bayesvessel.model.branches import branch_table
from bayesvessel.model.forest import Diagnostics, Forest
from bayesvessel.pictures.forest import TREE_COLOURS
from synthetic_forests import synthetic_forest

SCAN = Scan(np.random.default_rng(0).random((20, 60, 60)), np.eye(4))


def letter_y():
    """A short vessel; then a trunk that forks into a straight branch and, at a right angle, a bent one."""
    points = [(5, 50, 9), (15, 50, 9), (5, 10, 9), (15, 10, 9), (25, 10, 9), (45, 10, 9), (25, 26, 9), (37, 26, 9)]
    return Forest(
        np.array(points),
        np.array([-1, 0, -1, 2, 3, 4, 4, 6]),
        np.array([1, 1, 2, 2, 2, 2, 1, 1]),
        np.array([1, 1, 1, 1, 1, 1, 0.4, 0.8]),
        Scan(np.array([[[0.2, 0.7]]], np.float32), np.eye(4)),
        Diagnostics({"length": 1.05}, 0.95, {"shift": 0.4}, 1000),
        {"chains": 4},
        notes=("A note.",),
    )


def test_the_branch_table_holds_the_known_measures():
    lone, trunk, straight, bent = branch_table(letter_y())
    assert [row.tree for row in (lone, trunk, straight, bent)] == [1, 0, 0, 0]
    assert (trunk.length_mm, trunk.mean_diameter_mm, trunk.tortuosity) == pytest.approx((20, 4, 1))
    assert (trunk.generation, trunk.strahler_order, trunk.angle_to_parent_deg) == (0, 2, None)
    assert (bent.parent_branch, bent.generation, bent.strahler_order) == (trunk.branch, 1, 1)
    assert (bent.length_mm, bent.tortuosity) == pytest.approx((28, 1.4))
    assert (straight.angle_to_parent_deg, bent.angle_to_parent_deg, bent.angle_to_sibling_deg) == (0, 90, 90)
    assert (bent.probability, bent.weakest_probability) == pytest.approx((4 / 7, 0.4))


def test_the_summary_counts_the_forest():
    summary = letter_y().summary()
    assert [summary[name] for name in ("trees", "branches", "bifurcations", "length_mm")] == [2, 4, 1, 78]
    assert summary["certain_share"] == pytest.approx(50 / 78)
    assert summary["mean_diameter_mm"] == pytest.approx((40 * 4 + 38 * 2) / 78)


def test_a_small_side_branch_does_not_raise_the_strahler_order():
    points = [(0, 0, 0), (0, 9, 0), (5, 12, 0), (0, 18, 0), (5, 22, 0), (-5, 22, 0)]
    forest = Forest(np.array(points), np.array([-1, 0, 1, 1, 3, 3]), np.ones(6), np.ones(6), SCAN)
    assert [row.strahler_order for row in branch_table(forest)] == [2, 1, 2, 1, 1]


def test_a_run_has_converged_only_if_its_chains_both_mix_and_agree():
    runs = [Diagnostics({"length": 1.0, "trees": r_hat}, agreed) for r_hat, agreed in ((1, 1), (3, 1), (1, 0.5))]
    assert [run.converged for run in runs] == [True, False, False]


def test_a_path_runs_through_the_fork_with_its_edges_probabilities():
    there, back = letter_y().path((45, 11, 9), (37, 26, 9)), letter_y().path((37, 26, 9), (45, 11, 9))
    assert np.allclose(there.points[[0, -1]], [(45, 10, 9), (37, 26, 9)])
    assert np.linalg.norm(there.points - (25, 10, 9), axis=1).min() < 0.5
    assert np.allclose(there.points, back.points[::-1])
    assert list(dict.fromkeys(there.confidence)) == [1, 0.4, 0.8]


@pytest.mark.parametrize(
    ("end", "message"), [((5, 50, 9), "different trees"), ((5, 10, 9), "same place"), ((5, 10, 99), "nearest vessel")]
)
def test_where_there_is_no_path_the_cause_is_named(end, message):
    with pytest.raises(InputError, match=message):
        letter_y().path((5, 10, 9), end)


@pytest.mark.parametrize("parents", [[-1, 2, 1, 2, 3, 4, 4, 6], [-1, 0, 0, 0, 3, 4, 4, 6], [-1]])
def test_loops_and_triple_forks_are_no_forest(parents):
    with pytest.raises(InputError, match="forest's"):
        replace(letter_y(), parents=parents)


def test_the_files_hold_the_forest_on_the_right_side(tmp_path):
    forest = letter_y()
    assert sorted(write_forest_outputs(SCAN, forest, tmp_path)) == sorted(tmp_path.glob("[!.]*"))
    in_lps, swc = forest.points * (-1, -1, 1), np.loadtxt(tmp_path / "forest.swc")
    assert np.allclose(swc[:, 2:6], np.c_[in_lps, forest.radii])
    assert swc[:, 6].tolist() == [-1, 1, -1, 3, 4, 5, 5, 7]
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(tmp_path / "forest.vtp"))
    reader.Update()
    assert np.allclose(vtk_to_numpy(reader.GetOutput().GetPoints().GetData()), in_lps)
    assert reader.GetOutput().GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    assert reader.GetOutput().GetNumberOfLines() == 4
    rows = list(csv.DictReader((tmp_path / "branches.csv").read_text().splitlines()))
    assert [float(row["length_mm"]) for row in rows] == [10, 20, 20, 28]
    assert read_scan(tmp_path / "labels.nrrd").voxels.ravel().tolist() == [0, 1]
    picture = np.array(Image.open(tmp_path / "overlay.png"))[:900, :860]
    longest, other = (np.argwhere((picture == ImageColor.getrgb(c)).all(axis=2)).mean(axis=0) for c in TREE_COLOURS[:2])
    assert (other > longest).tolist() == [False, True], "from below, the front is up and the patient's left is right"


def test_an_empty_forest_has_all_its_files(tmp_path):
    write_forest_outputs(SCAN, replace(letter_y(), points=[], parents=[], radii=[], edge_probability=[]), tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["trees"] == 0
    assert len(load_forest(tmp_path / "forest.npz").points) == 0


def test_a_saved_forest_and_the_sample_of_version_1_reload_whole(tmp_path):
    forest = letter_y()
    save_forest(forest, tmp_path / "forest.npz")
    for loaded in map(load_forest, (tmp_path / "forest.npz", Path(__file__).with_name("forest-version-1.npz"))):
        for name in ("points", "parents", "radii", "edge_probability"):
            assert np.array_equal(getattr(loaded, name), getattr(forest, name))
        assert np.array_equal(loaded.probability.voxels, forest.probability.voxels)
        assert (loaded.diagnostics, loaded.settings, loaded.notes) == (forest.diagnostics, {"chains": 4}, forest.notes)


def test_a_newer_or_damaged_file_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(forest_files, "FORMAT_VERSION", 2)
        save_forest(letter_y(), tmp_path / "newer.npz")
    with pytest.raises(InputError, match="Update"):
        load_forest(tmp_path / "newer.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "newer.npz").read_bytes()[:700])
    with pytest.raises(InputError, match="damaged"):
        load_forest(tmp_path / "cut.npz")


def test_results_and_settings_need_no_numba():
    code = "import sys, bayesvessel.io.forest_files, bayesvessel.forest.settings; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(forest_files.__file__).parents[2])


def run(*words):
    with pytest.raises(SystemExit) as stop:
        main(["forest", *map(str, words)])
    return stop.value.code


def test_the_command_turns_a_colour_photograph_into_a_forest(tmp_path, capsys):
    truth = synthetic_forest((160, 160), 1, thinnest=1.3, clearance=16)
    green = np.clip(280 - truth.scan.voxels[0], 0, 255).astype(np.uint8)
    Image.fromarray(np.dstack([0 * green + 200, green, green // 4])).save(tmp_path / "eye.jpg", quality=92)
    assert run(tmp_path / "eye.jpg", "--out", tmp_path / "out", "--set", "sweeps=20") == 0
    assert "dark" in capsys.readouterr().out
    forest = load_forest(tmp_path / "out" / "forest.npz")
    assert has_edges(truth[1:3], (forest.points * (-1, -1, 1), forest.parents)).mean() > 0.9
    assert run(tmp_path / "eye.jpg", "--out", tmp_path / "out") == 2
    assert "earlier result" in capsys.readouterr().err
    assert run(tmp_path / "eye.jpg", "--out", tmp_path / "other", "--diameter", "wide") == 2
    assert "largest_diameter_mm" in capsys.readouterr().err


def test_the_outputs_replace_no_file_unasked(tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_forest_outputs(SCAN, letter_y(), tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
