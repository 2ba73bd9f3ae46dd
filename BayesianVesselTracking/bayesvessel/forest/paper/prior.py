"""The prior: a Poisson number of binary trees whose steps, log widths and log amplitudes are AR(1) processes."""

import math
from typing import NamedTuple

from ...imaging.vectors import Vector, along, dot
from ..uncounted import inlined, kernel
from .state import NONE, Chain, Record, between, child_count, edit

LONGEST_STEP = 5.0  # in standard deviations; this and WIDEST bound the pixels that one move can touch
WIDEST = 12.0
LOG_TWO_PI = math.log(2 * math.pi)


class Process(NamedTuple):
    """A stationary Gaussian AR(1) process."""

    mean: float
    spread: float  # standard deviation
    persistence: float  # correlation of one edge with the next


class Model(NamedTuple):
    dimensions: int
    log_tree_density: float  # expected roots per pixel; a root has one child
    end_probability: float
    fork_probability: float
    step: Process  # along each axis
    log_width: Process  # of the kernel's standard deviation across the edge
    log_amplitude: Process
    precision: float  # of a pixel's noise; 0 turns the likelihood off


@inlined
def innovation(process: Process) -> float:
    return process.spread * math.sqrt(1 - process.persistence**2)


@inlined
def expected(process: Process, previous: float) -> float:
    return process.mean + process.persistence * (previous - process.mean)


@inlined
def log_normal(offset: Vector, spread: float, dimensions: int) -> float:
    """Log density of an isotropic Gaussian."""
    return -0.5 * dot(offset, offset) / spread**2 - dimensions * (math.log(spread) + 0.5 * LOG_TWO_PI)


@inlined
def log_profile(vertex: Record, means: tuple[float, float], spreads: tuple[float, float]) -> float:
    """Log density of an edge's log width and log amplitude, as independent Gaussians."""
    width, amplitude = (vertex.log_width - means[0]) / spreads[0], (vertex.log_amplitude - means[1]) / spreads[1]
    return -0.5 * (width**2 + amplitude**2) - math.log(spreads[0] * spreads[1]) - LOG_TWO_PI


@inlined
def log_mixture(share: float, log_this: float, log_other: float) -> float:
    top = max(log_this, log_other)
    return top + math.log(share * math.exp(log_this - top) + (1 - share) * math.exp(log_other - top))


@inlined
def _log_afresh(model: Model, vertex: Record, step: Vector) -> float:
    width, amplitude = model.log_width, model.log_amplitude
    profile = log_profile(vertex, (width.mean, amplitude.mean), (width.spread, amplitude.spread))
    return profile + log_normal(step, model.step.spread, model.dimensions)


@inlined
def _log_edge(chain: Chain, model: Model, vertex: Record) -> float:
    parent = chain.vertices[vertex.parent]
    step = between(parent, vertex)
    if dot(step, step) > (LONGEST_STEP * model.step.spread) ** 2 or vertex.log_width > math.log(WIDEST):
        return -math.inf
    if parent.parent == NONE:
        return _log_afresh(model, vertex, step)
    width, amplitude = model.log_width, model.log_amplitude
    means = expected(width, parent.log_width), expected(amplitude, parent.log_amplitude)
    surprise = along(step, between(chain.vertices[parent.parent], parent), -model.step.persistence)
    onward = log_profile(vertex, means, (innovation(width), innovation(amplitude)))
    return onward + log_normal(surprise, innovation(model.step), model.dimensions)


@inlined
def in_image(chain: Chain, vertex: Record) -> bool:
    depth, height, width = chain.residual.shape
    return -0.5 <= vertex.z < depth - 0.5 and -0.5 <= vertex.y < height - 0.5 and -0.5 <= vertex.x < width - 0.5


@inlined
def _log_vertex(chain: Chain, model: Model, vertex: Record) -> float:
    children = child_count(vertex)
    if vertex.parent == NONE:
        return model.log_tree_density if children == 1 and in_image(chain, vertex) else -math.inf
    end, fork = model.end_probability, model.fork_probability
    branching = (end, 1 - end - fork, 2 * fork)[children]  # two children can be drawn in either order
    return math.log(branching) + _log_edge(chain, model, vertex)


@kernel
def prior_change(chain: Chain, model: Model) -> float:
    """Of the edits in the journal. A vertex's term depends on its parent and grandparent, so those below join it."""
    totals = chain.totals[0]
    start = 0
    for _ in range(2):
        stop = totals.edited
        for entry in range(start, stop):
            old = chain.journal[entry]
            vertex = chain.vertices[old.index]
            for child in (vertex.first, vertex.second):
                if vertex.alive and child != NONE:
                    edit(chain, child)
        start = stop
    change = 0.0
    for entry in range(totals.edited):
        old = chain.journal[entry]
        vertex = chain.vertices[old.index]
        vertex.log_prior = _log_vertex(chain, model, vertex) if vertex.alive else 0.0
        change += vertex.log_prior - old.log_prior
        if vertex.alive and vertex.parent != NONE:
            vertex.step_z, vertex.step_y, vertex.step_x = between(chain.vertices[vertex.parent], vertex)
    return change
