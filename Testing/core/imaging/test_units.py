"""The one test for CT in Hounsfield units."""

import numpy as np
import pytest
from scipy import ndimage

import bayesvessel as bv
from bayesvessel.imaging.units import is_ct, require_usable_units

SHAPE = (40, 60, 60)
RADIUS = np.hypot(*(np.indices(SHAPE)[1:] - 30))


def texture(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 4)
    return field / field.std()


def neck(noise=20, air=False):
    """Muscle, fat of only -30 HU, a vessel and a bone."""
    voxels = np.where(texture(0) > 0.8, -30.0, 65.0)
    voxels[RADIUS < 4] = 400
    voxels[:, 14:24, 22:36] = 900 + 100 * texture(1)[:, 14:24, 22:36]
    voxels[air & (RADIUS > 27)] = -1000
    return voxels + np.random.default_rng(2).normal(0, noise, SHAPE)


def mra(gain=1.0):
    voxels = np.where(RADIUS < 3, 400, np.where(RADIUS < 27, 80 + 25 * texture(3), 0))
    return gain * np.hypot(*(np.random.default_rng(4).normal(0, 10, (2, *SHAPE)) + np.stack([voxels, 0 * voxels])))


def scan_of(voxels, modality=""):
    return bv.Scan(voxels, np.diag([0.5, 0.5, 0.5, 1]), modality)


@pytest.mark.parametrize("noise", [0, 12, 32])
@pytest.mark.parametrize("air", [False, True])
def test_a_neck_is_ct(noise, air):
    scan = scan_of(neck(noise, air))
    require_usable_units(scan)
    assert is_ct(scan)
    assert not is_ct(scan_of(scan.voxels, "MR"))


@pytest.mark.parametrize("gain", [0.002, 0.5, 1, 4, 13, 26, 400])
def test_mra_is_no_ct_and_is_not_refused_at_any_gain(gain):
    require_usable_units(scan_of(mra(gain)))
    assert not is_ct(scan_of(mra(gain)))


def test_soft_tissue_around_an_even_bone_is_not_taken_for_air_around_offset_fat():
    scan = scan_of(np.where(RADIUS < 14, 920, 50) + np.random.default_rng(0).normal(0, 8, SHAPE), "CT")
    assert is_ct(scan)


def test_subtracted_mra_is_no_ct():
    assert not is_ct(scan_of(400.0 * (RADIUS < 3) + np.random.default_rng(0).normal(0, 25, SHAPE)))


@pytest.mark.parametrize("modality", ["", "CT"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu + 1024, "offset by about 1024"),
        (lambda hu: hu + 1000, "offset by about 1000"),
        (lambda hu: hu / 1000, "rescaled"),
        (lambda hu: (hu - hu.mean()) / hu.std(), "rescaled"),
        (lambda hu: ((hu.clip(-200, 600) + 200) * 255 / 800).astype(np.uint8), "windowed"),
        (lambda hu: hu.clip(-160, 240), "windowed"),
    ],
)
def test_ct_in_other_units_is_refused_with_the_cause(change, cause, modality):
    scan = scan_of(change(neck(air=True)), modality)
    assert not is_ct(scan)
    with pytest.raises(bv.InputError, match=cause):
        bv.track(scan, (15, 15, 10))


@pytest.mark.parametrize(("factor", "unit"), [(1e-3, "in metres"), (1e3, "in micrometres")])
def test_a_spacing_that_cannot_be_mm_is_refused(factor, unit):
    with pytest.raises(bv.InputError, match=unit):
        bv.track(bv.Scan(neck(), np.diag([factor / 2] * 3 + [1])), np.array([15, 15, 10]) * factor)
