"""Contours against shapes whose sizes are known exactly."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

import bayesvessel as bv
from bayesvessel import InputError, Scan, Track
from bayesvessel.lumen.measure import measure_lumen
from bayesvessel.model.stenosis import Finding
from bayesvessel.phantom import tube_scan
from bayesvessel.pipeline import measure_stenosis
from lumen_phantoms import BLOOD, TISSUE, axis_track, imaged, tube, waist

TILTED = Rotation.from_euler("xyz", (25, -35, 50), degrees=True).as_matrix()
GRIDS = {
    "even": np.diag([0.5, 0.5, 0.5]),
    "anisotropic": np.diag([0.35, 0.55, 1.2]),
    "tilted": TILTED @ np.diag([0.4, 0.4, 0.55]),
    "sheared and mirrored": np.array([[-0.45, 0, 0], [0, 0.45, 0.25], [0, 0, 0.7]]),
}


@pytest.fixture(scope="module")
def plain():
    return imaged([(tube(2.4), BLOOD)], noise=10)


@pytest.mark.parametrize("grid", GRIDS)
def test_an_ellipse_has_its_diameters_and_area_in_mm_on_any_grid(grid):
    scan = imaged([(tube(3.0, 1.8, turn=0.5), BLOOD)], grid=GRIDS[grid], noise=8)
    section = measure_lumen(scan, axis_track(radius=2.4, x=0.3)).section(15)
    assert section.least_diameter == pytest.approx(3.6, abs=0.22)
    assert section.greatest_diameter == pytest.approx(6.0, abs=0.35)
    assert section.area == pytest.approx(np.pi * 3.0 * 1.8, rel=0.09)
    assert section.equivalent_diameter == pytest.approx(2 * np.sqrt(3.0 * 1.8), abs=0.2)
    assert section.centre == pytest.approx((0, 0, 15), abs=0.1)
    across = np.diff(section.caliper, axis=0)[0]
    assert np.linalg.norm(across) == pytest.approx(section.least_diameter)
    assert abs(across @ (np.cos(0.5), np.sin(0.5), 0)) < 0.15 * section.least_diameter


@pytest.mark.parametrize(("blur", "diameter"), [(0.35, 0.8), (0.35, 1.4), (0.6, 1.2), (0.6, 2.2)])
def test_a_lumen_narrower_than_the_blur_is_not_measured_as_the_blur(blur, diameter):
    scan = imaged([(tube(waist(2.4, diameter / 2, 15)), BLOOD)], 45, blur=(blur, blur), noise=8)
    lumen = measure_lumen(scan, axis_track(45, radius=waist(2.4, 1.3, 15)))
    assert lumen.least_diameters.min() == pytest.approx(diameter, abs=0.15 if blur < 0.5 else 0.4)
    assert lumen.blur[0] == pytest.approx(blur, rel=0.3)


@pytest.mark.parametrize(("length", "least_percent"), [(2, 53), (3, 62), (5, 67)])
def test_a_short_stenosis_that_the_track_s_radii_miss_is_not_smoothed_away(length, least_percent):
    scan = imaged([(tube(waist(2.5, 0.75, 15, length / 2)), BLOOD)], 50, noise=10)
    assert least_percent < measure_stenosis(scan, axis_track(50, radius=2.5)).percent < 74


def test_a_slit_is_measured_across_its_narrow_way():
    scan = imaged([(tube(waist(2.4, 1.8, 15), waist(2.4, 0.6, 15), turn=1.0), BLOOD)], 45, noise=8)
    section = measure_lumen(scan, axis_track(45, radius=waist(2.4, 1.3, 15))).section(15)
    assert section.least_diameter == pytest.approx(1.2, abs=0.18)
    assert section.area == pytest.approx(np.pi * 1.8 * 0.6, rel=0.15)


def test_an_eccentric_lumen_is_found_although_the_track_cuts_the_corner():
    scan = imaged([(tube(waist(2.5, 0.75, 15), centre=(waist(0, 1.6, 15), 0)), BLOOD)], 60, noise=12)
    stenosis = measure_stenosis(scan, axis_track(60, radius=waist(2.5, 1.3, 15), x=waist(0, 0.6, 15)))
    assert stenosis.narrowest.centre[:2] == pytest.approx((1.6, 0), abs=0.15)
    assert stenosis.percent == pytest.approx(70, abs=3)
    assert stenosis.area_percent == pytest.approx(91, abs=2)
    assert stenosis.interval[0] < 70 < stenosis.interval[1]


def test_thick_slices_do_not_flatten_a_vessel_that_lies_in_them():
    level = Rotation.from_euler("y", 90, degrees=True).as_matrix()  # the thick axis now lies across the vessel
    sharp = imaged([(tube(waist(2.6, 0.9, 15)), BLOOD)], 50, grid=level @ np.diag([0.4, 0.4, 0.25]))
    matrix = sharp.ijk_to_ras @ np.diag([1, 1, 4, 1])
    scan = Scan(ndimage.gaussian_filter1d(sharp.voxels, 0.6 / 0.25, axis=0)[::4], matrix, "CT")
    lumen = measure_lumen(scan, axis_track(50, radius=waist(2.6, 1.3, 15)))
    assert lumen.blur[1] > lumen.blur[0]
    assert lumen.section(15).least_diameter == pytest.approx(1.8, abs=0.3)
    assert lumen.section(15).equivalent_diameter == pytest.approx(1.8, abs=0.3)


def test_a_helix_keeps_its_diameter():
    turn = np.linspace(0, 3 * np.pi, 170)
    points = np.c_[6 * np.cos(turn), 6 * np.sin(turn), 4 * turn]
    scan = tube_scan(points, 1.8, noise=10)
    lumen = measure_lumen(scan, Track(points, np.full(170, 2.1), np.ones(170)).trimmed(3, 64))
    assert np.abs(lumen.equivalent_diameters - 3.6).max() < 0.12
    assert lumen.volume == pytest.approx(np.pi * 1.8**2 * lumen.positions[-1], rel=0.03)


def test_sections_are_square_to_the_lumen_though_the_track_weaves(plain):
    lumen = measure_lumen(plain, axis_track(radius=2.4, x=lambda z: 0.8 * np.sin(z / 2)))
    inner = slice(8, -8)
    assert np.abs(lumen.axes[inner, :, 2]).max() < np.sin(np.radians(4))
    assert lumen.greatest_diameters[inner] == pytest.approx(4.8, abs=0.12)


def test_a_wide_artery_is_measured_too():
    scan = imaged([(tube(11.0, 9.0), BLOOD)], 12, half_width=18, noise=10)
    section = measure_lumen(scan, axis_track(12, radius=9.5)).section(6)
    assert (section.least_diameter, section.greatest_diameter) == pytest.approx((18, 22), rel=0.05)


def test_a_touching_vein_and_a_side_branch_are_not_lumen():
    def branch(x, y, z):
        return np.minimum(1.0 - np.hypot(y, z - 20), -x)

    scan = imaged([(tube(4.0, centre=(6.7, 0)), 320), (branch, BLOOD), (tube(2.4), BLOOD)], noise=12)
    lumen = measure_lumen(scan, axis_track(radius=2.6))
    assert np.abs(lumen.least_diameters - 4.8).max() < 0.3
    assert lumen.greatest_diameters.max() < 5.4


def test_a_lumen_dimmed_by_a_streak_is_no_stenosis():
    scan = imaged([(tube(2.6), BLOOD)], 60, noise=8)
    heights = scan.to_ras(np.outer(np.arange(scan.size[2]), (0, 0, 1)))[:, 2, None, None]
    dimmed = replace(scan, voxels=TISSUE + (scan.voxels - TISSUE) * waist(1.0, 0.5, 20, 4)(heights))
    stenosis = measure_stenosis(dimmed, axis_track(60, radius=2.6))
    assert stenosis.percent < 10
    assert not stenosis.lesions


@pytest.mark.parametrize(("plaque", "modality"), [(40, "CT"), (100, "CT"), (40, "MR")])
def test_a_thread_in_a_plaque_that_stands_out_from_fat_is_no_dimmed_lumen(plaque, modality):
    fat, radius = (tube(20.0), -90), waist(2.5, 0.5, 20)
    layers = [fat, (tube(waist(3.0, 4.0, 20, 14)), plaque), (tube(radius), BLOOD)]
    stenosis = measure_stenosis(imaged(layers, 60, noise=8, modality=modality), axis_track(60, radius=radius))
    assert stenosis.percent == pytest.approx(80, abs=5)
    assert stenosis.lumen.measured.all()


@pytest.fixture(scope="module")
def blended():
    """A slanting artery, with the slices from 17 to 24 mm replaced by a blend of their neighbours."""
    track = axis_track(60, x=lambda z: 0.55 * z)
    scan = tube_scan(track.points, 2.0, noise=8)
    voxels, first = scan.voxels.round(), round(scan.to_ijk((0, 0, 17))[2])
    voxels[first : first + 15] = np.linspace(voxels[first], voxels[first + 14], 15).round()
    return replace(scan, voxels=voxels.astype(np.int16)), track


def test_blended_slices_are_no_stenosis(blended):
    stenosis = measure_stenosis(*blended)
    assert stenosis.percent < 8
    assert any(start <= 23 <= stop for start, stop in stenosis.not_assessable)


def test_a_lumen_that_fades_in_blended_slices_is_followed_and_not_occluded(blended):
    scan, track = blended
    found = bv.trace_artery(scan, track.points[-10])
    assert found.stenosis.finding is Finding.GRADED and found.track.length > track.length - 5


def test_sections_in_a_gap_or_outside_the_scan_are_not_measured(plain):
    voxels = plain.voxels.copy()
    voxels[20:35] = -1000
    lumen = measure_lumen(replace(plain, voxels=voxels, gaps=((20, 35),)), axis_track(45, radius=2.4))
    heights = plain.to_ijk(lumen.centres)[:, 2]
    assert not lumen.measured[((heights > 20) & (heights < 34)) | (heights > plain.size[2])].any()
    assert lumen.measured[heights < 9].all()
    assert np.abs(lumen.least_diameters[lumen.measured] - 4.8).max() < 0.5


@settings(max_examples=8)
@given(st.floats(0.01, 100), st.floats(-500, 500), st.sampled_from([0.1, 0.5, 2.5]), st.booleans())
def test_the_intensity_scale_and_the_track_s_sampling_and_direction_do_not_matter(plain, gain, offset, step, backward):
    track = axis_track(radius=2.0, x=0.4, step=step)
    lumen = measure_lumen(
        Scan(plain.voxels * gain + offset, plain.ijk_to_ras, "MR"), track.reversed() if backward else track
    )
    assert np.abs(lumen.equivalent_diameters - 4.8).max() < 0.15
    assert lumen.calcium is None


@pytest.mark.parametrize("heights", [(10, 10.01), (10, 11), (10, 10, 12, 12, 14)])
def test_a_tiny_track_gets_contours_and_is_too_short(plain, heights):
    count = len(heights)
    stenosis = measure_stenosis(plain, Track(np.outer(heights, (0, 0, 1)), np.full(count, 2.0), np.ones(count)))
    assert stenosis.finding is Finding.TOO_SHORT
    assert stenosis.lumen.equivalent_diameters == pytest.approx(4.8, abs=0.25)


@pytest.mark.parametrize("fill", [0.0, np.nan, "noise"])
def test_a_track_through_no_vessel_is_too_unsure(plain, fill):
    shape = plain.voxels.shape
    voxels = np.random.default_rng(0).normal(40, 20, shape) if fill == "noise" else np.full(shape, fill)
    stenosis = measure_stenosis(replace(plain, voxels=voxels), axis_track())
    assert (stenosis.finding, stenosis.percent) == (Finding.TOO_UNSURE, None)


def test_a_track_of_another_scan_and_a_flat_image_are_refused(plain):
    with pytest.raises(InputError, match="outside the scan"):
        measure_lumen(plain, axis_track(x=100))
    with pytest.raises(InputError, match="single slice"):
        measure_lumen(replace(plain, voxels=plain.voxels[:1]), axis_track())


def test_a_grade_that_was_sent_to_another_process_regrades_without_numba(plain):
    stenosis = measure_stenosis(plain, axis_track())
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).moved(3, 20).headline, 'numba' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(stenosis), capture_output=True, check=True)
    assert run.stdout.decode().strip() == f"{stenosis.moved(3, 20).headline} False"


def test_measures_follow_an_edited_track():
    scan = imaged([(tube(waist(2.4, 1.2, 12)), BLOOD)], 70, noise=8)
    whole = axis_track(70, radius=2.2)
    assert measure_stenosis(scan, whole).percent == pytest.approx(50, abs=3)
    assert measure_stenosis(scan, whole.trimmed(25)).percent < 4
