"""The controls of the review views, and the clicks in them."""

from __future__ import annotations

from dataclasses import fields
from functools import partial
from typing import Any

import slicer
import vtk

from ..nodes.scene import Observers
from ..views import layout as views
from ..views.cpr import KINDS, CprSettings
from ..views.picker import interaction_node
from . import widgets
from .actions import Actions
from .box import Box
from .widgets import Widget

POSITION_STEP_MM = 0.5
PLOT_SELECTION = "dataSelected(vtkStringArray*,vtkCollection*)"


class ReviewBox(Box):
    def __init__(self, layout: Widget, actions: Actions) -> None:
        super().__init__(widgets.page(layout, "View"), actions)
        rules = {setting.name: setting.metadata for setting in fields(CprSettings)}
        self.kind = widgets.options([kind.capitalize() for kind in KINDS], rules.pop("kind")["meaning"])
        self.layout_button = actions.button("Review layout", "Release it to get your own layout back", self._toggle)
        self.layout_button.checkable = True
        self.position = widgets.slider(
            0, 100, "mm", "Along the vessel. So does the wheel, or a click in the CPR.", POSITION_STEP_MM
        )
        self.form.addRow("CPR", widgets.row(self.kind, self.layout_button))
        self.form.addRow("Position", self.position)
        self.sliders = {}
        for name, rule in rules.items():
            low, high = rule["range"]
            self.sliders[name] = slider = widgets.slider(low, high, rule["unit"], rule["meaning"])
            self.form.addRow({"angle": "Rotation", "slab": "Slab MIP"}.get(name, name.capitalize()), slider)
            actions.on(
                slider, "valueChanged(double)", lambda value, name=name: self.review.set(draft=True, **{name: value})
            )
        actions.on(self.kind, "currentIndexChanged(int)", lambda index: self.review.set(kind=list(KINDS)[index]))
        actions.on(self.position, "valueChanged(double)", self.review.move_to)
        self._clicks = Observers()
        self._plot_view: Widget = None
        self._attached = self._held = False
        self.review.layout.entered.connect(self.poll)  # at once, before the views' bars can widen the window

    def refresh(self) -> None:
        frames = self.review.frames
        self.box.enabled = self.review.curve is not None or self.review.layout.active
        self.layout_button.checked = self.review.layout.active
        self.kind.currentIndex = list(KINDS).index(self.review.settings.kind)
        if frames is not None and abs(self.position.maximum - frames.length) > 0.1:
            self.position.maximum = frames.length
        values = [(slider, getattr(self.review.settings, name)) for name, slider in self.sliders.items()]
        for slider, value in [*values, (self.position, self.review.position)]:
            if abs(slider.value - value) > 0.06:  # leaves alone a number that is being typed
                slider.value = value

    def poll(self) -> None:
        """The layout may also come and go through Slicer's toolbar, or with a scene that is loaded."""
        if self.review.layout.active == self._attached:
            return
        self.detach()
        if self.review.layout.active:
            self._attach()
            self.review.redraw()
            self.review.fit_views()
        self.actions.changed.emit()

    def detach(self) -> None:
        self._clicks.clear()
        if self._plot_view is not None:
            self._plot_view.disconnect(PLOT_SELECTION, self._on_plot_selection)
        self._plot_view, self._attached = None, False

    def _toggle(self) -> None:
        if self.review.layout.active:
            self.review.layout.leave()
        else:
            self.review.enter_layout()

    def _attach(self) -> None:
        self._attached = True
        if (manager := slicer.app.layoutManager()) is None or manager.sliceWidget(views.CPR) is None:
            return
        for tag in views.OWN_VIEWS:
            _take_over(manager.sliceWidget(tag))
        for tag in (views.CPR, views.SECTION):
            interactor = manager.sliceWidget(tag).sliceView().interactor()
            for event, step in (
                (vtk.vtkCommand.MouseWheelForwardEvent, POSITION_STEP_MM),
                (vtk.vtkCommand.MouseWheelBackwardEvent, -POSITION_STEP_MM),
            ):
                self._clicks.add(interactor, [event], partial(self._on_wheel, interactor, step), 1.0)
        interactor = manager.sliceWidget(views.CPR).sliceView().interactor()
        for event, held in (
            ("LeftButtonPressEvent", True),
            ("MouseMoveEvent", None),
            ("LeftButtonReleaseEvent", False),
        ):
            # Ahead of Slicer's own observer, which may swallow the event.
            self._clicks.add(
                interactor, [getattr(vtk.vtkCommand, event)], partial(self._on_mouse, interactor, held), 1.0
            )
        for plot in map(manager.plotWidget, range(manager.plotViewCount)):
            if plot.mrmlPlotViewNode() is self.review.plot.view:
                self._plot_view = plot.plotView()
                self._plot_view.connect(PLOT_SELECTION, self._on_plot_selection)

    def _on_wheel(self, interactor: Any, step_mm: float) -> None:
        if not interactor.GetControlKey():  # with it, Slicer zooms
            self.review.move_up(step_mm)

    def _on_mouse(self, interactor: Any, held: bool | None) -> None:
        self._held = self._held if held is None else held
        interaction = interaction_node(self.logic.scene)
        if self._held and interaction.GetCurrentInteractionMode() == interaction.ViewTransform:
            self.review.move_to_cpr_pixel(*interactor.GetEventPosition())

    def _on_plot_selection(self, series_ids: Any, selections: Any) -> None:
        if series_ids.GetNumberOfValues():
            row = selections.GetItemAsObject(0).GetValue(0)
            self.review.move_to(self.review.plot.position_of(series_ids.GetValue(0), row))


def _take_over(slice_widget: Widget) -> None:
    """The review places this view, so Slicer's means of moving it, and its corner text, would only be in the way."""
    view, bar = slice_widget.sliceView(), slice_widget.sliceController()
    mouse = view.interactorObserver()
    mouse.SetActionEnabled(mouse.BrowseSlice | mouse.SelectVolume, False)
    view.cornerAnnotation().SetVisibility(False)
    bar.showSliceOffsetSlider = bar.sliceOffsetSlider().spinBoxVisible = False
