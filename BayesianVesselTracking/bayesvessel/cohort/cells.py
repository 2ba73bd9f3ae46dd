"""Text that stays text in a spreadsheet."""

import re

# Where a spreadsheet would see a formula. In many countries it starts a new cell at each semicolon.
_FORMULA = r"""(?=[\s"']*[-=+@\uff1d\uff0b\uff0d\uff20])"""
_CELL_START = "(?:^|(?<=;))"


def as_text(value: object) -> object:
    return re.sub(_CELL_START + _FORMULA, "'", re.sub(r"[\x00-\x1f]", " ", value)) if isinstance(value, str) else value


def from_text(cell: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", cell)
