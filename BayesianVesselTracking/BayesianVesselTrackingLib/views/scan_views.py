"""The user's own slice views and the 3D view."""

from __future__ import annotations

import numpy as np
import slicer

from bayesvessel.embedding import Array, polyline

from ..nodes.scene import MrmlScene, Node, Signal, is_in, nodes_of_class
from ..nodes.visibility import hide, parts_by_scan
from . import layout
from .overlays import POSITION_COLOUR, Overlays, place

SLICE_VIEWS = (layout.SCAN, "Green", "Yellow")


class ScanViews:
    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._nodes = Overlays(scene)
        self._volume: Node = None
        self._background: Node = None  # of the red view, when it was last looked at
        self.scan_changed = Signal()

    @property
    def volume(self) -> Node:
        """The one scan that is on screen, with its results and no other's."""
        return self._volume if is_in(self._scene, self._volume) else None

    def show(self, volume: Node, label_map: Node = None) -> None:
        for layers in self._users_layers:
            layers.SetBackgroundVolumeID(volume.GetID())
            if label_map is not None:
                layers.SetLabelVolumeID(label_map.GetID())
        self._background = volume
        if volume is not self._volume:
            if self._looks_past(volume):
                self.frame(volume)
            self._turn_to(volume)

    def poll(self) -> None:
        """Slicer puts a scan into the red view when it is loaded, or when its eye is opened in the Data module."""
        background = self._layers and self._scene.GetNodeByID(self._layers.GetBackgroundVolumeID() or "")
        if background is not self._background:
            self._background = background
            if background is not None and not background.GetHideFromEditors():
                scan = parts_by_scan(self._scene).get(background, background)
                if scan is not None and scan is not self._volume and not scan.IsA("vtkMRMLLabelMapVolumeNode"):
                    self._turn_to(scan)

    def shows_labels(self, label_map: Node) -> bool:
        return None not in (self._layers, label_map) and self._layers.GetLabelVolumeID() == label_map.GetID()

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
        low, high = _bounds(volume)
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

    @property
    def _layers(self) -> Node:
        return self._scene.GetSingletonNode(layout.SCAN, "vtkMRMLSliceCompositeNode")

    @property
    def _users_layers(self) -> list[Node]:
        all_layers = nodes_of_class(self._scene, "vtkMRMLSliceCompositeNode")
        return [layers for layers in all_layers if layers.GetLayoutName() not in layout.OWN_VIEWS]

    def _turn_to(self, volume: Node) -> None:
        """Take the results of all other scans off the screen."""
        self._volume, scan_of = volume, parts_by_scan(self._scene)
        foreign = {part.GetID() for part, scan in scan_of.items() if scan is not volume}
        for part in scan_of:
            hide(part, "another-scan", part.GetID() in foreign)
        for layers in self._users_layers:
            if layers.GetForegroundVolumeID() in foreign:
                layers.SetForegroundVolumeID(None)
            if layers.GetLabelVolumeID() in foreign:
                layers.SetLabelVolumeID(None)
        self.scan_changed.emit()

    def _looks_past(self, volume: Node) -> bool:
        low, high = _bounds(volume)
        centres = [slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3] for view in self._slice_views]
        return bool((low <= high).all()) and any(((centre < low) | (centre > high)).any() for centre in centres)


def _bounds(volume: Node) -> Array:
    bounds = [0.0] * 6
    volume.GetRASBounds(bounds)
    return np.reshape(bounds, (3, 2)).T
