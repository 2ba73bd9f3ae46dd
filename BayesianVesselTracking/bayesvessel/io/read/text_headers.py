"""The fields of NRRD and MetaImage headers that ITK passes over or does not hand on."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..scan_record import NRRD_FIELD

NRRD_SUFFIXES, META_SUFFIXES = (".nrrd", ".nhdr"), (".mha", ".mhd")
MOST_BYTES = 2**20


@dataclass(frozen=True)
class TextHeader:
    path: Path
    fields: dict[str, str]  # by name, in lower case and without spaces
    size: int  # in bytes: data in the same file starts here
    listed: tuple[str, ...]  # the lines after a data file of LIST

    @property
    def is_nrrd(self) -> bool:
        return self.path.suffix.lower() in NRRD_SUFFIXES

    def data_files(self) -> list[Path]:
        """Empty if the data follows the header."""
        named = self.fields.get("datafile" if self.is_nrrd else "elementdatafile", "LOCAL")
        if named.upper() == "LOCAL":
            return []
        names = list(self.listed) if named.startswith("LIST") else [named]
        if numbered := re.fullmatch(r"(.*%\d*d\S*) +(-?\d+) +(-?\d+) +(-?[1-9]\d*)( +\d)?", named):
            first, last, step = map(int, numbered.groups()[1:4])
            names = [numbered[1] % number for number in range(first, last + (1 if step > 0 else -1), step)[:MOST_BYTES]]
        return [self.path.parent / name for name in names]


def read_text_header(path: Path) -> TextHeader:
    is_nrrd = path.suffix.lower() in NRRD_SUFFIXES
    with path.open("rb") as file:
        start = file.read(MOST_BYTES)
    end = re.search(rb"\n\r?\n" if is_nrrd else rb"(?i)ElementDataFile *= *LOCAL.*\n", start)
    size = end.end() if end else len(start)
    fields: dict[str, str] = {}
    lines = (line.decode(errors="surrogateescape") for line in start[:size].splitlines())
    for line in lines:
        if found := re.fullmatch(r"([^#:=]+)(?::=?|=)(.*)", line):
            name = found[1].replace(" ", "").lower()
            fields.setdefault(name, found[2].strip())
            if name.endswith("datafile") and fields[name].startswith("LIST"):
                return TextHeader(path, fields, size, tuple(filter(None, map(str.strip, lines))))
    return TextHeader(path, fields, size, ())


def recorded_in(path: Path) -> str:
    """The record of a scan's facts, if this is a NRRD file that we wrote."""
    if path.suffix.lower() in NRRD_SUFFIXES:
        with suppress(OSError):
            return read_text_header(path).fields.get(NRRD_FIELD, "")
    return ""
