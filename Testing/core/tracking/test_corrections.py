import numpy as np
import pytest

import bayesvessel as bv
from bayesvessel import StopReason
from tracking_cases import at, gaps, neck


@pytest.fixture(scope="module")
def traced():
    phantom = neck()
    return phantom, bv.track(phantom.scan, at(phantom.truth, 10))


def unmoved(before, after):
    return np.array([(after.points == point).all(axis=1).any() for point in before.points])


def test_a_via_point_in_the_other_branch_keeps_all_before_the_fork(traced):
    phantom, track = traced
    external = bv.add_via(phantom.scan, track, at(phantom.external, 28))
    assert gaps(phantom.external.points[30:-20], external.points).max() < 1.5
    assert unmoved(track, external)[track.arc_length < track.position_of(phantom.fork) - 10].all()
    assert np.diff(external.arc_length).max() < 1.2
    back = bv.add_via(phantom.scan, external, at(phantom.truth, 120))
    assert gaps(phantom.truth.points[10:-10], back.points).max() < 1.5


@pytest.mark.parametrize("flip", [False, True])
def test_a_via_point_mends_a_detour_and_nothing_else(traced, flip):
    phantom, track = traced
    bulge = 5 * np.clip(1 - abs(track.arc_length - 80) / 8, 0, 1)
    wrong = bv.fit_curve(phantom.scan, track.points + np.outer(bulge, (1, 0, 0)), track)
    wrong = wrong.reversed() if flip else wrong
    mended = bv.add_via(phantom.scan, wrong, at(track, 80))
    assert gaps(mended.points, track.points).max() < 0.5
    np.testing.assert_array_equal(mended.points[[0, -1]], wrong.points[[0, -1]])
    assert unmoved(track, mended)[abs(track.arc_length - 80) > 10].all()


def test_a_dragged_point_is_measured_again_and_the_rest_stays(traced):
    phantom, track = traced
    points = track.points.copy()
    points[150:170] += (4, 0, 0)
    dragged = bv.fit_curve(phantom.scan, points, track)
    np.testing.assert_array_equal(dragged.points, points)
    np.testing.assert_array_equal(dragged.radii[:150], track.radii[:150])
    assert dragged.doubtful[153:167].all()
    assert dragged.stop_reasons == track.stop_reasons


def test_trim_then_extend_gives_the_vessel_back(traced):
    phantom, track = traced
    short = track.trimmed(70, 95)
    assert short.stop_reasons == (StopReason.SET_BY_USER, StopReason.SET_BY_USER)
    whole = bv.extend(phantom.scan, bv.extend(phantom.scan, short, 0), -1)
    assert unmoved(short, whole).all()
    assert gaps(track.points[6:-6], whole.points).max() < 1.5
    partly = bv.extend(phantom.scan, short, -1, to=at(track, 130))
    assert partly.length == pytest.approx(60, abs=2)
    assert partly.stop_reasons[1] == StopReason.REACHED_END_POINT


def test_an_extension_never_doubles_back_along_the_track(traced):
    phantom, track = traced
    short = track.trimmed(20, 100)
    for end, point in ((0, at(track, 120)), (-1, at(track, 5)), (-1, at(phantom.external, 28))):
        with pytest.raises(bv.InputError, match="back along the track"):
            bv.extend(phantom.scan, short, end, to=point)


def test_a_curve_that_misses_the_scan_is_refused(traced):
    phantom, track = traced
    with pytest.raises(bv.InputError, match="outside the scan"):
        bv.fit_curve(phantom.scan, track.points + 1000)
    partly = bv.fit_curve(phantom.scan, track.points - (0, 0, 30))
    assert partly.doubtful[:20].all()


def test_corrections_that_cannot_be_made_say_why(traced):
    phantom, track = traced
    with pytest.raises(bv.InputError, match="any farther"):
        bv.extend(phantom.scan, track, 0)
    with pytest.raises(bv.InputError, match="already on the track"):
        bv.extend(phantom.scan, track.trimmed(70, 110), -1, to=at(track, 85))
    with pytest.raises(bv.InputError, match="outside the scan"):
        bv.add_via(phantom.scan, track, (0, 0, 5000))
    with pytest.raises(bv.InputError, match="Nothing is left"):
        track.trimmed(50, 50)


@pytest.mark.parametrize("points", [[], [(0, 0, 0)], [(1, 2, 3)] * 4])
def test_a_curve_with_no_length_is_refused(points):
    with pytest.raises(bv.InputError, match="two different points"):
        bv.fit_curve(neck().scan, points)


def test_a_drawn_curve_gets_the_lumens_radii():
    phantom = neck()
    drawn = phantom.truth.trimmed(60, 100)
    np.testing.assert_allclose(bv.fit_curve(phantom.scan, drawn.points[::8]).radii[1:], drawn.radii[8::8], atol=0.25)
