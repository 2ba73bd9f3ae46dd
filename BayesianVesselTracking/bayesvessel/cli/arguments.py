"""Points and settings as they are typed on a command line."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from ..model.settings import Settings

if TYPE_CHECKING:
    from ..model.arrays import Array


ScanPath = Annotated[
    Path, typer.Argument(metavar="SCAN", help="A NRRD, NIfTI or MetaImage file, or a DICOM folder or zip.")
]
Series = Annotated[str | None, typer.Option(metavar="TEXT", help="The DICOM series, by number, UID or description.")]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where to put the results.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result in that folder.")]
Space = Annotated[
    str | None, typer.Option(metavar="RAS|LPS", help="The anatomical space of a file that does not state it.")
]
Modality = Annotated[str | None, typer.Option(metavar="CT|MR", help="The modality of a file that does not state it.")]

_POINT_OPTIONS = ("--seed", "--direction", "--via", "--end")
_MOST_WORDS = 8  # of a point, as in: ( L 1, A 2, S 3 )


def option(panel: str | None, metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, rich_help_panel=panel, show_default=False)


def with_points_joined(words: Sequence[str]) -> list[str]:
    """The shell splits `--seed -12 30 7` into four words, and `-12` would then be read as an option."""
    joined, rest = [], list(words)
    while rest:
        word = rest.pop(0)
        option, equals, attached = word.partition("=")
        if option in _POINT_OPTIONS:
            value = [attached] * bool(equals) + rest[:_MOST_WORDS]
            if count := _words_of_point(value):
                word, rest = f"{option}={' '.join(value[:count])}", rest[count - bool(equals) :]
        joined.append(word)
    return joined


def _words_of_point(words: list[str]) -> int:
    from ..io.read.points import parse_point

    for count in range(len(words), 1, -1):
        with suppress(InputError):
            parse_point(" ".join(words[:count]))
            return count
    return 0


def points_of(option: str, text: str) -> Array:
    from ..io.read.points import DIRECTIONS, points_from

    try:
        return points_from(DIRECTIONS.get(text.lower(), text) if option == "--direction" else text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from error


def point_of(option: str, text: str) -> Array:
    points = points_of(option, text)
    if len(points) != 1:
        raise InputError(
            f"{option} takes one point, and {text} holds {len(points)}. "
            "Keep one in the file; points that the vessel must pass go in --via."
        )
    return points[0]


def changed[SomeSettings: Settings](settings: SomeSettings, assignments: Sequence[str]) -> SomeSettings:
    """The settings after each `NAME=VALUE`."""
    values = settings.to_dict()
    for assignment in assignments:
        name, equals, text = (word.strip() for word in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}.")
        name = name.replace("-", "_")
        values[name] = _typed(text, values.get(name, ""))
    return settings.from_dict(values)


def _typed(text: str, like: object) -> object:
    """Text that is not of the setting's type stays text, which the settings then refuse with their range."""
    if isinstance(like, bool):
        return {"true": True, "false": False}.get(text.lower(), text)
    if isinstance(like, int | float):
        with suppress(ValueError):
            return type(like)(text)
    return text
