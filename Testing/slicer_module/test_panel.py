"""The real panel and entry file, driven through its controls and by mouse events in Slicer's own slice views."""

import numpy as np
import pytest
import vtk

from BayesianVesselTrackingLib.nodes.geometry import control_points
from BayesianVesselTrackingLib.nodes.volumes import add_scan
from BayesianVesselTrackingLib.views import layout
from BayesianVesselTrackingLib.worker import packages
from slicer_standin.cases import contents, distances, phantom


def test_trace_correct_and_undo(app, panel):
    (vessel,) = panel.logic.vessels
    whole = vessel.track
    assert np.median(distances(whole.points, phantom().truth.points)) < 0.3
    assert panel.arteries.grade.text == vessel.stenosis.headline
    assert all(reason.value in panel.arteries.notes.plainText for reason in whole.stop_reasons)
    assert app.layout.GetViewArrangement() == layout.LAYOUT_ID
    assert not (panel.trace.trace.checked or panel.arteries.undo.enabled or app.scene.GetFirstNodeByName("Click"))

    panel.review.position.value = 12.0
    panel.correct.trim["lower"].click()
    assert not panel.correct.box.enabled
    app.settle()
    assert vessel.track.length == pytest.approx(whole.length - 12, abs=0.6)
    panel.correct.extend["lower"].click()
    app.settle()
    assert vessel.track.length > whole.length - 3

    panel.correct.end.click()
    app.views[layout.CPR].click(panel.logic.review.cpr.beside(10.0))
    app.settle()
    assert vessel.track.length == pytest.approx(whole.length - 10, abs=3)
    for _ in range(3):
        panel.arteries.undo.click()
        app.settle()
    np.testing.assert_array_equal(control_points(vessel.curve), whole.points)
    assert panel.arteries.redo.enabled and not panel.arteries.undo.enabled


def test_a_dragged_point_bends_only_its_neighbourhood(app, panel):
    (vessel,) = panel.logic.vessels
    before = vessel.track
    panel.review.position.value = float(before.arc_length[30])
    view, start = app.views[layout.SECTION], before.points[30]
    right = np.array(view.node.GetSliceToRAS().MultiplyPoint((1, 0, 0, 0))[:3])
    view.drag(start, start + 0.5 * right, start + right, start + 1.5 * right)
    assert "not yet measured" in panel.arteries.grade.text
    app.settle()
    moved = np.linalg.norm(vessel.track.points - before.points, axis=1)
    assert moved.max() == pytest.approx(1.5, abs=0.2) and np.abs(np.diff(moved)).max() < 0.4
    assert not moved[np.abs(before.arc_length - before.arc_length[moved.argmax()]) > 5.1].any()
    assert len(vessel.earlier) == 1 and panel.arteries.grade.text == vessel.stenosis.headline


def test_one_click_switches_branch_and_a_via_point_leads_back(app, panel):
    red, views = app.views["Red"], panel.logic.review.scan_views
    views.centre_on(common := phantom().truth.points[15])
    panel.trace.trace.click()
    red.click(common)
    app.settle()
    vessel = panel.logic.vessels[1]
    first = vessel.track
    assert panel.vessel.curve.currentNode() is vessel.curve and not panel.correct.branches[0].isHidden()
    panel.correct.branches[0].click()
    app.settle()
    assert distances(first.points[-20], vessel.track.points) > 3
    views.centre_on(first.points[-20])
    panel.correct.via.click()
    red.click(first.points[-20])
    app.settle()
    assert distances(first.points[-20], vessel.track.points) < 1


def test_cancel_leaves_the_scene_as_it_was_and_the_next_click_works(app, panel):
    before = contents(app.scene)
    for cancel in (True, False):
        panel.trace.trace.click()
        app.views["Red"].click(phantom().click)
        panel.tick()
        assert panel.actions.progress.visible and panel.actions.cancel.visible and not panel.trace.trace.enabled
        if cancel:
            panel.actions.cancel.click()
            assert not (panel.logic.busy or panel.logic.worker.alive) and "cancelled" in panel.actions.status.text
            assert contents(app.scene) == before
        app.settle()
    assert len(panel.logic.vessels) == 2 and not (panel.actions.status.visible or panel.actions.progress.visible)


def test_a_click_beside_the_scan_says_so_and_leaving_place_mode_releases_the_button(app, panel):
    panel.logic.review.scan_views.centre_on(outside := phantom().click + 300)
    panel.trace.trace.click()
    app.views["Red"].click(outside)
    app.settle()
    assert "outside" in panel.actions.status.text and len(panel.logic.vessels) == 1
    panel.trace.trace.click()
    app.application.GetInteractionNode().SwitchToViewTransformMode()
    app.settle()
    assert not panel.trace.trace.checked and not app.scene.GetFirstNodeByName("Click")


@pytest.mark.parametrize("agreed", [False, True])
def test_numba_is_installed_only_after_asking_and_the_click_is_kept(app, monkeypatch, agreed):
    panel, installed = app.widget.panel, []

    def install():
        installed.append(True)
        yield

    monkeypatch.setattr(packages, "missing", lambda names: [] if installed else ["numba"])
    monkeypatch.setattr(panel.logic.install_packages, "steps", install)
    app.answer = agreed
    add_scan(app.scene, phantom().scan, "CTA")
    panel.logic.review.scan_views.centre_on(phantom().click, width=60)
    panel.trace.trace.click()
    app.views["Red"].click(phantom().click)
    app.settle()
    assert len(app.questions) == 1 and str(packages.folder()) in app.questions[0]
    assert len(installed) == len(panel.logic.vessels) == int(agreed)
    assert agreed or "needs numba" in panel.actions.status.text


def test_name_colour_and_delete(app, panel):
    import qt

    (vessel,) = panel.logic.vessels
    panel.vessel.name.selectAll()
    panel.vessel.name.insert("<i>Left ICA")
    panel.vessel.name._real.editingFinished.emit()
    app.settle()
    panel.vessel.colour.color = qt.QColor(255, 0, 0)
    assert vessel.curve.GetName() == "<i>Left ICA" and vessel.surface.GetDisplayNode().GetColor() == (1, 0, 0)
    panel.vessel.delete.click()
    app.settle()
    assert not panel.logic.vessels and not [name for _, name in contents(app.scene) if name and "ICA" in name]
    assert app.layout.GetViewArrangement() == app.layout.SlicerLayoutConventionalView


def test_settings_start_collapsed_at_the_default_and_reach_the_tracker(app, panel):
    from bayesvessel.tracking.settings import PRESETS

    for index, preset in reversed(list(enumerate(PRESETS.values()))):
        panel.settings.preset._real.activated.emit(index)
        assert panel.settings.read() == preset
    assert all(editor.toolTip for editor in panel.settings.editors.values())
    panel.settings.editors["max_length_mm"].value = 10.0
    panel.trace.trace.click()
    app.views["Red"].click(phantom().click)
    app.settle()
    assert panel.logic.vessels[1].track.length < 25


def test_the_grade_follows_its_markers_and_shape_its_stretch(app, panel):
    review, (vessel,) = panel.logic.review, panel.logic.vessels
    automatic = panel.arteries.grade.text
    (start,) = control_points(review.cpr.marker("Reference"))
    app.views[layout.CPR].drag(start, review.cpr.beside(30.0, 12), review.cpr.beside(15.0, 14))
    assert vessel.stenosis.reference.position == pytest.approx(15, abs=0.6)
    assert panel.arteries.grade.text == vessel.stenosis.headline != automatic
    np.testing.assert_allclose(control_points(review.cpr.marker("Reference"))[0], review.cpr.beside(15.0, 9), atol=0.6)
    panel.review.position.value = 20.0
    panel.stenosis.narrowest_here.click()
    assert panel.stenosis.figures.text.count("set by you") == 2
    panel.stenosis.automatic.click()
    assert panel.arteries.grade.text == automatic

    panel.shape.box.collapsed = False
    assert f"<td>{vessel.track.length:.4g} mm" in panel.shape.table.text
    panel.shape.stretch.setValues(10.0, 35.0)
    assert "<td>25 mm" in panel.shape.table.text
    panel.stenosis.segments.click()
    panel.stenosis.tube.click()
    assert vessel.segmentation.GetDisplayVisibility() and not review.scan_views.shows_labels(vessel.label_map)


def test_a_point_selected_in_the_plot_moves_the_views(app, panel):
    ids, selections, rows = vtk.vtkStringArray(), vtk.vtkCollection(), vtk.vtkIdTypeArray()
    ids.InsertNextValue(panel.logic.review.plot.view.GetPlotChartNode().GetNthPlotSeriesNodeID(1))
    rows.InsertNextValue(24)
    selections.AddItem(rows)
    app.plot_view._real.dataSelected.emit(ids, selections)
    assert panel.review.position.value == pytest.approx(panel.logic.vessels[0].stenosis.lumen.positions[24], abs=0.1)


def test_leaving_restores_the_users_layout(app, panel):
    users = app.layout.SlicerLayoutConventionalView
    for action, expected in (
        (panel.review.layout_button.click, users),
        (panel.review.layout_button.click, layout.LAYOUT_ID),
        (app.widget.exit, users),
        (app.widget.enter, layout.LAYOUT_ID),
    ):
        action()
        assert app.layout.GetViewArrangement() == expected


def test_a_trace_that_ends_after_leaving_the_module_waits_with_its_layout(app, panel):
    panel.trace.trace.click()
    app.views["Red"].click(phantom().click)
    panel.tick()
    app.widget.exit()
    app.settle()
    assert len(panel.logic.vessels) == 2 and app.layout.GetViewArrangement() != layout.LAYOUT_ID
    app.widget.enter()
    assert app.layout.GetViewArrangement() == layout.LAYOUT_ID


def test_a_scene_that_is_closed_and_loaded_again_is_back_under_review(app, panel, tmp_path):
    grade = panel.arteries.grade.text
    assert app.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    app.scene.Clear()
    app.settle()
    assert not (panel.arteries.grade.visible or panel.correct.box.enabled or panel.trace.trace.enabled)
    assert app.scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    app.settle()
    assert panel.arteries.grade.text == grade and app.views[layout.CPR].picture().max() > 100
    app.views[layout.CPR].click(panel.logic.review.cpr.beside(20.0))
    assert panel.review.position.value == pytest.approx(20, abs=0.5)


def test_the_demo_button_and_the_self_test(app):
    import BayesianVesselTracking as entry

    panel = app.widget.panel
    assert not panel.trace.trace.enabled
    panel.trace.demo.click()
    app.settle()
    assert panel.trace.trace.enabled and app.views["Red"].picture()[150, 150].min() > 150
    entry.BayesianVesselTrackingTest().test_demo()
    assert panel.vessel.name.text == "Vessel 1"


@pytest.mark.parametrize(
    "pyqt_style",
    [
        lambda qt, ctk: qt.QSlider().value(),
        lambda qt, ctk: setattr(qt.QLabel(), "mine", 1),
        lambda qt, ctk: qt.QPushButton(text="Go"),
        lambda qt, ctk: qt.QVBoxLayout().addStretch(stretch=1),
        lambda qt, ctk: ctk.ctkSliderWidget().setSuffix("mm"),
        lambda qt, ctk: setattr(qt.QCheckBox(), "checked", np.True_),
    ],
)
def test_the_stand_in_refuses_what_pythonqt_refuses(pyqt_style):
    from slicer_standin.application import install_modules

    install_modules()
    with pytest.raises((TypeError, AttributeError)):
        pyqt_style(*map(__import__, ("qt", "ctk")))


def test_the_stand_in_notes_a_wrong_signal(app):
    from slicer_standin import strict

    assert app.widget.panel.review.position.connect("valueChanged(int)", print) is False
    assert "valueChanged(int)" in strict.problems.pop()
