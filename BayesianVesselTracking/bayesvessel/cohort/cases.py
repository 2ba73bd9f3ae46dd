"""The values that pass between a run and its workers."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..model.settings import Settings
from ..version import __version__
from .fingerprint import fingerprint

TRACK, FOREST = "track", "forest"
OK, FAILED, WAITING = "ok", "failed", "waiting"
ALL_ARTERIES = "all arteries"  # the name of a row without a seed
Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """One row of a manifest: a vessel to track, or an image whose forest is wanted. Text is as it was typed."""

    row: int  # as a spreadsheet numbers it
    key: str  # names its folder and its correction
    scan: str
    name: str = ""
    case: str = ""
    series: str = ""
    mask: str = ""
    route: dict[str, Any] = field(default_factory=dict)  # the points for `track`, as lists
    space: str = ""  # where the scan's file states none
    modality: str = ""

    @property
    def is_whole(self) -> bool:
        """Whether it stands for all arteries of its scan."""
        return self.name == ALL_ARTERIES and not self.route


@dataclass(frozen=True)
class Job:
    case: Case
    stamp: str  # a digest of all that its result depends on
    corrected: bool = False


@dataclass(frozen=True)
class Recipe:
    """What is the same for all cases of a run."""

    kind: str
    settings: Settings
    base: Path  # where relative paths start
    out: Path
    brief: bool
    timeout: float  # seconds, for reading one scan or for one of its rows
    manifest: str = ""  # its name in `base`; empty for a folder of images
    show_paths: bool = False
    version: str = __version__
    code: str = field(default_factory=fingerprint)


@dataclass(frozen=True)
class Task:
    """The rows that share a scan, which is read once for them."""

    recipe: Recipe
    jobs: tuple[Job, ...]
    scan_bytes: int = 0


@dataclass(frozen=True)
class Outcome:
    key: str
    values: Row = field(default_factory=dict)
    error: str = ""  # fit for the table and the log: it names no file
    detail: str = ""  # for the private key

    @property
    def status(self) -> str:
        return FAILED if self.error else OK


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def identity_of(key: str) -> str:
    """The digest at its end, which is the same in every format."""
    return key.rpartition("_")[2]


def picture_name(artery: str) -> str:
    return f"{folder_name((artery,), artery)}.png"


def folder_name(words: tuple[str, ...], identity: object) -> str:
    """Readable, and safe on any file system. The digest keeps apart what the letters alone would not."""
    plain = (unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode().lower() for word in words)
    parts = ["-".join(re.findall(r"[a-z0-9]+", word))[-30:].strip("-") for word in plain]
    return "_".join(filter(None, [*parts, digest(identity)[:10]]))
