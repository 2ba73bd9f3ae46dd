import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bayesvessel import Cancelled, InputError
from bayesvessel.io.output_names import DICOM_FILES, FOREST_FILES, VESSEL_FILES
from bayesvessel.io.safe_output import MANIFEST, output_file, output_folder


def publish(folder, files, overwrite=False):
    with output_folder(folder, overwrite) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_result_appears_only_when_it_is_whole(tmp_path):
    folder = tmp_path / "new é" / "out"
    with output_folder(folder) as staging:
        (staging / "a").write_text("1")
        assert not folder.exists()
    assert contents(tmp_path) == {"new é/out/a": "1"}


@pytest.mark.parametrize("output", [output_folder, output_file])
@pytest.mark.parametrize("error", [Cancelled, KeyboardInterrupt, FileNotFoundError])
def test_a_failure_leaves_nothing(tmp_path, output, error):
    with pytest.raises(error), output(tmp_path / "new" / "out") as staging:
        staging.touch()
        raise error
    assert list(tmp_path.iterdir()) == []


def test_an_earlier_result_is_refused_before_the_work(tmp_path):
    publish(tmp_path, {"a": "1"})
    with pytest.raises(InputError, match="earlier result"), output_folder(tmp_path):
        pytest.fail("the work began")
    assert contents(tmp_path) == {"a": "1"}


def test_overwriting_replaces_our_files_and_keeps_all_others(tmp_path):
    (tmp_path / "scan").write_text("mine")
    publish(tmp_path, {"a": "1", "edited": "1", "stale": "1", "old/b": "1", "shared/c": "1"})
    for name in ("edited", "shared/notes", "clash"):
        (tmp_path / name).write_text("mine")
    publish(tmp_path, {"a": "2", "edited": "2", "clash": "2"}, overwrite=True)
    mine = dict.fromkeys(["scan", "shared/notes", "kept-1.edited", "kept-1.clash"], "mine")
    assert contents(tmp_path) == {"a": "2", "edited": "2", "clash": "2", **mine}
    assert not (tmp_path / "old").exists()


def test_a_file_of_the_same_name_is_not_replaced_unasked(tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        publish(tmp_path, {"a": "1", "b": "1"})
    assert contents(tmp_path) == {"b": "mine"}


def test_a_list_of_version_1_is_understood_and_reaches_no_further_than_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("outside", "out/stale"):
        (tmp_path / name).write_text("1")
    listed = {"version": 1, "files": {"stale": 2212294583, "../outside": 2212294583}}
    (tmp_path / "out" / MANIFEST).write_text(json.dumps(listed))
    publish(tmp_path / "out", {"a": "2"}, overwrite=True)
    assert contents(tmp_path) == {"outside": "1", "out/a": "2"}


@pytest.mark.parametrize("failing", range(5))
def test_a_failed_move_brings_the_earlier_result_back(tmp_path, monkeypatch, failing):
    publish(tmp_path, {"a": "1", "b": "1"})
    replace, calls = Path.replace, iter(range(99))

    def unreliable(source, target):
        if next(calls) == failing:
            raise PermissionError(errno.EACCES, "Open in another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(InputError, match="another program"):
        publish(tmp_path, {"a": "2", "b": "2"}, overwrite=True)
    assert contents(tmp_path) == {"a": "1", "b": "1"}


@pytest.mark.parametrize("output", [output_folder, output_file])
def test_a_full_disk_is_named_before_or_during_the_work(tmp_path, monkeypatch, output):
    with pytest.raises(InputError, match="No space"), output(tmp_path / "out"):
        raise OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(InputError, match="disk is full"), output(tmp_path / "out") as staging:
        staging.touch()  # as by a writer that reports no errors
        monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with pytest.raises(InputError, match="disk is full"), output(tmp_path / "out"):
        pytest.fail("the work began")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("output", [output_folder, output_file])
def test_a_place_that_cannot_be_written_is_refused_before_the_work(tmp_path, monkeypatch, output):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"), output(tmp_path / "file" / "out"):
        pytest.fail("the work began")

    def read_only(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "mkdir", read_only)  # permission bits would not stop a test that runs as root
    with pytest.raises(InputError, match="Read-only"), output(tmp_path / "out"):
        pytest.fail("the work began")


def test_an_inner_failure_names_the_real_folder(tmp_path):
    with (
        pytest.raises(InputError) as caught,
        output_folder(tmp_path / "out") as staging,
        output_folder(staging / "inner"),
    ):
        raise OSError(errno.ENOSPC, "No space")
    assert str(caught.value) == f"{tmp_path / 'out' / 'inner'} cannot be written: No space."


def test_one_file_and_its_companion(tmp_path):
    for text in "12":
        with output_file(tmp_path / "a.mhd", overwrite=text == "2") as staging:
            staging.write_text(text), staging.with_suffix(".raw").write_text(text)
        assert contents(tmp_path) == {"a.mhd": text, "a.raw": text}
    with pytest.raises(InputError, match="exists already"), output_file(tmp_path / "a.mhd"):
        pytest.fail("the work began")


def test_a_clash_is_found_before_the_work(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="exists already"), output_folder(tmp_path, names=VESSEL_FILES):
        pytest.fail("the work began")


def test_an_operation_replaces_only_its_own_files(tmp_path):
    publish(tmp_path, {"result.npz": "1", "summary.json": "1"})
    with output_folder(tmp_path, names=DICOM_FILES):  # it needs no leave to lie beside a vessel
        pass
    publish(tmp_path, {"sections/00001.dcm": "1", "sections/00002.dcm": "1"}, overwrite=True)
    publish(tmp_path, {"sections/00001.dcm": "2"}, overwrite=True)
    assert contents(tmp_path) == {"result.npz": "1", "summary.json": "1", "sections/00001.dcm": "2"}
    with pytest.raises(InputError, match="of a vessel"), output_folder(tmp_path, True, FOREST_FILES):
        pytest.fail("the work began")
    publish(tmp_path, {"result.npz": "3"}, overwrite=True)
    publish(tmp_path, {"sections/00001.dcm": "3"}, overwrite=True)
    assert contents(tmp_path) == {"result.npz": "3", "sections/00001.dcm": "3"}


def test_an_input_that_an_earlier_result_wrote_stays(tmp_path):
    publish(tmp_path, {"phantom.nrrd": "1", "a": "1", "dicom/sections/00001.dcm": "1"})
    with pytest.raises(InputError, match="is an input"), output_folder(tmp_path, True, ["a"], [tmp_path / "a"]):
        pytest.fail("the work began")
    with output_folder(tmp_path, True, ["a"], [tmp_path / "phantom.nrrd", tmp_path / "dicom"]) as staging:
        (staging / "a").write_text("2")
    publish(tmp_path, {"a": "3"}, overwrite=True)
    assert contents(tmp_path) == {"phantom.nrrd": "1", "a": "3", "dicom/sections/00001.dcm": "1"}


@pytest.mark.parametrize("exists", [False, True])
def test_what_a_killed_run_left_is_removed_but_not_what_a_living_one_writes(tmp_path, exists):
    script = (
        "import sys; from bayesvessel.io.safe_output import output_folder\n"
        "with output_folder(sys.argv[1]) as staging: (staging / 'a.dcm').touch(); print(flush=True); input()"
    )
    out = tmp_path if exists else tmp_path / "out"
    with subprocess.Popen([sys.executable, "-c", script, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        publish(out, {"a": "1"})
        assert list(tmp_path.rglob("*.dcm"))
        run.kill()
    publish(out, {"a": "2"}, overwrite=True)
    assert not list(tmp_path.rglob("*.dcm"))
