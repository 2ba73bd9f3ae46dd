import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from bayesvessel import InputError, Scan, Track
from bayesvessel.io.dicom_export import export_dicom
from bayesvessel.io.read.scans import read_scan
from dicom_series import PATIENT, STUDY, assert_same_in_world, enhanced, save, slices

MATRIX = [[-1, 0, 0, 50], [0, -1, 0, 10], [0, 0, 2, -200], [0, 0, 0, 1]]
GRADIENT, FLIP = np.array([3.0, -5.0, 2.0]), np.array([-1, -1, 1])
ALONG = np.linspace(0, 20, 41)
POINTS = np.column_stack([20 + 0.02 * ALONG**2, -20 + 0.3 * ALONG, -180 + ALONG])
TRACK = Track(POINTS, np.full(41, 2.0), np.ones(41))
MR = {"Modality": "MR", "SOPClassUID": uid.MRImageStorage, "ScanningSequence": "IR", "ScanOptions": "CG"}


def field(ras):
    """Every place has a value of its own, so that a pixel's value proves where it was taken."""
    return np.asarray(ras) @ GRADIENT + 700


def source(folder, kind="CT"):
    grid = Scan(np.zeros((30, 60, 60)), MATRIX)
    truth = Scan(field(grid.to_ras(np.indices(grid.size).T)), MATRIX)
    datasets = slices(truth, intercept=0, slope=0.25 if kind == "scaled MR" else 1, **(MR if "MR" in kind else {}))
    if kind == "scaled MR":
        for dataset in datasets:
            dataset.RescaleIntercept = 0.25
    if kind == "enhanced":
        datasets = [enhanced(datasets)]
        datasets[0].SpecificCharacterSet, datasets[0].PatientName = "ISO_IR 100", PATIENT
    save(datasets, folder)
    return read_scan(shutil.make_archive(folder, "zip", folder) if kind == "zip" else folder)


@pytest.fixture(scope="module", params=["CT", "MR", "scaled MR", "enhanced", "zip"])
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    scan = source(folder / "source", request.param)
    name = "left\\ICA\n" + "é" * 80
    paths = export_dicom(scan, TRACK, folder / "out", name, angles=(0, 90), section_step_mm=5)
    return {
        kind: [path for path in paths if path.parent.name == kind] for kind in ("straightened", "stretched", "sections")
    }


def test_each_series_joins_the_study(exported):
    headers = {kind: [pydicom.dcmread(path) for path in paths] for kind, paths in exported.items()}
    assert [len(series) for series in headers.values()] == [2, 2, 5]
    images = [image for series in headers.values() for image in series]
    assert {(image.StudyInstanceUID, str(image.PatientName), image.ImageType[0]) for image in images} == {
        (STUDY, PATIENT, "DERIVED")
    }
    assert len({image.SOPInstanceUID for image in images}) == 9
    assert len({(image.SeriesInstanceUID, image.SeriesNumber, image.Rows, image.Columns) for image in images}) == 3
    assert [series[0].FrameOfReferenceUID == "2.25.1002" for series in headers.values()] == [False, False, True]


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
def test_the_validator_finds_no_error(exported):
    for paths in exported.values():
        report = subprocess.run(["dciodvfy", paths[0]], capture_output=True, text=True, errors="replace").stderr
        assert "CTImage" in report or "MRImage" in report
        assert "Error" not in report, report


def test_sections_reload_in_itk_with_every_pixel_in_its_place(exported):
    for n, path in enumerate(exported["sections"]):
        image = sitk.ReadImage(path)
        for index in [(0, 0, 0), (120, 0, 0), (17, 120, 0), (60, 60, 0)]:
            place = image.TransformIndexToPhysicalPoint(index) * FLIP
            assert image[index] == pytest.approx(field(place), abs=0.8)
        on_track = [np.interp(5 * n, TRACK.arc_length, axis) for axis in POINTS.T]
        np.testing.assert_allclose(place, on_track, atol=0.01)


@pytest.mark.parametrize("kind", ["straightened", "stretched"])
def test_cprs_reload_in_itk_with_true_spacing_and_the_vessel_in_its_place(exported, kind):
    middle = np.array([np.interp(TRACK.length / 2, TRACK.arc_length, axis) for axis in POINTS.T])
    for path in exported[kind]:
        image = sitk.ReadImage(path)
        column, row, depth = image.TransformPhysicalPointToContinuousIndex(middle * FLIP)
        assert depth == pytest.approx(0, abs=0.01)
        for across, down, slack in [(0, 0, 1.0), (30, 0, 4.0), (-30, 0, 4.0), (0, 10, 3.0)]:
            index = (round(column) + across, round(row) + down, 0)
            assert image[index] == pytest.approx(field(image.TransformIndexToPhysicalPoint(index) * FLIP), abs=slack)


def test_an_export_beside_its_source_is_not_taken_for_the_scan(tmp_path):
    scan = source(tmp_path / "source")
    straight = Track([[20, -20, -180], [20, -20, -160]], [2, 2], [1, 1])
    export_dicom(scan, straight, tmp_path / "out", "carotid", angles=[0])
    assert_same_in_world(read_scan(tmp_path), scan)


def test_a_cropped_scan_is_exported(tmp_path):
    scan = source(tmp_path / "source")
    cropped = replace(scan.crop_around(POINTS[:3], 5), dicom_files=scan.dicom_files)
    assert len(export_dicom(cropped, TRACK, tmp_path / "out", angles=[0], section_step_mm=50)) == 3


def test_what_cannot_be_exported_says_why_and_writes_nothing(tmp_path):
    scan = source(tmp_path / "source")
    for cause, changed, options in [
        ("not read from DICOM", replace(scan, dicom_files=()), {}),
        ("source series is needed", replace(scan, dicom_files=(tmp_path / "gone.dcm",)), {}),
        ("does not match", replace(scan, voxels=scan.voxels[:, :, ::-1]), {}),
        ("does not match", replace(scan, ijk_to_ras=np.eye(4)), {}),
        ("angles", scan, {"angles": []}),
        ("angle must be", scan, {"angles": [np.nan]}),
        ("apart", scan, {"section_step_mm": 0}),
    ]:
        with pytest.raises(InputError, match=cause):
            export_dicom(changed, TRACK, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_running_out_of_room_is_named_and_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    scan, usual = source(tmp_path / "source"), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match="cannot be written: File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, usual[1]))
        try:
            export_dicom(scan, TRACK, tmp_path / "out", angles=[0])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_the_export_imports_nothing_that_slicer_lacks():
    code = "import sys, bayesvessel.io.dicom_export; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert loaded & {"pydicom", "numba", "nibabel", "matplotlib"} == {"pydicom"}


def exported_from(folder, **attributes):
    grid = Scan(np.zeros((30, 60, 60)), MATRIX)
    save(slices(Scan(field(grid.to_ras(np.indices(grid.size).T)) - 600, MATRIX), **attributes), folder / "source")
    paths = export_dicom(read_scan(folder / "source"), TRACK, folder / "out", "Süd 左", angles=[0], section_step_mm=50)
    return pydicom.dcmread(paths[0])


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("测试^病例".encode("gbk"), ""),
        ("测试^病例".encode("gbk"), "ISO_IR 100"),
        ("Prüf^Fall".encode("latin-1"), "ISO_IR 192"),
        ("Yamada^Tarou=山田^太郎".encode("iso2022_jp"), ["", "ISO 2022 IR 87"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Failed to decode")
def test_a_name_keeps_its_bytes_and_its_character_set(tmp_path, name, declared):
    image = exported_from(tmp_path, PatientName=name, InstitutionName=name, SpecificCharacterSet=declared)
    assert [image.get_item(keyword).value.strip() for keyword in ("PatientName", "InstitutionName")] == [name] * 2
    assert (image.get("SpecificCharacterSet") or "") == declared
    assert image.SeriesDescription.split(maxsplit=2)[2] in ("Süd 左", "Süd ?", "Sud ?")


@pytest.mark.parametrize(
    ("attributes", "units"),
    [({}, "HU"), ({"RescaleType": "MGML"}, "MGML"), ({"slope": 1, "RescaleSlope": 0.001, "intercept": 0}, "US")],
)
def test_only_hounsfield_units_are_called_so(tmp_path, attributes, units):
    assert exported_from(tmp_path, **attributes).RescaleType == units
