"""Corrections of a whole artery, on a straight tube with one narrowing."""

from dataclasses import replace

import numpy as np
import pytest

import bayesvessel as bv
from bayesvessel import StopReason, edits
from sample_vessels import track_through


@pytest.fixture(scope="module")
def scan():
    heights = np.arange(0, 81.0)
    radii = 2.5 - 1.25 * np.exp(-(((heights - 30) / 4) ** 2))
    return bv.tube_scan(np.outer(heights, (0, 0, 1)), radii, margin=8, noise=10)


@pytest.fixture(scope="module")
def artery(scan):
    """From a height of 10 to 60 mm, with its seed at 35, and markers at 30 and 50."""
    return bv.measure_artery(scan, track_through([(0, 0, 10), (0, 0, 60)], 2.5), "ICA", (20, 40))


def heights_of_markers(artery):
    return artery.stenosis.narrowest.centre[2], artery.stenosis.reference.centre[2]


def test_markers_stay_on_their_anatomy_or_become_automatic(scan, artery):
    trimmed = edits.trim(scan, artery, 8)
    assert (trimmed.name, trimmed.stenosis.markers) == ("ICA", pytest.approx((12, 32)))
    assert heights_of_markers(trimmed) == pytest.approx((30, 50), abs=0.6)
    assert trimmed.stenosis.percent == pytest.approx(50, abs=6)
    assert edits.trim(scan, artery, 8, 35).stenosis.markers == (pytest.approx(12), None)
    assert edits.with_markers(trimmed, (None, 30)).stenosis.markers == (None, 30)


def test_an_edit_that_changes_nothing_keeps_the_very_artery(scan, artery):
    assert edits.trim(scan, artery, 0, 500) is artery


@pytest.mark.parametrize(("height", "ends"), [(20, (20, 60)), (55, (10, 55)), (70, (10, 70)), (4, (4, 60))])
def test_an_end_point_trims_away_from_the_seed_or_extends_the_nearer_end(scan, artery, height, ends):
    edited = edits.end_at(scan, artery, (0.5, 0, height))
    assert edited.track.points[[0, -1], 2] == pytest.approx(ends, abs=1)
    assert heights_of_markers(edited) == pytest.approx((30, 50), abs=1)


def test_an_artery_follows_a_scan_that_has_moved(scan, artery):
    shift, matrix = np.array([30.0, 0, 5]), scan.ijk_to_ras.copy()
    matrix[:3, 3] += shift
    artery = replace(artery, track=replace(artery.track, stop_reasons=(StopReason.LOST, StopReason.TOO_SMALL)))
    moved = edits.follow_scan(replace(scan, ijk_to_ras=matrix), artery, artery.track.points + shift)
    assert heights_of_markers(moved) == pytest.approx((35, 55), abs=0.6)
    assert moved.track.stop_reasons == artery.track.stop_reasons
    assert moved.track.seed == pytest.approx(artery.track.seed + shift)


@pytest.fixture(scope="module")
def drawn(artery):
    """Its narrowing of 2.5 mm is widened to 3.5, and its reference is redrawn as an oblique egg."""
    tight, normal = artery.stenosis.narrowest, artery.stenosis.reference
    widened = edits.move_caliper(artery, tight.position, tight.centre + np.outer((1.75, -1.75), (0.6, 0.8, 0)))
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    egg = (3 + 0.5 * np.cos(2 * angles + 1) + 0.2 * np.sin(3 * angles))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return edits.redraw_contour(widened, normal.position, normal.centre + egg @ normal.axes)


@pytest.mark.parametrize(
    "edit",
    [
        lambda scan, artery: edits.trim(scan, artery, 7.3),
        lambda scan, artery: edits.trim(scan, edits.trim(scan, artery, 3.2), 1.1, 43.4),
        lambda scan, artery: edits.extend(scan, artery, 0, (0, 0, 3)),
        lambda scan, artery: edits.with_track(scan, artery, artery.track.reversed()),
        lambda scan, artery: edits.follow_curve(scan, artery, artery.track.points + np.array([0.4, 0.3, 0.2])),
    ],
)
def test_drawn_sections_and_their_grade_outlast_an_edit_of_the_track(scan, drawn, edit):
    before, after = drawn.stenosis, (edited := edit(scan, drawn)).stenosis
    for one, other in ((before.narrowest, after.narrowest), (before.reference, after.reference)):
        assert np.linalg.norm(one.contour[:, None] - other.contour, axis=2).min(axis=1).max() < 1e-6
        neighbour = after.lumen.axes[after.lumen.index_at(other.position) + 1]
        assert (other.axes * neighbour).sum(axis=1).min() > 0.98, "the surface would twist"
    assert (after.percent, after.severity) == pytest.approx((before.percent, before.severity), abs=0.5)
    assert after.lumen.edits == (
        f"caliper moved at {after.narrowest.position:.1f} mm",
        f"contour redrawn at {after.reference.position:.1f} mm",
    )
    assert edits.lost_edits(drawn, edited) == []


def test_a_drawn_section_goes_where_the_track_no_longer_passes_squarely_through_it(scan, drawn):
    trimmed = edits.trim(scan, drawn, 0, 36)
    assert trimmed.stenosis.narrowest.least_diameter == pytest.approx(3.5)
    assert edits.lost_edits(drawn, trimmed) == ["contour redrawn at 40.0 mm"]
    across = edits.with_track(scan, drawn, track_through([(-6, 0, 49), (6, 0, 51)], 2.5))
    assert not across.stenosis.is_edited and len(edits.lost_edits(drawn, across)) == 2


def test_a_drawn_section_is_not_kept_on_a_scan_that_has_changed(scan, drawn):
    assert len(edits.lost_edits(drawn, edits.follow_scan(scan, drawn, drawn.track.points[::2]))) == 2
