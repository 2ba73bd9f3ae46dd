"""What the list of arteries holds: vessels, and arteries of which nothing fills."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesvessel import Arteries, Artery, Stenosis
from bayesvessel.embedding import Array, arteries_from_bytes, arteries_to_bytes

from . import geometry
from .record import Record
from .scene import Node
from .visibility import hide

MOST_UNDO_STEPS = 50


class Version(NamedTuple):
    """A step of undo. Only a renaming brings a name back, since names are also changed in the Data module."""

    artery: Artery
    rejected: bool
    renames: bool


class Listed(Record):
    def __init__(self, state: Node, changed: Callable[[], object]) -> None:
        super().__init__(state)
        self.earlier: list[Version] = []
        self.later: list[Version] = []
        self._changed = changed

    @property
    def measured(self) -> Artery:
        """As it was last measured, whatever has happened since."""
        raise NotImplementedError

    @property
    def is_current(self) -> bool:
        raise NotImplementedError

    @property
    def artery(self) -> Artery | None:
        return self.measured if self.is_current else None

    @property
    def stenosis(self) -> Stenosis | None:
        return self.measured.stenosis if self.is_current else None

    @property
    def found_as(self) -> str | None:
        """The name that Find arteries gave it; None if it was traced."""
        return self.get("found as")

    @property
    def rejected(self) -> bool:
        return self.get("rejected", False)

    @rejected.setter
    def rejected(self, rejected: bool) -> None:
        self.set("rejected", rejected)
        for role in (self.MAIN_PART, *self.OTHER_PARTS):
            hide(self.part(role), "rejected", rejected)

    @property
    def signature(self) -> list[object]:
        """It changes with every correction."""
        return [self.revision, self.get("markers"), self.name, self.rejected, self.is_current]

    def version(self, renames: bool = False) -> Version:
        return Version(self.measured, self.rejected, renames)

    def remember(self, renames: bool = False) -> None:
        """Call it just before a change that can be undone."""
        self.earlier, self.later = [*self.earlier, self.version(renames)][-MOST_UNDO_STEPS:], []


class Unfilled(Listed):
    """An artery that is occluded from its origin. It has no curve, so a text node stands for it in the Data module."""

    KIND = "unfilled artery"
    MAIN_PART = "text"
    OTHER_PARTS = ()

    @classmethod
    def create(cls, volume: Node, artery: Artery, origin: Array | None, changed: Callable[[], object]) -> Unfilled:
        record = cls(cls.new_state(volume, "vtkMRMLTextNode", artery.name), changed)
        record.show(artery, origin)
        return record

    @property
    def measured(self) -> Artery:
        (artery,) = self.load(lambda archive: arteries_from_bytes(archive, "An artery in this scene")).values()
        return replace(artery, name=self.name)

    @property
    def is_current(self) -> bool:
        """The finding holds for a scan that has only been moved."""
        changed, moved_to = self.scan_change()
        return self.exists and (not changed or moved_to is not None)

    @property
    def origin(self) -> Array | None:
        """Where it should leave the artery that feeds it."""
        anchors = np.reshape(self.get("anchors"), (-1, 3))
        return geometry.voxels_to_world(self.volume, anchors)[0] if len(anchors) and self.volume else None

    def show(self, artery: Artery, origin: Array | None) -> None:
        arteries = Arteries([artery])
        self.store(arteries_to_bytes(arteries), arteries, np.empty((0, 3)) if origin is None else origin[None])
        self.part(self.MAIN_PART).SetText(artery.stenosis.headline)
        self._changed()
