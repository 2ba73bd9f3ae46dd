"""The few numbers that describe a section's outline, and how they are tied together along the vessel.

An outline is an ellipse about a free centre, with ripples of three and four lobes. Each number varies along the
vessel as a Matérn 3/2 process, so that fitting all sections at once is one banded linear system.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..model.arrays import Array
from ..model.lumen import ANGLES, DIRECTIONS

CENTRE, RADIUS, ELLIPSE, RIPPLES, TISSUE = slice(0, 2), 2, slice(3, 5), slice(5, 9), 9
TERMS = 10
LEAST_RADIUS_MM = 0.1

# How far each term usually strays from what is expected, and over how many mm it changes. The tissue term is the
# intensity just outside the wall, where blood is 1 and the usual tissue 0.
SPREADS = np.array([0.8, 0.8, 1.5, 0.4, 0.4, 0.03, 0.03, 0.02, 0.02, 0.1])
LENGTHS_MM = np.array([7.0, 7.0, 9.0, 6.0, 6.0, 5.0, 5.0, 5.0, 5.0, 10.0])
EXPECTED_SMOOTHING = 4.0  # sections
SHARP_BEND = 0.3  # the second derivative of the radius, in 1/mm

_TWO_LOBES = np.stack([np.cos(2 * ANGLES), np.sin(2 * ANGLES)])
_MORE_LOBES = np.stack([wave(lobes * ANGLES) for lobes in (3, 4) for wave in (np.cos, np.sin)])


@dataclass(frozen=True, eq=False)
class Outlines:
    """Each array has a row per section and a column per spoke."""

    radii: Array  # mm from the centre
    vertices: Array  # (..., 2) in the section
    normals: Array  # (..., 2) outwards
    lengths: Array  # mm of wall that each vertex stands for
    growth: Array  # (..., TERMS): how far each term moves the wall outwards

    @classmethod
    def of(cls, terms: Array) -> Outlines:
        stretch = np.sqrt(1 + (terms[:, ELLIPSE] ** 2).sum(axis=1, keepdims=True))
        squeeze = stretch - terms[:, ELLIPSE] @ _TWO_LOBES
        radii = terms[:, RADIUS, None] * np.exp(terms[:, RIPPLES] @ _MORE_LOBES) / np.sqrt(squeeze)
        vertices = terms[:, None, CENTRE] + radii[..., None] * DIRECTIONS
        onward = (np.roll(vertices, -1, axis=1) - np.roll(vertices, 1, axis=1)) / (2 * np.sinc(2 / len(ANGLES)))
        lengths = np.hypot(onward[..., 0], onward[..., 1])
        normals = onward[..., ::-1] * (1, -1) / lengths[..., None]

        outward = radii * np.einsum("nsi,si->ns", normals, DIRECTIONS)
        growth = np.zeros((TERMS, *radii.shape), np.float32)  # filled a term at a time, which is much quicker
        growth[CENTRE] = normals.transpose(2, 0, 1)
        growth[RADIUS] = outward / terms[:, RADIUS, None]
        growth[ELLIPSE] = outward / (2 * squeeze) * (_TWO_LOBES[:, None] - (terms[:, ELLIPSE] / stretch).T[..., None])
        growth[RIPPLES] = outward * _MORE_LOBES[:, None]
        return cls(radii, vertices, normals, lengths, growth.transpose(1, 2, 0).copy())

    @property
    def curvatures(self) -> Array:
        turns = np.linalg.norm(np.roll(self.normals, -1, axis=1) - np.roll(self.normals, 1, axis=1), axis=-1)
        return turns / (2 * self.lengths)


def shift_between(terms: Array, others: Array) -> Array:
    """About how far, in mm, the walls of two sets of outlines lie apart at most."""
    change = np.abs(terms - others)
    of_shape = change[:, ELLIPSE].max(axis=1) / 2 + change[:, RIPPLES].max(axis=1)
    return change[:, CENTRE].max(axis=1) + change[:, RADIUS] + terms[:, RADIUS] * of_shape


@dataclass(frozen=True, eq=False)
class Evidence:
    """What each section says of its own terms: a Gaussian, as its precision and its precision times its mean."""

    precision: Array  # (n, TERMS, TERMS)
    pull: Array  # (n, TERMS)

    @classmethod
    def around(cls, terms: Array, precision: Array, slope: Array) -> Evidence:
        return cls(precision, slope + np.einsum("nij,nj->ni", precision, terms))


class Chain:
    """The prior on the terms of evenly spaced sections."""

    def __init__(self, expected: Array, step_mm: float) -> None:
        self.expected, self._step = expected, step_mm

    @classmethod
    def about(cls, radii: Array, step_mm: float) -> Chain:
        """Expects centred circles of about these radii."""
        expected = np.zeros((len(radii), TERMS))
        expected[:, RADIUS] = gaussian_filter1d(radii, EXPECTED_SMOOTHING, mode="nearest")
        return cls(expected, step_mm)

    def _bands(self, radii: Array) -> Array:
        """Its precision. It gives way where these radii bend sharply, so that a short stenosis is not smoothed away."""
        count = len(radii)
        bands = np.zeros((2 * TERMS + 1, count, TERMS))
        scale = self._step / (4 * LENGTHS_MM * SPREADS**2)
        for stencil, share in (((1,), 1), ((-1, 1), 2), ((1, -2, 1), 1)):
            order = len(stencil) - 1
            weight = np.tile(share * scale * (LENGTHS_MM / self._step) ** (2 * order), (count - order, 1))
            if order == 2:
                bend = maximum_filter1d(np.abs(np.diff(radii, 2)) / self._step**2, round(2 / self._step) | 1)
                weight[:, RADIUS] /= 1 + (bend / SHARP_BEND) ** 3
            for first, second in combinations_with_replacement(range(order + 1), 2):
                bands[(second - first) * TERMS, first : count - order + first] += (
                    stencil[first] * stencil[second] * weight
                )
        return bands

    def solve(self, evidence: Evidence, so_far: Array) -> Array:
        """The likeliest terms of all sections."""
        bands = self._bands(so_far[:, RADIUS])
        for offset in range(TERMS):
            bands[offset, :, : TERMS - offset] += np.diagonal(evidence.precision, -offset, 1, 2)
        pull = evidence.pull - np.einsum("nij,nj->ni", evidence.precision, self.expected)
        change = solveh_banded(bands.reshape(len(bands), -1), pull.ravel(), lower=True, check_finite=False)
        terms = self.expected + change.reshape(-1, TERMS)
        terms[:, RADIUS] = np.maximum(terms[:, RADIUS], LEAST_RADIUS_MM)
        terms[:, RIPPLES] = np.clip(terms[:, RIPPLES], -0.2, 0.2)
        terms[:, TISSUE] = np.clip(terms[:, TISSUE], -1.0, 0.5)
        return terms
