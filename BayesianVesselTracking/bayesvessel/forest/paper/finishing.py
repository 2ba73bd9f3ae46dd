"""From a chain's last state to trees that can be measured: inside the mask, without spurs, rooted where widest."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ...model import polyline, topology
from ...model.arrays import Array
from ..calibre import measure_radii
from ..flattening import noise_level
from ..rooting import rooted
from .sample import Sample

LEAST_SUPPORT = 0.35
BLUNT_RADIUS = 1.6  # pixels; thinner vessels fade out
TIP_SEARCH = np.arange(0, 18, 0.5)  # pixels back from a tip; the farther half gives the vessel's own level
CLEAR_LEVEL = 2.0  # in noise levels: only a vessel this clear shows where it ends
SPUR_RADII = 2.0  # a side branch must be longer than so many of its parent's radii


def finished(forest: Sample, flat: Array, inside: Array) -> tuple[Array, Array, Array]:
    """Points, parents and radii in working pixels, depth first."""
    forest = _cut_to(forest, inside)
    clear = CLEAR_LEVEL * noise_level(flat, inside)
    forest = _with_true_ends(_without_spurs(_without_spurs(forest, flat), flat), flat, clear)  # spurs may fork
    radii = _radii(flat, forest)
    order, parents = rooted(topology.links_of(forest.parents), radii)
    return forest.points[order], parents, radii[order]


def supported(parents: Array, probability: Array) -> Array:
    """The vertices left when the tips that few samples share are peeled off. Doubtful links between others stay."""
    is_kept = (probability >= LEAST_SUPPORT) & (parents >= 0)
    for vertex in np.flatnonzero(parents >= 0)[::-1]:
        is_kept[parents[vertex]] |= is_kept[vertex]
    return np.flatnonzero(is_kept)


def _radii(flat: Array, forest: Sample) -> Array:
    return measure_radii(flat, forest.points, topology.links_of(forest.parents))


def _is_inside(points: Array, inside: Array) -> Array:
    coordinates = np.moveaxis(points[..., -inside.ndim :], -1, 0)
    return ndimage.map_coordinates(inside.view(np.uint8), coordinates, order=0, mode="grid-constant") > 0


def _cut_to(forest: Sample, inside: Array) -> Sample:
    """An edge that leaves the image or the mask ends at its border."""
    is_kept, points = _is_inside(forest.points, inside), forest.points.copy()
    links = topology.links_of(forest.parents)
    links = np.r_[links, links[:, ::-1]]
    inner, outer = links[is_kept[links[:, 0]] & ~is_kept[links[:, 1]]].T
    along = points[inner] + np.linspace(0, 1, 13)[:, None, None] * (points[outer] - points[inner])
    last = np.argmin(_is_inside(along, inside), axis=0) - 1
    points[outer[last > 0]], is_kept[outer[last > 0]] = along[last, np.arange(len(last))][last > 0], True
    forest = forest._replace(points=points)
    # Two such ends may be joined by an edge that runs wholly outside.
    is_crossing = ~_is_inside((points + points[topology.parents_or_self(forest.parents)]) / 2, inside)
    return _only(forest._replace(parents=np.where(is_crossing, -1, forest.parents)), is_kept)


def _only(forest: Sample, is_kept: Array) -> Sample:
    forest = forest.subset(np.flatnonzero(is_kept))
    return forest.subset(np.flatnonzero(topology.degrees(forest.parents)))


def _twigs(forest: Sample) -> list[Array]:
    """Branches that have a free end, from that end."""
    degrees = topology.degrees(forest.parents)
    return [way for b in topology.branches(forest.parents) for way in (b, b[::-1]) if degrees[way[0]] == 1]


def _without_spurs(forest: Sample, flat: Array) -> Sample:
    radii, degrees = _radii(flat, forest), topology.degrees(forest.parents)
    is_kept, links = np.ones(len(radii), bool), topology.links_of(forest.parents)
    np.maximum.at(radii, links, radii[links[:, ::-1]])  # a spur thins the measure at its own fork
    reaches = [(np.linalg.norm(np.diff(forest.points[twig[[0, -1]]], axis=0)), twig) for twig in _twigs(forest)]
    for reach, twig in sorted(reaches, key=lambda pair: pair[0]):
        if degrees[twig[-1]] == 3 and reach < SPUR_RADII * radii[twig[-1]]:
            is_kept[twig[:-1]], degrees[twig[-1]] = False, 2  # of two spurs, the longer is the vessel's end
    return _only(forest, is_kept)


def _with_true_ends(forest: Sample, flat: Array, clear: float) -> Sample:
    """Line filters reach past a blunt end, whereas a centerline stops one radius short of it."""
    radii, points, is_kept = _radii(flat, forest), forest.points.copy(), np.ones(len(forest.parents), bool)
    for twig in _twigs(forest):
        along = polyline.arc_length(forest.points[twig])
        cut = _overshoot(forest.points[twig], along, radii[twig], flat, clear)
        if 0 < cut < along[-1] / 2 - 1:
            tip = np.searchsorted(along, cut + 1) - 1
            is_kept[twig[:tip]] = False
            points[twig[tip]] = polyline.interpolate(np.array([cut]), along, forest.points[twig])[0]
    return _only(forest._replace(points=points), is_kept)


def _overshoot(points: Array, along: Array, radii: Array, flat: Array, clear: float) -> float:
    radius = np.interp(TIP_SEARCH[-1] / 2, along, radii)
    if along[-1] < TIP_SEARCH[-1] or radius < BLUNT_RADIUS:
        return 0.0
    places = polyline.interpolate(TIP_SEARCH, along, points[:, -flat.ndim :])
    values = ndimage.map_coordinates(flat, places.T, order=1, mode="nearest")
    level = np.median(values[len(values) // 2 :])
    if level < clear or values[0] > 0.75 * level:
        return 0.0
    return float(TIP_SEARCH[np.argmax(values > level / 2)] + radius)
