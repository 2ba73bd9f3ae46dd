"""Calibrating a track's confidence: a logistic regression on points that the tracker itself has placed."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from bayesvessel.imaging.network import Network
from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.phantom.painting import random_texture
from bayesvessel.tracking.exploring import Search
from bayesvessel.tracking.observation import STENCIL, Observer, observe_all
from bayesvessel.tracking.refine import centred, signs_of_lumen
from bayesvessel.tracking.settings import TrackSettings

from .examples import Sampler
from .scanner import acquire
from .scenes import random_scene

STEPS = 250  # of each search
RIDGE = 1e-4


def tracked_points(seed: int, scenes: range, network: Network) -> tuple[Array, Array]:
    """The signs at each point of some tracks, and whether it truly lies in a lumen."""
    texture, signs, inside = random_texture(np.random.default_rng([seed, 3])), [], []
    for number in scenes:
        random = np.random.default_rng([seed, number, 3])
        scene = random_scene(random, texture)
        sampler = Sampler(scene, acquire(scene, random), random, None)
        truth, observer = sampler.truth, Observer(network, STENCIL, sampler.voxels, sampler.levels)
        rows = sampler.rows(sampler.is_visible * ~truth.is_vein * (truth.importance >= 1), 1)
        search = Search(sampler.acquisition.scan, observer, TrackSettings(), scene.blood)
        search.start_at(
            observe_all(observer, truth.centres[rows], truth.tangents[rows], truth.radii[rows], scene.blood)
        )
        search.grow(STEPS)
        if not len(rows) or not len(search.graph.heads):
            continue
        nodes, calibre = search.graph.nodes_of(np.array([0])), float(truth.radii[rows[0]])
        for _ in range(2):
            nodes = np.r_[nodes, search.main_way(nodes, calibre)[0]][::-1]
        points = centred(observer, search.graph.nodes[nodes])[0]
        if random.random() < 0.1:  # a drawn or dragged curve is measured too, and strays farther
            points[:, :3] += random.normal(0, 1.5, 3) * np.sin(np.arange(len(points)) / 8)[:, None]
        seen = observe_all(observer, points[:, :3], polyline.tangents(points[:, :3]), points[:, 3], points[:, 4])
        lumen = np.flatnonzero(truth.is_open)
        distances, nearest = KDTree(truth.centres[lumen]).query(points[:, :3], k=12)
        signs.append(signs_of_lumen(seen, points[:, :3]))
        inside.append((distances < np.hypot(np.append(truth.radii[lumen], 0)[nearest], 0.2)).any(axis=1))
    return np.concatenate(signs), np.concatenate(inside)


def fit_confidence(signs: Array, inside: Array) -> dict[str, Array]:
    def loss(weights: Array) -> float:
        return float(np.logaddexp(0, np.where(inside, -1, 1) * (signs @ weights)).mean() + RIDGE * weights @ weights)

    return {"weights": minimize(loss, np.zeros(signs.shape[1])).x}
