"""What a run does with what it finds in its output folder."""

import shutil
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import bayesvessel as bv
from bayesvessel.cohort import cases, work
from bayesvessel.cohort.fingerprint import fingerprint
from bayesvessel.cohort.manifest import images_in
from bayesvessel.io.tables import as_text, from_text
from studies import table_of, write_study

run = partial(bv.run_cohort, workers=0, brief=True)
pytestmark = pytest.mark.usefixtures("no_pictures")


@pytest.mark.parametrize("second", ["two/manifest.csv", "one/other.csv"])
def test_another_manifest_does_not_replace_a_cohort_unasked(tmp_path, second):
    out = tmp_path / "out"
    first = run(write_study(tmp_path / "one", ["a.nrrd,left", "b.nrrd,left"]), out).table.read_bytes()
    other = write_study((tmp_path / second).parent, ["a.nrrd,left"]).rename(tmp_path / second)
    with pytest.raises(bv.InputError, match="another manifest"):
        run(other, out)
    assert (out / "results.csv").read_bytes() == first
    assert len(run(other, out, overwrite=True).rows) == 1


def test_a_manifest_may_be_renamed_grow_or_move_with_its_scans(tmp_path):
    run(write_study(tmp_path / "one", ["a.nrrd,left"]), tmp_path / "out")
    write_study(tmp_path / "one", ["a.nrrd,left", "a.nrrd,right"]).rename(tmp_path / "one" / "v2.csv")
    assert run(tmp_path / "one" / "v2.csv", tmp_path / "out").reused == 1
    assert run((tmp_path / "one").rename(tmp_path / "moved") / "v2.csv", tmp_path / "out").reused == 2


def test_a_manifest_that_is_filled_anew_leaves_the_old_table(tmp_path):
    first = run(write_study(tmp_path, ["a.nrrd,left"]), tmp_path / "out").table.read_bytes()
    run(write_study(tmp_path, ["b.nrrd,left"]), tmp_path / "out")
    assert (tmp_path / "out" / "kept-1.results.csv").read_bytes() == first


def test_a_row_that_newly_fails_shows_no_old_result_and_loses_none(tmp_path):
    study = write_study(tmp_path, ["a.nrrd,left"]), tmp_path / "out"
    folder = study[1] / run(*study).rows[0]["folder"]
    (tmp_path / "a.nrrd").rename(tmp_path / "away")
    assert run(*study).failed and not folder.exists()
    (tmp_path / "away").rename(tmp_path / "a.nrrd")
    assert run(*study).reused == 1 and (folder / "result.npz").exists()


def test_rows_of_other_code_or_weights_are_not_reused(tmp_path, monkeypatch):
    study, package = (write_study(tmp_path, ["a.nrrd,left"]), tmp_path / "out"), tmp_path / "package"
    (package / "__pycache__").mkdir(parents=True)
    monkeypatch.setattr(work, "fingerprint", now := partial(fingerprint.__wrapped__, package))
    monkeypatch.setattr("bayesvessel.cohort.run.Recipe", lambda *values: cases.Recipe(*values, code=now()))
    reused = []
    for name, text in (("a.py", "1"), ("__pycache__/a.nbi", "1"), ("weights.npz", "1"), ("weights.npz", "2")):
        (package / name).write_text(text)
        reused.append(run(*study).reused)
    assert reused == [0, 1, 0, 0]


def test_a_cohort_of_format_1_keeps_its_corrections_under_names_without_paths(tmp_path):
    out = shutil.copytree(Path(__file__).with_name("cohort-version-1"), tmp_path / "out")
    (out / "cases" / "a_left_2ac84dbb28").mkdir(parents=True)
    before = (out / "corrections" / "a_left_2ac84dbb28.npz").read_bytes()
    run(write_study(tmp_path, ["a.nrrd,left"]), out)
    cohort = bv.open_cohort(out)
    assert cohort.is_corrected(cohort.entry("a_left_2ac84dbb28"))  # as a saved scene asks for it
    assert (out / "corrections" / "scan_left_2ac84dbb28.npz").read_bytes() == before
    assert not list(out.rglob("a_left*"))


def test_results_that_are_shared_without_their_key_still_open(tmp_path):
    run(write_study(tmp_path, ["a.nrrd,left"]), tmp_path / "out")
    (tmp_path / "out" / "private-key.csv").unlink()
    cohort = bv.open_cohort(tmp_path / "out")
    assert cohort.result(cohort.entries[0]).track.length > 40
    with pytest.raises(bv.InputError, match=r"private-key\.csv"):
        cohort.read_scan(cohort.entries[0])


@pytest.mark.parametrize("path", ["-a.nrrd", "'=a", "a;+b", "a;'b", "plain"])
def test_a_path_comes_back_from_the_key_as_it_was_typed(path):
    assert from_text(as_text(path)) == path


def test_a_row_may_state_its_scans_modality(tmp_path):
    manifest = write_study(tmp_path, ["a.nrrd,left,1,0,0,,MRA"], "scan,name,r,a,s,space,modality")
    run(manifest, tmp_path / "out")
    assert "not MR" in table_of(tmp_path / "out")[0]["scan_notes"]
    assert bv.open_cohort(tmp_path / "out").entries[0].modality == "MR"


def test_a_folder_run_says_what_it_takes_and_leaves(tmp_path):
    for name, kind in (("a.jfif", "JPEG"), ("b.webp", "WEBP"), ("c.heic", "PNG"), ("Doe.Jane", "PNG")):
        Image.new("RGB", (8, 8), (0, 99, 0)).save(tmp_path / name, kind)
    manifest = images_in(tmp_path)
    assert [bv.read_scan(tmp_path / case.scan).voxels.mean() for case in manifest.cases] == pytest.approx(
        [99] * 2, abs=3
    )
    assert manifest.notes == ("Files taken: 1 .jfif, 1 .webp. Left out, as no image or volume: 1 .heic, 1 other.",)
