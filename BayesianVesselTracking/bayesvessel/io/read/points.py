"""Seeds and curves as users type them, or as Slicer saves them."""

import csv
import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...model.arrays import Array, as_point, as_points
from ..failures import missing, reading
from .limits import MAX_MARKUPS_BYTES
from .spreadsheet import COORDINATE, DASHES, UNSIGNED, decimal_marks, parse_number, read_sheet

TABLE_SUFFIXES = (".csv", ".tsv")
MARKUPS_SUFFIXES = (".json", ".fcsv", *TABLE_SUFFIXES)
DIRECTIONS = {"up": "0,0,1", "down": "0,0,-1"}
SIGNS_TO_RAS = {"RAS": (1, 1, 1), "0": (1, 1, 1), "LPS": (-1, -1, 1), "1": (-1, -1, 1)}  # digits: before Slicer 4.11
MM_PER_UNIT = {"mm": 1.0, "um": 0.001}
STATUSES = ("undefined", "preview", "defined", "missing")  # 0 to 3 in an fcsv
IS_PLACED = dict.fromkeys(("", "1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)
FCSV_STATUS_COLUMN = 14  # its header does not list this one
# Slicer's Data Probe shows a place as "(L 23.1, A 4.0, I 112.5)".
LETTERED = re.compile(r"[\s,;]*".join(rf"([{pair}]) ?({UNSIGNED})" for pair in ("RL", "AP", "SI")), re.IGNORECASE)


def parse_point(text: str) -> Array:
    """One RAS point from text such as `-12.5,30,7`, `(-12.5, 30, 7)`, `[-12.5 30 7]` or `L 12.5, A 30, S 7`."""
    bare = unicodedata.normalize("NFKC", text).translate(DASHES).strip().strip("()[]{}'\",; \t")
    if lettered := LETTERED.fullmatch(bare):
        letters, sizes = lettered.groups()[::2], lettered.groups()[1::2]
        words = [("-" if letter in "LPIlpi" else "") + size for letter, size in zip(letters, sizes, strict=True)]
    else:
        words = [word.strip() for word in re.split(r"[,;]", bare)] if re.search(r"[,;]", bare) else bare.split()
    if len(words) != 3 or not all(map(COORDINATE.fullmatch, words)):
        raise InputError(
            f"{text[:80]!r} is not a point. Give three numbers R,A,S in mm, with a dot for decimals, as in "
            "-12.5,30,7; or a markups file (.mrk.json, .fcsv or .csv)."
        )
    return as_point([float(word) for word in words], "The point")


def points_from(text_or_path: str | os.PathLike[str]) -> Array:
    """The (n, 3) RAS points of a markups file, or the one point typed."""
    text = os.fspath(text_or_path)
    if not isinstance(text_or_path, str) or text.strip().lower().endswith(MARKUPS_SUFFIXES):
        return read_points(text.strip())
    return parse_point(text)[None]


def read_points(path: str | os.PathLike[str]) -> Array:
    """The placed control points of a markups file or a control point table, in the file's order, as (n, 3) RAS mm."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on a name such as "~seed.fcsv")
    with reading(path):
        if not path.is_file():
            raise missing(path)
        if path.stat().st_size > MAX_MARKUPS_BYTES:
            raise InputError.about(path, f"is larger than the limit of {MAX_MARKUPS_BYTES // 2**20} MiB for markups.")
        if not path.name.lower().endswith(MARKUPS_SUFFIXES):
            raise InputError.about(path, "is not a markups file (.mrk.json, .fcsv, .csv or .tsv).")
        try:
            points = {".json": _json_points, ".fcsv": _fcsv_points}.get(path.suffix.lower(), _table_points)(path)
        except (csv.Error, json.JSONDecodeError, UnicodeError) as error:
            raise InputError.about(path, f"is not valid {path.suffix[1:].upper()}: {error}.") from error
    if not len(points):
        raise InputError.about(path, "holds no placed point.")
    return as_points(points, str(path))


def _signs(system: object, place: object) -> Array:
    name = str(system).strip().upper()
    if name not in SIGNS_TO_RAS:
        raise InputError.about(place, f"has the coordinate system {system!r}. Save it from Slicer in LPS or RAS.")
    return np.array(SIGNS_TO_RAS[name], float)


def _json_points(path: Path) -> list[Array]:
    document = json.loads(path.read_bytes(), object_hook=_in_lower_case)
    points = []
    for markup in _objects(document, "markups", path):
        units = markup.get("coordinateunits", "mm")
        unit = str(units[0] if isinstance(units, list) and units else units)  # or a code, its scheme and its meaning
        if unit not in MM_PER_UNIT:
            raise InputError.about(path, f"has coordinates in {unit!r}. Save it from Slicer in mm.")
        scale = _signs(markup.get("coordinatesystem", "LPS"), path) * MM_PER_UNIT[unit]  # the schema's defaults
        for n, point in enumerate(_objects({"controlpoints": []} | markup, "controlPoints", path), 1):
            status = str(point.get("positionstatus", "defined")).strip().lower()
            if status not in STATUSES:
                raise InputError(f"Control point {n} of {path} has the unknown positionStatus {status!r}.")
            if status == "defined":
                points.append(scale * as_point(point.get("position", []), f"Control point {n} of {path}"))
    return points


def _in_lower_case(fields: dict[str, Any]) -> dict[str, Any]:
    """Else a key typed as "CoordinateSystem" would be passed over, and the points mirrored."""
    return {key.strip().lower(): value for key, value in fields.items()}


def _objects(parent: Any, key: str, path: Path) -> list[dict[str, Any]]:
    items = parent.get(key.lower()) if isinstance(parent, dict) else None
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError.about(path, f"is not a Slicer markups file: it has no list of {key!r}.")
    return items


def _table_points(path: Path) -> list[Array]:
    """Slicer's control point table names its system by its columns: r, a, s or l, p, s."""
    sheet = read_sheet(path, {name: name for name in (*"raslp", "defined")}, "s", "label,l,p,s")
    systems = [axes for axes in ("ras", "lps") if set(axes) <= set(sheet.columns)]
    if len(systems) != 1:
        raise InputError.about(path, "needs either the columns r, a, s or the columns l, p, s.")
    marks = decimal_marks(line.cells[axis] for line in sheet.lines for axis in systems[0])
    points = []
    for line in sheet.lines:
        try:
            if line.overflows:
                raise InputError("it has more values than the header has columns.")
            if (placed := line.cells.get("defined", "").lower()) not in IS_PLACED:
                raise InputError(f"its column 'defined' holds {placed[:40]!r}, not 1 or 0.")
            if IS_PLACED[placed]:
                points.append(np.array([parse_number(line.cells[axis], marks) for axis in systems[0]]))
        except InputError as error:
            raise InputError.about(f"Row {line.number} of {path}:", str(error), f"Row {line.number}:") from error
    return [point * _signs(systems[0], path) for point in points]


def _fcsv_points(path: Path) -> list[Array]:
    header: dict[str, str] = {}
    points = []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:  # labels may be in any encoding
        rows = csv.reader(file, skipinitialspace=True, strict=True)
        for row in rows:
            cells = [cell.strip() for cell in row]
            line = ",".join(cells).strip(",")
            if line.startswith("#"):
                key, _, value = line[1:].partition("=")
                header[key.strip().lower()] = value.strip()
            elif line and cells[FCSV_STATUS_COLUMN : FCSV_STATUS_COLUMN + 1] not in (["0"], ["1"], ["3"]):
                points.append(_fcsv_point(cells, header, f"Line {rows.line_num} of {path}"))
    return points


def _fcsv_point(cells: list[str], header: dict[str, str], place: str) -> Array:
    columns = [name.strip().lower() for name in header.get("columns", "label,x,y,z").split(",")]
    named = dict(zip(columns, cells, strict=False))
    words = [named.get(axis, "") for axis in "xyz"]
    if not all(map(COORDINATE.fullmatch, words)):
        raise InputError.about(place, "has no numbers x, y and z between commas. Save the file from Slicer again.")
    slicer_3 = "markups fiducial file version" not in header and len(cells) <= 6  # it wrote only RAS, and never said
    if "coordinatesystem" not in header and not slicer_3:
        raise InputError.about(place, "may be LPS or RAS. Put '# CoordinateSystem = LPS', or RAS, above it.")
    return np.array(words, float) * _signs(header.get("coordinatesystem", "RAS"), place)
