from functools import cache

import numpy as np
import pytest
import slicer

from BayesianVesselTrackingLib.nodes.geometry import control_points, from_vtk_points
from BayesianVesselTrackingLib.nodes.volumes import add_scan, voxels_of
from bayesvessel.errors import InputError
from bayesvessel.model import polyline
from bayesvessel.phantom import tube_scan
from slicer_standin import cases
from slicer_standin.cases import contents, distances, labelled_points

BEND = np.array([[0, 0, 0], [2, 0, 20], [14, 0, 34], [16, 0, 50.0]])


@cache
def bent_tube():
    return tube_scan(BEND, 2.0, np.diag([0.8, 0.8, 0.8, 1]), margin=10, noise=15)


def test_forest_in_a_region_then_a_path_under_review_and_an_export(app, tmp_path):
    panel, red = app.widget.panel, app.views["Red"]
    add_scan(app.scene, bent_tube(), "MRA")
    panel.forest.draw.click()
    region = panel.forest.region.currentNode()
    panel.forest.find.click()
    app.settle()
    assert "not been drawn" in panel.actions.status.text
    panel.logic.review.scan_views.centre_on(BEND[1], width=60)
    red.click(BEND[1] - (12, 9, 0))
    red.click(BEND[1] + (22, 9, 0))
    region.SetSize(*region.GetSize()[:2], 36)
    panel.forest.find.click()
    app.settle()
    (record,) = panel.logic.forests
    points = from_vtk_points(record.model.GetPolyData().GetPoints())
    assert np.median(distances(points, BEND)) < 0.6 and 30 < points[:, 2].max() < 41
    assert np.median(distances(labelled_points(record.label_map), BEND)) < 2.5
    assert "certain" in panel.forest.summary.text

    panel.forest.path.click()
    for point in (ends := polyline.resample(BEND, 1.0)[[8, 34]]):
        panel.logic.review.scan_views.centre_on(point)
        red.click(point)
        app.settle()
    curve = panel.vessel.curve.currentNode()
    assert np.linalg.norm(control_points(curve)[[0, -1]] - ends, axis=1).max() < 4
    image = voxels_of(panel.logic.review.cpr.volume)[0]
    assert image[:, image.shape[1] // 2].min() > 250 and not panel.vessel.measure.isHidden()

    app.chosen_path = tmp_path
    panel.forest.export.click()
    app.settle()
    assert (tmp_path / "Forest" / "forest.swc").is_file()


def test_a_forest_can_be_cancelled_saved_and_is_never_shown_beside_its_scan(logic, new_logic, tmp_path):
    volume = add_scan(logic.scene, bent_tube(), "MRA")
    before = contents(logic.scene)
    logic.infer_forest.start(volume)
    logic.poll()
    logic.cancel()
    assert contents(logic.scene) == before
    forest = logic.infer_forest(volume).forest
    assert logic.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    again = new_logic()
    assert again.scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    (record,) = again.forests
    np.testing.assert_array_equal(record.forest.points, forest.points)
    for transform in (cases.linear_transform(again.scene).GetID(), None):
        record.volume.SetAndObserveTransformNodeID(transform)
        again.wait()
        assert (
            bool(record.model.GetPolyData().GetNumberOfPoints()) == voxels_of(record.label_map).any() == (not transform)
        )
        if transform:
            with pytest.raises(InputError, match="Find the forest again"):
                again.forest_path(record, BEND[0], BEND[1])


def test_a_colour_photograph_is_read_by_its_green_channel(logic):
    rows, columns = np.indices((120, 140))
    line = 60 + 15 * np.sin(columns / 25)
    green = 150 - 50 * np.exp(-(((rows - line) / 2.5) ** 2)) + np.random.default_rng(0).normal(0, 2, rows.shape)
    photograph = logic.scene.AddNewNodeByClass("vtkMRMLVectorVolumeNode")
    slicer.util.updateVolumeFromArray(
        photograph, np.stack([green * 0 + 200, green, green * 0], -1).astype(np.uint8)[None]
    )
    record = logic.infer_forest(photograph)
    truth = np.column_stack([columns[0], line[0], np.zeros(140)])
    assert record.forest.polarity == "dark" and np.median(distances(record.forest.points, truth)) < 1
    logic.forest_path(record, truth[20], truth[120])
    profile = np.median(voxels_of(logic.review.cpr.volume)[0], axis=0)
    assert logic.review.frames.length > 90 and abs(profile.argmin() - len(profile) // 2) <= 1
    assert profile[[0, -1]] == pytest.approx(150, abs=3)  # the CPR lies in the photograph, over its whole width
