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
from .nodes.listed import Listed
from .nodes.scene import MODULE_NAME, Node, nodes_of_class, remove_node
from .nodes.vessel import Vessel
from .nodes.volumes import add_scan, set_window, voxels_of
from .worker import packages, tasks
from .worker.client import Steps

COHORT_SCAN = f"{MODULE_NAME}.CohortScan"


class Case(NamedTuple):
    """A failed row has neither a vessel nor a forest. Of all arteries, `vessel` is the worst, if that one fills."""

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
        if entry.is_whole and (listed := self.findings.listed(self._volume_of_case(cohort, entry))):
            self.findings.open(listed[0])
            return Case(listed[0].volume, self.review.vessel)
        if (vessel := self.vessel_of_case(cohort, entry)) is not None:
            self.review.show_vessel(vessel)
            return Case(vessel.volume, vessel)
        arteries = cohort.arteries(entry)
        result = cohort.result(entry) if cohort.kind == "track" and not entry.is_whole else None
        forest = cohort.forest(entry) if cohort.kind == "forest" else None
        volume = earlier_volume = self._volume_of_case(cohort, entry)
        if volume is None:
            folder = None if scans_folder is None else Path(scans_folder).absolute()
            scan = yield from self.worker.call(tasks.read_case_scan, cohort, entry, folder)
            volume = add_scan(self.scene, scan, "Cohort scan")
            volume.SetAttribute(COHORT_SCAN, json.dumps([_scan_key(cohort, entry), scan.corners().tolist()]))
            tracks = [result.track] if result else [artery.track for artery in (arteries or {}).values()]
            if lines := [track.points for track in tracks if track is not None]:
                set_window(volume, *display_window(scan, np.concatenate(lines)))
        try:
            _check_in_place(volume)
            if arteries:
                shared = yield from self.scans.share(volume)
                found = yield from self.worker.call(tasks.draw_all, shared, arteries)
                _check_in_place(volume)
                for record in self.findings.add_all(volume, found, arteries.rejected):
                    _link(record, cohort, entry)
                return Case(volume, self.review.vessel)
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
    def save_correction(self, vessel: Listed, cohort: Cohort | None = None, entry: Entry | None = None) -> Steps[Path]:
        """Save a vessel to the row that it was opened from or, if it was traced by hand, to the given row.

        A row without a seed takes all arteries of its scan, as they are listed.
        """
        if cohort is None or entry is None:
            if (link := vessel.get("case")) is None:
                raise InputError(f"{vessel.name} was not opened from a cohort. Open the case that it belongs to.")
            cohort = open_cohort(link[0])
            entry = cohort.entry(link[1])
        artery = yield from self.tracing.current(vessel)
        if vessel.volume is None or vessel.volume is not self._volume_of_case(cohort, entry):
            raise InputError(f"{vessel.name} was traced on another scan than this case's.")
        arteries = (yield from self.findings.arteries_of.steps(vessel.volume)) if entry.is_whole else None
        _check_in_place(vessel.volume)
        scan = Scan(voxels_of(vessel.volume), geometry.own_matrix(vessel.volume))
        if arteries is not None:
            path, saved = cohort.save_arteries(entry, scan, arteries), self.findings.listed(vessel.volume)
        elif vessel.rejected:
            raise InputError(f"{vessel.name} is rejected. Restore it, or trace the right vessel and save that.")
        else:
            grade, saved = artery.stenosis, [vessel]
            path = cohort.save_correction(entry, scan, artery.centerline, grade.markers, grade)
            if (replaced := self.vessel_of_case(cohort, entry)) is not None:
                replaced.set("case", None)
        for record in saved:
            _link(record, cohort, entry)
        self.changed.emit()
        return path

    def vessel_of_case(self, cohort: Cohort, entry: Entry) -> Vessel | None:
        link = [str(cohort.folder), entry.key]
        return next((vessel for vessel in self.tracing.vessels if vessel.get("case") == link and vessel.volume), None)

    def other_scans(self, cohort: Cohort, entry: Entry) -> list[Node]:
        """The scans that were opened for other cases. A review of many cases cannot keep them all in memory."""
        return [volume for volume in self._cohort_scans() if _stored(volume)[0] != _scan_key(cohort, entry)]

    def unsaved_on(self, volume: Node) -> list[Listed]:
        return [record for record in self.findings.listed(volume) if record.get("saved") != record.signature]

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
    """A row of all arteries has its scan to itself, so that no other row's vessel gets into its list."""
    return [str(cohort.folder), str(entry.scan), str(entry.series), *[entry.key] * entry.is_whole]


def _link(vessel: Listed, cohort: Cohort, entry: Entry) -> None:
    vessel.set("case", [str(cohort.folder), entry.key])
    vessel.set("saved", vessel.signature)


def _check_in_place(volume: Node) -> None:
    """Slicer reverses the slices of a left-handed volume when it reloads a scene, which moves nothing."""
    matrix, then = geometry.world_matrix(volume), np.array(_stored(volume)[1])
    if matrix is not None:
        now = Scan(voxels_of(volume), matrix).corners()
        if np.abs(now - then).max() < 0.01 or np.abs(now[np.arange(8) ^ 1] - then).max() < 0.01:
            return
    raise InputError("The scan has been moved, but a cohort's results lie where its file says. Remove its transform.")
