"""Which artery a track is in, point by point."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from .arrays import Array


class Part(IntEnum):
    """The values are stored in result files, so they never change."""

    UNNAMED = 0
    VEIN = 1
    AORTA = 2
    BRACHIOCEPHALIC = 3
    SUBCLAVIAN = 4
    COMMON_CAROTID = 5
    BULB = 6
    NECK = 7
    PETROUS = 8
    CAVERNOUS = 9
    SUPRACLINOID = 10
    EXTERNAL_CAROTID = 11
    V1 = 12
    V2 = 13
    V3 = 14
    V4 = 15
    BASILAR = 16
    MIDDLE_CEREBRAL = 17
    ANTERIOR_CEREBRAL = 18
    POSTERIOR_CEREBRAL = 19

    @property
    def word(self) -> str:
        return self.name if self in PARTS_OF[VERTEBRAL] else self.name.lower().replace("_", " ")


COMMON, INTERNAL, EXTERNAL, VERTEBRAL = "common carotid", "internal carotid", "external carotid", "vertebral"
MIDDLE, VEIN = "middle cerebral", "vein"
PARTS_OF: dict[str, tuple[Part, ...]] = {  # each named artery's parts, downstream
    "brachiocephalic": (Part.BRACHIOCEPHALIC,),
    "subclavian": (Part.SUBCLAVIAN,),
    COMMON: (Part.COMMON_CAROTID,),
    INTERNAL: (Part.BULB, Part.NECK, Part.PETROUS, Part.CAVERNOUS, Part.SUPRACLINOID),
    EXTERNAL: (Part.EXTERNAL_CAROTID,),
    VERTEBRAL: (Part.V1, Part.V2, Part.V3, Part.V4),
    "basilar": (Part.BASILAR,),
    MIDDLE: (Part.MIDDLE_CEREBRAL,),
    "anterior cerebral": (Part.ANTERIOR_CEREBRAL,),
    "posterior cerebral": (Part.POSTERIOR_CEREBRAL,),
}
UNPAIRED = ("brachiocephalic", "basilar")
IN_THE_HEAD = (*PARTS_OF[INTERNAL][2:], Part.V4, *range(Part.BASILAR, len(Part)))


@dataclass(frozen=True, eq=False)
class Course:
    parts: Array  # a `Part` for each point of the track, or for each section of its lumen
    kind: str = ""  # a key of `PARTS_OF`, "vein", or "" for a vessel without a name
    side: str = ""  # "left" or "right"; "" where it has none, or that is not sure
    probability: float = 0.0  # that it is of this kind; for a vessel without a name, that it is a vein
    runs_downstream: bool = True
    origin_seen: bool = False  # its start was seen, where it leaves the artery that feeds it
    # For near-occlusion, mm: the neighbours that an internal carotid is compared with, where they were found.
    external_diameter: float | None = None
    opposite_diameter: float | None = None
    is_empty_beyond: bool = False  # past its end, its place is empty for longer than any artefact could hide it

    @property
    def name(self) -> str:
        return f"{self.side} {self.kind}".strip()

    def at(self, rows: Array | slice) -> Course:
        return replace(self, parts=self.parts[rows])

    def trimmed(self, kept: Array) -> Course:
        own = np.flatnonzero(self.holds(*PARTS_OF.get(self.kind, ())))
        keeps_origin = bool(len(own) and kept[own[0 if self.runs_downstream else -1]])
        return replace(self.at(kept), origin_seen=self.origin_seen and keeps_origin)

    def reversed(self) -> Course:
        return replace(self, parts=self.parts[::-1], runs_downstream=not self.runs_downstream)

    def holds(self, *parts: int) -> Array:
        return np.isin(self.parts, parts)
