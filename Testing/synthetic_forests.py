"""Images of known vessel trees. They are grown by rules of their own, not drawn from the sampler's prior."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bayesvessel import Scan
from bayesvessel.forest.paper.matching import has_edges
from bayesvessel.model import topology
from bayesvessel.model.polyline import unit

STEP = 4.0


class Synthetic(NamedTuple):
    scan: Scan
    points: np.ndarray  # RAS, which here is column, row and slice
    parents: np.ndarray
    radii: np.ndarray


def grow_forest(shape, trees, random, thinnest=1.0, clearance=9.0):
    """Points in array order, parents and radii. A branch ends where it would come near another, or leave the image."""
    size = np.array(shape)
    points, parents, radii, tips = [], [], [], []
    for tree in range(trees):
        turn = 2 * np.pi * (tree + 0.3 * random.random()) / trees
        outward = np.array([0, np.sin(turn), np.cos(turn)])[-len(shape) :]
        points.append(size / 2 + (size / 2 - 10) * outward)
        parents.append(-1)
        radii.append(3.0)
        inward = np.array([0, np.sin(turn + 0.45), np.cos(turn + 0.45)])[-len(shape) :]  # past the middle
        tips.append((tree, -inward, random.normal(0, 0.05, len(shape)), 3.0, 0))
    while tips:
        vertex, heading, bend, radius, age = tips.pop(0)
        bend = 0.8 * bend + random.normal(0, 0.06, len(shape))
        heading = unit(heading + bend - 0.3 * (2 * points[vertex] / size - 1) ** 5)  # the border turns it away
        point = points[vertex] + STEP * heading
        distances = np.linalg.norm(np.array(points) - point, axis=1)
        is_own = np.linalg.norm(np.array(points) - points[vertex], axis=1) <= clearance * (age < 5)
        behind = vertex
        for _ in range(int(clearance / STEP) + 2):
            is_own[behind], behind = True, parents[behind] if parents[behind] >= 0 else behind
        if (distances[~is_own] < clearance).any() or (point < 6).any() or (point > size - 7).any() or radius < thinnest:
            continue
        points.append(point)
        parents.append(vertex)
        radii.append(radius)
        if age >= 5 and random.random() < 0.3:
            aside = random.normal(size=len(shape))
            aside = unit(aside - (aside @ heading) * heading)
            share = random.uniform(0.55, 0.8)
            tips.append(
                (len(points) - 1, unit(heading - 0.35 * aside), 0 * bend, radius * (1 - share**3) ** (1 / 3), 0)
            )
            tips.append((len(points) - 1, unit(heading + 1.3 * aside), 0 * bend, radius * share, 0))
        else:
            tips.append((len(points) - 1, heading, bend, radius * 0.995, age + 1))
    return _without_stubs(np.array(points), np.array(parents), np.array(radii))


def _without_stubs(points, parents, radii):
    """A side branch of under four steps hardly leaves its parent's lumen."""
    while True:
        counts = topology.child_counts(parents)
        stubs = [branch for branch in topology.branches(parents) if counts[branch[-1]] == 0 and len(branch) < 5]
        if not stubs:
            kept = np.flatnonzero((parents >= 0) | (counts > 0))
            return points[kept], topology.subset(parents, kept), radii[kept]
        kept = np.setdiff1d(np.arange(len(parents)), stubs[0][1:])
        points, parents, radii = points[kept], topology.subset(parents, kept), radii[kept]


def draw_tubes(shape, points, parents, radii):
    """Solid tubes in 3D. In 2D their shadows, so that a thin vessel is faint too. The main vessels reach about 1."""
    child, parent = topology.links_of(parents).T
    shares = np.linspace(0, 1, 9)[:, None, None]
    dense = (points[child] + shares * (points[parent] - points[child])).reshape(-1, len(shape))
    distance, nearest = KDTree(dense).query(np.moveaxis(np.indices(shape), 0, -1), distance_upper_bound=radii.max() + 1)
    radius, distance = np.r_[np.tile(radii[child], 9), 0][nearest], np.minimum(distance, 99)
    if len(shape) == 3:
        return ndimage.gaussian_filter(np.clip(radius + 0.5 - distance, 0, 1), 0.7)
    return ndimage.gaussian_filter(np.clip(radius + 0.5 - distance, 0, 1) * radius / 3, 0.7)


def synthetic_forest(shape, seed, trees=2, noise=0.03, thinnest=1.0, clearance=9.0):
    """Bright vessels on an uneven background, with white noise and a blotchy texture."""
    random = np.random.default_rng(seed)
    points, parents, radii = grow_forest(shape, trees, random, thinnest, clearance)
    texture, light = (ndimage.gaussian_filter(random.normal(size=shape), blur) for blur in (2, max(shape) / 8))
    image = 1 + 0.1 * (light - light.mean()) / light.std() + draw_tubes(shape, points, parents, radii)
    image += noise * (random.normal(size=shape) + 0.4 * texture / texture.std())
    ras = np.pad(points[:, ::-1], [(0, 0), (0, 3 - len(shape))])
    return Synthetic(Scan((100 * image).astype(np.float32), np.eye(4)), ras, parents, radii)


def faint_forest(dimensions, seed):
    """Its thinnest branches are lost in the noise, so that many edges are in doubt."""
    if dimensions == 2:
        return synthetic_forest((320, 320), seed, trees=3, noise=(0.12, 0.18, 0.25)[seed % 3], thinnest=0.7)
    return synthetic_forest((64, 96, 96), seed, trees=3, noise=(0.2, 0.3, 0.4)[seed % 3], thinnest=0.7)


def calibration(pairs, borders):
    """For pairs of a forest and its truth, in bins of probability: edges, their mean probability, the share true."""
    predicted = np.concatenate([forest.edge_probability[forest.parents >= 0] for forest, _ in pairs])
    true = np.concatenate([has_edges((f.points, f.parents), (t.points, t.parents))[f.parents >= 0] for f, t in pairs])
    bins = np.digitize(predicted, borders)
    return [((bins == b).sum(), predicted[bins == b].mean(), true[bins == b].mean()) for b in np.unique(bins)]
