"""Damaged and oversized input is refused with its cause."""

import os
import re
import tracemalloc
import zipfile

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import encaps, uid

from bayesvessel import InputError
from bayesvessel.io.read.dicom import headers
from bayesvessel.io.read.scans import read_scan
from dicom_series import assert_same_in_world, blocks, encoded, save, slices

COMPRESSED = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, *COMPRESSED])
def test_a_slice_cut_anywhere_is_named(tmp_path, syntax):
    path = save([encoded(dataset, syntax) for dataset in slices(blocks((5, 10, 8)))], tmp_path)[2]
    whole = path.read_bytes()
    for length in [0, *range(1, len(whole) - 12, 41)]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=re.escape(str(path))):
            read_scan(tmp_path)


def test_missing_pixels_are_called_that(tmp_path):
    path = save(slices(blocks()), tmp_path)[11]
    os.truncate(path, path.stat().st_size - 2)
    with pytest.raises(InputError, match="ends within its pixels"):
        read_scan(tmp_path)


@pytest.mark.parametrize("syntax", COMPRESSED)
@pytest.mark.parametrize("fault", ["noise", "other size"])
def test_an_undecodable_slice_is_named(tmp_path, syntax, fault):
    datasets = slices(blocks())
    if fault == "noise":
        encoded(datasets[4], syntax).PixelData = encaps.encapsulate([bytes(range(7, 207)) + b"\xff\xd9"])
    else:
        encoded(datasets[4], syntax).PixelData = encoded(slices(blocks((1, 6, 5)))[0], syntax).PixelData
    path = save(datasets, tmp_path)[4]
    with pytest.raises(InputError, match=re.escape(str(path))):
        read_scan(tmp_path)


@pytest.mark.parametrize("bits", [0, 48, 127])
def test_a_jpeg_with_an_impossible_depth_does_not_reach_the_codec(tmp_path, bits):
    (dataset,) = slices(blocks((1, 16, 16)))
    whole = encoded(dataset, uid.JPEGLosslessSV1).PixelData
    dataset.PixelData = whole.replace(b"\xff\xc3\0\x0b\x10", b"\xff\xc3\0\x0b" + bytes([bits]))
    with pytest.raises(InputError, match="cannot be decoded"):
        read_scan(save([dataset], tmp_path)[0])


def test_run_lengths_without_segments_do_not_reach_the_codec(tmp_path):
    (dataset,) = slices(blocks((1, 16, 16)))
    dataset.PixelData = encoded(dataset, uid.RLELossless).PixelData.replace(b"\2\0\0\0@", b"\0\0\0\0@")
    with pytest.raises(InputError, match="cannot be decoded"):
        read_scan(save([dataset], tmp_path)[0])


def test_damage_in_another_series_does_not_matter(tmp_path):
    save(slices(blocks(), number=2), tmp_path)
    path = save(slices(blocks(seed=1), number=3), tmp_path, prefix="other")[0]
    path.write_bytes(path.read_bytes()[:-250])
    assert_same_in_world(read_scan(tmp_path, 2), blocks())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "impossible position, orientation"),
        ({"PixelSpacing": [0, 0]}, "impossible position, orientation"),
        ({"ImagePositionPatient": None}, "no position"),
        ({"PhotometricInterpretation": "RGB"}, "colour"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "mosaic"),
        ({"Rows": 60_000, "Columns": 60_000}, "limit"),
    ],
)
def test_a_series_that_cannot_be_placed_says_why(tmp_path, change, cause):
    save(slices(blocks(), **change), tmp_path)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(132, 2000), st.integers(0, 255)), min_size=1, max_size=4))
def test_changed_bytes_give_a_scan_or_a_message(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("changed")
    path = save(slices(blocks((3, 4, 4)), SeriesInstanceUID="2.25.3", SOPInstanceUID="2.25.4"), folder)[1]
    data = bytearray(path.read_bytes())
    for place, value in changes:
        data[place % len(data)] = value
    path.write_bytes(data)
    try:
        scan = read_scan(folder)
    except InputError as error:
        assert str(folder) in str(error) or "--series" in str(error)
    else:
        assert np.isfinite(scan.voxels).all() and scan.voxels.size < 10_000


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.nii", "a.nii.gz", "a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_file_cut_short_is_refused(tmp_path, name, compress):
    voxels = blocks((20, 40, 40)).voxels
    flat = name.endswith((".png", ".tif", ".jpg"))
    sitk.WriteImage(sitk.GetImageFromArray(voxels[0].astype(np.uint8) if flat else voxels), tmp_path / name, compress)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size * 2 // 3)
    with pytest.raises(InputError, match=name):
        read_scan(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.nrrd", None, "no file or folder"),
        ("empty.nii", b"", "is empty"),
        ("notes.txt", b"hello", "is not DICOM"),
        ("cut.zip", b"PK\3\4", "damaged"),
        ("page.nrrd", b"<html>", "damaged"),
        ("page.nii.gz", b"<html>", "damaged"),
    ],
)
def test_what_is_no_scan_says_so(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / name)
    with pytest.raises(InputError, match="no DICOM files"):
        read_scan(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs pipes and links")
def test_pipes_and_loops_of_links_do_not_hang(tmp_path):
    save(slices(blocks()), tmp_path / "series")
    os.mkfifo(tmp_path / "pipe.dcm")
    (tmp_path / "series" / "up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    assert len(read_scan(tmp_path).dicom_files) == 12


def huge_nifti(path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30_000,) * 3)
    path.write_bytes(header.binaryblock + bytes(100))


def huge_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.dcm", b"")
        archive.filelist[0].file_size = 2**40


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.nrrd", "NRRD0004\ntype: short\ndimension: 3\nsizes: 9999 9999 9999\nendian: little\nencoding: raw\n\n0"),
        ("a.mha", "NDims = 3\nDimSize = 9999 9999 9999\nElementType = MET_SHORT\nElementDataFile = LOCAL\n0"),
        ("a.pgm", "P5 10000 10000 255 0"),
        ("b.pgm", "P5 90000 90000 255 0"),
        ("a.nii", huge_nifti),
        ("a.zip", huge_zip),
        ("folder", lambda path: save(slices(blocks((70, 2, 2)), Rows=8000, Columns=8000), path)),
    ],
)
def test_past_a_limit_nothing_is_allocated(tmp_path, name, write):
    write(tmp_path / name) if callable(write) else (tmp_path / name).write_text(write)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read_scan(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_a_deflated_file_is_measured_before_it_is_inflated(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "MAX_DEFLATED_BYTES", 10_000)
    save([encoded(slices(blocks((1, 100, 100)))[0], uid.DeflatedExplicitVRLittleEndian)], tmp_path)
    with pytest.raises(InputError, match="would inflate"):
        read_scan(tmp_path)


def test_several_volumes_in_a_file_are_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.zeros((4, 4, 4, 3), np.int16), np.eye(4)), tmp_path / "a.nii")
    sitk.WriteImage(sitk.Image((4, 4, 4), sitk.sitkVectorInt16, 3), tmp_path / "a.nrrd")
    Image.new("L", (4, 4)).save(tmp_path / "a.tif", save_all=True, append_images=[Image.new("L", (4, 4))])
    for name, cause in {"a.nii": "3 volumes", "a.nrrd": "3 values", "a.tif": "pages"}.items():
        with pytest.raises(InputError, match=cause):
            read_scan(tmp_path / name)
