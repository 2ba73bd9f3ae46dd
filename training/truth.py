"""The truth of a scene as one table of sections."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array

from .disease import ANGLES, Tube
from .scenes import Scene

LEAST_RADIUS_MM = 0.17


@dataclass(eq=False)
class Truth:
    """A row for each section of each vessel, in their order along it."""

    tube: Array  # its number
    centres: Array
    middles: Array  # of the healthy vessel
    axes: Array
    tangents: Array  # of the lumen, which sidesteps at a plaque
    contours: Array
    radii: Array  # of a circle of the same area
    along: Array
    blood: Array
    is_vein: Array
    in_canal: Array
    calcium: Array  # for each angle
    stent: Array
    importance: Array
    open_mm: Array  # (n, 2): how far the lumen goes on, backwards and forwards
    is_diseased: Array

    def __post_init__(self) -> None:
        self.is_open = self.radii > LEAST_RADIUS_MM
        self.owner = np.arange(len(self.radii))  # a branch starts inside a wider vessel, whose section that is
        self.overlap = np.zeros(len(self.radii))  # the share of its width that lies in another artery
        arteries = self.is_open & ~self.is_vein
        for number in np.unique(self.tube[arteries]):
            own, others = (
                np.flatnonzero(arteries & (self.tube == number)),
                np.flatnonzero(self.is_open & (self.tube != number)),
            )
            others = others[~self.is_vein[others]]
            nearest = own[(gaps := KDTree(self.centres[own]).query(self.centres[others]))[1]]
            is_wider = self.radii[nearest] > self.radii[others]
            inside = is_wider & (gaps[0] < self.radii[nearest] - 0.3 * self.radii[others])
            self.owner[others[inside]] = nearest[inside]
            depth = (self.radii[nearest] + self.radii[others] - gaps[0]) / (2 * self.radii[others])
            self.overlap[others] = np.maximum(self.overlap[others], depth * is_wider)

    @classmethod
    def of(cls, scene: Scene) -> Truth:
        columns = [_columns(scene, number, tube) for number, tube in enumerate(scene.tubes)]
        return cls(*(np.concatenate(parts) for parts in zip(*columns, strict=True)))

    def moved(self, rows: Array, distances: Array) -> Array:
        """The centres this far along their own vessels."""
        key = self.along + 1e4 * self.tube
        return polyline.interpolate(key[rows] + distances, key, self.centres)


def _columns(scene: Scene, number: int, tube: Tube) -> tuple[Array, ...]:
    centres, contours, count = tube.centres, tube.contours, len(tube.course)
    radii, along = np.sqrt((contours**2).mean(axis=1)), polyline.arc_length(centres) + 1e-6 * np.arange(count)
    is_shut = radii <= LEAST_RADIUS_MM
    before = along - np.maximum.accumulate(np.where(is_shut, along, 0 if tube.parent is None else -np.inf))
    after = np.minimum.accumulate(np.where(is_shut, along, along[-1])[::-1])[::-1] - along
    calcium, stent = np.zeros((count, len(ANGLES)), bool), np.zeros(count, bool)
    for shell in tube.shells:
        calcium |= (shell.outer - shell.inner > 0.3) & (shell.kind == "calcium") & scene.is_ct
        stent |= (shell.outer > shell.inner).any(axis=1) & (shell.kind == "stent") & scene.is_ct
    return (
        np.full(count, number),
        centres,
        tube.course,
        tube.axes,
        polyline.tangents(centres),
        contours,
        radii,
        along,
        scene.tissue + tube.enhancement * (scene.blood - scene.tissue),
        np.full(count, tube.is_vein),
        tube.in_canal & scene.is_ct & (not scene.is_plain),
        calcium,
        stent,
        tube.importance * (1 + 3 * tube.diseased + tube.in_canal + 2.5 * tube.in_sinus),
        np.c_[before, after],
        tube.diseased > 0.1,
    )
