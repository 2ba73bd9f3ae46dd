"""What only shows on a real screen: the wheel, the views' bars and sizes, a second scan, Reload."""

import numpy as np
import pytest
import slicer

from BayesianVesselTrackingLib.nodes.volumes import add_scan
from BayesianVesselTrackingLib.views import layout
from BayesianVesselTrackingLib.worker import packages
from bayesvessel import Scan
from slicer_standin.cases import phantom

SECTIONS = (layout.SECTION, layout.NARROWEST, layout.REFERENCE)


def plane(view):
    return slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())


def background(view):
    return view.logic.GetBackgroundLayer().GetVolumeNode()


def another_patient(app):
    moved = phantom().scan.ijk_to_ras.copy()
    moved[:3, 3] += 400
    return app.show_loaded(add_scan(app.scene, Scan(phantom().scan.voxels, moved, "CT"), "Second"))


@pytest.mark.parametrize("name", [layout.SECTION, layout.CPR])
def test_the_wheel_moves_along_the_vessel(app, panel, name):
    review = panel.logic.review
    review.move_to(20)
    height = review.point[2]
    app.views[name].wheel(6)
    assert abs(review.position - 20) == pytest.approx(3) and review.point[2] > height
    np.testing.assert_allclose(plane(app.views[layout.SECTION])[:3, 3], review.point, atol=0.26)
    app.views[name].wheel(-6)
    app.views[name].wheel(2, control=True)  # that zooms
    assert review.position == pytest.approx(20)


def test_the_graded_views_hold_still_under_the_wheel(app, panel):
    for view in map(app.views.get, SECTIONS[1:]):
        before = plane(view)
        view.wheel(5)
        np.testing.assert_array_equal(plane(view), before)


def test_a_reset_field_of_view_does_not_stick_but_a_zoom_does(app, panel):
    for view in map(app.views.get, SECTIONS):
        before, width = plane(view), view.node.GetFieldOfView()[0]
        view.reset_field_of_view()
        assert view.node.GetFieldOfView()[0] != pytest.approx(width)
        app.settle()
        np.testing.assert_allclose(plane(view), before, atol=1e-6)
        assert view.node.GetFieldOfView()[0] == pytest.approx(width)
        view.wheel(-2, control=True)
        app.settle()
        assert view.node.GetFieldOfView()[0] != pytest.approx(width)


def test_a_second_scan_takes_the_first_off_the_screen_and_can_be_traced(app, panel):
    (first,) = panel.logic.vessels
    second = another_patient(app)
    app.settle()
    assert panel.trace.volume.currentNode() is second and not panel.arteries.grade.visible
    assert {background(view) for name, view in app.views.items() if name != layout.THREE_D} <= {second, None}
    assert not (first.curve.GetDisplayVisibility() or first.surface.GetDisplayVisibility())
    panel.logic.review.scan_views.centre_on(click := phantom().click + 400, width=60)
    panel.trace.trace.click()
    assert app.views["Red"].picture()[150, 150].min() > 100
    app.views["Red"].click(click)
    app.settle()
    assert panel.logic.review.volume is second

    panel.trace.volume._real.choose(first.volume)
    assert first.surface.GetDisplayVisibility() and not panel.logic.vessels[1].surface.GetDisplayVisibility()
    assert not first.segmentation.GetDisplayVisibility()  # as it was
    assert app.views["Red"].picture().max() > 100
    assert app.views["Red"].logic.GetLabelLayer().GetVolumeNode() is not panel.logic.vessels[1].label_map


def test_hidden_views_let_go_of_the_scan(app, panel):
    panel.review.layout_button.click()
    panel.review.position.value = 10.0
    app.settle()
    assert not any(background(app.views[name]) for name in layout.OWN_VIEWS)
    panel.review.layout_button.click()
    app.settle()
    assert all(background(app.views[name]) for name in layout.OWN_VIEWS)


def test_the_layout_fits_beside_the_panel_at_1280_pixels_from_its_first_moment(app):
    panel = app.widget.panel
    panel.logic.track(add_scan(app.scene, phantom().scan, "CTA"), phantom().click)
    panel.actions.show_review()
    needed = {name: bar.needed_width() for name, bar in app.bars.items()}
    assert needed[layout.CPR] + sum(map(needed.get, SECTIONS)) < 1280 - 450
    assert not app.bars[layout.CPR].sliceOffsetSlider().spinBoxVisible


def test_the_views_are_fitted_to_the_sizes_that_they_end_up_with(app, panel):
    app.views[layout.CPR].resize(500, 250)
    app.views[layout.SECTION].resize(140, 200)
    app.settle()
    length = panel.logic.review.frames.length
    assert length < app.views[layout.CPR].node.GetFieldOfView()[1] < 1.3 * length
    assert app.views[layout.SECTION].node.GetFieldOfView()[0] >= 20


def test_no_other_text_stands_in_the_sections(app, panel):
    review, (vessel,) = panel.logic.review, panel.logic.vessels
    view = app.views[layout.SECTION]
    review.move_to(0)
    with_names = view.picture()
    vessel.volume.SetName("Another name")
    vessel.curve.SetNthControlPointLabel(0, "another label")
    np.testing.assert_array_equal(view.picture(), with_names)


def test_after_reload_a_trace_opens_the_review(app):
    panel = app.reload_module()
    add_scan(app.scene, phantom().scan, "CTA")
    panel.logic.review.scan_views.centre_on(phantom().click, width=60)
    panel.trace.trace.click()
    app.views["Red"].click(phantom().click)
    app.settle()
    assert app.layout.GetViewArrangement() == layout.LAYOUT_ID


def test_the_registered_test_passes_without_numba_and_downloads_nothing(app, monkeypatch):
    import BayesianVesselTracking as entry

    app.testing = True
    monkeypatch.setattr(packages, "missing", lambda names: list(names))
    entry.BayesianVesselTrackingTest().test_demo()
    assert app.widget.logic.review.cpr.volume is not None and not packages.folder().exists()


def test_messages_can_be_selected(app):
    import qt

    assert int(app.widget.panel.actions.status._real.textInteractionFlags()) & qt.Qt.TextSelectableByMouse


def test_a_volume_that_the_user_puts_into_one_view_is_not_spread_to_the_others(app, panel):
    first = panel.logic.review.volume
    app.widget.exit()
    other = add_scan(app.scene, phantom().scan, "Without contrast")
    app.views["Red"].logic.GetSliceCompositeNode().SetBackgroundVolumeID(other.GetID())
    app.settle()
    assert background(app.views["Green"]) is first and panel.trace.volume.currentNode() is other
