"""Forests of angiograms: no bone, and the names and direction of their arteries."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree

import bayesvessel as bv
from bayesvessel.forest.paper.matching import has_edges
from bayesvessel.forest.rooting import rooted, without_backflow
from bayesvessel.pictures.forest import _projected_views
from sample_vessels import GRIDS
from synthetic_forests import synthetic_forest


@cache
def head_and_neck():
    phantom = bv.head_neck_phantom()
    return phantom, bv.infer_forest(phantom.scan)


def test_the_forest_of_a_cta_covers_its_arteries_and_not_its_bone():
    phantom, forest = head_and_neck()
    inner = forest.parents >= 0
    axes = KDTree(np.linspace(forest.points[inner], forest.points[forest.parents[inner]], 8).reshape(-1, 3))
    covered = [(axes.query(track.points)[0] < 1.5).mean() > 0.9 for track in phantom.truth.values()]
    assert np.mean(covered) >= 0.85
    blood = np.median(phantom.scan.sample(phantom.truth["right common carotid"].points))
    assert (phantom.scan.voxels > 1.6 * blood).mean() > 0.002, "the phantom must hold bone"
    assert (phantom.scan.sample(forest.points) > 1.6 * blood).mean() < 0.005
    assert forest.diagnostics.converged


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("kind", ["common carotid", "internal carotid", "vertebral"])
def test_a_named_artery_lies_where_it_should_and_runs_away_from_its_root(side, kind):
    phantom, forest = head_and_neck()
    own, truth = np.flatnonzero(np.array(forest.arteries) == f"{side} {kind}"), phantom.truth[f"{side} {kind}"]
    (distances, places), above = (KDTree(truth.points).query(forest.points[at]) for at in (own, forest.parents[own]))
    assert forest.edge_lengths[own].sum() == pytest.approx(truth.length, rel=0.2)
    assert np.median(distances) < 0.7
    assert (places < above[1]).mean() < 0.02
    assert all(forest.tree_names[tree] for tree in forest.trees[own])


def test_names_reach_the_table_and_the_file(tmp_path):
    _, forest = head_and_neck()
    bv.save_forest(forest, tmp_path / "forest.npz")
    assert bv.load_forest(tmp_path / "forest.npz").arteries == forest.arteries
    row = next(row for row in bv.branch_table(forest) if row.artery == "right internal carotid")
    assert (row.unit, row.tree_name) == ("mm", forest.tree_names[row.tree])
    assert "cerebral" not in row.tree_name


def test_the_picture_shows_the_whole_scan_however_little_was_found():
    phantom, forest = head_and_neck()
    stub = bv.Forest(forest.points[:2], [-1, 0], [1, 1], [1, 1], forest.probability)
    for view in _projected_views(phantom.scan, stub):
        corners = view.projection.to_pixel(phantom.scan.corners())
        assert corners.min() > -3
        assert (corners.max(axis=0) < np.array(view.grey.shape[::-1]) + 3).all()


@pytest.mark.parametrize("grid", GRIDS)
def test_one_bright_voxel_shows_where_it_lies_on_any_grid(grid):
    scan = bv.Scan(np.zeros((200, 30, 40), np.int16), GRIDS[grid])
    scan.voxels[131, 9, 27] = 100
    empty = bv.Forest(np.empty((0, 3)), [], [], [], scan, polarity="bright")
    for view in _projected_views(scan, empty):
        brightest = np.unravel_index(np.nanargmax(view.grey), view.grey.shape)[::-1]
        assert brightest == pytest.approx(view.projection.to_pixel(scan.to_ras((27, 9, 131))), abs=1.5)


def test_two_arteries_that_meet_head_on_are_parted_at_the_narrowest_link_between_them():
    links, radii = np.c_[:9, 1:10], np.array([2, 2, 2, 2, 1, 0.5, 0.5, 2, 2, 2])
    flow = np.array([1, 1, 1, 0, 0, 0, 0, -1, -1])
    kept = without_backflow(links, radii, flow)
    assert np.setdiff1d(np.arange(9), kept).tolist() == [5]
    order, parents = rooted(links[kept], radii, flow[kept])
    assert sorted(order[parents < 0]) == [0, 9]


@pytest.mark.parametrize(("size", "sign"), [(0.01, 1), (30.0, 1), (1.0, -1)])
def test_vessels_of_another_size_or_polarity_are_found_too(size, sign):
    truth = synthetic_forest((64, 88, 88), 5, trees=1, thinnest=1.3, clearance=12)
    scan = replace(truth.scan, voxels=400 + sign * truth.scan.voxels, ijk_to_ras=np.diag([size, size, size, 1]))
    forest = bv.infer_forest(scan)
    assert has_edges(truth[1:3], (forest.points / size, forest.parents)).mean() > 0.8
    assert forest.radii.max() == pytest.approx(3 * size, rel=0.25)


def test_a_mask_that_misses_a_ct_is_refused():
    phantom, _ = head_and_neck()
    elsewhere = np.diag([2.0, 2, 2, 1])
    elsewhere[:3, 3] = 5000
    with pytest.raises(bv.InputError, match="mask leaves nothing"):
        bv.infer_forest(phantom.scan, bv.Scan(np.ones((4, 4, 4)), elsewhere))
