"""Inferring vascular forests, and paths through them."""

from __future__ import annotations

import os

from numpy.typing import ArrayLike

from bayesvessel import Forest, ForestSettings, InputError
from bayesvessel.embedding import FOREST_FILES, output_folder

from .engine import Engine, Part
from .jobs import operation
from .nodes.curve import set_up_curve
from .nodes.forest import SceneForest, region_mask
from .nodes.geometry import set_control_points
from .nodes.record import FORMAT, check_unchanged, scan_version
from .nodes.scene import Node, add_node
from .nodes.volumes import file_of
from .worker import packages, tasks
from .worker.client import Steps


class Forests(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._forests: dict[Node, SceneForest] = {}

    @property
    def forests(self) -> list[SceneForest]:
        states = [state for state in SceneForest.states_in(self.scene) if state.GetParameter("format") == str(FORMAT)]
        for state in set(states) - set(self._forests):
            self._forests[state] = SceneForest(state)
        return [self._forests[state] for state in states if self._forests[state].exists]

    @operation("Finding the forest")
    def infer_forest(
        self, volume: Node, roi: Node = None, settings: ForestSettings | str | None = None
    ) -> Steps[SceneForest]:
        """All vessel trees of a volume or photograph, or of its part within a markups ROI."""
        packages.require(packages.FOR_KERNELS)
        shared = yield from self.scans.share(volume)
        before, region = scan_version(volume), None
        if roi is not None:
            if roi.GetNumberOfDefinedControlPoints() == 0:
                raise InputError("The region has not been drawn yet.")
            region = region_mask(roi, least_size=max(volume.GetSpacing()))
        forest, archive = yield from self.worker.call(tasks.infer_forest, shared, region, settings)
        check_unchanged(before, scan_version(volume))
        return self.add_forest(volume, forest, archive)

    def add_forest(self, volume: Node, forest: Forest, archive: bytes) -> SceneForest:
        record = SceneForest.create(volume, forest, archive)
        self._forests[record.state] = record
        self.review.scan_views.show(volume, record.label_map)
        self.review.scan_views.look_at(forest.points)
        self.changed.emit()
        return record

    def forest_path(self, record: SceneForest, start: ArrayLike, end: ArrayLike) -> Node:
        """The way between two world points of one tree as a markups curve, which is put under review."""
        points = _current(record).path(start, end).points
        curve = add_node(self.scene, "vtkMRMLMarkupsCurveNode", self.scene.GenerateUniqueName(f"{record.name} path"))
        set_up_curve(curve)
        set_control_points(curve, points)
        if record.folder:
            self.scene.GetSubjectHierarchyNode().CreateItem(record.folder, curve)
        self.review.show(curve, record.volume)
        return curve

    @operation("Exporting")
    def export_forest(
        self, record: SceneForest, folder: str | os.PathLike[str], overwrite: bool = False
    ) -> Steps[None]:
        """Write the files of `bayesvessel forest`."""
        packages.require(packages.FOR_PICTURES)
        forest = _current(record)
        with output_folder(folder, overwrite, FOREST_FILES, [file_of(record.volume)]) as staging:
            shared = yield from self.scans.share(record.volume)
            yield from self.worker.call(tasks.export_forest, shared, forest, staging.absolute())

    def catch_up(self) -> None:
        known = len(self._forests)
        changes = [record.notice_changes() for record in self.forests]
        gone = [state for state, record in self._forests.items() if not record.exists]
        for state in gone:
            self._forests.pop(state).remove()
        if any(changes) or gone or known != len(self._forests):
            self.changed.emit()


def _current(record: SceneForest) -> Forest:
    if (forest := record.forest) is None:
        raise InputError(f"The scan has moved or changed since {record.name} was found. Find the forest again.")
    return forest
