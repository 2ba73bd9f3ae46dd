"""What vessels and forests share: a parameter node that holds a result and refers to the nodes that show it."""

from __future__ import annotations

import base64
import json
import uuid
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import slicer

from bayesvessel import Cancelled, InputError
from bayesvessel.embedding import Array

from . import geometry
from .scene import MODULE_NAME, ROLE, MrmlScene, Node, add_node, is_in, nodes_of_class, remove_node
from .volumes import content_time, voxels_of

FORMAT = 1
SAME_PLACE_MM = 0.1  # well below a voxel; a grid transform is not quite the same once Slicer has saved and read it
FINGERPRINT_MARGIN_VOXELS = 10


class Outdated(Cancelled):
    """A curve or its scan changed while the worker was busy with them."""


def scan_version(volume: Node) -> object:
    return content_time(volume), geometry.placement(volume)


def check_unchanged(before: object, now: object) -> None:
    if before != now:
        raise Outdated("The curve or the scan changed meanwhile, so the result was dropped.")


class Record:
    """All of its state is in the scene, so it is saved with it, and any number of these may look at one node."""

    KIND: ClassVar[str]
    MAIN_PART: ClassVar[str]
    OTHER_PARTS: ClassVar[tuple[str, ...]]

    def __init__(self, state: Node) -> None:
        if state.GetParameter("format") != str(FORMAT):
            raise InputError(
                f"A {self.KIND} in this scene has format {state.GetParameter('format')}, and this version of the "
                f"module reads format {FORMAT}. Update the extension to work on it."
            )
        self.state, self.scene = state, state.GetScene()
        self._loaded: tuple[object, Any] = (None, None)
        self._scan_check: tuple[object, tuple[bool, Array | None]] = (None, (False, None))

    @classmethod
    def states_in(cls, scene: MrmlScene) -> list[Node]:
        return [
            node for node in nodes_of_class(scene, "vtkMRMLScriptedModuleNode") if node.GetAttribute(ROLE) == cls.KIND
        ]

    @classmethod
    def new_state(cls, volume: Node, main_class: str, name: str) -> Node:
        """The parameter node and the main part, the latter in a new folder beside the volume."""
        scene = volume.GetScene()
        state = add_node(scene, "vtkMRMLScriptedModuleNode", f"{MODULE_NAME} {cls.KIND}")
        state.SetParameter("format", str(FORMAT))
        main = add_node(scene, main_class, name)
        state.SetNodeReferenceID("scan", volume.GetID())
        state.SetNodeReferenceID(cls.MAIN_PART, main.GetID())
        hierarchy = scene.GetSubjectHierarchyNode()
        beside = hierarchy.GetItemByDataNode(volume)
        folder = hierarchy.CreateFolderItem(
            hierarchy.GetItemParent(beside) if beside else hierarchy.GetSceneItemID(), name
        )
        hierarchy.SetItemAttribute(folder, ROLE, cls.KIND)
        hierarchy.CreateItem(folder, main)
        state.SetAttribute(ROLE, cls.KIND)
        return state

    @property
    def volume(self) -> Node:
        return self.part("scan")

    @property
    def needs(self) -> list[Node]:
        """The nodes whose removal stops a job on this record."""
        return [self.state, self.part(self.MAIN_PART), self.volume]

    @property
    def exists(self) -> bool:
        return is_in(self.scene, self.state) and self.part(self.MAIN_PART) is not None

    @property
    def revision(self) -> str:
        return self.state.GetParameter("revision")

    @property
    def stored_version(self) -> object:
        """It changes whenever the stored result does."""
        return self.revision

    @property
    def folder(self) -> int:
        """The subject hierarchy folder that was made for it, or 0 if the user has moved it out."""
        hierarchy = self.scene.GetSubjectHierarchyNode()
        for role in (self.MAIN_PART, *self.OTHER_PARTS):
            item = hierarchy.GetItemByDataNode(self.part(role)) if self.part(role) else 0
            if item and hierarchy.GetItemAttribute(hierarchy.GetItemParent(item), ROLE) == self.KIND:
                return hierarchy.GetItemParent(item)
        return 0

    @property
    def name(self) -> str:
        return self.part(self.MAIN_PART).GetName()

    @name.setter
    def name(self, name: str) -> None:
        if not (name := " ".join(name.split())):
            raise InputError(f"A {self.KIND}'s name cannot be empty.")
        self.part(self.MAIN_PART).SetName(name)
        for role in filter(self.part, self.OTHER_PARTS):
            self.part(role).SetName(f"{name} {role}")
        if self.folder:
            self.scene.GetSubjectHierarchyNode().SetItemName(self.folder, name)

    def part(self, role: str) -> Node:
        node = self.state.GetNodeReference(role) if self.state.GetScene() else None
        return node if is_in(self.scene, node) else None

    def make_part(self, role: str, class_name: str, set_up: Callable[[Node], object]) -> Node:
        """The part, made if it is missing. One that is there keeps what the user did to its display."""
        if self.part(role) is None:
            hierarchy = self.scene.GetSubjectHierarchyNode()
            node = add_node(self.scene, class_name, f"{self.name} {role}")
            hierarchy.CreateItem(self.folder or hierarchy.GetSceneItemID(), node)
            self.state.SetNodeReferenceID(role, node.GetID())
            set_up(node)
        self.part(role).SetAndObserveTransformNodeID(None)  # results are in world coordinates
        return self.part(role)

    def remove(self) -> None:
        hierarchy, folder = self.scene.GetSubjectHierarchyNode(), self.folder
        for node in [*map(self.part, (*self.OTHER_PARTS, self.MAIN_PART)), self.state]:
            remove_node(self.scene, node)
        if folder:
            children: list[int] = []
            hierarchy.GetItemChildren(folder, children)
            # What the user has put into the folder stays. Without the application, removed nodes leave empty items.
            nodes = [hierarchy.GetItemDataNode(child) for child in children]
            if not any(is_in(self.scene, node) for node in nodes) and not any(
                map(hierarchy.GetNumberOfItemChildren, children)
            ):
                hierarchy.RemoveItem(folder, False, True)

    def get(self, key: str, default: Any = None) -> Any:
        return json.loads(text) if (text := self.state.GetParameter(key)) else default

    def set(self, key: str, value: Any) -> None:
        self.state.SetParameter(key, json.dumps(value))

    def store(self, archive: bytes, value: object, points: Array) -> None:
        """Keep a result file's bytes, and where in the volume's voxels its points lie."""
        anchors = geometry.world_to_voxels(self.volume, points).round(5)
        with slicer.util.NodeModify(self.state):
            self.state.SetParameter("revision", uuid.uuid4().hex)
            self.keep(archive, value)
            self.set("anchors", anchors.tolist())
            self.set("placed", geometry.voxels_to_world(self.volume, anchors).round(4).tolist())
            self.set("fingerprint", _fingerprint(self.volume, anchors))

    def keep(self, archive: bytes, value: object) -> None:
        """Replace the result by one that lies in the same place."""
        self.state.SetParameter("result", base64.b64encode(archive).decode("ascii"))
        self._loaded = (self.stored_version, value)

    def load[Loaded](self, read: Callable[[bytes], Loaded]) -> Loaded:
        if self._loaded[0] != self.stored_version:
            self._loaded = (self.stored_version, read(base64.b64decode(self.state.GetParameter("result"))))
        return self._loaded[1]

    def scan_change(self) -> tuple[bool, Array | None]:
        """Whether the scan has changed under the result, and where its points now are if the scan only moved."""
        volume = self.volume
        if volume is None or not content_time(volume):
            return False, None
        key = (self.revision, scan_version(volume))
        if self._scan_check[0] != key:
            anchors, placed = (np.reshape(self.get(name), (-1, 3)) for name in ("anchors", "placed"))
            if _fingerprint(volume, anchors) != self.get("fingerprint"):
                self._scan_check = key, (True, None)  # edited or resampled, so the anchors mean nothing
            else:
                now = geometry.voxels_to_world(volume, anchors)
                moved = bool(np.abs(now - placed).max(initial=0) > SAME_PLACE_MM)
                self._scan_check = key, (moved, now if moved else None)
        return self._scan_check[1]


def _fingerprint(volume: Node, anchors: Array) -> list[int]:
    """The volume's shape, and a checksum of its voxels around the anchors."""
    voxels, checksum = voxels_of(volume), 0
    if len(anchors):
        near = np.rint([anchors.min(axis=0), anchors.max(axis=0)]).astype(int)[:, ::-1]
        low, high = np.maximum(near + np.array([[-1], [1]]) * FINGERPRINT_MARGIN_VOXELS, 0)
        for plane in voxels[tuple(map(slice, low, high))]:
            checksum = zlib.crc32(plane.tobytes(), checksum)
    return [*voxels.shape, checksum]
