"""Where each tree begins: upstream of its named arteries, or else where it is widest. An image shows no flow."""

from __future__ import annotations

import numpy as np

from ..model import topology
from ..model.arrays import Array
from .spanning import components


def rooted(links: Array, radii: Array, flow: Array | None = None) -> tuple[Array, Array]:
    """The vertices depth first, and their parents among those. `flow` is 1 along a link, -1 against it, or 0."""
    trees, degrees = components(links, len(radii)), np.bincount(links.ravel(), minlength=len(radii))
    order, parents = topology.hung_from(topology.best_of_each(trees, -degrees), links, len(radii))
    scores = np.zeros(len(radii))
    for branch in topology.branches(parents):
        vertices = order[branch]
        ends, inner = vertices[degrees[vertices] == 1], vertices[degrees[vertices] == 2]
        if len(choices := ends if len(ends) else inner):
            scores[choices[radii[choices].argmax()]] = radii[vertices].sum() / (len(branch) + 1)  # short: less say
    scores /= 1 + scores.max(initial=0)
    if flow is not None:
        scores[order] += _links_downstream(np.argsort(order)[links], flow, parents)
    return topology.hung_from(topology.best_of_each(trees, np.where(degrees < 3, scores, -np.inf)), links, len(radii))


def without_backflow(links: Array, radii: Array, flow: Array) -> Array:
    """Which links to keep, so that all named arteries run away from their roots.

    Two that meet head on, as across the circle of Willis, are parted at the narrowest link between them.
    """
    kept = np.arange(len(links))
    while True:
        order, parents = rooted(links[kept], radii, flow[kept])
        places = np.argsort(order)[links[kept]]
        above, is_backward = np.full(len(order), -1), (places[:, 1] - places[:, 0]) * flow[kept] < 0
        if not is_backward.any():
            return kept
        above[places.max(axis=1)] = kept
        vertex = places.max(axis=1)[is_backward].min()
        choices = [above[vertex]]
        while parents[vertex := parents[vertex]] >= 0 and flow[above[vertex]] == 0:
            choices.append(above[vertex])
        kept = kept[kept != min(choices[1:] or choices, key=lambda link: radii[links[link]].sum())]


def _links_downstream(links: Array, flow: Array, parents: Array) -> Array:
    """For each vertex, how many more links flow away from it than from its tree's present root."""
    gains = np.zeros(len(parents))
    gains[links.max(axis=1)] = np.where(links[:, 0] < links[:, 1], -flow, flow)
    for vertex in np.flatnonzero(parents >= 0):
        gains[vertex] += gains[parents[vertex]]
    return gains
