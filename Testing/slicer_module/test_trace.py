import numpy as np
import pytest
import slicer

from BayesianVesselTrackingLib.nodes.geometry import control_points, from_vtk_points
from BayesianVesselTrackingLib.nodes.volumes import voxels_of
from BayesianVesselTrackingLib.worker import tasks
from bayesvessel import track
from bayesvessel.embedding import WorkerError
from bayesvessel.errors import Cancelled, InputError
from bayesvessel.tracking.probability import TUBE_LABELS
from slicer_standin.cases import contents, distances, labelled_points, phantom, radii_of
from slicer_standin.processes import finish


def test_a_click_gives_the_cores_own_track(vessel):
    expected = track(phantom().scan, phantom().click)
    np.testing.assert_allclose(control_points(vessel.curve), expected.points, atol=1e-6)
    np.testing.assert_allclose(radii_of(vessel.curve), expected.radii, atol=1e-6)
    ends = [vessel.curve.GetNthControlPointLabel(index) for index in (0, len(expected.points) - 1)]
    assert ends == [reason.value for reason in expected.stop_reasons]
    along_curve = slicer.util.arrayFromMarkupsCurveData(vessel.curve, "Radius", world=True)  # what SlicerVMTK reads
    np.testing.assert_allclose(along_curve, expected.radii, atol=1e-3)


def test_label_map_segments_and_surface_lie_on_the_vessel(vessel):
    truth = phantom().truth
    assert distances(labelled_points(vessel.label_map), truth.points).max() < truth.radii.max() + 2
    colours = vessel.label_map.GetDisplayNode().GetColorNode()
    assert [colours.GetColorName(label[0]) for label in TUBE_LABELS] == [label[1] for label in TUBE_LABELS]
    assert (
        distances(from_vtk_points(vessel.surface.GetPolyData().GetPoints()), truth.points).max() < truth.radii.max() + 1
    )
    assert list(vessel.segmentation.GetSegmentation().GetSegmentIDs()) == ["Lumen", "Calcium"]
    centre = vessel.segmentation.GetSegmentCenterRAS("Calcium")
    assert np.linalg.norm(centre - vessel.stenosis.narrowest.centre) < 6
    assert vessel.stenosis.nascet_percent == pytest.approx(phantom().nascet_percent, abs=8)


def test_the_scalar_map_comes_on_request_and_then_follows(logic, vessel):
    node = logic.probability_map(vessel)
    slices = len(voxels_of(node))
    assert 0.9 < voxels_of(node).max() <= 1
    logic.trim(vessel, 30)
    assert len(voxels_of(node)) < slices - 20


def test_each_vessel_has_its_own_name_colour_and_folder(logic, volume, vessel):
    points = control_points(vessel.curve)
    other = logic.track(volume, phantom().external.points[-20])
    other.name = "  Left <b>ECA</b> "
    hierarchy = logic.scene.GetSubjectHierarchyNode()
    assert logic.vessels == [vessel, other] and vessel.colour != other.colour
    assert [hierarchy.GetItemName(each.folder) for each in logic.vessels] == ["Vessel 1", "Left <b>ECA</b>"]
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(other.label_map)) == other.folder
    assert other.label_map.GetName().startswith(other.name)
    np.testing.assert_array_equal(control_points(vessel.curve), points)
    with pytest.raises(InputError, match="empty"):
        other.name = " "


def test_the_volume_is_shared_once_until_its_voxels_change(logic, volume, vessel):
    (first,) = logic.worker.folder.glob("scan-*")
    logic.trim(vessel, 5)
    logic.wait()
    assert list(logic.worker.folder.glob("scan-*")) == [first]
    voxels_of(volume)[:] //= 2
    slicer.util.arrayFromVolumeModified(volume)
    assert vessel.stenosis is None
    logic.wait()
    (second,) = logic.worker.folder.glob("scan-*")
    assert second != first and vessel.stenosis.lumen.blood.max() < 300
    logic.scene.RemoveNode(volume)
    logic.wait()
    assert not list(logic.worker.folder.glob("scan-*"))
    with pytest.raises(InputError, match="no longer in the scene"):
        logic.trim(vessel, 5)


@pytest.mark.parametrize(("seed", "cause"), [((900, 0, 0), "outside"), ((1, 2), "three coordinates")])
def test_a_bad_click_changes_nothing(logic, volume, seed, cause):
    before = contents(logic.scene)
    with pytest.raises(InputError, match=cause):
        logic.track(volume, seed)
    assert contents(logic.scene) == before


def test_warming_up_loads_the_tracker_in_the_worker(logic):
    finish(logic.worker.call(tasks.warm_up))
    assert finish(logic.worker.call(eval, "'bayesvessel.anatomy.tracing' in __import__('sys').modules"))


def test_a_missing_or_empty_volume_is_refused(logic):
    with pytest.raises(InputError, match="Choose a volume"):
        logic.track(None, (0, 0, 0))
    with pytest.raises(InputError, match="no voxels"):
        logic.track(logic.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), (0, 0, 0))


def test_a_killed_worker_leaves_the_scene_as_it_was_and_the_next_click_works(logic, volume, vessel):
    before, job = contents(logic.scene), logic.track.start(volume, phantom().click)
    logic.poll()
    logic.worker._process.kill()
    with pytest.raises(WorkerError, match="stopped unexpectedly"):
        logic.wait()
    assert job.done and contents(logic.scene) == before
    np.testing.assert_allclose(logic.track(volume, phantom().click).track.points, vessel.track.points, atol=1e-6)


@pytest.mark.parametrize("removed", ["scene", "volume", "curve"])
def test_removing_what_a_job_needs_stops_it(logic, volume, vessel, removed, monkeypatch):
    monkeypatch.setattr(logic.worker, "stop", lambda: None)  # spares the next test a restart
    job = logic.trim.start(vessel, 10)
    logic.poll()
    if removed == "scene":
        logic.scene.Clear()
    else:
        logic.scene.RemoveNode({"volume": volume, "curve": vessel.curve}[removed])
    logic.poll()
    assert isinstance(job.error, Cancelled) and logic.review.curve is None
    assert logic.vessels == ([vessel] if removed == "volume" else [])
    if removed == "curve":
        assert not [name for _, name in contents(logic.scene) if name and "Vessel" in name]
        assert not logic.scene.GetSubjectHierarchyNode().GetItemByName("Vessel 1")
