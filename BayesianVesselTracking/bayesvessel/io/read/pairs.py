"""The two files of a NIfTI or Analyze pair."""

import re
from pathlib import Path

from ...errors import InputError


def nifti_pair(path: Path) -> tuple[Path, Path]:
    """The header's file and the data's, each compressed or not. They are the same for a `.nii`."""
    found = re.fullmatch(r"(.*)\.(hdr|img)(\.gz)?", path.name, re.IGNORECASE)
    if not found:
        return path, path
    other = ".img" if found[2].lower() == "hdr" else ".hdr"
    endings = (other + ".gz", other) if found[3] else (other, other + ".gz")
    names = (path.with_name(found[1] + case(ending)) for ending in endings for case in (str.lower, str.upper))
    partner = next(filter(Path.is_file, names), None)
    if partner is None:
        raise InputError.about(path, f"is half of a pair, and its {other} file is not beside it.")
    return (path, partner) if other == ".img" else (partner, path)
