import numpy as np
import pytest
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from BayesianVesselTrackingLib.nodes.geometry import control_points
from BayesianVesselTrackingLib.nodes.volumes import voxels_of
from bayesvessel.errors import InputError
from bayesvessel.model.track import StopReason
from slicer_standin.cases import distances, drawn_curve, labelled_points, phantom, radii_of


def assert_all_follows(logic, vessel):
    points = control_points(vessel.curve)
    np.testing.assert_array_equal(points, vessel.track.points)
    np.testing.assert_array_equal(radii_of(vessel.curve), vessel.track.radii)
    assert distances(labelled_points(vessel.label_map), points).max() < vessel.track.radii.max() + 2.5
    assert distances(vessel.stenosis.lumen.centres, points).max() < 2.5
    assert logic.review.frames.length == pytest.approx(vessel.track.length, abs=1e-2)


def test_trim_extend_undo_and_redo(logic, vessel):
    whole = vessel.track
    logic.trim(vessel, stop_mm=whole.length - 15)
    assert_all_follows(logic, vessel)
    short = vessel.track
    np.testing.assert_array_equal(short.points, whole.points[: len(short.points)])
    assert short.stop_reasons[1] is StopReason.SET_BY_USER
    logic.extend(vessel, -1)
    assert_all_follows(logic, vessel)
    assert vessel.track.length > whole.length - 3
    np.testing.assert_array_equal(vessel.track.points[: len(short.points) - 10], short.points[:-10])
    for step, expected in ((logic.undo, short), (logic.undo, whole), (logic.redo, short)):
        step(vessel)
        assert_all_follows(logic, vessel)
        np.testing.assert_array_equal(vessel.track.points, expected.points)
    logic.undo(vessel)
    with pytest.raises(InputError, match="nothing to undo"):
        logic.undo(vessel)


def test_an_end_point_trims_or_extends(logic, vessel):
    whole = vessel.track
    for index in (40, 15):
        logic.end_at(vessel, whole.points[index])
        assert np.linalg.norm(vessel.track.points[0] - whole.points[index]) < 1
        np.testing.assert_array_equal(vessel.track.points[-1], whole.points[-1])


def test_a_via_point_and_a_branch_switch_both_lead_into_the_other_artery(logic, volume):
    vessel = logic.track(volume, phantom().truth.points[15])
    first = vessel.track
    other = max(phantom().truth, phantom().external, key=lambda line: distances(line.points[-20], first.points))
    for correct in (lambda: logic.add_via(vessel, other.points[-20]), lambda: logic.switch_branch(vessel)):
        correct()
        assert_all_follows(logic, vessel)
        assert distances(other.points[-20], vessel.track.points) < 1
        np.testing.assert_array_equal(vessel.track.points[:15], first.points[:15])
        logic.undo(vessel)


def test_nothing_is_stale_between_an_edit_and_its_measuring(logic, vessel):
    before, image = vessel.track, voxels_of(logic.review.cpr.volume).copy()
    for _ in range(30):
        vessel.curve.RemoveNthControlPoint(0)
    assert vessel.track is None and vessel.stenosis is None
    assert not voxels_of(vessel.label_map).any() and vessel.surface.GetPolyData().GetNumberOfPoints() == 0
    assert vessel.segmentation.GetSegmentation().GetNumberOfSegments() == 0
    np.testing.assert_array_equal(radii_of(vessel.curve), before.radii[30:])
    assert len(voxels_of(logic.review.cpr.volume)[0]) < len(image[0]) - 30
    logic.wait()
    assert_all_follows(logic, vessel)
    logic.undo(vessel)
    np.testing.assert_array_equal(vessel.track.points, before.points)


def test_an_edit_during_measuring_is_not_overwritten(logic, vessel):
    vessel.curve.RemoveNthControlPoint(0)
    logic.poll()
    logic.poll()
    assert logic.busy
    vessel.curve.RemoveNthControlPoint(0)
    edited = control_points(vessel.curve)
    logic.wait()
    np.testing.assert_array_equal(vessel.track.points, edited)


def test_a_curve_emptied_by_hand_gives_one_message_and_can_be_undone(logic, vessel):
    before = vessel.track
    vessel.curve.RemoveAllControlPoints()
    with pytest.raises(InputError, match="two different points"):
        logic.wait()
    logic.wait()
    assert logic.review.cpr.volume is None and "two different points" in logic.review.problem
    logic.undo(vessel)
    assert_all_follows(logic, vessel)
    np.testing.assert_array_equal(vessel.track.points, before.points)


def test_markers_regrade_and_keep_their_anatomy_through_a_trim(logic, vessel):
    automatic = vessel.stenosis
    vessel.move_markers(reference_mm=15)  # in the wider common carotid
    assert vessel.stenosis.nascet_percent > automatic.nascet_percent + 5
    reference = vessel.stenosis.reference.centre
    logic.trim(vessel, 8)
    assert np.linalg.norm(vessel.stenosis.reference.centre - reference) < 0.6
    vessel.reset_markers()
    assert vessel.stenosis.nascet_percent == pytest.approx(automatic.nascet_percent, abs=3)


def test_a_drawn_curve_can_be_measured_and_stays_as_drawn(logic, volume):
    curve = drawn_curve(logic.scene, drawn := phantom().truth.points[5:-5:8])
    vessel = logic.measure_curve(curve, volume)
    assert vessel.stenosis.nascet_percent == pytest.approx(phantom().nascet_percent, abs=8)
    np.testing.assert_array_equal(control_points(curve), drawn)


def test_a_script_and_the_panel_can_each_have_a_logic(new_logic, logic, vessel):
    other = new_logic(logic.scene)
    other.trim(other.vessels[0], 10)
    assert_all_follows(logic, vessel)
    assert vessel.track.length == other.vessels[0].track.length


@pytest.mark.parametrize("edit", ["by the logic", "by hand", "after a reload"])
def test_painting_outlives_an_edit_and_what_was_not_painted_leaves_no_copy(logic, new_logic, vessel, tmp_path, edit):
    def segments():
        found = vessel.segmentation.GetSegmentation()
        return {found.GetSegment(key).GetName(): key for key in found.GetSegmentIDs()}

    def count(name):
        image = slicer.vtkOrientedImageData()
        vessel.segmentation.GetBinaryLabelmapRepresentation(segments()[name], image)
        return np.count_nonzero(vtk_to_numpy(image.GetPointData().GetScalars()))

    voxels = slicer.util.arrayFromSegmentInternalBinaryLabelmap(vessel.segmentation, "Lumen")
    voxels[10:14] = 0
    painted = count("Lumen")
    if edit == "after a reload":
        assert logic.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
        logic = new_logic()
        assert logic.scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
        (vessel,) = logic.vessels
    if edit == "by hand":
        vessel.curve.RemoveNthControlPoint(0)
        logic.wait()
    logic.trim(vessel, 2)
    logic.trim(vessel, 2)
    assert set(segments()) == {"Lumen", "Calcium", "Lumen (yours)"} and count("Lumen (yours)") == painted
