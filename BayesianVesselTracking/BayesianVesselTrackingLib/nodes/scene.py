"""Adding, finding, watching and removing nodes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import slicer

Node = Any  # MRML's classes are wrapped C++ and carry no types
MrmlScene = Any
Colour = tuple[float, float, float]

MODULE_NAME = "BayesianVesselTracking"
ROLE = f"{MODULE_NAME}.Role"


def nodes_of_class(scene: MrmlScene, class_name: str) -> list[Node]:
    count = scene.GetNumberOfNodesByClass(class_name)
    return [scene.GetNthNodeByClass(index, class_name) for index in range(count)]


def is_in(scene: MrmlScene, node: Node) -> bool:
    return node is not None and bool(scene.IsNodePresent(node))


def add_node(scene: MrmlScene, class_name: str, name: str, helper: bool = False) -> Node:
    """A new node with its display node. A helper is neither listed to the user nor saved with the scene."""
    node = getattr(slicer, class_name)()
    node.SetName(name)
    if helper:
        node.SetHideFromEditors(True)
        node.SetSaveWithScene(False)
    # Slicer sends the user's next placed point to whichever markups node was added last.
    selection = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    active = selection and (selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID())
    scene.AddNode(node)
    if active and node.IsA("vtkMRMLMarkupsNode"):
        selection.SetReferenceActivePlaceNodeClassName(active[0])
        selection.SetReferenceActivePlaceNodeID(active[1])
    if node.IsA("vtkMRMLDisplayableNode"):
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSaveWithScene(not helper)
    return node


def remove_node(scene: MrmlScene, node: Node) -> None:
    """Remove a node with its display and storage nodes, which only the application would take along."""
    if not is_in(scene, node):
        return
    parts = [node.GetNodeReference(role) for role in ("display", "storage")]
    hierarchy = scene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):
        hierarchy.RemoveItem(item, False, False)
    for part in (node, *parts):
        if is_in(scene, part):
            scene.RemoveNode(part)


class HelperNodes:
    """Nodes that only serve the views, made on first use and again if the scene has lost them."""

    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._nodes: dict[str, Node] = {}

    def find(self, name: str) -> Node:
        node = self._nodes.get(name)
        return node if is_in(self._scene, node) else None

    def get(self, class_name: str, name: str, set_up: Callable[[Node], object] | None = None) -> Node:
        if self.find(name) is None:
            self._nodes[name] = add_node(self._scene, class_name, name, helper=True)
            if set_up is not None:
                set_up(self._nodes[name])
        return self._nodes[name]

    def clear(self) -> None:
        while self._nodes:
            remove_node(self._scene, self._nodes.popitem()[1])


class Observers:
    """VTK observers that are removed together."""

    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add(self, subject: Any, events: list[int], callback: Callable[[], object], priority: float = 0.0) -> None:
        for event in events:
            self._tags.append((subject, subject.AddObserver(event, lambda *_: callback(), priority)))

    def clear(self) -> None:
        while self._tags:
            subject, tag = self._tags.pop()
            subject.RemoveObserver(tag)


class Signal:
    """Tells listeners of an event without Qt."""

    def __init__(self) -> None:
        self._listeners: list[Callable[..., object]] = []
        self._held = False

    @contextlib.contextmanager
    def once_after(self) -> Iterator[None]:
        """One event at the end stands for all of those within."""
        was_held, self._held = self._held, True
        try:
            yield
        finally:
            self._held = was_held
            self.emit()

    def connect(self, listener: Callable[..., object]) -> None:
        self._listeners.append(listener)

    def emit(self, *arguments: object) -> None:
        for listener in () if self._held else self._listeners:
            listener(*arguments)
