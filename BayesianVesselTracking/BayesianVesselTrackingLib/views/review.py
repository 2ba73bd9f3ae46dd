"""One curve under review: its CPR, and all the views that follow one position along it."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk

from bayesvessel import Frames, InputError
from bayesvessel.embedding import Array, polyline

from ..nodes import geometry
from ..nodes.curve import EDIT_EVENTS, curve_points
from ..nodes.listed import Listed, Unfilled
from ..nodes.scene import MrmlScene, Node, Observers, Signal, is_in
from ..nodes.vessel import Vessel
from ..nodes.visibility import hide
from ..nodes.volumes import Scans, voxels_of
from . import layout
from .cpr import CprSettings, CprView
from .overlays import MARKER_COLOURS, POSITION_COLOUR
from .plot import DiameterPlot
from .scan_views import ScanViews
from .sections import CALIPER, CONTOUR, SectionView

DRAFT_COARSENESS = 2
REST_S = 0.15


class Review:
    """Views that the scene does not have are skipped, so without the application this keeps just the CPR volume."""

    def __init__(self, scene: MrmlScene, scans: Scans) -> None:
        self._scene, self._scans = scene, scans
        self.layout = layout.ReviewLayout(scene)
        self.cpr = CprView(scene, self._on_marker_dragged)
        self.plot = DiameterPlot(scene)
        self.caliper_moved, self.contour_redrawn = Signal(), Signal()  # with the vessel, the position and the points
        self._section = SectionView(scene, layout.SECTION, POSITION_COLOUR, CONTOUR, self._on_contour_dragged)
        self._graded = [
            SectionView(scene, tag, colour, CALIPER, self._on_caliper_dragged)
            for tag, colour in zip((layout.NARROWEST, layout.REFERENCE), MARKER_COLOURS.values(), strict=True)
        ]
        self.scan_views = ScanViews(scene)
        self.scan_views.scan_changed.connect(self._on_scan_changed)
        self._observers = Observers()
        self._dragging = self._copying_window = False
        self._windowed: Node = None  # the CPR whose window is tied to the scan's
        self._drawn = np.empty((0, 3))
        self._drafted_at = np.inf
        self.changed = Signal()
        self.settings = CprSettings()
        self.curve: Node = None
        self.volume: Node = None
        self.vessel: Vessel | None = None
        self._unfilled: Unfilled | None = None
        self.frames: Frames | None = None
        self.position = 0.0  # mm along the curve
        self.problem = ""  # why there is no CPR of the curve

    @property
    def point(self) -> Array | None:
        """The world point that all views show."""
        return None if self.frames is None else self.frames.centres_at(self.position)

    @property
    def subject(self) -> Listed | None:
        """The entry of the list that is under review."""
        record = self._unfilled or self.vessel
        return record if record is not None and record.exists else None

    def show_vessel(self, vessel: Vessel, position_mm: float | None = None) -> None:
        self.show(vessel.curve, vessel.volume, vessel, position_mm)

    def show_unfilled(self, record: Unfilled, feeder: Vessel | None) -> None:
        """The feeder's CPR, at its end, without its grade."""
        with self.changed.once_after():
            if feeder is None:
                self.close()
                self.scan_views.show(record.volume)
                self._unfilled = record
            else:
                self.show(feeder.curve, record.volume, record, feeder.measured.centerline.length)

    def put_aside(self, record: Listed | None, aside: bool = True) -> None:
        """Of a whole tree, only the artery under review shows its curve. The others show their surfaces."""
        if isinstance(record, Vessel) and record.exists and record.found_as:
            hide(record.curve, "not-under-review", aside)

    def show(self, curve: Node, volume: Node, record: Listed | None = None, position_mm: float | None = None) -> None:
        """Review any markups curve on any volume. The CPR follows later changes to either."""
        if not (is_in(self._scene, curve) and curve.IsA("vtkMRMLMarkupsCurveNode")):
            raise InputError("A CPR needs a markups curve.")
        if record is None:
            voxels_of(volume)
        with self.changed.once_after():
            self._let_go()
            self.curve, self.volume = curve, volume
            self.vessel = record if isinstance(record, Vessel) else None
            self._unfilled = record if isinstance(record, Unfilled) else None
            self.put_aside(record, False)
            if volume is not None:
                self.scan_views.show(volume)
            self._observe(curve, volume)
            if self._draw_curve():
                if position_mm is None:
                    position_mm = self._position_of(self._start_point())
                self.position = position_mm
                self.fit_views()

    def _observe(self, curve: Node, volume: Node) -> None:
        self._observers.add(curve, EDIT_EVENTS, self._on_curve_event)
        if self.vessel is None:  # its curve type may change too
            self._observers.add(curve, [vtk.vtkCommand.ModifiedEvent], self._on_curve_event)
        self._observers.add(curve, [curve.PointStartInteractionEvent], lambda: self._set_dragging(True))
        self._observers.add(curve, [curve.PointEndInteractionEvent], lambda: self._set_dragging(False))
        if volume is not None:
            events = [volume.TransformModifiedEvent, volume.ImageDataModifiedEvent]
            self._observers.add(volume, events, self.redraw)
            self._observers.add(
                volume, [volume.DisplayModifiedEvent], lambda: self._copy_window(volume, self.cpr.volume)
            )

    def close(self) -> None:
        self._forget()
        self.changed.emit()

    def poll(self) -> None:
        lost = [node for node in (self.curve, self.volume) if node is not None and not is_in(self._scene, node)]
        if lost or (self._unfilled is not None and self.subject is None):
            self.close()
        self.scan_views.poll()
        if self.frames is not None and time.monotonic() > self._drafted_at + REST_S:
            self._draw_cpr()
        self.layout.empty_hidden_views()
        self.cpr.held.poll()
        for view in (self._section, *self._graded):
            view.held.poll()

    def enter_layout(self) -> None:
        if not self.layout.active:
            self.layout.enter()
            self.redraw()
            self.fit_views()

    def set(self, *, draft: bool = False, **settings: Any) -> None:
        """Change the CPR's `kind`, `angle`, `width` or `slab`.

        With `draft`, a slab is drawn coarsely, which keeps up with a slider. `poll` draws it in full after a rest.
        """
        earlier, self.settings = self.settings, CprSettings.from_dict(self.settings.to_dict() | settings)
        same_extent = replace(earlier, angle=self.settings.angle, slab=self.settings.slab) == self.settings
        if self.frames is not None and self._draw_cpr(draft and self.settings.slab > 0):
            if not (same_extent and self.settings.kind == "straightened"):  # there, turning moves no mark
                self._mark_cpr()
            self.cpr.mark_position(self.position)
            if not same_extent:
                self.cpr.fit()
        self.changed.emit()

    def move_to(self, position_mm: float) -> None:
        if self.frames is None or not np.isfinite(position_mm):
            return
        self.position = float(np.clip(position_mm, 0, self.frames.length))
        self.cpr.mark_position(self.position)
        self.plot.mark_position(self.position)
        if not self._dragging:  # the user drags in one of these views, which must then hold still
            self._follow_position(self.frames)
        self.changed.emit()

    def move_up(self, distance_mm: float) -> None:
        """Toward the top of the CPR."""
        if self.frames is not None:
            self.move_to(self.position + (distance_mm if self.frames.runs_upward else -distance_mm))

    def move_to_point(self, point: Array) -> None:
        """Go to the curve's nearest point to a point of the world."""
        if self.frames is not None:
            self.move_to(self._position_of(point))

    def move_to_cpr_pixel(self, x: int, y: int) -> None:
        """Go to the level of a pixel of the CPR view, counted from its lower left."""
        if self.frames is not None:
            to_ras = layout.slice_node(self._scene, layout.CPR).GetXYToRAS()
            self.move_to(self.cpr.position_of(np.array(to_ras.MultiplyPoint((x, y, 0, 1))[:3])))

    def redraw(self) -> None:
        if not is_in(self._scene, self.curve) or self._scene.IsBatchProcessing():
            return
        earlier_point, earlier_length = self.point, self.frames.length if self.frames else 0.0
        if self._draw_curve() and self.frames is not None:
            self._mark_cpr()
            self._show_grade()
            if abs(self.frames.length - earlier_length) > 0.1 * earlier_length:
                self.cpr.fit()
            self.move_to_point(self.frames.stations.centre[0] if earlier_point is None else earlier_point)
        self.changed.emit()

    def refresh(self) -> None:
        """Catch up with the vessel's measures; the CPR's image has not changed."""
        if self.frames is not None and is_in(self._scene, self.curve):
            self._mark_cpr()
            self._show_grade()
            self.move_to(self.position)

    def fit_views(self) -> None:
        if self.frames is None:
            return
        self.cpr.fit()
        track = self.vessel.track if self.vessel else None
        for section in (self._section, *self._graded):
            section.fit(2 * track.radii.max() if track else 0.0)
        self.refresh()
        self.scan_views.show(self.volume, self.vessel and self.vessel.label_map)
        if not (self.subject and self.subject.found_as):  # a tree stays in view as a whole
            self.scan_views.look_at(self.frames.stations.centre)

    def _position_of(self, point: Array) -> float:
        assert self.frames is not None
        return float(self.frames.positions[polyline.nearest_index(self.frames.stations.centre, point)])

    def _draw_curve(self) -> bool:
        self._drawn = curve_points(self.curve)
        try:
            self.frames = Frames(self._drawn)
        except InputError as error:
            self._give_up(str(error))
        return self.frames is not None and self._draw_cpr()

    def _start_point(self) -> Array:
        assert self.frames is not None
        track = self.vessel.track if self.vessel else None
        return track.seed if track and track.seed is not None else self.frames.centres_at(self.frames.length / 2)

    def _draw_cpr(self, draft: bool = False) -> bool:
        assert self.frames is not None
        try:
            source = self._scans.source(self.volume if is_in(self._scene, self.volume) else None)
            matrix = geometry.world_matrix(self.volume)
            axes = (geometry.own_matrix(self.volume) if matrix is None else matrix)[:3, :3].T
            image, settings = self.volume.GetImageData(), self.settings
            if image.GetDimensions()[2] == 1:
                settings = settings.in_plane(self.frames, np.cross(axes[1], axes[0]))
            voxel_mm = np.linalg.norm(axes, axis=1).min() * (DRAFT_COARSENESS if draft else 1)
            self.cpr.draw(source, self.frames, settings, voxel_mm, image.GetScalarRange()[0])
        except InputError as error:
            self._give_up(str(error))
            return False
        self.problem, self._drafted_at = "", time.monotonic() if draft else np.inf
        if (cpr := self.cpr.volume) is not self._windowed:
            self._windowed = cpr
            self._copy_window(self.volume, cpr)
            self._observers.add(cpr, [cpr.DisplayModifiedEvent], lambda: self._copy_window(cpr, self.volume))
        return True

    def _mark_cpr(self) -> None:
        stenosis = self.vessel.stenosis if self.vessel else None
        self.cpr.mark_track(self.vessel.track if self.vessel else None, stenosis.not_assessable if stenosis else ())
        self.cpr.mark_stenosis(stenosis)

    def _show_grade(self) -> None:
        assert self.frames is not None
        stenosis = self.vessel.stenosis if self.vessel else None
        if stenosis is None or self.vessel is None:
            self.plot.clear()
        else:
            self.plot.show(stenosis, self.vessel.measured.centerline.doubtful_stretches())
        sections = (stenosis.narrowest, stenosis.reference) if stenosis else (None, None)
        for view, section in zip(self._graded, sections, strict=True):
            if section is not None:
                view.show(self.volume, self.frames, section.position, section)
            elif self._dragging:
                view.clear_marks()
            else:
                view.clear()

    def _follow_position(self, frames: Frames) -> None:
        stenosis = self.vessel.stenosis if self.vessel else None
        self._section.show(
            self.volume, frames, self.position, stenosis.lumen.section(self.position) if stenosis else None
        )
        self.scan_views.mark(frames.centres_at(self.position))

    def _copy_window(self, source: Node, target: Node) -> None:
        displays: list[Node] = [
            node.GetDisplayNode() if is_in(self._scene, node) else None for node in (source, target)
        ]
        if self._copying_window or None in displays:
            return
        window, earlier = ((display.GetWindow(), display.GetLevel()) for display in displays)
        if window != earlier:
            self._copying_window = True
            with slicer.util.NodeModify(displays[1]) as display:
                display.SetAutoWindowLevel(False)
                display.SetWindowLevel(*window)
            self._copying_window = False

    def _on_scan_changed(self) -> None:
        if self.scan_views.volume is not (self._unfilled.volume if self._unfilled else self.volume):
            self.close()

    def _on_curve_event(self) -> None:
        if is_in(self._scene, self.curve) and not np.array_equal(curve_points(self.curve), self._drawn):
            self.redraw()

    def _set_dragging(self, dragging: bool) -> None:
        self._dragging = dragging
        if not dragging and not (self.vessel and self.vessel.is_current):
            self.refresh()

    def _on_marker_dragged(self, name: str, position: float) -> None:
        if self.vessel is not None and self.vessel.is_current:
            self.vessel.move_markers(*((position, None) if name == "Stenosis" else (None, position)))

    def _on_caliper_dragged(self, position: float, ends: Array) -> None:
        self.caliper_moved.emit(self.vessel, position, ends)

    def _on_contour_dragged(self, position: float, points: Array) -> None:
        self.contour_redrawn.emit(self.vessel, position, points)

    def _give_up(self, problem: str) -> None:
        self.frames, self.problem = None, problem
        self.cpr.clear()
        self.plot.clear()
        self.scan_views.clear()
        for view in (self._section, *self._graded):
            view.clear()

    def _forget(self) -> None:
        self._let_go()
        self._give_up("")

    def _let_go(self) -> None:
        """The views keep their nodes, which makes the next artery much quicker to show."""
        self._observers.clear()
        self.put_aside(self.vessel)
        self.curve = self.volume = self.vessel = self.frames = self._unfilled = self._windowed = None
        self._dragging = False
