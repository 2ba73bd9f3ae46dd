"""The name and colour of the vessel under review, and the review of any other curve."""

from __future__ import annotations

import ctk
import qt
import slicer

from bayesvessel.embedding import NAMES

from ..nodes.scene import Node
from . import widgets
from .actions import Actions
from .box import Box
from .widgets import Widget


class VesselBox(Box):
    def __init__(self, tabs: Widget, actions: Actions, volume: Widget) -> None:
        super().__init__(widgets.page(tabs, "Name"), actions)
        self._volume = volume
        tip = "A traced vessel, or any other curve to see its CPR"
        self.curve = widgets.node_selector(self.logic.scene, "vtkMRMLMarkupsCurveNode", tip, none="None")
        self.name = qt.QLineEdit()
        self.name.toolTip = "Names the vessel's nodes, its folder and its exports"
        self.artery = widgets.options(["Choose to rename…", *NAMES], "It is then graded as that artery")
        self.colour = ctk.ctkColorPickerButton()
        self.colour.displayColorName = False
        self.colour.toolTip = "The vessel's colour"
        self.delete = actions.button("Delete", "Remove the vessel and all that derives from it", self._delete)
        self.measure = actions.button("Measure", "Find the lumen along this curve and grade it", self._measure)
        curve_row = widgets.row(self.curve, self.measure)
        curve_row.setStretch(0, 1)
        self.form.addRow("Name", widgets.row(self.name, self.colour, self.delete))
        self.form.addRow("Artery", self.artery)
        self.form.addRow("Curve", curve_row)
        actions.on(self.curve, "nodeActivated(vtkMRMLNode*)", self.choose)
        actions.on(self.name, "editingFinished()", self._rename)
        actions.on(self.artery, "activated(int)", self._rename_as)
        actions.on(self.colour, "colorChanged(QColor)", self._recolour)

    def choose(self, curve: Node) -> None:
        if curve is None:
            self.review.close()
            return
        if (vessel := self.logic.vessel_of(curve)) is None:
            self.review.show(curve, self._volume.currentNode())
        else:
            self.logic.open(vessel)
        self.review.enter_layout()

    def refresh(self) -> None:
        vessel, record, curve = self.vessel, self.review.subject, self.review.curve
        if self.curve.currentNode() is not curve:
            self.curve.setCurrentNode(curve)
        self.name.enabled = self.artery.enabled = self.delete.enabled = record is not None
        self.colour.enabled = vessel is not None
        self.artery.currentIndex = 0
        name = record.name if record else ""
        if not self.name.modified and self.name.text != name:
            self.name.text = name
        if vessel is not None:
            self.colour.color = qt.QColor.fromRgbF(*vessel.colour)
        self.measure.visible = curve is not None and not (record and record.is_current) and not self.logic.busy

    def _rename(self) -> None:
        typed, self.name.modified = self.name.modified, False
        if typed:
            self.apply(self.logic.rename, self.name.text)

    def _rename_as(self, index: int) -> None:
        if index:
            self.apply(self.logic.rename, list(NAMES)[index - 1])

    def _recolour(self, colour: Widget) -> None:
        self.chosen_vessel().colour = (colour.redF(), colour.greenF(), colour.blueF())

    def _delete(self) -> None:
        record = self.chosen()
        if slicer.util.confirmOkCancelDisplay("Delete this vessel and its measures? This cannot be undone."):
            self.review.close()
            record.remove()

    def _measure(self) -> None:
        curve, volume = self.review.curve, self.review.volume
        if self.vessel is None:
            self.actions.run(lambda: self.logic.measure_curve.start(curve, volume))
        else:
            self.apply(self.logic.measure)
