"""A track as a markups curve that SlicerVMTK reads, and how it behaves when the user edits it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import slicer
from scipy.spatial import KDTree
from vtk.util.numpy_support import numpy_to_vtk

from bayesvessel import Track
from bayesvessel.embedding import Array, polyline

from .geometry import control_points, from_vtk_points, set_control_points
from .scene import Node, Observers

DRAG_REACH_MM = 5.0  # along the curve, on each side of a dragged point
DRAG_REACH_PER_MM = 2.5  # a long drag reaches further, so that the bend stays gentle
_MARKUPS = slicer.vtkMRMLMarkupsNode
EDIT_EVENTS = [
    _MARKUPS.PointModifiedEvent,
    _MARKUPS.PointAddedEvent,
    _MARKUPS.PointRemovedEvent,
    _MARKUPS.TransformModifiedEvent,
]


def curve_points(curve: Node) -> Array:
    """Any markups curve as Slicer draws it, in world coordinates."""
    return from_vtk_points(curve.GetCurvePointsWorld()) if curve.GetNumberOfControlPoints() else np.empty((0, 3))


def set_up_curve(curve: Node) -> None:
    """The control points are the track's own points, so the curve is the track exactly."""
    curve.SetCurveTypeToLinear()
    curve.SetNumberOfPointsPerInterpolatingSegment(1)
    display = curve.GetDisplayNode()
    display.SetGlyphScale(1.0)
    display.SetLineThickness(0.6)
    display.SetLineColorFadingStart(0.5)  # or the curve, seen end on, would pass for a caliper in cross-sections
    display.SetLineColorFadingEnd(0.6)
    display.SetPointLabelsVisibility(False)  # they would stand in the cross-sections; the CPR says why it ends
    display.SetPropertiesLabelVisibility(False)
    display.SetOccludedVisibility(True)


def write_curve(curve: Node, track: Track) -> None:
    labels = [track.stop_reasons[0].value, *[""] * (len(track.points) - 2), track.stop_reasons[1].value]
    with slicer.util.NodeModify(curve):
        set_control_points(curve, track.points)
        write_radii(curve, track.radii)
        for index, label in enumerate(labels):
            if curve.GetNthControlPointLabel(index) != label:
                curve.SetNthControlPointLabel(index, label)


def write_radii(curve: Node, radii: Array) -> None:
    values = numpy_to_vtk(np.asarray(radii, float), deep=True)
    values.SetName("Radius")
    if (measurement := curve.GetMeasurement("Radius")) is not None:
        measurement.SetControlPointValues(values)
        return
    measurement = slicer.vtkMRMLStaticMeasurement()
    measurement.SetName("Radius")
    measurement.SetUnits("mm")
    measurement.SetPrintFormat("")
    measurement.SetControlPointValues(values)
    curve.AddMeasurement(measurement)


def keep_radii_in_step(curve: Node, track: Track) -> None:
    """Slicer does not add or delete a control point's radius with the point."""
    measurement = curve.GetMeasurement("Radius")
    values = measurement and measurement.GetControlPointValues()
    if values is None or values.GetNumberOfTuples() != curve.GetNumberOfControlPoints():
        write_radii(curve, track.radii[KDTree(track.points).query(control_points(curve))[1]])


def pulled(points: Array, index: int, to: Array) -> Array:
    """The curve with one point moved, and its neighbours following less and less."""
    shift, along = to - points[index], polyline.arc_length(points)
    reach = max(DRAG_REACH_MM, DRAG_REACH_PER_MM * float(np.linalg.norm(shift)))
    distance = np.minimum(np.abs(along - along[index]) / reach, 1)
    return points + np.outer((1 + np.cos(np.pi * distance)) / 2, shift)


class CurveEdits:
    """Reports edits. The points are half a millimetre apart, so a dragged one takes its neighbours along."""

    def __init__(self, curve: Node, edited: Callable[[], object]) -> None:
        self._curve, self._edited = curve, edited
        self._drag: tuple[Array, Array] | None = None  # the points when it began, and as last seen
        self.count = 0
        self._observers = Observers()
        self._observers.add(curve, EDIT_EVENTS, self._on_edit, priority=1)  # before the views redraw
        self._observers.add(curve, [_MARKUPS.PointStartInteractionEvent], self._on_grab)
        self._observers.add(curve, [_MARKUPS.PointEndInteractionEvent], self._on_release, priority=1)

    @property
    def dragging(self) -> bool:
        return self._drag is not None

    def close(self) -> None:
        self._observers.clear()

    def _on_grab(self) -> None:
        self._drag = (control_points(self._curve),) * 2

    def _on_release(self) -> None:
        self._drag = None

    def _on_edit(self) -> None:
        self.count += 1
        if self._drag is not None:
            (start, seen), now = self._drag, control_points(self._curve)
            if len(now) != len(start):
                self._drag = now, now
            elif len(moved := np.flatnonzero(np.abs(now - seen).max(axis=1) > 1e-3)) == 1:
                self._drag = start, pulled(start, moved[0], now[moved[0]])
                set_control_points(self._curve, self._drag[1])
                self.count += 1  # VTK does not call an observer for the changes that it makes itself
        self._edited()
