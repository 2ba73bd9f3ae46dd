"""A vascular forest in the scene."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import slicer

from bayesvessel import Forest, Scan, load_forest
from bayesvessel.embedding import VESSEL_LABEL, forest_polydata

from . import vessel_parts
from .geometry import lines_of
from .record import Record
from .scene import Node
from .volumes import set_label_colours, write_scan

LABELS = "labels"
REGION_CELLS = 64  # along each side of the region's mask


class SceneForest(Record):
    """`model` holds the trees and `label_map` the vessels. `forest` is None while the scan is not as it was."""

    KIND = "forest"
    MAIN_PART = "model"
    OTHER_PARTS = (LABELS,)

    @property
    def model(self) -> Node:
        return self.part("model")

    @property
    def label_map(self) -> Node:
        return self.part(LABELS)

    @property
    def forest(self) -> Forest | None:
        return None if self.scan_change()[0] else self.load(_read)

    @classmethod
    def create(cls, volume: Node, forest: Forest, archive: bytes) -> SceneForest:
        name = volume.GetScene().GenerateUniqueName("Forest")
        record = cls(cls.new_state(volume, "vtkMRMLModelNode", name))
        record.store(archive, forest, forest.points[:: max(1, len(forest.points) // 500)])
        record._show(forest)
        display = record.model.GetDisplayNode()
        display.SetActiveScalarName("Probability")
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(0, 1)
        display.SetScalarVisibility(True)
        display.SetLineWidth(3)
        display.SetLighting(False)
        display.SetVisibility2D(True)
        if volume.GetImageData().GetDimensions()[2] == 1:  # lines that lie in a slice do not intersect it
            display.SetSliceDisplayModeToProjection()
        return record

    def notice_changes(self) -> bool:
        """Show the forest only while it fits the scan. Says whether that has changed."""
        stale = self.scan_change()[0]
        if stale == self.get("cleared", False):
            return False
        self.set("cleared", stale)
        if stale:
            vessel_parts.clear(self)
            self.model.SetAndObservePolyData(lines_of([]))
        else:
            self._show(self.load(_read))
        return True

    def _show(self, forest: Forest) -> None:
        def set_up(node: Node) -> None:
            set_label_colours(self.scene, node, "Vascular forest", [VESSEL_LABEL], opacity=0.4)

        self.model.SetAndObservePolyData(forest_polydata(forest))
        write_scan(self.make_part(LABELS, "vtkMRMLLabelMapVolumeNode", set_up), forest.label_map())


def _read(archive: bytes) -> Forest:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "forest.npz").write_bytes(archive)
        return load_forest(path)


def region_mask(roi: Node, least_size: float) -> Scan:
    """A markups ROI, turned or not, as a mask. One drawn flat in a slice still holds that slice."""
    size = [0.0] * 3
    roi.GetSizeWorld(size)
    cell = np.maximum(size, least_size) / REGION_CELLS
    in_box = np.diag([*cell, 1.0])
    in_box[:3, 3] = -cell * (REGION_CELLS - 1) / 2
    to_world = slicer.util.arrayFromVTKMatrix(roi.GetObjectToWorldMatrix())
    to_world[:3, :3] /= np.linalg.norm(to_world[:3, :3], axis=0)
    return Scan(np.ones((REGION_CELLS,) * 3, np.uint8), to_world @ in_box)
