"""A traced vessel in the scene."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesvessel.errors import InputError
from bayesvessel.io.result import result_from_bytes
from bayesvessel.measures.grading import grade_stenosis
from bayesvessel.model import polyline
from bayesvessel.model.lumen import Lumen
from bayesvessel.model.stenosis import Stenosis
from bayesvessel.model.track import Track

from ..worker.tasks import Findings
from . import vessel_parts
from .curve import CurveEdits, keep_radii_in_step, set_up_curve, write_curve
from .geometry import control_points, set_control_points
from .record import SAME_PLACE_MM, Record
from .scene import Colour, Node

# Okabe and Ito's palette, without the yellow and vermilion that mark the position and doubtful stretches
COLOURS = ((0.34, 0.71, 0.91), (0.0, 0.62, 0.45), (0.8, 0.47, 0.65), (0.9, 0.62, 0.0), (0.0, 0.45, 0.7))
MARKER_STAYS_WITHIN_MM = 2.0
Markers = tuple[float | None, float | None]


class Snapshot(NamedTuple):
    track: Track
    lumen: Lumen
    markers: Markers


def _read(archive: bytes) -> tuple[Track, Lumen]:
    result = result_from_bytes(archive, "A vessel in this scene")
    if result.lumen is None:
        raise InputError("A vessel in this scene has lost its lumen.")
    return result.track, result.lumen


class Vessel(Record):
    """`curve` is its markups curve. `track` and `stenosis` are None from an edit until it has been measured."""

    KIND = "vessel"
    MAIN_PART = "curve"
    OTHER_PARTS = vessel_parts.ROLES

    def __init__(self, state: Node, changed: Callable[[], object]) -> None:
        super().__init__(state)
        self.earlier: list[Snapshot] = []
        self.later: list[Snapshot] = []
        self._changed = changed
        self._writing = False
        self._grade: tuple[object, Stenosis] | None = None
        self._edited: tuple[object, bool] = (None, False)
        self.edits = CurveEdits(self.curve, self.notice_changes)

    @classmethod
    def create(cls, volume: Node, name: str, changed: Callable[[], object]) -> Vessel:
        count = len(cls.states_in(volume.GetScene()))
        vessel = cls(cls.new_state(volume, "vtkMRMLMarkupsCurveNode", name), changed)
        set_up_curve(vessel.curve)
        vessel.colour = COLOURS[count % len(COLOURS)]
        return vessel

    @property
    def curve(self) -> Node:
        return self.part("curve")

    @property
    def label_map(self) -> Node:
        """The tube probability in bands, with a colour table."""
        return self.part(vessel_parts.TUBE)

    @property
    def segmentation(self) -> Node:
        return self.part(vessel_parts.SEGMENTS)

    @property
    def surface(self) -> Node:
        return self.part(vessel_parts.SURFACE)

    @property
    def colour(self) -> Colour:
        return self.curve.GetDisplayNode().GetSelectedColor()

    @colour.setter
    def colour(self, colour: Colour) -> None:
        self.curve.GetDisplayNode().SetSelectedColor(*colour)
        if self.surface is not None:
            self.surface.GetDisplayNode().SetColor(*colour)

    @property
    def measured(self) -> Snapshot:
        """As it was last measured, whatever has happened since."""
        track, lumen = self.load(_read)
        narrowest, reference = self.get("markers", (None, None))
        return Snapshot(track, lumen, (narrowest, reference))

    @property
    def is_edited(self) -> bool:
        if self._edited[0] != (key := (self.revision, self.edits.count)):
            points, measured = control_points(self.curve), self.measured.track.points
            tolerance = SAME_PLACE_MM if self.curve.GetParentTransformNode() else 1e-4
            self._edited = key, points.shape != measured.shape or bool(np.abs(points - measured).max() > tolerance)
        return self._edited[1]

    @property
    def is_current(self) -> bool:
        return self.exists and not (self.get("cleared") or self.is_edited or self.scan_change()[0])

    @property
    def track(self) -> Track | None:
        return self.measured.track if self.is_current else None

    @property
    def stenosis(self) -> Stenosis | None:
        if not self.is_current:
            return None
        _, lumen, markers = self.measured
        if self._grade is None or self._grade[0] != (self.revision, markers):
            self._grade = (self.revision, markers), grade_stenosis(lumen, *markers)
        return self._grade[1]

    def move_markers(self, narrowest_mm: float | None = None, reference_mm: float | None = None) -> None:
        """Grade again with either marker at another distance along the vessel."""
        if (stenosis := self.stenosis) is None:
            raise InputError(f"{self.name} has changed and has not been measured again yet.")
        moved = stenosis.moved(narrowest_mm, reference_mm)
        self.set("markers", [None if marker is None else float(marker) for marker in moved.markers])
        self._grade = (self.revision, self.measured.markers), moved
        self._changed()

    def reset_markers(self) -> None:
        self.set("markers", [None, None])
        self._changed()

    def markers_on(self, track: Track) -> Markers:
        """The user's markers at the same anatomy on a corrected track; automatic where it no longer passes."""
        earlier, _, markers = self.measured
        if self.scan_change()[1] is not None and len(earlier.points) == len(track.points):
            return markers

        def carried(marker: float | None) -> float | None:
            if marker is None:
                return None
            point = polyline.interpolate(np.array(marker), earlier.arc_length, earlier.points)
            index = polyline.nearest_index(track.points, point)
            near = np.linalg.norm(track.points[index] - point) <= MARKER_STAYS_WITHIN_MM
            return float(track.arc_length[index]) if near else None

        return carried(markers[0]), carried(markers[1])

    def show(self, findings: Findings, markers: Markers = (None, None)) -> None:
        """Put a measured track and all that derives from it into the scene."""
        self._writing = True
        try:
            self.store(findings.archive, (findings.track, findings.lumen), findings.track.points)
            self.set("markers", markers)
            self.set("followed", None)
            write_curve(self.curve, findings.track)
            vessel_parts.show(self, findings, self.colour)
            self.set("cleared", False)
        finally:
            self._writing = False
        self._changed()

    def notice_changes(self) -> None:
        """Follow a scan that has moved, and empty whatever an edit has made stale."""
        if self._writing or not self.exists or not self.revision or self.scene.IsBatchProcessing():
            return
        self._writing = True
        try:
            scan_changed, points = self.scan_change()
            if points is not None and self.curve.GetParentTransformNode() is None:
                self.earlier, self.later = [], []  # they lie where the scan was
                if not np.array_equal(points, self.get("followed")):
                    set_control_points(self.curve, points)
                    self.set("followed", points.tolist())
            elif self.get("followed") and not scan_changed:
                self.set("followed", None)  # the scan went back before the vessel was measured where it had gone
                set_control_points(self.curve, self.measured.track.points)
            keep_radii_in_step(self.curve, self.measured.track)
            stale = not self.get("cleared") and (scan_changed or self.is_edited)
            if stale:
                self.set("cleared", True)
                vessel_parts.clear(self)
        finally:
            self._writing = False
        if stale:
            self._changed()
