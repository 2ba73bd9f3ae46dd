"""File names for SimpleITK."""

import locale
import os
import sys


def itk_path(path: str | os.PathLike[str]) -> str:
    """ITK hands NRRD names to the C library as UTF-8, which on Windows reads them in the old code page unless told."""
    if sys.platform == "win32":
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    return os.fspath(path)
