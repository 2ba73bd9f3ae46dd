"""A cross-section with its contour and caliper."""

from __future__ import annotations

import numpy as np

from ..model.arrays import Array
from ..model.lumen import Section
from ..model.scan import Scan
from ..reformat import Letters, plane
from .sheet import Canvas

NARROWEST, REFERENCE, CALIPER = "#ff8c42", "#4cc9f0", "#ffd43b"
_TICK = 5  # pixels, each way from a caliper's end


def section_width(*sections: Section | None) -> float:
    """In mm, and the same for all, so that they compare by eye."""
    return max([14.0, *(2.0 * section.greatest_diameter for section in sections if section is not None)])


def _upright(axes: Array) -> Array:
    """The turn that puts the patient's front at the top, as on an axial slice; on a coronal section, the head."""
    across, up = axes[:, 1] if np.linalg.norm(axes[:, 1]) > 0.5 else axes[:, 2]
    return np.array([[up, -across], [across, up]]) / np.hypot(across, up)


def draw_section(
    sheet: Canvas,
    scan: Scan,
    section: Section,
    box: tuple[int, int, int],
    width_mm: float,
    window: tuple[float, float],
    colour: str,
) -> None:
    """`box` is its left, its top and its side, in pixels."""
    left, top, side = box
    turn = _upright(section.axes)
    right, up = turn @ section.axes
    view = plane(section.centre, right, up, width_mm, 2 * width_mm / (side - 2))
    sheet.image(left, top, view.image(scan), window, 2)
    middle, scale = np.add((left, top), view.columns - 0.5), np.array([2, -2]) / view.pixel
    sheet.line(middle + np.r_[section.outline, section.outline[:1]] @ turn.T * scale, colour, 1.0)
    ends = middle + section.caliper_in_plane @ turn.T * scale
    across = _TICK * (ends[1] - ends[0])[::-1] * (1, -1) / np.linalg.norm(ends[1] - ends[0])
    for line in (ends, *([end - across, end + across] for end in ends)):
        sheet.line(line, CALIPER, 1.5)
    places = ((16, side / 2), (side - 16, side / 2), (side / 2, 13), (side / 2, side - 13))
    for letters, (x, y) in zip(Letters.of(right, up), places, strict=True):
        sheet.letters(left + x, top + y, letters)
    sheet.scale_bar(left + 10, top + side - 14, view.pixel / 2)
