"""The header and arrays of a result file of format 1, as today's values."""

from __future__ import annotations

from typing import Any

from ...model.arrays import Array, as_point
from ...model.lumen import Lumen
from ...model.scan import Scan
from ...model.stenosis import Finding, MarkerPositions, Stenosis
from ...model.track import Alternative, StopReason, Track
from .grading import released_grade
from .sections import Sections

_OF_LUMEN = (
    *("positions", "centres", "axes", "radii", "diameter_errors"),
    *("confidence", "measured", "in_bone", "blood", "blur"),
)


def read_track(entry: dict[str, Any], arrays: dict[str, Array], key: str = "track") -> Track:
    own, grid = _under(key, arrays), entry["visited_ijk_to_ras"]
    first, last = map(StopReason, entry["stop_reasons"])
    alternatives = tuple(
        Alternative(
            fork=as_point(other["fork"], "A fork"),
            probability=float(other["probability"]),
            track=read_track(other["track"], arrays, f"{key}.{index}"),
        )
        for index, other in enumerate(entry["alternatives"])
    )
    return Track(
        points=own["points"],
        radii=own["radii"],
        confidence=own["confidence"],
        stop_reasons=(first, last),
        seed=None if entry["seed"] is None else as_point(entry["seed"], "The seed"),
        alternatives=alternatives,
        settings=entry["settings"],
        visited=None if grid is None else Scan(own["visited"], grid),
    )


def read_stenosis(arrays: dict[str, Array], markers: MarkerPositions) -> Stenosis | None:
    if not (own := _under("lumen", arrays)):
        return None
    sections = Sections(own)
    first, last = sections.stop_reasons
    per_section: dict[str, Any] = {name: own[name] for name in _OF_LUMEN}
    calcium = Scan(own["calcium_voxels"], own["calcium_ijk_to_ras"]) if "calcium_voxels" in own else None
    lumen = Lumen(**per_section, tissue=float(own["tissue"]), calcium=calcium, stop_reasons=(first, last))
    return released_grade(sections, Stenosis(lumen, Finding.GRADED, markers=markers))


def _under(key: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(f"{key}."): values for name, values in arrays.items() if name.startswith(f"{key}.")}
