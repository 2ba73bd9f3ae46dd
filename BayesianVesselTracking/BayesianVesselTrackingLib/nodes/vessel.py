"""A traced vessel in the scene."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import slicer

from bayesvessel import Artery, InputError, Result, Stenosis, Track, edits
from bayesvessel.embedding import AUTOMATIC, MarkerPositions, result_from_bytes, result_to_bytes

from ..worker.tasks import DrawnArtery
from . import vessel_parts
from .curve import CurveEdits, keep_radii_in_step, set_up_curve, write_curve
from .geometry import control_points, set_control_points
from .listed import Listed
from .record import SAME_PLACE_MM
from .scene import Colour, Node

# Okabe and Ito's palette, without the yellow and vermilion that mark the position and doubtful stretches
COLOURS = ((0.34, 0.71, 0.91), (0.0, 0.62, 0.45), (0.8, 0.47, 0.65), (0.9, 0.62, 0.0), (0.0, 0.45, 0.7))


class Vessel(Listed):
    """`curve` is its markups curve. `artery`, `track` and `stenosis` are None from an edit until it is measured."""

    KIND = "vessel"
    MAIN_PART = "curve"
    OTHER_PARTS = vessel_parts.ROLES

    def __init__(self, state: Node, changed: Callable[[], object]) -> None:
        super().__init__(state, changed)
        self._writing = False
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
    def markers(self) -> MarkerPositions:
        narrowest, reference = self.get("markers", AUTOMATIC)
        return narrowest, reference

    @property
    def stored_version(self) -> object:
        return self.revision, self.markers  # a moved marker changes the stored grade, and nothing else

    @property
    def result(self) -> Result:
        return self.load(lambda archive: result_from_bytes(archive, "A vessel in this scene", self.markers))

    @property
    def measured(self) -> Artery:
        return replace(self.result.artery, name=self.name)

    @property
    def is_edited(self) -> bool:
        if self._edited[0] != (key := (self.revision, self.edits.count)):
            points, measured = control_points(self.curve), self.measured.centerline.points
            tolerance = SAME_PLACE_MM if self.curve.GetParentTransformNode() else 1e-4
            self._edited = key, points.shape != measured.shape or bool(np.abs(points - measured).max() > tolerance)
        return self._edited[1]

    @property
    def is_current(self) -> bool:
        return self.exists and not (self.get("cleared") or self.is_edited or self.scan_change()[0])

    @property
    def track(self) -> Track | None:
        return self.result.track if self.is_current else None

    @property
    def is_painted(self) -> bool:
        return vessel_parts.is_painted(self)

    def move_markers(self, narrowest_mm: float | None = None, reference_mm: float | None = None) -> None:
        """Grade again with either marker at another distance along the vessel."""
        if (stenosis := self.stenosis) is None:
            raise InputError(f"{self.name} has changed and has not been measured again yet.")
        self._keep_grade(stenosis.moved(narrowest_mm, reference_mm))

    def reset_markers(self) -> None:
        self._keep_grade(edits.with_markers(self.measured, AUTOMATIC).stenosis)

    def _keep_grade(self, stenosis: Stenosis) -> None:
        result = Result(self.result.track, self.name, self.result.geometry, stenosis.markers, stenosis)
        with slicer.util.NodeModify(self.state):
            self._set_markers(stenosis.markers)
            self.keep(result_to_bytes(result), result)
        self._changed()

    def _set_markers(self, markers: MarkerPositions) -> None:
        self.set("markers", [None if marker is None else float(marker) for marker in markers])

    def show(self, drawn: DrawnArtery) -> None:
        """Put a measured artery and all that derives from it into the scene."""
        track, stenosis = drawn.artery.centerline, drawn.artery.stenosis
        result = Result(track, self.name, drawn.geometry, stenosis.markers, stenosis)
        self._writing = True
        try:
            self._set_markers(stenosis.markers)
            self.store(result_to_bytes(result), result, track.points)
            self.set("followed", None)
            write_curve(self.curve, track)
            vessel_parts.show(self, drawn, self.colour)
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
                set_control_points(self.curve, self.measured.centerline.points)
            keep_radii_in_step(self.curve, self.measured.centerline)
            stale = not self.get("cleared") and (scan_changed or self.is_edited)
            if stale:
                self.set("cleared", True)
                vessel_parts.clear(self)
        finally:
            self._writing = False
        if stale:
            self._changed()
