"""Cross-sections: ordinary slice views of the scan, so Slicer's own rulers and probe are right in them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bayesvessel import Frames, Section, cross_section
from bayesvessel.embedding import Array, Letters

from ..nodes.geometry import control_points
from ..nodes.scene import Colour, MrmlScene, Node, Observers
from . import layout
from .overlays import WHITE, Overlays, place

LEAST_WIDTH_MM = 20.0
CALIPER, CONTOUR = "caliper", "contour"
CONTOUR_HANDLES = 8
HANDLE_REACH = 1.5  # handles on each side, so that a dragged contour stays smooth


class SectionView:
    def __init__(
        self, scene: MrmlScene, tag: str, colour: Colour, draggable: str, dragged: Callable[[float, Array], object]
    ) -> None:
        """`dragged` gets the section's position, and the new points of its `CALIPER` or `CONTOUR`."""
        self._scene, self._tag, self._colour = scene, tag, colour
        self._draggable, self._dragged = draggable, dragged
        self._observers = Observers()
        self._section: Section | None = None
        self._grabbed: Section | None = None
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
        if self._grabbed is not None:
            return
        centre = frames.centres_at(position)
        right, up = cross_section(frames, position, width=1, pixel=1).axes()
        if section is not None:  # in the very plane in which it was measured, but turned like the other sections
            right, up = _turned_into(section, right, up)
            centre = section.centre + (centre - section.centre) @ section.axes.T @ section.axes
        layout.show_alone(self._scene, self._tag, volume)
        self.held.aim(centre, right, up)
        letters, edge = Letters.of(right, up), 0.42 * self._width
        texts = [(letters.left, centre - 1.1 * edge * right), (letters.top, centre + 0.9 * edge * up)]
        if section is not None:
            figures = f"{section.least_diameter:.1f} mm at {section.position:.0f} mm"
            texts.append((figures, centre - 1.1 * edge * (right + up)))
        self._section = section
        self._draw(CONTOUR, section.contour if section else None)
        self._draw(CALIPER, section.caliper if section else None)
        place(self.handles, [("", point) for point in self._handle_points(section)] if section else [])
        self._nodes.text(view, "text", WHITE, texts)

    @property
    def handles(self) -> Node:
        if (node := self._nodes.find(f"{self._tag} handles")) is None:
            node = self._nodes.points([self.held.node], "handles", self._colour, size=1.2, locked=False)
            self._observers.add(node, [node.PointStartInteractionEvent], self._on_grab)
            self._observers.add(node, [node.PointModifiedEvent], self._on_drag)
            self._observers.add(node, [node.PointEndInteractionEvent], self._on_release)
        return node

    def clear_marks(self) -> None:
        self._observers.clear()
        self._section = self._grabbed = None
        self._nodes.clear()

    def clear(self) -> None:
        layout.show_alone(self._scene, self._tag, None)
        self.held.release()
        self.clear_marks()

    def _draw(self, name: str, points: Array | None) -> None:
        lines = [] if points is None else [np.vstack([points, points[:1]]) if name == CONTOUR else points]
        self._nodes.lines(self.held.node, name, self._colour, lines)

    def _handle_points(self, section: Section) -> Array:
        return (
            section.caliper
            if self._draggable == CALIPER
            else section.contour[:: len(section.contour) // CONTOUR_HANDLES]
        )

    def _as_dragged(self, section: Section) -> Array | None:
        """None unless a handle has moved."""
        before, now = self._handle_points(section), control_points(self.handles)
        if now.shape != before.shape or np.allclose(now, before, rtol=0, atol=1e-3):
            return None
        if self._draggable == CALIPER:
            return now
        index = int(np.linalg.norm(now - before, axis=1).argmax())
        turns = np.arange(len(section.contour)) / len(section.contour) - index / CONTOUR_HANDLES
        distance = np.minimum(np.abs((turns + 0.5) % 1 - 0.5) * CONTOUR_HANDLES / HANDLE_REACH, 1)
        return section.contour + np.outer((1 + np.cos(np.pi * distance)) / 2, now[index] - before[index])

    def _on_grab(self) -> None:
        self._grabbed = self._section

    def _on_drag(self) -> None:
        if self._grabbed is not None and (points := self._as_dragged(self._grabbed)) is not None:
            self._draw(self._draggable, points)

    def _on_release(self) -> None:
        section, self._grabbed = self._grabbed, None
        if section is not None and (points := self._as_dragged(section)) is not None:
            self._dragged(section.position, points)


def _turned_into(section: Section, right: Array, up: Array) -> tuple[Array, Array]:
    """The orthonormal pair in the section's plane that is nearest to this one."""
    left, _, back = np.linalg.svd(np.array([right, up]) @ section.axes.T)
    first, second = left @ back @ section.axes
    return first, second
