from dataclasses import replace

import numpy as np
import pytest

import bayesvessel as bv
from bayesvessel import Alternative, Artery, Caution, CautionKind, Finding, StopReason
from bayesvessel.cohort import doubt
from lumen_phantoms import round_lumen
from sample_vessels import track_through

LINE = track_through([(0, 0, 0), (0, 0, 100)])
SURE = replace(LINE, confidence=np.ones(len(LINE.points)), stop_reasons=(StopReason.LEFT_SCAN, StopReason.TOO_SMALL))
LUMEN = round_lumen([(0, 5), (100, 5)])
GRADED = bv.Stenosis(LUMEN, Finding.GRADED, LUMEN.section(30), nascet_percent=59, interval=(55, 63))


@pytest.mark.parametrize(
    ("of_track", "of_grade", "words", "place"),
    [
        ({"confidence": np.where(LINE.arc_length == 4, 0.3, 1)}, {}, "Doubtful for 0.5 mm, at 4 mm.", (3.75, 4.25)),
        ({"stop_reasons": (StopReason.LEFT_SCAN, StopReason.LOST)}, {}, "end at 100 mm (lost)", (100, 100)),
        ({"alternatives": (Alternative(LINE.points[10], 0.4, LINE),)}, {}, "Branch 1, at 5 mm", (5, 5)),
        ({}, {"interval": (30, 75)}, "anywhere from 30 to 75%", (30, 30)),
        ({}, {"cautions": (Caution(CautionKind.WALL_NOT_SEEN, "Unseen.", 0.3, 7, 9),)}, "Unseen.", (7, 9)),
        (
            {"stop_reasons": (StopReason.LEFT_SCAN, StopReason.LUMEN_ENDS)},
            {"cautions": (Caution.at(100, CautionKind.POSSIBLE_OCCLUSION, "Said once.", 0.4),)},
            "Said once.",
            (100, 100),
        ),
    ],
)
def test_each_warning_sign_is_named_and_placed_and_ranks_above_a_sure_track(of_track, of_grade, words, place):
    assert doubt.of_vessel(Artery("", SURE, GRADED)) == {"doubt": 0, "doubts": ""}
    artery = Artery("", replace(SURE, **of_track), replace(GRADED, **of_grade))
    (caution,), row = artery.cautions, doubt.of_vessel(artery)
    assert (caution.start_mm, caution.stop_mm) == pytest.approx(place)
    assert words in row["doubts"] and 0.2 <= row["doubt"] <= 1


def test_an_unlikely_branch_is_no_caution_and_more_doubtful_length_ranks_higher():
    assert not Artery("", replace(SURE, alternatives=(Alternative(LINE.points[9], 0.05, LINE),)), GRADED).cautions
    tracks = (replace(SURE, confidence=np.where(LINE.arc_length < mm, 0.4, 1)) for mm in (2, 10, 40))
    short, middling, long = (Artery("", track, GRADED).cautions[0].weight for track in tracks)
    assert short < middling < long


def test_a_track_that_starts_above_a_tight_lesion_is_not_listed_as_sure():
    phantom = bv.neck_phantom(stenosis_percent=80)
    above_lesion = phantom.truth.arc_length[phantom.truth.radii[: len(phantom.truth.radii) // 2].argmin()] + 20
    row = doubt.of_vessel(bv.measure_artery(phantom.scan, phantom.truth.trimmed(above_lesion)))
    assert row["doubt"] >= 0.4 and row["doubts"]


def test_a_sure_track_that_is_short_for_its_name_is_doubtful_unless_a_person_made_it():
    lengths = [("ICA", 200)] * 9 + [("ECA", 60)] * 8 + [("ICA", 60), ("ICA", 60)]
    rows = [{"status": "ok", "name": name, "length_mm": mm, "doubt": 0, "doubts": ""} for name, mm in lengths]
    rows[-1]["corrected"] = True
    doubt.mark_unusual_lengths(rows)
    assert [row["doubts"] for row in rows] == [""] * 17 + ["Much shorter than the usual 200 mm.", ""]
