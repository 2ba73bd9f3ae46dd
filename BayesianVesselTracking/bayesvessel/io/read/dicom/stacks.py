"""Sorts frames into stacks: parallel slices of one series and one phase, each position once."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....errors import InputError
from ....model.arrays import Array
from .headers import NUMBERING_KEYWORDS, PHASE_KEYWORDS, Frame, Header
from .passes import (
    SAME_POSITION_MM,
    Groups,
    Values,
    are_passes,
    by_steps,
    heights,
    is_even,
    overlap,
    spliced,
    take_turns,
)

SAME_GRID_PIXELS = 0.25  # how far the far corners of two slices may disagree


@dataclass(frozen=True, eq=False)
class Stack:
    frames: list[Frame]  # in order along the normal
    name: str = ""  # what a user types to choose it
    notes: tuple[str, ...] = ()
    tangled: bool = False  # it holds several phases that nothing tells apart

    @property
    def header(self) -> Header:
        return self.frames[0].header

    @cached_property
    def heights(self) -> Array:
        return heights(self.frames)

    @property
    def typical_step(self) -> float:
        return float(np.median(np.diff(self.heights))) if len(self.frames) > 1 else 0.0


def sort_into_stacks(frames: list[Frame], values: Values) -> list[Stack]:
    """Stacks in order of series number. Those that share a number are named 4.1, 4.2 and so on."""
    stacks = [
        stack
        for series in _grouped(frames, _series_key)
        for parallel in _by_grid(series)
        for phase in _by_phase_attributes(parallel, values)
        for stack in _by_numbering(phase, values)
    ]
    stacks.sort(key=lambda stack: (int(stack.header.series_number), min(map(_order, stack.frames))))
    named = []
    for number in dict.fromkeys(stack.header.series_number for stack in stacks):
        parts = [stack for stack in stacks if stack.header.series_number == number]
        named += [replace(part, name=f"{number}.{n}" if len(parts) > 1 else number) for n, part in enumerate(parts, 1)]
    return named


def _series_key(frame: Frame) -> Hashable:
    return frame.header.study, frame.header.series, frame.header.series_number, "LOCALIZER" in frame.image_type


def _order(frame: Frame) -> tuple[float, int]:
    return frame.header.instance_number, frame.index


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _by_grid(frames: list[Frame]) -> list[list[Frame]]:
    groups = []
    for same_shape in _grouped(frames, lambda frame: frame.shape):
        axes, waiting = np.array([frame.axes for frame in same_shape]), np.arange(len(same_shape))
        while len(waiting):
            drift = np.abs(axes[waiting] - axes[waiting[0]]).max(axis=(1, 2)) * max(same_shape[0].shape)
            alike = drift <= SAME_GRID_PIXELS * np.linalg.norm(axes[waiting[0]], axis=1).min()
            groups.append([same_shape[n] for n in waiting[alike]])
            waiting = waiting[~alike]
    return groups


def _by_phase_attributes(frames: list[Frame], values: Values) -> list[list[Frame]]:
    """Splits where an attribute marks passes over the same anatomy. Slabs that follow each other stay together."""
    for n, keyword in enumerate(PHASE_KEYWORDS):
        groups = _grouped(frames, lambda frame: frame.phase[n])  # noqa: B023
        if overlap(groups, 0.5) and (keyword not in NUMBERING_KEYWORDS or are_passes(groups, values, marked=True)):
            return [phase for group in groups for phase in _by_phase_attributes(group, values)]
    return [frames]


def _places(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each position along the normal, in the order they were numbered."""
    along = heights(frames)
    order = np.argsort(along, kind="stable")
    cuts = np.flatnonzero(np.diff(along[order]) > SAME_POSITION_MM) + 1
    return [sorted((frames[n] for n in place), key=_order) for place in np.split(order, cuts)]


def _by_numbering(frames: list[Frame], values: Values) -> list[Stack]:
    """Drops copies, then splits what is left into phases by the order in which it was numbered."""
    places = _without_copies(_places(frames), values)
    kept = [frame for place in places for frame in place]
    copies = len(frames) - len(kept)
    notes: tuple[str, ...] = (f"{copies} slices were there more than once, and are used once.",) if copies else ()
    repeated = sum(len(place) > 1 for place in places)

    passes = _passes(kept)
    for groups, marked in ((passes, _timed_apart(passes)), (_grouped(kept, lambda frame: frame.header.time), False)):
        if 1 < len(groups) <= len(kept) / 4 and overlap(groups, 0.5) and are_passes(groups, values, marked):
            return [stack for one in groups for stack in _by_numbering(one, values)]
    if repeated > len(places) / 4:
        return _by_turns(places)
    if repeated:  # where slabs meet, or a bolus was watched
        length = {frame: len(one) for one in passes for frame in one}
        kept = [max(place, key=length.__getitem__) for place in places]
        notes += (f"{repeated} positions have several different slices. The one of the longest run is used.",)
    if len(single := _one_pass_at_a_time(kept, passes, values)) < len(kept):
        notes += (
            f"Passes of the table overlap. The longest is used there, and {len(kept) - len(single)} slices are left "
            "out. If the patient moved between them, vessels have a step at the seam.",
        )
    return [Stack(single, notes=notes, tangled=_is_tangled(single, values))]


def _timed_apart(passes: Groups) -> bool:
    times = [{frame.header.time for frame in one} for one in passes]
    return all(len(own) == 1 for own in times) and len(set.union(*times)) == len(times)


def _one_pass_at_a_time(frames: list[Frame], numbered: Groups, values: Values) -> list[Frame]:
    """Passes that overlap out of step would be shuffled together."""
    if is_even(frames):
        return frames
    kept = set(frames)
    numbered = [rest for one in numbered if (rest := [frame for frame in one if frame in kept])]
    for groups in (_grouped(frames, lambda frame: frame.phase), numbered, by_steps(frames)):
        if 1 < len(groups) <= len(frames) / 4 and overlap(groups, 0.0) and are_passes(groups, values, marked=False):
            return spliced(groups)
    return frames


def _is_tangled(frames: list[Frame], values: Values) -> bool:
    """Whether the slices are of two passes in turn, though neither attributes nor numbers sort them."""
    numbers = {frame.header.instance_number for frame in frames}
    restarts = 1 < len(numbers) < 0.75 * len({frame.header for frame in frames})
    suspect = (restarts and not _mostly_in_order(frames)) or (not is_even(frames) and is_even(frames[::2]))
    return suspect and frames[0].header.modality != "MR" and bool(take_turns(frames, 2, values))


def _same_pixels(one: Frame, other: Frame, values: Values) -> bool:
    try:
        return np.array_equal(values(one), values(other))
    except InputError:  # the file is named if its slice is ever needed
        return True


def _without_copies(places: list[list[Frame]], values: Values) -> list[list[Frame]]:
    """Two phases can agree on a slice of air. So a copy has its original's UID, unless all repeats are alike."""
    if all(_same_pixels(place[0], other, values) for place in places for other in place[1:]):
        return [place[:1] for place in places]
    return [
        [
            frame
            for instance in _grouped(place, lambda frame: (frame.header.instance, _order(frame)))
            for n, frame in enumerate(instance)
            if n == 0 or not _same_pixels(instance[0], frame, values)
        ]
        for place in places
    ]


def _passes(frames: list[Frame]) -> list[list[Frame]]:
    """Runs that move one way along the normal, in the order the frames were numbered."""
    if len(set(map(_order, frames))) < len(frames):  # each pass counts from 1 again
        folders = _grouped(frames, lambda frame: frame.header.path.parent)
        if len(folders) > 1:
            return folders
        ordered = sorted(frames, key=lambda frame: (frame.header.time, _order(frame)))
    else:
        ordered = sorted(frames, key=_order)
    if len({(frame.header.time, _order(frame)) for frame in frames}) < len(frames):
        return [frames]
    runs, way = [[ordered[0]]], 0.0
    for frame, step in zip(ordered[1:], np.diff(heights(ordered)), strict=True):
        if abs(step) <= SAME_POSITION_MM or step * way < 0:
            jumped = len(runs[-1]) == 2 and abs(step) > SAME_POSITION_MM  # from a lone slice to the start of this run
            runs.append([runs[-1].pop()] if jumped else [])
            step = step if jumped else 0.0
        runs[-1].append(frame)
        way = step
    return runs


def _by_turns(places: list[list[Frame]]) -> list[Stack]:
    """Phases that take turns at each position. Where one lacks a slice nothing tells which, so none gets one."""
    depth = max(map(len, places))
    full = [place for place in places if len(place) == depth]
    phases = [[place[n] for place in full] for n in range(depth)]
    in_blocks = all(max(map(_order, one)) < min(map(_order, other)) for one, other in itertools.pairwise(phases))
    distinct = all(len(set(map(_order, place))) == depth for place in full)
    if len(full) > len(places) / 2 and distinct and (in_blocks or all(map(_mostly_in_order, phases))):
        return [Stack(phase) for phase in phases]
    return [Stack([place[0] for place in places], tangled=True)]


def _mostly_in_order(frames: list[Frame]) -> bool:
    """Whether the numbers rise, or fall, from nearly each frame to the next."""
    pairs = list(itertools.pairwise(map(_order, frames)))
    return max(sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)) >= 0.75 * len(pairs)
