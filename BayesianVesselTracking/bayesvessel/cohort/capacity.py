"""How many workers this computer can carry."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

from .cases import FOREST, TRACK, Task

WORKER_BYTES = {TRACK: 2**29, FOREST: 2**31}  # the libraries and the method, at its largest
BYTES_PER_STORED_BYTE = 4  # lossless compression shrinks a scan about three times
GROUPS, OWN_GROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def worker_count(tasks: Sequence[Task], cores: int, memory: float) -> int:
    """One for each core, or fewer if the largest scans would not fit in memory side by side."""
    needs = (WORKER_BYTES[task.recipe.kind] + BYTES_PER_STORED_BYTE * task.scan_bytes for task in tasks)
    return max(sum(total <= memory for total in itertools.accumulate(heapq.nlargest(cores, needs))), 1)


def usable_cores() -> int:
    return int(joblib.cpu_count())


def usable_memory() -> int:
    """Also within what a container or a SLURM job allows: the limits of our Linux control group and those above it."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = Path(OWN_GROUP.read_text().rpartition("::/")[2].strip())
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit reads "max"
                limits.append(int((GROUPS / level / "memory.max").read_text()))
    return int(min(limits))
