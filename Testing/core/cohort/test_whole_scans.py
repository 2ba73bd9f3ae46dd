"""Rows without a seed. Most get the phantom's true arteries, so that they do not hang on the tracker."""

import csv
from dataclasses import replace

import pytest

import bayesvessel as bv
from bayesvessel.cohort import work
from studies import table_of, write_study
from true_arteries import LEFT, RIGHT, only, patient, unfilled


@pytest.fixture
def study(tmp_path, monkeypatch):
    phantom, arteries = patient()
    found = unfilled(only(arteries, "carotid"), RIGHT)
    monkeypatch.setattr(work, "find_arteries", lambda *arguments: found)
    bv.write_volume(phantom.scan.crop_around(phantom.narrowest[LEFT], 45), tmp_path / "Doe.nrrd")
    return tmp_path, found


def test_a_row_without_a_seed_gives_a_row_for_each_artery_and_takes_corrections(study):
    folder, found = study
    manifest, out = write_study(folder, ["Doe.nrrd,,,,", "tube.nrrd,tube"]), folder / "out"
    run = bv.run_cohort(manifest, out, workers=0)
    rows = {row["name"]: row for row in run.rows}
    assert list(rows) == [*found, "tube"] and not run.failed
    assert (round(rows[LEFT]["nascet_percent"]), rows[RIGHT]["finding"]) == (75, "occlusion")
    with (out / "segments.csv").open(encoding="utf-8-sig") as file:
        parts = {row["segment"]: float(row["length_mm"]) for row in csv.DictReader(file) if row["name"] == LEFT}
    assert list(parts) == ["bulb", "neck", "petrous", "cavernous", "supraclinoid"]
    assert sum(parts.values()) == pytest.approx(found[LEFT].track.length, abs=0.1)
    report = (out / rows[LEFT]["folder"] / "report.html").read_text(encoding="utf-8")
    assert rows[LEFT]["folder"].removeprefix("cases/") in report and "Doe." not in report
    assert bv.run_cohort(manifest, out, workers=0).reused == len(rows)

    cohort = bv.open_cohort(out)
    (entry,) = (one for one in cohort.entries if one.is_whole)
    scan, fewer = cohort.read_scan(entry), bv.edits.reject(cohort.arteries(entry), "left external carotid")
    cohort.save_arteries(entry, scan, fewer)
    assert bv.run_cohort(manifest, out, workers=0).reused == 1
    assert [row["name"] for row in table_of(out)] == [*fewer, "tube"]
    cohort.save_arteries(entry, replace(scan, voxels=scan.voxels[::-1]), fewer)
    assert "another scan" in bv.run_cohort(manifest, out, workers=0).failed[0]["error"]


def test_a_folder_of_scans_needs_no_manifest_and_its_own_results_are_no_scan(study):
    folder, found = study
    (folder / "empty series").mkdir()
    for reused in (0, len(found)):
        run = bv.run_cohort(folder, folder / "out", arteries=True, brief=True, workers=0)
        assert ([row["name"] for row in run.rows], run.reused) == ([*found, "all arteries"], reused)
    assert [row["scan"] for row in run.failed] == ["empty series"]


def test_a_dask_cluster_finds_the_arteries_as_one_process_does(tmp_path):
    distributed = pytest.importorskip("distributed")
    phantom = patient()[0]
    bv.write_volume(phantom.scan.crop_around(phantom.narrowest[LEFT], 60), tmp_path / "Doe.nrrd")
    manifest = write_study(tmp_path, ["Doe.nrrd,,,,"])
    alone = bv.run_cohort(manifest, tmp_path / "alone", workers=0, brief=True)
    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **where) as cluster:
        shared = bv.run_cohort(manifest, tmp_path / "shared", scheduler=cluster, brief=True)
    assert LEFT in [row["name"] for row in shared.rows] and shared.table.read_bytes() == alone.table.read_bytes()
