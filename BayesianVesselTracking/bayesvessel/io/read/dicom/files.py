"""The files of a folder tree or a zip. A file inside a zip has the path `archive.zip/member`."""

import io
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from ....errors import InputError
from ..limits import MAX_FILES, MAX_ZIP_BYTES, MAX_ZIP_RATIO

SYSTEM_FOLDERS = ("lost+found", "System Volume Information", ".Trashes")  # at the top of a disk


class Files(ExitStack):
    """Opens files by path. Nothing is unpacked to disk, and each zip stays open until the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._members: dict[Path, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}

    def open(self, path: Path) -> BinaryIO:
        if path not in self._members:
            try:
                return path.open("rb")
            except (NotADirectoryError, FileNotFoundError):
                archive = next((parent for parent in path.parents if parent.is_file()), None)
                if archive is None or path not in self.in_zip(archive):
                    raise
        zip_file, member = self._members[path]
        return cast(BinaryIO, io.BufferedReader(cast(io.RawIOBase, zip_file.open(member))))

    def is_zipped(self, path: Path) -> bool:
        return path in self._members

    def in_zip(self, archive: Path) -> list[Path]:
        zip_file = self.enter_context(zipfile.ZipFile(archive))
        members = [member for member in zip_file.infolist() if not member.is_dir()]
        _check_count(len(members), archive)
        size = sum(member.file_size for member in members)
        if size > min(MAX_ZIP_BYTES, MAX_ZIP_RATIO * archive.stat().st_size):
            raise InputError.about(
                archive,
                f"would expand to {size / 2**30:.1f} GiB. The limit is {MAX_ZIP_BYTES // 2**30} GiB, "
                f"and {MAX_ZIP_RATIO} times the size of the zip.",
            )
        if any(member.flag_bits & 1 for member in members):
            raise InputError.about(archive, "needs a password. Unpack it, and open the folder.", "The folder or zip")
        paths = {archive / member.filename.lstrip("/"): (zip_file, member) for member in members}
        self._members |= paths
        return sorted(paths)


def in_folder(folder: Path, nested: bool = True, closed: list[Path] | None = None) -> list[Path]:
    """Regular files only, since opening a pipe would never return. Linked folders are entered once.

    Subfolders that we may not read are added to `closed`.
    """
    found: list[Path] = []
    waiting, seen = [folder], {folder.resolve()}
    while waiting:
        current = waiting.pop()
        try:
            entries = [(path, path.is_file()) for path in current.iterdir()]
        except PermissionError:
            if current == folder:
                raise
            if closed is not None and current.name not in SYSTEM_FOLDERS:
                closed.append(current)
            continue
        for path, is_file in entries:
            if is_file:
                found.append(path)
            elif nested and path.is_dir() and path.resolve() not in seen:
                seen.add(path.resolve())
                waiting.append(path)
        _check_count(len(found) + len(seen), folder)
    return sorted(found)


def _check_count(count: int, place: Path) -> None:
    if count > MAX_FILES:
        raise InputError.about(
            place, f"holds more than {MAX_FILES:,} files. Open the folder of one study.", "The folder or zip"
        )
