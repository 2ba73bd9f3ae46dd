import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bayesvessel import InputError, Scan
from bayesvessel.io.read.scans import read_scan
from dicom_series import assert_same_in_world, blocks, decimals, rearranged, save, set_pixels, slices


def ramp(heights, **attributes):
    """Slices at these heights, each holding ten times its height."""
    datasets = slices(Scan(np.multiply.outer(np.multiply(heights, 10), np.ones((4, 4))), np.eye(4)), **attributes)
    for dataset, height in zip(datasets, heights, strict=True):
        dataset.ImagePositionPatient = decimals([0, 0, height])
    return datasets


def heights_of(scan):
    return scan.to_ras(np.outer(np.arange(len(scan.voxels)), (0, 0, 1)))[:, 2]


@given(
    turn=st.tuples(*[st.floats(-3, 3)] * 3),
    spacing=st.tuples(*[st.floats(0.3, 2)] * 3),
    shear=st.tuples(*[st.floats(-0.5, 0.5)] * 2),
    flips=st.sets(st.integers(0, 2)),
    missing=st.sets(st.sampled_from([3, 4, 7, 9])),
)
def test_any_grid_is_placed_where_its_headers_say(tmp_path_factory, turn, spacing, shear, flips, missing):
    matrix, sheared = np.eye(4), np.eye(3)
    sheared[:2, 2] = shear
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(turn).as_matrix() @ sheared * spacing, (-120, 35, -800)
    truth, folder = rearranged(blocks(matrix=matrix), flips=flips), tmp_path_factory.mktemp("grid")
    kept = [k for k in range(12) if k not in missing]
    save([dataset for k, dataset in enumerate(slices(truth)) if k in kept], folder)
    scan = read_scan(folder)
    assert scan.voxels.shape == truth.voxels.shape
    assert_same_in_world(scan, truth, kept)
    assert any("interpolated" in note for note in scan.notes) == bool(missing)


@given(st.lists(st.integers(3, 70), min_size=1, max_size=15))
def test_values_between_uneven_slices_are_interpolated_in_place(tmp_path_factory, tenths):
    heights, folder = np.r_[0, np.cumsum(tenths)] / 10, tmp_path_factory.mktemp("uneven")
    save(ramp(heights), folder)
    scan = read_scan(folder)
    np.testing.assert_allclose(heights_of(scan)[[0, -1]], heights[[0, -1]], atol=1e-6)
    np.testing.assert_allclose(scan.voxels[:, 0, 0], 10 * heights_of(scan), atol=1.51)
    assert scan.gaps == ()


def test_rounded_positions_are_not_taken_for_uneven_ones(tmp_path):
    save(ramp(np.round(np.arange(40) * 0.625, 1)), tmp_path)
    scan = read_scan(tmp_path)
    assert (len(scan.voxels), scan.notes) == (40, ())


def test_one_close_slice_does_not_set_the_spacing(tmp_path):
    save(ramp([0, 0.1, *range(1, 30)]), tmp_path)
    assert read_scan(tmp_path).spacing[2] == pytest.approx(1, abs=0.05)


def test_a_wide_gap_is_blank_and_reported(tmp_path):
    save(ramp([*range(5, 11), *range(19, 25)]), tmp_path)
    scan = read_scan(tmp_path)
    assert scan.gaps == ((6, 14),)
    assert scan.voxels[:, 0, 0].tolist() == [*range(50, 110, 10), *[50] * 8, *range(190, 250, 10)]
    assert "9.0 mm after slice 6" in scan.notes[0]


@pytest.mark.parametrize(("thickness", "gaps"), [(1, 5), (10, 0)])
def test_far_apart_slices_are_trusted_only_if_they_are_as_thick(tmp_path, thickness, gaps):
    save(ramp(range(0, 60, 10), SliceThickness=thickness), tmp_path)
    assert len(read_scan(tmp_path).gaps) == gaps


def test_tilt_is_reported(tmp_path):
    save(slices(blocks(matrix=[[1, 0, 0, 0], [0, 0.8, 0, 0], [0, 0.6, 1, 0], [0, 0, 0, 1]])), tmp_path)
    assert "tilted by 36.9 degrees" in read_scan(tmp_path).notes[0]


def test_slices_after_a_sideways_jump_sit_where_their_headers_say(tmp_path):
    truth = blocks()
    datasets = slices(truth)
    for dataset in datasets[8:]:
        dataset.ImagePositionPatient[1] += 2 * 0.75
    save(datasets, tmp_path)
    scan = read_scan(tmp_path)
    assert_same_in_world(scan, truth, range(8))
    np.testing.assert_array_equal(scan.voxels[8:, 2:], truth.voxels[8:, :-2])


def test_a_slice_far_from_the_rest_is_refused(tmp_path):
    save(ramp([0, 1, 2, 3, 4, 3000]), tmp_path)
    with pytest.raises(InputError, match="6 slices spread over 3000 mm"):
        read_scan(tmp_path)


@pytest.mark.parametrize(("stored", "intercept", "vr"), [(-2000, 0, "SS"), (-2000, 0, "US"), (65535, -1024, "US")])
def test_padding_becomes_air(tmp_path, stored, intercept, vr):
    truth = blocks()
    datasets = slices(truth, intercept=intercept)
    for dataset in datasets:
        pixels = dataset.pixel_array.astype(int)
        pixels[0] = stored
        set_pixels(dataset, pixels)
        dataset.add_new("PixelPaddingValue", vr, stored % 2**16 if vr == "US" else stored)
    save(datasets, tmp_path)
    voxels = read_scan(tmp_path).voxels
    assert voxels.dtype == np.int16
    assert (voxels[:, 0] == -1024).all()
    np.testing.assert_array_equal(voxels[:, 1:], truth.voxels[:, 1:])


def test_a_padding_value_among_the_real_values_is_left_alone(tmp_path):
    truth = blocks()
    truth.voxels[:, 3, 3] = 0
    save(slices(truth, intercept=0, PixelPaddingValue=0), tmp_path)
    assert_same_in_world(read_scan(tmp_path), truth)


@pytest.mark.parametrize(("highest", "intercept"), [(60_000, 0), (32_000, -30_000)])
def test_large_values_do_not_wrap(tmp_path, highest, intercept):
    truth = Scan(blocks().voxels.clip(0).astype(int), blocks().ijk_to_ras)
    truth.voxels[7, 1, 1] = highest
    save(slices(truth, intercept=intercept), tmp_path)
    assert_same_in_world(read_scan(tmp_path), truth)


def test_mr_without_a_rescale_and_a_lone_slice(tmp_path):
    truth = Scan(blocks().voxels[:1].clip(0), blocks().ijk_to_ras)
    (dataset,) = slices(truth, intercept=0, Modality="MR")
    del dataset.RescaleSlope, dataset.RescaleIntercept
    scan = read_scan(save([dataset], tmp_path)[0])
    assert scan.modality == "MR"
    assert_same_in_world(scan, truth)
