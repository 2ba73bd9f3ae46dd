import io
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesvessel import InputError, StopReason
from bayesvessel.io.result import Result, load_result, result_from_bytes, result_to_bytes, save_result
from bayesvessel.phantom import neck_phantom
from bayesvessel.pipeline import measure_stenosis
from sample_vessels import eventful_track, track_through

SAMPLE = Path(__file__).with_name("result-version-1.npz")


def assert_same(first, second):
    if is_dataclass(first):
        for field in fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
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


def test_an_earlier_result_is_not_overwritten_unasked(tmp_path):
    track = track_through([(0, 0, 0), (1, 2, 3)])
    save_result(Result(track, "first"), tmp_path / "result.npz")
    with pytest.raises(InputError, match="exists already"):
        save_result(Result(track, "second"), tmp_path / "result.npz")
    assert load_result(tmp_path / "result.npz").name == "first"


def test_a_newer_format_asks_for_an_update():
    with pytest.raises(InputError, match=r"bayesvessel 9\.0\. Update"):
        result_from_bytes(with_header(format_version=2, version="9.0"))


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
