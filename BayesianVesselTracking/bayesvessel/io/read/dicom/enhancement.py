"""Which of two CT series of one patient has contrast, from a few slices at the same places."""

import numpy as np

from ....errors import InputError
from ....model.arrays import Array
from .headers import Frame
from .passes import Values, normal
from .stacks import Stack

SLICES = 7
BLOOD_HU, UNENHANCED_HU = (150, 700), (-20, 110)
LEAST_GAIN_HU = 100
LEAST_AREA_MM2 = 15.0  # over all the slices, without the rims


def lacks_contrast(stack: Stack, other: Stack, values: Values) -> bool:
    """Whether vessels fill in the other that are soft tissue in this, and none is brighter here.

    A patient who moves between the two makes as much brighter in the one as in the other.
    """
    if {stack.header.modality, other.header.modality} != {"CT"} or normal(stack.frames[0]) @ normal(
        other.frames[0]
    ) < 0.999:
        return False
    reach = max(other.typical_step, 1.0)
    nearest = np.abs(stack.heights[:, None] - other.heights).argmin(axis=1)
    shared = np.flatnonzero(np.abs(stack.heights - other.heights[nearest]) <= reach)
    gained = lost = 0
    for n in np.unique(shared[np.linspace(0, len(shared) - 1, SLICES + 2).astype(int)[1:-1]]) if len(shared) else ():
        try:
            own = values(stack.frames[n]).astype(np.float32)
            theirs = _on_grid_of(stack.frames[n], other.frames[nearest[n]], values)
        except InputError:  # the file is named if its slice is ever needed
            return False
        gained += _area(_within(theirs, BLOOD_HU) & _within(own, UNENHANCED_HU) & (theirs - own > LEAST_GAIN_HU))
        lost += _area(_within(own, BLOOD_HU) & (own - theirs > LEAST_GAIN_HU))
    pixel_mm2 = np.prod(np.linalg.norm(stack.frames[0].axes, axis=1))
    return bool(gained * pixel_mm2 >= LEAST_AREA_MM2 and gained > 5 * lost)


def _on_grid_of(frame: Frame, source: Frame, values: Values) -> Array:
    """The nearest pixels of `source`; NaN where it has none."""
    places = frame.position + np.moveaxis(np.indices(frame.shape)[::-1], 0, -1) @ frame.axes
    column, row = np.moveaxis(np.rint((places - source.position) @ np.linalg.pinv(source.axes)).astype(int), -1, 0)
    padded = np.pad(values(source).astype(np.float32), 1, constant_values=np.nan)
    return np.asarray(padded[row.clip(-1, source.shape[0]) + 1, column.clip(-1, source.shape[1]) + 1])


def _within(values: Array, bounds: tuple[int, int]) -> Array:
    return (values > bounds[0]) & (values < bounds[1])


def _area(mask: Array) -> int:
    """In pixels whose eight neighbours are in the mask too, which leaves out noise and the rims of bones."""
    rows = mask[:-2] & mask[1:-1] & mask[2:]
    return int((rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]).sum())
