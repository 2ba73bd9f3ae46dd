"""From a scan to its forest."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..model.forest import Forest, unit_of
from ..model.scan import Scan
from ..progress import Progress, no_progress, part
from .planar import planar_forest
from .preparation import prepare
from .settings import ForestSettings

EMPTY = "No vessels were found."
UNSETTLED = "The chains have not converged, so the probabilities are rough. More sweeps may help."


def infer_forest(
    scan: Scan,
    mask: Scan | ArrayLike | None = None,
    settings: ForestSettings | str | None = None,
    progress: Progress = no_progress,
) -> Forest:
    """The forest of vessels in a 2D image or a volume, with its uncertainty.

    `mask` is nonzero where vessels are wanted: an array shaped like the voxels, or a scan on any grid.
    `settings` may be a preset's name.
    """
    if not isinstance(settings, ForestSettings):
        settings = ForestSettings.preset(settings or "default")
    progress(0.0, "Surveying the image")
    onward = part(progress, 0.15, 0.99)
    if settings.model == "thonnes2001":
        from .paper.inference import published_forest

        forest = published_forest(prepare(scan, mask, settings), settings, onward)
    elif scan.size.min() > 1:
        from .volume import volume_forest

        forest = volume_forest(scan, mask, settings, onward)
    else:
        forest = _of_either_polarity(scan, mask, settings, onward)
    progress(1.0, "Done")
    notes = (EMPTY,) * (len(forest.points) == 0) + (UNSETTLED,) * (not forest.diagnostics.converged)
    return replace(forest, settings=settings.to_dict(), notes=forest.notes + notes, unit=unit_of(scan))


def _of_either_polarity(
    scan: Scan, mask: Scan | ArrayLike | None, settings: ForestSettings, progress: Progress
) -> Forest:
    """Where vessels are few, shading and noise can outvote them in the survey. So a scant forest gets a rival."""
    forest = planar_forest(prepare(scan, mask, settings), settings, part(progress, 0.0, 0.9))
    if settings.polarity != "auto" or _expected_length(forest) > (scan.size * scan.spacing).max():
        return forest
    other = replace(settings, polarity="dark" if forest.polarity == "bright" else "bright")
    try:
        rival = planar_forest(prepare(scan, mask, other), other, part(progress, 0.9, 1.0))
    except InputError:  # its vessels would be too wide for the image
        return forest
    return max(forest, rival, key=_expected_length)


def _expected_length(forest: Forest) -> float:
    return float(forest.edge_lengths @ forest.edge_probability)


def warm_up() -> None:
    """Compiles the kernels of a 2D forest, or loads them from the cache."""
    image = np.zeros((48, 48), np.float32)
    image[23:26] = 1
    infer_forest(Scan(image, np.eye(4)), settings=ForestSettings(chains=2, sweeps=10))
