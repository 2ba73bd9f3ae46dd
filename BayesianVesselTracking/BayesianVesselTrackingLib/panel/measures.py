"""The figures behind the grade, the vessel's shape, and which of its results are shown."""

from __future__ import annotations

import html

import ctk
import qt

import bayesvessel as bv
from bayesvessel import InputError, Stenosis, Track
from bayesvessel.embedding import SHAPE_MEASURES

from . import widgets
from .actions import Actions
from .box import Box
from .widgets import Widget


class StenosisBox(Box):
    def __init__(self, layout: Widget, actions: Actions) -> None:
        super().__init__(widgets.page(layout, "Stenosis"), actions)
        self.figures = widgets.label()
        tip = "Put this marker at the position. It can also be dragged in the CPR."
        self.narrowest_here = actions.button(
            "Stenosis here", tip, lambda: self.chosen_vessel().move_markers(narrowest_mm=self.review.position)
        )
        self.reference_here = actions.button(
            "Reference here", tip, lambda: self.chosen_vessel().move_markers(reference_mm=self.review.position)
        )
        self.automatic = actions.button(
            "Automatic", "Let the module place both markers", lambda: self.chosen_vessel().reset_markers()
        )
        self.tube = self._check_box("Tube probability", "The label map, in the scan's slice views")
        self.segments = self._check_box("Lumen and calcium", "The segmentation, in all slice views")
        self.scalar_map = actions.button(
            "Add scalar map", "Add the tube probability as a scalar volume", self._add_scalar_map
        )
        self.form.addRow(self.figures)
        self.form.addRow(widgets.row(self.narrowest_here, self.reference_here, self.automatic))
        self.form.addRow(widgets.row(self.tube, self.segments))
        self.form.addRow(self.scalar_map)
        actions.on(self.tube, "toggled(bool)", self._show_tube)
        actions.on(
            self.segments, "toggled(bool)", lambda shown: self.chosen_vessel().segmentation.SetDisplayVisibility(shown)
        )

    def refresh(self) -> None:
        vessel = self.vessel
        stenosis = vessel.stenosis if vessel else None
        self.box.enabled = stenosis is not None
        widgets.say(self.figures, _figures(stenosis) if stenosis else "")
        if vessel is not None and stenosis is not None:
            self.automatic.enabled = stenosis.markers != (None, None)
            self.scalar_map.enabled = not self.logic.busy
            self.tube.enabled, self.segments.enabled = vessel.label_map is not None, vessel.segmentation is not None
            self.tube.checked = self.review.scan_views.shows_labels(vessel.label_map)
            self.segments.checked = bool(vessel.segmentation and vessel.segmentation.GetDisplayVisibility())

    def _check_box(self, text: str, tip: str) -> Widget:
        box = qt.QCheckBox(text)
        box.toolTip = tip
        return box

    def _show_tube(self, shown: bool) -> None:
        vessel = self.chosen_vessel()
        if shown and vessel.volume is not None:
            self.review.scan_views.show(vessel.volume, vessel.label_map)
        else:
            self.review.scan_views.hide_labels(vessel.label_map)

    def _add_scalar_map(self) -> None:
        self.apply(
            self.logic.probability_map, then=lambda node: self.actions.tell(f"Added the volume {node.GetName()}.")
        )


def _figures(stenosis: Stenosis) -> str:
    lines = [
        f"{name}: {section.least_diameter:.1f} mm, {section.area:.1f} mm², at {section.position:.0f} mm"
        + (" (set by you)" if marker is not None else "")
        for name, section, marker in zip(
            ("Stenosis", "Reference"), (stenosis.narrowest, stenosis.reference), stenosis.markers, strict=True
        )
        if section is not None
    ]
    totals = [] if stenosis.area_percent is None else [f"Area stenosis {stenosis.area_percent:.0f}%."]
    if (calcium := stenosis.lumen.calcium_volume) is not None:
        totals.append(f"Calcium {calcium:.0f} mm³.")
    return "\n".join(filter(None, [*lines, " ".join(totals)]))


class ShapeBox(Box):
    def __init__(self, layout: Widget, actions: Actions) -> None:
        super().__init__(widgets.group(layout, "Shape", collapsed=True), actions)
        self.stretch = ctk.ctkRangeWidget()
        self.stretch.decimals = 0
        self.stretch.suffix = " mm"
        self.stretch.toolTip = "The stretch of the vessel to measure"
        self.table = qt.QLabel()
        self.table.wordWrap = True
        self.table.textInteractionFlags = qt.Qt.TextSelectableByMouse
        self.form.addRow("Stretch", self.stretch)
        self.form.addRow(self.table)
        self._track: Track | None = None
        actions.on(self.stretch, "valuesChanged(double,double)", self._measure)
        actions.on(self.box, "contentsCollapsed(bool)", lambda _: actions.changed.emit())

    def refresh(self) -> None:
        track = self.vessel.track if self.vessel else None
        self.box.enabled = track is not None
        if track is not self._track and not self.box.collapsed:  # measuring would slow every change of artery
            self._track = track
            whole = float(int(track.length) + 1) if track else 1.0
            self.stretch.maximum = whole
            self.stretch.setValues(0.0, whole)
            self._measure(0.0, whole)

    def _measure(self, start: float, stop: float) -> None:
        try:
            self.table.text = _table(bv.measure_shape(self._track, start, stop).summary()) if self._track else ""
        except InputError as error:
            self.table.text = html.escape(str(error))


def _table(values: dict[str, float | int | None]) -> str:
    def cells(measure: tuple[str, str, str, str]) -> tuple[str, ...]:
        key, name, formula, unit = measure
        value = "none" if values[key] is None else f"{values[key]:.4g}"
        return name, value if unit in ("ratio", "count") else f"{value} {unit}", formula

    rows = ("".join(f"<td>{html.escape(cell)}&nbsp;</td>" for cell in cells(measure)) for measure in SHAPE_MEASURES)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
