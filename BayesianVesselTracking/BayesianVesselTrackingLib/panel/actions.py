"""How the panel's controls start work, and how its progress and outcome are shown."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable
from typing import Any

import qt
import slicer

from bayesvessel import Cancelled, InputError
from bayesvessel.embedding import WorkerError

from ..jobs import Job
from ..logic import Logic
from ..nodes.scene import Signal
from ..views.picker import Picker
from ..worker import packages
from . import widgets
from .widgets import Widget

ERROR_STYLE = "color: #d9480f; font-weight: bold"  # readable in the light and in the dark theme
Start = Callable[[], Job[Any]]
Then = Callable[[Any], object]


class Actions:
    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.picker = Picker(logic.scene)
        self.changed = Signal()
        self.updating = False  # while the controls are being set from the scene, their signals mean nothing
        self.panel_open = self.review_wanted = False
        self.status = widgets.label()
        self.progress = qt.QProgressBar()
        self.cancel = self.button("Cancel", "Stop at once. The scene stays as it was.", logic.cancel)
        self._pressed: Widget = None
        self._plans: dict[Job[Any], tuple[Start, Then | None, Then | None]] = {}
        logic.jobs.started.connect(lambda job: self.changed.emit())
        logic.jobs.finished.connect(self._on_finished)

    def on(self, widget: Widget, signal: str, action: Callable[..., object]) -> None:
        def slot(*arguments: object) -> None:
            if not self.updating:
                self.attempt(action, *arguments)

        widget.connect(signal, slot)

    def attempt(self, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except InputError as error:
            self.tell(str(error), failed=True)
            self.changed.emit()

    def button(self, text: str, tip: str, action: Callable[[], object]) -> Widget:
        button = qt.QPushButton(text)
        button.toolTip = tip
        self.on(button, "clicked()", action)
        return button

    def pick_button(self, text: str, prompt: str, picked: Callable[..., object], count: int = 1) -> Widget:
        """A button that stays down until the user has clicked in a view. A click in the CPR counts as well."""

        def in_world(*points: Any) -> None:
            cpr = self.logic.review.cpr
            self.attempt(picked, *(cpr.to_world(point) if cpr.holds(point) else point for point in points))

        def toggle() -> None:
            wanted = button.checked
            self.stop_picking()
            if wanted:
                self._pressed, button.checked = button, True
                self.picker.start(in_world, count)
                self.logic.warm_up()  # after a cancel or a crash, while the user aims
                self.tell(prompt)

        button = self.button(text, prompt, toggle)
        button.checkable = True
        return button

    def stop_picking(self) -> None:
        self.picker.stop()
        if self._pressed is not None:
            self._pressed.checked, self._pressed = False, None
            if self.status.styleSheet != ERROR_STYLE:
                self.tell("")

    def run(self, start: Start, then: Then | None = None, otherwise: Then | None = None) -> None:
        """Start a job. `then` gets its result; `otherwise` gets its error, once that has been shown."""
        self.tell("")
        self._plans[start()] = start, then, otherwise

    def show_review(self) -> None:
        """A job may end after the user has gone to another module, whose layout must then stay."""
        self.review_wanted = not self.panel_open
        if self.panel_open and self.logic.review.curve is not None:
            self.logic.review.enter_layout()

    def tell(self, text: str, failed: bool = False) -> None:
        self.status.styleSheet = ERROR_STYLE if failed else ""
        widgets.say(self.status, text)

    def poll(self) -> None:
        self.picker.poll()
        if not self.picker.active:
            self.stop_picking()
        self.logic.poll()
        job = self.logic.jobs.current
        self.progress.visible = self.cancel.visible = job is not None
        if job is not None:
            share, stage = self.logic.worker.progress
            self.progress.value = round(100 * share)
            self.progress.format = stage or job.title

    def may_install(self) -> bool:
        return slicer.util.confirmOkCancelDisplay(
            "This module needs Numba and a few other Python packages that Slicer lacks. Download them now?\n\n"
            f"They take about 700 MB in {packages.folder()}. "
            "Slicer's own packages stay untouched."
        )

    def _on_finished(self, job: Job[Any]) -> None:
        start, then, otherwise = self._plans.pop(job, (None, None, None))
        self.logic.worker.progress = (0.0, "")
        if job.error is None:
            if then is not None:
                self.attempt(then, job.result())
        elif isinstance(job.error, packages.PackagesMissing) and start is not None and self.may_install():
            self.run(self.logic.install_packages.start, lambda _: self.run(start, then, otherwise))
        else:
            self._report(job.error)
            if otherwise is not None:
                self.attempt(otherwise, job.error)
        self.changed.emit()

    def _report(self, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self.tell(str(error))
        elif isinstance(error, InputError):
            self.tell(str(error), failed=True)
        else:
            details = error.details if isinstance(error, WorkerError) else "".join(traceback.format_exception(error))
            logging.error("%s\n%s", error, details)
            self.tell(f"{error} Details are in Slicer's error log.", failed=True)
