"""Real processes, really killed."""

import random
import signal as signals
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from bayesvessel import InputError
from bayesvessel.cohort import capacity, executors
from bayesvessel.cohort.cases import TRACK, Case, Recipe, Task
from bayesvessel.cohort.privacy import failure
from bayesvessel.cohort.run import run_cohort
from studies import finished, table_of, write_study

ROWS = ["a.nrrd,left", "a.nrrd,unlucky", "b.nrrd,left", "b.nrrd,far,0,0,900", "c.nrrd,left"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="the faults are POSIX signals")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A manifest, and the table of an undisturbed run in this process."""
    folder = tmp_path_factory.mktemp("study")
    run = run_cohort(write_study(folder, ROWS), folder / "serial", workers=0, brief=True)
    assert [row["name"] for row in run.failed] == ["far"]
    return folder / "manifest.csv", run.table.read_bytes()


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(manifest, out, workers):
    command = [sys.executable, "-m", "bayesvessel", "batch", manifest, "--out", out, "--brief", "--workers", workers]
    # A shell's background job ignores Ctrl+C, and so would its children.
    heed = None if sys.platform == "win32" else lambda: signals.signal(signals.SIGINT, signals.SIG_DFL)
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, preexec_fn=heed)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@posix_only
def test_a_killed_worker_costs_nothing_and_processes_give_the_serial_table(study, tmp_path, faults):
    before = psutil.Process().children()
    assert run_cohort(study[0], tmp_path / "out", workers=2, brief=True).table.read_bytes() == study[1]
    assert (tmp_path / "struck").exists()
    assert not list(tmp_path.glob("out/cases/.bayesvessel-*"))
    assert psutil.Process().children() == before


@posix_only
def test_a_crash_fails_its_own_rows_only(tmp_path, faults):
    manifest = write_study(tmp_path, ["segfault.nrrd,left", "segfault.nrrd,right", "a.nrrd,fatal", "a.nrrd,left"])
    errors = [row["error"] for row in run_cohort(manifest, tmp_path / "out", workers=1, brief=True).rows]
    crashed = "The worker crashed (Segmentation fault"
    assert [error and error.startswith(crashed) for error in errors] == [True, True, True, None]
    assert ["reading the scan" in error for error in errors[:3]] == [True, True, False]


def test_a_reader_that_hangs_is_stopped(tmp_path, faults):
    manifest = write_study(tmp_path, ["hang.nrrd,left"])
    (row,) = run_cohort(manifest, tmp_path / "out", workers=1, timeout_minutes=0.02).rows
    assert row["error"] == "The worker was stopped at the limit of 0.02 minutes while reading the scan."


@posix_only
@pytest.mark.parametrize(("signal", "code"), [(2, 130), (9, -9)])
def test_workers_end_with_their_run(tmp_path, faults, signal, code):
    run = start(write_study(tmp_path, ["hang.nrrd,left"]), tmp_path / "out", "1")
    wait_for((tmp_path / "hang.nrrd.reached").exists)
    (worker,) = run.children()
    run.send_signal(signal)
    assert run.wait(300) == code
    wait_for(lambda: is_gone(worker))


def test_a_run_killed_at_random_moments_loses_nothing_and_ends_with_the_same_table(study, tmp_path):
    out, moments, kept = tmp_path / "out", random.Random(0), {}
    for _ in range(2):
        run = start(study[0], out, "1")
        wait_for(lambda: len(finished(out)) > len(kept) or len(kept) == 4)  # noqa: B023
        time.sleep(moments.uniform(0, 0.4))
        everyone = [run, *run.children()]
        for process in everyone:
            process.kill()
        wait_for(lambda: all(map(is_gone, everyone)))  # noqa: B023
        assert finished(out).items() >= kept.items()
        kept = finished(out)
    resumed = run_cohort(study[0], out, workers=0, brief=True)
    assert (resumed.reused, resumed.table.read_bytes()) == (len(kept), study[1])
    assert finished(out).items() >= kept.items()


@posix_only
def test_a_dask_cluster_gives_the_serial_table_and_survives_a_crash(study, tmp_path, faults):
    distributed = pytest.importorskip("distributed")
    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **where) as cluster:
        run = run_cohort(study[0], tmp_path / "out", scheduler=cluster.scheduler_address, brief=True)
        assert run.table.read_bytes() == study[1]
        assert (tmp_path / "struck").exists()
        run_cohort(write_study(tmp_path, ["segfault.nrrd,left"]), tmp_path / "crash", scheduler=cluster)
        assert "Segmentation fault" in table_of(tmp_path / "crash")[0]["error"]
        assert not psutil.Process(cluster.workers[0].pid).children()


def test_a_scheduler_that_does_not_answer_is_named(study, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(InputError, match="No Dask scheduler answers"):
        closed.bind(("127.0.0.1", 0))
        run_cohort(study[0], tmp_path / "out", scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("scan_gib", "cores", "memory_gib", "expected"),
    [([0] * 99, 8, 64, 8), ([0] * 3, 8, 64, 3), ([0] * 99, 8, 2, 4), ([0, 1, 0, 1, 0], 8, 9.7, 3), ([9], 8, 1, 1)],
)
def test_workers_are_as_many_as_cores_and_memory_allow(scan_gib, cores, memory_gib, expected):
    recipe = Recipe(TRACK, None, None, None, False, 1)
    tasks = [Task(recipe, (), size * 2**30) for size in scan_gib]
    assert capacity.worker_count(tasks, cores, memory_gib * 2**30) == expected


def test_the_limits_of_a_container_or_job_count(tmp_path, monkeypatch):
    for name, text in {"job/memory.max": "3000", "job/step/memory.max": "max"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(capacity, "GROUPS", tmp_path)
    monkeypatch.setattr(capacity, "OWN_GROUP", tmp_path / "own")
    assert capacity.usable_memory() == 3000


def test_what_python_prints_as_it_starts_does_not_matter(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome to the cluster')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (row,) = run_cohort(
        write_study(tmp_path, ["a.nrrd,far,0,0,900"]), tmp_path / "out", workers=1, timeout_minutes=2
    ).rows
    assert "outside the scan" in row["error"]


def test_a_lost_dask_worker_is_the_cause():
    lost = pytest.importorskip("distributed").KilledWorker("task", SimpleNamespace(address="here"), 3)
    assert "lost each Dask worker" in failure(Case(2, "key", "a.nrrd"), lost).error
