from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer

import bayesvessel as bv
from BayesianVesselTrackingLib.nodes.geometry import control_points
from BayesianVesselTrackingLib.nodes.volumes import add_scan, voxels_of
from BayesianVesselTrackingLib.worker import tasks
from slicer_standin import cases
from slicer_standin.cases import phantom, radii_of
from slicer_standin.processes import finish


def reloaded(logic, target, folder):
    assert logic.scene.WriteToMRB(str(folder / "Zoë 血管.mrb"))
    assert target.scene.ReadFromMRB(str(folder / "Zoë 血管.mrb"))
    return target.vessels


@pytest.mark.parametrize("tilted", [False, True])
def test_a_reloaded_scene_is_the_same_and_can_be_corrected_further(logic, new_logic, volume, tmp_path, tilted):
    volume = cases.tilted_uneven_volume(logic.scene, phantom().scan) if tilted else volume
    saved = logic.track(volume, phantom().click, name='Carótida "esq" <1>')
    saved.move_markers(reference_mm=15)
    (vessel,) = reloaded(logic, again := new_logic(), tmp_path)
    assert vessel.is_current and vessel.name == saved.name and vessel.folder
    np.testing.assert_array_equal(vessel.track.points, saved.track.points)
    np.testing.assert_allclose(radii_of(vessel.curve), saved.track.radii)
    np.testing.assert_array_equal(voxels_of(vessel.label_map), voxels_of(saved.label_map))
    assert vessel.label_map.GetDisplayNode().GetColorNode().GetName() == "Tube probability"
    assert vessel.stenosis.summary() == saved.stenosis.summary()
    assert again.scene.GetFirstNodeByName("CPR") is None
    again.trim(vessel, 10)
    again.extend(vessel, 0)
    assert vessel.track.length == pytest.approx(saved.track.length, abs=3)
    assert vessel.segmentation.GetSegmentation().GetNumberOfSegments() == 2


def test_a_grade_stays_what_it_was_through_undo_and_saving(logic, new_logic, vessel, tmp_path):
    by_other_rules = replace(vessel.artery, stenosis=replace(vessel.stenosis, nascet_percent=12.5))
    shared = finish(logic.scans.share(vessel.volume))
    vessel.show(finish(logic.worker.call(tasks.draw, shared, False, by_other_rules)))
    logic.trim(vessel, 5)
    assert vessel.stenosis.nascet_percent > 40
    logic.undo(vessel)
    (loaded,) = reloaded(logic, new_logic(), tmp_path)
    assert loaded.stenosis.nascet_percent == 12.5


def test_a_marker_that_is_moved_during_an_edit_counts_and_other_logics_see_it(logic, new_logic, vessel):
    (seen_by_other,) = new_logic(logic.scene).vessels
    logic.trim.start(vessel, 5)
    logic.poll()
    vessel.move_markers(reference_mm=15)
    assert seen_by_other.stenosis.reference.position == pytest.approx(15, abs=0.3)
    logic.wait()
    assert vessel.stenosis.reference.position == pytest.approx(10, abs=0.6)


def test_an_edit_that_was_saved_before_it_was_measured_is_measured_on_loading(logic, new_logic, vessel, tmp_path):
    vessel.curve.RemoveNthControlPoint(0)
    (loaded,) = reloaded(logic, again := new_logic(), tmp_path)
    again.wait()
    np.testing.assert_allclose(loaded.track.points, control_points(vessel.curve))


def test_a_scene_loaded_on_top_of_another_keeps_its_own_nodes(logic, new_logic, vessel, tmp_path):
    other = new_logic()
    own = other.track(cases.add_scan(other.scene, phantom().scan, "Own"), phantom().click)
    assert logic.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    assert other.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    first, second = other.vessels
    assert first is own and second.volume.GetName() == "CTA"
    other.trim(second, 20)
    assert own.is_current and second.track.length < own.track.length - 19


def test_a_vessel_of_a_later_format_is_left_alone_with_a_reason(logic, new_logic, vessel, tmp_path):
    vessel.state.SetParameter("format", "2")
    again = new_logic()
    assert reloaded(logic, again, tmp_path) == []
    again.wait()
    assert "format 2" in again.unreadable[0] and again.scene.GetFirstNodeByName("Vessel 1")


def test_the_sample_of_format_1_keeps_opening(logic):
    assert logic.scene.ReadFromMRB(str(Path(__file__).parent / "scene-format-1.mrb"))
    (vessel,) = logic.vessels
    assert vessel.is_current and vessel.name == "Sample"
    assert np.median(vessel.stenosis.lumen.equivalent_diameters) == pytest.approx(4, abs=0.2)
    logic.trim(vessel, 5)
    assert vessel.track.length < vessel.earlier[0].artery.track.length - 4


def test_a_scene_of_format_1_keeps_its_grade_with_the_markers_that_were_beside_it(logic):
    assert logic.scene.ReadFromMRB(str(Path(__file__).parent / "scene-format-1.mrb"))
    (vessel,) = logic.vessels
    assert vessel.stenosis.interval == pytest.approx((0, 4.79), abs=0.005)  # as version 0.1.0 gave
    vessel.set("markers", [3.0, 12.0])
    assert vessel.stenosis.interval == pytest.approx((0, 4.85), abs=0.005)


@pytest.mark.parametrize("way", ["added", "loaded from our file"])
@pytest.mark.parametrize("hand", [1, -1])
def test_a_scans_origin_reaches_the_worker_also_after_a_reload(logic, new_logic, tmp_path, way, hand):
    facts = {"modality": "CT", "slice_thickness": 1.5, "oriented": False}
    scan = bv.Scan(
        np.ones((10, 4, 4), np.int16), np.diag([1, 1, hand, 1]), acquired=(0, 1, 4, 9), gaps=[(5, 9)], **facts
    )
    if way == "added":
        volume = add_scan(logic.scene, scan, "Neck")
    else:
        bv.write_volume(scan, tmp_path / "a.nrrd")
        volume = logic.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Neck")
        storage = logic.scene.AddNode(slicer.vtkMRMLVolumeArchetypeStorageNode())
        storage.SetFileName(str(tmp_path / "a.nrrd"))
        volume.SetAndObserveStorageNodeID(storage.GetID())
        assert storage.ReadData(volume)

    def check(logic):
        shared = finish(logic.scans.share(logic.scene.GetFirstNodeByName("Neck")))
        seen = shared.with_voxels(np.load(shared.file))
        assert seen.facts.items() >= facts.items()
        assert sorted(hand * seen.to_ras(np.outer(seen.acquired, (0, 0, 1)))[:, 2]) == [0, 1, 4, 9]
        assert sorted(hand * seen.to_ras(np.outer(range(*seen.gaps[0]), (0, 0, 1)))[:, 2]) == [5, 6, 7, 8]

    check(logic)
    reloaded(logic, again := new_logic(), tmp_path)
    check(again)


def test_a_vessel_of_format_1_is_listed_and_takes_every_correction(app):
    assert app.scene.ReadFromMRB(str(Path(__file__).parent / "scene-format-1.mrb"))
    app.settle()
    logic, (vessel,) = app.widget.logic, app.widget.panel.arteries.records
    stored, section = vessel.stenosis.summary(), vessel.stenosis.lumen.section(8)
    assert logic.review.subject is vessel
    logic.move_caliper(vessel, 8, section.centre + (section.caliper - section.centre) / 2)
    assert vessel.stenosis.lumen.section(8).least_diameter == pytest.approx(section.least_diameter / 2, abs=0.01)
    logic.rename(vessel, "left vertebral")
    logic.trim(vessel, 5)
    logic.extend(vessel, 0)
    logic.reject(vessel)
    while vessel.earlier:
        logic.undo(vessel)
    assert (vessel.name, vessel.rejected, vessel.stenosis.summary()) == ("Sample", False, stored)
    assert vessel.segmentation.GetSegmentation().GetNumberOfSegments() == 2  # it may have been painted, so it is kept
