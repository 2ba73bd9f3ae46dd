"""A table as spreadsheets save it: any usual separator, under a title, with empty rows and decimal commas."""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ..failures import missing, reading

UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
COORDINATE = re.compile(rf"[+-]?{UNSIGNED}", re.IGNORECASE)
DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-")  # what word processors make of a minus sign
MOST_BYTES = 32 * 2**20
MOST_TITLE_ROWS = 50
_SEPARATORS = ",;\t|"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\u2060"))  # they come along with a paste
_LIKE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Line:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]  # by column, for the known columns that the header has
    overflows: bool  # it has values to the right of the header's last column


@dataclass(frozen=True)
class Sheet:
    columns: tuple[str, ...]
    unknown: tuple[str, ...]  # the other headings, as typed
    lines: list[Line]


def read_sheet(path: Path, known: Mapping[str, str], required: str, example: str) -> Sheet:
    """`known` gives the column for each spelling of a heading. The header is the first row that has `required`."""
    text = _text_of(path)
    found = [(*place, each) for each in _SEPARATORS if (place := _find_header(text, each, known, required))]
    if not found:
        raise InputError(f"{path} has no header with a column {required!r}. It should be like: {example}")
    _, start, separator = min(found)
    rows: list[list[str]] = []
    try:
        rows.extend(_rows(text, separator))
    except csv.Error as error:
        raise InputError(f"Row {len(rows) + 1} of {path} cannot be read: {error}.") from error
    header = rows[start]
    columns = [known.get(_heading(cell)) for cell in header]
    for column in filter(None, columns):
        if len(same := [cell for cell, other in zip(header, columns, strict=True) if other == column]) > 1:
            raise InputError(f"Row {start + 1} of {path} has {column!r} more than once: {', '.join(same)}. Keep one.")
    lines = []
    for number, cells in enumerate(rows[start + 1 :], start + 2):
        if any(cell.count("\n") and cell.count(separator) >= max(len(header) - 1, 2) for cell in cells):
            raise InputError(f'Row {number} of {path} has a quote (") that is not closed, and swallows other rows.')
        if any(cells) and cells != header and not (cells[0].startswith("#") and not any(cells[1:])):
            named = {column: cell for column, cell in zip(columns, cells + [""] * len(header), strict=False) if column}
            lines.append(Line(number, named, any(cells[len(header) :])))
    unknown = tuple(cell for cell, column in zip(header, columns, strict=True) if cell and not column)
    return Sheet(tuple(filter(None, columns)), unknown, lines)


def _text_of(path: Path) -> str:
    with reading(path):
        if not path.is_file():
            raise missing(path)
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 2**20} MiB for a table.")
        data = path.read_bytes()
    if data.startswith(_WORKBOOKS):
        raise InputError(f'{path} is a workbook. Save its sheet as "CSV UTF-8".')
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        row = len(error.object[: error.start + 1].splitlines())
        raise InputError(f'Row {row} of {path} has a letter that is not UTF-8. Save it as "CSV UTF-8".') from error


def _rows(text: str, separator: str) -> Iterable[list[str]]:
    for cells in csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True):
        yield [cell.translate(_INVISIBLE).strip() for cell in cells]


def _find_header(text: str, separator: str, known: Mapping[str, str], required: str) -> tuple[int, int] | None:
    """Minus the count of its known headings, and its index: a title may be the one word that is required."""
    candidates = []
    try:
        for index, cells in zip(range(MOST_TITLE_ROWS), _rows(text, separator), strict=False):
            columns = {known.get(_heading(cell)) for cell in cells} - {None}
            if required in columns:
                candidates.append((-len(columns), index))
    except csv.Error:
        pass  # not this separator, or a fault below the header, which is reported with its row
    return min(candidates, default=None)


def _heading(cell: str) -> str:
    """In lower case, without punctuation and without the unit in `R (mm)`."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", cell).casefold().replace("_", " "))
    return "".join(word for word in words if word != "mm")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that these numbers use beyond doubt."""
    sure = (text for text in map(_bare, cells) if not _LIKE_THOUSANDS.fullmatch(text))
    return {found[1] for text in sure if (found := re.search(r"([.,])\d+$", text))}


def parse_number(cell: str, marks: set[str]) -> float:
    """`marks` are the sheet's decimal marks. They tell whether 1,234 may be a thousand."""
    text = _bare(cell)
    if _LIKE_THOUSANDS.fullmatch(text) and marks and text[-4] not in marks:
        raise InputError(f"{cell!r} may be decimals or thousands. Use one decimal mark in the whole table.")
    if grouped := re.fullmatch(r"([+-]?\d{1,3})(?:[ '\u2019]|,(?=.*\.)|\.(?=.*,))(\d{3}(?:[.,]\d+)?)", text):
        text = grouped[1] + grouped[2]
    text = text.replace(",", ".")
    if not COORDINATE.fullmatch(text):
        raise InputError(f"{cell[:40]!r} is not a number." if cell else "it holds no number.")
    return float(text)


def _bare(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(DASHES).removeprefix("'").removesuffix("mm").strip()
