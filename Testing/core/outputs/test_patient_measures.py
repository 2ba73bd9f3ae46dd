"""Forks, plaques, surfaces and trees, against shapes whose truth is known."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import bayesvessel as bv
from bayesvessel.measures.fork import measure_fork
from bayesvessel.measures.plaque import measure_plaques
from sample_vessels import track_through
from true_arteries import LEFT, RIGHT, only, patient, plaque_case, true_artery


def read_polydata(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def straight_fork(inner, outer, rise=0.0, turn=(0, 0, 0), length=40):
    """The common carotid runs up S, and the branches leave in the plane of R and S but for its own tilt."""
    ends = [(0, np.tan(np.radians(rise)), -1), *((np.sin(a), 0, np.cos(a)) for a in np.radians([inner, -outer]))]
    below, *branches = Rotation.from_rotvec(turn).apply(length * np.array(ends))
    lines = [([below, (0, 0, 0)], 3.5), ([(0, 0, 0), branches[0]], 2.8), ([(0, 0, 0), branches[1]], 2.1)]
    return [true_artery(name, track_through(*line)) for name, line in zip("cie", lines, strict=True)]


@given(st.floats(12, 50), st.floats(12, 50), st.tuples(*[st.floats(-3, 3)] * 3))
def test_a_flat_fork_in_any_pose_has_its_angles_and_areas(inner, outer, turn):
    fork = measure_fork(*straight_fork(inner, outer, turn=turn))
    assert fork.fork_angle_degrees == pytest.approx(inner + outer, abs=1)
    assert fork.planarity_degrees == pytest.approx(0, abs=1)
    assert fork.internal_angle_degrees == pytest.approx(inner, abs=1)
    assert (fork.area_ratio, fork.internal_to_common, fork.external_to_internal) == pytest.approx((1, 0.8, 0.75))


def test_a_bent_fork_is_not_planar_and_a_short_one_is_not_measured():
    for rise in (10, 20, 40):
        assert measure_fork(*straight_fork(45, 45, rise)).planarity_degrees == pytest.approx(rise, abs=1)
    assert measure_fork(*straight_fork(30, 30, length=12)) is None


@pytest.mark.parametrize("radius", [0.8, 1.6])
def test_a_plaque_has_its_thickness_calcium_and_arc(radius):
    scan, artery, truth = plaque_case(radius)
    (plaque,) = measure_plaques(scan, artery)
    assert plaque.thickness == pytest.approx(truth["thickness"], abs=0.7)
    assert plaque.calcium_volume == pytest.approx(truth["calcium"], rel=0.15)
    assert 40 < plaque.calcium_arc < 110 and 8 < plaque.length < 18
    assert plaque.ulcer_depth is None


def test_an_ulcer_is_found_and_a_wall_against_muscle_gets_no_thickness():
    (plaque,) = measure_plaques(*plaque_case(1.2, ulcer_mm=2.5)[:2])
    assert plaque.ulcer_depth == pytest.approx(2.5, abs=0.7)
    scan, artery, _ = plaque_case(1.2, outside=55)
    assert measure_plaques(scan, artery)[0].thickness is None


@pytest.mark.parametrize("capped", [True, False])
@pytest.mark.parametrize(("words", "ends"), [(("left common", "left internal", "left external"), 3), (("",), 13)])
def test_the_surface_has_no_open_edge_but_its_named_ends(words, ends, capped, tmp_path):
    arteries = patient()[1]
    chosen = only(arteries, *words)
    bv.write_tree_surface(arteries, tmp_path / "tree.vtp", chosen, capped=capped, step_mm=0.3 if ends == 3 else 0.7)
    surface, openings = (
        read_polydata(tmp_path / "tree.vtp"),
        json.loads((tmp_path / "tree.json").read_text())["openings"],
    )
    points, triangles = (
        vtk_to_numpy(surface.GetPoints().GetData()),
        vtk_to_numpy(surface.GetPolys().GetConnectivityArray()),
    )
    triangles = triangles.reshape(-1, 3)
    edges = Counter(map(tuple, np.stack([triangles, np.roll(triangles, -1, 1)], -1).reshape(-1, 2).tolist()))
    rims = points[[start for start, stop in edges if (stop, start) not in edges]]
    named = {one["name"]: one for one in openings}
    assert max(edges.values()) == 1 and len(named) == ends and "left common carotid inlet" in named
    if capped:
        volume = np.linalg.det(points[triangles] - points[0]).sum() / 6
        assert not len(rims) and volume == pytest.approx(
            sum(a.stenosis.lumen.volume for a in chosen.values()), rel=0.07
        )
        assert len(np.unique(vtk_to_numpy(surface.GetCellData().GetArray("CellEntityIds")))) == ends + 1
    else:
        offsets = rims[:, None] - [one["centre"] for one in openings]
        nearest = np.linalg.norm(offsets, axis=2).argmin(axis=1)
        heights = (offsets * [one["outward"] for one in openings]).sum(axis=2)[np.arange(len(rims)), nearest]
        assert len(set(nearest)) == ends and abs(heights).max() < 0.01
    inlet = chosen["left common carotid"].track
    assert named["left common carotid inlet"]["area_mm2"] == pytest.approx(np.pi * inlet.radii[0] ** 2, rel=0.08)
    assert np.linalg.norm(named["left common carotid inlet"]["centre"] - inlet.points[0] * (-1, -1, 1)) < 0.4


def test_the_label_map_and_the_centerlines_name_each_artery(tmp_path):
    phantom, arteries = patient()
    bv.save_arteries(phantom.scan, arteries, tmp_path)
    labels = bv.read_scan(tmp_path / "arteries.seg.nrrd")
    for value, artery in enumerate(arteries.values(), 1):
        kji = np.rint(labels.to_ijk(artery.track.points)).T[::-1]
        assert np.mean(ndimage.map_coordinates(labels.voxels, kji, order=0) == value) > 0.7, artery.name

    tree = read_polydata(tmp_path / "centerlines.vtp")
    lines, names = (
        vtk_to_numpy(tree.GetCellData().GetArray("CenterlineIds")),
        tree.GetCellData().GetAbstractArray("Artery"),
    )
    routes = [list(dict.fromkeys(names.GetValue(n) for n in np.flatnonzero(lines == line))) for line in set(lines)]
    assert ["brachiocephalic", "right common carotid", RIGHT, "right middle cerebral"] in routes
    assert {name for route in routes for name in route} == set(arteries)
    groups, along = vtk_to_numpy(tree.GetCellData().GetArray("GroupIds")), tree.GetPointData().GetArray("Abscissas")
    assert len({group for n, group in enumerate(groups) if names.GetValue(n) == LEFT}) == 1
    assert (np.diff(vtk_to_numpy(along)) < -1e-6).sum() == len(routes) - 1
