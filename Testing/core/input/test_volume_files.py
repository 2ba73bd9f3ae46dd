"""Volume files that are damaged, oddly named, or in other units; and what our own files remember."""

import gzip
import locale
import sys
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

import bayesvessel as bv
from bayesvessel.io.scan_record import facts_for, record_of
from dicom_series import blocks, save, slices

VOXELS = blocks((20, 30, 30)).voxels


def by_itk(path, voxels=VOXELS):
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path, True)
    return path


@pytest.mark.parametrize("name", ["a.nii.gz", "a.img.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
def test_a_changed_byte_of_compressed_data_is_never_read_as_voxels(tmp_path, name):
    np.testing.assert_array_equal(bv.read_scan(by_itk(tmp_path / name)).voxels, VOXELS)
    data = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    sound = data.read_bytes()
    for at in range(len(sound) // 10, len(sound), len(sound) // 10):
        data.write_bytes(sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1 :])
        with pytest.raises(bv.InputError, match="damaged"):
            bv.read_scan(tmp_path / name)


@pytest.mark.parametrize("kind", ["big endian", "two streams", "bytes after"])
def test_sound_streams_whose_end_is_not_the_voxels_checksum_are_read(tmp_path, kind):
    raw = VOXELS.astype(">i2" if kind == "big endian" else "<i2").tobytes()
    data = gzip.compress(raw[:999]) + gzip.compress(raw[999:]) if kind == "two streams" else gzip.compress(raw)
    endian = "big" if kind == "big endian" else "little"
    header = f"NRRD0004\ntype: short\ndimension: 3\nsizes: 30 30 20\nendian: {endian}\nencoding: gzip\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + data + b"\n\0\0" * (kind == "bytes after"))
    np.testing.assert_array_equal(bv.read_scan(tmp_path / "a.nrrd").voxels, VOXELS)


@pytest.mark.parametrize(
    ("saved", "opened"), [("a.nii", "a.nii.gz"), ("a.nii.gz", "a.nii"), ("a.img.gz", "a.hdr.gz"), ("a.img", "a.hdr")]
)
def test_a_nifti_is_read_whatever_its_name_says_of_compression(tmp_path, saved, opened):
    nibabel.save(nibabel.Nifti1Image(VOXELS.T, np.eye(4)), tmp_path / saved)
    if ".nii" in saved:
        (tmp_path / saved).rename(tmp_path / opened)
    np.testing.assert_array_equal(bv.read_scan(tmp_path / opened).voxels, VOXELS)


def nifti_with(path, sform, sform_code=1, qform_code=1, size=(0.5, 0.5, 0.6)):
    image = nibabel.Nifti1Image(VOXELS.T, None)
    image.header.set_qform(np.diag([*size, 1]), qform_code)
    image.header.set_sform(np.diag([*sform, 1]), sform_code)
    image.to_filename(path)
    return path


@pytest.mark.parametrize(("sform", "qform_code"), [((0.5, 0.5, 0.8), 1), ((1, 1, 1), 0), ((0, 0, 0), 1)])
def test_a_niftis_voxel_size_is_its_pixdim(tmp_path, sform, qform_code):
    scan = bv.read_scan(nifti_with(tmp_path / "a.nii", sform, qform_code=qform_code))
    np.testing.assert_allclose(scan.ijk_to_ras, np.diag([0.5, 0.5, 0.6, 1]))
    assert any("two voxel sizes" in note for note in scan.notes) == any(sform)


def test_a_pixdim_of_ones_does_not_overrule_an_sform(tmp_path):
    with pytest.raises(bv.InputError, match="two voxel sizes"):
        bv.read_scan(nifti_with(tmp_path / "a.nii", (0.5, 0.5, 0.6), qform_code=0, size=(1, 1, 1)))


NRRD = "NRRD0004\ntype: uchar\nencoding: raw\ndimension: 3\nsizes: 2 2 2\n{}\n\n12345678"
META = (
    "NDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementSpacing = 1 2 3\n{}\nElementDataFile = LOCAL\n12345678"
)
DIRECTIONS = "space directions: (1,0,0) (0,2,0) (0,0,3)\nspace units: "


@pytest.mark.parametrize(
    ("name", "fields", "scale"),
    [
        ("a.nrrd", "space: LPS\n" + DIRECTIONS + '"Centimetres" "mm" "µm"', (10, 1, 1e-3)),
        ("a.nrrd", "space dimension: 3\n" + DIRECTIONS + '"micron" "micron" "micron"', 1e-3),
        ("a.nrrd", 'spacings: 1 2 3\nunits: "cm" "cm" "dm"', (10, 10, 100)),
        ("a.mha", "DistanceUnits = cm", 10),
        ("a.mha", "DistanceUnits = um", 1e-3),
    ],
)
def test_stated_units_are_converted(tmp_path, name, fields, scale):
    (tmp_path / name).write_bytes((NRRD if name == "a.nrrd" else META).format(fields).encode())
    np.testing.assert_allclose(bv.read_scan(tmp_path / name).spacing, np.multiply((1, 2, 3), scale))


def test_an_unknown_unit_is_refused(tmp_path):
    (tmp_path / "a.nrrd").write_bytes(NRRD.format('spacings: 1 2 3\nunits: "ell" "ell" "ell"').encode())
    with pytest.raises(bv.InputError, match="unknown unit, 'ell'"):
        bv.read_scan(tmp_path / "a.nrrd")


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.nii", "a.hdr"])
def test_sides_are_unknown_until_the_user_states_the_space(tmp_path, name):
    if name in ("a.nii", "a.hdr"):
        image = (nibabel.Nifti1Image if name == "a.nii" else nibabel.AnalyzeImage)(VOXELS.T, None)
        image.header.set_zooms((1, 2, 3))
        nibabel.save(image, tmp_path / name)
    else:
        (tmp_path / name).write_bytes(
            (NRRD.format("spacings: 1 2 3") if name == "a.nrrd" else META.format("")).encode()
        )
    assert not bv.read_scan(tmp_path / name).oriented
    for space, place in (("ras", (1, 2, 3)), ("LPS", (-1, -2, 3))):
        scan = bv.read_scan(tmp_path / name, space=space)
        assert scan.oriented and not any("unknown" in note for note in scan.notes)
        np.testing.assert_allclose(scan.to_ras((1, 1, 1)), place)


def test_a_stated_space_does_not_mirror_a_file_that_has_its_own(tmp_path):
    scan = bv.read_scan(by_itk(tmp_path / "a.nrrd"), space="RAS")
    assert scan.to_ras((1, 1, 1)).tolist() == [-1, -1, 1] and "its own space" in scan.notes[0]
    with pytest.raises(bv.InputError, match="RAS or LPS"):
        bv.read_scan(tmp_path / "a.nrrd", space="LAS")


def test_our_own_file_remembers_the_scans_origin(tmp_path):
    datasets = slices(blocks((24, 4, 4)), SliceThickness=1.5)
    save(datasets[:3] + datasets[5:8] + datasets[20:], tmp_path / "dicom")
    bv.write_volume(replace(bv.read_scan(tmp_path / "dicom"), oriented=False), tmp_path / "a.nrrd")
    scan = bv.read_scan(tmp_path / "a.nrrd")
    assert (scan.modality, scan.slice_thickness, scan.oriented, scan.gaps) == ("CT", 1.5, False, ((8, 20),))
    assert scan.acquired == (0, 1, 2, 5, 6, 7, 20, 21, 22, 23)

    reversed_facts = facts_for(bv.Scan(scan.voxels[::-1], scan.ijk_to_ras * (1, 1, -1, 1)), record_of(scan))
    assert (reversed_facts["gaps"], reversed_facts["acquired"][3:7]) == ([(4, 16)], [3, 16, 17, 18])
    voxels, header = nrrd.read(str(tmp_path / "a.nrrd"))
    nrrd.write(str(tmp_path / "cropped.nrrd"), voxels[..., 4:], header)
    cropped = bv.read_scan(tmp_path / "cropped.nrrd")
    assert (cropped.modality, cropped.gaps, cropped.acquired) == ("CT", (), None)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_slices_of_nan_are_missing_slices(tmp_path, axis):
    ramp = np.broadcast_to(np.arange(30, dtype=np.float32)[:, None, None], (30, 5, 5))
    holed = ramp.copy()
    holed[3:5] = holed[10:20] = np.nan
    scan = bv.read_scan(by_itk(tmp_path / "a.nrrd", holed.swapaxes(0, axis)))
    assert (scan.gaps, scan.acquired) == (((10, 20),), (0, 1, 2, *range(5, 10), *range(20, 30)))
    np.testing.assert_array_equal(scan.voxels[:10], ramp[:10])
    assert np.isfinite(scan.voxels).all() and np.abs(scan.to_ras((0, 0, 7))).argmax() == 2 - axis
    assert bv.Scan(holed, np.eye(4)).gaps == ((3, 5), (10, 20))


@pytest.mark.parametrize("kind", ["u2", "i2", "f4"])
def test_a_storage_offset_is_taken_away(tmp_path, kind):
    hu = bv.neck_phantom(small=True, spacing=(1, 1, 2)).scan.voxels.clip(-1024)
    scan = bv.read_scan(by_itk(tmp_path / "a.nrrd", (hu + 1024).astype(kind)))
    np.testing.assert_array_equal(scan.voxels, hu)
    assert scan.modality == "CT" and "1024" in scan.notes[0]
    assert bv.read_scan(tmp_path / "a.nrrd", modality="MR").voxels.mean() == pytest.approx(hu.mean() + 1024)


def test_a_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def full(reader):
        raise RuntimeError("itkImportImageContainer.hxx:179:\nFailed to allocate memory for image.")

    monkeypatch.setattr(sitk.ImageFileReader, "Execute", full)
    with pytest.raises(bv.InputError, match="does not fit in the memory"):
        bv.read_scan(by_itk(tmp_path / "a.nrrd"))


def test_on_windows_the_c_library_is_told_that_names_are_utf_8(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(locale, "setlocale", lambda *arguments: told.append(arguments))
    bv.write_volume(blocks(), tmp_path / "Müller.nrrd")
    bv.read_scan(tmp_path / "Müller.nrrd")
    assert told == [(locale.LC_CTYPE, ".UTF-8")] * 2


@pytest.mark.parametrize("name", ["Doe.nrrd", "Doe.nhdr", "Doe.mha", "Doe.nii", "Doe.hdr", "Doe.png", "Doe.zip", "Doe"])
@pytest.mark.parametrize("content", [None, b"", b"Doe", b"NRRD0004\ndata file: Doe.raw\n"])
def test_an_errors_public_part_has_a_cause_and_no_name(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(bv.InputError, match="Doe") as caught:
        bv.read_scan(tmp_path / name)
    assert "Doe" not in caught.value.public and caught.value.public != "The file cannot be used."
