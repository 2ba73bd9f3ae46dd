"""The top of the panel: pick a volume, then find its arteries or trace one."""

from __future__ import annotations

from collections.abc import Callable

from bayesvessel import TrackSettings
from bayesvessel.embedding import Array

from ..nodes.scene import Node
from . import widgets
from .actions import Actions
from .widgets import Widget


class TraceBox:
    def __init__(self, form: Widget, actions: Actions, settings: Callable[[], TrackSettings]) -> None:
        self._actions, self._logic, self._settings = actions, actions.logic, settings
        self.volume = widgets.node_selector(self._logic.scene, "vtkMRMLScalarVolumeNode", "A CTA or MRA")
        self.demo = actions.button("Load demo", "A simulated neck CTA with a narrowed carotid", self._load_demo)
        self.trace = actions.pick_button("Trace", "Click inside the artery in a slice view.", self._trace)
        self.find = actions.button("Find arteries", "Name and grade all arteries of the head and neck", self._find)
        self.find.styleSheet = "font-weight: bold; padding: 6px"
        self.trace.styleSheet = "padding: 6px"
        start_row = widgets.row(self.find, self.trace)
        start_row.setStretch(0, 2)
        start_row.setStretch(1, 1)
        volume_row = widgets.row(self.volume, self.demo)
        volume_row.setStretch(0, 1)
        form.addRow("Volume", volume_row)
        form.addRow(start_row)
        form.addRow(widgets.row(actions.progress, actions.cancel))
        form.addRow(actions.status)
        self._logic.review.scan_views.scan_changed.connect(self._follow_views)
        actions.on(self.volume, "currentNodeChanged(vtkMRMLNode*)", lambda node: actions.changed.emit())
        actions.on(self.volume, "nodeActivated(vtkMRMLNode*)", self._show_volume)
        actions.on(self.trace, "clicked()", lambda: self._show_volume(self.volume.currentNode()))

    def refresh(self) -> None:
        self.find.enabled = self.trace.enabled = self.volume.currentNode() is not None and not self._logic.busy
        self.demo.enabled = not self._logic.busy

    def _follow_views(self) -> None:
        was_updating, self._actions.updating = self._actions.updating, True  # the selector takes this for a click
        self.volume.setCurrentNode(self._logic.review.scan_views.volume)
        self._actions.updating = was_updating
        self._actions.changed.emit()

    def _show_volume(self, volume: Node) -> None:
        """The user must click on the very volume that is traced."""
        review = self._logic.review
        if volume is None:
            return
        if volume is not review.scan_views.volume and review.curve is not None and review.subject is None:
            review.show(review.curve, volume)
        review.scan_views.show(volume)

    def _load_demo(self) -> None:
        def loaded(demo: tuple[Node, Array]) -> None:
            self.volume.setCurrentNode(demo[0])
            self._actions.tell("Press Find arteries. Or press Trace, and click the middle of the red view.")

        self._actions.run(lambda: self._logic.load_demo.start(whole_neck=True), loaded)

    def _find(self) -> None:
        volume, settings = self.volume.currentNode(), self._settings()
        self._actions.stop_picking()
        self._show_volume(volume)
        self._actions.run(
            lambda: self._logic.find_arteries.start(volume, settings), lambda _: self._actions.show_review()
        )

    def _trace(self, point: Array) -> None:
        volume, settings = self.volume.currentNode(), self._settings()
        self._actions.run(
            lambda: self._logic.track.start(volume, point, settings=settings),
            lambda vessel: self._actions.show_review(),
        )
