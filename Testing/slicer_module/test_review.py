"""What the views show, read from the pixels that Slicer's own slice pipeline draws."""

import re
from dataclasses import replace

import numpy as np
import pytest
import slicer
from scipy import ndimage

from BayesianVesselTrackingLib.nodes.volumes import add_scan, set_window, voxels_of
from BayesianVesselTrackingLib.views import layout
from BayesianVesselTrackingLib.worker import tasks
from bayesvessel.errors import InputError
from bayesvessel.phantom import tube_scan
from slicer_standin.cases import drawn_curve, phantom
from slicer_standin.processes import finish


def centre_of(view):
    return slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3]


@pytest.mark.parametrize("kind", [0, 1])
def test_the_slider_and_a_click_in_the_cpr_move_all_views_to_one_point(app, panel, kind):
    review, track = panel.logic.review, panel.logic.vessels[0].track
    panel.review.kind.currentIndex = kind
    panel.review.position.value = float(track.arc_length[20])
    for index in (20, 100):
        for name in (layout.SECTION, layout.SCAN):
            np.testing.assert_allclose(centre_of(app.views[name]), track.points[index], atol=0.3)
        app.views[layout.CPR].click(review.cpr.beside(track.arc_length[100], -3))
    assert panel.review.position.value == pytest.approx(track.arc_length[100], abs=0.3)


@pytest.mark.parametrize("upward", [True, False])
def test_what_lies_to_the_patients_left_shows_on_the_right(app, upward):
    line = np.array([[0, 0, 0], [0, 0, 30], [0, 0, 60.0]])
    scan = tube_scan(line, 2.0, margin=12)
    spot = scan.to_ras(np.moveaxis(np.indices(scan.voxels.shape)[::-1], 0, -1)) - (-4, 0, 45)
    scan.voxels[np.linalg.norm(spot, axis=-1) < 1.6] = 3000
    set_window(volume := add_scan(app.scene, scan, "Tube"), 1000, 2000)
    app.widget.panel.vessel.curve._real.choose(drawn_curve(app.scene, line if upward else line[::-1]))
    app.settle()
    app.widget.logic.review.move_to_point(line[2] * 0.75)

    def white_spot(name):
        """Right and up from the view's middle, as a share of its size."""
        white = (picture := app.views[name].picture()).min(axis=2) == 255
        rows, columns = np.nonzero(ndimage.binary_erosion(white, iterations=4))  # wider than any letter
        return columns.mean() / picture.shape[1] - 0.5, 0.5 - rows.mean() / picture.shape[0]

    assert white_spot(layout.CPR)[0] > 0.05 and white_spot(layout.CPR)[1] > 0.1
    assert white_spot(layout.SECTION) == pytest.approx((0.2, 0), abs=0.03)
    app.views[layout.CPR].node.SetOrientationToSagittal()
    app.views[layout.CPR].logic.SetSliceOffset(3)
    app.widget.panel.review.sliders["angle"].value = 180.0
    app.settle()
    assert white_spot(layout.CPR)[0] < -0.05 and app.widget.logic.review.volume is volume


def test_the_cpr_of_any_curve_follows_its_edits_settings_and_window(logic, volume):
    curve = drawn_curve(logic.scene, [])
    logic.review.show(curve, volume)
    assert logic.review.cpr.volume is None and "two different points" in logic.review.problem
    for point in phantom().truth.points[5:-5:10]:
        curve.AddControlPoint(point)

    def image():
        return voxels_of(logic.review.cpr.volume)[0].copy()

    middle, thin = image().shape[1] // 2, image()
    assert thin[:, middle].min() > 250 and not logic.review.problem
    logic.review.set(slab=6)
    assert (image() >= thin).all() and image().mean() > thin.mean() + 5
    logic.review.set(slab=0, width=20)
    assert image().shape[1] == pytest.approx(middle, abs=2)
    curve.SetNthControlPointPosition(2, np.add(curve.GetNthControlPointPosition(2), (0, 8, 0)))
    assert image()[:, image().shape[1] // 2].min() < 150
    with pytest.raises(InputError, match="width"):
        logic.review.set(width=-1)

    for source, target in ((volume, logic.review.cpr.volume), (logic.review.cpr.volume, volume)):
        set_window(source, -100, high := source.GetDisplayNode().GetWindowLevelMax() + 50)
        assert target.GetDisplayNode().GetWindowLevelMax() == pytest.approx(high)


def test_doubtful_stretches_are_marked_in_the_panel_and_the_views(app, panel):
    logic, (vessel,) = panel.logic, panel.logic.vessels
    doubtful = np.abs(vessel.track.arc_length - 20) < 4
    track = replace(vessel.track, confidence=np.where(doubtful, 0.1, 1.0))

    def orange(name):
        red, green, blue = app.views[name].picture().astype(int).transpose(2, 0, 1)
        return np.nonzero((red > 150) & (green > 0.25 * red) & (green < 0.45 * red) & (blue < 0.2 * red))[0]

    for each in (replace(track, confidence=np.ones(len(doubtful))), track):
        shared = finish(logic.scans.share(vessel.volume))
        vessel.show(finish(logic.worker.call(tasks.draw, shared, False, replace(vessel.measured, track=each))))
        assert (each is track) == bool(len(orange(layout.CPR)))
    assert re.search(r"Doubtful for (7\.\d|8\.0) mm, at 16 to 24 mm", panel.arteries.notes.plainText)
    panel.arteries.next.click()
    while "doubtful track" not in panel.actions.status.text:
        assert not panel.actions.status.text.startswith("{0} of {0}".format(*panel.actions.status.text.split()))
        panel.arteries.next.click()
    assert logic.review.position == pytest.approx(20, abs=0.5) and len(orange(layout.SECTION))
    row = 600 - app.views[layout.CPR].pixel_of(logic.review.cpr.beside(20.0))[1]
    assert orange(layout.CPR).mean() == pytest.approx(row, abs=4)


def test_a_slab_is_coarse_only_while_its_slider_moves(app, panel):
    review = panel.logic.review
    review.set(slab=5, angle=40)
    sharp = voxels_of(review.cpr.volume).copy()
    for angle in (39.0, 40.0):
        panel.review.sliders["angle"].value = angle
    assert voxels_of(review.cpr.volume).size < sharp.size / 3
    app.run_until(lambda: np.array_equal(voxels_of(review.cpr.volume), sharp), seconds=30)
