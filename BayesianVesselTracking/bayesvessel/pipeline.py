"""Track, name, measure. Every interface calls these."""

from __future__ import annotations

from .lumen.measure import measure_lumen
from .measures.grading import grade_stenosis
from .model.scan import Scan
from .model.stenosis import Stenosis
from .model.track import Track


def measure_stenosis(
    scan: Scan, track: Track, narrowest_mm: float | None = None, reference_mm: float | None = None
) -> Stenosis:
    """The NASCET grade of a tracked artery. The markers are mm along the track; None places them automatically."""
    return grade_stenosis(measure_lumen(scan, track), narrowest_mm, reference_mm)
