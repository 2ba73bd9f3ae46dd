"""What a run writes, what a second one redoes, and how corrections come in. All in this process."""

import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from filelock import FileLock
from PIL import Image

import bayesvessel as bv
from bayesvessel import outputs
from bayesvessel.cli import main
from bayesvessel.cohort import work
from bayesvessel.cohort.run import run_cohort
from bayesvessel.cohort.saved import ScanNotFound, open_cohort
from bayesvessel.cohort.table import columns_of
from bayesvessel.io.safe_output import output_folder
from dicom_series import blocks, save, slices
from studies import finished, table_of, tube, write_study

run = partial(run_cohort, workers=0, brief=True)


@pytest.fixture
def study(tmp_path, no_pictures):
    return write_study(tmp_path / "study", ["a.nrrd,left", "b.nrrd,left", "a.nrrd,right"]), tmp_path / "study" / "out"


def redone(manifest, out, *settings, **options):
    before = finished(out)
    run(manifest, out, *settings, **options)
    names = {entry.key: f"{Path(entry.scan).stem}_{entry.name}" for entry in open_cohort(out).entries}
    return sorted(names[key] for key, time in finished(out).items() if before.get(key) != time)


def test_the_command_grades_a_phantom_and_exits_by_whether_rows_failed(tmp_path, capsys):
    phantom = bv.neck_phantom(stenosis_percent=60, small=True)
    bv.write_volume(phantom.scan, tmp_path / "neck.nrrd")
    good = "neck.nrrd,=1+1;@A1," + ",".join(map(str, phantom.click))

    def exit_code(*rows):
        with pytest.raises(SystemExit) as ending:
            main(["batch", str(write_study(tmp_path, rows)), "--out", str(tmp_path / "out"), "--workers", "0"])
        return ending.value.code

    assert exit_code(good, "neck.nrrd,bad,1,2,x") == 2
    assert not (tmp_path / "out").exists()
    assert exit_code(good) == 0
    assert exit_code(good, "neck.nrrd,far,0,0,5000", "gone.nii,left") == 1
    printed = capsys.readouterr()
    assert "1 of 3 done, 2 failed, 1 up to date" in printed.out
    assert printed.err.index("Row 4 failed") < printed.err.index("Row 3 failed")  # it is known before any work
    graded, far, gone = table_of(tmp_path / "out")
    assert (graded["status"], graded["name"], graded["end_reason"]) == ("ok", "'=1+1;'@A1", "left the scan")
    assert float(graded["nascet_percent"]) == pytest.approx(phantom.nascet_percent, abs=8)
    assert float(graded["length_mm"]) == pytest.approx(phantom.truth.length, rel=0.1)
    assert {"report.html", "overview.png", "lumen.stl"} <= {
        f.name for f in (tmp_path / "out" / graded["folder"]).iterdir()
    }
    assert (far["status"], "outside the scan" in far["error"]) == ("failed", True)
    assert gone["error"] == "There is no such file or folder."
    assert list(graded) == [column for column in columns_of("track") if column not in ("scan", "series")]


def test_a_scan_is_read_once_for_its_rows_which_keep_their_order(study, monkeypatch):
    read = []
    monkeypatch.setattr(
        work, "read_scan", lambda path, series, **_: read.append(path.name) or bv.read_scan(path, series)
    )
    rows = run(*study).rows
    assert read == ["a.nrrd", "b.nrrd"]
    assert [row["reference_diameter_mm"] for row in rows] == pytest.approx([4, 4.4, 4], abs=0.19)


def test_only_what_is_missing_or_changed_is_redone(study):
    manifest, out = study
    assert redone(*study) == ["a_left", "a_right", "b_left"]
    first = (out / "results.csv").read_bytes()
    assert redone(*study) == []
    (out / table_of(out)[2]["folder"] / "result.npz").unlink()
    (out / table_of(out)[1]["folder"] / ".case.json").write_text('{"cut sho')
    assert redone(*study) == ["a_right", "b_left"]
    assert (out / "results.csv").read_bytes() == first
    write_study(manifest.parent, ["b.nrrd,left", "a.nrrd,right,1,0,5", "a.nrrd,left", "a.nrrd,new"])
    assert redone(*study) == ["a_new", "a_right"]
    bv.write_volume(tube(3), manifest.parent / "b.nrrd")
    assert redone(*study) == ["b_left"]
    assert len(redone(*study, bv.TrackSettings(max_length_mm=10))) == 4
    assert all(float(row["length_mm"]) < 25 for row in table_of(out))


@pytest.mark.parametrize("scan", ["t.mhd", "t.nhdr", "t.hdr", "dicom", "dicom/0.dcm"])
def test_a_change_in_any_file_of_a_scan_counts(tmp_path, no_pictures, scan):
    def write(number):
        whole = bv.Scan(tube(number).voxels[:, :20, :20].astype(np.int16), tube(number).ijk_to_ras)
        if scan.startswith("dicom"):
            return save(slices(whole), tmp_path / "dicom")
        bv.write_volume(whole, tmp_path / "t.nrrd")
        sitk.WriteImage(sitk.ReadImage(tmp_path / "t.nrrd"), tmp_path / scan)

    write(0)
    manifest = write_study(tmp_path, [f"{scan},left"])
    assert len(redone(manifest, tmp_path / "out")) == 1
    assert redone(manifest, tmp_path / "out") == []
    data = tmp_path / ("dicom/7.dcm" if scan.startswith("dicom") else "t.img" if scan == "t.hdr" else "t.raw")
    data.write_bytes(data.read_bytes()[:-2] + b"\1\0")
    assert len(redone(manifest, tmp_path / "out")) == 1


def test_full_outputs_serve_a_brief_run_but_not_the_reverse(tmp_path, no_pictures, monkeypatch):
    monkeypatch.setattr(outputs, "_write_pictures", lambda *arguments: None)
    study = write_study(tmp_path, ["a.nrrd,left"]), tmp_path / "out"
    assert [len(redone(*study, brief=brief)) for brief in (True, False, True)] == [1, 1, 0]
    shutil.rmtree(tmp_path / "out" / "cases")
    assert len(redone(*study)) == 1


def test_a_cancelled_run_leaves_a_table_of_what_it_has(study):
    def cancel(share, stage):
        if share:
            raise bv.Cancelled

    with pytest.raises(bv.Cancelled):
        run(*study, progress=cancel)
    assert [row["status"] for row in table_of(study[1])] == ["ok", "waiting", "waiting"]
    assert run(*study).reused == 1


def test_the_user_s_files_and_edits_stay(study):
    _, out = study
    out.mkdir()
    (out / "results.csv").write_text("mine")
    run(*study)
    (out / "results.csv").write_text("my notes")
    run(*study)
    assert sorted(path.read_text() for path in out.glob("kept-*")) == ["mine", "my notes"]
    assert len(table_of(out)) == 3


def test_a_folder_that_is_in_use_is_refused(study, tmp_path):
    manifest, out = study
    with output_folder(tmp_path / "single") as staging:
        (staging / "result.npz").write_text("of the track command")
    with pytest.raises(bv.InputError, match="holds an earlier result"):
        run(manifest, tmp_path / "single")
    (out / "cases").mkdir(parents=True)
    with FileLock(out / "cases" / ".lock"), pytest.raises(bv.InputError, match="Another run"):
        run(*study)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workers": -1}, "workers must be"),
        ({"scheduler": "anywhere"}, "not both"),
        ({"timeout_minutes": float("nan")}, "timeout"),
        ({"settings": bv.ForestSettings()}, "takes TrackSettings"),
    ],
)
def test_bad_options_are_refused_before_any_work(study, options, cause):
    with pytest.raises(bv.InputError, match=cause):
        run(*study, **options)
    assert not study[1].exists()


def test_a_correction_reaches_the_table_and_outlasts_new_seeds_and_settings(study):
    manifest, out = study
    automatic = run(*study).rows
    cohort = open_cohort(out / "results.csv")
    entry = cohort.entry_at(out / automatic[1]["folder"] / "result.npz")
    scan, track = cohort.read_scan(entry), cohort.result(entry).track
    assert (entry.row, cohort.result(entry).geometry.matches(scan)) == (3, True)
    cohort.save_correction(entry, scan, track.trimmed(0, 20))
    path = cohort.save_correction(entry, scan, track.trimmed(5, 45), (10.0, 30.0))
    saved = path.read_bytes()
    assert redone(*study) == ["b_left"]

    write_study(manifest.parent, ["b.nrrd,left,1,0,9", "a.nrrd,left"])
    corrected, other = run(*study, bv.TrackSettings(max_length_mm=10)).rows
    assert (corrected["corrected"], other["corrected"], corrected["end_reason"]) == (True, False, "set by the user")
    figures = [corrected[name] for name in ("length_mm", "narrowest_at_mm", "reference_at_mm")]
    assert figures == pytest.approx([40, 10, 30], abs=1)
    assert path.read_bytes() == saved

    cohort.withdraw_correction(entry)
    assert run(*study).rows[0]["length_mm"] == pytest.approx(automatic[1]["length_mm"], abs=2)
    earlier = [bv.load_result(file).track.length for file in sorted(out.glob("corrections/earlier/*"))]
    assert earlier == pytest.approx([20, 40], abs=1)


def test_a_failed_row_can_be_traced_by_hand_but_not_for_another_scan(tmp_path, no_pictures):
    manifest, out = write_study(tmp_path, ["a.nrrd,left,0,0,900"]), tmp_path / "out"
    run(manifest, out)
    cohort = open_cohort(out)
    (entry,) = cohort.entries
    assert cohort.result(entry) is None
    path = cohort.save_correction(entry, tube(), bv.track(tube(), (1, 0, 0)))
    assert not run(manifest, out).failed

    bv.write_volume(replace(tube(), voxels=np.roll(tube().voxels, 3, axis=2)), tmp_path / "a.nrrd")
    assert "made on another scan" in run(manifest, out).rows[0]["error"]
    said = []
    run(write_study(tmp_path, ["a.nrrd,renamed"]), out, report=said.append)
    assert path.exists()
    assert path.match(said[0].split()[-1].rstrip("."))


def test_a_study_that_has_moved_still_opens_and_resumes(study, tmp_path):
    run(*study)
    moved = shutil.move(study[0].parent, tmp_path / "moved")
    assert run(moved / "manifest.csv", moved / "out").reused == 3
    cohort = open_cohort(shutil.move(moved / "out", tmp_path / "alone"))
    entry = next(entry for entry in cohort.entries if entry.scan == "a.nrrd")
    with pytest.raises(ScanNotFound):
        cohort.read_scan(entry)
    for scan in ("a.nrrd", "/cluster/study/a.nrrd"):
        np.testing.assert_array_equal(cohort.read_scan(replace(entry, scan=scan), moved).voxels, tube().voxels)


def test_the_stored_sample_opens_without_numba():
    script = """
import sys
from bayesvessel.cohort import corrections, saved
cohort = saved.open_cohort(sys.argv[1])
print(cohort.entries[0].label, round(cohort.result(cohort.entries[0]).track.length), "numba" in sys.modules)
"""
    sample = Path(__file__).with_name("cohort-version-1")
    assert (
        subprocess.check_output([sys.executable, "-c", script, sample], text=True) == "Row 2: a.nrrd, left 20 False\n"
    )


def test_only_the_private_key_names_the_patient(tmp_path, no_pictures):
    folder = tmp_path / "study"
    for number in (2, 3):
        save(slices(blocks(), number, SeriesDescription='Doe\'s "neck", A'), folder / "two", prefix=str(number))
    cut = save(slices(blocks(), PatientName="Doe^Jane"), folder / "cut" / "Doe is here", prefix="Doe ")[3]
    cut.write_bytes(cut.read_bytes()[:-50])
    with zipfile.ZipFile(folder / "cut.zip", "w") as archive:
        for file in cut.parent.iterdir():
            archive.write(file, f"Doe/{file.name}")
    (folder / "head.nhdr").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 2 2 2\nencoding: raw\nendian: little\ndata file: Doe.raw\n"
    )
    save(slices(tube(), PatientName="Doe^Jane", SeriesDescription="Doe"), folder / "good", prefix="Doe")
    said = []
    folder.rename(folder.with_name("Doe")), folder.mkdir(), folder.with_name("Doe").rename(folder / "Doe")
    manifest = write_study(folder, [f"Doe/{scan},left" for scan in ("two", "cut", "cut.zip", "head.nhdr", "good")])
    rows = run(manifest, folder / "out", report=said.append).rows
    assert [row["status"] for row in rows] == ["failed"] * 4 + ["ok"]
    assert len(said) == 4 and "Doe" not in "".join(said)
    key = folder / "out" / "private-key.csv"
    assert "Doe/good" in key.read_text() and "Doe is here" in key.read_text()
    assert "column 'series': 2: CT, 12 slices" in rows[0]["error"]
    assert rows[1]["error"].startswith("A slice is cut short")
    for file in set((folder / "out").rglob("*[!z]")) - {key}:
        text = str(file.relative_to(folder)) + (file.read_text("utf-8") if file.is_file() else "")
        assert not any(word in text.lower() for word in ("doe/", "doe-", "doe^", "doe ", "doe'", tmp_path.name)), file
    run(manifest, folder / "out", report=said.append, show_paths=True)
    assert table_of(folder / "out")[4]["scan"] == "Doe/good" and "Doe" in said[-1]


def test_a_folder_of_images_gives_a_forest_each(tmp_path):
    image = np.random.default_rng(0).normal(60, 3, (96, 96))
    image += 120 * np.exp(-(((np.arange(96) - 40) / 2.5) ** 2))
    Image.fromarray(image.astype(np.uint8)).save(tmp_path / "line.png")
    (tmp_path / "broken.png").write_text("no image")
    options = {"settings": bv.ForestSettings(chains=2, sweeps=10), "workers": 0}
    broken, line = run_cohort(tmp_path, tmp_path / "out", **options).rows
    assert (broken["status"], line["status"], tuple(line)) == ("failed", "ok", columns_of("forest"))
    alone = bv.infer_forest(bv.read_scan(tmp_path / "line.png"), settings=options["settings"])
    assert 60 < line["length_mm"] == pytest.approx(alone.summary()["length_mm"], abs=1e-3)
    assert f"{line['folder']}/overlay.png" in (tmp_path / "out" / "review.html").read_text("utf-8")
    assert run_cohort(tmp_path, tmp_path / "out", **options).reused == 1
    cohort = open_cohort(tmp_path / "out")
    assert np.abs(cohort.forest(cohort.entries[1]).points[:, 0] + 40).max() < 2

    Image.fromarray(np.uint8(255 * (np.indices((96, 96))[0] < 48))).save(tmp_path / "half.png")
    (tmp_path / "m.csv").write_text("scan,mask\nline.png,half.png")
    (half,) = run_cohort(tmp_path / "m.csv", tmp_path / "masked", forest=True, **options).rows
    assert 20 < half["length_mm"] < 52
