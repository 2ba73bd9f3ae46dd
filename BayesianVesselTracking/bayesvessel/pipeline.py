"""From a scan to an `Artery`: track, name, measure. The command line, cohorts and Slicer all call these.

Slicer's own process imports this file and has no Numba, so each step is imported where it runs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .model.artery import Arteries, Artery
from .model.lumen import Lumen
from .model.scan import Scan
from .model.stenosis import AUTOMATIC, MarkerPositions, Stenosis
from .model.track import Track
from .progress import Progress, no_progress, part

if TYPE_CHECKING:
    from .tracking.settings import TrackSettings


def trace_artery(
    scan: Scan,
    seed: ArrayLike,
    name: str = "",
    *,
    direction: ArrayLike | None = None,
    via: ArrayLike = (),
    end: ArrayLike | None = None,
    settings: TrackSettings | str | None = None,
    progress: Progress = no_progress,
) -> Artery:
    """The vessel that holds `seed`, tracked as by `track`, and graded. It is named after its course by default."""
    progress(0.0, "Loading the tracker (the first run compiles it)")
    from .anatomy.tracing import track

    found = track(scan, seed, direction, via, end, settings, part(progress, 0.1, 0.6))
    progress(0.6, "Measuring the lumen")
    return measure_artery(scan, found, name)


def measure_artery(scan: Scan, track: Track, name: str = "", markers: MarkerPositions = AUTOMATIC) -> Artery:
    """The vessel along a track from anywhere: the tracker, an edit or a file."""
    stenosis = measure_stenosis(scan, track, *markers)
    course = stenosis.lumen.course
    return Artery(name or (course and course.name) or "vessel", track, stenosis)


def find_arteries(
    scan: Scan, settings: TrackSettings | str | None = None, progress: Progress = no_progress
) -> Arteries:
    """Every named artery that the scan shows, from the aortic arch to the circle of Willis, each with its grade."""
    progress(0.0, "Loading the tracker (the first run compiles it)")
    from .anatomy.finding import named_tracks
    from .measures.grading import unfilled

    tracks, arteries = named_tracks(scan, settings, part(progress, 0.05, 0.7)), list[Artery]()
    for name, track in tracks.items():
        progress(0.7 + 0.3 * len(arteries) / len(tracks), f"Measuring the {name}")
        arteries.append(Artery(name, None, unfilled(name)) if track is None else measure_artery(scan, track, name))
    progress(1.0, "Done")
    return Arteries(arteries)


def measure_lumen(scan: Scan, track: Track) -> Lumen:
    """A contour of the bright lumen every 0.5 mm along the track, and which artery each is in."""
    from .anatomy.tracing import named
    from .lumen import measure

    measure.require_measurable(scan, track)
    return measure.measure_lumen(scan, named(scan, track))


def measure_stenosis(
    scan: Scan, track: Track, narrowest_mm: float | None = None, reference_mm: float | None = None
) -> Stenosis:
    """The grade of a tracked artery. The markers are mm along the track; None places them automatically."""
    from .measures.grading import grade_stenosis

    return grade_stenosis(measure_lumen(scan, track), narrowest_mm, reference_mm)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache, so that the first click is as quick as the rest."""
    _, j, i = np.indices((40, 25, 25)) - 12
    voxels = np.where(np.hypot(i, j) < 4.5, 400, 40).astype(np.int16)
    trace_artery(Scan(voxels, np.diag([0.5, 0.5, 0.5, 1]), "CT"), (6, 6, 10))
