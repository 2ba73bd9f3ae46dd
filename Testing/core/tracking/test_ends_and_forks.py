import numpy as np
import pytest

import bayesvessel as bv
from bayesvessel import StopReason
from tracking_cases import at, gaps, line, neck, painted

THROUGH = line((16, 16, -5), (16, 16, 65))
SEED = (16, 16, 12)


def test_a_vessel_that_leaves_the_scan():
    track = bv.track(painted((THROUGH, 2.2, 400)), SEED)
    assert track.stop_reasons == (StopReason.LEFT_SCAN, StopReason.LEFT_SCAN)
    assert track.length > 57


@pytest.mark.parametrize("clot_mm", [6, 15])
def test_an_occlusion_is_not_bridged_nor_the_vein_beside_it_entered(clot_mm):
    vein = THROUGH + np.array([7, 0, 0])
    scan = painted((vein, 4.5, 330), (THROUGH, 2.2, 400))
    scan.voxels[60 : 60 + 2 * clot_mm, :, :38] = 50
    track = bv.track(scan, SEED)
    assert track.stop_reasons[1] == StopReason.LUMEN_ENDS
    assert track.points[-1, 2] == pytest.approx(29, abs=2)
    assert gaps(track.points, THROUGH).max() < 1
    with pytest.raises(bv.InputError, match="No path"):
        bv.track(scan, SEED, end=(16, 16, 54))


def test_a_clot_too_short_to_stop_the_track_is_not_overlooked():
    scan = painted((THROUGH, 2.2, 400))
    scan.voxels[60:66] = 50
    artery = bv.trace_artery(scan, SEED)
    assert (
        artery.track.stop_reasons[1] == StopReason.LUMEN_ENDS
        or artery.stenosis.severity > 85
        or artery.stenosis.not_assessable
    )


def test_a_vessel_that_dwindles():
    truth = line((0, 0, 0), (0, 0, 90))
    track = bv.track(bv.tube_scan(truth, np.linspace(2.5, 0.1, len(truth)), noise=10), truth[20])
    assert track.stop_reasons[1] == StopReason.TOO_SMALL
    assert track.points[-1, 2] > 55


def test_a_branch_ends_where_it_joins_a_much_larger_vessel():
    scan = painted((line((-5, 16, 48), (40, 16, 48)), 11, 400), (line((16, 16, -5), (16, 16, 45)), 2, 400))
    track = bv.track(scan, SEED)
    assert track.stop_reasons[1] == StopReason.JOINED_LARGER_VESSEL
    assert track.points[-1, 2] == pytest.approx(37, abs=3)


def test_a_gap_in_the_scan_stops_the_track():
    whole = painted((THROUGH, 2.2, 400))
    whole.voxels[60:80] = whole.voxels.min()
    scan = bv.Scan(whole.voxels, whole.ijk_to_ras, "CT", gaps=((60, 80),))
    assert bv.track(scan, SEED).stop_reasons[1] == StopReason.SCAN_GAP
    with pytest.raises(bv.InputError, match="gap between slices"):
        bv.track(scan, (16, 16, 35))


def test_the_length_limit():
    track = bv.track(painted((THROUGH, 2.2, 400)), (16, 16, 30), settings=bv.TrackSettings(max_length_mm=10))
    assert track.stop_reasons == (StopReason.LENGTH_LIMIT, StopReason.LENGTH_LIMIT)
    assert track.length == pytest.approx(21, abs=2)


def test_a_ring_is_not_gone_round_twice():
    turn = np.linspace(0, 2 * np.pi, 200)
    ring = np.c_[12 * np.cos(turn), 12 * np.sin(turn), 0 * turn]
    assert 0.85 < bv.track(bv.tube_scan(ring, 2.0, noise=10), ring[0]).length / (24 * np.pi) < 1.01


def test_a_click_in_the_common_carotid_takes_the_internal_and_offers_the_external():
    phantom = neck()
    track = bv.track(phantom.scan, at(phantom.truth, 10))
    assert gaps(phantom.truth.points[10:-10], track.points).max() < 1.5
    assert np.linalg.norm(track.alternatives[0].fork - phantom.fork) < 12
    assert track.alternatives[0].probability < 0.5

    external = track.switch_branch(0)
    assert gaps(phantom.external.points[30:-20], external.points).max() < 1.5
    assert np.diff(external.arc_length).max() < 1
    np.testing.assert_allclose(external.switch_branch(0).points, track.points)
    assert not track.trimmed(track.position_of(phantom.click)).alternatives


def test_a_click_in_the_external_carotid_goes_down_the_common_and_not_back_up_the_internal():
    phantom = neck()
    track = bv.track(phantom.scan, at(phantom.external, 28))
    assert gaps(at(phantom.truth, 5)[None], track.points)[0] < 1
    assert gaps(phantom.click[None], track.points)[0] > 3


def test_the_aorta_is_followed_round_its_arch_and_not_into_a_branch():
    turn = np.linspace(0, np.pi, 60)
    arch = np.r_[line((3, 8, 3), (3, 8, 25)), np.c_[14 - 11 * np.cos(turn), 8 + 0 * turn, 25 + 11 * np.sin(turn)]]
    aorta = np.r_[arch, line((25, 8, 25), (25, 8, -5))] + np.array([2, 0, 0])
    small = painted((aorta, 3.2, 350), (line((11, 8, 35), (10, 8, 65)), 1.5, 350))
    scan = bv.Scan(small.voxels, np.diag([2.0, 2.0, 2.0, 1.0]), "CT")
    track = bv.track(scan, (20, 32, 40))
    assert gaps(4 * aorta[20:-50], track.points).max() < 0.3 * 12.8


@pytest.mark.parametrize("stenosis", [85, 88])
def test_a_thread_of_contrast_is_followed(stenosis):
    phantom = neck(0, stenosis, small=True)
    assert gaps(phantom.truth.points[10:-10], bv.track(phantom.scan, phantom.click).points).max() < 1


def test_a_stump_that_touches_a_nearly_as_bright_vein():
    artery = line((10, 16, -5), (10, 16, 30))
    track = bv.track(painted((THROUGH, 3.7, 360), (artery, 2.2, 400)), (10, 16, 12))
    assert gaps(track.points, artery).max() < 2.2
