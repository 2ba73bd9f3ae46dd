"""A first forest, linked up from local estimates. Each chain gets another."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...imaging.kernels import kernel
from ...model import topology
from ...model.arrays import Array
from ..spanning import cheapest_forest, components, ranks_in, worth_keeping
from .prior import Model
from .sample import Sample
from .state import NEIGHBOUR_REACH

SPACING = 3.6  # least distance between vertices, in pixels
BAR = 0.53  # share of the usual amplitude at which a kernel begins to pay
TREE_COST = 15.0  # roughly what the prior asks for another tree, in log units


def first_forest(estimates: tuple[Array, Array], image: Array, model: Model, random: np.random.Generator) -> Sample:
    """`estimates` are points on lines, and those lines' unit axes."""
    points, axes = estimates
    usual = np.exp(model.log_amplitude.mean)
    bar = usual * BAR * np.exp(random.normal(0, 0.06))
    heights = _heights(image, points)
    order = np.argsort(-heights * np.exp(random.normal(0, 0.15, len(points))))
    order = order[heights[order] > 0.7 * bar]
    kept = order[_spread_out(_pairs(points[order], SPACING), len(order))]
    points, axes, heights = points[kept], axes[kept], heights[kept]

    pairs = _pairs(points, NEIGHBOUR_REACH)
    steps = points[pairs[:, 1]] - points[pairs[:, 0]]
    lengths = np.linalg.norm(steps, axis=1)
    along = points[pairs[:, :1]] + np.linspace(0.1, 0.9, 5)[:, None] * steps[:, None]
    link_heights = np.minimum(_heights(image, along), heights[pairs].min(axis=1, keepdims=True)).mean(axis=1)
    cosines = np.einsum("pd,ped->pe", steps / lengths[:, None], axes[pairs])
    costs = lengths * (1.3 - np.minimum(link_heights / usual, 1)) * (1 + 3 * (1 - np.abs(cosines)).sum(axis=1))
    chosen = _link_up(pairs, costs * np.exp(random.normal(0, 0.15, len(costs))), len(points))

    section = (np.sqrt(np.pi) * np.exp(model.log_width.mean)) ** (model.dimensions - 1)
    gains = model.precision * section * usual * lengths * (link_heights - bar)
    links = pairs[chosen][worth_keeping(pairs[chosen], gains[chosen], len(points), TREE_COST)]
    return _rooted(points, links, heights, model)


def _heights(image: Array, points: Array) -> Array:
    flat = ndimage.map_coordinates(image, points.reshape(-1, 3).T, order=1, mode="nearest")
    return flat.reshape(points.shape[:-1])


def _pairs(points: Array, reach: float) -> Array:
    return KDTree(points).query_pairs(reach, output_type="ndarray").astype(np.int64)


def _spread_out(close_pairs: Array, count: int) -> Array:
    return _first_of_close(close_pairs[np.argsort(close_pairs[:, 0])], np.ones(count, bool))


@kernel
def _first_of_close(close_pairs: Array, kept: Array) -> Array:
    for pair in range(len(close_pairs)):
        if kept[close_pairs[pair, 0]]:
            kept[close_pairs[pair, 1]] = False
    return kept


def _link_up(pairs: Array, costs: Array, count: int) -> Array:
    """Which pairs make the cheapest forest, less the dearest at any vertex that has more than three."""
    chosen = np.flatnonzero(cheapest_forest(pairs, costs, count))
    chosen = chosen[np.argsort(costs[chosen], kind="stable")]
    return chosen[(ranks_in(pairs[chosen].ravel()) < 3).reshape(-1, 2).all(axis=1)]


def _rooted(points: Array, links: Array, heights: Array, model: Model) -> Sample:
    degrees = np.bincount(links.ravel(), minlength=len(points))
    roots = topology.best_of_each(components(links, len(points)), np.where(degrees == 1, heights, -np.inf))
    order, parents = topology.hung_from(roots[degrees[roots] == 1], links, len(points))
    amplitude = model.log_amplitude
    log_heights = np.log(heights[order])
    log_heights = (log_heights + log_heights[topology.parents_or_self(parents)] + amplitude.mean) / 3
    return Sample(points[order], parents, np.column_stack([np.full(len(order), model.log_width.mean), log_heights]))
