"""Opening a cohort's results with their scans, and saving corrections back."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayesvessel import Cohort, Entry, InputError, Scan, open_cohort
from bayesvessel.embedding import display_window

from .engine import Engine, Part
from .findings import Findings
from .forests import Forests
from .jobs import operation
from .nodes import geometry
from .nodes.forest import SceneForest
from .nodes.scene import MODULE_NAME, Node, nodes_of_class, remove_node
from .nodes.vessel import Vessel
from .nodes.volumes import add_scan, set_window, voxels_of
from .worker import packages, tasks
from .worker.client import Steps

COHORT_SCAN = f"{MODULE_NAME}.CohortScan"


class Case(NamedTuple):
    """A failed row has neither a vessel nor a forest."""

    volume: Node
    vessel: Vessel | None = None
    forest: SceneForest | None = None


class Cohorts(Part):
    def __init__(self, engine: Engine, findings: Findings, forests: Forests) -> None:
        super().__init__(engine)
        self.findings, self.tracing, self.forests = findings, findings.tracing, forests

    @operation("Opening the case")
    def open_case(
        self, cohort: Cohort, entry: Entry, scans_folder: str | os.PathLike[str] | None = None
    ) -> Steps[Case]:
        """Show one row of a cohort: its saved correction if it has one, or else the run's result."""
        packages.require(packages.FOR_READING)
        if (vessel := self.vessel_of_case(cohort, entry)) is not None:
            self.review.show_vessel(vessel)
            return Case(vessel.volume, vessel)
        result = cohort.result(entry) if cohort.kind == "track" else None
        forest = cohort.forest(entry) if cohort.kind == "forest" else None
        volume = earlier_volume = self._volume_of_case(cohort, entry)
        if volume is None:
            folder = None if scans_folder is None else Path(scans_folder).absolute()
            scan = yield from self.worker.call(tasks.read_case_scan, cohort, entry, folder)
            volume = add_scan(self.scene, scan, "Cohort scan")
            volume.SetAttribute(COHORT_SCAN, json.dumps([_scan_key(cohort, entry), scan.corners().tolist()]))
            if result is not None:
                set_window(volume, *display_window(scan, result.track.points))
        try:
            _check_in_place(volume)
            if result is not None:
                shared = yield from self.scans.share(volume)
                drawn = yield from self.worker.call(tasks.reopen, shared, result)
                _check_in_place(volume)
                vessel = self.tracing.add_vessel(volume, drawn, entry.name)
                _link(vessel, cohort, entry)
                self.review.scan_views.centre_on(
                    result.track.points[0] if self.review.point is None else self.review.point, 150
                )
                return Case(volume, vessel)
        except BaseException:
            if earlier_volume is None:
                remove_node(self.scene, volume)
            raise
        self.review.close()
        self.review.scan_views.show(volume)
        self.review.scan_views.frame(volume)
        if forest is None:
            return Case(volume)
        shown = [record for record in self.forests.forests if record.volume is volume]
        return Case(
            volume, forest=shown[0] if shown else self.forests.add_forest(volume, forest, tasks.forest_archive(forest))
        )

    @operation("Saving the correction")
    def save_correction(self, vessel: Vessel, cohort: Cohort | None = None, entry: Entry | None = None) -> Steps[Path]:
        """Save a vessel to the row that it was opened from or, if it was traced by hand, to the given row."""
        if cohort is None or entry is None:
            if (link := vessel.get("case")) is None:
                raise InputError(f"{vessel.name} was not opened from a cohort. Open the case that it belongs to.")
            cohort = open_cohort(link[0])
            entry = cohort.entry(link[1])
        artery = yield from self.tracing.current(vessel)
        if vessel.volume is None or vessel.volume is not self._volume_of_case(cohort, entry):
            raise InputError(f"{vessel.name} was traced on another scan than this case's.")
        _check_in_place(vessel.volume)
        scan = Scan(voxels_of(vessel.volume), geometry.own_matrix(vessel.volume))
        path = cohort.save_correction(entry, scan, artery.centerline, vessel.markers, artery.stenosis)
        if (replaced := self.vessel_of_case(cohort, entry)) is not None:
            replaced.set("case", None)
        _link(vessel, cohort, entry)
        self.changed.emit()
        return path

    def vessel_of_case(self, cohort: Cohort, entry: Entry) -> Vessel | None:
        link = [str(cohort.folder), entry.key]
        return next((vessel for vessel in self.tracing.vessels if vessel.get("case") == link and vessel.volume), None)

    def other_scans(self, cohort: Cohort, entry: Entry) -> list[Node]:
        """The scans that were opened for other cases. A review of many cases cannot keep them all in memory."""
        return [volume for volume in self._cohort_scans() if _stored(volume)[0] != _scan_key(cohort, entry)]

    def unsaved_on(self, volume: Node) -> list[Vessel]:
        return [
            vessel
            for vessel in self.tracing.vessels
            if vessel.volume is volume and vessel.get("saved") != _state(vessel)
        ]

    def remove_scan(self, volume: Node) -> None:
        """Take a volume out of the scene, with its vessels and forests."""
        if self.review.volume is volume:
            self.review.close()
        for record in (*self.findings.listed(volume), *self.forests.forests):
            if record.volume is volume:
                record.remove()
        remove_node(self.scene, volume)

    def _cohort_scans(self) -> list[Node]:
        return [
            node for node in nodes_of_class(self.scene, "vtkMRMLScalarVolumeNode") if node.GetAttribute(COHORT_SCAN)
        ]

    def _volume_of_case(self, cohort: Cohort, entry: Entry) -> Node:
        return next((volume for volume in self._cohort_scans() if _stored(volume)[0] == _scan_key(cohort, entry)), None)


def _stored(volume: Node) -> list[list]:
    return json.loads(volume.GetAttribute(COHORT_SCAN))


def _scan_key(cohort: Cohort, entry: Entry) -> list[str]:
    return [str(cohort.folder), str(entry.scan), str(entry.series)]


def _state(vessel: Vessel) -> list[object]:
    return [vessel.revision, list(vessel.markers), vessel.is_current]


def _link(vessel: Vessel, cohort: Cohort, entry: Entry) -> None:
    vessel.set("case", [str(cohort.folder), entry.key])
    vessel.set("saved", _state(vessel))


def _check_in_place(volume: Node) -> None:
    """Slicer reverses the slices of a left-handed volume when it reloads a scene, which moves nothing."""
    matrix, then = geometry.world_matrix(volume), np.array(_stored(volume)[1])
    if matrix is not None:
        now = Scan(voxels_of(volume), matrix).corners()
        if np.abs(now - then).max() < 0.01 or np.abs(now[np.arange(8) ^ 1] - then).max() < 0.01:
            return
    raise InputError("The scan has been moved, but a cohort's results lie where its file says. Remove its transform.")
