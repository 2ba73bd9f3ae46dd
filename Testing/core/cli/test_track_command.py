import json
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
from pydicom import dcmread

import bayesvessel as bv
from bayesvessel import outputs
from bayesvessel.cli import main
from bayesvessel.cli.arguments import point_of, with_points_joined
from bayesvessel.io.curves import write_markups
from dicom_series import slices


@pytest.fixture(scope="module")
def phantom():
    return bv.neck_phantom(small=True)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, phantom):
    """Runs a command line in a folder that holds neck.nrrd. Gives its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    bv.write_volume(phantom.scan, "neck.nrrd")

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line.replace("CLICK", typed(phantom.click))))
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def tracked(run, monkeypatch):
    """The result of `track` with these options, without the time that the pictures take."""
    monkeypatch.setattr(outputs, "_write_pictures", lambda *arguments: None)

    def tracked(options):
        code, _, messages = run(f"track neck.nrrd --out out --overwrite {options}")
        assert code == 0, messages
        return bv.load_result("out/result.npz")

    return tracked


def typed(point):
    return ",".join(f"{mm:.2f}" for mm in point)


def distance(track, point):
    return np.linalg.norm(track.points - point, axis=1).min()


@pytest.mark.parametrize(
    "line",
    [
        "--seed -12.5,30,-7",
        "--seed=-12.5,30,-7",
        "--seed -12.5 30 -7",
        "--seed=-12.5 30 -7",
        "--seed -12.5, 30, -7",
        "--seed '(-12.5, 30, -7)'",
        "--seed [ -12.5 , 30 , -7 ]",
        "--seed L 12.5, A 30, I 7",
    ],
)
def test_a_point_may_be_typed_in_many_ways(line):
    *seed, scan = with_points_joined([*shlex.split(line), "42"])
    assert scan == "42"
    assert point_of("--seed", "=".join(seed).partition("=")[2]).tolist() == [-12.5, 30, -7]


def test_dicom_in_gives_every_output_and_only_the_dicom_export_names_the_patient(run, phantom, tmp_path):
    source = tmp_path / "Müller Zoë [CTA]"
    source.mkdir()
    for k, dataset in enumerate(slices(phantom.scan)):
        if k != 5:
            dataset.save_as(source / f"ID-4711-{k}", enforce_file_format=True)
    code, output, messages = run(
        f"track '{source}' --seed CLICK --out 'résultats/頸 1' --name '[red]Gauche[/b]' --dicom"
    )
    assert code == 0
    assert "[red]Gauche[/b]: " in output
    assert "Moderate stenosis" in output
    assert "Note: The 115 slices" in messages

    folder = tmp_path / "résultats/頸 1"
    summary = json.loads((folder / "summary.json").read_bytes())
    assert summary["stenosis"]["nascet_percent"] == pytest.approx(phantom.nascet_percent, abs=6)
    assert dcmread(next(folder.rglob("*.dcm"))).PatientID == "ID-4711"
    stored = str(np.load(folder / "result.npz")["header"]).encode()
    for content in (stored, *(path.read_bytes() for path in folder.iterdir() if path.is_file())):
        assert not [word for word in (b"ID-4711", b"[CTA]", b"ller^Zo", bytes(tmp_path)) if word in content]


def test_the_route_options_reach_the_tracker(tracked, phantom):
    common, external = phantom.truth.points[15], phantom.external.points[60]
    downward = tracked("--seed CLICK --direction down --set max-length-mm=30").track
    assert downward.points[0] == pytest.approx(phantom.click, abs=1)
    assert downward.points[-1, 2] < phantom.click[2] - 20
    assert downward.settings["max_length_mm"] == 30

    ended = tracked(f"--seed {typed(common)} --end {typed(external)}").track
    assert ended.points[-1] == pytest.approx(external, abs=1)

    write_markups(phantom.external.trimmed(30, 31), "via.mrk.json")
    assert distance(tracked(f"--seed {typed(common)} --via via.mrk.json").track, external) < 1


def test_a_click_below_the_fork_offers_the_other_branch(tracked, phantom):
    seed = typed(phantom.truth.points[15])
    taken = tracked(f"--seed {seed}").track
    other = tracked(f"--seed {seed} --branch 1").track
    assert sorted(distance(track, phantom.click) < 1 for track in (taken, other)) == [False, True]


def test_the_preset_and_the_markers_are_recorded(tracked):
    result = tracked("--seed CLICK --preset schaap2007 --set max_length_mm=25 --narrowest 5 --reference 20")
    assert (result.track.settings["model"], result.stenosis_markers) == ("schaap2007", (5, 20))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("neck.nrrd --seed 1,2", "--seed: '1,2' is not a point"),
        ("neck.nrrd --seed CLICK --via '[bold]x[/i]'", "--via: '[bold]x[/i]' is not a point"),
        ("neck.nrrd --seed curve.mrk.json", "--seed takes one point"),
        ("neck.nrrd --seed 900,0,0", "outside the scan"),
        ("'[/no]\x1b[2J.nrrd' --seed CLICK", "[/no]?[2J.nrrd"),
        ("neck.nrrd --seed CLICK --preset paper", "The presets are: default, schaap2007"),
        ("neck.nrrd --seed CLICK --set speed=3", "Unknown setting speed"),
        ("neck.nrrd --seed CLICK --set max_length_mm", "NAME=VALUE"),
        ("neck.nrrd --seed CLICK --set max_length_mm=1,5", "not '1,5'"),
        ("neck.nrrd --seed CLICK --set max_length_mm=nan", "from 5 to 3000 mm"),
        ("neck.nrrd --seed CLICK --narrowest 900", "--narrowest 900 is not on this track"),
        ("neck.nrrd --seed CLICK --dicom", "is not DICOM"),
        ("neck.nrrd --seed CLICK --branch 0", "--branch 0: this track has"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(run, phantom, tmp_path, options, cause):
    write_markups(phantom.truth, "curve.mrk.json")
    code, _, messages = run(f"track {options} --out new/folder")
    assert code == 2
    assert cause in messages
    assert sorted(path.name for path in tmp_path.iterdir()) == ["curve.mrk.json", "neck.nrrd"]


def test_an_earlier_result_is_noticed_before_the_scan_is_read_and_survives_a_failed_run(run, tracked, monkeypatch):
    tracked("--seed CLICK --name first")
    code, _, messages = run("track missing.nrrd --seed CLICK --out out")
    assert (code, "earlier result" in messages) == (2, True)

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(outputs, "_write_reformats", full_disk)
    code, _, messages = run("track neck.nrrd --seed CLICK --out out --name second --overwrite")
    assert (code, "No space left" in messages) == (2, True)
    assert bv.load_result("out/result.npz").name == "first"


def test_the_demo_needs_no_click_and_the_arteries_command_gives_the_same(run, tmp_path):
    code, output, _ = run("demo --out demo")
    assert code == 0
    found, worst = bv.load_arteries("demo"), "left internal carotid"
    assert len(found) >= 16 and found.worst_first()[0].name == worst
    assert found[worst].stenosis.nascet_percent == pytest.approx(75, abs=10)  # its lumen is under two voxels wide
    assert output.startswith("Left internal carotid: severe stenosis in the bulb")
    assert output.splitlines()[0] in (tmp_path / "demo" / "report.html").read_text(encoding="utf-8")
    assert run(output.rpartition("saved scan: bayesvessel ")[2])[0] == 0
    assert bv.load_result("FOLDER/result.npz").name == worst

    code, again, _ = run("arteries demo/phantom.nrrd --out all --window 300,1000")
    assert (code, again.splitlines()[0]) == (0, output.splitlines()[0])
    for line, cause in (("--window 300", "level and a width"), ("--dicom", "is not DICOM")):
        code, _, messages = run(f"arteries demo/phantom.nrrd --out other {line}")
        assert (code, cause in messages) == (2, True)
    assert "of all arteries" in run("track neck.nrrd --seed CLICK --out all --overwrite")[2]


def test_settings_are_listed_with_their_ranges(run):
    code, output, _ = run("settings --preset schaap2007")
    assert code == 0
    assert "max_length_mm=180.0\n    Longest track on each side of the seed (5 to 3000 mm)" in output


@pytest.mark.parametrize(("line", "code"), [("--help", 0), ("track --help", 0), ("track x --seed 1,2 --out y", 2)])
def test_help_and_typing_errors_load_no_heavy_library(line, code, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "bayesvessel", *line.split()]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    imported = {entry.rpartition("|")[2].strip() for entry in ended.stderr.splitlines()}
    assert ended.returncode == code
    assert "typer" in imported
    assert not imported & {"numba", "scipy", "matplotlib", "vtkmodules", "SimpleITK", "pydicom"}


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_run_that_is_told_to_end_leaves_nothing(tmp_path, name):
    script = (
        "import sys, time; from bayesvessel.cli import main; from bayesvessel.io.read import scans\n"
        # Short sleeps, since Python does not notice a signal that comes just before one long wait.
        "scans.read_scan = lambda *_, **__: print(flush=True) or [time.sleep(0.01) for _ in range(9000)]\n"
        "main(['track', 'a.nrrd', '--seed', '0,0,0', '--out', sys.argv[1]])"
    )
    command, pipe = [sys.executable, "-c", script, tmp_path], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as run:
        run.stdout.readline()
        assert list(tmp_path.iterdir())
        run.send_signal(getattr(signal, name))
        assert run.wait(60) == 128 + getattr(signal, name)
    assert not list(tmp_path.iterdir())


def test_overwriting_spares_the_scan_that_is_tracked(tracked, run, tmp_path):
    tracked("--seed CLICK")
    before = (tmp_path / "out" / "cpr-straightened.nrrd").read_bytes()
    code, _, messages = run("track out/cpr-straightened.nrrd --seed 0,0,20 --out out --overwrite")
    assert (code, "is an input" in messages) == (2, True)
    assert (tmp_path / "out" / "cpr-straightened.nrrd").read_bytes() == before
