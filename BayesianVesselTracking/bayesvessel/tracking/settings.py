"""Every parameter of the tracker."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..settings import Settings, choice, number


@dataclass(frozen=True)
class TrackSettings(Settings):
    model: str = choice("wall", ("wall", "schaap2007"), "How a tube segment is scored and hypotheses are searched")
    max_length_mm: float = number(600.0, 5, 3000, "mm", "Longest track on each side of the seed")

    @classmethod
    def preset(cls, name: str) -> TrackSettings:
        if name not in PRESETS:
            raise InputError(f"Unknown preset {name!r}. The presets are: {', '.join(PRESETS)}.")
        return PRESETS[name]


PRESETS = {"default": TrackSettings(), "schaap2007": TrackSettings(model="schaap2007", max_length_mm=180)}
