"""Whether groups of slices that share a stretch are passes of the table, or one volume that is numbered oddly."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....errors import InputError
from ....model.arrays import Array
from .headers import Frame

SAME_POSITION_MM = 0.02
FEWEST_IN_PASS = 5

Values = Callable[[Frame], Array]
Groups = list[list[Frame]]


def normal(frame: Frame) -> Array:
    direction = np.cross(*frame.axes)
    return direction / np.linalg.norm(direction)


def heights(frames: list[Frame]) -> Array:
    """Each frame's distance along the normal, in mm."""
    return np.array([frame.position for frame in frames]) @ normal(frames[0])


def in_order(frames: list[Frame]) -> list[Frame]:
    return [frames[n] for n in np.argsort(heights(frames), kind="stable")]


def overlap(groups: Groups, share: float) -> bool:
    """Whether two groups have more than this share of the shorter one's length in common."""
    reach = -np.inf, -np.inf
    for low, high in sorted((along.min(), along.max()) for along in map(heights, groups)):
        if min(high, reach[1]) - low > max(SAME_POSITION_MM, share * min(high - low, reach[1] - reach[0])):
            return True
        if high > reach[1]:
            reach = low, high
    return False


def is_even(frames: list[Frame]) -> bool:
    """Whether the slices are one step apart, though some may be missing."""
    distances = np.diff(np.sort(heights(frames)))
    if not len(distances):
        return True
    step = np.median(distances)
    slack = 0.1 * step + SAME_POSITION_MM
    return bool(step > SAME_POSITION_MM and distances.min() > step - slack and np.mean(distances < step + slack) > 0.7)


def are_passes(groups: Groups, values: Values, marked: bool) -> bool:
    """Position decides. Where the groups together make one even grid, the voxels do.

    If those tell nothing either, it counts whether the scanner has `marked` them as separate acquisitions.
    """
    frames = in_order([frame for group in groups for frame in group])
    if np.mean(np.diff(heights(frames)) <= SAME_POSITION_MM) * len(frames) > 0.25 * min(map(len, groups)):
        return True
    if not is_even(frames) and all(map(is_even, groups)):
        return True
    if frames[0].header.modality == "MR":  # it takes the odd and the even slices in turn, and they differ a little
        return False
    shortest = min(groups, key=len)
    members = set(shortest)
    places = [n for n, frame in enumerate(frames) if frame in members]
    period = max(int(np.median(np.diff(places))), 2) if len(places) > 1 else 2
    alternate = take_turns(frames[places[0] : places[-1] + 2], period, values)
    return marked if alternate is None else alternate


def take_turns(frames: list[Frame], period: int, values: Values) -> bool | None:
    """True if slices a period apart agree where those between them stand out; False if neighbours are most alike."""
    if len(frames) <= 4 * period:
        return None
    between, within, near, far = [], [], 0.0, 0.0
    for first in np.unique(np.linspace(0, len(frames) - 1 - 4 * period, 5).astype(int)[1:4]):
        try:
            own = [values(frames[first + n * period]).astype(np.float32) for n in range(5)]
            other = [values(frames[first + n * period + 1]).astype(np.float32) for n in range(2)]
        except InputError:  # the file is named if its slice is ever needed
            return None
        between.append(np.minimum(_stands_out(own[0], other[0], own[1]), _stands_out(own[1], other[1], own[2])) ** 2)
        within.append(np.minimum(_stands_out(*own[:3]), _stands_out(*own[2:])) ** 2)  # what noise alone gives
        near, far = near + np.mean((other[0] - own[0]) ** 2), far + np.mean((own[1] - own[0]) ** 2)
    excess = np.ravel(between) - 2 * np.ravel(within)
    if excess.mean() > 3 * excess.std() / np.sqrt(excess.size):
        return True
    return False if near < 0.7 * far else None


def _stands_out(below: Array, middle: Array, above: Array) -> Array:
    return np.asarray(np.maximum(np.minimum(abs(middle - below), abs(middle - above)) - abs(above - below), 0))


def by_steps(frames: list[Frame]) -> Groups:
    """Passes that only their positions show: each keeps its own step, and goes on where the one before ends."""
    waiting, passes = in_order(frames), []
    while len(waiting) >= FEWEST_IN_PASS:
        along, chain = heights(waiting), [0, 1]
        while True:
            expected = along[chain[-1]] + (along[chain[-1]] - along[0]) / (len(chain) - 1)
            nearest = int(np.argmin(abs(along - expected)))
            if nearest == chain[-1] or abs(along[nearest] - expected) > SAME_POSITION_MM:
                break
            chain.append(nearest)
        if len(chain) < FEWEST_IN_PASS:
            break
        passes.append([waiting[n] for n in chain])
        waiting = [waiting[n] for n in np.setdiff1d(np.arange(len(waiting)), chain)]
    staggered = (np.diff([heights(one)[-1] for one in passes]) > 0).all()  # else a stretch of thinner slices
    return passes if staggered and not waiting else [frames]


def spliced(groups: Groups) -> list[Frame]:
    """One pass for each stretch: the longest that covers it."""
    kept: list[Frame] = []
    covered: list[tuple[float, float]] = []
    for group in sorted(groups, key=len, reverse=True):
        along = heights(group)
        margin = 0.4 * np.ptp(along) / max(len(group) - 1, 1)  # so that the seam leaves no sliver of a step
        kept += [
            frame
            for frame, height in zip(group, along, strict=True)
            if not any(low - margin <= height <= high + margin for low, high in covered)
        ]
        covered.append((along.min(), along.max()))
    return in_order(kept)
