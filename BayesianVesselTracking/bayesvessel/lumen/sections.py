"""The fitted model of one cross-section: its contour, its least diameter, and how far to trust them."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..imaging.network import evaluate_all, load_network
from ..imaging.spokes import COSINES, SINES, SPOKES, Levels, read_poses, stencil_of
from ..imaging.voxels import Voxels
from ..model.arrays import Array
from .planes import Planes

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


ERROR_OFFSET = 3.0  # the network's logarithms of errors are raised by this, so that they lie near zero
SPREAD_PER_ERROR = np.sqrt(np.pi / 2)  # a normal's standard deviation over its mean absolute error


class Sections(NamedTuple):
    """A row for each plane. Lengths are mm, and the last four are probabilities."""

    centres: Array  # RAS
    harmonics: Array  # of the wall's distance from the centre, by the angle from the plane's first axis
    least_diameters: Array
    diameter_errors: Array  # standard deviations
    blood: Array
    blood_errors: Array  # as shares of the contrast
    blur: Array  # (n, 2): sigma in the slices and across them
    artefact: Array
    canal: Array
    stent: Array
    calcium: Array  # of the likeliest spoke

    @property
    def radii(self) -> Array:
        return np.maximum(self.harmonics[:, 0].real, 0)


def read_sections(voxels: Voxels, levels: Levels, planes: Planes, radii: Array, blood: Array) -> Sections:
    """`radii` and `blood` are guesses."""
    normals = np.cross(planes.axes[:, 0], planes.axes[:, 1])
    poses = (np.array(values, float, order="C") for values in (planes.origins, normals, radii, blood))
    features, across = read_poses(voxels, levels, STENCIL, *poses)
    outputs = evaluate_all(load_network("sections"), features)[..., : len(Output)].astype(float)
    numbers, scales = outputs.mean(axis=1).T, np.hypot(radii, STENCIL.least_scale)
    shifts = outputs[:, :, Output.SHIFT] @ np.c_[COSINES, SINES] * (2 / SPOKES * scales[:, None])
    turns = np.arctan2(*np.einsum("nij,nj->in", across[:, ::-1], planes.axes[:, 0]))
    harmonics = np.fft.rfft(outputs[:, :, Output.WALL] * scales[:, None], norm="forward")[:, :-1]
    return Sections(
        planes.origins + np.einsum("ni,nij->nj", shifts, across),
        harmonics * np.exp(1j * np.outer(turns, np.arange(harmonics.shape[1]))),
        2 * scales * numbers[Output.LEAST_RADIUS],
        2 * scales * SPREAD_PER_ERROR * np.exp(numbers[Output.LEAST_RADIUS_ERROR] - ERROR_OFFSET),
        levels.tissue + (blood - levels.tissue) * np.exp(numbers[Output.BLOOD]),
        np.exp(numbers[Output.BLOOD_ERROR] - ERROR_OFFSET),
        scales[:, None] * np.exp(numbers[Output.BLUR_IN_SLICE : Output.CALCIUM].T),
        expit(numbers[Output.ARTEFACT]),
        expit(numbers[Output.CANAL]),
        expit(numbers[Output.STENT]),
        expit(outputs[:, :, Output.CALCIUM].max(axis=1)),
    )
