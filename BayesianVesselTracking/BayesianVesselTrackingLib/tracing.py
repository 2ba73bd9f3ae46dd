"""Tracing vessels and correcting them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesvessel import Artery, InputError, TrackSettings, edits
from bayesvessel.embedding import POINT_SPACING_MM, as_point, polyline

from .engine import Engine, Part
from .jobs import Job, operation
from .nodes import geometry, vessel_parts
from .nodes.curve import curve_points
from .nodes.listed import Listed, Unfilled, Version
from .nodes.record import Outdated, check_unchanged, scan_version
from .nodes.scene import Node, Signal, is_in
from .nodes.vessel import Vessel
from .worker import packages, tasks
from .worker.client import Steps
from .worker.tasks import DrawnArtery


class Tracing(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._vessels: dict[Node, Vessel] = {}
        self._unreadable: dict[Node, str] = {}
        self._known = 0  # how many there were at the last poll
        self._tried: dict[Vessel, object] = {}  # an edit that failed to measure is not tried again by itself
        self.edits_lost = Signal()  # with those of `Lumen.edits` that no longer fit the track or the scan
        self.changed.connect(self.review.refresh)
        self.review.caliper_moved.connect(self.move_caliper.start)
        self.review.contour_redrawn.connect(self.redraw_contour.start)
        self.jobs.finished.connect(self._on_job_finished)

    @property
    def vessels(self) -> list[Vessel]:
        states = Vessel.states_in(self.scene)
        for state in states:
            if state not in self._vessels and state not in self._unreadable and state.GetNodeReference("curve"):
                try:
                    vessel = Vessel(state, self.changed.emit)
                    vessel.measured  # noqa: B018 (reads the stored result)
                    self._vessels[state] = vessel
                except InputError as error:
                    self._unreadable[state] = str(error)
        return [self._vessels[state] for state in states if state in self._vessels and self._vessels[state].exists]

    @property
    def unreadable(self) -> list[str]:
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
        return (yield from self._add(volume, name, tasks.trace, seed, options))

    @operation("Measuring")
    def measure_curve(self, curve: Node, volume: Node, name: str | None = None) -> Steps[Vessel]:
        """Make a vessel along any markups curve, which itself stays as it is."""
        points = curve_points(curve)
        if len(points) < 2 or polyline.arc_length(points)[-1] == 0:
            raise InputError("The curve needs at least two different points.")
        packages.require(packages.FOR_KERNELS)
        points, name = polyline.resample(points, POINT_SPACING_MM), name or f"{curve.GetName()} measured"
        return (yield from self._add(volume, name, tasks.measure_curve, points))

    @operation("Rerouting")
    def add_via(self, vessel: Vessel, point: ArrayLike) -> Steps[None]:
        """Reroute the vessel through a world point."""
        yield from self._correct(vessel, edits.add_via, as_point(point, "The via point"))

    @operation("Extending")
    def extend(self, vessel: Vessel, end: int, to: ArrayLike | None = None) -> Steps[None]:
        """Go on from the first (0) or last (-1) point: to a world point, or as far as the vessel leads."""
        yield from self._correct(vessel, edits.extend, end, None if to is None else as_point(to, "The end point"))

    @operation("Moving the end")
    def end_at(self, vessel: Vessel, point: ArrayLike) -> Steps[None]:
        """Make a world point the vessel's end: by trimming if the vessel passes it, or else by extending to it."""
        yield from self._correct(vessel, edits.end_at, as_point(point, "The end point"))

    @operation("Trimming")
    def trim(self, vessel: Vessel, start_mm: float = 0.0, stop_mm: float = np.inf) -> Steps[None]:
        """Keep the stretch between two distances along the vessel."""
        yield from self._correct(vessel, edits.trim, start_mm, stop_mm)

    @operation("Switching branch")
    def switch_branch(self, vessel: Vessel, index: int = 0) -> Steps[None]:
        """Take one of `vessel.track.alternatives`."""
        yield from self._correct(vessel, edits.switch_branch, index)

    @operation("Moving the caliper")
    def move_caliper(self, vessel: Vessel, position_mm: float, ends: ArrayLike) -> Steps[None]:
        """Set the least diameter of the section at a distance along the vessel, by its two ends in the world."""
        yield from self._correct(vessel, tasks.without_scan, edits.move_caliper, position_mm, ends)

    @operation("Redrawing the contour")
    def redraw_contour(self, vessel: Vessel, position_mm: float, points: ArrayLike) -> Steps[None]:
        """Set the contour of the section at a distance along the vessel, by world points in order round it."""
        yield from self._correct(vessel, tasks.without_scan, edits.redraw_contour, position_mm, points)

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
    def undo(self, vessel: Listed) -> Steps[None]:
        if isinstance(vessel, Vessel):
            vessel.notice_changes()
            if vessel.scan_change()[0]:
                raise InputError("The scan has changed, so earlier versions of this vessel no longer fit it.")
            if not vessel.is_current:
                vessel.show((yield from self._redrawn(vessel, vessel.measured)))
                return
        yield from self.current(vessel)
        yield from self._step_through(vessel, vessel.earlier, vessel.later, "undo")

    @operation("Redoing")
    def redo(self, vessel: Listed) -> Steps[None]:
        yield from self.current(vessel)
        yield from self._step_through(vessel, vessel.later, vessel.earlier, "redo")

    @operation("Making the probability map")
    def probability_map(self, vessel: Vessel) -> Steps[Node]:
        """The tube probability as a scalar volume, which from then on follows corrections too."""
        artery = yield from self.current(vessel)
        before = _version(vessel)
        shared = yield from self.scans.share(vessel.volume)
        probability = yield from self.worker.call(tasks.probability_of, shared, artery.centerline)
        check_unchanged(before, _version(vessel))
        return vessel_parts.show_probability(vessel, probability)

    def current(self, vessel: Listed) -> Steps[Artery]:
        if isinstance(vessel, Vessel):
            yield from self.measure.steps(vessel)
        elif vessel.volume is None or not vessel.is_current:
            raise InputError(f"The scan has changed since the {vessel.name} was looked for. Find the arteries again.")
        return vessel.measured

    def catch_up(self) -> None:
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
        known, self._known = self._known, len(self._vessels) + len(self._unreadable)
        if gone or known != self._known:
            self.changed.emit()

    def close(self) -> None:
        while self._vessels:
            self._vessels.popitem()[1].edits.close()

    def add_vessel(self, volume: Node, drawn: DrawnArtery, name: str | None, review: bool = True) -> Vessel:
        taken = {vessel.name for vessel in self.vessels}
        name = name or next(name for number in itertools.count(1) if (name := f"Vessel {number}") not in taken)
        vessel = Vessel.create(volume, name, self.changed.emit)
        self._vessels[vessel.state] = vessel
        vessel.show(drawn)
        if review:
            self.review.show_vessel(vessel)
        return vessel

    def _add(self, volume: Node, name: str | None, task: Callable[..., DrawnArtery], *arguments: Any) -> Steps[Vessel]:
        shared = yield from self.scans.share(volume)
        before = scan_version(volume)
        drawn = yield from self.worker.call(task, shared, *arguments)
        check_unchanged(before, scan_version(volume))
        return self.add_vessel(volume, drawn, name)

    def _correct(self, vessel: Vessel, edit: Callable[..., Artery], *arguments: Any) -> Steps[None]:
        yield from self.current(vessel)
        yield from self._change(vessel, edit, *arguments)

    def _change(self, vessel: Vessel, edit: Callable[..., Artery], *arguments: Any) -> Steps[None]:
        """Apply one of `bayesvessel.edits` to the vessel as it was last measured."""
        packages.require(packages.FOR_KERNELS)
        markers = None
        while markers != vessel.markers:  # the user can move them while the worker is busy
            markers = vessel.markers
            drawn = yield from self._from_worker(vessel, tasks.correct, edit, vessel.measured, *arguments)
        if drawn is not None:
            lost = edits.lost_edits(vessel.measured, drawn.artery)
            vessel.remember()
            vessel.show(drawn)
            if lost:
                self.edits_lost.emit(lost)

    def replace(self, record: Listed, artery: Artery, before_showing: Callable[[], object]) -> Steps[None]:
        """Show another version of an artery. `before_showing` is called once nothing can fail any more."""
        drawn = None
        if isinstance(record, Vessel) and artery.stenosis is not record.measured.stenosis:
            drawn = yield from self._redrawn(record, artery)
        with self.changed.once_after():
            before_showing()
            if isinstance(record, Unfilled):
                record.show(artery, record.origin)
            elif isinstance(record, Vessel) and drawn is not None:
                record.show(drawn)

    def _redrawn(self, vessel: Vessel, artery: Artery) -> Steps[DrawnArtery]:
        return self._from_worker(vessel, tasks.draw, artery)

    def _from_worker[Result](self, vessel: Vessel, task: Callable[..., Result], *arguments: Any) -> Steps[Result]:
        """The task's result, unless the curve or the scan changes meanwhile."""
        before, with_probability = _version(vessel), vessel.part(vessel_parts.PROBABILITY) is not None
        shared = yield from self.scans.share(vessel.volume)
        result = yield from self.worker.call(task, shared, with_probability, *arguments)
        while vessel.edits.dragging:
            yield
        check_unchanged(before, _version(vessel))
        self._tried.pop(vessel, None)
        return result

    def _on_job_finished(self, job: Job[Any]) -> None:
        if job.error is not None:
            self.review.refresh()  # puts a dragged handle back

    def _measure_again(self, vessel: Vessel) -> Steps[None]:
        points = geometry.control_points(vessel.curve)
        if vessel.scan_change()[0]:
            yield from self._change(vessel, edits.follow_scan, points)
            vessel.earlier, vessel.later = [], []  # they were measured on the scan as it was
        elif vessel.is_edited:
            yield from self._change(vessel, edits.follow_curve, points)
        else:
            vessel.show((yield from self._redrawn(vessel, vessel.measured)))

    def _step_through(self, record: Listed, source: list[Version], target: list[Version], verb: str) -> Steps[None]:
        if not source:
            raise InputError(f"There is nothing to {verb} for {record.name}.")

        def step() -> None:
            version = source.pop()
            target.append(record.version(version.renames))
            record.rejected = version.rejected
            if version.renames:
                record.name = version.artery.name

        yield from self.replace(record, source[-1].artery, step)


def _version(vessel: Vessel) -> object:
    if vessel.volume is None:
        raise InputError(f"The scan of {vessel.name} is no longer in the scene.")
    return vessel.revision, geometry.control_points(vessel.curve).tobytes(), scan_version(vessel.volume)
