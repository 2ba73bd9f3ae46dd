"""What the panel's collapsible boxes share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from bayesvessel import InputError

from ..jobs import BoundOperation
from ..nodes.vessel import Vessel
from . import widgets
from .actions import Actions
from .widgets import Widget


class Box:
    def __init__(self, layout: Widget, actions: Actions, title: str, collapsed: bool = False) -> None:
        self.actions, self.logic, self.review = actions, actions.logic, actions.logic.review
        self.box, self.form = widgets.group(layout, title, collapsed)

    @property
    def vessel(self) -> Vessel | None:
        """The one under review."""
        vessel = self.review.vessel
        return vessel if vessel is not None and vessel.exists else None

    def chosen_vessel(self) -> Vessel:
        if self.vessel is None:
            raise InputError("Trace or choose a vessel first.")
        return self.vessel

    def apply(
        self, operation: BoundOperation[..., Any], *arguments: Any, then: Callable[[Any], object] | None = None
    ) -> None:
        """Start one of the logic's operations on the vessel under review."""
        vessel = self.chosen_vessel()
        self.actions.run(lambda: operation.start(vessel, *arguments), then)

    def refresh(self) -> None:
        """Set the controls from the scene."""
