import shutil

import numpy as np
import pytest

from bayesvessel import head_neck_phantom
from bayesvessel.cohort.run import run_cohort
from bayesvessel.cohort.saved import open_cohort
from bayesvessel.errors import InputError
from bayesvessel.io.volumes import write_volume
from slicer_standin import cases
from slicer_standin.cases import phantom


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    """One row that was traced, and one of another scan whose seed is outside it."""
    folder = tmp_path_factory.mktemp("study")
    for name in ("a.nrrd", "b.nrrd"):
        write_volume(phantom().scan, folder / name)
    seed = ",".join(map(str, phantom().click))
    (folder / "manifest.csv").write_text(f"scan,name,r,a,s\na.nrrd,Left ICA,{seed}\nb.nrrd,Missed,900,0,0\n")
    run_cohort(folder / "manifest.csv", folder / "out", workers=0)
    return folder


@pytest.fixture
def study(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "étude 血管")


def test_corrections_saved_in_the_panel_reach_the_table(app, study):
    panel = app.widget.panel
    app.chosen_path = study / "out"
    panel.cohort.browse.click()
    app.settle()
    assert "outside" in panel.cohort.remark.text and not panel.logic.vessels  # the failed row comes first
    panel.logic.review.scan_views.centre_on(phantom().click, width=60)
    panel.trace.trace.click()
    app.views["Red"].click(phantom().click)
    app.settle()
    app.answer = False
    panel.cohort.next.click()
    assert "not saved" in app.questions.pop() and not panel.logic.busy
    panel.cohort.save.click()
    app.settle()
    lengths = {"Missed": panel.logic.vessels[0].track.length}

    panel.cohort.next.click()
    app.settle()
    (vessel,) = panel.logic.vessels
    assert vessel.name == "Left ICA" and not app.questions
    assert panel.trace.volume.currentNode() is vessel.volume and len(panel.logic.cohorts._cohort_scans()) == 1
    panel.logic.trim(vessel, 10)
    vessel.move_markers(reference_mm=5)
    panel.cohort.save.click()
    app.settle()
    assert panel.actions.status.text.startswith("Saved")

    rows = {row["name"]: row for row in run_cohort(study / "manifest.csv", study / "out", workers=0).rows}
    for name, length in (lengths | {"Left ICA": vessel.track.length}).items():
        assert rows[name]["corrected"] and rows[name]["length_mm"] == pytest.approx(length, abs=0.2)
    assert rows["Left ICA"]["nascet_percent"] == pytest.approx(vessel.stenosis.nascet_percent, abs=0.1)


def test_scans_that_have_moved_are_asked_for(app, study):
    panel, cohort = app.widget.panel, open_cohort(study / "out")
    (study / "elsewhere").mkdir()
    (study / "a.nrrd").rename(study / "elsewhere" / "a.nrrd")
    app.chosen_path = study / "elsewhere"
    (folder,) = (study / "out").rglob(cohort.entries[1].key)
    panel.cohort.path.text = f' "{folder}" '
    panel.cohort.path._real.returnPressed.emit()
    app.settle()
    np.testing.assert_array_equal(panel.logic.vessels[0].track.points, cohort.result(cohort.entries[1]).track.points)


def test_a_correction_is_never_saved_in_other_coordinates_or_to_another_scan(logic, new_logic, study):
    cohort = open_cohort(study / "out")
    missed, traced = cohort.entries
    volume, vessel, _ = logic.open_case(cohort, traced)
    with pytest.raises(InputError, match="another scan"):
        logic.save_correction(vessel, cohort, missed)
    assert logic.scene.WriteToMRB(str(study / "scene.mrb"))
    volume.SetAndObserveTransformNodeID(cases.linear_transform(logic.scene).GetID())
    volume.HardenTransform()
    with pytest.raises(InputError, match="has been moved"):
        logic.save_correction(vessel)
    assert not cohort.is_corrected(traced) and not cohort.is_corrected(missed)
    again = new_logic()
    assert again.scene.ReadFromMRB(str(study / "scene.mrb"))
    again.save_correction(again.vessels[0])
    assert cohort.is_corrected(traced)


def test_a_case_without_a_seed_opens_whole_and_is_accepted_with_its_corrections(app, tmp_path):
    write_volume(head_neck_phantom().scan, tmp_path / "neck.nrrd")
    (tmp_path / "manifest.csv").write_text("scan\nneck.nrrd\n")
    before = [row["name"] for row in run_cohort(tmp_path / "manifest.csv", tmp_path / "out", workers=0).rows]
    panel, cohort = app.widget.panel, open_cohort(tmp_path / "out")
    panel.cohort.open(str(cohort.folder))
    app.settle()
    worst, *_, last = panel.arteries.records
    assert sorted(record.name for record in panel.arteries.records) == sorted(before) and len(before) > 5
    assert panel.logic.review.subject is worst and not panel.logic.cohorts.unsaved_on(worst.volume)
    panel.logic.reject(last)
    worst.move_markers(reference_mm=60)
    assert set(panel.logic.cohorts.unsaved_on(worst.volume)) == {worst, last}
    panel.cohort.save.click()
    app.settle()
    assert not panel.logic.cohorts.unsaved_on(worst.volume)

    rows = {row["name"]: row for row in run_cohort(tmp_path / "manifest.csv", tmp_path / "out", workers=0).rows}
    assert rows[worst.name]["corrected"] and rows[worst.name]["percent"] == pytest.approx(
        worst.stenosis.percent, abs=0.1
    )
    rejected = last.name
    panel.logic.cohorts.remove_scan(worst.volume)
    volume = panel.logic.open_case(cohort, cohort.entries[0]).volume
    assert (
        panel.logic.arteries_of(volume).rejected == (rejected,) and len(panel.logic.listed(volume)) == len(before) - 1
    )
