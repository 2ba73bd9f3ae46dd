"""What lies where in a cohort's output folder, and the record that marks a case as finished."""

from __future__ import annotations

import json
from pathlib import Path

from ..io.output_names import COHORT_INDEX
from .cases import Row

TABLE, PAGE, KEY, INDEX = "results.csv", "review.html", "private-key.csv", COHORT_INDEX
SEGMENTS = "segments.csv"
CASES, OUTDATED, CORRECTIONS = "cases", "outdated", "corrections"
FORMER_CORRECTIONS = "earlier"  # within those
LOCK = f"{CASES}/.lock"
RECORD = ".case.json"
FORMAT_VERSION = 2  # of the index and the records


def case_folder(out: Path, key: str) -> Path:
    return out / CASES / key


def correction_file(out: Path, key: str) -> Path:
    return out / CORRECTIONS / f"{key}.npz"


def write_record(folder: Path, stamp: str, brief: bool, values: Row) -> None:
    """Last, into the staging folder of a case, so that it is published with the files that it lists."""
    files = sorted(path.name for path in folder.iterdir())
    record = {"format_version": FORMAT_VERSION, "stamp": stamp, "brief": brief, "files": files, "values": values}
    (folder / RECORD).write_text(json.dumps(record), encoding="utf-8")


def finished_values(folder: Path, stamp: str, brief: bool) -> Row | None:
    """The case's figures, if its result is whole and was made from the same input. Full outputs serve a brief run."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        current = (record["format_version"], record["stamp"]) == (FORMAT_VERSION, stamp) and (
            brief or not record["brief"]
        )
        whole = current and all((folder / name).stat().st_size for name in record["files"])
        return dict(record["values"]) if whole else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
