"""What the panel's parts share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from bayesvessel import InputError

from ..jobs import BoundOperation
from ..nodes.listed import Listed
from ..nodes.vessel import Vessel
from .actions import Actions
from .widgets import Widget


class Box:
    def __init__(self, place: tuple[Widget, Widget], actions: Actions) -> None:
        """`place` is a widget and its form layout."""
        self.actions, self.logic, self.review = actions, actions.logic, actions.logic.review
        self.box, self.form = place

    @property
    def vessel(self) -> Vessel | None:
        """The one under review."""
        vessel = self.review.vessel
        return vessel if vessel is not None and vessel.exists else None

    def chosen_vessel(self) -> Vessel:
        if self.vessel is None:
            raise InputError("Trace or choose a vessel first.")
        return self.vessel

    def chosen(self) -> Listed:
        """As `chosen_vessel`, or an artery that does not fill."""
        return self.review.subject or self.chosen_vessel()

    def apply(
        self, operation: BoundOperation[..., Any], *arguments: Any, then: Callable[[Any], object] | None = None
    ) -> None:
        """Start one of the logic's operations on the vessel under review."""
        vessel = self.chosen()
        self.actions.run(lambda: operation.start(vessel, *arguments), then)

    def refresh(self) -> None:
        """Set the controls from the scene."""
