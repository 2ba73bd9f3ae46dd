"""Find arteries, its list and its corrections. What is found is compared with the core's own result."""

from functools import cache

import numpy as np
import pytest
import slicer
from PyQt5.QtCore import Qt

import bayesvessel as bv
from BayesianVesselTrackingLib.nodes.geometry import control_points
from BayesianVesselTrackingLib.nodes.volumes import add_scan
from BayesianVesselTrackingLib.views import layout
from BayesianVesselTrackingLib.worker import tasks
from bayesvessel.measures.grading import unfilled
from slicer_standin.cases import contents, phantom
from slicer_standin.processes import finish

LEFT, RIGHT, COMMON = "left internal carotid", "right internal carotid", "right common carotid"


@cache
def neck():
    return bv.head_neck_phantom(lesions={LEFT: 70, "left vertebral": 60}, occlusions=[RIGHT])


@cache
def true_arteries():
    """Measured along the true lines, so that these tests do not rest on the search."""
    names = (COMMON, LEFT, "left vertebral", "basilar")
    measured = [bv.measure_artery(neck().scan, neck().truth[name], name) for name in names]
    return bv.Arteries([*measured, bv.Artery(RIGHT, None, unfilled(RIGHT))])


def fill(logic, volume=None):
    volume = volume or add_scan(logic.scene, neck().scan, "Neck")
    drawn = finish(logic.worker.call(tasks.draw_all, finish(logic.scans.share(volume)), true_arteries()))
    return {record.name: record for record in logic.cohorts.findings.add_all(volume, drawn)}


@pytest.fixture
def records(app):
    records = fill(app.widget.panel.logic)
    app.widget.panel.actions.show_review()
    app.settle()
    return records


def rows(panel):
    return [panel.arteries.list.item(row).text() for row in range(panel.arteries.list.count)]


def choose(panel, name):
    panel.arteries.list.currentRow = [row.partition(":")[0] for row in rows(panel)].index(name)


def test_the_button_lists_the_cores_own_arteries_with_the_worst_under_review(app):
    panel = app.widget.panel
    panel.trace.demo.click()
    app.settle()
    panel.trace.find.click()
    app.settle()
    expected = bv.find_arteries(bv.head_neck_phantom().scan)
    found = panel.logic.arteries_of(panel.trace.volume.currentNode())
    assert set(found) == set(expected) and len(expected) > 5
    for name, artery in expected.items():
        assert found[name].stenosis.summary() == artery.stenosis.summary()
        if artery.track is not None:
            np.testing.assert_allclose(found[name].track.points, artery.track.points, atol=1e-6)
    severities = [expected[row.partition(":")[0]].stenosis.severity for row in rows(panel)]
    assert severities == [artery.stenosis.severity for artery in expected.worst_first()]
    assert panel.logic.review.subject is panel.arteries.records[0] and panel.arteries.list.currentRow == 0
    assert app.layout.GetViewArrangement() == layout.LAYOUT_ID


def test_a_scan_without_arteries_says_so_and_changes_nothing(logic):
    volume = add_scan(logic.scene, bv.Scan(np.zeros((40, 40, 40), np.int16), np.eye(4), "CT"), "Empty")
    before = contents(logic.scene)
    with pytest.raises(bv.InputError):
        logic.find_arteries(volume)
    assert contents(logic.scene) == before


def test_choosing_an_artery_opens_it_at_its_lesion_and_the_tree_marks_them(app, records):
    panel, review = app.widget.panel, app.widget.logic.review
    assert rows(panel)[0] == f"{RIGHT}: occlusion" and panel.arteries.grade.text.startswith("Occlusion")
    assert np.linalg.norm(review.point - neck().truth[COMMON].points[-1]) < 1 and not panel.correct.box.enabled
    choose(panel, LEFT)
    assert np.linalg.norm(review.point - neck().narrowest[LEFT]) < 4
    assert panel.arteries.grade.text == true_arteries()[LEFT].stenosis.headline
    assert [one.name for one in panel.logic.vessels if one.curve.GetDisplayVisibility()] == [LEFT]
    assert all(one.surface.GetDisplayVisibility() for one in panel.logic.vessels)
    marks = control_points(panel.logic.lesion_marks.node)
    for point in (*neck().narrowest.values(), neck().truth[COMMON].points[-1]):
        assert np.linalg.norm(marks - point, axis=1).min() < 4


def test_the_keys_step_through_every_lesion_and_unassessable_stretch_and_back(app, records):
    panel, review = app.widget.panel, app.widget.logic.review
    seen = [(review.subject.name, review.position)]
    app.press(Qt.Key_N)
    count = int(panel.actions.status.text.split()[2].strip(":"))
    for _ in range(count - 1):
        seen.append((review.subject.name, review.position))
        app.press(Qt.Key_N)
    assert len(set(seen)) == count and review.subject.name == seen[0][0]
    for name, artery in true_arteries().items():
        grade = artery.stenosis
        for start, stop in (*grade.not_assessable, *((lesion.start, lesion.stop) for lesion in grade.lesions)):
            assert any(each == name and start - 2 <= at <= stop + 2 for each, at in seen)
    app.press(Qt.Key_N, Qt.ShiftModifier)
    assert (review.subject.name, review.position) == seen[-1]
    app.widget.exit()
    app.press(Qt.Key_N)
    assert (review.subject.name, review.position) == seen[-1]


@pytest.mark.parametrize("name", [LEFT, RIGHT])
def test_rejecting_is_undone_and_redone(app, records, name):
    panel, record = app.widget.panel, records[name]
    choose(panel, name)
    marks = panel.logic.lesion_marks.node.GetNumberOfControlPoints()
    panel.arteries.reject.click()
    for keys, rejected in ((None, True), (Qt.Key_Z, False), (Qt.Key_Y, True)):
        if keys:
            app.press(keys, Qt.ControlModifier)
        app.settle()
        arteries = panel.logic.arteries_of(record.volume)
        assert (name not in arteries) == (arteries.rejected == (name,)) == rejected
        assert (rows(panel)[-1] == f"{name}: rejected") == rejected
        assert (panel.logic.lesion_marks.node.GetNumberOfControlPoints() < marks) == rejected
        assert name == RIGHT or bool(record.surface.GetDisplayVisibility()) != rejected


def test_renaming_grades_it_as_the_core_does_and_is_undone(app, records):
    panel, record, new = app.widget.panel, records[LEFT], "left external carotid"
    choose(panel, LEFT)
    for name in ("basilar", new):
        panel.vessel.artery._real.activated.emit(panel.vessel.artery.findText(name))
        app.settle()
        assert ("already" in panel.actions.status.text) == (record.name == LEFT) == (name == "basilar")
    assert record.stenosis.summary() == bv.edits.rename(true_arteries(), LEFT, new)[new].stenosis.summary()
    assert any(row.startswith(new) for row in rows(panel))
    panel.logic.undo(record)
    assert record.name == LEFT and record.stenosis.summary() == true_arteries()[LEFT].stenosis.summary()
    panel.logic.redo(record)
    assert record.name == new and record.stenosis.nascet_percent is None


def test_a_traced_vessels_label_changes_no_grade_and_outlives_the_undo_of_a_trim(logic, vessel):
    grade = vessel.stenosis.summary()
    logic.rename(vessel, "Mine")
    assert vessel.stenosis.summary() == grade
    logic.trim(vessel, 5)
    vessel.name = "From the Data module"
    logic.undo(vessel)
    assert vessel.name == "From the Data module"


def test_a_dragged_caliper_sets_the_diameter_and_is_undone(app, panel):
    (vessel,) = panel.logic.vessels
    before = vessel.stenosis
    end, other = before.narrowest.caliper
    outward = (end - other) / np.linalg.norm(end - other)
    app.views[layout.NARROWEST].drag(end, end + 0.4 * outward, end + 0.8 * outward)
    app.settle()
    assert vessel.stenosis.narrowest.least_diameter == pytest.approx(before.narrowest.least_diameter + 0.8, abs=0.12)
    assert vessel.stenosis.percent < before.percent - 8 and "edited" in panel.arteries.grade.text
    panel.arteries.undo.click()
    app.settle()
    assert vessel.stenosis.summary() == before.summary()


def test_a_dragged_contour_changes_that_side_of_that_section_only(app, panel):
    (vessel,) = panel.logic.vessels
    lumen, view = vessel.stenosis.lumen, app.views[layout.SECTION]
    panel.review.position.value = 12.0
    before = lumen.section(12.0)
    handle, outward = before.contour[0], before.axes[0]
    view.click(handle)
    assert not panel.logic.busy
    view.drag(handle, handle - 0.5 * outward, handle - 1.5 * outward)
    app.settle()
    after = vessel.stenosis.lumen.section(12.0)
    reach = [(section.contour - before.centre) @ outward for section in (before, after)]
    assert reach[1].max() < reach[0].max() - 0.5 and reach[1].min() == pytest.approx(reach[0].min(), abs=0.1)
    assert np.count_nonzero(vessel.stenosis.lumen.areas != lumen.areas) == 1 == len(vessel.earlier)
    panel.logic.trim(vessel, 2)
    assert vessel.stenosis.is_edited or "contour redrawn" in panel.actions.status.text  # it never goes unnoticed


def test_finding_again_keeps_what_was_corrected_painted_or_rejected(logic):
    first = fill(logic)
    logic.trim(first[LEFT], 2)
    logic.reject(first[RIGHT])
    slicer.util.arrayFromSegmentInternalBinaryLabelmap(first["basilar"].segmentation, "Lumen")[5:9] = 0
    second = fill(logic, first[LEFT].volume)
    assert len(logic.listed(first[LEFT].volume)) == len(first)
    assert {name for name in first if first[name] is second[name]} == {LEFT, RIGHT, "basilar"}


def test_a_saved_scene_holds_the_whole_list(logic, new_logic, tmp_path):
    saved = fill(logic)
    logic.reject(saved["basilar"])
    assert logic.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    again = new_logic()
    assert again.scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    volume = again.scene.GetFirstNodeByName("Neck")
    loaded = {record.name: record for record in again.listed(volume)}
    assert {name: one.stenosis.summary() for name, one in loaded.items()} == {
        name: one.stenosis.summary() for name, one in saved.items()
    }
    assert again.arteries_of(volume).rejected == ("basilar",) and not any(one.is_painted for one in again.vessels)
    np.testing.assert_allclose(loaded[RIGHT].origin, saved[RIGHT].origin, atol=1e-3)
    again.reject(loaded["basilar"], False)
    assert loaded["basilar"].surface.GetDisplayVisibility()


def test_another_scan_has_its_own_list_and_none_of_the_marks(app, records):
    panel = app.widget.panel
    app.show_loaded(add_scan(app.scene, phantom().scan, "Second"))
    app.settle()
    assert not rows(panel) and panel.logic.lesion_marks.node is None and panel.logic.review.subject is None
    panel.trace.volume._real.choose(records[LEFT].volume)
    assert len(rows(panel)) == len(records) and panel.logic.lesion_marks.node is not None


def test_the_panel_fits_a_laptop_without_scrolling(app, records):
    choose(panel := app.widget.panel, LEFT)
    app.frame.setStyleSheet("font-size: 12px")  # Windows' 9 points
    panel.arteries.next.click()
    app.settle()
    assert panel.research.collapsed
    assert app.frame.minimumSizeHint().width() <= 420 and app.frame.layout().totalHeightForWidth(420) <= 500


def test_a_scene_that_is_loaded_fills_the_list_and_opens_the_worst(app, records, tmp_path):
    choose(panel := app.widget.panel, LEFT)
    before = rows(panel)
    assert app.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    app.scene.Clear()
    app.settle()
    assert not rows(panel) and not panel.trace.find.enabled
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    app.settle()
    assert rows(panel) == before and panel.logic.review.subject.name == RIGHT and panel.logic.lesion_marks.node
    assert not any(vessel.curve.GetDisplayVisibility() for vessel in panel.logic.vessels)


def test_the_patient_report_holds_the_list_as_corrected(app, records, tmp_path):
    panel = app.widget.panel
    panel.logic.reject(records["basilar"])
    records[LEFT].move_markers(reference_mm=60)
    app.chosen_path = tmp_path
    panel.export.report.click()
    app.settle()
    saved = bv.load_arteries(tmp_path / "arteries")
    assert saved.rejected == ("basilar",) and set(saved) == set(records) - {"basilar"}
    assert saved[LEFT].stenosis.summary() == records[LEFT].stenosis.summary() and saved[RIGHT].track is None
    assert f"{records[LEFT].stenosis.percent:.0f}%" in (tmp_path / "arteries" / "report.html").read_text("utf-8")
    records[COMMON].name = LEFT
    with pytest.raises(bv.InputError, match="Two vessels are named"):
        panel.logic.export_arteries(records[LEFT].volume, tmp_path / "again")
