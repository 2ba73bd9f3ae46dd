"""All vessel trees of a volume or a photograph."""

from __future__ import annotations

from bayesvessel import InputError
from bayesvessel.embedding import FOREST_PRESETS, Array

from ..nodes.forest import SceneForest
from ..nodes.scene import add_node
from ..views.picker import start_placing
from . import widgets
from .actions import Actions
from .box import Box
from .export import ask_for_new_folder
from .widgets import Widget


class ForestBox(Box):
    def __init__(self, layout: Widget, actions: Actions, volume: Widget) -> None:
        super().__init__(widgets.group(layout, "Forest", collapsed=True), actions)
        self._volume = volume
        self.region = widgets.node_selector(
            self.logic.scene, "vtkMRMLMarkupsROINode", "Only vessels in this box are found", none="Whole volume"
        )
        self.draw = actions.button("Draw", "Click two opposite corners in a slice view", self._draw_region)
        self.find = actions.button("Find forest", "All vessel trees of the volume, with their certainty", self._find)
        self.summary = widgets.label()
        self.path = actions.pick_button("Path between two points", "Click two points of one tree.", self._path, 2)
        self.export = actions.button("Export…", "Overlay, SWC, VTP, branch table and maps", self._export)
        region_row = widgets.row(self.region, self.draw)
        region_row.setStretch(0, 1)
        self.form.addRow("Region", region_row)
        self.form.addRow(self.find)
        self.form.addRow(self.summary)
        self.form.addRow(widgets.row(self.path, self.export))
        self.settings: widgets.SettingsForm
        self._described: tuple[object, ...] = ()

    def add_settings(self, layout: Widget) -> None:
        self.settings = widgets.SettingsForm(
            widgets.group(layout, "Forest settings", collapsed=True)[1], FOREST_PRESETS
        )

    @property
    def record(self) -> SceneForest | None:
        """The latest forest of the chosen volume."""
        volume = self._volume.currentNode()
        return next((record for record in reversed(self.logic.forests) if record.volume is volume), None)

    def refresh(self) -> None:
        record = self.record
        forest = record and record.forest
        self.box.enabled = self._volume.currentNode() is not None and not self.logic.busy
        self.path.enabled = self.export.enabled = forest is not None
        if self._described != (record, forest):
            self._described = (record, forest)
            widgets.say(self.summary, _describe(record) if record else "")

    def _chosen(self) -> SceneForest:
        if (record := self.record) is None:
            raise InputError("Find the forest first.")
        return record

    def _draw_region(self) -> None:
        scene = self.logic.scene
        region = add_node(scene, "vtkMRMLMarkupsROINode", scene.GenerateUniqueName("Region"))
        region.GetDisplayNode().SetFillVisibility(False)
        self.region.setCurrentNode(region)
        start_placing(region)

    def _find(self) -> None:
        arguments = self._volume.currentNode(), self.region.currentNode(), self.settings.read()
        self.actions.run(lambda: self.logic.infer_forest.start(*arguments))

    def _path(self, start: Array, end: Array) -> None:
        self.logic.forest_path(self._chosen(), start, end)
        self.review.enter_layout()

    def _export(self) -> None:
        record = self._chosen()
        if folder := ask_for_new_folder(record.name):
            self.actions.run(
                lambda: self.logic.export_forest.start(record, folder),
                lambda _: self.actions.tell(f"Exported to {folder}"),
            )


def _describe(record: SceneForest) -> str:
    if (forest := record.forest) is None:
        return f"The scan has moved or changed since {record.name} was found. Find the forest again."
    figures = forest.summary()
    if not figures["length_mm"]:
        return " ".join(["No vessels were found.", *forest.notes])
    text = "{trees} trees, {branches} branches, {length_mm:.0f} {unit}; {certain_share:.0%} of it is certain."
    return " ".join([text.format(**figures), *forest.notes])
