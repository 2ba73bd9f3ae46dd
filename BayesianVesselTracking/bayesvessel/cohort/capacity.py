"""How many workers this computer can carry."""

from __future__ import annotations

import heapq
import itertools
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *(math.ceil(quota / period) for quota, period in _limits("cpu.max"))])


def usable_memory() -> int:
    return int(min([psutil.virtual_memory().available, *(limit for (limit,) in _limits("memory.max"))]))


def _limits(name: str) -> list[list[int]]:
    """What a container or a SLURM job allows this process: its Linux control group's limits, and those above it."""
    limits = []
    with suppress(OSError):
        group = Path(OWN_GROUP.read_text().rpartition("::/")[2].strip())
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # no limit reads "max"
                limits.append([int(word) for word in (GROUPS / level / name).read_text().split()])
    return limits
