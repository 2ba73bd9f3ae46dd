"""Choosing among series and phases."""

import numpy as np
import pytest
from pydicom import uid

from bayesvessel import Cancelled, InputError, Scan
from bayesvessel.io.read.scans import read_scan
from dicom_series import PATIENT, assert_same_in_world, blocks, enhanced, rearranged, save, slices

EARLY, LATE = blocks(seed=1), blocks(seed=2)
THICK = blocks(matrix=np.diag([0.5, 0.5, 5, 1]))


def clutter():
    scout = slices(rearranged(blocks(), (0, 2, 1)), number=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    dose, report = slices(blocks(), number=999, SOPClassUID=uid.SecondaryCaptureImageStorage)[:2]
    del dose.ImagePositionPatient, report.PixelData, report.Rows
    report.SOPClassUID = uid.XRayRadiationDoseSRStorage
    return [*scout, dose, report]


def test_scouts_reports_and_stray_files_are_passed_over(tmp_path):
    save(clutter() + slices(EARLY, SeriesDescription=f"Neck of {PATIENT}"), tmp_path)
    for name, content in {"Thumbs.db": b"\xd0\xcf" * 99, "empty": b"", "viewer.exe": b"MZ" + bytes(300)}.items():
        (tmp_path / name).write_bytes(content)
    scan = read_scan(tmp_path)
    assert_same_in_world(scan, EARLY)
    assert scan.notes == ("Series 2 (CT, 12 slices of 8 x 10, 1 mm apart) is used, of 2 found.",)
    assert len(scan.dicom_files) == 12


@pytest.mark.parametrize(
    ("angiogram", "other", "other_scan"),
    [
        ({"SeriesDescription": "CTA_NECK 0.6"}, {"SeriesDescription": "Head 0.6"}, LATE),
        ({"SeriesDescription": "Carotid angio"}, {"SeriesDescription": "Carotid angio"}, THICK),
        ({"SeriesDescription": "CTA"}, {"SeriesDescription": "CTA MIP"}, LATE),
        ({"SeriesDescription": "CTA"}, {"SeriesDescription": "CTA delayed"}, LATE),
        ({"SeriesDescription": "CTA"}, {"SeriesDescription": "CTA", "ImageType": ["DERIVED", "SECONDARY"]}, LATE),
        ({"ContrastBolusAgent": "Iohexol"}, {"SeriesDescription": "CTA non-contrast"}, LATE),
        ({"ContrastBolusAgent": "Iohexol"}, {}, LATE),
    ],
)
def test_a_clear_angiogram_is_taken(tmp_path, angiogram, other, other_scan):
    save(slices(other_scan, number=2, **other) + slices(EARLY, number=3, **angiogram), tmp_path)
    scan = read_scan(tmp_path)
    assert_same_in_world(scan, EARLY)
    assert scan.notes[0].startswith("Series 3 ")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"SeriesDescription": "Soft"}, {"SeriesDescription": "Bone"}),
        ({"SeriesDescription": "CTA soft"}, {"SeriesDescription": "CTA bone"}),
        ({"SeriesDescription": "CTA soft"}, {"SeriesDescription": "Bone", "StudyInstanceUID": "2.25.7"}),
    ],
)
def test_doubt_lists_the_series_and_any_can_be_asked_for(tmp_path, first, second):
    late = slices(LATE, number=3, **second)
    save(slices(EARLY, number=2, **first) + late, tmp_path)
    with pytest.raises(InputError, match=r"(?s)--series.*\n  2: .*oft.*\n  3: .*one"):
        read_scan(tmp_path)
    for name in (3, " 3", "bone", late[0].SeriesInstanceUID):
        assert_same_in_world(read_scan(tmp_path, name), LATE)
    with pytest.raises(InputError, match="no series '4'"):
        read_scan(tmp_path, 4)


def two_phases(numbers, late_scan=LATE, **marks):
    early = slices(EARLY)
    late = slices(late_scan, SeriesInstanceUID=early[0].SeriesInstanceUID)
    for phase, datasets in enumerate((early, late)):
        for k, dataset in enumerate(datasets):
            dataset.InstanceNumber = numbers(phase, k)
            dataset.update({keyword: values[phase] for keyword, values in marks.items()})
    return early, late


NUMBERINGS = {
    "in blocks": lambda phase, k: 100 * phase + k,
    "there and back": lambda phase, k: 50 - k if phase else k,
    "by turns": lambda phase, k: 2 * k + phase,
    "again from one": lambda phase, k: k + 1,
}
HALF_A_SLICE_UP = Scan(LATE.voxels, LATE.ijk_to_ras + np.outer((0, 0, 0.5, 0), (0, 0, 0, 1)))


@pytest.mark.parametrize(
    ("numbering", "late_scan", "marks"),
    [
        ("in blocks", LATE, {}),
        ("there and back", LATE, {}),
        ("by turns", LATE, {}),
        ("by turns", HALF_A_SLICE_UP, {"AcquisitionNumber": (1, 2)}),
        ("again from one", LATE, {"TemporalPositionIdentifier": (1, 2)}),
        ("again from one", LATE, {"AcquisitionTime": ("101500", "101530")}),
        ("again from one", HALF_A_SLICE_UP, {"AcquisitionTime": ("101500", "101530")}),
    ],
)
def test_phases_of_one_series_stay_apart(tmp_path, numbering, late_scan, marks):
    early, late = two_phases(NUMBERINGS[numbering], late_scan, **marks)
    paths = save(early + late, tmp_path)
    with pytest.raises(InputError, match=r"(?s)2\.1: .*2\.2: "):
        read_scan(tmp_path)
    assert_same_in_world(read_scan(tmp_path, "2.1"), EARLY)
    assert_same_in_world(read_scan(tmp_path, "2.2"), late_scan)
    assert_same_in_world(read_scan(paths[-1]), late_scan)


@pytest.mark.parametrize("numbering", ["in blocks", "by turns"])
def test_a_slice_missing_from_one_phase_is_not_taken_from_the_other(tmp_path, numbering):
    early, late = two_phases(NUMBERINGS[numbering])
    save(early[:5] + early[6:] + late, tmp_path)
    np.testing.assert_allclose(read_scan(tmp_path, "2.1").voxels[5], EARLY.voxels[[4, 6]].mean(axis=0), atol=0.5)


def test_phases_that_nothing_tells_apart_are_refused_until_they_are_in_two_folders(tmp_path):
    early, late = two_phases(NUMBERINGS["again from one"])
    save(early + late, tmp_path / "mixed")
    with pytest.raises(InputError, match="several phases"):
        read_scan(tmp_path / "mixed")
    save(early, tmp_path / "apart" / "a"), save(late, tmp_path / "apart" / "b")
    assert_same_in_world(read_scan(tmp_path / "apart", "2.2"), LATE)


def test_phases_of_an_enhanced_file_stay_apart(tmp_path):
    early, late = two_phases(NUMBERINGS["by turns"], TemporalPositionIndex=(1, 2))
    save([enhanced([dataset for pair in zip(early, late, strict=True) for dataset in pair])], tmp_path)
    assert_same_in_world(read_scan(tmp_path, "2.2"), LATE)


def test_slabs_that_follow_each_other_are_one_volume(tmp_path):
    datasets = slices(EARLY)
    for k, dataset in enumerate(datasets):
        dataset.AcquisitionNumber, dataset.InstanceNumber = k // 4, k % 4
        dataset.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL", *["ADD"] * (k < 4)]
    save(datasets, tmp_path)
    assert_same_in_world(read_scan(tmp_path), EARLY)


def test_odd_and_even_mr_slices_are_one_volume(tmp_path):
    datasets = slices(EARLY, Modality="MR")
    for k, dataset in enumerate(datasets):
        dataset.AcquisitionNumber, dataset.InstanceNumber = k % 2, k // 2 + 6 * (k % 2)
    save(datasets, tmp_path)
    assert_same_in_world(read_scan(tmp_path), EARLY)


def test_bolus_watching_slices_do_not_enter_the_volume(tmp_path):
    early, _ = two_phases(lambda phase, k: 10 + k)
    watched = [
        slices(blocks(seed=n), SeriesInstanceUID=early[0].SeriesInstanceUID, InstanceNumber=n)[6] for n in (3, 4)
    ]
    save(watched + early, tmp_path)
    assert_same_in_world(read_scan(tmp_path), EARLY)


def test_progress_rises_and_can_cancel(tmp_path):
    save(slices(EARLY), tmp_path)
    shares = []
    read_scan(tmp_path, progress=lambda share, stage: shares.append(share))
    assert shares == sorted(shares) and 0.9 < shares[-1] <= 1

    def cancel(share, stage):
        raise Cancelled

    with pytest.raises(Cancelled):
        read_scan(tmp_path, progress=cancel)
