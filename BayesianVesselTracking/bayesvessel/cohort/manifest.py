"""The cases of a cohort, from a manifest or a folder of images. All are checked before any is run."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.failures import reading
from ..io.read.points import DIRECTIONS, MARKUPS_SUFFIXES, points_from
from ..io.read.scans import IMAGE_SUFFIXES, ITK_SUFFIXES, MODALITIES, NIFTI_SUFFIXES, SPACES, one_of
from ..io.read.spreadsheet import Line, Sheet, decimal_marks, parse_number, read_sheet
from ..model.arrays import as_point
from .cases import ALL_ARTERIES, FOREST, TRACK, Case, folder_name
from .inputs import located
from .layout import INDEX

MOST_CASES = 50_000
MOST_LETTERS = 200  # of a name
_MOST_LISTED = 20
_HEADINGS = {
    "scan": ("image", "scanpath", "scanfile"),
    "name": ("vessel", "vesselname"),
    "case": ("caseid",),
    "series": ("seriesnumber", "seriesuid"),
    "space": (),
    "modality": (),
}
_HEADINGS_OF: dict[str, dict[str, tuple[str, ...]]] = {
    TRACK: {"seed": ("markups", "markupsfile", "seedfile"), "via": (), "end": (), "direction": ()}
    | {axis: (f"seed{axis}",) for axis in "ras"},
    FOREST: {"mask": ()},
}
_MODALITY_OF = {"CTA": "CT", "MRA": "MR", "MRI": "MR", "TOF": "MR"}
_NOTHING = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}  # in a column that may be left empty
_SCAN_SUFFIXES = tuple(each for each in IMAGE_SUFFIXES + ITK_SUFFIXES + NIFTI_SUFFIXES if ".img" not in each)
_NAMED_SUFFIXES = (*_SCAN_SUFFIXES, ".dcm", ".zip", ".img", ".raw", ".heic", ".dng", ".pdf", ".csv", ".txt")


@dataclass(frozen=True)
class Manifest:
    base: Path  # where its relative paths start
    cases: list[Case]
    notes: tuple[str, ...] = ()


def read_manifest(path: Path, kind: str = TRACK) -> Manifest:
    """Raises one `InputError` that lists the faulty rows."""
    known = {each: column for column, others in (_HEADINGS | _HEADINGS_OF[kind]).items() for each in (column, *others)}
    sheet, base = read_sheet(path, known, "scan", "scan,name,r,a,s"), path.absolute().parent
    _check_count(len(sheet.lines), path, "has no rows under its header")
    if kind == TRACK:
        _check_seed_columns(sheet, path)
    marks = decimal_marks(line.cells.get(axis, "") for line in sheet.lines for axis in "ras")
    cases: dict[str, Case] = {}
    faults = []
    for line in sheet.lines:
        try:
            case = _case(line, kind, base, marks)
            if (first := cases.setdefault(case.key, case)) is not case:
                raise InputError(f"it has the same {'case' if case.case else 'scan'} and name as row {first.row}.")
        except InputError as error:
            faults.append(f"Row {line.number}: {error.public}")
    if faults:
        more = [f"and {len(faults) - _MOST_LISTED} more"] * (len(faults) > _MOST_LISTED)
        raise InputError("\n  ".join([f"{path} needs mending; nothing was run.", *faults[:_MOST_LISTED], *more]))
    notes = (f"These columns are not used: {', '.join(sheet.unknown)}.",) if sheet.unknown else ()
    return Manifest(base, list(cases.values()), notes)


def images_in(folder: Path, kind: str = FOREST) -> Manifest:
    """A case for each image or volume file in the folder. For arteries, each zip and subfolder is a scan too."""
    with reading(folder):
        listed = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = [path.name for path in listed if path.is_file()]
    if kind == TRACK:
        volumes = (*(each for each in _SCAN_SUFFIXES if each not in IMAGE_SUFFIXES), ".zip")
        folders = [path.name for path in listed if path.is_dir() and not (path / INDEX).exists()]  # not our results
        names = sorted([*folders, *(name for name in files if name.lower().endswith(volumes))])
        _check_count(len(names), folder, "holds no volume file, zip or subfolder. For one scan, use `arteries`")
    else:
        names = [name for name in files if name.lower().endswith(_SCAN_SUFFIXES)]
        _check_count(len(names), folder, "holds no image or volume file. DICOM and subfolders need a manifest")
    title = ALL_ARTERIES if kind == TRACK else ""
    cases = [Case(row, _key(kind, name, "", "", title), name, title) for row, name in enumerate(names, 1)]
    others = sorted(set(files) - set(names))
    note = f"Files taken: {_by_kind(names)}." + f" Left out, as no image or volume: {_by_kind(others)}." * bool(others)
    return Manifest(folder.absolute(), cases, (note,))


def _by_kind(names: list[str]) -> str:
    """Counts by known file endings: any other part of a name may be a patient's."""
    kinds = Counter(next((each for each in _NAMED_SUFFIXES if name.lower().endswith(each)), "other") for name in names)
    return ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))


def _check_count(count: int, source: Path, if_none: str) -> None:
    if not count:
        raise InputError(f"{source} {if_none}.")
    if count > MOST_CASES:
        raise InputError(f"{source} has {count:,} cases, more than the limit of {MOST_CASES:,}. Split it.")


def _check_seed_columns(sheet: Sheet, path: Path) -> None:
    lacking = [axis for axis in "ras" if axis not in sheet.columns]
    if not lacking or (len(lacking) == 3 and "seed" in sheet.columns):
        return
    if {"x", "y", "z"} <= {heading[:1].lower() for heading in sheet.unknown}:
        raise InputError(
            f"{path} has columns x, y and z, which may be RAS or LPS. Name them r, a and s if they are RAS, as "
            "Slicer shows points. If they are LPS, as in DICOM and ITK, change the signs of x and y too."
        )
    if len(lacking) < 3:
        raise InputError(f"{path} has no column {', '.join(lacking)}. A seed needs all of r, a and s.")


def _case(line: Line, kind: str, base: Path, marks: set[str]) -> Case:
    if line.overflows:
        raise InputError("it has more values than the header has columns. Put quotes around a value with a comma.")
    cells = line.cells
    scan, name, case = cells["scan"].strip('"'), _one_line(cells.get("name", "")), _one_line(cells.get("case", ""))
    if not scan or "\0" in scan:
        raise InputError("it names no scan.")
    if max(len(name), len(case)) > MOST_LETTERS:
        raise InputError(f"its name or case is longer than the limit of {MOST_LETTERS} letters.")
    given = {column: text.strip('"') for column, text in cells.items() if text.lower() not in _NOTHING}
    series = re.sub(r"^(\d+)[.,]0+$", r"\1", given.get("series", ""))  # a column with gaps is saved as decimals
    route = _route(given, base, marks) if kind == TRACK else {}
    if kind == TRACK and not route and name.lower() not in (*_NOTHING, "all", ALL_ARTERIES):
        raise InputError("it has no seed, but names a vessel. Give a seed, or leave the name out for all arteries.")
    name = name if kind != TRACK else (name or "vessel") if route else ALL_ARTERIES
    space = one_of(SPACES, given.get("space"), "space")
    modality = one_of(MODALITIES, _MODALITY_OF.get(word := given.get("modality", "").upper(), word), "modality")
    key = _key(kind, scan, series, case, name)
    return Case(line.number, key, scan, name, case, series, given.get("mask", ""), route, space, modality)


def _one_line(text: str) -> str:
    """What looks the same is the same name, whichever space or control code it was saved with."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def _key(kind: str, scan: str, series: str, case: str, name: str) -> str:
    """It does not depend on the row's place or its seed, so a correction stays with its vessel. It shows no path."""
    path = posixpath.normpath(scan.replace("\\", "/"))
    identity = [unicodedata.normalize("NFC", text) for text in (kind, name, *([case] if case else [path, series]))]
    return folder_name((case or "scan", name), identity)


def _route(given: dict[str, str], base: Path, marks: set[str]) -> dict[str, Any]:
    route: dict[str, Any] = {}
    if given.keys() & set("ras"):
        if "seed" in given:
            raise InputError("it has both r, a, s and a seed. Keep one.")
        numbers = []
        for axis in "ras":
            with _in_column(axis):
                numbers.append(parse_number(given.get(axis, ""), marks))
        route["seed"] = as_point(numbers, "The seed").tolist()
    elif "seed" not in given and given.keys() & {"via", "end", "direction"}:
        raise InputError("it has no seed.")
    for column in sorted(given.keys() & {"seed", "via", "end", "direction"}):
        with _in_column(column):
            text = DIRECTIONS.get(given[column].lower(), given[column]) if column == "direction" else given[column]
            points = points_from(located(base, text) if text.lower().endswith(MARKUPS_SUFFIXES) else text).tolist()
            if column != "via" and len(points) > 1:
                raise InputError.about(
                    text, f"holds {len(points)} points. Keep one; points to pass go in a column 'via'."
                )
            route[column] = points if column == "via" else points[0]
    return route


@contextmanager
def _in_column(column: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"column {column}: {error}", f"column {column}: {error.public}") from error
