"""Curved planar reformats and cross-sections. Nothing here imports Numba, VTK or Matplotlib."""

from .curved import CurvedReformat, straightened, stretched
from .display import Letters, display_window, lumen_window, orientation_letters, reformat_width
from .frames import Frames
from .planes import cross_section, plane
from .source import Source
from .surface import Reformat

__all__ = [
    "CurvedReformat",
    "Frames",
    "Letters",
    "Reformat",
    "Source",
    "cross_section",
    "display_window",
    "lumen_window",
    "orientation_letters",
    "plane",
    "reformat_width",
    "straightened",
    "stretched",
]
