"""Flat, square reformats."""

import numpy as np

from ..errors import InputError
from ..model.arrays import Array
from .frames import Frames
from .surface import Reformat, centred_steps, check_size


def cross_section(
    frames: Frames, position: float, angle: float = 0.0, width: float = 20.0, pixel: float = 0.1
) -> Reformat:
    """The plane across the curve `position` mm along it, seen from below like an axial slice.

    Its middle row is the row of the straightened reformat at the same angle.
    """
    if not np.isfinite(position):
        raise InputError(f"A cross-section's position must be a number of mm, not {position}.")
    centre, right, front, _ = frames.at(position).turned(angle)
    return plane(centre, right, front, width, pixel)


def plane(centre: Array, right: Array, up: Array, width: float = 20.0, pixel: float = 0.1) -> Reformat:
    """The plane through `centre` with these perpendicular unit axes."""
    check_size(width, width, pixel)
    steps = centred_steps(width, pixel)
    starts = centre + steps[0] * np.asarray(right) - np.outer(steps, up)
    rights, fronts = (np.broadcast_to(axis, starts.shape) for axis in (right, np.cross(right, up)))
    return Reformat(pixel, len(steps), starts, rights, fronts)
