"""One click through Python, the command line and a cohort."""

import html
import json
from dataclasses import replace

import pytest

import bayesvessel as bv
from bayesvessel.cli.app import main
from sample_vessels import eventful_track
from studies import tube, write_study


def test_python_the_command_line_and_a_cohort_give_one_grade_and_one_list_of_cautions(tmp_path, capsys):
    manifest = write_study(tmp_path, ["a.nrrd,left"])
    blind = tube().voxels.copy()  # a stretch without contrast, which calls for a caution
    blind[-30:] = 40
    bv.write_volume(replace(tube(), voxels=blind), tmp_path / "a.nrrd")
    artery = bv.trace_artery(bv.read_scan(tmp_path / "a.nrrd"), (1, 0, 0))
    texts = [caution.text for caution in artery.cautions]
    assert texts

    with pytest.raises(SystemExit, match="0"):
        main(["track", str(tmp_path / "a.nrrd"), "--seed", "1,0,0", "--out", str(tmp_path / "one")])
    summary, printed = json.loads((tmp_path / "one/summary.json").read_text()), capsys.readouterr().out
    assert [each["text"] for each in summary["cautions"]] == texts
    assert all(text in printed for text in texts)

    (row,) = bv.run_cohort(manifest, tmp_path / "all", workers=0, brief=True).rows
    assert row["doubts"] == " ".join(texts)
    assert summary["stenosis"] == artery.stenosis.summary() == {key: row[key] for key in summary["stenosis"]}


def test_a_corrected_row_has_the_doubtful_length_of_its_files_and_the_grade_that_was_confirmed(tmp_path):
    manifest = write_study(tmp_path, ["a.nrrd,left"])
    bv.run_cohort(manifest, tmp_path / "out", workers=0, brief=True)
    cohort, phantom = bv.open_cohort(tmp_path / "out"), bv.neck_phantom(small=True)
    bv.write_volume(phantom.scan, tmp_path / "a.nrrd")
    artery = bv.measure_artery(phantom.scan, eventful_track(phantom))
    confirmed = replace(artery.stenosis, nascet_percent=12.5)
    cohort.save_correction(cohort.entries[0], phantom.scan, artery.track, stenosis=confirmed)

    (row,) = bv.run_cohort(manifest, tmp_path / "out", workers=0).rows
    folder = tmp_path / "out" / row["folder"]
    summary = json.loads((folder / "summary.json").read_text())
    report = html.unescape((folder / "report.html").read_text(encoding="utf-8"))
    assert row["nascet_percent"] == summary["stenosis"]["nascet_percent"] == 12.5
    assert row["doubtful_mm"] == summary["track"]["doubtful_mm"] == pytest.approx(10, abs=0.6)
    assert f"<td>{row['doubtful_mm']} mm" in report and f"Doubtful for {row['doubtful_mm']} mm" in report
    assert all(caution.text in report for caution in artery.cautions)
