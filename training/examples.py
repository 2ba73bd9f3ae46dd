"""Examples to fit to: poses in a scanned scene, what the product reads at each, and the right answers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from bayesvessel.imaging.network import Network
from bayesvessel.imaging.spokes import COSINES, SINES, SPOKES, Levels, Stencil, read_poses
from bayesvessel.imaging.voxels import values_at, voxels_of
from bayesvessel.lumen import sections
from bayesvessel.model.arrays import Array
from bayesvessel.model.polyline import unit
from bayesvessel.tracking import observation

from .disease import ANGLES
from .scanner import Acquisition
from .scenes import Scene
from .truth import Truth

Examples = dict[str, Array]
NOTHING, ARTERY, VEIN, BONE = range(4)
SPOILT_FROM = 0.13  # of the lumen's contrast: what an artefact must change for a section to count as spoilt


@dataclass(eq=False)
class Sampler:
    scene: Scene
    acquisition: Acquisition
    random: Generator
    network: Network | None  # an earlier observation network, which shows where a search would really look

    def __post_init__(self) -> None:
        scene, scan = self.scene, self.acquisition.scan
        self.truth, self.voxels = Truth.of(scene), voxels_of(scan, self.acquisition.blend_distances)
        as_ct = scene.is_ct and self.random.random() < 0.95
        self.levels = Levels(scene.tissue + (not as_ct) * self.random.normal(0, 25), as_ct)
        self.in_view = scan.contains(self.truth.centres)
        truth, contrast = self.truth, scene.blood - scene.tissue
        peaks = (truth.blood - scene.tissue) * -np.expm1(-(truth.radii**2) / (2 * np.prod(self.acquisition.blur)))
        # A twig that drowns in noise would teach that anything faint is an artery. A thread in a plaque must be learnt.
        stands_out = peaks > np.maximum(2.5 * self.acquisition.noise, 0.2 * contrast)
        self.is_visible = truth.is_open & (stands_out | (truth.is_diseased & (peaks > 0.06 * contrast)))
        self.is_visible &= truth.blood > scene.tissue + 0.3 * contrast
        own_rows = (
            np.flatnonzero(truth.is_open & (truth.tube == number)) for number in np.unique(truth.tube[truth.is_open])
        )
        self.trees = [(rows, KDTree(truth.centres[rows])) for rows in own_rows]

    def rows(self, weights: Array, count: int) -> Array:
        weights = weights * self.in_view
        return self.random.choice(len(weights), count, p=weights / weights.sum()) if weights.any() else np.zeros(0, int)

    def spread(self, count: int, widths: tuple[float, ...], shares: tuple[float, ...], size: int = 1) -> Array:
        """Mostly near zero, as when tracking goes well, and at times far off."""
        return np.asarray(self.random.normal(size=(count, size)) * self.random.choice(widths, (count, 1), p=shares))

    def read(self, stencil: Stencil, points: Array, axes: Array, radii: Array, blood: Array) -> tuple[Array, Array]:
        features, across = read_poses(self.voxels, self.levels, stencil, points, axes, radii, blood)
        return features.astype(np.float16), across

    def assumed(self, blood: Array, error: Array) -> Array:
        return np.asarray(self.levels.tissue + np.maximum(blood - self.levels.tissue, 30) * np.exp(error))

    def spoilt(self, rows: Array) -> Array:
        truth, rim = self.truth, np.c_[np.r_[0, COSINES[::2], COSINES[1::2] / 2], np.r_[0, SINES[::2], SINES[1::2] / 2]]
        points = truth.centres[rows, None] + truth.radii[rows, None, None] * rim @ truth.axes[rows, :2]
        harm = np.sqrt((values_at(voxels_of(self.acquisition.harm), points) ** 2).mean(axis=1))
        return np.asarray(harm > SPOILT_FROM * (self.scene.blood - self.scene.tissue))

    def _missed(self, poses: Array) -> Array:
        """The poses as a search would propose them: most nearly right, and some far off."""
        (points, axes, radii, blood), count, random = _split(poses), len(poses), self.random
        care = np.where(random.random((count, 1)) < 0.3, 0.4, 1.0)
        guessed = radii * np.exp(care * self.spread(count, (0.15, 0.55), (0.72, 0.28)))[:, 0]
        scales = np.hypot(guessed, observation.STENCIL.least_scale)
        miss = np.cross(care * self.spread(count, (0.13, 0.4), (0.6, 0.4), 3), axes) * scales[:, None]
        miss *= np.minimum(1, (radii + 0.5) * random.uniform(0.6, 1, count) / np.linalg.norm(miss, axis=1))[:, None]
        tilt = care * self.spread(count, (0.17, 0.4, 3.0), (0.62, 0.28, 0.1), 3)
        errors = (0.07, 0.2, 0.45) if self.scene.is_ct else (0.15, 0.3, 0.45)
        level = self.assumed(blood, (care * self.spread(count, errors, (0.55, 0.33, 0.12)))[:, 0])
        return np.c_[points + miss, unit(axes + tilt), guessed, level]

    def _observed(self, poses: Array) -> Array:
        assert self.network is not None
        return observation.observe_all(
            observation.Observer(self.network, observation.STENCIL, self.voxels, self.levels), *_split(poses)
        )

    def _followed(self, exact: Array, share: float, slack: float) -> Array:
        """Where a search would put this share of the poses: motion and calcium draw it off the true axis."""
        poses, count = exact.copy(), int(share * len(exact)) if self.network else 0
        for _ in range(2 * bool(count)):
            seen = self._observed(poses[:count])
            poses[:count, :7] = np.c_[seen["centre"], seen["tangent"], seen["radius"]]
        is_near = np.linalg.norm(poses[:, :3] - exact[:, :3], axis=1) < exact[:, 6] + slack
        return np.where(is_near[:, None], poses, exact)

    def on_vessels(self, count: int) -> Examples:
        truth, random, stencil = self.truth, self.random, observation.STENCIL
        near_junction = 1 + 3.0 * (truth.overlap > 0) * ~truth.is_vein
        near_junction[truth.owner[(truth.overlap > 0) & ~truth.is_vein]] = 3
        near_end = 1 + 2 * (truth.open_mm.min(axis=1) < 3) * truth.is_diseased
        drawn = self.rows(
            truth.importance * near_junction * near_end * self.is_visible / np.hypot(truth.radii, 2.5), count
        )
        count, rows = len(drawn), truth.owner[drawn]
        way = random.choice([-1.0, 1.0], count)
        exact = np.c_[truth.centres[drawn], way[:, None] * truth.tangents[drawn], truth.radii[drawn], truth.blood[rows]]
        points, axes, radii, blood = _split(self._missed(self._followed(exact, 0.3, 0.5)))
        scales = np.hypot(radii, stencil.least_scale)
        features, across = self.read(stencil, points, axes, radii, blood)

        frames = np.concatenate([across, axes[:, None]], axis=1)
        way = np.where(np.einsum("ni,ni->n", truth.tangents[rows], axes) < 0, -1.0, 1.0)
        own_scales = np.hypot(truth.radii[rows], stencil.least_scale)
        ahead, step = truth.open_mm[rows, (way > 0).astype(int)], observation.STEP * own_scales
        goes_on = (ahead > step) & (truth.along[rows] + way * step > 0)
        onward = np.where(
            goes_on[:, None], truth.moved(rows, way * step) - truth.centres[rows], way[:, None] * truth.tangents[rows]
        )
        return {
            "features": features,
            "kind": np.where(truth.is_vein[rows], VEIN, ARTERY),
            "shift": (_within(frames, truth.centres[rows] - points) / scales[:, None]).clip(-1.5, 1.5),
            "tangent": _within(across, way[:, None] * truth.tangents[rows]),
            "onward": _within(across, unit(onward)),
            "radius": np.log(truth.radii[rows] / scales).clip(max=1.0),
            "blood": np.log(np.maximum(truth.blood[rows] - self.levels.tissue, 30) / (blood - self.levels.tissue)),
            "flags": np.c_[ahead < 1.5 * own_scales, truth.in_canal[rows], self.spoilt(rows)],
            "cells": self._cells(points, frames, scales),
        }

    def _cells(self, points: Array, frames: Array, scales: Array) -> Array:
        """(n, spokes, rings, `Cell`), with the nearest artery's distance in place of the log odds."""
        truth, rings = self.truth, observation.CELL_RINGS
        rows = np.flatnonzero(self.is_visible & ~truth.is_vein & (truth.overlap < 0.8) & self.in_view)
        cells = np.zeros((len(points), SPOKES, len(rings), observation.Cell.COLUMNS), np.float32)
        cells[..., 0] = 1
        if not len(rows):
            return cells
        outward, around = (np.c_[x, y] @ frames[:, :2] for x, y in ((COSINES, SINES), (-SINES, COSINES)))
        own_axes = np.stack([outward, around, np.broadcast_to(frames[:, None, 2], outward.shape)], axis=2)
        ways = np.c_[np.sin(rings), 0 * rings, np.cos(rings)]
        middles = points[:, None, None] + observation.CELL_REACH * scales[:, None, None, None] * (ways @ own_axes)
        distances, nearest = KDTree(truth.centres[rows]).query(
            middles, eps=0.05, distance_upper_bound=0.8 * scales.max(initial=1)
        )
        n, spoke, ring = near = np.nonzero(distances < 0.8 * scales[:, None, None])
        found, axes = rows[nearest[near]], own_axes[n, spoke]
        shifts, tangents = (
            _within(axes, truth.centres[found] - middles[near]) / scales[n, None],
            _within(axes, truth.tangents[found]),
        )
        tangents *= np.sign((tangents * (observation.CELL_REACH * ways[ring] + shifts)).sum(axis=1, keepdims=True))
        cells[near] = np.c_[
            distances[near] / scales[n], np.log(truth.radii[found] / scales[n]).clip(max=1.0), shifts, tangents
        ]
        return cells

    def off_vessels(self, count: int) -> Examples:
        """Beside the lumen, in clots, in whatever is as bright as blood, and where an earlier network goes astray."""
        truth, random, scene, scan = self.truth, self.random, self.scene, self.acquisition.scan
        beside = self.rows(truth.importance * ~truth.is_vein / np.hypot(truth.radii, 1.3), count)
        sideways = unit(random.normal(size=(len(beside), 3)))
        gaps = truth.radii[beside] + 0.8 + random.exponential(1.8, len(beside))
        to_open = np.full(len(truth.radii), np.inf)
        if truth.is_open.any():
            to_open = KDTree(truth.centres[truth.is_open]).query(truth.centres)[0]
        in_clot = self.rows(
            ~truth.is_open * (0.1 + np.exp(-to_open / 4)), min(count // 4, 5 * int((~truth.is_open).sum()))
        )
        anywhere = scan.to_ras(random.uniform(0, 1, (20 * count, 3)) * (scan.size - 1))
        brightness = (values_at(self.voxels, anywhere) - scene.tissue) / (scene.blood - scene.tissue)
        anywhere = anywhere[np.argsort((abs(brightness - 0.8) > 0.62) + random.uniform(0, 1.02, len(anywhere)))[:count]]
        clots = truth.centres[in_clot] + random.normal(0, 0.7, (len(in_clot), 3))
        points = np.r_[truth.centres[beside] + sideways * gaps[:, None], clots, anywhere]
        rows = np.r_[beside, in_clot]
        axes = unit(random.normal(size=points.shape))
        follows = np.flatnonzero(random.random(len(rows)) < 0.65)
        axes[follows] = unit(
            0.3 * axes[follows] + truth.tangents[rows[follows]] * random.choice([-1, 1], (len(follows), 1))
        )
        radii = np.exp(random.uniform(np.log(0.4), np.log(13 * scene.canvas.step), len(points)))
        values = values_at(self.voxels, points)
        from_click = (random.random(len(points)) < 0.25) & (values > scene.tissue + 70) & (values < 700)
        blood = self.assumed(np.where(from_click, values, scene.blood), random.normal(0, 0.12, len(points)))
        poses = np.c_[points, axes, radii, blood]
        astray = self._is_astray(poses)
        lures = poses[:0] if self.network is None else self._lures(poses[astray & ~from_click])[: count // 2]
        poses = poses[astray]
        poses = np.r_[lures, random.permutation(poses)][:count]
        kji = np.rint((poses[:, 2::-1] - scene.canvas.origin[0]) / scene.canvas.step).astype(int)
        unblurred = scene.canvas.values[tuple(kji.clip(0, len(scene.canvas.values) - 1).T)]
        return {
            "features": self.read(observation.STENCIL, *_split(poses))[0],
            "kind": np.where(scene.is_ct & (unblurred > 1.2 * max(scene.blood, 300)), BONE, NOTHING),
        }

    def _is_astray(self, poses: Array) -> Array:
        truth, (points, _, _, blood), tissue = self.truth, _split(poses), self.scene.tissue
        astray = self.acquisition.scan.contains(points)
        for own, tree in self.trees:
            distance, nearest = tree.query(points)
            could_be_blood = ~truth.is_vein[own[0]] | (truth.blood[own[nearest]] - tissue > 0.55 * (blood - tissue))
            astray &= (distance > truth.radii[own[nearest]] + 0.75) | ~could_be_blood
        return astray

    def _lures(self, poses: Array) -> Array:
        """The poses that the network settles into and follows from these, though they are in no vessel."""
        lures = []
        for round_, most in enumerate((140, 90, 60, 50, 40)):
            seen = self._observed(poses)
            lumen = seen["artery"] + seen["vein"]
            lures.append(poses[lumen > 0.1 * self.random.uniform(0.2, 3, len(lumen))])
            best = np.argsort(-lumen)[:most]
            seen, step = seen[best], observation.STEP * np.hypot(seen["radius"][best], observation.STENCIL.least_scale)
            points = seen["centre"] + (round_ > 0) * step[:, None] * seen["onward"]
            poses = np.c_[points, seen["onward"], seen["radius"], poses[best, 7]]
            poses = poses[self._is_astray(poses)]
        # Missed as the true poses are, or a well-centred pose would itself be a sign of a look-alike.
        found = self._missed(self.random.permutation(np.concatenate(lures)))
        return found[self._is_astray(found)]

    def sections(self, count: int) -> Examples:
        truth, random, stencil = self.truth, self.random, sections.STENCIL
        weights = truth.importance**1.3 * ~truth.is_vein * (truth.overlap < 0.55) / np.hypot(truth.radii, 3)
        weights *= 1 + 4 * self.spoilt(np.arange(len(weights))) + 1.5 * truth.calcium.mean(axis=1) * (truth.radii < 2)
        weights *= 1 + truth.stent
        rows = self.rows(weights * np.where(truth.is_open, truth.open_mm.min(axis=1) > 0.5 * truth.radii, 0.04), count)
        count = len(rows)
        course = unit(truth.axes[rows, 2] + truth.tangents[rows] * random.uniform(0, 1, (count, 1)))
        radii = np.where(truth.is_open[rows], truth.radii[rows], random.uniform(0.2, 2.5, count))  # a clot has no lumen
        found = self._followed(np.c_[truth.centres[rows], course, radii, truth.blood[rows]], 0.7, 1.5)
        # Where a lumen hardly shows, a track cuts straight through the plaque.
        found[:, :3] += (
            (random.random((count, 1)) < 0.3) * random.random((count, 1)) ** 0.5 * (truth.middles[rows] - found[:, :3])
        )
        axes = unit(
            (course + found[:, 3:6]) / 2 * random.choice([-1, 1], (count, 1))
            + self.spread(count, (0.06, 0.2), (0.75, 0.25), 3)
        )
        radii = found[:, 6] * np.exp(self.spread(count, (0.08, 0.3), (0.75, 0.25))[:, 0])
        scales = np.hypot(radii, stencil.least_scale)
        miss = found[:, :3] - truth.centres[rows] + self.spread(count, (0.05, 0.2), (0.75, 0.25), 3) * scales[:, None]
        miss -= truth.axes[rows, 2] * (miss * truth.axes[rows, 2]).sum(axis=1, keepdims=True)
        errors = (0.035, 0.1) if self.scene.is_ct else (0.1, 0.2)
        blood = self.assumed(truth.blood[rows], self.spread(count, errors, (0.8, 0.2))[:, 0])
        features, across = self.read(stencil, truth.centres[rows] + miss, axes, radii, blood)

        spokes = np.c_[COSINES, SINES] @ across @ truth.axes[rows, :2].transpose(0, 2, 1)
        column, share = np.divmod(np.arctan2(spokes[..., 1], spokes[..., 0]) / ANGLES[1], 1)
        before, after = ((column.astype(int) + step) % len(ANGLES) for step in (0, 1))
        contours = truth.contours[rows]
        walls = (1 - share) * np.take_along_axis(contours, before, 1) + share * np.take_along_axis(contours, after, 1)
        return {
            "features": features,
            "wall": walls / scales[:, None],
            "shift": _within(across, -miss) / scales[:, None],
            "least": (contours[:, :SPOKES] + contours[:, SPOKES:]).min(axis=1) / 2 / scales,
            "blood": np.log(np.maximum(truth.blood[rows] - self.levels.tissue, 30) / (blood - self.levels.tissue)),
            "blur": np.log(np.array(self.acquisition.blur) / scales[:, None]),
            "flags": np.c_[self.spoilt(rows), truth.in_canal[rows], truth.stent[rows]],
            "calcium": np.take_along_axis(truth.calcium[rows], before, 1),
        }


def _within(frames: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("nij,nj->ni", frames, vectors))


def _split(poses: Array) -> tuple[Array, Array, Array, Array]:
    """Points, axes, radii and blood."""
    return poses[:, :3].copy(), poses[:, 3:6].copy(), poses[:, 6].copy(), poses[:, 7].copy()
