import io
import json
import re
import zipfile
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesvessel import Artery, Caution, CautionKind, Finding, InputError, Lumen, Scan, Stenosis, StopReason
from bayesvessel.io.result import Result, load_result, result_from_bytes, result_to_bytes, save_result
from bayesvessel.io.stored import restored, stored
from bayesvessel.measures.grading import grade_stenosis
from bayesvessel.model.arrays import Array
from bayesvessel.phantom import neck_phantom
from bayesvessel.pipeline import measure_stenosis
from lumen_phantoms import round_lumen
from sample_vessels import eventful_track, track_through

SAMPLE = Path(__file__).with_name("result-version-1.npz")
# Files written by version 0.1.0, with the grades that it gave them. Between them they reach each of its notes.
GRADES = zipfile.ZipFile(Path(__file__).with_name("grades-version-1.zip"))
RELEASED = json.loads(GRADES.read("grades.json"))


def assert_same(first, second):
    if is_dataclass(first):
        for each in fields(first):
            assert_same(getattr(first, each.name), getattr(second, each.name))
    elif isinstance(first, tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(first, second)


def with_header(**changes):
    arrays, buffer = dict(np.load(SAMPLE)), io.BytesIO()
    np.savez(buffer, **arrays | {"header": json.dumps(json.loads(str(arrays["header"])) | changes)})
    return buffer.getvalue()


def test_a_result_reloads_whole(tmp_path):
    phantom = neck_phantom(small=True)
    track = eventful_track(phantom)
    stenosis = measure_stenosis(phantom.scan, track, reference_mm=np.float64(55))
    result = Result.of(phantom.scan, track, "Gauche é 頸", stenosis)
    save_result(result, tmp_path / "résultat")
    again = load_result(tmp_path / "résultat")
    assert_same(result, again)
    assert again.stenosis.summary() == stenosis.summary()
    assert again.geometry.matches(phantom.scan)
    assert not again.geometry.matches(phantom.scan.crop_around(phantom.click, 10))


def test_a_bare_track_reloads():
    result = Result(track_through([(0, 0, 0), (1, 2, 3)]))
    again = result_from_bytes(result_to_bytes(result))
    assert_same(result, again)
    assert again.stenosis is None


def test_version_1_keeps_opening():
    result = load_result(SAMPLE)
    assert (result.name, result.version, result.stenosis_markers) == ("Sample", "0.1.0", (None, 32.0))
    assert result.track.length == pytest.approx(39.5, abs=0.6)
    assert result.track.stop_reasons == (StopReason.SET_BY_USER, StopReason.SET_BY_USER)
    assert result.track.alternatives[0].probability == 0.25
    assert result.track.visited.voxels.shape == (2, 3, 4)
    assert result.geometry.size == (65, 81, 116)
    assert result.lumen.least_diameters.min() == pytest.approx(2 * result.track.radii.min(), abs=0.4)


@pytest.mark.parametrize("name", RELEASED)
def test_version_1_keeps_the_grade_that_it_had_also_when_saved_again(name):
    loaded = result_from_bytes(GRADES.read(name))
    for stenosis in (loaded.stenosis, result_from_bytes(result_to_bytes(loaded)).stenosis):
        summary = stenosis.summary()
        assert {key: summary[key] for key in RELEASED[name]["summary"]} == RELEASED[name]["summary"]
        # The words are today's, with the worst finding first. Every figure and reservation of the old ones is in them.
        claims = re.findall(r"\d+% NASCET \(.*?\)|\d+% at \d+ mm|partly unseen|^[^:]+$", RELEASED[name]["headline"])
        assert claims and all(claim.lower() in stenosis.headline.lower() for claim in claims)
        lesions = [
            (each.position, each.start, each.stop, each.least_diameter, each.nascet_percent, each.beyond_neck)
            for each in stenosis.lesions
        ]
        np.testing.assert_allclose(lesions, RELEASED[name]["lesions"])


def test_a_saved_grade_is_not_computed_again_until_a_marker_moves():
    todays = grade_stenosis(round_lumen([(0, 5), (30, 5), (35, 2), (40, 5), (90, 5)]), 35, 70)
    by_other_rules = replace(
        todays, nascet_percent=12.5, cautions=(Caution(CautionKind.WALL_NOT_SEEN, "A.", 0.3, 1, 2),)
    )
    loaded = result_from_bytes(result_to_bytes(Result(track_through([(0, 0, 0), (0, 0, 90)]), stenosis=by_other_rules)))
    assert (loaded.stenosis.nascet_percent, loaded.stenosis.cautions) == (12.5, by_other_rules.cautions)
    assert loaded.stenosis.moved(reference_mm=70).percent == todays.percent > 50


@dataclass(frozen=True)
class Earlier:
    name: str


@dataclass(frozen=True)
class Later(Earlier):
    landmarks: dict[str, float] = field(default_factory=dict)
    segments: tuple[Earlier, ...] = ()
    widths: Array | None = None


def through_json(value, kind):
    arrays = {}
    return restored(kind, json.loads(json.dumps(stored(value, "value", arrays))), arrays)


def test_a_new_field_is_stored_and_takes_its_default_in_earlier_files():
    later = Later("ICA", {"bulb": 3.5}, (Earlier("petrous"),), np.arange(3.0))
    assert_same(later, through_json(later, Later))
    assert through_json(Earlier("ICA"), Later) == Later("ICA")


def test_an_artery_that_does_not_fill_can_be_stored_and_summed_up():
    artery = through_json(Artery("left vertebral", None, Stenosis(Lumen.empty(), Finding.OCCLUSION)), Artery)
    assert (artery.track, artery.stenosis.summary()["finding"]) == (None, "occlusion")
    with pytest.raises(InputError, match="no markers"):
        artery.stenosis.moved(3)
    with pytest.raises(InputError, match="No part of left vertebral fills"):
        artery.centerline  # noqa: B018


def test_a_stored_map_keeps_no_path_of_its_scan():
    visited = Scan(np.ones((2, 2, 2)), np.eye(4), dicom_files=(Path("Doe^Jane/1.dcm"),))
    data = result_to_bytes(Result(replace(track_through([(0, 0, 0), (1, 2, 3)]), visited=visited)))
    assert "Doe" not in str(np.load(io.BytesIO(data))["header"])


def test_an_earlier_result_is_not_overwritten_unasked(tmp_path):
    track = track_through([(0, 0, 0), (1, 2, 3)])
    save_result(Result(track, "first"), tmp_path / "result.npz")
    with pytest.raises(InputError, match="exists already"):
        save_result(Result(track, "second"), tmp_path / "result.npz")
    assert load_result(tmp_path / "result.npz").name == "first"


def test_a_newer_format_asks_for_an_update():
    with pytest.raises(InputError, match=r"bayesvessel 9\.0\. Update"):
        result_from_bytes(with_header(format_version=3, version="9.0"))


def test_other_files_are_named_as_such(tmp_path):
    np.savez(tmp_path / "other.npz", points=np.zeros(3))
    (tmp_path / "text.npz").write_text("r,a,s")
    for name in ("other.npz", "text.npz"):
        with pytest.raises(InputError, match=f"{name} is not a bayesvessel result"):
            load_result(tmp_path / name)
    with pytest.raises(InputError, match=r"missing\.npz cannot be read"):
        load_result(tmp_path / "missing.npz")


@given(st.floats(0, 0.999))
def test_a_file_cut_short_is_refused(share):
    data = SAMPLE.read_bytes()
    with pytest.raises(InputError):
        result_from_bytes(data[: int(share * len(data))])
