"""The user's own slice views and the 3D view."""

from __future__ import annotations

import numpy as np

from bayesvessel.embedding import Array, polyline

from ..nodes.scene import MrmlScene, Node, nodes_of_class
from . import layout
from .overlays import POSITION_COLOUR, Overlays, place

SLICE_VIEWS = (layout.SCAN, "Green", "Yellow")


class ScanViews:
    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._nodes = Overlays(scene)

    def show(self, volume: Node, label_map: Node = None) -> None:
        for layers in nodes_of_class(self._scene, "vtkMRMLSliceCompositeNode"):
            if layers.GetLayoutName() not in layout.OWN_VIEWS:
                layers.SetBackgroundVolumeID(volume.GetID())
                if label_map is not None:
                    layers.SetLabelVolumeID(label_map.GetID())

    def shows_labels(self, label_map: Node) -> bool:
        layers = self._scene.GetSingletonNode(layout.SCAN, "vtkMRMLSliceCompositeNode")
        return None not in (layers, label_map) and layers.GetLabelVolumeID() == label_map.GetID()

    def hide_labels(self, label_map: Node) -> None:
        for layers in nodes_of_class(self._scene, "vtkMRMLSliceCompositeNode"):
            if label_map is not None and layers.GetLabelVolumeID() == label_map.GetID():
                layers.SetLabelVolumeID(None)

    def centre_on(self, point: Array, width: float | None = None) -> None:
        for view in self._slice_views:
            view.JumpSliceByCentering(*point)
            if width is not None:
                layout.fit(view, width, width)

    def frame(self, volume: Node) -> None:
        bounds = [0.0] * 6
        volume.GetRASBounds(bounds)
        low, high = np.reshape(bounds, (3, 2)).T
        self.centre_on((low + high) / 2, float((high - low).max()))

    def mark(self, point: Array) -> None:
        self.centre_on(point)
        three_d = self._scene.GetSingletonNode(layout.THREE_D, "vtkMRMLViewNode")
        if views := [*self._slice_views, *filter(None, [three_d])]:
            marker = self._nodes.points(views, "position", POSITION_COLOUR, size=5.0)
            marker.GetDisplayNode().SetGlyphType(marker.GetDisplayNode().Cross2D)  # leaves the lumen uncovered
            marker.GetDisplayNode().SetOccludedVisibility(True)
            place(marker, [("", point)])

    def look_at(self, points: Array) -> None:
        """Fill the 3D view with these points, seen from where the user looks."""
        if (camera := self._scene.GetSingletonNode(layout.THREE_D, "vtkMRMLCameraNode")) is None or len(points) < 2:
            return
        middle, half_height = (
            (points.min(axis=0) + points.max(axis=0)) / 2,
            0.6 * np.linalg.norm(np.ptp(points, axis=0)),
        )
        toward_viewer = polyline.unit(np.subtract(camera.GetPosition(), camera.GetFocalPoint()))
        camera.SetPosition(middle + toward_viewer * half_height / np.tan(np.radians(camera.GetViewAngle() / 2)))
        camera.SetFocalPoint(middle)
        camera.SetParallelScale(half_height)
        camera.ResetClippingRange()

    def clear(self) -> None:
        self._nodes.clear()

    @property
    def _slice_views(self) -> list[Node]:
        return [view for tag in SLICE_VIEWS if (view := layout.slice_node(self._scene, tag)) is not None]
