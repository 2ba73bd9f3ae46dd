"""The whole panel, and the timer that drives the logic."""

from __future__ import annotations

import qt

from bayesvessel.embedding import TRACK_PRESETS

from ..logic import Logic
from ..nodes.scene import Observers
from . import widgets
from .actions import Actions
from .arteries import ArteriesBox
from .cohort import CohortBox
from .correct import CorrectBox
from .export import ExportBox
from .forest import ForestBox
from .measures import ShapeBox, StenosisBox
from .review import ReviewBox
from .trace import TraceBox
from .vessel import VesselBox
from .widgets import Widget

BUSY_TICK_MS, IDLE_TICK_MS = 10, 150


class Panel:
    def __init__(self, layout: Widget, logic: Logic) -> None:
        self.logic, self.actions = logic, Actions(logic)
        self.trace = TraceBox(widgets.plain(layout)[1], self.actions, lambda: self.settings.read())
        self.arteries = ArteriesBox(layout, self.actions, self.trace.volume)
        self.tabs = qt.QTabWidget()
        layout.addWidget(self.tabs)
        self.review = ReviewBox(self.tabs, self.actions)
        self.stenosis = StenosisBox(self.tabs, self.actions)
        self.correct = CorrectBox(self.tabs, self.actions)
        self.vessel = VesselBox(self.tabs, self.actions, self.trace.volume)
        self.export = ExportBox(self.tabs, self.actions, self.trace.volume)
        self.research, form = widgets.group(layout, "Research")
        form.addRow(research := qt.QVBoxLayout())
        self.shape = ShapeBox(research, self.actions)
        self.cohort = CohortBox(research, self.actions, self.trace.volume)
        self.forest = ForestBox(research, self.actions, self.trace.volume)
        self.settings = widgets.SettingsForm(
            widgets.group(research, "Tracing settings", collapsed=True)[1], TRACK_PRESETS
        )
        self.forest.add_settings(research)
        self.research.collapsed = True
        layout.addStretch(1)

        self._ticking = self._had_curve = self._refresh_due = False
        self._wants_vessel = True
        self._observers = Observers()
        self._observers.add(logic.scene, [logic.scene.EndImportEvent], self._on_scene_loaded)
        for signal in (logic.changed, logic.review.changed, self.actions.changed):
            signal.connect(self.refresh)
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self.tick)
        self._timer.start(IDLE_TICK_MS)
        self.actions.tell("")
        self.refresh()
        self.tick()

    def enter(self) -> None:
        self.actions.panel_open = True
        self.arteries.use_keys(True)
        if self.actions.review_wanted and self.logic.review.curve is not None:
            self.actions.show_review()
        self.logic.warm_up()
        self.tick()

    def exit(self) -> None:
        """The timer goes on, so that a job finishes and edits made in other modules are measured."""
        self.actions.panel_open, self.actions.review_wanted = False, self.logic.review.layout.active
        self.actions.stop_picking()
        self.arteries.use_keys(False)
        self.logic.review.layout.leave()

    def close(self) -> None:
        self._timer.stop()
        self._observers.clear()
        self.exit()
        self.review.detach()
        self.arteries.close()
        self.logic.close()

    def tick(self) -> None:
        if self._ticking or self.logic.scene.IsBatchProcessing():  # a dialog's event loop also runs the timer
            return
        self._ticking = True
        try:
            self.actions.poll()
            self._follow_scene()
            if self._refresh_due:
                self.refresh()
            self.review.poll()
        finally:
            self._ticking = False
        self._pace()

    def refresh(self) -> None:
        self._refresh_due = self.logic.scene.IsBatchProcessing()  # a scene that is half loaded must not be read
        if self.actions.updating or self._refresh_due:
            return
        self.actions.updating = True
        try:
            self.trace.refresh()
            for section in (
                self.arteries,
                self.vessel,
                self.review,
                self.correct,
                self.stenosis,
                self.shape,
                self.export,
                self.forest,
                self.cohort,
            ):
                section.refresh()
        finally:
            self.actions.updating = False
        self._pace()

    def _pace(self) -> None:
        interval = BUSY_TICK_MS if self.logic.busy or self.actions.picker.active else IDLE_TICK_MS
        if self._timer.interval != interval:
            self._timer.interval = interval

    def _on_scene_loaded(self) -> None:
        self._wants_vessel = True

    def _follow_scene(self) -> None:
        review = self.logic.review
        if self.actions.panel_open and self._wants_vessel:
            self._wants_vessel = False
            shown = review.scan_views.volume or next((vessel.volume for vessel in self.logic.vessels[::-1]), None)
            if review.curve is None and (listed := self.logic.listed(shown)):
                self.actions.attempt(self.logic.open, listed[0])
                self.actions.show_review()
        if self._had_curve and review.curve is None:
            review.layout.leave()
        self._had_curve = review.curve is not None
