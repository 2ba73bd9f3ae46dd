"""Tracing vessels and correcting them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesvessel.errors import InputError
from bayesvessel.model import polyline
from bayesvessel.model.arrays import as_point
from bayesvessel.model.lumen import Lumen
from bayesvessel.model.track import POINT_SPACING_MM, Track
from bayesvessel.tracking.settings import TrackSettings

from .engine import Engine
from .jobs import operation
from .nodes import geometry, vessel_parts
from .nodes.curve import curve_points
from .nodes.record import Outdated, check_unchanged, scan_version
from .nodes.scene import Node, Scene, is_in
from .nodes.vessel import Markers, Snapshot, Vessel
from .worker import packages, tasks
from .worker.client import Steps
from .worker.shared_scan import SharedScan

MOST_UNDO_STEPS = 50


class Tracing(Engine):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._vessels: dict[Node, Vessel] = {}
        self._unreadable: dict[Node, str] = {}
        self._tried: dict[Vessel, object] = {}  # an edit that failed to measure is not tried again by itself

    @property
    def vessels(self) -> list[Vessel]:
        """Every vessel in the scene, whichever logic traced it, and also after the scene was reloaded."""
        states = Vessel.states_in(self.scene)
        for state in states:
            if state not in self._vessels and state not in self._unreadable and state.GetNodeReference("curve"):
                try:
                    vessel = Vessel(state, self._on_vessel_changed)
                    vessel.measured  # noqa: B018 (reads the stored result)
                    self._vessels[state] = vessel
                except InputError as error:
                    self._unreadable[state] = str(error)
        return [self._vessels[state] for state in states if state in self._vessels and self._vessels[state].exists]

    @property
    def unreadable(self) -> list[str]:
        """Why some vessels of the scene are not among `vessels`. Their nodes are left as they are."""
        return [reason for state, reason in self._unreadable.items() if is_in(self.scene, state)]

    def vessel_of(self, curve: Node) -> Vessel | None:
        return next((vessel for vessel in self.vessels if vessel.curve is curve), None)

    @operation("Tracing")
    def track(
        self,
        volume: Node,
        seed: ArrayLike,
        direction: ArrayLike | None = None,
        via: ArrayLike = (),
        end: ArrayLike | None = None,
        settings: TrackSettings | str | None = None,
        name: str | None = None,
    ) -> Steps[Vessel]:
        """Trace the vessel at a world RAS point, as `bayesvessel.track` does, and add it to the scene."""
        options = {"direction": direction, "via": via, "end": end, "settings": settings}
        seed = as_point(seed, "The seed")
        packages.require(packages.FOR_KERNELS)
        return (yield from self._add(volume, lambda shared: self.worker.call(tasks.trace, shared, seed, options), name))

    @operation("Measuring")
    def measure_curve(self, curve: Node, volume: Node, name: str | None = None) -> Steps[Vessel]:
        """Make a vessel along any markups curve, which itself stays as it is."""
        points = curve_points(curve)
        if len(points) < 2 or polyline.arc_length(points)[-1] == 0:
            raise InputError("The curve needs at least two different points.")
        packages.require(packages.FOR_KERNELS)
        fit = self._correction("fit_curve", polyline.resample(points, POINT_SPACING_MM))
        return (yield from self._add(volume, fit, name or f"{curve.GetName()} measured"))

    @operation("Rerouting")
    def add_via(self, vessel: Vessel, point: ArrayLike) -> Steps[None]:
        """Reroute the vessel through a world point."""
        track = yield from self.current_track(vessel)
        yield from self._change(vessel, self._correction("add_via", track, as_point(point, "The via point")))

    @operation("Extending")
    def extend(self, vessel: Vessel, end: int, to: ArrayLike | None = None) -> Steps[None]:
        """Go on from the first (0) or last (-1) point: to a world point, or as far as the vessel leads."""
        track = yield from self.current_track(vessel)
        target = None if to is None else as_point(to, "The end point")
        yield from self._change(vessel, self._correction("extend", track, end, target))

    @operation("Moving the end")
    def end_at(self, vessel: Vessel, point: ArrayLike) -> Steps[None]:
        """Make a world point the vessel's end: by trimming if the vessel passes it, or else by extending to it."""
        track, point = (yield from self.current_track(vessel)), as_point(point, "The end point")
        index = polyline.nearest_index(track.points, point)
        passes = np.linalg.norm(track.points[index] - point) <= track.radii[index] + POINT_SPACING_MM
        if not (passes and 0 < index < len(track.points) - 1):
            nearer = -int(np.argmin(np.linalg.norm(track.points[[0, -1]] - point, axis=1)))
            yield from self.extend.steps(vessel, nearer, point)
            return
        kept = len(track.points) // 2 if track.seed is None else polyline.nearest_index(track.points, track.seed)
        at = float(track.arc_length[index])
        yield from self.trim.steps(vessel, *((0, at) if index > kept else (at, np.inf)))

    @operation("Trimming")
    def trim(self, vessel: Vessel, start_mm: float = 0.0, stop_mm: float = np.inf) -> Steps[None]:
        """Keep the stretch between two distances along the vessel."""
        track = yield from self.current_track(vessel)
        if (shorter := track.trimmed(start_mm, stop_mm)) is not track:
            yield from self._change(vessel, given(shorter))

    @operation("Switching branch")
    def switch_branch(self, vessel: Vessel, index: int = 0) -> Steps[None]:
        """Take one of `vessel.track.alternatives`."""
        track = yield from self.current_track(vessel)
        yield from self._change(vessel, given(track.switch_branch(index)))

    @operation("Measuring")
    def measure(self, vessel: Vessel) -> Steps[None]:
        """Measure a vessel whose curve or scan has changed. `poll` and `wait` do this by themselves."""
        while True:
            vessel.notice_changes()
            if vessel.is_current:
                return
            with contextlib.suppress(Outdated):  # edited again meanwhile
                yield from self._measure_again(vessel)

    @operation("Undoing")
    def undo(self, vessel: Vessel) -> Steps[None]:
        vessel.notice_changes()
        if vessel.scan_change()[0]:
            raise InputError("The scan has changed, so earlier versions of this vessel no longer fit it.")
        if not vessel.is_current:
            yield from self._restore(vessel, vessel.measured)
        else:
            yield from self._step_through(vessel, vessel.earlier, vessel.later, "undo")

    @operation("Redoing")
    def redo(self, vessel: Vessel) -> Steps[None]:
        yield from self.current_track(vessel)
        yield from self._step_through(vessel, vessel.later, vessel.earlier, "redo")

    @operation("Making the probability map")
    def probability_map(self, vessel: Vessel) -> Steps[Node]:
        """The tube probability as a scalar volume, which from then on follows corrections too."""
        track = yield from self.current_track(vessel)
        before = _version(vessel)
        probability = yield from self.worker.call(
            tasks.probability_of, (yield from self.scans.share(vessel.volume)), track
        )
        check_unchanged(before, _version(vessel))
        return vessel_parts.show_probability(vessel, probability)

    def current_track(self, vessel: Vessel) -> Steps[Track]:
        yield from self.measure.steps(vessel)
        return vessel.measured.track

    def catch_up(self) -> None:
        super().catch_up()
        known = len(self._vessels) + len(self._unreadable)
        for vessel in self.vessels:
            vessel.notice_changes()
            waiting = not (vessel.is_current or vessel.edits.dragging or vessel.volume is None)
            if waiting and self._tried.get(vessel) != (version := _version(vessel)):
                self._tried[vessel] = version
                self.measure.start(vessel)
        gone = [state for state, vessel in self._vessels.items() if not vessel.exists]
        for state in gone:
            vessel = self._vessels.pop(state)
            self._tried.pop(vessel, None)
            vessel.edits.close()
            vessel.remove()
        if gone or known != len(self._vessels) + len(self._unreadable):
            self.changed.emit()

    def close(self) -> None:
        while self._vessels:
            self._vessels.popitem()[1].edits.close()
        super().close()

    def _correction(self, name: str, *arguments: Any) -> Callable[[SharedScan], Steps[Track]]:
        return lambda shared: self.worker.call(tasks.correct, shared, name, *arguments)

    def _add(self, volume: Node, find: Callable[[SharedScan], Steps[Track]], name: str | None) -> Steps[Vessel]:
        shared = yield from self.scans.share(volume)
        before = scan_version(volume)
        findings = yield from self.worker.call(tasks.examine, shared, (yield from find(shared)), None, False)
        check_unchanged(before, scan_version(volume))
        return self.add_vessel(volume, findings, name)

    def add_vessel(
        self, volume: Node, findings: tasks.Findings, name: str | None, markers: Markers = (None, None)
    ) -> Vessel:
        taken = {vessel.name for vessel in self.vessels}
        name = name or next(name for number in itertools.count(1) if (name := f"Vessel {number}") not in taken)
        vessel = Vessel.create(volume, name, self._on_vessel_changed)
        self._vessels[vessel.state] = vessel
        vessel.show(findings, markers)
        self.review.show_vessel(vessel)
        return vessel

    def _examined(
        self, vessel: Vessel, find: Callable[[SharedScan], Steps[Track]], lumen: Lumen | None = None
    ) -> Steps[tasks.Findings]:
        before, with_probability = _version(vessel), vessel.part(vessel_parts.PROBABILITY) is not None
        shared = yield from self.scans.share(vessel.volume)
        findings = yield from self.worker.call(
            tasks.examine, shared, (yield from find(shared)), lumen, with_probability
        )
        while vessel.edits.dragging:
            yield
        check_unchanged(before, _version(vessel))
        self._tried.pop(vessel, None)
        return findings

    def _change(self, vessel: Vessel, find: Callable[[SharedScan], Steps[Track]]) -> Steps[None]:
        packages.require(packages.FOR_KERNELS)
        findings = yield from self._examined(vessel, find)
        vessel.earlier, vessel.later = [*vessel.earlier, vessel.measured][-MOST_UNDO_STEPS:], []
        vessel.show(findings, vessel.markers_on(findings.track))

    def _measure_again(self, vessel: Vessel) -> Steps[None]:
        points, earlier = geometry.control_points(vessel.curve), vessel.measured
        if vessel.scan_change()[0]:
            yield from self._change(vessel, lambda shared: self.worker.call(tasks.refit, shared, points, earlier.track))
            vessel.earlier, vessel.later = [], []  # they were measured on the scan as it was
        elif vessel.is_edited:
            yield from self._change(vessel, self._correction("fit_curve", points, earlier.track))
        else:
            yield from self._restore(vessel, earlier)

    def _restore(self, vessel: Vessel, snapshot: Snapshot) -> Steps[None]:
        vessel.show((yield from self._examined(vessel, given(snapshot.track), snapshot.lumen)), snapshot.markers)

    def _step_through(self, vessel: Vessel, source: list[Snapshot], target: list[Snapshot], verb: str) -> Steps[None]:
        if not source:
            raise InputError(f"There is nothing to {verb} for {vessel.name}.")
        findings = yield from self._examined(vessel, given(source[-1].track), source[-1].lumen)
        target.append(vessel.measured)
        vessel.show(findings, source.pop().markers)

    def _on_vessel_changed(self) -> None:
        self.review.refresh()
        self.changed.emit()


def given(track: Track) -> Callable[[SharedScan], Steps[Track]]:
    def steps(shared: SharedScan) -> Steps[Track]:
        yield from ()
        return track

    return steps


def _version(vessel: Vessel) -> object:
    if vessel.volume is None:
        raise InputError(f"The scan of {vessel.name} is no longer in the scene.")
    return vessel.revision, geometry.control_points(vessel.curve).tobytes(), scan_version(vessel.volume)
