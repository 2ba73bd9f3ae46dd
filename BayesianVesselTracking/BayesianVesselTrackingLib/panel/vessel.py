"""The vessel under review: which one, its name and colour, its grade, and how far it can be trusted."""

from __future__ import annotations

import ctk
import qt
import slicer

from bayesvessel import Track

from ..nodes.scene import Node
from . import widgets
from .actions import ERROR_STYLE, Actions
from .box import Box
from .widgets import Widget


def end_names(track: Track) -> tuple[str, str]:
    """Of its first and its last point, as the CPR shows them."""
    return ("lower", "upper") if track.points[-1, 2] >= track.points[0, 2] else ("upper", "lower")


class VesselBox(Box):
    def __init__(self, layout: Widget, actions: Actions, volume: Widget) -> None:
        super().__init__(layout, actions, "Vessel")
        self._volume = volume
        tip = "A traced vessel, or any other curve to see its CPR"
        self.curve = widgets.node_selector(self.logic.scene, "vtkMRMLMarkupsCurveNode", tip, none="None")
        self.name = qt.QLineEdit()
        self.name.toolTip = "Names the vessel's nodes, its folder and its exports"
        self.colour = ctk.ctkColorPickerButton()
        self.colour.displayColorName = False
        self.colour.toolTip = "The vessel's colour"
        self.delete = actions.button("Delete", "Remove the vessel and all that derives from it", self._delete)
        self.grade, self.ends, self.cautions = widgets.label(bold=True), widgets.label(), widgets.label()
        self.cautions.styleSheet = ERROR_STYLE
        self.next_doubt = actions.button(
            "Go to next doubtful stretch", "They are orange in all views", self._next_doubt
        )
        self.measure = actions.button("Measure", "Find the lumen along this curve and grade it", self._measure)
        self.form.addRow("Curve", self.curve)
        self.form.addRow("Name", widgets.row(self.name, self.colour, self.delete))
        for widget in (self.grade, self.ends, self.cautions, self.next_doubt, self.measure):
            self.form.addRow(widget)
        actions.on(self.curve, "nodeActivated(vtkMRMLNode*)", self.choose)
        actions.on(self.name, "editingFinished()", self._rename)
        actions.on(self.colour, "colorChanged(QColor)", self._recolour)

    def choose(self, curve: Node) -> None:
        if curve is None:
            self.review.close()
            return
        if (vessel := self.logic.vessel_of(curve)) is None:
            self.review.show(curve, self._volume.currentNode())
        else:
            self.review.show_vessel(vessel)
            if vessel.volume is not None:
                self._volume.setCurrentNode(vessel.volume)
        self.review.enter_layout()

    def refresh(self) -> None:
        vessel, curve = self.vessel, self.review.curve
        if self.curve.currentNode() is not curve:
            self.curve.setCurrentNode(curve)
        self.name.enabled = self.colour.enabled = self.delete.enabled = vessel is not None
        name = vessel.name if vessel else ""
        if not self.name.modified and self.name.text != name:
            self.name.text = name
        if vessel is not None:
            self.colour.color = qt.QColor.fromRgbF(*vessel.colour)
        track, stenosis = (vessel.track, vessel.stenosis) if vessel else (None, None)
        unmeasured = "Edited, and not yet measured again." if vessel else ""
        widgets.say(self.grade, stenosis.headline if stenosis else self.review.problem or unmeasured)
        widgets.say(self.ends, _ends(track) if track else " ".join(self.logic.unreadable))
        cautions = artery.cautions if vessel and (artery := vessel.artery) else ()
        widgets.say(self.cautions, "\n".join(caution.text for caution in cautions))
        self.next_doubt.visible = bool(track and track.doubtful_mm)
        self.measure.visible = curve is not None and track is None and not self.logic.busy

    def _rename(self) -> None:
        typed, self.name.modified = self.name.modified, False
        if typed:
            self.chosen_vessel().name = self.name.text

    def _recolour(self, colour: Widget) -> None:
        self.chosen_vessel().colour = (colour.redF(), colour.greenF(), colour.blueF())

    def _delete(self) -> None:
        vessel = self.chosen_vessel()
        if slicer.util.confirmOkCancelDisplay("Delete this vessel and its measures? This cannot be undone."):
            self.review.close()
            vessel.remove()

    def _next_doubt(self) -> None:
        middles = [sum(stretch) / 2 for stretch in self.chosen_vessel().measured.centerline.doubtful_stretches()]
        ahead = [middle for middle in middles if middle > self.review.position + 0.1]
        self.review.move_to((ahead or middles)[0])

    def _measure(self) -> None:
        curve, volume = self.review.curve, self.review.volume
        if self.vessel is None:
            self.actions.run(lambda: self.logic.measure_curve.start(curve, volume))
        else:
            self.apply(self.logic.measure)


def _ends(track: Track) -> str:
    ends = (
        f"{name.capitalize()} end: {why.value}." for name, why in zip(end_names(track), track.stop_reasons, strict=True)
    )
    return f"{track.length:.0f} mm long. {' '.join(ends)}"
