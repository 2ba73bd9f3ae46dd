"""The track against known truth."""

import numpy as np
import pytest

import bayesvessel as bv
from tracking_cases import at, gaps, helix, line, neck, painted


@pytest.mark.parametrize(("seed", "stenosis"), [(0, 60), (1, 0), (2, 80)])
def test_one_click_gives_the_whole_carotid(seed, stenosis):
    phantom = neck(seed, stenosis)
    track, truth = bv.track(phantom.scan, phantom.click), phantom.truth.trimmed(4, phantom.truth.length - 4)
    missed = gaps(truth.points, track.points)
    assert missed.max() < 1.5
    assert missed.mean() < 0.2
    before_terminus = track.arc_length < track.position_of(truth.points[-1])
    assert gaps(track.points[before_terminus], phantom.truth.points).max() < 1.5
    assert track.points[0, 2] < track.points[-1, 2]
    assert track.doubtful.mean() < 0.05


@pytest.mark.parametrize(
    ("radius", "voxel", "lumen"),
    [(2.2, (0.5, 0.5, 1.25), 200), (2.2, (0.3, 0.3, 0.3), 700), (1.2, (0.4, 0.4, 0.5), 400), (13, (1.5, 1.5, 2), 300)],
    ids=["faint carotid", "bright carotid", "coronary", "aorta"],
)
def test_scale_and_intensity_come_from_the_seed(radius, voxel, lumen):
    truth = helix(radius / 2)
    scan = bv.tube_scan(truth, radius, np.diag([*voxel, 1]), margin=3 * radius, lumen=lumen, noise=12)
    track = bv.track(scan, truth[50] + 0.3 * radius)
    assert gaps(truth[8:-8], track.points).mean() < 0.08 * radius
    assert np.median(track.radii) == pytest.approx(radius, rel=0.08)


def test_time_of_flight_is_followed_as_its_signal_fades():
    tube = bv.tube_scan(helix(), 2.0, lumen=1, background=0)
    fading = np.linspace(900, 380, len(tube.voxels))[:, None, None]
    noise = np.random.default_rng(0).normal(0, 20, tube.voxels.shape)
    scan = bv.Scan(abs(100 + tube.voxels * fading + noise), tube.ijk_to_ras)
    assert gaps(helix()[5:-5], bv.track(scan, helix()[15]).points).max() < 0.4


def test_a_blended_run_of_slices_is_crossed():
    truth = line((8, 16, 2), (24, 16, 58))
    scan = painted((truth, 2.0, 400))
    scan.voxels[54:67] = np.rint(np.linspace(scan.voxels[54], scan.voxels[66], 13))
    assert gaps(truth[10:-10], bv.track(scan, truth[30]).points).max() < 0.8


def test_confidence_marks_the_stretch_that_is_off_the_vessel():
    phantom = neck()
    truth = phantom.truth
    bulge = 4 * np.exp(-(((truth.arc_length - 80) / 8) ** 2))
    curve = bv.fit_curve(phantom.scan, truth.points + np.outer(bulge, (1, 0, 0)))
    off = gaps(curve.points, truth.points)
    assert curve.doubtful[off > truth.radii + 0.3].mean() > 0.9
    assert curve.doubtful[off < 0.3].mean() < 0.08


def test_the_papers_preset_keeps_its_values_and_follows_the_artery():
    preset = bv.TrackSettings.preset("schaap2007").to_dict()
    assert [preset[name] for name in preset if name.startswith("paper_")] == [
        1000,
        50,
        10,
        30,
        2,
        0.5,
        2.5,
        0.5,
        4,
        1.5,
    ]
    phantom = neck()
    way = at(phantom.truth, phantom.truth.position_of(phantom.click) + 3) - phantom.click
    track = bv.track(phantom.scan, phantom.click, direction=way, settings="schaap2007")
    above = phantom.truth.trimmed(phantom.truth.position_of(phantom.click), phantom.truth.length - 25)
    assert (gaps(above.points, track.points) < 2.5).mean() > 0.9
    assert track.length <= 180.001
    visited = bv.tube_probability(phantom.scan, track)
    assert np.median(visited.sample(above.points[:80])) > 0.7
    assert visited.voxels.min() >= 0 and visited.voxels.max() <= 1


def test_the_probability_map_is_the_lumen_on_the_scans_grid():
    truth = line((0, 0, 0), (10, 5, 30))
    scan = bv.tube_scan(truth, 2.5, np.diag([-0.5, 0.4, 0.9, 1]), margin=15, noise=10)
    probability = bv.tube_probability(scan, bv.track(scan, truth[100]).trimmed(6, 26))
    corners = scan.to_ijk(probability.corners())
    np.testing.assert_allclose(corners, np.rint(corners), atol=1e-6)
    assert probability.voxels.size < scan.voxels.size / 4
    labels = bv.tube_labels(probability).voxels
    capsule = np.pi * 2.5**2 * 20 + 4 / 3 * np.pi * 2.5**3
    assert (labels >= 2).sum() * scan.spacing.prod() == pytest.approx(capsule, rel=0.08)
    assert gaps(probability.to_ras(np.argwhere(labels == 3)[:, ::-1]), truth).max() < 2.5


@pytest.mark.parametrize("phase", [0, np.pi])
def test_enhancement_that_rises_and_falls_along_the_artery(phase):
    phantom = neck()
    voxels = phantom.scan.voxels
    gain = 1 + 0.15 * np.sin(np.linspace(0, 3 * np.pi, len(voxels)) + phase)[:, None, None]
    scan = bv.Scan(np.where(voxels > 50, 50 + (voxels - 50) * gain, voxels), phantom.scan.ijk_to_ras)
    assert gaps(phantom.truth.points[10:-10], bv.track(scan, phantom.click).points).max() < 1.5
