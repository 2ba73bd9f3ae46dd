"""The forest of a 2D image."""

from __future__ import annotations

import numpy as np

from ..imaging.network import load_weights
from ..model.arrays import Array
from ..model.forest import Forest
from ..progress import Progress, part
from .calibre import measure_radii
from .candidates import Candidates, cut_into_pieces
from .centerlines import centerline_maps, relief_of
from .consensus import chain_probabilities, consensus_of
from .posterior import sample_posterior
from .potentials import potentials_of
from .preparation import Prepared
from .rooting import rooted
from .settings import ForestSettings
from .skeleton import crest_lines
from .tubes import draw_pieces

PIECE_PIXELS = 9
CLOSE_PIXELS = 5  # thinning leaves spurs, and turns a crossing into two forks, within about a vessel's width


def candidates_in(relief: Array, inside: Array, in_view: Array, weights: dict[str, Array]) -> Candidates:
    lines = crest_lines(centerline_maps(weights, relief), inside, in_view)
    return cut_into_pieces(lines, PIECE_PIXELS, CLOSE_PIXELS)


def planar_forest(prepared: Prepared, settings: ForestSettings, progress: Progress) -> Forest:
    progress(0.0, "Finding centerlines")
    weights, flat = load_weights("forest"), prepared.flat
    relief = relief_of(prepared.image, flat, prepared.in_view)
    candidates = candidates_in(relief, prepared.inside, prepared.in_view, weights)
    potentials = potentials_of(candidates, weights, settings.sensitivity)
    posterior = sample_posterior(candidates, potentials, settings, part(progress, 0.3, 0.9))
    progress(0.9, "Weighing the edges")
    consensus = consensus_of(posterior)
    radii = measure_radii(flat, consensus.points, consensus.links)
    order, parents = rooted(consensus.links, radii)
    found = chain_probabilities(posterior, consensus, order, parents)

    points, covered = candidates.points, np.zeros(flat.shape, np.float32)
    numbers = np.arange(candidates.sources.size).reshape(candidates.sources.shape)
    links = np.column_stack([numbers[:, :-1].ravel(), numbers[:, 1:].ravel()])
    piece_radii = measure_radii(flat, points.reshape(-1, 2), links).reshape(numbers.shape)
    draw_pieces(
        covered[None], np.ones(3), np.pad(points, [(0, 0), (0, 0), (1, 0)]), piece_radii, posterior.piece_probability
    )
    diagnostics = posterior.diagnostics(found[:, parents >= 0])
    return prepared.forest(consensus.points[order], parents, radii[order], found.mean(axis=0), covered, diagnostics)
