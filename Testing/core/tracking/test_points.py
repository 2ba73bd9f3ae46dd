"""Seeds, directions, via and end points."""

import itertools

import numpy as np
import pytest

import bayesvessel as bv
from bayesvessel import StopReason
from tracking_cases import at, gaps, line, neck, painted

ARTERY = line((8, 8, -5), (8, 8, 65))


@pytest.fixture(scope="module")
def tissues():
    balls = [(10, -1000), (25, 1300), (40, 450), (54, -100)]
    return painted((ARTERY, 2.2, 400), *[(np.array([(22, 22, z)]), 6, value) for z, value in balls])


@pytest.mark.parametrize(
    ("seed", "cause"),
    [
        ((8, 8, 500), "outside the scan"),
        ((-8, -8, 30), r"LPS.*\(8.0, 8.0, 30.0\)"),
        ((22, 22, 10), "air"),
        ((22, 22, 25), "bone"),
        ((22, 22, 40), "bone"),
        ((22, 22, 54), "fat"),
        ((8, 25, 30), "muscle"),
        ((8, 8), "three coordinates"),
        ((8, 8, np.nan), "not a number"),
        ("here", "coordinates"),
    ],
)
def test_a_bad_seed_is_refused_with_the_cause(tissues, seed, cause):
    with pytest.raises(bv.InputError, match=cause):
        bv.track(tissues, seed)


def test_a_2d_image_is_refused():
    with pytest.raises(bv.InputError, match="needs a volume"):
        bv.track(bv.Scan(np.ones((20, 20)), np.eye(4)), (5, 5, 0))


@pytest.mark.parametrize("preset", ["default", "schaap2007"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_direction_is_honoured(tissues, sign, preset):
    track = bv.track(tissues, (8, 8, 30), direction=(0.2, 0, sign), settings=preset)
    assert track.points[0, 2] == pytest.approx(30, abs=1)
    assert sign * (track.points[-1, 2] - 30) > 24


def test_via_and_end_points_give_one_path_in_any_order():
    phantom = neck()
    start, *via, end = (at(phantom.truth, mm) for mm in (10, 70, 110, 140, 185))
    tracks = [bv.track(phantom.scan, start, via=order, end=end) for order in itertools.permutations(via)]
    for track in tracks:
        np.testing.assert_array_equal(track.points, tracks[0].points)
    assert tracks[0].stop_reasons[1] == StopReason.REACHED_END_POINT
    assert np.linalg.norm(tracks[0].points[[0, -1]] - [start, end], axis=1).max() < 1
    assert tracks[0].length == pytest.approx(175, abs=3)
    assert gaps(tracks[0].points, phantom.truth.points).max() < 1.5
    assert gaps(bv.track(phantom.scan, end, via=via, end=start).points, tracks[0].points).mean() < 0.15


def test_a_via_point_chooses_the_branch_and_the_track_goes_on():
    phantom = neck()
    track = bv.track(phantom.scan, at(phantom.truth, 15), via=[at(phantom.external, 22)])
    assert gaps(phantom.external.points[30:-20], track.points).max() < 1.5
    assert gaps(at(phantom.truth, 4)[None], track.points)[0] < 1


def test_points_that_no_single_path_holds_are_refused():
    phantom = neck()
    low, high = at(phantom.truth, 10), at(phantom.truth, 110)
    with pytest.raises(bv.InputError, match="not on one path"):
        bv.track(phantom.scan, low, via=[at(phantom.external, 30)], end=high)
    with pytest.raises(bv.InputError, match="beyond the end"):
        bv.track(phantom.scan, low, via=[high], end=phantom.click)
    with pytest.raises(bv.InputError, match="at the seed"):
        bv.track(phantom.scan, low, end=low)


def test_repeated_points_count_once(tissues):
    plain = bv.track(tissues, (8, 8, 30))
    assert gaps(plain.points, bv.track(tissues, (8, 8, 30), via=[(8, 8, 30), (8, 8, 40), (8, 8, 40)]).points).max() < 1


@pytest.mark.parametrize("preset", ["default", "schaap2007"])
def test_progress_rises_to_one_and_can_cancel(tissues, preset):
    shares = []
    bv.track(tissues, (8, 8, 30), settings=preset, progress=lambda share, stage: shares.append(share))
    assert shares == sorted(shares) and shares[-1] == 1 and len(shares) > 2

    def cancel(share, stage):
        if share > 0:
            raise bv.Cancelled

    with pytest.raises(bv.Cancelled):
        bv.track(tissues, (8, 8, 30), settings=preset, progress=cancel)


@pytest.mark.parametrize(
    "values", [{"patience": 0}, {"patience": np.nan}, {"most_hypotheses": 1e4}, {"model": "x"}, {"speed": 1}]
)
def test_a_bad_setting_is_named(values):
    with pytest.raises(bv.InputError, match=next(iter(values))):
        bv.TrackSettings.from_dict(values)


def test_a_direction_across_the_vessel_is_refused(tissues):
    with pytest.raises(bv.InputError, match="across the vessel"):
        bv.track(tissues, (8, 8, 30), direction=(1, 0, 0))


def test_a_click_in_a_noisy_artery_is_not_given_to_the_vein_beside_it():
    artery = line((10, 16, -5), (10, 16, 65))
    scan = painted((line((17.5, 16, -5), (17.5, 16, 65)), 5.3, 240), (artery, 2.0, 300), noise=60)
    for height in range(10, 50, 4):
        assert gaps(bv.track(scan, (10.8, 16, height)).points, artery).max() < 1.5
