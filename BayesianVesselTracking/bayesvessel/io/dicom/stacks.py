"""Sorts frames into stacks: parallel slices of one series and one phase, each position once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Array
from .headers import PHASE_KEYWORDS, Frame, Header

SAME_POSITION_MM = 0.02
SAME_GRID_PIXELS = 0.25  # how far the far corners of two slices may disagree

SamePixels = Callable[[Frame, Frame], bool]


@dataclass(frozen=True, eq=False)
class Stack:
    frames: list[Frame]  # in order along the normal
    name: str = ""  # what a user types to choose it
    notes: tuple[str, ...] = ()

    @property
    def header(self) -> Header:
        return self.frames[0].header

    @cached_property
    def heights(self) -> Array:
        return heights(self.frames)

    @property
    def typical_step(self) -> float:
        return float(np.median(np.diff(self.heights))) if len(self.frames) > 1 else 0.0


def normal(frame: Frame) -> Array:
    direction = np.cross(*frame.axes)
    return direction / np.linalg.norm(direction)


def heights(frames: list[Frame]) -> Array:
    """Each frame's distance along the normal, in mm."""
    return np.array([frame.position for frame in frames]) @ normal(frames[0])


def sort_into_stacks(frames: list[Frame], same_pixels: SamePixels) -> list[Stack]:
    """Stacks in order of series number. Those that share a number are named 4.1, 4.2 and so on."""
    stacks = [
        stack
        for series in _grouped(frames, _series_key)
        for parallel in _by_grid(series)
        for phase in _by_phase_attributes(parallel)
        for stack in _without_repeats(phase, same_pixels)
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
    for waiting in _grouped(frames, lambda frame: frame.shape):
        while waiting:
            first = waiting[0]
            drift = np.abs(np.array([frame.axes for frame in waiting]) - first.axes).max(axis=(1, 2)) * max(first.shape)
            alike = drift <= SAME_GRID_PIXELS * np.linalg.norm(first.axes, axis=1).min()
            groups.append([frame for frame, same in zip(waiting, alike, strict=True) if same])
            waiting = [frame for frame, same in zip(waiting, alike, strict=True) if not same]
    return groups


def _by_phase_attributes(frames: list[Frame]) -> list[list[Frame]]:
    """Splits where an attribute marks passes over the same anatomy. Slabs that follow each other stay together."""
    for n, keyword in enumerate(PHASE_KEYWORDS):
        groups = _grouped(frames, lambda frame: frame.phase[n])  # noqa: B023
        if len(groups) == 1 or not _overlap(groups):
            continue
        # MR takes the odd and the even slices of one volume in two acquisitions.
        if "Acquisition" in keyword and frames[0].header.modality == "MR" and len(_places(frames)) == len(frames):
            continue
        return [phase for group in groups for phase in _by_phase_attributes(group)]
    return [frames]


def _overlap(groups: list[list[Frame]]) -> bool:
    """Whether two groups share over half of the shorter one's length."""
    direction = normal(groups[0][0])
    along = (np.array([frame.position for frame in group]) @ direction for group in groups)
    reach = -np.inf, -np.inf
    for low, high in sorted((group.min(), group.max()) for group in along):
        shared = min(high, reach[1]) - low
        if shared > max(SAME_POSITION_MM, 0.5 * min(high - low, reach[1] - reach[0])):
            return True
        if high > reach[1]:
            reach = low, high
    return False


def _places(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each position along the normal, in the order they were numbered."""
    along = heights(frames)
    order = np.argsort(along, kind="stable")
    cuts = np.flatnonzero(np.diff(along[order]) > SAME_POSITION_MM) + 1
    return [sorted((frames[n] for n in place), key=_order) for place in np.split(order, cuts)]


def _without_repeats(frames: list[Frame], same_pixels: SamePixels) -> list[Stack]:
    places = _places(frames)
    firsts = [place[0] for place in places]
    repeats = len(frames) - len(places)
    if repeats and all(same_pixels(place[0], other) for place in places for other in place[1:]):
        return [Stack(firsts, notes=(f"{repeats} slices were there more than once, and are used once.",))]
    passes = _passes(frames)
    if 1 < len(passes) <= len(frames) / 4 and _overlap(passes) and (repeats or frames[0].header.modality != "MR"):
        return [Stack([place[0] for place in _places(one)]) for one in passes]
    depth = max(map(len, places))
    if repeats <= len(places) / 4:  # where slabs meet
        note = f"{repeats} slices repeat a position with other values. The first at each position is used."
        return [Stack(firsts, notes=(note,) if repeats else ())]
    # Numbered position by position. Where a phase lacks a slice nothing tells which, so that position is left out.
    return [Stack([place[n] for place in places if len(place) == depth]) for n in range(depth)]


def _passes(frames: list[Frame]) -> list[list[Frame]]:
    """Runs that move one way along the normal, in the order the frames were numbered."""
    if len(set(map(_order, frames))) < len(frames):  # each pass counts from 1 again, perhaps in a folder of its own
        return _grouped(frames, lambda frame: frame.header.path.parent)
    ordered = sorted(frames, key=_order)
    runs, way = [[ordered[0]]], 0.0
    for frame, step in zip(ordered[1:], np.diff(heights(ordered)), strict=True):
        if abs(step) <= SAME_POSITION_MM or step * way < 0:
            runs.append([])
            step = 0.0
        runs[-1].append(frame)
        way = step
    return runs
