"""Volume files and 2D images."""

import gc
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from bayesvessel import InputError
from bayesvessel.io.read.scans import read_scan

COLOURS = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
GREEN = COLOURS[..., 1]
IN_CM = 'space units: "cm" "cm" "cm"'


def write_volume(voxels, path):
    if ".nii" in path.name:
        nibabel.save(nibabel.Nifti1Image(voxels.T, np.eye(4), dtype=voxels.dtype), path)
    else:
        sitk.WriteImage(sitk.GetImageFromArray(voxels), path)
    return path


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.nii.gz"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_any_voxel_type_is_kept(tmp_path, name, dtype):
    voxels = np.arange(120, dtype=dtype).reshape(4, 5, 6)
    read = read_scan(write_volume(voxels, tmp_path / name)).voxels
    gc.collect()
    np.testing.assert_array_equal(read, voxels, strict=True)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii"])
def test_nans_become_background(tmp_path, name):
    voxels = np.arange(-5, 115, dtype=np.float32).reshape(4, 5, 6)
    holed = voxels.copy()
    holed[1, 1:], holed[3, 2, 1], voxels[1, 1:], voxels[3, 2, 1] = np.nan, np.inf, -5, -5
    scan = read_scan(write_volume(holed, tmp_path / name))
    np.testing.assert_array_equal(scan.voxels, voxels)
    assert "25 voxels were NaN" in scan.notes[0]
    with pytest.raises(InputError, match="no numbers"):
        read_scan(write_volume(voxels * np.nan, tmp_path / name))


def test_nifti_without_a_matrix_is_placed_as_by_itk_and_says_so(tmp_path):
    image = nibabel.Nifti1Image(np.zeros((3, 4, 5), np.int16), None)
    image.header.set_zooms((0.5, 0.6, 0.7))
    nibabel.save(image, tmp_path / "a.nii")
    scan, by_itk = read_scan(tmp_path / "a.nii"), sitk.ReadImage(tmp_path / "a.nii")
    np.testing.assert_allclose(scan.to_ras((1, 2, 3)) * (-1, -1, 1), by_itk.TransformIndexToPhysicalPoint((1, 2, 3)))
    assert "left and right are unknown" in scan.notes[0]


@pytest.mark.parametrize(
    ("fields", "place", "noted"),
    [
        ("dimension: 4\nsizes: 2 2 2 1\nspace: RAST\nspace directions: (1,0,0,0) (0,2,0,0) (0,0,3,0) (0,0,0,1)", 1, 0),
        ("dimension: 3\nsizes: 2 2 2\nspace: RAS\nspace directions: (1,0,0) (0,2,0) (0,0,3)\n" + IN_CM, 10, 0),
        ("dimension: 3\nsizes: 2 2 2\nspacings: 1 2 3", (-1, -1, 1), 1),
    ],
)
def test_nrrd_spaces_that_itk_passes_over(tmp_path, fields, place, noted):
    (tmp_path / "a.nrrd").write_bytes(f"NRRD0004\ntype: uchar\nencoding: raw\n{fields}\n\n12345678".encode())
    scan = read_scan(tmp_path / "a.nrrd")
    np.testing.assert_allclose(scan.to_ras((1, 1, 1)), np.multiply((1, 2, 3), place))
    assert len(scan.notes) == noted


@pytest.mark.parametrize("sform_code", [1, 2, 3, 4])
@pytest.mark.parametrize("qform_code", [0, 1, 2])
def test_differing_nifti_matrices_are_settled_as_by_itk(tmp_path, sform_code, qform_code):
    image = nibabel.Nifti1Image(np.zeros((3, 4, 5), np.int16), None)
    (
        image.set_qform(np.array([[-1, 0, 0, 5], [0, 1, 0, 6], [0, 0, 1, 7], [0, 0, 0, 1]]), qform_code),
        image.set_sform(np.eye(4), sform_code),
    )
    nibabel.save(image, tmp_path / "a.nii")
    scan, by_itk = read_scan(tmp_path / "a.nii"), sitk.ReadImage(tmp_path / "a.nii")
    np.testing.assert_allclose(scan.to_ras((1, 2, 3)) * (-1, -1, 1), by_itk.TransformIndexToPhysicalPoint((1, 2, 3)))
    assert bool(scan.notes) == bool(qform_code)


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("rgb.png", Image.fromarray(COLOURS[..., :3]), {}),
        ("alpha.png", Image.fromarray(COLOURS), {}),
        ("grey-alpha.png", Image.fromarray(COLOURS[..., 1:3]), {}),
        ("palette.png", Image.fromarray(COLOURS[..., :3]).quantize(), {"transparency": 3}),
        ("palette.gif", Image.fromarray(COLOURS[..., :3]).quantize(), {}),
        ("LZW.TIF", Image.fromarray(COLOURS[..., :3]), {"compression": "tiff_lzw", "dpi": (300, 300)}),
        ("grey.bmp", Image.fromarray(GREEN), {}),
        ("float.tiff", Image.fromarray(GREEN.astype(np.float32)), {}),
    ],
)
def test_an_image_is_one_slice_of_its_green(tmp_path, name, image, options):
    image.save(tmp_path / name, **options)
    scan = read_scan(tmp_path / name)
    np.testing.assert_array_equal(scan.voxels, GREEN[None])
    np.testing.assert_array_equal(scan.to_ras((4, 2, 0)), (-4, -2, 0))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("colour", [False, True])
def test_16_bit_images_keep_every_bit(tmp_path, name, colour):
    pixels = (COLOURS[..., :3] if colour else GREEN).astype(np.uint16) * 13
    sitk.WriteImage(sitk.GetImageFromArray(pixels, isVector=colour), tmp_path / name)
    np.testing.assert_array_equal(read_scan(tmp_path / name).voxels[0], GREEN.astype(int) * 13)


def test_a_photograph_is_turned_as_viewers_show_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn a quarter clockwise
    Image.fromarray(GREEN).save(tmp_path / "a.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(read_scan(tmp_path / "a.jpg").voxels[0], np.rot90(GREEN, -1), atol=3)


def test_a_series_cannot_be_chosen_in_a_volume_file(tmp_path):
    with pytest.raises(InputError, match="only in DICOM"):
        read_scan(write_volume(np.zeros((2, 2, 2)), tmp_path / "a.nrrd"), series=3)


def test_reading_a_volume_imports_no_other_format_or_method(tmp_path):
    code = "import sys; from bayesvessel.io.read.scans import read_scan; read_scan(sys.argv[1]); print(*sys.modules)"
    path = write_volume(np.zeros((2, 2, 2)), tmp_path / "a.nrrd")
    loaded = set(subprocess.check_output([sys.executable, "-c", code, path], text=True).split())
    assert loaded & {"SimpleITK", "pydicom", "nibabel", "PIL", "scipy", "numba", "vtk"} == {"SimpleITK"}
