"""Correcting the vessel under review."""

from __future__ import annotations

from functools import partial

from . import widgets
from .actions import Actions
from .arteries import end_names
from .box import Box
from .widgets import Widget

MOST_BRANCHES = 3


class CorrectBox(Box):
    def __init__(self, layout: Widget, actions: Actions) -> None:
        super().__init__(widgets.page(layout, "Correct"), actions)
        logic = self.logic
        tip = "Follow the other branch at this fork. The percent is how likely it is to be the clicked vessel."
        self.branches = [
            actions.button("", tip, partial(self.apply, logic.switch_branch, n)) for n in range(MOST_BRANCHES)
        ]
        for button in self.branches:
            button.minimumWidth = 50
        self.via = actions.pick_button(
            "Add via point", "Click where the vessel should pass.", partial(self.apply, logic.add_via)
        )
        self.end = actions.pick_button(
            "Set end point", "Click where the vessel should end.", partial(self.apply, logic.end_at)
        )
        self.trim, self.extend = {}, {}
        for end, side in (("upper", "above"), ("lower", "below")):
            tip = f"Remove all that is {side} the yellow mark in the CPR"
            self.trim[end] = actions.button(f"Trim {side} position", tip, partial(self._trim, end))
            tip = "Trace on from this end for as long as the vessel can be followed"
            self.extend[end] = actions.button(f"Extend {end} end", tip, partial(self._extend, end))
        self.form.addRow(widgets.row(self.via, self.end))
        self.form.addRow(widgets.row(*self.trim.values()))
        self.form.addRow(widgets.row(*self.extend.values()))
        self.form.addRow(widgets.row(*self.branches))
        warning = "The vessel no longer passes through your own: {}. That was measured afresh."
        logic.edits_lost.connect(lambda edits: actions.tell(warning.format("; ".join(edits)), failed=True))

    def refresh(self) -> None:
        vessel = self.vessel
        track = vessel.track if vessel else None
        self.box.enabled = vessel is not None and not self.logic.busy
        for index, button in enumerate(self.branches):
            offered = track is not None and index < len(track.alternatives)
            button.visible = offered
            if track is not None and offered:
                other = track.alternatives[index]
                at = track.position_of(other.fork)
                button.text = f"Fork at {at:.0f} mm ({other.probability:.0%})"

    def _is_first(self, end: str) -> bool:
        return end_names(self.chosen_vessel().measured.centerline)[0] == end

    def _trim(self, end: str) -> None:
        position = self.review.position
        self.apply(self.logic.trim, *((position,) if self._is_first(end) else (0.0, position)))

    def _extend(self, end: str) -> None:
        self.apply(self.logic.extend, 0 if self._is_first(end) else -1)
