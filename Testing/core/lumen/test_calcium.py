"""Calcium, bone and holes are not lumen."""

from dataclasses import replace

import numpy as np
import pytest

from bayesvessel import track
from bayesvessel.lumen.measure import measure_lumen
from bayesvessel.lumen.segments import lumen_labels
from bayesvessel.phantom import neck_phantom
from bayesvessel.pipeline import measure_stenosis
from lumen_phantoms import BLOOD, CALCIUM, TISSUE, axis_track, imaged, nodule, tube, waist


def voxel_volume(scan):
    return abs(np.linalg.det(scan.ijk_to_ras))


@pytest.mark.parametrize("diameter", [1.2, 2.0, 3.2])
@pytest.mark.parametrize("size", [0.8, 1.6])
def test_calcium_against_the_lumen_neither_widens_nor_narrows_it(diameter, size):
    plaque = nodule((diameter / 2 + 0.85 * size, 0, 15), size, 2.0)
    scan = imaged([(plaque, CALCIUM), (tube(waist(2.4, diameter / 2, 15)), BLOOD)], 55, noise=12)
    stenosis = measure_stenosis(scan, axis_track(55, radius=waist(2.4, max(diameter / 2, 1.2), 15), x=-0.1))
    assert stenosis.narrowest.least_diameter == pytest.approx(diameter, abs=0.35)
    assert stenosis.interval[0] - 1 < 100 * (1 - diameter / 4.8) < stenosis.interval[1] + 1


def test_a_bulb_filled_with_calcium_is_graded_and_its_calcium_counted():
    def calibre(z):
        return np.interp(z, (30, 50), (4.2, 2.4))

    def plaque(x, y, z):
        return np.minimum(tube(5.0)(x, y, z), 6 - np.abs(z - 33))

    def lumen(x, y, z):
        return tube(radius, centre=(offset, 0))(x, y, z)

    def radius(z):
        return calibre(z) + (0.8 - calibre(z)) * waist(0, 1, 33, 14)(z)

    offset = waist(0, 2.6, 33, 14)
    scan = imaged(
        [(plaque, CALCIUM), (tube(lambda z: radius(z) + 0.7, centre=(offset, 0)), TISSUE), (lumen, BLOOD)], 85
    )
    stenosis = measure_stenosis(scan, axis_track(85, radius, offset))
    assert stenosis.percent == pytest.approx(67, abs=8)
    assert stenosis.lumen.calcium_volume > 500


def test_a_ring_of_calcium_is_not_lumen():
    def ring(x, y, z):
        return np.minimum(tube(3.2)(x, y, z), 4 - np.abs(z - 15))

    scan = imaged([(ring, CALCIUM), (tube(2.0), BLOOD)], noise=12)
    lumen = measure_lumen(scan, track(scan, (0, 0, 3)))
    inside, clear = (np.argmin(abs(lumen.centres[:, 2] - height)) for height in (15, 3))
    assert abs(lumen.least_diameters[inside] - 4.0) < 2.2 * lumen.diameter_errors[inside] < 1  # the ring is 6.4 mm wide
    assert lumen.diameter_errors[inside] > 1.5 * lumen.diameter_errors[clear]
    assert not lumen.in_bone.any()


@pytest.mark.parametrize("intensity", [CALCIUM, TISSUE])
def test_calcium_or_a_hole_that_juts_into_the_lumen_is_left_out(intensity):
    scan = imaged([(tube(3.0), BLOOD), (nodule((2.6, 0, 15), 1.8, 4.0), intensity)], noise=10)
    lumen = measure_lumen(scan, axis_track(radius=3.0))
    assert 2.8 < lumen.section(15).least_diameter < 4.5  # 3.8 mm of the 6 are open on the axis
    assert lumen_labels(scan, lumen).sample([(2.4, 0, 15), (-1, 0, 15)]).tolist() == [2 * (intensity == CALCIUM), 1]


def test_calcium_has_its_volume_and_bone_is_not_counted():
    layers = [(nodule((3.9, 0, 15), 1.6, 2.0), CALCIUM), (tube(4.0, centre=(-7.5, 0)), 900), (tube(2.4), BLOOD)]
    scan = imaged(layers, half_width=12, noise=10)
    lumen = measure_lumen(scan, axis_track(radius=2.4))
    assert lumen.calcium_volume == pytest.approx(np.pi * 1.6**2 * (4.0 + 4 / 3 * 1.6), rel=0.12)
    spots = lumen.calcium.to_ras(np.argwhere(lumen.calcium.voxels)[:, ::-1])
    assert spots.mean(axis=0) == pytest.approx((3.9, 0, 15), abs=0.2)

    labels = lumen_labels(scan, lumen)
    assert np.sum(labels.voxels == 2) * voxel_volume(labels) == pytest.approx(lumen.calcium_volume)
    assert np.sum(labels.voxels == 1) * voxel_volume(labels) == pytest.approx(np.pi * 2.4**2 * 30, rel=0.06)
    corner = scan.to_ijk(labels.ijk_to_ras[:3, 3])
    assert corner == pytest.approx(np.rint(corner), abs=1e-6)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_thin_wall_in_the_bony_canal_is_no_narrowing(seed):
    phantom = neck_phantom(seed)
    lumen = measure_lumen(phantom.scan, replace(phantom.truth, radii=0.9 * phantom.truth.radii))
    truth = 2 * np.interp(lumen.positions, phantom.truth.arc_length, phantom.truth.radii)
    assert np.abs(lumen.least_diameters - truth)[lumen.in_bone].max() < 0.6


def test_the_canal_is_found_and_an_unnamed_modality_is_judged_by_its_values():
    phantom = neck_phantom(stenosis_percent=0)
    lumen = measure_lumen(replace(phantom.scan, modality=""), phantom.truth)
    heights = lumen.centres[lumen.in_bone, 2]
    assert heights.min() > 112 and heights.max() < 144 and len(heights) > 20
    assert lumen.calcium_volume == 0
    never_negative = replace(phantom.scan, voxels=phantom.scan.voxels.clip(0), modality="")
    assert measure_lumen(never_negative, phantom.truth.trimmed(0, 40)).calcium_volume is None
