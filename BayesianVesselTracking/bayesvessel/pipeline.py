"""From a scan to an `Artery`: track, then measure. The command line, cohorts and Slicer all call these.

Slicer's own process imports this file and has no Numba, so each step is imported where it runs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .model.artery import Artery
from .model.scan import Scan
from .model.stenosis import AUTOMATIC, MarkerPositions, Stenosis
from .model.track import Track
from .progress import Progress, no_progress, part

if TYPE_CHECKING:
    from .tracking.settings import TrackSettings


def trace_artery(
    scan: Scan,
    seed: ArrayLike,
    name: str = "vessel",
    *,
    direction: ArrayLike | None = None,
    via: ArrayLike = (),
    end: ArrayLike | None = None,
    settings: TrackSettings | str | None = None,
    progress: Progress = no_progress,
) -> Artery:
    """The vessel that holds `seed`, tracked as by `track`, and graded."""
    progress(0.0, "Loading the tracker (the first run compiles it)")
    from .tracking.tracker import track

    found = track(scan, seed, direction, via, end, settings, part(progress, 0.1, 0.6))
    progress(0.6, "Measuring the lumen")
    return measure_artery(scan, found, name)


def measure_artery(scan: Scan, track: Track, name: str = "vessel", markers: MarkerPositions = AUTOMATIC) -> Artery:
    """The vessel along a track from anywhere: the tracker, an edit or a file."""
    return Artery(name, track, measure_stenosis(scan, track, *markers))


def measure_stenosis(
    scan: Scan, track: Track, narrowest_mm: float | None = None, reference_mm: float | None = None
) -> Stenosis:
    """The NASCET grade of a tracked artery. The markers are mm along the track; None places them automatically."""
    from .lumen.measure import measure_lumen
    from .measures.grading import grade_stenosis

    return grade_stenosis(measure_lumen(scan, track), narrowest_mm, reference_mm)
