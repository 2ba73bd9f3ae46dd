"""The private folder that holds Numba. Only the worker has it on its path, so Slicer's packages stay as they are."""

import functools
import importlib.metadata
import logging
import os
import re
import runpy
import shutil
import sys
import sysconfig
import time
import uuid
from pathlib import Path

from bayesvessel import InputError
from bayesvessel.embedding import Steps, WorkerError

from .server import report

# SciPy comes along because the NumPy that suits Numba may not be one that Slicer's SciPy accepts.
# Slicer has no Matplotlib, NiBabel, Jinja or image codecs, and 5.10 has an older pydicom.
LEAST_VERSIONS = {
    "numba": "0.62",
    "numpy": "2.0",
    "scipy": "1.13",
    "matplotlib": "3.11",
    "pydicom": "3.0",
    "highdicom": "0.29",
    "nibabel": "5.5",
    "jinja2": "3.1",
    "imagecodecs": "2026.3",
    "tifffile": "2026.4",
}
TOO_NEW = {"numba": "0.69"}  # as in pyproject.toml
REQUIREMENTS = tuple(
    f"{name}>={version}" + (f",<{TOO_NEW[name]}" if name in TOO_NEW else "") for name, version in LEAST_VERSIONS.items()
)
FOR_KERNELS, FOR_PICTURES = ("numba",), ("matplotlib", "jinja2")
FOR_DICOM, FOR_READING = ("pydicom", "imagecodecs"), ("pydicom", "imagecodecs", "nibabel", "tifffile")
FOR_PACS = (*FOR_DICOM, "highdicom")
CHECKED = "checked"  # a file in a download that is whole and loads
RELEASE_WITHIN_S = 15.0


class PackagesMissing(InputError):
    """Raised before any work starts, so that the caller can ask, install and try again."""


def home() -> Path:
    """One folder per kind of Python: an upgraded Slicer must not load another's binaries."""
    root = Path(os.environ.get("BAYESVESSEL_HOME") or Path.home() / ".bayesvessel").absolute()
    return root / f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"


def folder() -> Path:
    return home() / "packages"


def staging_folder() -> Path:
    """That of an earlier download, if only its last step failed."""
    kept = [file.parent for file in home().glob(f"installing-*/{CHECKED}")]
    return kept[0] if kept else home() / f"installing-{os.getpid()}"


def missing(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if not ((folder() / name).is_dir() or _slicer_has(name))]


@functools.cache
def _slicer_has(name: str) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)[:2]]

    try:
        found = numbers(importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        return False
    return found >= numbers(LEAST_VERSIONS[name]) and (name not in TOO_NEW or found < numbers(TOO_NEW[name]))


def require(names: tuple[str, ...]) -> None:
    if absent := missing(names):
        wanted = " and ".join(f"{name} {LEAST_VERSIONS[name]}" for name in absent)
        raise PackagesMissing(
            f"This needs {wanted} or later, which Slicer lacks. "
            f"Let the module's panel install it into {folder()}, or call logic.install_packages()."
        )


class _PipProgress(logging.Handler):
    collected = 0

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage().strip()
        self.collected += line.startswith(("Collecting", "Processing"))
        if line.startswith("Installing collected"):
            report(0.7, "Unpacking, which can take minutes")
        elif line.startswith(("Collecting ", "Processing ", "Downloading ")):
            name = re.split(r"[-<>=!~]", Path(line.split()[1]).name)[0]
            report(0.7 * self.collected / (self.collected + len(REQUIREMENTS)), f"Fetching {name}")


def download(staging: Path) -> None:
    """Runs in the worker, and runs pip in that very process, so that Cancel leaves nothing running."""
    report(0.0, "Starting the download")
    logging.getLogger("pip").addHandler(_PipProgress(logging.INFO))
    options = ["--only-binary", ":all:", "--no-input", "--disable-pip-version-check", "--progress-bar", "off"]
    sys.argv = ["pip", "install", "--target", str(staging), "--no-warn-conflicts", *options, *REQUIREMENTS]
    try:
        runpy.run_module("pip", run_name="__main__")
    except SystemExit as ended:
        if ended.code:
            raise WorkerError("pip could not install them.") from None


def try_out(staging: Path) -> None:
    """Runs in a new worker: fails unless what was downloaded loads."""
    report(0.9, "Checking the installation")
    sys.path.insert(0, str(staging))
    for name in LEAST_VERSIONS:
        importlib.import_module(name)
    (staging / CHECKED).touch()


def publish(staging: Path) -> Steps[None]:
    """Windows refuses while a worker that was just killed, or a virus scanner, still holds a file."""
    deadline, replaced = time.monotonic() + RELEASE_WITHIN_S, home() / f"replaced-{uuid.uuid4().hex}"
    while staging.exists():
        try:
            if folder().exists():
                folder().rename(replaced)  # whole or not at all, unlike deleting it
            staging.rename(folder())
        except PermissionError as error:
            if time.monotonic() > deadline:
                raise WorkerError("Another program holds its files. The download is kept for the next try.") from error
            yield
    shutil.rmtree(replaced, ignore_errors=True)


def advice(cause: Exception) -> str:
    requirements = " ".join(f'"{requirement}"' for requirement in REQUIREMENTS)
    return (
        f"Numba could not be installed: {cause} Slicer's own packages are unchanged.\n"
        f"Check the internet connection or proxy, and that {home()} can be written "
        "(the environment variable BAYESVESSEL_HOME chooses another place), then try again. Or install by hand:\n"
        f'"{sys.executable}" -m pip install --only-binary :all: --target "{folder()}" {requirements}'
    )
