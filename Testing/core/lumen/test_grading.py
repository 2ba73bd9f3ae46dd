"""Grades of lumens whose diameters and names are given."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesvessel as bv
from bayesvessel import CautionKind, Finding, Part, StopReason, grade_stenosis
from bayesvessel.model.stenosis import SUMMARY_FIELDS
from lumen_phantoms import CAROTID, round_lumen

BULB = [(0, 7.0), (35, 7.0), (42, 8.0)]
HEAD = [(125, 5.0), (170, 4.2), (200, 3.4)]
HEALTHY = [*BULB, (50, 7.5), (65, 5.0), *HEAD]
BETWEEN_FORKS = (StopReason.JUNCTION, StopReason.JUNCTION)
SHUT = (StopReason.JUNCTION, StopReason.LUMEN_ENDS)


def narrowed(least, distal=5.0, rest=HEAD):
    return [*BULB, (50, least), (53, least), (62, distal), (100, distal), *rest]


def other(kind, part, knots, stops=BETWEEN_FORKS):
    return grade_stenosis(round_lumen(knots, stops, parts={0: part}, kind=kind))


def backward(lumen):
    rows = {name: values[::-1] for name, values in vars(lumen).items() if np.ndim(values) and len(values) > 2}
    fields = {name: rows[name] for name in rows.keys() & lumen.__dataclass_fields__.keys() - {"positions"}}
    return replace(lumen, **fields, stop_reasons=lumen.stop_reasons[::-1], course=lumen.course.reversed())


def spoilt(lumen, start, stop, error=0.5):
    within = (lumen.positions >= start) & (lumen.positions <= stop)
    return replace(lumen, artefact=within * 0.9, diameter_errors=np.where(within, error, lumen.diameter_errors))


def kinds(stenosis):
    return {caution.kind for caution in stenosis.cautions}


@given(st.floats(1.0, 3.9), st.booleans())
def test_the_least_diameter_is_graded_against_the_artery_beyond_the_bulb(least, is_reversed):
    lumen = round_lumen(narrowed(least))
    stenosis = grade_stenosis(backward(lumen) if is_reversed else lumen)
    assert stenosis.nascet_percent == pytest.approx(100 * (1 - least / 5), abs=0.2)
    assert stenosis.area_percent == pytest.approx(100 * (1 - (least / 5) ** 2), abs=0.3)
    assert stenosis.interval[0] < stenosis.nascet_percent < stenosis.interval[1]
    assert 50 <= stenosis.narrowest.centre[2] <= 53 and 65 <= stenosis.reference.centre[2] <= 125
    assert [lesion.position for lesion in stenosis.lesions] == [stenosis.narrowest.position]
    assert stenosis.place in [f"in the bulb, {mm} mm above the fork" for mm in (10, 11, 12, 13)]
    assert stenosis.notes == ()


def test_the_interval_is_that_of_the_diameters_errors():
    # 2.2 errors of 0.1 mm at the waist and of 0.06 mm in the reference, over 5 mm.
    low, high = grade_stenosis(round_lumen(narrowed(2.5))).interval
    assert (low, high) == pytest.approx((45.4, 54.6), abs=0.1)


@pytest.mark.parametrize(("least", "category"), [(4.4, "none"), (3.5, "mild"), (2.5, "moderate"), (1.5, "severe")])
def test_categories(least, category):
    assert grade_stenosis(round_lumen(narrowed(least))).category == category


@pytest.mark.parametrize(
    "lumen", [round_lumen(HEALTHY), round_lumen([(0, 6.0), (150, 2.0)], parts=None)], ids=["bulb", "cone"]
)
def test_a_bulb_and_a_taper_are_no_stenosis(lumen):
    stenosis = grade_stenosis(lumen)
    assert stenosis.percent < 1 and stenosis.lesions == ()
    assert stenosis.headline.startswith("No stenosis: ")


def test_a_carotid_whose_origin_was_not_seen_gets_no_nascet_and_no_clean_bill():
    stenosis = grade_stenosis(
        round_lumen([(0, 5.0), (120, 4.5)], parts={0: Part.NECK, 50: Part.PETROUS}, origin_seen=False)
    )
    assert stenosis.nascet_percent is None and CautionKind.ORIGIN_NOT_SEEN in kinds(stenosis)
    assert stenosis.headline.startswith("No stenosis in the part seen")


def test_a_carotid_that_is_lost_short_of_its_bulb_is_not_called_healthy():
    knots = [(0, 7.0), (35, 7.0)]
    lost = other("common carotid", Part.COMMON_CAROTID, knots, (StopReason.JUNCTION, StopReason.LOST))
    assert lost.finding is Finding.TOO_UNSURE and lost.percent is None
    assert other("common carotid", Part.COMMON_CAROTID, knots).finding is Finding.GRADED


def test_a_carotid_that_is_lost_in_its_bulb_may_be_shut_and_is_not_merely_too_short():
    lost = grade_stenosis(round_lumen([*BULB, (50, 6.0)], (StopReason.JUNCTION, StopReason.LOST)))
    assert lost.finding is Finding.TOO_UNSURE and "may be shut" in lost.notes[0]
    assert grade_stenosis(round_lumen([*BULB, (50, 6.0)], (StopReason.LEFT_SCAN,) * 2)).finding is Finding.TOO_SHORT


@pytest.mark.parametrize(("first", "finding"), [(6.5, Finding.TOO_UNSURE), (4.2, Finding.GRADED)])
def test_a_common_carotid_that_goes_on_as_the_external_is_no_healthy_external(first, finding):
    named = {"parts": {0: Part.EXTERNAL_CAROTID}, "kind": "external carotid", "origin_seen": False}
    assert grade_stenosis(round_lumen([(0, first), (25, first), (35, 4.0), (80, 3.0)], **named)).finding is finding


def test_a_bulb_in_which_no_lumen_shows_could_hide_any_stenosis():
    seen = round_lumen(HEALTHY, doubtful=(48, 55))
    is_hidden = seen.confidence < 0.5
    hidden = replace(seen, measured=~is_hidden, diameter_errors=np.where(is_hidden, 2.5, 0.1))
    assert grade_stenosis(seen).category == "none" and grade_stenosis(hidden).finding is Finding.TOO_UNSURE


@pytest.mark.parametrize("error", [0.3, 0.5, 0.7])  # the last is not assessable
def test_a_slight_dip_in_an_artefact_is_not_graded_however_near_to_assessable_it_is(error):
    dipped = round_lumen([*BULB, (50, 4.55), (53, 4.55), (62, 5.0), *HEAD])
    assert grade_stenosis(dipped).percent == pytest.approx(9, abs=1)
    assert grade_stenosis(spoilt(dipped, 45, 62, error)).percent < 1


def test_a_thread_is_a_near_occlusion_only_if_it_leads_on():
    thread = [*BULB, (50, 0.8), (53, 0.8), (62, 1.4), (100, 1.4)]
    assert grade_stenosis(round_lumen([*thread, *HEAD])).finding is Finding.NEAR_OCCLUSION
    assert grade_stenosis(round_lumen(thread, SHUT)).finding is Finding.TOO_UNSURE


def test_a_lumen_that_ends_in_an_artefact_is_no_occlusion():
    stump = round_lumen([*BULB, (60, 5.0), (90, 5.0)], SHUT)
    assert grade_stenosis(stump).finding is Finding.OCCLUSION
    assert grade_stenosis(spoilt(stump, 88, 90, 0.2)).finding is Finding.TOO_UNSURE
    empty_beyond = replace(stump, course=replace(stump.course, is_empty_beyond=True))
    assert grade_stenosis(spoilt(empty_beyond, 88, 90, 0.2)).finding is Finding.OCCLUSION


@pytest.mark.parametrize(
    "stops", [BETWEEN_FORKS, (StopReason.LOST, StopReason.JUNCTION), (StopReason.JUNCTION, StopReason.LOST)]
)
def test_a_middle_cerebral_that_is_lost_in_its_first_segment_is_not_called_healthy(stops):
    knots = [(0, 2.8), (12, 2.8)]
    assert other("middle cerebral", Part.MIDDLE_CEREBRAL, knots, stops).finding is Finding.TOO_UNSURE
    assert other("middle cerebral", Part.MIDDLE_CEREBRAL, [(0, 2.8), (22, 2.8)]).finding is Finding.GRADED


def test_a_narrowing_where_the_track_may_have_left_the_lumen_is_neither_graded_nor_passed_over():
    lumen = round_lumen([(0, 4), (50, 4), (54, 1), (56, 1), (60, 4), (120, 4)], parts={0: Part.V2}, kind="vertebral")
    assert grade_stenosis(lumen).percent == pytest.approx(75, abs=1)
    astray = grade_stenosis(replace(lumen, confidence=np.where(abs(lumen.positions - 55) < 4, 0.1, 1)))
    assert astray.finding is Finding.TOO_UNSURE and astray.narrowest.position == pytest.approx(55, abs=1)


def test_a_widening_beyond_the_stenosis_is_not_the_reference():
    knots = [*BULB, (50, 2.0), (52, 2.0), (60, 6.8), (68, 6.8), (76, 5.0), *HEAD]
    assert grade_stenosis(round_lumen(knots)).nascet_percent == pytest.approx(60, abs=1)


def test_tandem_lesions_are_listed_and_the_worst_leads():
    rest = [(105, 3.0), (107, 3.0), (112, 5.0), (140, 4.0), (165, 4.0), (170, 1.1), (172, 1.1), (177, 4.0), (200, 4.0)]
    stenosis = grade_stenosis(round_lumen(narrowed(2.0, rest=rest)))
    assert stenosis.nascet_percent == pytest.approx(60, abs=1)
    assert [lesion.percent for lesion in stenosis.lesions] == pytest.approx([72, 60, 40], abs=1.5)
    assert [lesion.method for lesion in stenosis.lesions] == ["WASID", "NASCET", "NASCET"]
    assert stenosis.headline.startswith("Severe stenosis: 72% WASID, in the cavernous segment, 131 mm above the fork")
    assert [stenosis.summary()["worst_lesion_percent"], stenosis.severity] == pytest.approx([72, 72], abs=1)


def test_wasid_takes_the_artery_before_the_stenosis_and_the_neck_the_one_beyond():
    knots = [(0, 3.0), (10, 3.0), (14, 1.2), (16, 1.2), (20, 2.6), (35, 2.6)]
    head, neck = other("middle cerebral", Part.MIDDLE_CEREBRAL, knots), other("vertebral", Part.V2, knots)
    assert (head.method, head.percent, head.nascet_percent) == ("WASID", pytest.approx(60, abs=1), None)
    assert (neck.method, neck.percent, neck.nascet_percent) == ("by diameter", pytest.approx(54, abs=1), None)


def test_a_narrow_mouth_is_a_stenosis_of_a_vertebral_and_a_small_first_segment_a_variant():
    knots = [(0, 1.5), (2, 1.4), (5, 1.4), (11, 3.5), (60, 3.5)]
    assert other("vertebral", Part.V1, knots).percent == pytest.approx(60, abs=2)
    assert not other("anterior cerebral", Part.ANTERIOR_CEREBRAL, [(0, 0.9), (13, 0.9), (16, 2.2), (40, 2.2)]).lesions


def test_a_narrowing_in_an_artefact_is_not_assessable_and_stays_out_of_the_grade():
    lumen = round_lumen(narrowed(3.5, rest=[(103, 2.4), (105, 2.4), (108, 5.0), *HEAD]))
    assert grade_stenosis(lumen).nascet_percent == pytest.approx(52, abs=1)
    stenosis = grade_stenosis(spoilt(lumen, 99, 109))
    assert stenosis.nascet_percent == pytest.approx(30, abs=1) and len(stenosis.lesions) == 1
    assert stenosis.not_assessable == ((99, 109),) and CautionKind.WALL_NOT_SEEN in kinds(stenosis)
    assert grade_stenosis(spoilt(round_lumen(HEALTHY), 99, 109)).headline.startswith("No stenosis in the part seen")


@pytest.mark.parametrize(
    ("least", "distal", "neighbours", "finding"),
    [
        (0.8, 3.0, {"external_diameter": 3.5, "opposite_diameter": 4.6}, Finding.NEAR_OCCLUSION),
        (0.8, 3.0, {"external_diameter": 3.5}, Finding.NEAR_OCCLUSION),
        (0.8, 1.8, {}, Finding.NEAR_OCCLUSION),
        (1.6, 3.0, {"external_diameter": 3.5, "opposite_diameter": 4.6}, Finding.GRADED),
        (0.8, 3.9, {"external_diameter": 3.5, "opposite_diameter": 4.6}, Finding.GRADED),
        (0.8, 3.2, {"external_diameter": 3.0, "opposite_diameter": 3.3}, Finding.GRADED),
        (0.8, 3.2, {"external_diameter": 2.2, "opposite_diameter": 4.6}, Finding.GRADED),
        (1.9, 1.9, {"opposite_diameter": 4.6}, Finding.TOO_UNSURE),
    ],
)
def test_near_occlusion_needs_each_published_criterion_that_can_be_had(least, distal, neighbours, finding):
    stenosis = grade_stenosis(round_lumen(narrowed(least, distal, [(140, distal)]), **neighbours))
    assert stenosis.finding is finding
    assert (stenosis.nascet_percent is None) == (finding is not Finding.GRADED)


@pytest.mark.parametrize(
    ("knots", "stops", "finding"),
    [
        ([*BULB, (50, 4.0)], ("left the scan", "lumen ends"), Finding.OCCLUSION),
        ([*HEALTHY[:5], (140, 5.0)], ("left the scan", "lumen ends"), Finding.OCCLUSION),
        ([*HEALTHY[:5], (100, 5.0)], ("left the scan", "left the scan"), Finding.GRADED),
        ([*HEALTHY[:5], (100, 5.0)], ("left the scan", "gap in the scan"), Finding.TOO_UNSURE),
        ([*HEALTHY[:5], (100, 5.0)], ("left the scan", "lost"), Finding.TOO_UNSURE),
        ([*BULB, (50, 2.0), (52, 2.0)], ("left the scan", "lost"), Finding.TOO_UNSURE),
        ([*BULB, (50, 2.0), (52, 2.0), (58, 5.0)], ("left the scan", "lost"), Finding.TOO_UNSURE),
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_only_a_blunt_end_is_an_occlusion(knots, stops, finding, is_reversed):
    lumen = round_lumen(knots, tuple(map(StopReason, stops)))
    stenosis = grade_stenosis(backward(lumen) if is_reversed else lumen)
    assert stenosis.finding is finding
    assert stenosis.notes and not stenosis.headline.startswith("No stenosis:")
    assert tuple(stenosis.summary()) == SUMMARY_FIELDS
    if finding is Finding.OCCLUSION:
        assert stenosis.narrowest.centre[2] == knots[-1][0]


def test_only_an_artery_that_should_go_on_is_occluded():
    stump = [(0, 2.8), (12, 2.8)]
    assert other("middle cerebral", Part.MIDDLE_CEREBRAL, stump, SHUT).finding is Finding.OCCLUSION
    assert other("vertebral", Part.V2, stump, SHUT).finding is Finding.OCCLUSION
    for stenosis in (
        other("vertebral", Part.V4, stump, SHUT),
        other("external carotid", Part.EXTERNAL_CAROTID, stump, SHUT),
        grade_stenosis(round_lumen([(0, 5.0), (60, 5.0)], SHUT, parts=None)),
    ):
        assert stenosis.finding is Finding.GRADED and CautionKind.POSSIBLE_OCCLUSION in kinds(stenosis)


def test_a_vein_and_thick_slices_get_no_grade_until_the_user_sets_both_markers():
    thick = replace(round_lumen(narrowed(2.0)), blur=np.array([0.5, 2.0]))
    for stenosis in (other("vein", Part.VEIN, narrowed(2.0)), grade_stenosis(thick)):
        assert stenosis.percent is None and not stenosis.lesions
        assert stenosis.moved(51, 90).percent == pytest.approx(60, abs=1)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_lesion_whose_waist_was_not_measured_is_a_lower_bound(is_reversed):
    lumen = round_lumen(narrowed(2.0))
    assert not grade_stenosis(lumen).may_be_tighter
    hidden = np.abs(lumen.positions - 51.5) < 2.4
    lumen = replace(lumen, measured=~hidden, diameter_errors=np.where(hidden, 0.7, 0.1))
    stenosis = grade_stenosis(backward(lumen) if is_reversed else lumen)
    assert 45 < stenosis.nascet_percent < 61 and stenosis.interval[1] > 85
    assert "or worse" in stenosis.headline and stenosis.category.endswith("or worse")


def test_doubt_in_the_stenosis_is_a_caution_and_doubt_throughout_a_refusal():
    local = grade_stenosis(round_lumen(narrowed(1.5), doubtful=(45, 58)))
    assert local.nascet_percent == pytest.approx(70, abs=1) and CautionKind.DOUBTFUL_MARKER in kinds(local)
    unsure = grade_stenosis(round_lumen(narrowed(1.5), doubtful=(30, 200)))
    assert unsure.percent is None
    assert unsure.moved(51, 90).nascet_percent == pytest.approx(70, abs=1)


def test_an_unsure_name_is_marked():
    vertebral = round_lumen([(0, 3.0), (60, 3.0)], BETWEEN_FORKS, parts={0: Part.V2}, kind="vertebral", probability=0.7)
    assert kinds(grade_stenosis(vertebral)) == {CautionKind.UNSURE_NAME}
    assert grade_stenosis(round_lumen(HEALTHY, probability=0.7)).finding is Finding.TOO_UNSURE


@pytest.mark.parametrize("is_reversed", [False, True])
def test_each_marker_moves_alone_and_stays_set(is_reversed):
    lumen = round_lumen(narrowed(2.0))
    automatic = grade_stenosis(backward(lumen) if is_reversed else lumen)
    common, shoulder = (200 - mm if is_reversed else mm for mm in (20, 57.5))
    wider = automatic.moved(reference_mm=common)
    assert wider.nascet_percent == pytest.approx(100 * (1 - 2 / 7), abs=0.1)
    assert wider.moved(shoulder).nascet_percent == pytest.approx(50, abs=0.1)
    assert wider.moved(shoulder).markers == (shoulder, common)
    assert automatic.moved(shoulder).reference.position == automatic.reference.position
    with pytest.raises(bv.InputError, match="number of mm"):
        automatic.moved(np.nan)


@given(
    st.lists(st.floats(0.3, 12), min_size=2, max_size=25),
    st.floats(0.6, 15),
    st.sampled_from(list(StopReason)),
    st.sampled_from([CAROTID, None]),
)
def test_any_profile_gives_a_consistent_result(diameters, apart, stop, parts):
    knots = list(zip(np.arange(len(diameters)) * apart, diameters, strict=True))
    stenosis = grade_stenosis(round_lumen(knots, (StopReason.LEFT_SCAN, stop), doubtful=(20, 26), parts=parts))
    assert (stenosis.percent is None) == (stenosis.finding is not Finding.GRADED)
    if stenosis.percent is not None:
        ratio = stenosis.narrowest.least_diameter / stenosis.reference.least_diameter
        assert stenosis.percent == pytest.approx(max(0, 100 * (1 - ratio)))
        assert 0 <= stenosis.interval[0] <= stenosis.percent <= stenosis.interval[1] <= 100
    assert all(lesion.start <= lesion.position <= lesion.stop for lesion in stenosis.lesions)


@pytest.mark.parametrize("percent", [0, 45, 75])
def test_a_whole_carotid_with_vein_fork_canal_and_calcium(percent):
    phantom = bv.neck_phantom(seed=percent, stenosis_percent=percent)
    stenosis = bv.measure_stenosis(phantom.scan, phantom.truth)
    assert stenosis.nascet_percent == pytest.approx(percent, abs=5)
    assert len(stenosis.lesions) == (percent > 0)
    assert stenosis.interval[1] - stenosis.interval[0] < 16


@pytest.mark.parametrize(
    ("seed", "percent", "spacing"),
    [(1, 80, (0.5, 0.5, 0.7)), (1, 85, (0.5, 0.5, 0.7)), (8, 85, (0.6, 0.6, 1.0)), (2, 70, (0.6, 0.6, 1.0))],
)
def test_a_tight_plaque_in_fat_is_no_dimmed_lumen(seed, percent, spacing):
    phantom = bv.neck_phantom(seed, percent, spacing, small=True)
    stenosis = bv.measure_stenosis(phantom.scan, phantom.truth)
    assert stenosis.nascet_percent == pytest.approx(percent, abs=7)
    assert stenosis.interval[0] <= percent <= stenosis.interval[1]
    assert stenosis.lumen.measured.all()
