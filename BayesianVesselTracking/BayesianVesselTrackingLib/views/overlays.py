"""Lines and text drawn over one slice view."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import slicer

from bayesvessel.embedding import Array

from ..nodes.geometry import lines_of, set_control_points
from ..nodes.scene import Colour, HelperNodes, Node

POSITION_COLOUR = (0.94, 0.89, 0.26)
MARKER_COLOURS = {"Stenosis": (1.0, 0.4, 0.6), "Reference": (0.2, 0.85, 0.55)}
WHITE = (1.0, 1.0, 1.0)


class Overlays(HelperNodes):
    def lines(self, view: Node, name: str, colour: Colour, lines: Iterable[Array], width: int = 2) -> None:
        def set_up(model: Node) -> None:
            model.SetSelectable(False)
            display = model.GetDisplayNode()
            display.AddViewNodeID(view.GetID())
            display.SetSliceDisplayModeToProjection()
            display.SetSliceIntersectionThickness(width)
            display.SetVisibility2D(True)
            display.SetColor(*colour)

        self.get("vtkMRMLModelNode", f"{view.GetLayoutName()} {name}", set_up).SetAndObservePolyData(lines_of(lines))

    def points(self, views: list[Node], name: str, colour: Colour, size: float, locked: bool = True) -> Node:
        """A point list for these views only. With a size of 0 only its labels show."""

        def set_up(points: Node) -> None:
            points.SetLocked(locked)
            display = points.GetDisplayNode()
            for view in views:
                display.AddViewNodeID(view.GetID())
            display.SetSelectedColor(*colour)
            display.SetGlyphScale(max(size, 0.01))
            display.SetTextScale(2.6)

        return self.get("vtkMRMLMarkupsFiducialNode", f"{views[0].GetLayoutName()} {name}", set_up)

    def text(self, view: Node, name: str, colour: Colour, texts: Iterable[tuple[str, Array]]) -> None:
        place(self.points([view], name, colour, size=0), texts)


def place(points: Node, labelled: Iterable[tuple[str, Array]]) -> None:
    pairs = list(labelled)
    with slicer.util.NodeModify(points):
        set_control_points(points, np.array([point for _, point in pairs]))
        for index, (label, _) in enumerate(pairs):
            points.SetNthControlPointLabel(index, label)
