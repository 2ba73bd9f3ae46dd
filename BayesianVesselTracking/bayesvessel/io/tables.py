"""Tables whose text stays text in a spreadsheet."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

# Where a spreadsheet would see a formula. In many countries it starts a new cell at each semicolon.
_FORMULA = r"""(?=[\s"']*[-=+@\uff1d\uff0b\uff0d\uff20])"""
_CELL_START = "(?:^|(?<=;))"


def as_text(value: object) -> object:
    return re.sub(_CELL_START + _FORMULA, "'", re.sub(r"[\x00-\x1f]", " ", value)) if isinstance(value, str) else value


def from_text(cell: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", cell)


def write_rows(rows: Sequence[Mapping[str, object]], path: Path, columns: Sequence[str] = ()) -> None:
    """A CSV file, with the columns of its first row unless they are given."""
    # Without the byte order mark, Excel misreads accents.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table, columns = csv.writer(file), columns or [column for row in rows[:1] for column in row]
        table.writerow(columns)
        table.writerows([as_text(row[column]) for column in columns] for row in rows)
