"""The fitted model of one cross-section: its contour, its least diameter, and how far to trust them."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from ..imaging.spokes import stencil_of

_NEAR, _MIDDLE, _FAR = np.linspace(0.1, 2.0, 10), np.linspace(0.0, 2.1, 8), np.linspace(0.0, 2.0, 6)
_OWN = np.r_[np.linspace(0.0, 1.5, 13), 1.8, 2.3, 3.0]
STENCIL = stencil_of(
    {-2.2: _FAR, -1.0: _MIDDLE, -0.4: _NEAR, 0.0: _OWN, 0.4: _NEAR, 1.0: _MIDDLE, 2.2: _FAR}, least_scale=1.2
)


class Output(IntEnum):
    """The network's columns. Lengths are in units of the scale, and errors and ratios are logarithms."""

    WALL = 0  # for each spoke, its distance from the lumen's centre
    SHIFT = 1  # to that centre
    LEAST_RADIUS = 2  # half the least diameter
    LEAST_RADIUS_ERROR = 3
    ARTEFACT = 4  # log odds that streaks, motion or missing slices spoil the section
    CANAL = 5  # that it lies in bone
    BLOOD = 6  # its contrast, against the one assumed
    BLOOD_ERROR = 7
    BLUR_IN_SLICE = 8
    BLUR_ACROSS = 9
    CALCIUM = 10  # for each spoke, log odds of calcium in the wall
    STENT = 11
