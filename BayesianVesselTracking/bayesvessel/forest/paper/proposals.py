"""New vertices and edges, guided by the local features. Each draw has its density beside it."""

import math
import random
from typing import NamedTuple

import numpy as np

from ...imaging.vectors import Vector, along, dot
from ...model.arrays import Array
from ..uncounted import inlined, kernel
from .prior import Model, innovation, log_mixture, log_normal, log_profile
from .state import NONE, Chain, Record, attach, between, cell_along, create, position

GUIDED_SHARE = 0.7
GUIDED_SPREAD = 0.3  # of the step's own
ORIGIN = (0.0, 0.0, 0.0)


class Guide(NamedTuple):
    """The local features of one scale."""

    features: Array  # (blocks along z, y, x) of features.FEATURE
    block: float  # a block's side
    shares: Array  # running total, from 0 to 1, of each block's chance to get a new root


@inlined
def jittered(centre: Vector, spread: float, dimensions: int) -> Vector:
    z = random.gauss(centre[0], spread) if dimensions == 3 else centre[0]
    return z, random.gauss(centre[1], spread), random.gauss(centre[2], spread)


@inlined
def _block_at(guide: Guide, at: Vector) -> int:
    depth, height, width = guide.features.shape
    row = cell_along(at[0], guide.block, depth) * height + cell_along(at[1], guide.block, height)
    return row * width + cell_along(at[2], guide.block, width)


@inlined
def draw_root(chain: Chain, model: Model, guide: Guide) -> Record:
    block = np.searchsorted(guide.shares, random.random(), side="right") - 1
    _, height, width = guide.features.shape
    z = (block // (height * width) + random.random()) * guide.block - 0.5 if model.dimensions == 3 else 0.0
    y = (block // width % height + random.random()) * guide.block - 0.5
    return create(chain, (z, y, (block % width + random.random()) * guide.block - 0.5))


@inlined
def log_root(model: Model, guide: Guide, root: Record) -> float:
    block = _block_at(guide, position(root))
    return math.log(guide.shares[block + 1] - guide.shares[block]) - model.dimensions * math.log(guide.block)


@inlined
def _profile_near(model: Model, guide: Guide, parent: Record) -> tuple[tuple[float, float], tuple[float, float]]:
    """Means and spreads of a new edge's log width and log amplitude."""
    spreads = innovation(model.log_width), innovation(model.log_amplitude)
    if parent.parent != NONE:
        return (parent.log_width, parent.log_amplitude), spreads
    feature = guide.features.flat[_block_at(guide, position(parent))]
    if feature.strength > 0 and feature.amplitude > 0:
        return (math.log(feature.width), math.log(feature.amplitude)), (2 * spreads[0], 2 * spreads[1])
    return (model.log_width.mean, model.log_amplitude.mean), (model.log_width.spread, model.log_amplitude.spread)


@inlined
def draw_profile(model: Model, guide: Guide, vertex: Record, like: Record) -> None:
    means, spreads = _profile_near(model, guide, like)
    vertex.log_width, vertex.log_amplitude = random.gauss(means[0], spreads[0]), random.gauss(means[1], spreads[1])


@inlined
def log_profile_like(model: Model, guide: Guide, vertex: Record, like: Record) -> float:
    means, spreads = _profile_near(model, guide, like)
    return log_profile(vertex, means, spreads)


@inlined
def _aims(chain: Chain, model: Model, guide: Guide, parent: Record) -> tuple[Vector, float, Vector, float]:
    """Where the prior puts a further child, and how surely; where the features put it, and how often to heed them."""
    here = position(parent)
    if parent.first != NONE:  # the feature here is the vessel that a side branch leaves
        return here, model.step.spread, here, 0.0
    step, spread = ORIGIN, model.step.spread
    if parent.parent != NONE:
        step = along(ORIGIN, between(chain.vertices[parent.parent], parent), model.step.persistence)
        spread = innovation(model.step)
    ahead = along(here, step, 1.0)
    feature = guide.features.flat[_block_at(guide, ahead)]
    if feature.strength <= 0:
        return ahead, spread, ahead, 0.0
    axis, centre = (feature.axis_z, feature.axis_y, feature.axis_x), position(feature)
    length = 0.5 * (math.sqrt(dot(step, step)) + 1.5 * model.step.spread)
    lengthwise = dot(along(here, centre, -1.0), axis) + (length if dot(step, axis) >= 0 else -length)
    return ahead, spread, along(centre, axis, lengthwise), GUIDED_SHARE


@kernel
def draw_child(chain: Chain, model: Model, guide: Guide, parent: Record) -> tuple[int, float]:
    """A new child of `parent`, and its log density."""
    aim, spread, guided_aim, share = _aims(chain, model, guide, parent)
    if random.random() < share:
        aim, spread = guided_aim, GUIDED_SPREAD * model.step.spread
    child = create(chain, jittered(aim, spread, model.dimensions))
    draw_profile(model, guide, child, parent)
    density = log_child(chain, model, guide, parent, child)
    attach(chain, child, parent)
    return child.index, density


@kernel
def log_child(chain: Chain, model: Model, guide: Guide, parent: Record, child: Record) -> float:
    """The log density of `draw_child`, for a child that is not attached."""
    aim, spread, guided_aim, share = _aims(chain, model, guide, parent)
    density = log_normal(along(position(child), aim, -1.0), spread, model.dimensions)
    if share > 0:
        offset = along(position(child), guided_aim, -1.0)
        density = log_mixture(share, log_normal(offset, GUIDED_SPREAD * model.step.spread, model.dimensions), density)
    return density + log_profile_like(model, guide, child, parent)
