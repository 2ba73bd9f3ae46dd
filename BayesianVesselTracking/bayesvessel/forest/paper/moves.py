"""The moves. Each edits the forest and returns log q(back) - log q(forth), or REFUSED where it does not apply.

All but birth start at a vertex drawn evenly from the forest. How often each kind is chosen is `stepping`'s part.
"""

import math
import random

from ...imaging.vectors import along
from ..uncounted import inlined, kernel
from .prior import Model, innovation, log_normal
from .proposals import Guide, draw_child, draw_profile, draw_root, jittered, log_child, log_profile_like, log_root
from .state import (
    NONE,
    Chain,
    Record,
    are_neighbours,
    attach,
    between,
    child_count,
    create,
    detach,
    edit,
    position,
    random_neighbour,
)

REFUSED = -math.inf
LONGEST_TWIG = 4  # edges added or deleted at once, so that a faint stretch can be crossed
LONGEST_REVERSAL = 40
SPROUT_SHARE = 0.05  # most vertices lie inside a branch, where adding seldom pays: try there less often
INSERT_SPREAD = 0.25  # of the step's own


@inlined
def twig_length() -> int:
    """1 to LONGEST_TWIG, each half as likely as the one before. A move and its reverse draw it alike."""
    edges = 1
    while edges < LONGEST_TWIG and random.random() < 0.5:
        edges += 1
    return edges


@kernel
def _grow(chain: Chain, model: Model, guide: Guide, tip: Record, edges: int) -> float:
    density = 0.0
    for _ in range(edges):
        child, step_density = draw_child(chain, model, guide, tip)
        tip = chain.vertices[child]
        density += step_density
    return density


@inlined
def _twig_base(chain: Chain, tip: Record, edges: int) -> int:
    """The vertex that is left when so many edges are taken from a leaf, or NONE if they hold a fork."""
    for taken in range(edges):
        if tip.parent == NONE or child_count(tip) != min(taken, 1):
            return NONE
        tip = chain.vertices[tip.parent]
    return tip.index


@kernel
def _cut_back(chain: Chain, model: Model, guide: Guide, tip: Record, edges: int) -> float:
    """Removes a twig, and returns the log density of growing it again."""
    density = 0.0
    for _ in range(edges):
        parent = detach(chain, tip)
        tip.alive = False
        density += log_child(chain, model, guide, parent, tip)
        tip = parent
    return density


@inlined
def birth(chain: Chain, model: Model, guide: Guide, edges: int) -> float:
    root = draw_root(chain, model, guide)
    density = log_root(model, guide, root) + _grow(chain, model, guide, root, edges)
    return -math.log(chain.totals[0].count + edges + 1) - density


@inlined
def death(chain: Chain, model: Model, guide: Guide, leaf: Record, edges: int) -> float:
    base = _twig_base(chain, leaf, edges)
    if base == NONE or chain.vertices[base].parent != NONE:
        return REFUSED
    root = chain.vertices[base]
    density = _cut_back(chain, model, guide, leaf, edges) + log_root(model, guide, root)
    root.alive = False
    return density + math.log(chain.totals[0].count)


@inlined
def _adding_share(vertex: Record) -> float:
    return 0.0 if vertex.parent == NONE else (1.0, SPROUT_SHARE, 0.0)[child_count(vertex)]


@inlined
def add(chain: Chain, model: Model, guide: Guide, vertex: Record, edges: int) -> float:
    share, count = _adding_share(vertex), chain.totals[0].count
    if random.random() >= share:
        return REFUSED
    return math.log(count / (count + edges) / share) - _grow(chain, model, guide, vertex, edges)


@inlined
def delete(chain: Chain, model: Model, guide: Guide, leaf: Record, edges: int) -> float:
    base, count = _twig_base(chain, leaf, edges), chain.totals[0].count
    if base == NONE or chain.vertices[base].parent == NONE:
        return REFUSED
    density = _cut_back(chain, model, guide, leaf, edges)
    return density + math.log(count / (count - edges) * _adding_share(chain.vertices[base]))


@inlined
def _can_adopt(vertex: Record) -> bool:
    return vertex.parent != NONE and vertex.second == NONE


@inlined
def graft(chain: Chain, model: Model, guide: Guide, root: Record) -> float:
    """Joins a root to a vertex nearby with a new edge."""
    if root.parent != NONE:
        return REFUSED
    host, choices = random_neighbour(chain, root)
    if host == NONE or not _can_adopt(chain.vertices[host]):
        return REFUSED
    attach(chain, root, chain.vertices[host])
    draw_profile(model, guide, root, chain.vertices[root.first])
    return math.log(choices) - log_profile_like(model, guide, root, chain.vertices[root.first])


@inlined
def split(chain: Chain, model: Model, guide: Guide, vertex: Record) -> float:
    """Removes the edge above a vertex, which becomes a root."""
    if vertex.parent == NONE or child_count(vertex) != 1:
        return REFUSED
    host = detach(chain, vertex)
    if host.parent == NONE or not are_neighbours(vertex, host):
        return REFUSED
    _, choices = random_neighbour(chain, vertex)
    return log_profile_like(model, guide, vertex, chain.vertices[vertex.first]) - math.log(choices)


@inlined
def _log_inserted(model: Model, guide: Guide, upper: Record, middle: Record, lower: Record) -> float:
    offset = along(between(upper, middle), between(upper, lower), -0.5)
    place = log_normal(offset, INSERT_SPREAD * model.step.spread, model.dimensions)
    return place + log_profile_like(model, guide, middle, lower)


@inlined
def insert(chain: Chain, model: Model, guide: Guide, lower: Record) -> float:
    """Puts a vertex in the edge above `lower`."""
    if lower.parent == NONE:
        return REFUSED
    upper, count = detach(chain, lower), chain.totals[0].count
    halfway = along(position(upper), between(upper, lower), 0.5)
    middle = create(chain, jittered(halfway, INSERT_SPREAD * model.step.spread, model.dimensions))
    attach(chain, middle, upper)
    attach(chain, lower, middle)
    draw_profile(model, guide, middle, lower)
    return math.log(count / (count + 1)) - _log_inserted(model, guide, upper, middle, lower)


@inlined
def remove(chain: Chain, model: Model, guide: Guide, middle: Record) -> float:
    if middle.parent == NONE or child_count(middle) != 1:
        return REFUSED
    lower, count = chain.vertices[middle.first], chain.totals[0].count
    upper = detach(chain, middle)
    detach(chain, lower)
    attach(chain, lower, upper)
    middle.alive = False
    return math.log(count / (count - 1)) + _log_inserted(model, guide, upper, middle, lower)


@inlined
def shift(chain: Chain, model: Model, vertex: Record) -> float:
    spread = model.step.spread * (0.12 if random.random() < 0.6 else 0.3)
    edit(chain, vertex.index)
    vertex.z, vertex.y, vertex.x = jittered(position(vertex), spread, model.dimensions)
    return 0.0


@inlined
def reshape(chain: Chain, model: Model, vertex: Record) -> float:
    """Changes an edge's width and amplitude."""
    if vertex.parent == NONE:
        return REFUSED
    size = random.random()
    edit(chain, vertex.index)
    vertex.log_width += random.gauss(0.0, 1.5 * size * innovation(model.log_width))
    vertex.log_amplitude += random.gauss(0.0, 1.5 * size * innovation(model.log_amplitude))
    return 0.0


@inlined
def reattach(chain: Chain, vertex: Record) -> float:
    """Hangs a vertex, with all below it, from another parent nearby."""
    if vertex.parent == NONE:
        return REFUSED
    host, _ = random_neighbour(chain, vertex)
    if host == NONE or host == vertex.parent:
        return REFUSED
    if chain.vertices[host].parent == vertex.index or not _can_adopt(chain.vertices[host]):
        return REFUSED
    former = detach(chain, vertex)
    if former.parent == NONE or not are_neighbours(vertex, former):
        return REFUSED
    attach(chain, vertex, chain.vertices[host])
    return 0.0


@inlined
def swap(chain: Chain, vertex: Record) -> float:
    """Two neighbours exchange parents: vessels that touched now cross, or the other way round."""
    index, _ = random_neighbour(chain, vertex)
    if index == NONE:
        return REFUSED
    other = chain.vertices[index]
    if min(vertex.parent, other.parent) == NONE or vertex.parent in (other.parent, other.index):
        return REFUSED
    if other.parent == vertex.index:
        return REFUSED
    mine, theirs = detach(chain, vertex), detach(chain, other)
    attach(chain, vertex, theirs)
    attach(chain, other, mine)
    return 0.0


@inlined
def reroot(chain: Chain, leaf: Record) -> float:
    """Makes a leaf the root of its tree. The same kernels are drawn, so the likelihood stays."""
    if leaf.first != NONE:
        return REFUSED
    top, edges = leaf, 0
    while top.parent != NONE:
        top, edges = chain.vertices[top.parent], edges + 1
        if edges > LONGEST_REVERSAL:
            return REFUSED
    lower, profile = leaf, (leaf.log_width, leaf.log_amplitude)
    upper = detach(chain, leaf)
    for _ in range(edges):
        above = upper if upper.parent == NONE else detach(chain, upper)
        attach(chain, upper, lower)
        profile, (upper.log_width, upper.log_amplitude) = (upper.log_width, upper.log_amplitude), profile
        lower, upper = upper, above
    return 0.0
