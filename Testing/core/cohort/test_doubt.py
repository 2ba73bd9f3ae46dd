from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bayesvessel import Alternative, Finding, StopReason
from bayesvessel.cohort import doubt
from sample_vessels import track_through

LINE = track_through([(0, 0, 0), (0, 0, 100)])
SURE = replace(LINE, confidence=np.ones(len(LINE.points)), stop_reasons=(StopReason.LEFT_SCAN, StopReason.TOO_SMALL))
GRADED = SimpleNamespace(interval=(55, 63), finding=Finding.GRADED)


@pytest.mark.parametrize(
    ("changes", "stenosis", "words"),
    [
        ({"confidence": np.where(np.arange(len(LINE.points)) == 9, 0.3, 1)}, GRADED, "1 mm doubtful"),
        ({"stop_reasons": (StopReason.LEFT_SCAN, StopReason.LOST)}, GRADED, "end: lost"),
        ({"alternatives": (Alternative(LINE.points[9], 0.4, LINE),)}, GRADED, "another branch has probability 40%"),
        ({}, SimpleNamespace(interval=None, finding=Finding.OCCLUSION), "occlusion"),
        ({}, SimpleNamespace(interval=(30, 75)), "stenosis anywhere from 30 to 75%"),
    ],
)
def test_each_warning_sign_is_named_and_ranks_above_a_sure_track(changes, stenosis, words):
    assert doubt.of_vessel(SURE, GRADED) == {"doubt": 0, "doubts": ""}
    found = doubt.of_vessel(replace(SURE, **changes), stenosis)
    assert (found["doubts"], 0.2 <= found["doubt"] <= 1) == (words, True)


def test_a_sure_track_that_is_short_for_its_name_is_doubtful_unless_a_person_made_it():
    lengths = [("ICA", 200)] * 9 + [("ECA", 60)] * 8 + [("ICA", 60), ("ICA", 60)]
    rows = [{"status": "ok", "name": name, "length_mm": mm, "doubt": 0, "doubts": ""} for name, mm in lengths]
    rows[-1]["corrected"] = True
    doubt.mark_unusual_lengths(rows)
    assert [row["doubts"] for row in rows] == [""] * 17 + ["much shorter than the usual 200 mm", ""]
