"""The hidden folders in which results are written, and clearing away those of runs that were killed."""

import platform
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PATTERN = ".bayesvessel-" + "[0-9a-f]" * 12
OWNER = "owner"  # a file with the computer's name, locked for as long as its process lives
UNOWNED_SECONDS = 60  # a folder has no owner for a moment only
FOREIGN_SECONDS = 24 * 3600  # a cluster's file system may not show one computer's locks to another


def hidden_name() -> str:
    return f".bayesvessel-{uuid.uuid4().hex[:12]}"


@contextmanager
def owned(folder: Path) -> Iterator[None]:
    with (folder / OWNER).open("w", encoding="utf-8") as file:
        with suppress(OSError):  # a file system without locks refuses them to `sweep` too, which then keeps off
            _lock(file)
        print(platform.node(), file=file, flush=True)
        yield


def sweep(parent: Path, nested: bool = False, alone: bool = False) -> None:
    """What a killed run leaves can name a patient, and would lie among results that name nobody.

    `alone` is for a caller who knows that no other run writes here.
    """
    for folder in [*parent.glob(PATTERN), *(parent.glob(f"*/{PATTERN}") if nested else ())]:
        with suppress(OSError):
            if alone or _is_abandoned(folder):
                # Windows refuses the renaming while a file in it is open. It also stops a late writer publishing half.
                shutil.rmtree(folder.rename(folder.with_name(hidden_name())))


def _is_abandoned(folder: Path) -> bool:
    age, owner = time.time() - folder.stat().st_mtime, folder / OWNER
    if not owner.exists() or not owner.stat().st_size:
        return age > UNOWNED_SECONDS
    with owner.open("r+", encoding="utf-8") as file:
        _lock(file)
        return file.read().strip() == platform.node() or age > FOREIGN_SECONDS


def _lock(file: IO[str]) -> None:
    """Raises if it is held. Slicer's own process runs this, and has no library for locks."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
