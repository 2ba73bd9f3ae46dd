import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

import cmake_lists
from BayesianVesselTrackingLib import Logic, engine
from BayesianVesselTrackingLib.worker import packages
from BayesianVesselTrackingLib.worker.client import Worker
from BayesianVesselTrackingLib.worker.server import report
from bayesvessel.embedding import WorkerError
from bayesvessel.errors import InputError
from bayesvessel.tracking.settings import TrackSettings
from slicer_standin.processes import finish, is_running, soon


@pytest.fixture
def worker():
    yield (worker := Worker())
    worker.close()


def test_one_process_answers_every_call_and_reports_progress(worker):
    assert finish(worker.call(os.getpid)) == finish(worker.call(os.getpid)) != os.getpid()
    finish(worker.call(report, 0.25, "Größe"))
    assert worker.progress == (0.25, "Größe")


def test_errors_keep_their_kind_and_the_worker_lives_on(worker):
    pid = finish(worker.call(os.getpid))
    with pytest.raises(InputError, match="Unknown preset"):
        finish(worker.call(TrackSettings.preset, "nonsense"))
    with pytest.raises(WorkerError, match="ZeroDivisionError") as caught:
        finish(worker.call(divmod, 1, 0))
    assert "Traceback" in caught.value.details
    assert finish(worker.call(os.getpid)) == pid


def test_a_crash_is_reported_and_the_next_call_works(worker):
    with pytest.raises(WorkerError, match="stopped unexpectedly"):
        finish(worker.call(os._exit, 1))
    assert finish(worker.call(abs, -2)) == 2


def test_cancel_ends_a_python_that_a_launcher_started(worker, tmp_path, monkeypatch):
    launcher = tmp_path / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    pid = finish(worker.call(os.getpid))
    assert finish(worker.call(os.getppid)) != os.getpid()
    steps = worker.call(time.sleep, 600)
    next(steps)
    steps.close()
    assert soon(lambda: not is_running(pid))


def test_when_slicer_crashes_the_busy_worker_ends_and_deletes_its_files():
    script = """
import os, time
from BayesianVesselTrackingLib.worker.client import Worker
worker = Worker()
for _ in worker.call(os.getpid): time.sleep(0.01)
worker.send(time.sleep, 600)
print((worker.folder / "pid").read_text(), worker.folder, flush=True)
os._exit(1)
"""
    output = subprocess.run([sys.executable, "-c", script], cwd=cmake_lists.MODULE, capture_output=True, text=True)
    pid, folder = output.stdout.strip().split(" ", 1)
    assert soon(lambda: not is_running(int(pid)))
    assert not Path(folder).exists()


def test_the_worker_survives_a_system_that_clears_its_temporary_folder(worker):
    finish(worker.call(abs, 1))
    shutil.rmtree(worker.folder)
    assert finish(worker.call(abs, -3)) == 3


def test_kernels_are_cached_outside_the_install_folder_under_any_names(worker, tmp_path, monkeypatch):
    installed, home = tmp_path / "Program Files é", tmp_path / "Zoë 血管"
    installed.mkdir()
    (installed / "one_kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef twice(x): return 2 * x\n")
    installed.chmod(0o555)
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setenv("BAYESVESSEL_HOME", str(home))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "Temp ü"))
    (tmp_path / "Temp ü").mkdir()
    finish(
        worker.call(exec, f"import sys; sys.path.append({str(installed)!r}); import one_kernel; one_kernel.twice(2)")
    )
    assert list(home.rglob("one_kernel*.nbi")) and not list(installed.rglob("*.nbi"))


@pytest.fixture
def installer(logic, tmp_path, monkeypatch):
    """A logic whose pip sees only a folder of tiny wheels, one for each requirement."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    for name, version in packages.LEAST_VERSIONS.items():
        with zipfile.ZipFile(wheels / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}/__init__.py", "private = True")
            wheel.writestr(
                f"{name}-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            )
            wheel.writestr(
                f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{name}-{version}.dist-info/RECORD", "")
    for name, value in (("BAYESVESSEL_HOME", tmp_path / "Zoë 血管"), ("PIP_FIND_LINKS", wheels), ("PIP_NO_INDEX", 1)):
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(engine, "Worker", Worker)
    yield (own := Logic(logic.scene)), wheels
    own.close()


def test_packages_go_to_a_private_folder_that_only_the_worker_sees(installer):
    import numpy

    logic, _ = installer
    logic.install_packages()
    assert finish(logic.worker.call(eval, "__import__('numpy').private and __import__('numba').private"))
    assert not hasattr(numpy, "private") and str(packages.folder()) not in sys.path
    assert [path.name for path in packages.home().iterdir()] == ["packages"]


def test_a_package_of_slicers_that_is_too_old_or_too_new_counts_as_missing(monkeypatch):
    monkeypatch.setattr(packages, "_slicer_has", packages._slicer_has.__wrapped__)
    monkeypatch.setattr(
        "importlib.metadata.version", {"pydicom": "2.4.4", "matplotlib": "3.11.0rc1", "numba": "9.0"}.get
    )
    assert packages.missing(("pydicom", "matplotlib", "numba")) == ["pydicom", "numba"]


def test_a_failed_installation_says_what_to_do_and_leaves_nothing(installer):
    logic, wheels = installer
    next(wheels.glob("numba*")).unlink()
    with pytest.raises(WorkerError, match=r"(?s)Slicer's own packages are unchanged") as caught:
        logic.install_packages()
    assert f'"{sys.executable}" -m pip' in str(caught.value)
    assert "No matching distribution found for numba" in caught.value.details
    assert not list(packages.home().iterdir())


def test_a_home_that_cannot_be_written_is_named(installer, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BAYESVESSEL_HOME", str(tmp_path / "file"))
    with pytest.raises(WorkerError, match="BAYESVESSEL_HOME"):
        installer[0].install_packages()


@pytest.mark.parametrize("refusals", [3, 10**9])
def test_an_installation_whose_files_are_still_held_is_not_lost(installer, monkeypatch, refusals):
    (logic, wheels), rename, left = installer, Path.rename, [refusals]

    def held(path, target):
        left[0] -= 1
        if left[0] >= 0:
            raise PermissionError(13, "Access is denied")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", held)
    monkeypatch.setattr(packages, "RELEASE_WITHIN_S", 0.5, raising=False)
    if refusals > 3:
        with pytest.raises(WorkerError, match="download is kept"):
            logic.install_packages()
        left[0] = 0
        next(wheels.glob("numba*")).unlink()  # so a second download would fail
    logic.install_packages()
    assert [path.name for path in packages.home().iterdir()] == ["packages"] and (packages.folder() / "numba").is_dir()


def test_pip_and_the_compiler_say_how_far_they_are(installer, worker, monkeypatch):
    heard = []
    monkeypatch.setattr(Worker, "hear", lambda self, message: heard.append(message))
    installer[0].install_packages()
    shares = [share for share, _ in heard]
    assert len(set(shares)) > 8 and shares == sorted(shares)

    monkeypatch.setenv("BAYESVESSEL_HOME", str(packages.home() / "without the tiny wheels"))
    script = "from BayesianVesselTrackingLib.worker import tasks; import numba\n"
    finish(worker.call(exec, script + "with tasks.compiling_shown(): numba.njit(lambda: 1)()"))
    assert "Compiling" in heard[-1][1] and heard[-1][0] > 0


def test_the_worker_loads_none_of_slicers_itk_plugins(worker, monkeypatch):
    monkeypatch.setenv("ITK_AUTOLOAD_PATH", "ITKFactories")
    assert finish(worker.call(os.getenv, "ITK_AUTOLOAD_PATH")) is None


def test_voxels_left_by_a_crash_are_deleted_at_the_next_start_and_those_in_use_are_not(worker, tmp_path, monkeypatch):
    script = """
import os
from BayesianVesselTrackingLib.worker.client import Worker
worker = Worker()
(worker.folder / "scan.npy").touch()
os._exit(1)
"""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (in_use := worker.folder / "scan.npy").touch()
    subprocess.run([sys.executable, "-c", script], cwd=cmake_lists.MODULE)
    assert len(list(tmp_path.rglob("scan.npy"))) == 2
    Worker().close()
    assert list(tmp_path.rglob("scan.npy")) == [in_use]
