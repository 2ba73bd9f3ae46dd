"""What the last run left in an output folder: its rows, and where their scans were."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.failures import reading
from . import layout
from .cases import OK, Case, Recipe, Row, digest
from .private_key import SCAN_COLUMNS, read_key


@dataclass(frozen=True)
class Entry:
    """A row of the table, as of the last run. Without the private key, its scan is unknown."""

    key: str
    row: int
    case: str
    name: str
    status: str
    remark: str  # its doubts, or its error
    scan: str = ""
    series: str = ""
    space: str = ""
    modality: str = ""
    route: str = ""  # a digest of its points
    is_whole: bool = False  # it holds all arteries of its scan; `name` is then the one that most needs a look

    @property
    def label(self) -> str:
        words = f"Row {self.row}: " + ", ".join(filter(None, (self.case or self.scan, self.name)))
        return " ".join(words.split()).rstrip(":") + ("" if self.status == OK else f" ({self.status})")


@dataclass(frozen=True)
class Index:
    kind: str
    entries: tuple[Entry, ...]  # in the review page's order
    scans_folder: Path  # where the manifest's relative paths start
    source: Path | None  # the manifest, or the folder of images; format 1 did not record it


def write_index(path: Path, recipe: Recipe, ranked: list[tuple[Case, Row]]) -> None:
    firsts: dict[str, tuple[Case, Row]] = {}
    for case, row in ranked:
        firsts.setdefault(case.key, (case, row))
    entries = [
        {"key": case.key, "remark": row["error"] or row["doubts"] or "", "route": route_digest(case)}
        | {name: row[name] for name in ("row", "case", "name", "status")}
        | {"is_whole": case.is_whole}
        for case, row in firsts.values()
    ]
    index = {"format_version": layout.FORMAT_VERSION, "version": recipe.version, "kind": recipe.kind}
    path.write_text(json.dumps(index | {"entries": entries}), encoding="utf-8")


def route_digest(case: Case) -> str:
    return digest(case.route)[:10]


def way_to_source(recipe: Recipe) -> str:
    """Relative, so that a study can move as a whole. A folder of images ends in a slash."""
    goal = recipe.base.resolve()
    try:
        return f"{Path(os.path.relpath(goal, recipe.out)).as_posix()}/{recipe.manifest}"
    except ValueError:  # on another drive
        return f"{goal.as_posix()}/{recipe.manifest}"


def read_index(out: Path) -> Index:
    key = read_key(out)
    with reading(out / layout.INDEX):
        index = json.loads((out / layout.INDEX).read_bytes())
        if index["format_version"] > layout.FORMAT_VERSION:
            raise InputError.about(out, f"was written by bayesvessel {index['version']}. Update to open it.")
        scans = {name: {column: row[column] for column in SCAN_COLUMNS} for name, row in key.items()}
        entries = tuple(Entry(**entry | scans.get(entry["key"], {})) for entry in index["entries"])
        if not all(re.fullmatch(r"[\w-]+", entry.key) for entry in entries):
            raise ValueError("a case's key is not the name of a folder")
        way = next((row["source"] for row in key.values()), None)
        folder, _, manifest = (way or f"{index.get('scans_folder', '..')}/").rpartition("/")  # format 1 had it here
        base = (out / folder).resolve()
        return Index(index["kind"], entries, base, None if way is None else base / manifest)
