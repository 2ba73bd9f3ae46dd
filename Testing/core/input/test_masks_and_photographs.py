"""Deep and turned photographs, label images of every kind, and where a mask lies."""

import imagecodecs
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import ExifTags, Image, ImageOps

import bayesvessel as bv
from bayesvessel.forest.masks import placed_mask

DEEP = np.random.default_rng(0).integers(0, 4096, (6, 9, 3)).astype(np.uint16)
GREEN = DEEP[..., 1]
LABELS = np.kron(np.uint8([[0, 1, 2], [3, 0, 0]]), np.ones((16, 16), np.uint8))
COLOURS = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 1), (0, 128, 0)])
PHOTOGRAPH = bv.Scan(np.zeros((32, 48)), np.diag([-1, -1, 1, 1]), oriented=False)


def with_thumbnail(path):
    tifffile.imwrite(path, np.uint8(DEEP[::3, ::3]), subfiletype=1)
    tifffile.imwrite(path, GREEN, append=True)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("planar.tif", lambda path: tifffile.imwrite(path, DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig=2)),
        ("big.tif", lambda path: tifffile.imwrite(path, DEEP, byteorder=">", compression="lzw")),
        (
            "alpha.tif",
            lambda path: tifffile.imwrite(path, DEEP[..., 1:], photometric=1, planarconfig=1, extrasamples=[2]),
        ),
        ("thumbnail.tif", with_thumbnail),
        ("alpha.png", lambda path: path.write_bytes(imagecodecs.png_encode(DEEP[..., 1:].copy()))),
        ("a.jp2", lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(DEEP, reversible=True))),
        ("a.ppm", lambda path: path.write_bytes(b"P6 9 6 4095\n" + DEEP.astype(">u2").tobytes())),
        ("plain.ppm", lambda path: path.write_text("P3 9 6 65535\n" + " ".join(map(str, DEEP.ravel())))),
    ],
)
def test_deep_images_keep_every_bit(tmp_path, name, write):
    write(tmp_path / name)
    np.testing.assert_array_equal(bv.read_scan(tmp_path / name).voxels[0], GREEN)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("pixels", [DEEP, GREEN, np.uint8(DEEP)], ids=["deep colour", "deep grey", "colour"])
def test_a_tiff_is_turned_as_pillow_turns_a_photograph(tmp_path, orientation, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, orientation)])
    shown = Image.fromarray(pixels[..., 1] if pixels.ndim == 3 else pixels)
    shown.getexif()[ExifTags.Base.Orientation] = orientation
    np.testing.assert_array_equal(bv.read_scan(tmp_path / "a.tif").voxels[0], ImageOps.exif_transpose(shown))


def paletted(labels, colours):
    image = Image.fromarray(labels).convert("P")
    image.putpalette(np.uint8(colours).tobytes())
    return image


LAYERS = np.stack([LABELS == 1, LABELS > 1], axis=-1).astype(np.uint8)
MASKS = {
    "colours.png": Image.fromarray(COLOURS[LABELS]).save,
    "palette.png": paletted(LABELS, COLOURS).save,
    "white ground.png": paletted(LABELS, [(255, 255, 255), *COLOURS[1:]]).save,
    "black last.gif": paletted(3 - LABELS, COLOURS[::-1]).save,
    "alpha.png": Image.fromarray(np.uint8([(0, 0, 0, 0), (0, 0, 0, 255)])[np.sign(LABELS)]).save,
    "one bit.png": Image.fromarray(LABELS > 0).save,
    "lossy.jpg": Image.fromarray(np.uint8(255) * (LABELS > 0)).save,
    "layers.seg.nrrd": lambda path: sitk.WriteImage(sitk.GetImageFromArray(LAYERS[None], isVector=True), path),
    "layers.nii": nibabel.Nifti1Image(LAYERS.swapaxes(0, 1)[:, :, None], np.eye(4)).to_filename,
    "nan.nii": nibabel.Nifti1Image(np.where(LABELS, -1.0 * LABELS, np.nan).T, np.eye(4)).to_filename,
}


@pytest.mark.parametrize("name", MASKS)
def test_every_label_of_any_mask_counts(tmp_path, name):
    MASKS[name](tmp_path / name)
    np.testing.assert_array_equal(bv.read_mask(tmp_path / name).voxels[0], LABELS > 0)


@pytest.mark.parametrize("name", ["colours.png", "palette.png"])
def test_coloured_labels_that_are_read_as_a_scan_count_too(tmp_path, name):
    MASKS[name](tmp_path / name)
    np.testing.assert_array_equal(bv.read_scan(tmp_path / name).voxels[0] > 0, LABELS > 0)


@pytest.mark.parametrize("shape", [(16, 24), (64, 96), (48, 32)])
def test_a_picture_of_another_size_is_no_mask(tmp_path, shape):
    Image.fromarray(np.ones(shape, np.uint8)).save(tmp_path / "mask.png")
    with pytest.raises(bv.InputError, match=f"mask is {shape[1]} x {shape[0]} pixels and the image 48 x 32"):
        bv.infer_forest(PHOTOGRAPH, bv.read_mask(tmp_path / "mask.png"))


@pytest.mark.parametrize("dpi", [20, 72, 300])
@pytest.mark.parametrize(("shape", "corner"), [((32, 48), (0, 0)), ((10, 12), (30, 7))])
def test_a_mask_drawn_at_the_photographs_dpi_lies_on_its_pixels(dpi, shape, corner):
    matrix = np.diag([-25.4 / dpi, -25.4 / dpi, 1, 1])
    matrix[:2, 3] = matrix[:2, :2] @ corner
    mask, _ = placed_mask(bv.Scan(np.ones(shape), matrix), PHOTOGRAPH)
    np.testing.assert_allclose(PHOTOGRAPH.to_ijk(mask.to_ras((3, 4, 0))), (corner[0] + 3, corner[1] + 4, 0), atol=1e-9)
