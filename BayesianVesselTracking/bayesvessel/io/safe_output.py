"""Results appear whole or not at all, and never cost the user a file."""

import errno
import itertools
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import InputError

MANIFEST = ".bayesvessel-files.json"  # the files of a folder's result, with checksums, to tell them from the user's
MANIFEST_VERSION = 1
LEAST_FREE_BYTES = 2**16  # with less left, a writer that reports no errors may have been cut short
WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)

Moves = list[tuple[Path, Path]]


@contextmanager
def output_folder(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files move to `path` when the block ends without an error.

    `overwrite` replaces an earlier result. Other files in `path` always stay: one that has the name of a
    new file, or a file of the earlier result that was edited since, is kept as `kept-1.NAME`.
    """
    folder = Path(path).expanduser()
    with _writing(folder):
        exists = folder.is_dir()
        if not exists and os.path.lexists(folder):
            raise InputError(f"{folder} is a file. Give a folder for the results.")
        if not overwrite and any(os.path.lexists(folder / name) for name in _earlier_result(folder)):
            raise InputError(f"{folder} holds an earlier result. Choose another folder, or ask to overwrite it.")
    with _staging(folder if exists else folder.parent, folder) as (new, replaced):
        try:
            yield new
        except InputError as error:  # an inner writer knows only the hidden folder's name
            error.args = (str(error).replace(str(new), str(folder)),)
            raise
        with _writing(folder):
            written = {file.relative_to(new).as_posix(): _checksum(file) for file in new.rglob("*") if file.is_file()}
            (new / MANIFEST).write_text(json.dumps({"version": MANIFEST_VERSION, "files": written}, sort_keys=True))
            _check_space(new, folder)
            if folder.is_dir():
                _merge(new, folder, replaced, sorted(written), overwrite)
            else:
                new.rename(folder)


@contextmanager
def output_file(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a path of the same name to write to. Files written beside it, such as a header's data, come along."""
    file = Path(path).expanduser()
    with _writing(file):
        _check_free(file, overwrite)
    with _staging(file.parent, file) as (new, replaced):
        yield new / file.name
        with _writing(file):
            _check_space(new, file)
            targets = [file.with_name(written.name) for written in new.iterdir()]
            for target in targets:
                _check_free(target, overwrite)
            away = [(target, replaced / target.name) for target in targets if target != file and target.exists()]
            last = sorted(targets, key=lambda target: target == file)  # it is replaced in one step
            _move_all(away + [(new / target.name, target) for target in last])


def _check_free(file: Path, overwrite: bool) -> None:
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give the name of a file.")
    if os.path.lexists(file) and not overwrite:
        raise InputError(f"{file} exists already. Choose another name, or ask to overwrite it.")


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror or error}.") from error


def _check_space(place: Path, target: Path) -> None:
    if shutil.disk_usage(place).free < LEAST_FREE_BYTES:
        raise InputError(f"{target} cannot be written: the disk is full.")


@contextmanager
def _staging(parent: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Hidden folders for the new files and the replaced ones, on the target's disk so that a move is one step."""
    hidden = parent / f".bayesvessel-{uuid.uuid4().hex[:12]}"
    with ExitStack() as undo:
        with _writing(target):
            for missing in [folder for folder in hidden.parents if not folder.exists()][::-1]:
                missing.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, missing)
            undo.callback(shutil.rmtree, hidden, ignore_errors=True)
            for name in ("new", "replaced"):
                (hidden / name).mkdir(parents=True)
            _check_space(hidden, target)
        try:
            yield hidden / "new", hidden / "replaced"
        except OSError as error:
            if error.errno not in WRITE_ERRORS and hidden.name not in str(error.filename):
                raise
            raise InputError(f"{target} cannot be written: {error.strerror}.") from error
        except RuntimeError:  # all that ITK says of a full disk
            _check_space(hidden, target)
            raise


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _earlier_result(folder: Path) -> dict[str, int]:
    """Checksums by file name. With a damaged list every file counts as the user's, which loses nothing."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())["files"]
        inside = folder.resolve()
        return {name: value for name, value in listed.items() if inside in (folder / name).resolve().parents}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _checksum(file: Path) -> int:
    value = 0
    with file.open("rb") as stream:
        while chunk := stream.read(2**20):
            value = zlib.crc32(chunk, value)
    return value


def _merge(new: Path, folder: Path, replaced: Path, names: list[str], overwrite: bool) -> None:
    earlier = _earlier_result(folder) if overwrite else {}
    ours = {name for name, value in earlier.items() if (folder / name).is_file() and _checksum(folder / name) == value}
    moves = [(folder / name, replaced / str(n)) for n, name in enumerate(ours)]
    for name in names:
        target = folder / name
        if name not in ours and os.path.lexists(target):
            _check_free(target, overwrite)
            spare = (target.with_name(f"kept-{n}.{target.name}") for n in itertools.count(1))
            moves.append((target, next(free for free in spare if not os.path.lexists(free))))
    _move_all(moves + [(new / name, folder / name) for name in (*names, MANIFEST)])
    for inner in sorted({parent for name in ours for parent in Path(name).parents[:-1]}, reverse=True):
        _remove_if_empty(folder / inner)


def _move_all(moves: Moves) -> None:
    """Makes every move, or takes back those that were made."""
    with ExitStack() as undo:
        for source, target in moves:
            for missing in [folder for folder in target.parents if not folder.exists()][::-1]:
                missing.mkdir()
                undo.callback(_remove_if_empty, missing)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
