"""The presets of each kind of settings, by name."""

from .forest.settings import PRESETS as FOREST_PRESETS
from .tracking.settings import PRESETS as TRACK_PRESETS

__all__ = ["FOREST_PRESETS", "TRACK_PRESETS"]
