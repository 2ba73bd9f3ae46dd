from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesvessel as bv
from bayesvessel.io.arteries_file import arteries_from_bytes, arteries_to_bytes
from true_arteries import LEFT, RIGHT, patient, unfilled


@pytest.fixture(scope="module")
def arteries():
    return patient()[1]


def ring(section, across, up, count=60):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return section.centre + np.c_[across / 2 * np.cos(angles), up / 2 * np.sin(angles)] @ section.axes


@given(length=st.floats(0.9, 3), angle=st.floats(0, 7), shift=st.floats(-0.5, 0.5))
def test_the_grade_follows_a_caliper_whose_ends_stay_where_they_were_put(arteries, length, angle, shift):
    before = arteries[LEFT].stenosis
    tight = before.narrowest
    ends = tight.centre + (shift + np.outer((0.5, -0.5), (np.cos(angle), np.sin(angle))) * length) @ tight.axes
    after = bv.edits.move_caliper(arteries[LEFT], tight.position, ends).stenosis
    assert min(abs(after.narrowest.caliper[::way] - ends).max() for way in (1, -1)) < 1e-6
    assert after.percent == pytest.approx(100 * (1 - length / before.reference.least_diameter), abs=1)
    assert after.severity == pytest.approx(after.percent, abs=0.5)
    assert after.headline.endswith("(edited)") and "edited" not in before.headline


def test_a_redrawn_reference_changes_the_grade_and_survives_saving(arteries):
    before = arteries[LEFT].stenosis
    edited = bv.edits.redraw_contour(arteries[LEFT], before.reference.position, ring(before.reference, 8, 6)[::-1])
    changed = bv.edits.reject(unfilled(arteries, RIGHT).with_artery(edited), "basilar")
    loaded = arteries_from_bytes(arteries_to_bytes(changed))
    grade = loaded[LEFT].stenosis
    assert (grade.reference.least_diameter, grade.reference.area) == pytest.approx((6, 12 * np.pi), rel=0.01)
    assert grade.percent == pytest.approx(100 * (1 - before.narrowest.least_diameter / 6), abs=0.2)
    assert grade.moved().headline == grade.headline == edited.stenosis.headline
    assert "contour redrawn" in grade.summary()["edits"]
    assert (list(loaded), loaded.rejected, loaded[RIGHT].track) == (list(changed), ("basilar",), None)
    assert "basilar" not in loaded


def test_a_renamed_artery_is_graded_as_what_it_is_called(arteries):
    without = bv.edits.reject(arteries, "left external carotid")
    external = bv.edits.rename(without, LEFT, "Left external carotid")
    grade = external["left external carotid"].stenosis
    assert (grade.nascet_percent, grade.method, grade.is_edited, external.rejected) == (None, "by diameter", True, ())
    again = bv.edits.rename(external, "left external carotid", LEFT)[LEFT]
    assert again.stenosis.nascet_percent == pytest.approx(75, abs=3)
    assert again.track.course.name == LEFT
    assert bv.edits.rename(arteries, LEFT, "graft")["graft"].stenosis.nascet_percent is None
    assert "other does not fill" in bv.edits.rename(unfilled(arteries, LEFT), LEFT, "other")["other"].cautions[0].text


def test_faulty_edits_are_refused_with_their_cause(arteries):
    artery, tight = arteries[LEFT], arteries[LEFT].stenosis.narrowest
    for cause, edit, *arguments in (
        ("already", bv.edits.rename, arteries, LEFT, RIGHT),
        ("no artery named", bv.edits.reject, arteries, "aorta"),
        ("not on this track", bv.edits.move_caliper, artery, np.nan, tight.caliper),
        ("apart", bv.edits.move_caliper, artery, tight.position, [tight.centre] * 2),
        ("RAS", bv.edits.move_caliper, artery, tight.position, tight.caliper * (-1, -1, 1)),
        ("no area", bv.edits.redraw_contour, artery, tight.position, ring(tight, 3, 0)),
        ("no centerline", bv.edits.move_caliper, unfilled(arteries, LEFT)[LEFT], 0, tight.caliper),
    ):
        with pytest.raises(bv.InputError, match=cause):
            edit(*arguments)


def test_a_stored_file_of_the_first_format_opens_whole():
    loaded = bv.load_arteries(Path(__file__).with_name("arteries-version-1.npz"))
    assert (list(loaded), loaded.rejected) == ([RIGHT, LEFT], ("basilar",))
    assert loaded[RIGHT].stenosis.finding is bv.Finding.OCCLUSION
    assert loaded[LEFT].stenosis.narrowest.least_diameter == pytest.approx(2)
    assert loaded[LEFT].stenosis.is_edited and loaded[LEFT].track.course.side == "left"
