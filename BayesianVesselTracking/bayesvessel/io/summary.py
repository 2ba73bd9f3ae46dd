"""A result's figures, for programs to read."""

import json
import os
from pathlib import Path
from typing import Any

from ..model.artery import Artery
from ..model.scan import Scan
from ..model.shape import Shape
from ..version import __version__

FORMAT_VERSION = 1


def write_summary(scan: Scan, artery: Artery, shape: Shape, path: str | os.PathLike[str]) -> None:
    track = artery.centerline
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "name": artery.name,
        "cautions": [caution.summary() for caution in artery.cautions],
        "scan_notes": scan.notes,
        "track": {
            "seed_ras": None if track.seed is None else track.seed.round(3).tolist(),
            "length_mm": round(track.length, 2),
            "stop_reasons": track.stop_reasons,
            "doubtful_mm": round(track.doubtful_mm, 1),
            "doubtful_stretches_mm": [[round(mm, 2) for mm in stretch] for stretch in track.doubtful_stretches()],
            "branches": [
                {
                    "fork_mm": round(track.position_of(other.fork), 2),
                    "probability": round(float(other.probability), 3),
                }
                for other in track.alternatives
            ],
            "settings": track.settings,
        },
        "stenosis": artery.stenosis.summary(),
        "shape": shape.summary(),
    }
    Path(path).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
