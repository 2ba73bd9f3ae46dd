"""DICOM pixels as careless encoders write them."""

import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmwrite, encaps, uid

from bayesvessel import InputError, Scan, read_scan
from dicom_series import blocks, encoded, save, slices

SIGNED = np.random.default_rng(0).integers(-2000, 2000, (16, 16)).astype(np.int16)
NARROW = (SIGNED % 200).astype(np.uint8)
TWELVE_BITS = SIGNED.view(np.uint16) & 0xFFF
COMPRESSED = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]


def jpeg(values, bits):
    return imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=bits)


def jpeg_2000(values, **options):
    return imagecodecs.jpeg2k_encode(values, codecformat="j2k", reversible=True, **options)


def one_slice(values):
    return slices(Scan(values, np.eye(4)), intercept=0)[0]


@pytest.mark.parametrize(
    ("syntax", "frame", "bits", "right"),
    [
        (uid.JPEGLosslessSV1, jpeg(TWELVE_BITS, 12), 12, SIGNED),
        (uid.JPEG2000Lossless, jpeg_2000(TWELVE_BITS, bitspersample=12), 12, SIGNED),
        (uid.JPEG2000Lossless, jpeg_2000(SIGNED, bitspersample=13), 16, SIGNED),
        (uid.JPEGLosslessSV1, jpeg(NARROW, 8), 16, NARROW),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode(NARROW), 8, NARROW),
        (uid.JPEG2000Lossless, jpeg_2000(NARROW), 16, NARROW),
        (uid.JPEGLosslessSV1, jpeg(SIGNED.view("u2"), 16) + bytes(300), 16, SIGNED),
        (uid.JPEG2000Lossless, jpeg_2000(SIGNED) + b"\xff" * 64, 16, SIGNED),
        (uid.JPEGBaseline8Bit, jpeg_2000(SIGNED), 16, SIGNED),
        (uid.JPEG2000, imagecodecs.jpegls_encode(SIGNED.view("u2")), 16, SIGNED),
    ],
    ids=lambda value: getattr(value, "keyword", ""),
)
def test_signed_narrow_padded_and_mislabelled_streams(tmp_path, monkeypatch, syntax, frame, bits, right):
    dataset = one_slice(right)
    dataset.BitsStored, dataset.HighBit, dataset.file_meta.TransferSyntaxUID = bits, bits - 1, syntax
    dataset.add_new("PixelData", "OB", encaps.encapsulate([bytes(frame)]))
    path = save([dataset], tmp_path)[0]
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))  # no frame goes through a file
    np.testing.assert_array_equal(read_scan(path).voxels[0], right)


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_compressed_pixels_are_those_that_gdcm_reads(tmp_path, syntax):
    path = save([encoded(one_slice(SIGNED), syntax)], tmp_path)[0]
    np.testing.assert_array_equal(read_scan(path).voxels, sitk.GetArrayFromImage(sitk.ReadImage(path)))


@pytest.mark.parametrize("implicit", [False, True])
def test_a_mislabelled_vr_encoding(tmp_path, implicit):
    dataset = one_slice(SIGNED)
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
    dataset.preamble = bytes(128)
    dcmwrite(tmp_path / "a", dataset, implicit_vr=implicit, little_endian=True, force_encoding=True)
    np.testing.assert_array_equal(read_scan(tmp_path / "a").voxels[0], SIGNED)


def test_an_empty_look_up_table_is_none(tmp_path):
    save(slices(blocks(), ModalityLUTSequence=[]), tmp_path)
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, blocks().voxels)


def test_a_subfolder_that_may_not_be_read_is_the_cause(tmp_path, monkeypatch):
    save(slices(blocks()), tmp_path / "closed")
    iterdir = Path.iterdir

    def as_a_user(folder):  # permission bits would not stop a test that runs as root
        if folder.name == "closed":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", as_a_user)
    with pytest.raises(InputError, match="closed cannot be read: Permission denied"):
        read_scan(tmp_path)
    save(slices(blocks()), tmp_path / "open")
    assert "1 subfolders could not be read" in read_scan(tmp_path).notes[0]


@pytest.mark.parametrize("padding", [b"\0", b"\0\7"], ids=["a byte after the runs", "a pixel too many"])
def test_padded_run_lengths(tmp_path, padding):
    planes = SIGNED.astype(">i2").view(np.uint8).reshape(-1, 2).T
    segments = [imagecodecs.packbits_encode(plane.tobytes()) + padding for plane in planes]
    dataset = one_slice(SIGNED)
    dataset.file_meta.TransferSyntaxUID = uid.RLELossless
    offsets = np.array([2, 64, 64 + len(segments[0]), *[0] * 13], "<u4").tobytes()
    dataset.add_new("PixelData", "OB", encaps.encapsulate([offsets + b"".join(segments)]))
    np.testing.assert_array_equal(read_scan(save([dataset], tmp_path)[0]).voxels[0], SIGNED)
