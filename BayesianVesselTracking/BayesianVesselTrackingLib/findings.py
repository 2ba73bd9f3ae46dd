"""All arteries of a scan: finding, listing, renaming and rejecting them."""

from __future__ import annotations

import contextlib
import json

import numpy as np

from bayesvessel import Arteries, Artery, InputError, TrackSettings, edits
from bayesvessel.embedding import NAMES, Array

from .engine import Engine, Part
from .jobs import operation
from .nodes.listed import Listed, Unfilled
from .nodes.record import check_unchanged, scan_version
from .nodes.scene import MODULE_NAME, Node
from .nodes.vessel import Vessel
from .tracing import Tracing
from .views.tree import LesionMarks, places_to_check
from .worker import packages, tasks
from .worker.client import Steps
from .worker.tasks import DrawnArtery

REJECTED_EARLIER = f"{MODULE_NAME}.Rejected"
SAME_PLACE_MM = 0.6  # about one section


class Findings(Part):
    def __init__(self, engine: Engine, tracing: Tracing) -> None:
        super().__init__(engine)
        self.tracing = tracing
        self._unfilled: dict[Node, Unfilled] = {}
        self.marks = LesionMarks(self.scene)
        for signal in (self.changed, self.review.scan_views.scan_changed):
            signal.connect(self._show_tree)

    @property
    def unfilled(self) -> list[Unfilled]:
        states = Unfilled.states_in(self.scene)
        for state in set(states) - set(self._unfilled):
            with contextlib.suppress(InputError):  # of a later format, as the vessels beside it will say
                self._unfilled[state] = Unfilled(state, self.changed.emit)
        return [record for record in map(self._unfilled.get, states) if record and record.exists and record.revision]

    def listed(self, volume: Node) -> list[Listed]:
        """A scan's arteries, found or traced: the worst first, and rejected ones last."""
        records = [one for one in (*self.tracing.vessels, *self.unfilled) if volume and one.volume is volume]
        return sorted(records, key=lambda one: (one.rejected, -one.measured.stenosis.severity))

    @operation("Finding the arteries")
    def find_arteries(self, volume: Node, settings: TrackSettings | str | None = None) -> Steps[list[Listed]]:
        """Add those of `bayesvessel.find_arteries` to the scene. It replaces only those that nobody has corrected."""
        packages.require(packages.FOR_KERNELS)
        shared = yield from self.scans.share(volume)
        before = scan_version(volume)
        found = yield from self.worker.call(tasks.find_arteries, shared, settings)
        check_unchanged(before, scan_version(volume))
        if not found:
            raise InputError("No artery of the head or neck was found in this scan. Trace follows any other vessel.")
        return self.add_all(volume, found)

    def add_all(self, volume: Node, found: list[DrawnArtery | Artery], rejected: tuple[str, ...] = ()) -> list[Listed]:
        """`rejected` names those that a stored result no longer holds."""
        volume.SetAttribute(REJECTED_EARLIER, json.dumps(rejected))
        lines = {one.artery.name: one.artery.centerline.points for one in found if isinstance(one, DrawnArtery)}
        self.review.close()
        with self.changed.once_after():
            for record in filter(_is_replaceable, self.listed(volume)):
                record.remove()
            self.tracing.catch_up()
            taken = {name for record in self.listed(volume) for name in (record.name, record.found_as)}
            for one in found:
                if (name := (one.artery if isinstance(one, DrawnArtery) else one).name) not in taken:
                    record = self._add(volume, one, lines)
                    record.set("found as", name)
                    record.set("as found", record.signature)
            self.review.scan_views.show(volume)
            self.review.scan_views.look_at(np.concatenate([np.empty((0, 3)), *lines.values()]))
        listed = self.listed(volume)
        self.open(listed[0])
        return listed

    @operation("Measuring")
    def arteries_of(self, volume: Node) -> Steps[Arteries]:
        """The scan's list as the core's value, with all corrections."""
        records, arteries = self.listed(volume), {}
        for record in sorted(records, key=_from_the_arch):
            if not record.rejected:
                if record.name in arteries:
                    raise InputError(f"Two vessels are named {record.name}. Rename or reject one of them.")
                arteries[record.name] = yield from self.tracing.current(record)
        rejected = json.loads(volume.GetAttribute(REJECTED_EARLIER) or "[]")
        rejected += [record.name for record in records if record.rejected]
        return Arteries(arteries.values(), (name for name in dict.fromkeys(rejected) if name not in arteries))

    @operation("Renaming")
    def rename(self, record: Listed, name: str) -> Steps[None]:
        """To or from an artery's name, it is graded as what it is now called. Any other change is just of its label."""
        artery, name = (yield from self.tracing.current(record)), " ".join(name.split())
        renamed = edits.rename(Arteries([artery]), artery.name, name).worst_first()[0]
        if renamed.name == artery.name:
            return
        self._require_free(record, renamed.name)

        def name_it() -> None:
            record.remember(renames=True)
            record.name = renamed.name

        yield from self.tracing.replace(
            record, renamed if {artery.name, renamed.name} & set(NAMES) else artery, name_it
        )

    def reject(self, record: Listed, rejected: bool = True) -> None:
        """Take it out of the views and the report, or bring it back. It stays in the scene."""
        if rejected != record.rejected:
            if not rejected:
                self._require_free(record, record.name)
            record.remember()
            record.rejected = rejected
            self.changed.emit()

    def open(self, record: Listed, position_mm: float | None = None) -> None:
        """Review it, by default at its worst finding. One that does not fill is shown on the artery that feeds it."""
        if isinstance(record, Vessel):
            if position_mm is None:
                position_mm = next((at for at, _ in places_to_check(record.measured)), None)
            if record is self.review.subject and position_mm is not None:
                self.review.move_to(position_mm)
            else:
                self.review.show_vessel(record, position_mm)
        elif isinstance(record, Unfilled):
            self.review.show_unfilled(record, self._nearest_vessel(record.volume, record.origin))

    def step(self, forward: bool = True) -> str:
        """Go to the scan's next lesion, unassessable or doubtful stretch, and say what is there."""
        listed, subject = self.listed(self.review.scan_views.volume), self.review.subject
        stops = [(one, *place) for one in listed if not one.rejected for place in places_to_check(one.measured)]
        if not stops:
            raise InputError("There is no lesion, and no unassessable or doubtful stretch, to go to.")
        here = [
            index
            for index, (one, at, _) in enumerate(stops)
            if one is subject and (at is None or abs(at - self.review.position) <= SAME_PLACE_MM)
        ]
        if here:
            index = here[-1] + 1 if forward else here[0] - 1
        else:
            rank = listed.index(subject) if subject in listed else 0
            index = sum(listed.index(one) < rank for one, _, _ in stops) - (not forward)
        record, position, what = stops[index % len(stops)]
        self.open(record, position)
        return f"{index % len(stops) + 1} of {len(stops)}: {record.name}, {what}."

    def catch_up(self) -> None:
        gone = [state for state, record in self._unfilled.items() if not record.exists]
        for state in gone:
            self._unfilled.pop(state).remove()
        if gone:
            self.changed.emit()

    def _show_tree(self) -> None:
        self.marks.show(listed := self.listed(self.review.scan_views.volume))
        for record in listed:
            self.review.put_aside(record, record is not self.review.subject)

    def _add(self, volume: Node, one: DrawnArtery | Artery, lines: dict[str, Array]) -> Listed:
        if isinstance(one, DrawnArtery):
            return self.tracing.add_vessel(volume, one, one.artery.name, review=False)
        feeder = lines.get(f"{NAMES.get(one.name, ('',))[0]} common carotid")
        record = Unfilled.create(volume, one, None if feeder is None else feeder[-1], self.changed.emit)
        self._unfilled[record.state] = record
        return record

    def _nearest_vessel(self, volume: Node, point: Array | None) -> Vessel | None:
        vessels = [one for one in self.listed(volume) if isinstance(one, Vessel) and point is not None]
        return min(vessels, key=lambda one: np.linalg.norm(one.measured.centerline.points[-1] - point), default=None)

    def _require_free(self, record: Listed, name: str) -> None:
        if any(one is not record and one.name == name and not one.rejected for one in self.listed(record.volume)):
            raise InputError(f"There is a {name} already. Rename or reject that first.")


def _is_replaceable(record: Listed) -> bool:
    if isinstance(record, Vessel):
        return record.get("as found") == record.signature and not record.is_painted
    return record.get("as found") == record.signature or not record.is_current


def _from_the_arch(record: Listed) -> int:
    return [*NAMES, record.name].index(record.name)
