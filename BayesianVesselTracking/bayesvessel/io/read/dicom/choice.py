"""Which stack is the angiogram."""

import re
from collections.abc import Callable
from pathlib import Path

from ....errors import InputError
from .stacks import Stack

FEWEST_SLICES = 5  # under this a stack is a scout, a key image or a bolus test
THICKEST_STEP_MM = 2.5
MOST_LISTED = 40
ANGIOGRAM = re.compile(r"angio|arteri|carotid|karotis|(?<![a-z])(cta|mra|cemra|tof)(?![a-z])", re.IGNORECASE)
OTHER_PHASE = re.compile(
    r"non.?(con|enh)|unenh|nativ|without|w/o|ohne|sans|venous|ven[oö]s|delay|perfusion|monitor|"
    r"(?<![a-z])(pre|precontrast|wo|nc|ncct|ctv|mrv|mask|test|late)(?![a-z])",
    re.IGNORECASE,
)
PROJECTION = re.compile(r"(?<![a-z])(mip|minip|vrt|cpr|curved|projection|max_ip)(?![a-z])", re.IGNORECASE)


def choose_stack(stacks: list[Stack], wanted: str | int | None, holding: Path | None = None) -> Stack:
    """The stack asked for, or the one that holds a given file, or else the one that is clearly the angiogram."""
    asked = "" if wanted is None else str(wanted).strip()
    matching = _matching(stacks, asked) if asked else stacks
    if not matching:
        raise InputError(f"There is no series {asked!r}. Choose one with --series:\n{_listing(stacks)}")
    volumes = _narrowed(matching, lambda stack: "LOCALIZER" not in stack.frames[0].image_type)
    volumes = _narrowed(volumes, lambda stack: len(stack.frames) >= FEWEST_SLICES)
    volumes = _narrowed(volumes, lambda stack: not PROJECTION.search(" ".join(stack.frames[0].image_type)))
    if holding:
        volumes = _narrowed(volumes, lambda stack: any(frame.header.path == holding for frame in stack.frames))
    stack = volumes[0] if len(volumes) == 1 else _angiogram(volumes)
    if stack.tangled:
        raise InputError(
            f"Series {stack.name} holds several phases, and nothing in its headers tells them apart. "
            "Export one phase, or put each in a folder of its own."
        )
    return stack


def _angiogram(volumes: list[Stack]) -> Stack:
    if len({stack.header.study for stack in volumes}) > 1:
        raise InputError(f"These series are of several studies. Choose one with --series:\n{_listing(volumes)}")
    likely = [stack for stack in volumes if _could_be_angiogram(stack)]
    likely = _narrowed(likely, lambda stack: stack.frames[0].image_type[:1] != ("DERIVED",))
    likely = _narrowed(likely, lambda stack: bool(ANGIOGRAM.search(stack.header.description)))
    likely = _narrowed(likely, lambda stack: stack.header.contrast)
    if len(likely) != 1:
        raise InputError(f"No series is clearly the angiogram. Choose one with --series:\n{_listing(volumes)}")
    return likely[0]


def summary(stack: Stack) -> str:
    """Without the description, which is free text and can hold a name."""
    rows, columns = stack.frames[0].shape
    apart = f", {stack.typical_step:.3g} mm apart" if len(stack.frames) > 1 else ""
    return f"{stack.header.modality}, {len(stack.frames)} slices of {columns} x {rows}{apart}"


def _matching(stacks: list[Stack], asked: str) -> list[Stack]:
    text = asked.casefold()
    return (
        [stack for stack in stacks if asked in (stack.name, stack.header.series_number, stack.header.series)]
        or [stack for stack in stacks if text == stack.header.description.casefold()]
        or [stack for stack in stacks if text in stack.header.description.casefold() and re.search(r"[^\d.]", text)]
    )


def _narrowed(stacks: list[Stack], test: Callable[[Stack], bool]) -> list[Stack]:
    return [stack for stack in stacks if test(stack)] or stacks


def _could_be_angiogram(stack: Stack) -> bool:
    description = stack.header.description
    if OTHER_PHASE.search(description) or PROJECTION.search(description):
        return False
    return stack.typical_step <= THICKEST_STEP_MM and (stack.header.contrast or bool(ANGIOGRAM.search(description)))


def _listing(stacks: list[Stack]) -> str:
    lines = [
        f"  {stack.name}: {stack.header.description!r}, {summary(stack)}{', contrast' * stack.header.contrast}"
        for stack in stacks[:MOST_LISTED]
    ]
    if len(stacks) > MOST_LISTED:
        lines.append(f"  and {len(stacks) - MOST_LISTED} more")
    return "\n".join(lines)
