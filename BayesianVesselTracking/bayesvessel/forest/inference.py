"""From a scan to its forest."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..model import topology
from ..model.forest import Forest
from ..model.scan import Scan
from ..progress import Progress, no_progress
from . import posterior
from .calibre import measure_radii
from .chains import Run, Walker, run_chains
from .finishing import finished, supported
from .models import Problem, pose
from .preparation import Prepared, prepare
from .settings import ForestSettings
from .start import first_forest

MAP_SAMPLE_STRIDE = 3  # the probability map draws every third sample


def infer_forest(
    scan: Scan,
    mask: Scan | ArrayLike | None = None,
    settings: ForestSettings | str | None = None,
    progress: Progress = no_progress,
) -> Forest:
    """The likeliest forest of vessels in a 2D image or a volume, with its uncertainty.

    `mask` is nonzero where vessels are wanted: an array shaped like the voxels, or a scan on any grid.
    `settings` may be a preset's name.
    """
    if not isinstance(settings, ForestSettings):
        settings = ForestSettings.preset(settings or "default")
    progress(0.0, "Surveying the image")
    prepared = prepare(scan, mask, settings)
    problem = pose(prepared.flat, prepared.searched, settings, lambda share, stage: progress(0.1 + 0.25 * share, stage))
    run = sample_forests(problem, settings, lambda share, stage: progress(0.4 + 0.5 * share, stage))
    progress(0.9, "Weighing the edges")
    forest = _forest_from(run, prepared, settings)
    progress(1.0, "Done")
    return forest


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    image = np.zeros((48, 48), np.float32)
    image[23:26] = 1
    infer_forest(Scan(image, np.eye(4)), settings=ForestSettings(chains=2, sweeps=10))


def sample_forests(problem: Problem, settings: ForestSettings, progress: Progress) -> Run:
    walkers = []
    for random in np.random.default_rng(settings.seed).spawn(settings.chains):
        progress(0.0, "Linking the local estimates")
        start = first_forest(problem.estimates, problem.image, problem.model, random)
        walkers.append(Walker(problem.image, problem.model, start, random))
    return run_chains(walkers, problem.guides, settings.sweeps, progress)


def _forest_from(run: Run, prepared: Prepared, settings: ForestSettings) -> Forest:
    grid, flat = prepared.grid, prepared.flat
    points, parents, radii = finished(run.mode, flat, prepared.inside)

    found = np.array(
        [[posterior.has_edges((points, parents), (s.points, s.parents)) for s in chain] for chain in run.samples]
    )
    kept = supported(parents, found.mean(axis=(0, 1)))
    points, parents, radii, found = points[kept], topology.subset(parents, kept), radii[kept], found[..., kept]
    drawn = [sample for chain in run.samples for sample in chain[::MAP_SAMPLE_STRIDE]]
    tubes = [(sample.points, sample.parents, measure_radii(flat, sample)) for sample in drawn]
    probability = posterior.vessel_probability((1, *flat.shape)[-3:], tubes).reshape(flat.shape) * prepared.inside
    return Forest(
        grid.to_ras(points[:, -flat.ndim :]),
        parents,
        radii * grid.pixel,
        found.mean(axis=(0, 1)),
        grid.to_scan(probability),
        posterior.diagnose(run, found.mean(axis=1)[:, parents >= 0]),
        settings.to_dict(),
        prepared.polarity,
        prepared.diameter,
        prepared.notes + (() if len(points) else ("No vessels were found.",)),
    )
