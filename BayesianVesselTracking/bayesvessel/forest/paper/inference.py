"""From a prepared image to the likeliest forest of the paper's model."""

from __future__ import annotations

import numpy as np

from ...model import topology
from ...model.arrays import Array
from ...model.forest import Forest
from ...progress import Progress, part
from ..calibre import measure_radii
from ..diagnostics import diagnose
from ..preparation import Prepared
from ..settings import ForestSettings
from ..tubes import draw_pieces
from .chains import Run, Walker, run_chains
from .finishing import finished, supported
from .matching import has_edges
from .models import pose
from .sample import Sample
from .start import first_forest
from .stepping import NAMES

MAP_SAMPLE_STRIDE = 3  # the probability map draws every third sample


def published_forest(prepared: Prepared, settings: ForestSettings, progress: Progress) -> Forest:
    problem, walkers = pose(prepared.flat, prepared.inside, settings.sensitivity), []
    for random in np.random.default_rng(settings.seed).spawn(settings.chains):
        progress(0.2, "Linking the local estimates")
        start = first_forest(problem.estimates, problem.image, problem.model, random)
        walkers.append(Walker(problem.image, problem.model, start, random))
    run = run_chains(walkers, problem.guides, settings.sweeps, part(progress, 0.2, 0.9))
    progress(0.9, "Weighing the edges")
    points, parents, radii = finished(run.mode, prepared.flat, prepared.inside)
    found = np.array([[has_edges((points, parents), s[:2]) for s in chain] for chain in run.samples]).mean(axis=1)
    kept = supported(parents, found.mean(axis=0))
    points, parents, radii, found = points[kept], topology.subset(parents, kept), radii[kept], found[:, kept]
    covered = _covered(prepared.flat, [sample for chain in run.samples for sample in chain[::MAP_SAMPLE_STRIDE]])
    diagnostics = diagnose(_quantities(run), found[:, parents >= 0], NAMES, run.tally)
    return prepared.forest(points[:, -prepared.flat.ndim :], parents, radii, found.mean(axis=0), covered, diagnostics)


def _covered(flat: Array, samples: list[Sample]) -> Array:
    """The share of the samples in which each pixel is inside a vessel."""
    total, one = np.zeros((2, *(1, *flat.shape)[-3:]), np.float32)
    for points, parents, _ in samples:
        links = topology.links_of(parents)
        draw_pieces(one, np.ones(3), points[links], measure_radii(flat, points, links)[links], np.ones(len(links)))
        total += one
        one[:] = 0
    return total.reshape(flat.shape) / len(samples)


def _quantities(run: Run) -> dict[str, Array]:
    lengths = [[topology.edge_lengths(s.points, s.parents).sum() for s in chain] for chain in run.samples]
    trees = [[(sample.parents < 0).sum() for sample in chain] for chain in run.samples]
    return {"log_posterior": run.log_posteriors, "length": np.array(lengths), "trees": np.array(trees)}
