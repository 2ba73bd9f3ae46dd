"""Which stack is the angiogram."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path

from ....errors import InputError
from .enhancement import lacks_contrast
from .passes import Values
from .stacks import Stack

FEWEST_SLICES = 5  # under this a stack is a scout, a key image or a bolus test
THICKEST_STEP_MM = 2.5
MOST_LISTED = 40
MOST_COMPARED = 8
ANGIOGRAM = re.compile(r"angio|arteri|carotid|karotis|(?<![a-z])(cta|mra|cemra|tof)(?![a-z])", re.IGNORECASE)
OTHER_PHASE = re.compile(
    r"non.?(con|enh)|unenh|nativ|without|ohne|sans|senza|venous|ven[oö]s|delay|perfusion|monitor|"
    r"(?<![a-z])(pre(?!.?op)|precontrast|w/?o|nc|ncct|plain|sin|sem|c-|ctv|mrv|mask|test|late)(?![a-z])",
    re.IGNORECASE,
)
BOTH_PHASES = re.compile(
    r"(?<![a-z])w(ith)?\W*(and)?\W*(w/?o|without)|(w/?o|without)\W*(and)?\W*w(ith)?(?![a-z])", re.IGNORECASE
)
PROJECTION = re.compile(r"(?<![a-z])(mip|minip|vrt|cpr|curved|projection|max_ip)(?![a-z])", re.IGNORECASE)


def choose_stack(stacks: list[Stack], wanted: str | int | None, values: Values, holding: Path | None = None) -> Stack:
    """The stack asked for, or the one that holds a given file, or else the one that is clearly the angiogram."""
    asked = "" if wanted is None else str(wanted).strip()
    matching = _matching(stacks, asked) if asked else stacks
    if not matching:
        raise _ask(f"There is no series {asked!r}.", stacks, "There is no such series.")
    volumes = _narrowed(matching, lambda stack: "LOCALIZER" not in stack.frames[0].image_type)
    volumes = _narrowed(volumes, lambda stack: len(stack.frames) >= FEWEST_SLICES)
    volumes = _narrowed(volumes, lambda stack: not PROJECTION.search(" ".join(stack.frames[0].image_type)))
    if holding:
        volumes = _narrowed(volumes, lambda stack: any(frame.header.path == holding for frame in stack.frames))
    stack = volumes[0] if len(volumes) == 1 else _angiogram(volumes, values)
    if stack.tangled:
        raise InputError.about(
            f"Series {stack.name}",
            "holds several phases, and nothing in its headers tells them apart. "
            "Export one phase, or put each in a folder of its own.",
            "The series",
        )
    return stack


def _angiogram(volumes: list[Stack], values: Values) -> Stack:
    """The voxels outweigh the headers: a description is often the protocol's, and the same for every phase."""
    if len({stack.header.study for stack in volumes}) > 1:
        raise _ask("These series are of several studies.", volumes)
    thin = [stack for stack in volumes if _is_thin_slices(stack)]
    pairs = itertools.permutations(thin if len(thin) <= MOST_COMPARED else (), 2)
    compared = [(plain, filled) for plain, filled in pairs if lacks_contrast(plain, filled, values)]
    unenhanced, enhanced = ({pair[side] for pair in compared} for side in (0, 1))

    def has_contrast(stack: Stack) -> bool:
        return stack in enhanced or stack.header.contrast

    def is_named(stack: Stack) -> bool:
        return bool(ANGIOGRAM.search(stack.header.description))

    likely = [stack for stack in thin if stack not in unenhanced and (has_contrast(stack) or is_named(stack))]
    likely = [stack for stack in likely if not OTHER_PHASE.search(BOTH_PHASES.sub("", stack.header.description))]
    likely = _narrowed(likely, lambda stack: stack.frames[0].image_type[:1] != ("DERIVED",))
    likely = [stack for stack in _narrowed(likely, is_named) if stack in _narrowed(likely, has_contrast)]
    if len(likely) != 1:
        raise _ask("No series is clearly the angiogram.", volumes)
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


def _is_thin_slices(stack: Stack) -> bool:
    return stack.typical_step <= THICKEST_STEP_MM and not PROJECTION.search(stack.header.description)


def _ask(cause: str, stacks: list[Stack], public_cause: str = "") -> InputError:
    """The public part lists no description. It is read in a cohort's table."""
    shown = [(stack, summary(stack) + ", contrast" * stack.header.contrast) for stack in stacks[:MOST_LISTED]]
    more = [f"and {len(stacks) - MOST_LISTED} more"] * (len(stacks) > MOST_LISTED)
    lines = [f"{stack.name}: {stack.header.description!r}, {facts}" for stack, facts in shown] + more
    public = "; ".join([f"{stack.name}: {facts}" for stack, facts in shown] + more)
    return InputError(
        "\n  ".join([f"{cause} Choose one with --series:", *lines]),
        f"{public_cause or cause} Choose one in the column 'series': {public}",
    )
