"""Asking the user to click in a view, through Slicer's own point placement."""

from __future__ import annotations

from collections.abc import Callable

from ..nodes.geometry import control_points
from ..nodes.scene import MrmlScene, Node, add_node, is_in, remove_node


def interaction_node(scene: MrmlScene) -> Node:
    return scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")


def start_placing(markups: Node) -> None:
    scene = markups.GetScene()
    selection, interaction = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton"), interaction_node(scene)
    selection.SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    selection.SetReferenceActivePlaceNodeID(markups.GetID())
    interaction.SetPlaceModePersistence(False)
    interaction.SetCurrentInteractionMode(interaction.Place)


class Picker:
    """It is polled, because a point list must not be removed from within the event that placed its point."""

    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._points: Node = None
        self._wanted = self._seen = 0
        self._picked: Callable[..., object] | None = None
        self._users_persistence = 0

    @property
    def active(self) -> bool:
        return self._points is not None

    def start(self, picked: Callable[..., object], count: int = 1) -> None:
        """`picked` gets that many world points, unless the user leaves place mode first."""
        self.stop()
        self._picked, self._wanted, self._seen = picked, count, 0
        self._users_persistence = interaction_node(self._scene).GetPlaceModePersistence()
        self._points = add_node(self._scene, "vtkMRMLMarkupsFiducialNode", "Click")
        self._points.GetDisplayNode().SetPointLabelsVisibility(False)
        self._points.GetDisplayNode().SetGlyphScale(1.5)
        start_placing(self._points)

    def poll(self) -> None:
        if not self.active or self._picked is None:
            return
        placed = self._points.GetNumberOfDefinedControlPoints() if is_in(self._scene, self._points) else 0
        if placed >= self._wanted:
            picked, points = self._picked, control_points(self._points)[: self._wanted]
            self.stop()
            picked(*points)
        elif placed > self._seen:
            self._seen = placed
            start_placing(self._points)
        elif not self._placing:
            self.stop()

    def stop(self) -> None:
        if not self.active:
            return
        interaction = interaction_node(self._scene)
        if self._placing:
            interaction.SetCurrentInteractionMode(interaction.ViewTransform)
        interaction.SetPlaceModePersistence(self._users_persistence)
        remove_node(self._scene, self._points)
        self._points = self._picked = None

    @property
    def _placing(self) -> bool:
        interaction, selection = interaction_node(self._scene), self._scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
        return (
            is_in(self._scene, self._points)
            and interaction.GetCurrentInteractionMode() == interaction.Place
            and selection.GetActivePlaceNodeID() == self._points.GetID()
        )
