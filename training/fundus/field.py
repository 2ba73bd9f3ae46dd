"""The weights of the posterior's pieces and nodes, by maximum likelihood with the product's own sampler."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from bayesvessel import ForestSettings
from bayesvessel.forest.candidates import NONE, SLOTS, Candidates
from bayesvessel.forest.centerlines import NEAR_PIXELS
from bayesvessel.forest.junctions import PRESENT
from bayesvessel.forest.posterior import sample_posterior
from bayesvessel.forest.potentials import node_features, piece_features, potentials_of
from bayesvessel.model.arrays import Array
from bayesvessel.progress import no_progress

RIVAL_PIXELS = 0.6  # by so much another candidate must be nearer to take a centerline for itself
NEWTON_STEPS = 8
LONGEST_STEP = 1.0  # in log odds, of any weight
SHRINKAGE = 1.0  # the precision of a Gaussian prior on the weights


def true_pieces(candidates: Candidates, centerlines: Array) -> Array:
    """Those that follow a true centerline for most of their length. A spur beside a better candidate follows none."""
    places = np.linspace(candidates.points[:, :-1], candidates.points[:, 1:], 4, axis=2)[:, :, 1:].reshape(-1, 2)
    distance, nearest = KDTree(centerlines).query(places)
    is_true = (distance <= NEAR_PIXELS) & (distance <= KDTree(places).query(centerlines[nearest])[0] + RIVAL_PIXELS)
    return np.asarray(is_true.reshape(len(candidates.points), -1).mean(axis=1) > 0.5)


def fit_field(cases: list[tuple[Candidates, Array]], seed: int) -> dict[str, Array]:
    """For pairs of candidates and their `true_pieces`.

    The gradient is what the truth has of each feature less what the samples have, and the Hessian is their covariance.
    """
    features = [(piece_features(candidates), node_features(candidates)) for candidates, _ in cases]
    wanted = sum(
        _totals(*own, truth, ((one.ends != NONE) & truth[one.ends // 2]) @ (1 << np.arange(SLOTS)))
        for own, (one, truth) in zip(features, cases, strict=True)
    )
    split = features[0][0].shape[1]
    values = np.zeros(split + features[0][1].shape[2])
    values[1] = 1  # to begin with, the network's own log odds
    for step in range(NEWTON_STEPS):
        weights = {"pieces": values[:split], "nodes": values[split:]}
        gradient, curvature = wanted - SHRINKAGE * values, SHRINKAGE * np.eye(len(values))
        for own, (candidates, _) in zip(features, cases, strict=True):
            settings = ForestSettings(chains=2, sweeps=10, seed=seed + step)
            posterior = sample_posterior(candidates, potentials_of(candidates, weights), settings, no_progress)
            samples = zip(
                *(np.concatenate(one[:, ::4]) for one in (posterior.is_vessel, posterior.states)), strict=True
            )
            totals = np.array([_totals(*own, is_vessel, PRESENT[states]) for is_vessel, states in samples])
            gradient, curvature = gradient - totals.mean(axis=0), curvature + np.cov(totals.T)
        change = np.linalg.solve(curvature, gradient)
        values = values + change / max(np.abs(change).max() / LONGEST_STEP, 1)
    return {"pieces": values[:split], "nodes": values[split:]}


def _totals(of_pieces: Array, of_nodes: Array, is_vessel: Array, bits: Array) -> Array:
    return np.r_[is_vessel @ of_pieces, of_nodes[np.arange(len(bits)), bits].sum(axis=0)]
