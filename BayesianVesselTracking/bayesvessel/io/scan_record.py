"""A scan's `facts` as one line of JSON, for the header of a file and for a Slicer node."""

import json
from typing import Any

import numpy as np

from ..model.scan import FACTS, Scan

NRRD_FIELD = "bayesvessel_scan"


def record_of(scan: Scan) -> str:
    """With the grid, since other programs copy a header to a volume that they have cropped or resampled."""
    grid = {"slices": len(scan.voxels), "step": scan.ijk_to_ras[:3, 2].tolist()}
    return json.dumps(scan.facts | grid, separators=(",", ":"))


def facts_for(scan: Scan, record: str) -> dict[str, Any]:
    """What of a record still holds for this scan."""
    stored = json.loads(record)
    facts = {name: stored[name] for name in FACTS if name in stored}
    count, step = len(scan.voxels), scan.ijk_to_ras[:3, 2]
    if "step" not in stored:  # a scene of format 1
        return facts
    if stored["slices"] != count or not np.isclose(np.linalg.norm(stored["step"]), np.linalg.norm(step), rtol=1e-3):
        return facts | {"gaps": (), "acquired": None}
    if np.allclose(stored["step"], -step, atol=1e-4):  # Slicer reverses the slices of a left-handed volume
        facts["gaps"] = sorted((count - stop, count - start) for start, stop in facts["gaps"])
        facts["acquired"] = facts["acquired"] and [count - 1 - k for k in facts["acquired"][::-1]]
    return facts
