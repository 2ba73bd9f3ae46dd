"""Cross-sections: ordinary slice views of the scan, so Slicer's own rulers and probe are right in them."""

from __future__ import annotations

import numpy as np

from bayesvessel import Frames, Section, cross_section
from bayesvessel.embedding import Array, Letters

from ..nodes.scene import Colour, MrmlScene, Node
from . import layout
from .overlays import WHITE, Overlays

LEAST_WIDTH_MM = 20.0


class SectionView:
    def __init__(self, scene: MrmlScene, tag: str, colour: Colour) -> None:
        self._scene, self._tag, self._colour = scene, tag, colour
        self._nodes = Overlays(scene)
        self._width = LEAST_WIDTH_MM
        self.held = layout.HeldView(scene, tag)

    def fit(self, largest_diameter: float) -> None:
        self._width = max(LEAST_WIDTH_MM, 2 * largest_diameter)
        self.held.fit(self._width, self._width)

    def show(self, volume: Node, frames: Frames, position: float, section: Section | None) -> None:
        """The scan across the curve, with the lumen's contour and least diameter if they were measured there."""
        if (view := self.held.node) is None:
            return
        centre = frames.centres_at(position)
        right, up = cross_section(frames, position, width=1, pixel=1).axes()
        if section is not None:  # in the very plane in which it was measured, but turned like the other sections
            right, up = _turned_into(section, right, up)
        layout.show_alone(self._scene, self._tag, volume)
        self.held.aim(centre, right, up)
        letters, edge = Letters.of(right, up), 0.42 * self._width
        texts = [(letters.left, centre - 1.1 * edge * right), (letters.top, centre + 0.9 * edge * up)]
        if section is not None:
            figures = f"{section.least_diameter:.1f} mm at {section.position:.0f} mm"
            texts.append((figures, centre - 1.1 * edge * (right + up)))
        contour = [np.vstack([section.contour, section.contour[:1]])] if section else []
        self._nodes.lines(view, "contour", self._colour, contour)
        self._nodes.lines(view, "caliper", self._colour, [section.caliper] if section else [])
        self._nodes.text(view, "text", WHITE, texts)

    def clear_marks(self) -> None:
        self._nodes.clear()

    def clear(self) -> None:
        layout.show_alone(self._scene, self._tag, None)
        self.held.release()
        self.clear_marks()


def _turned_into(section: Section, right: Array, up: Array) -> tuple[Array, Array]:
    """The orthonormal pair in the section's plane that is nearest to this one."""
    left, _, back = np.linalg.svd(np.array([right, up]) @ section.axes.T)
    first, second = left @ back @ section.axes
    return first, second
