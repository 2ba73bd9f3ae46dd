"""Slices that were interpolated: from a scan's record, and recognised without one."""

import numpy as np
import pytest
from scipy import ndimage

import bayesvessel as bv
from bayesvessel.imaging.blending import blend_distances

STEP = 0.7
MATRIX = np.diag([0.5, 0.5, STEP, 1])
MIDDLE = np.array([[16, 16, 30.0]])
ACQUIRED = np.cumsum([0, *np.random.default_rng(1).permutation([1, 1, 2, 3, 5, 6, 8] * 5)])


def anatomy(count, seed=0):
    """Smooth structure of 200 HU, and a scanner's noise of 10 HU."""
    random = np.random.default_rng(seed)
    fields = (ndimage.gaussian_filter(random.normal(size=(count, 64, 64)), blur) for blur in (3, 0.8))
    return sum(size * field / field.std() for size, field in zip((200, 10), fields, strict=True))


@pytest.fixture(scope="module")
def blended():
    whole = anatomy(ACQUIRED[-1] + 1)
    weights = np.array([np.interp(np.arange(len(whole)), ACQUIRED, one) for one in np.eye(len(ACQUIRED))])
    return np.tensordot(weights.T, whole[ACQUIRED], 1).round()


def test_a_record_gives_the_distances_and_a_crop_keeps_them():
    scan = bv.Scan(np.zeros((8, 4, 4)), MATRIX, "CT", slice_thickness=1.5, acquired=(0, 1, 5, 6.5, 7), oriented=False)
    right = STEP * np.sqrt([0, 0, 3, 4, 3, 0, 0.5, 0])
    np.testing.assert_allclose(blend_distances(scan, MIDDLE), right)
    crop = scan.crop_around(scan.to_ras([[1, 1, 3.1], [1, 1, 4.9]]), 0)
    np.testing.assert_allclose(blend_distances(crop, MIDDLE), right[3:6])
    assert (crop.modality, crop.slice_thickness, crop.oriented) == ("CT", 1.5, False)


@pytest.mark.parametrize(("noise", "share"), [(0, 1), (3, 1), (30, 0.8)])
def test_they_are_recognised_under_added_noise(blended, noise, share):
    truth = blend_distances(bv.Scan(blended, MATRIX, acquired=ACQUIRED), MIDDLE)
    noisy = blended + np.random.default_rng(5).normal(0, noise, blended.shape)
    found = blend_distances(bv.Scan(noisy, MATRIX), MIDDLE)
    assert np.isclose(found, truth)[truth > 1.2].mean() >= share
    assert (found[truth == 0] == 0).mean() >= (share + 1) / 2


@pytest.mark.parametrize(("zoom", "shift", "order"), [(1, 0.5, 1), (0.7, 0, 1), (0.85, 0.2, 3), (0.7, 0, 3)])
def test_they_are_recognised_on_another_grid(blended, zoom, shift, order):
    shape = (int((len(blended) - 2) / zoom), 56, 56)
    voxels = ndimage.affine_transform(blended, [zoom, 1.1, 1.1], [shift, 0, 0], shape, order=order)
    matrix = MATRIX @ np.diag([1.1, 1.1, zoom, 1])
    truth = blend_distances(bv.Scan(voxels, matrix, acquired=(ACQUIRED - shift) / zoom), MIDDLE)
    found = blend_distances(bv.Scan(voxels, matrix), MIDDLE)
    assert np.abs(found - truth)[truth > 1.5].mean() < (0.15 if order == 1 else 0.25)
    assert (found - truth).max() < 0.8


def test_one_gap_in_an_ordinary_scan_is_recognised():
    voxels = anatomy(200)
    voxels[50:57] = np.linspace(voxels[50], voxels[56], 7)
    assert np.flatnonzero(blend_distances(bv.Scan(voxels.round(), MATRIX), MIDDLE)).tolist() == [51, 52, 53, 54, 55]


@pytest.mark.parametrize("noise", [0, 5, 30])
def test_no_alarm_on_whole_scans_smooth_tubes_or_thick_slices(noise):
    cone = bv.tube_scan([(0, 0, z) for z in (0, 10, 14, 18, 22, 40)], [3, 3, 2.6, 2.6, 1, 3]).voxels
    slanting = bv.tube_scan([(0, 0, 0), (0, 0, 10), (0.4, 0, 15), (0.4, 0, 20), (8, 3, 40)], 2.5).voxels
    for voxels in (cone, slanting, anatomy(90), anatomy(90).reshape(30, 3, 64, 64).mean(axis=1), np.zeros((9, 9, 9))):
        scan = bv.Scan(voxels + np.random.default_rng(2).normal(0, noise, voxels.shape), MATRIX)
        assert not blend_distances(scan, scan.to_ras(scan.size / 2)).any()
