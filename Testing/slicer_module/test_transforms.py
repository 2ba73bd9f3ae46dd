import numpy as np
import pytest

from BayesianVesselTrackingLib.nodes.geometry import control_points, world_to_voxels
from BayesianVesselTrackingLib.nodes.volumes import voxels_of
from bayesvessel.model.scan import Scan
from slicer_standin import cases
from slicer_standin.cases import distances, labelled_points, phantom
from slicer_standin.processes import finish


def assert_on(logic, vessel, truth):
    points = control_points(vessel.curve)
    assert np.quantile(distances(points, truth), 0.9) < 0.5
    assert vessel.track.length > 0.85 * phantom().truth.length
    assert distances(labelled_points(vessel.label_map), truth).max() < phantom().truth.radii.max() + 2.5
    assert vessel.stenosis.nascet_percent == pytest.approx(phantom().nascet_percent, abs=10)
    image = voxels_of(logic.review.cpr.volume)[0]
    assert np.quantile(image[:, image.shape[1] // 2], 0.05) > 250


def transform_of(kind, scene):
    return cases.linear_transform(scene) if kind == "linear" else cases.spline_transform(scene, phantom().scan)


@pytest.mark.parametrize("kind", ["linear", "spline"])
def test_results_land_on_the_vessel_in_the_world(logic, volume, kind):
    transform = transform_of(kind, logic.scene)
    volume.SetAndObserveTransformNodeID(transform.GetID())
    vessel = logic.track(volume, cases.to_world(transform, phantom().click))
    assert_on(logic, vessel, cases.to_world(transform, phantom().truth.points))


def test_a_tilted_uneven_series_is_traced_where_the_patient_lay(logic):
    vessel = logic.track(cases.tilted_uneven_volume(logic.scene, phantom().scan), phantom().click)
    assert_on(logic, vessel, phantom().truth.points)


@pytest.mark.parametrize("kind", ["linear", "spline"])
def test_results_follow_a_scan_that_is_moved_later_and_stay_when_that_is_hardened(logic, volume, vessel, kind):
    transform = transform_of(kind, logic.scene)
    volume.SetAndObserveTransformNodeID(transform.GetID())
    assert vessel.track is None
    logic.wait()
    assert_on(logic, vessel, truth := cases.to_world(transform, phantom().truth.points))
    volume.HardenTransform()
    logic.wait()
    assert_on(logic, vessel, truth)


@pytest.mark.parametrize("kind", ["tilt", "spline"])
def test_the_worker_and_the_cpr_see_the_intensities_that_slicer_shows(logic, volume, kind):
    if kind == "tilt":
        volume = cases.tilted_uneven_volume(logic.scene, phantom().scan)
    else:
        volume.SetAndObserveTransformNodeID(transform_of(kind, logic.scene).GetID())
    world = finish(logic.scans.share(volume))
    scan = world.with_voxels(np.load(world.file))
    points = scan.to_ras(np.rint(np.random.default_rng(0).uniform(0.2, 0.8, (500, 3)) * scan.size))
    shown = Scan(voxels_of(volume), np.eye(4)).sample(world_to_voxels(volume, points))
    for source in (scan, logic.scans.source(volume)):
        assert np.quantile(np.abs(source.sample(points) - shown), 0.95) < 0.05 * np.std(shown)


def test_a_scan_that_moves_and_comes_back_leaves_the_vessel_as_it_was(logic, volume, vessel):
    before = vessel.track.points
    volume.SetAndObserveTransformNodeID(cases.linear_transform(logic.scene).GetID())
    vessel.notice_changes()
    volume.SetAndObserveTransformNodeID(None)
    logic.wait()
    np.testing.assert_array_equal(vessel.track.points, before)


def test_scan_and_curve_under_one_transform_move_once(logic, volume, vessel):
    transform = cases.linear_transform(logic.scene)
    for node in (vessel.curve, vessel.label_map, volume):
        node.SetAndObserveTransformNodeID(transform.GetID())
    logic.wait()
    assert_on(logic, vessel, cases.to_world(transform, phantom().truth.points))
    assert vessel.label_map.GetParentTransformNode() is None


@pytest.mark.parametrize("kind", ["linear", "spline"])
def test_the_cpr_of_a_curve_under_a_transform(logic, volume, kind):
    curve, transform = cases.drawn_curve(logic.scene, phantom().truth.points[5:-5:6]), transform_of(kind, logic.scene)
    logic.review.show(curve, volume)
    for node in (curve, volume):
        node.SetAndObserveTransformNodeID(transform.GetID())
    image = voxels_of(logic.review.cpr.volume)[0]
    assert image[:, image.shape[1] // 2].min() > 250
    assert distances(logic.review.point, cases.to_world(transform, phantom().truth.points)) < 0.3
