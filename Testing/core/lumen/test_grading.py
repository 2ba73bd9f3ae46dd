"""Grades of lumens whose diameters are given."""

from dataclasses import replace

import numpy as np
import pytest
from bayesvessel.anatomy.landmarks import Anatomy
from hypothesis import given
from hypothesis import strategies as st

import bayesvessel as bv
from bayesvessel import StopReason
from bayesvessel.measures.grading import grade_stenosis
from bayesvessel.model.polyline import nearest_index
from bayesvessel.model.stenosis import SUMMARY_FIELDS, Finding
from bayesvessel.model.track import join
from lumen_phantoms import round_lumen

BULB = [(0, 7.0), (35, 7.0), (42, 8.0)]
HEAD = [(125, 5.0), (170, 4.2), (190, 3.4), (200, 2.4), (230, 1.6)]
HEALTHY = [*BULB, (50, 7.5), (65, 5.0), *HEAD]
CANAL = (125, 155)


def narrowed(least, distal=5.0, rest=HEAD):
    return [*BULB, (50, least), (53, least), (62, distal), (100, distal), *rest]


def backward(lumen):
    rows = {name: values[::-1] for name, values in vars(lumen).items() if np.ndim(values) and len(values) > 2}
    fields = {name: rows[name] for name in rows.keys() & lumen.__dataclass_fields__.keys() - {"positions"}}
    return replace(lumen, **fields, stop_reasons=lumen.stop_reasons[::-1])


@given(st.floats(1.0, 3.9), st.sampled_from([None, CANAL]), st.booleans())
def test_the_least_diameter_is_graded_against_the_artery_beyond_the_bulb(least, bone, is_reversed):
    lumen = round_lumen(narrowed(least), bone=bone)
    stenosis = grade_stenosis(backward(lumen) if is_reversed else lumen)
    assert stenosis.nascet_percent == pytest.approx(100 * (1 - least / 5), abs=0.2)
    assert stenosis.area_percent == pytest.approx(100 * (1 - (least / 5) ** 2), abs=0.3)
    assert stenosis.interval[0] < stenosis.nascet_percent < stenosis.interval[1]
    assert 50 <= stenosis.narrowest.centre[2] <= 53 and 70 <= stenosis.reference.centre[2] <= 120
    assert [lesion.position for lesion in stenosis.lesions] == [stenosis.narrowest.position]
    assert stenosis.notes == ()


@pytest.mark.parametrize(("least", "category"), [(4.4, "none"), (3.5, "mild"), (2.5, "moderate"), (1.5, "severe")])
def test_categories(least, category):
    assert grade_stenosis(round_lumen(narrowed(least))).category == category


@pytest.mark.parametrize("bone", [None, CANAL])
@pytest.mark.parametrize("knots", [HEALTHY, [(0, 5.0), *HEAD], [(0, 6.0), (150, 2.0)]], ids=["bulb", "above", "cone"])
def test_a_bulb_a_taper_and_the_cerebral_branches_are_no_stenosis(knots, bone):
    stenosis = grade_stenosis(round_lumen(knots, bone=bone))
    assert stenosis.nascet_percent < 1
    assert stenosis.lesions == ()
    assert stenosis.headline.startswith("No stenosis")
    assert any("No carotid bulb" in note for note in stenosis.notes) == (knots is not HEALTHY)


def test_a_canal_that_looks_wide_does_not_make_the_neck_narrow():
    knots = [*HEALTHY[:5], (100, 4.8), (118, 5.0), (124, 7.2), (150, 7.2), (160, 4.5), (200, 4.0)]
    stenosis = grade_stenosis(round_lumen(knots, bone=CANAL))
    assert stenosis.nascet_percent < 5 and not stenosis.lesions


def test_a_missed_canal_does_not_move_the_neck_into_the_head():
    rest = [(225, 5.0), (232, 1.7), (236, 1.7), (241, 4.2), (260, 4.2)]
    lumen = round_lumen(narrowed(3.0, rest=rest), (StopReason.LEFT_SCAN, StopReason.LUMEN_ENDS), bone=(245, 255))
    assert grade_stenosis(lumen).nascet_percent == pytest.approx(40, abs=1)


def test_dense_veins_in_the_chest_are_not_the_skull_base():
    lumen = round_lumen(
        [(0, 11.0), (35, 11.0), (45, 7.0), *((mm + 100, d) for mm, d in narrowed(2.0))], bone=(225, 250)
    )
    lumen.in_bone[50:65] = True
    stenosis = grade_stenosis(lumen)
    assert stenosis.nascet_percent == pytest.approx(60, abs=1) and stenosis.notes == ()


def test_doubt_far_below_the_bulb_does_not_stop_the_grade():
    knots = [(0, 7.0), *((mm + 200, d) for mm, d in narrowed(2.0))]
    stenosis = grade_stenosis(round_lumen(knots, doubtful=(0, 200), bone=(325, 355)))
    assert stenosis.nascet_percent == pytest.approx(60, abs=1)


def test_a_widening_beyond_the_stenosis_is_not_the_reference():
    knots = [*BULB, (50, 2.0), (52, 2.0), (60, 6.8), (68, 6.8), (76, 5.0), *HEAD]
    assert grade_stenosis(round_lumen(knots, bone=CANAL)).nascet_percent == pytest.approx(60, abs=1)


def test_tandem_lesions_are_listed_and_the_siphon_is_graded_against_its_own_width():
    rest = [(105, 3.0), (107, 3.0), (112, 5.0), (160, 4.0), (170, 4.0), (175, 1.2), (177, 1.2), (182, 4.0), (210, 4.0)]
    stenosis = grade_stenosis(round_lumen(narrowed(2.0, rest=rest), bone=CANAL))
    assert stenosis.nascet_percent == pytest.approx(60, abs=1)
    found = [(lesion.position, lesion.nascet_percent, lesion.beyond_neck) for lesion in stenosis.lesions]
    assert np.array(found) == pytest.approx(np.array([(176, 70, True), (51.5, 60, False), (106, 40, False)]), abs=1.5)
    assert "also narrowed by 70% at 176 mm, 40% at 106 mm" in stenosis.headline


def test_in_another_artery_the_deepest_narrowing_counts_not_the_narrowest():
    trunk = [(0, 9), (30, 9), (35, 3.6), (38, 3.6), (43, 9), (62, 9), (66, 5)]
    branch = [(150, 4), (155, 2.2), (160, 4), (200, 4), (205, 3), (210, 4), (230, 4)]
    stenosis = grade_stenosis(round_lumen([(mm + 40, width) for mm, width in trunk + branch], upward=False))
    assert stenosis.nascet_percent == pytest.approx(60, abs=1)
    assert [lesion.nascet_percent for lesion in stenosis.lesions] == pytest.approx([60, 42], abs=2)


@pytest.mark.parametrize(("least", "percent"), [(4.0, 0), (2.5, 50)])
def test_only_a_deep_narrowing_far_below_the_bulb_counts(least, percent):
    knots = [(0, 3.0), (6, 7.0), (20, 7.0), (25, least), (27, least), (32, 7.0), *((mm + 60, d) for mm, d in HEALTHY)]
    stenosis = grade_stenosis(round_lumen(knots, bone=(185, 215)))
    assert stenosis.nascet_percent == pytest.approx(percent, abs=1)
    assert len(stenosis.lesions) == (percent > 0)


def test_a_clear_neck_does_not_hide_a_lesion_in_the_head():
    knots = [*HEALTHY[:5], (165, 5.0), (170, 1.5), (172, 1.5), (177, 5.0), (210, 5.0)]
    stenosis = grade_stenosis(round_lumen(knots, bone=CANAL))
    assert stenosis.headline.startswith("No stenosis at the marker") and "70% at 171 mm" in stenosis.headline
    assert stenosis.summary()["worst_lesion_percent"] == pytest.approx(70, abs=1)


@pytest.mark.parametrize(("least", "distal"), [(0.8, 3.0), (1.0, 1.8), (1.5, 1.5)])
def test_a_collapsed_distal_artery_is_a_near_occlusion(least, distal):
    stenosis = grade_stenosis(round_lumen(narrowed(least, distal, [(140, distal)]), bone=CANAL))
    assert (stenosis.finding, stenosis.nascet_percent, stenosis.interval) == (Finding.NEAR_OCCLUSION, None, None)


def test_a_tight_stenosis_in_an_artery_that_is_small_throughout_gets_its_percent():
    knots = [(0, 3.2), (30, 3.2), (35, 0.8), (38, 0.8), (43, 3.2), (90, 3.2)]
    assert grade_stenosis(round_lumen(knots)).nascet_percent == pytest.approx(75, abs=1)


@pytest.mark.parametrize(
    ("knots", "stops", "finding"),
    [
        ([*BULB, (50, 4.0)], ("left the scan", "lumen ends"), Finding.OCCLUSION),
        ([*HEALTHY[:5], (140, 5.0)], ("left the scan", "lumen ends"), Finding.OCCLUSION),
        ([(0, 5.0), *HEAD], ("lumen ends", "too small"), Finding.TOO_UNSURE),
        ([(0, 5.0), (60, 5.0)], ("lumen ends", "left the scan"), Finding.TOO_UNSURE),
        ([(0, 3.5), (4, 5.0), (60, 5.0)], ("lumen ends", "left the scan"), Finding.NEAR_OCCLUSION),
        ([(0, 3.5), (4, 5.0), *HEAD], ("lumen ends", "too small"), Finding.NEAR_OCCLUSION),
        ([(0, 5.0), (60, 5.0)], ("left the scan", "lumen ends"), Finding.OCCLUSION),
        ([*HEALTHY[:5], (160, 5.0)], ("left the scan", "lumen ends"), Finding.GRADED),
        ([*BULB, (55, 4.6), (110, 2.6)], ("left the scan", "left the scan"), Finding.TOO_UNSURE),
        (HEALTHY, ("left the scan", "lumen ends"), Finding.GRADED),
        ([(0, 5.0), *HEAD], ("lost", "too small"), Finding.TOO_UNSURE),
        ([(0, 5.0), (10, 5.0)], ("lost", "lost"), Finding.TOO_SHORT),
        ([*BULB, (50, 2.0), (52, 2.0)], ("left the scan", "lost"), Finding.TOO_SHORT),
        ([*BULB, (50, 2.0), (52, 2.0), (58, 5.0)], ("left the scan", "lost"), Finding.TOO_SHORT),
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_how_a_track_ends_decides_whether_it_is_graded(knots, stops, finding, is_reversed):
    lumen = round_lumen(knots, tuple(map(StopReason, stops)), bone=CANAL)
    stenosis = grade_stenosis(backward(lumen) if is_reversed else lumen)
    assert stenosis.finding is finding
    assert (stenosis.nascet_percent is None) == (finding is not Finding.GRADED)
    assert stenosis.notes
    assert tuple(stenosis.summary()) == SUMMARY_FIELDS


@pytest.mark.parametrize("stops", [("lost", "lumen ends"), ("lumen ends", "lost")])
@pytest.mark.parametrize("bone", [None, (5, 15)])
def test_a_track_that_ends_in_the_siphon_is_not_occluded(stops, bone):
    lumen = round_lumen([(0, 3.5), (4, 5.0), (50, 4.2)], tuple(map(StopReason, stops)), bone=bone)
    turn = lumen.positions / 7
    winding = replace(lumen, centres=np.c_[5 * np.cos(turn), 5 * np.sin(turn), 4.9 * turn])
    assert grade_stenosis(lumen if bone else winding).finding is Finding.TOO_UNSURE


def test_a_wide_limb_of_the_siphon_is_no_bulb():
    lumen = round_lumen([(0, 5.7), (7, 5.7), (9, 4.0), (40, 3.0)], (StopReason.LOST, StopReason.LUMEN_ENDS))
    bent = np.c_[0 * lumen.positions, np.maximum(lumen.positions - 8, 0), np.minimum(lumen.positions, 8)]
    assert Anatomy(replace(lumen, centres=bent)).bulb is None


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_lesion_whose_waist_was_not_measured_is_a_lower_bound(is_reversed):
    lumen = round_lumen(narrowed(2.0))
    assert not grade_stenosis(lumen).may_be_tighter
    lumen = replace(lumen, measured=np.abs(lumen.positions - 51.5) > 2.4)
    stenosis = grade_stenosis(backward(lumen) if is_reversed else lumen)
    assert stenosis.nascet_percent == pytest.approx(60, abs=1) and stenosis.interval[1] > 90
    assert stenosis.headline.startswith("Moderate stenosis or worse")
    assert stenosis.category == "moderate or worse"


def test_a_track_that_starts_in_a_stenosis_is_graded_with_a_caution():
    stenosis = grade_stenosis(round_lumen([(0, 1.5), (2, 1.5), (10, 5.0), (70, 5.0)]))
    assert stenosis.nascet_percent == pytest.approx(70, abs=1)
    assert any("may be tighter" in note for note in stenosis.notes)


def test_a_track_that_runs_on_down_the_other_side_is_not_graded():
    lumen = round_lumen(narrowed(2.0, rest=[(330, 5.0)]), bone=CANAL)
    hairpin = replace(lumen, centres=np.c_[lumen.positions / 10, 0 * lumen.positions, -np.abs(lumen.positions - 200)])
    assert grade_stenosis(hairpin).finding is Finding.TOO_UNSURE


def test_doubt_in_the_stenosis_is_a_caution_and_doubt_throughout_a_refusal():
    local = grade_stenosis(round_lumen(narrowed(1.5), doubtful=(45, 58)))
    assert local.nascet_percent == pytest.approx(70, abs=1)
    assert any("doubtful" in note for note in local.notes)
    unsure = grade_stenosis(round_lumen(narrowed(1.5), doubtful=(30, 200)))
    assert (unsure.finding, unsure.nascet_percent) == (Finding.TOO_UNSURE, None)
    assert unsure.moved(51, 90).nascet_percent == pytest.approx(70, abs=1)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_each_marker_moves_alone_and_stays_set(is_reversed):
    lumen = round_lumen(narrowed(2.0))
    automatic = grade_stenosis(backward(lumen) if is_reversed else lumen)
    common, shoulder = (230 - mm if is_reversed else mm for mm in (20, 57.5))
    wider = automatic.moved(reference_mm=common)
    assert wider.nascet_percent == pytest.approx(100 * (1 - 2 / 7), abs=0.1)
    assert wider.moved(shoulder).nascet_percent == pytest.approx(50, abs=0.1)
    assert wider.moved(shoulder).markers == (shoulder, common)
    assert automatic.moved(shoulder).reference.position == automatic.reference.position
    with pytest.raises(bv.InputError, match="number of mm"):
        automatic.moved(np.nan)


@given(st.lists(st.floats(0.3, 12), min_size=2, max_size=25), st.floats(0.6, 15), st.sampled_from(list(StopReason)))
def test_any_profile_gives_a_consistent_result(diameters, apart, stop):
    knots = list(zip(np.arange(len(diameters)) * apart, diameters, strict=True))
    stenosis = grade_stenosis(round_lumen(knots, (StopReason.LEFT_SCAN, stop), doubtful=(20, 26), bone=(60, 80)))
    assert (stenosis.nascet_percent is None) == (stenosis.finding is not Finding.GRADED)
    if stenosis.nascet_percent is not None:
        ratio = stenosis.narrowest.least_diameter / stenosis.reference.least_diameter
        assert stenosis.nascet_percent == pytest.approx(max(0, 100 * (1 - ratio)))
        assert 0 <= stenosis.interval[0] <= stenosis.nascet_percent <= stenosis.interval[1] <= 100
    assert all(lesion.start <= lesion.position <= lesion.stop for lesion in stenosis.lesions)


@pytest.mark.parametrize("percent", [0, 45, 75])
def test_a_whole_carotid_with_vein_fork_canal_and_calcium(percent):
    phantom = bv.neck_phantom(seed=percent, stenosis_percent=percent)
    stenosis = bv.measure_stenosis(phantom.scan, phantom.truth)
    assert stenosis.nascet_percent == pytest.approx(percent, abs=3)
    assert len(stenosis.lesions) == (percent > 0)
    assert stenosis.notes == ()


@pytest.mark.parametrize(
    ("seed", "percent", "spacing"),
    [(1, 80, (0.5, 0.5, 0.7)), (1, 85, (0.5, 0.5, 0.7)), (8, 85, (0.6, 0.6, 1.0)), (2, 70, (0.6, 0.6, 1.0))],
)
def test_a_tight_plaque_in_fat_is_no_dimmed_lumen(seed, percent, spacing):
    phantom = bv.neck_phantom(seed, percent, spacing, small=True)
    stenosis = bv.measure_stenosis(phantom.scan, phantom.truth)
    assert stenosis.nascet_percent == pytest.approx(percent, abs=4.5)
    assert stenosis.interval[0] <= percent <= stenosis.interval[1]
    assert stenosis.lumen.measured.all()


def test_a_stenosis_too_tight_to_track_is_neither_occluded_nor_healthy():
    phantom = bv.neck_phantom(1, 95, small=True)
    waist = phantom.truth.arc_length[phantom.truth.radii.argmin()]
    above = replace(phantom.truth.trimmed(waist + 6), stop_reasons=(StopReason.LUMEN_ENDS, StopReason.LEFT_SCAN))
    stenosis = bv.measure_stenosis(phantom.scan, above)
    assert stenosis.finding is Finding.NEAR_OCCLUSION and "short occlusion" in stenosis.notes[0]

    external = join(phantom.truth, nearest_index(phantom.truth.points, phantom.fork) - 1, phantom.external, 0)
    stenosis = bv.measure_stenosis(phantom.scan, external)
    assert stenosis.finding is Finding.TOO_UNSURE and "external" in stenosis.notes[0]
