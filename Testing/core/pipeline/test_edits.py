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
