"""Every parameter of the tracker."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..model.settings import Settings, choice, number

MOST_WAYPOINTS = 100


@dataclass(frozen=True)
class TrackSettings(Settings):
    """Fields named `paper_...` are read by the model "schaap2007" alone, and default to the paper's values."""

    model: str = choice("wall", ("wall", "schaap2007"), "How tube segments are scored and searched")
    max_length_mm: float = number(600.0, 5, 3000, "mm", "Longest track on each side of the seed")
    intensity: str = choice(
        "auto", ("auto", "steady", "variable"), "Whether the lumen keeps its intensity (CTA) or not (MRA)"
    )
    patience: float = number(14.0, 1, 50, "log odds", "Evidence that a path may lose in a hard stretch and go on")
    bend_degrees: float = number(40.0, 10, 90, "degrees", "Usual turn in a step")
    narrowest: float = number(0.35, 0, 1, "seed radii", "A vessel without a name ends where it stays narrower")
    widest: float = number(2.6, 1.5, 20, "radii", "A vessel without a name ends at one this much wider")
    searches: int = number(4, 1, 20, "", "Most ways in which a step is tried")
    most_hypotheses: int = number(60_000, 1000, 1_000_000, "segments", "Most tube segments kept in one search")

    paper_hypotheses: int = number(1000, 10, 20_000, "segments", "N: most hypotheses per iteration")
    paper_offspring: int = number(50, 2, 1000, "segments", "Nmax: most hypotheses grown from one")
    paper_continuity: float = number(10.0, 0, 100, "", "c1: exponent of the likeness to the previous segment")
    paper_contrast: float = number(30.0, 0, 100, "", "c2: exponent of the difference from the band around")
    paper_bend_variance: float = number(2.0, 0.01, 100, "rad²", "Variance of the angle between segments")
    paper_radius_step_variance: float = number(0.5, 0.001, 25, "mm²", "Variance of the radius between segments")
    paper_radius_mm: float = number(2.5, 0.2, 25, "mm", "Mean of the radius prior")
    paper_radius_variance: float = number(0.5, 0.001, 400, "mm²", "Variance of the radius prior")
    paper_segment_mm: float = number(4.0, 1, 25, "mm", "l: length of a tube segment")
    paper_band_mm: float = number(1.5, 0.2, 10, "mm", "Width of the band around a segment")

    @classmethod
    def preset(cls, name: str) -> TrackSettings:
        if name not in PRESETS:
            raise InputError(f"Unknown preset {name!r}. The presets are: {', '.join(PRESETS)}.")
        return PRESETS[name]


PRESETS = {"default": TrackSettings(), "schaap2007": TrackSettings(model="schaap2007", max_length_mm=180)}


def as_settings(settings: TrackSettings | str | None) -> TrackSettings:
    if settings is None or isinstance(settings, str):
        return TrackSettings.preset("default" if settings is None else settings)
    if not isinstance(settings, TrackSettings):
        raise InputError(f"Settings must be a TrackSettings or a preset's name, not {type(settings).__name__}.")
    return settings
