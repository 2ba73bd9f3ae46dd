"""Results appear whole or not at all, and never cost the user a file."""

import errno
import itertools
import json
import os
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from . import staging
from .output_names import DICOM_EXPORT, by_operation

MANIFEST = ".bayesvessel-files.json"  # the files of a folder's result, with checksums, to tell them from the user's
MANIFEST_VERSION = 1
LEAST_FREE_BYTES = 2**16  # with less left, a writer that reports no errors may have been cut short
WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)

AnyPath = str | os.PathLike[str]
Moves = list[tuple[Path, Path]]


@contextmanager
def output_folder(
    path: AnyPath, overwrite: bool = False, names: Collection[str] = (), inputs: Iterable[AnyPath | None] = ()
) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files move to `path` when the block ends without an error.

    `overwrite` replaces the earlier result of the same operation. Other files in `path` always stay, and so do
    the `inputs`. One that has the name of a new file, or an earlier result's that was edited, becomes `kept-1.NAME`.
    Given the `names` that will be written, whatever would be refused at the end is refused at once.
    """
    folder, read = Path(path).expanduser(), [Path(file).expanduser() for file in inputs if file is not None]
    with _writing(folder):
        exists = folder.is_dir()
        if not exists and os.path.lexists(folder):
            raise InputError.about(folder, "is a file. Give a folder for the results.", "The output")
        _replaceable(folder, names, overwrite, read)
        for place in (folder, folder.parent):
            staging.sweep(place)
    with _staging(folder if exists else folder.parent, folder) as (new, replaced):
        try:
            yield new
        except InputError as error:  # an inner writer knows only the hidden folder's name
            error.args = (str(error).replace(str(new), str(folder)),)
            raise
        with _writing(folder):
            (new / MANIFEST).unlink(missing_ok=True)  # of an inner writer
            written = {file.relative_to(new).as_posix(): _checksum(file) for file in new.rglob("*") if file.is_file()}
            earlier, old = _earlier_result(folder), _replaceable(folder, written or names, overwrite, read)
            listed = {name: earlier[name] for name in _beside(earlier, written) if (folder / name).exists()} | written
            (new / MANIFEST).write_text(json.dumps({"version": MANIFEST_VERSION, "files": listed}, sort_keys=True))
            _check_space(new, folder)
            if folder.is_dir():
                ours = {name for name in old if (folder / name).is_file() and _checksum(folder / name) == earlier[name]}
                _merge(new, folder, replaced, sorted(written), ours)
            else:
                new.rename(folder)


def _beside(earlier: Collection[str], names: Collection[str]) -> set[str]:
    """The earlier files that other operations wrote."""
    own = by_operation(names)
    return {name for made, files in by_operation(earlier).items() if made not in own for name in files}


def _replaceable(folder: Path, names: Collection[str], overwrite: bool, inputs: list[Path]) -> set[str]:
    """The files of this operation's earlier result. Raises if writing `names` would cost any other."""
    earlier, own = _earlier_result(folder), by_operation(names)
    present = {name for name in earlier if os.path.lexists(folder / name)}
    for made, files in by_operation(earlier).items():
        if names and files & present and made not in own and DICOM_EXPORT not in (made, *own):
            raise InputError.about(folder, f"holds an earlier result, of {made}. Choose another folder.", "The output")
    old = present - _beside(earlier, names) if names else present
    if old and not overwrite:
        cause = "holds an earlier result. Choose another folder, or ask to overwrite it."
        raise InputError.about(folder, cause, "The output")
    read = {file.resolve() for file in inputs}
    for name in names:
        if os.path.lexists(folder / name) and _is_read(name, folder, read):
            cause = "is an input, and the result has a file of that name. Choose another folder."
            raise InputError.about(folder / name, cause)
        if name not in old:
            _check_free(folder / name, overwrite)
    return {name for name in old if not _is_read(name, folder, read)}


def _is_read(name: str, folder: Path, inputs: set[Path]) -> bool:
    """An input may be a folder, or one slice that stands for its neighbours."""
    file = (folder / name).resolve()
    series = inputs | {each.parent for each in inputs if each.suffix == ".dcm"}
    return file in inputs or (file.suffix == ".dcm" and not series.isdisjoint(file.parents))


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
        raise InputError.about(file, "is a folder. Give the name of a file.", "The output")
    if os.path.lexists(file) and not overwrite:
        raise InputError.about(file, "exists already. Choose another name, or ask to overwrite it.", "The output")


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError.about(target, f"cannot be written: {error.strerror or error}.", "The output") from error


def _check_space(place: Path, target: Path) -> None:
    if shutil.disk_usage(place).free < LEAST_FREE_BYTES:
        raise InputError.about(target, "cannot be written: the disk is full.", "The output")


@contextmanager
def _staging(parent: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Hidden folders for the new files and the replaced ones, on the target's disk so that a move is one step."""
    hidden = parent / staging.hidden_name()
    with ExitStack() as undo:
        with _writing(target):
            for missing in [folder for folder in hidden.parents if not folder.exists()][::-1]:
                missing.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, missing)
            undo.callback(shutil.rmtree, hidden, ignore_errors=True)
            for name in ("new", "replaced"):
                (hidden / name).mkdir(parents=True)
            undo.enter_context(staging.owned(hidden))
            _check_space(hidden, target)
        try:
            yield hidden / "new", hidden / "replaced"
        except OSError as error:
            if error.errno not in WRITE_ERRORS and hidden.name not in str(error.filename):
                raise
            raise InputError.about(target, f"cannot be written: {error.strerror}.", "The output") from error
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


def keep_copy(file: Path) -> None:
    if file.is_file():
        with _writing(file):
            shutil.copyfile(file, _spare_name(file))


def _spare_name(file: Path) -> Path:
    names = (file.with_name(f"kept-{n}.{file.name}") for n in itertools.count(1))
    return next(free for free in names if not os.path.lexists(free))


def _merge(new: Path, folder: Path, replaced: Path, names: list[str], ours: set[str]) -> None:
    moves = [(folder / name, replaced / str(n)) for n, name in enumerate(ours)]
    theirs = (folder / name for name in names if name not in ours and os.path.lexists(folder / name))
    moves += [(file, _spare_name(file)) for file in theirs]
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
