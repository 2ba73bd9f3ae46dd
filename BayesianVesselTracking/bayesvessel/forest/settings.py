"""Every parameter of forest inference."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..model.settings import Settings, choice, number


@dataclass(frozen=True)
class ForestSettings(Settings):
    model: str = choice("ridge", ("ridge", "thonnes2001"), "The fitted models, or the paper's kernels")
    polarity: str = choice("auto", ("auto", "bright", "dark"), "Whether vessels are brighter or darker than tissue")
    largest_diameter_mm: float = number(
        0.0, 0, 10_000, "mm", "Diameter of the main vessels, in pixels on a photograph; 0 finds it"
    )
    field_of_view: str = choice("auto", ("auto", "whole"), "Leave out a photograph's blank surround, or use it all")
    sensitivity: float = number(1.0, 0.25, 4, "", "Above 1 finds fainter vessels, and more false ones")
    chains: int = number(4, 2, 16, "", "Independent Markov chains")
    sweeps: int = number(50, 10, 5000, "", "Length of each chain, in rounds of moves over the whole forest")
    seed: int = number(0, 0, 2**31 - 1, "", "Seed of the random numbers")

    @classmethod
    def preset(cls, name: str) -> ForestSettings:
        if name not in PRESETS:
            raise InputError(f"Unknown preset {name!r}. The presets are: {', '.join(PRESETS)}.")
        return PRESETS[name]


PRESETS = {"default": ForestSettings(), "thonnes2001": ForestSettings(model="thonnes2001")}
