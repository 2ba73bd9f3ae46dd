"""Position decides what is one volume, and the voxels which series has contrast."""

import numpy as np
import pytest

from bayesvessel import InputError, Scan, read_scan
from dicom_series import save, slices

STEP = 0.6
ROWS, COLUMNS = np.indices((48, 48))


def neck(z, blood=400, vein=50, moved=0, seed=0):
    """A slice with a slanting artery, a vein and a bone."""
    values = 50 + np.random.default_rng([seed, round(100 * z)]).normal(0, 8, ROWS.shape)
    for column, row, radius, value in ((12 + 0.3 * z, 12, 5, blood), (34, 12, 6, vein), (24, 34 - 0.2 * z, 8, 900)):
        values += (value - 50) * np.clip(radius - np.hypot(COLUMNS - column - moved, ROWS - row), 0, 1)
    return values.round()


def table_pass(heights, number=2, attributes=None, **state):
    datasets = slices(Scan([neck(z, **state) for z in heights], np.diag([-0.5, -0.5, STEP, 1])), number)
    for dataset, z in zip(datasets, heights, strict=True):
        dataset.ImagePositionPatient, dataset.SeriesInstanceUID = [0, 0, round(float(z), 3)], f"2.25.{number}"
        dataset.update(attributes or {})
    return datasets


def numbered(passes, numbering):
    datasets = [dataset for one in passes for dataset in one]
    by_position = sorted(datasets, key=lambda dataset: dataset.ImagePositionPatient[2])
    for n, dataset in enumerate(by_position if numbering == "by position" else datasets):
        dataset.InstanceNumber = dataset.InstanceNumber if numbering == "again from one" else n
    for n, one in enumerate(passes):
        for dataset in one:
            dataset.AcquisitionNumber = n if numbering == "acquisitions" else 1
    return datasets


NUMBERINGS = ["acquisitions", "in blocks", "again from one", "by position"]


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("offset", [0.1, 0.3, 0.5])
def test_passes_that_overlap_out_of_step_are_not_shuffled(tmp_path, numbering, offset):
    lower, upper = STEP * np.arange(40), STEP * np.arange(30, 60) + offset
    save(numbered([table_pass(lower), table_pass(upper, moved=4)], numbering), tmp_path)
    scan = read_scan(tmp_path)
    found = scan.to_ras(np.outer(scan.acquired, (0, 0, 1)))[:, 2]
    np.testing.assert_allclose(found, [*lower, *upper[upper > lower[-1] + 0.24]], atol=0.101)
    assert np.abs(scan.voxels[35] - neck(scan.to_ras((0, 0, 35))[2])).mean() < 12  # the other pass differs by 60
    assert "Passes of the table overlap" in scan.notes[0]


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("change", [{"moved": 4}, {"blood": 150}])
@pytest.mark.parametrize("offset", [0.1, 0.3])
def test_two_passes_over_the_same_stretch_are_never_one_volume(tmp_path, numbering, change, offset):
    heights = STEP * np.arange(20)
    later = {"AcquisitionTime": "1015"} if (numbering, offset) == ("by position", 0.3) else {}  # else no header differs
    save(numbered([table_pass(heights), table_pass(heights + offset, 2, later, **change)], numbering), tmp_path)
    with pytest.raises(InputError, match=r"2\.2: |several phases"):
        read_scan(tmp_path)


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("turns", [2, 3])
def test_numbering_alone_does_not_split_a_volume(tmp_path, numbering, turns):
    heights = STEP * np.arange(36)
    save(numbered([table_pass(heights[n::turns]) for n in range(turns)], numbering), tmp_path)
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, [neck(z) for z in heights])


def test_a_stretch_of_thinner_slices_is_kept(tmp_path):
    heights = STEP * np.array([*range(0, 20, 2), *range(20, 40), *range(40, 60, 2)])
    save(table_pass(heights), tmp_path)
    scan = read_scan(tmp_path)
    np.testing.assert_allclose(scan.acquired, heights / STEP)
    assert scan.slice_thickness == STEP


@pytest.mark.parametrize("agents", [("", ""), ("Iohexol", "Iohexol"), ("Iohexol", "")])
@pytest.mark.parametrize("moved", [0, 2])
def test_the_series_with_contrast_is_taken_whatever_the_headers_say(tmp_path, agents, moved):
    heights = STEP * np.arange(12)
    plain = table_pass(heights, 2, {"SeriesDescription": "CTA", "ContrastBolusAgent": agents[0]}, blood=45, moved=moved)
    save(plain + table_pass(heights + 0.2, 3, {"SeriesDescription": "Neck", "ContrastBolusAgent": agents[1]}), tmp_path)
    assert read_scan(tmp_path).notes[0].startswith("Series 3 ")


def test_filled_veins_do_not_outweigh_the_arterial_phase(tmp_path):
    heights = STEP * np.arange(12)
    venous = table_pass(heights, 3, {"SeriesDescription": "Neck"}, blood=170, vein=250, seed=1)
    save(table_pass(heights, 2, {"SeriesDescription": "CTA"}) + venous, tmp_path)
    assert read_scan(tmp_path).notes[0].startswith("Series 2 ")


def test_a_name_and_an_agent_that_point_to_different_series_settle_nothing(tmp_path):
    heights = STEP * np.arange(6)
    named, with_agent = {"SeriesDescription": "Carotid"}, {"ContrastBolusAgent": "Iohexol"}
    save(table_pass(heights, 2, named) + table_pass(heights, 3, with_agent), tmp_path)
    with pytest.raises(InputError, match="No series is clearly"):
        read_scan(tmp_path)
