"""The review layout and the slice views in it."""

from __future__ import annotations

import numpy as np
import slicer

from bayesvessel.embedding import Array

from ..nodes.scene import MrmlScene, Node, Signal

LAYOUT_ID = 2007_01  # any number that no other extension uses
CPR, SECTION, NARROWEST, REFERENCE = OWN_VIEWS = ("VesselCPR", "VesselSection", "VesselNarrowest", "VesselReference")
SCAN, THREE_D, PLOT = "Red", "1", "VesselPlot"


def _view(kind: str, tag: str, size: int, **properties: object) -> str:
    lines = (f'<property name="{name}" action="default">{value}</property>' for name, value in properties.items())
    view = f'<view class="vtkMRML{kind}Node" singletontag="{tag}">{"".join(lines)}</view>'
    return f'<item splitSize="{size}">{view}</item>'


def _own(tag: str, label: str, colour: str, size: int = 500) -> str:
    # A view group of its own keeps linking and the crosshair in other views from moving it.
    return _view("Slice", tag, size, viewlabel=label, viewcolor=colour, viewgroup=70 + OWN_VIEWS.index(tag))


def _row(size: int, *items: str) -> str:
    return f'<item splitSize="{size}"><layout type="horizontal" split="true">{"".join(items)}</layout></item>'


DESCRIPTION = "".join(
    [
        '<layout type="horizontal" split="true">',
        _own(CPR, "CPR", "#56B4E9", 280),
        '<item splitSize="720"><layout type="vertical" split="true">',
        _row(
            440,
            _view("Slice", SCAN, 500, orientation="Axial", viewlabel="R", viewcolor="#F34A33"),
            _view("View", THREE_D, 500, viewlabel="1"),
        ),
        _row(
            310,
            _own(SECTION, "Section", "#F0E442"),
            _own(NARROWEST, "Stenosis", "#FF6699"),
            _own(REFERENCE, "Reference", "#33D98C"),
        ),
        _view("PlotView", PLOT, 250, viewlabel="Diameter"),
        "</layout></item></layout>",
    ]
)


def register_layout(scene: MrmlScene) -> None:
    """A saved scene names its layout but does not describe it, so this must happen before one is loaded."""
    node = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if node is not None and not node.IsLayoutDescription(LAYOUT_ID):
        node.AddLayoutDescription(LAYOUT_ID, DESCRIPTION)


class ReviewLayout:
    """Switches to the review layout and back to the user's."""

    def __init__(self, scene: MrmlScene) -> None:
        self._scene = scene
        self._users = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView  # if a scene was saved in the review layout
        self.entered = Signal()

    @property
    def node(self) -> Node:
        return self._scene.GetFirstNodeByClass("vtkMRMLLayoutNode")

    @property
    def active(self) -> bool:
        return self.node is not None and self.node.GetViewArrangement() == LAYOUT_ID

    def enter(self) -> None:
        if self.node is not None and not self.active:
            register_layout(self._scene)
            self._users = self.node.GetViewArrangement()
            self.node.SetViewArrangement(LAYOUT_ID)
            self.entered.emit()

    def leave(self) -> None:
        if self.active:
            self.node.SetViewArrangement(self._users)

    def empty_hidden_views(self) -> None:
        """While any view holds a scan, the Data module shows that scan's eye as open."""
        if self.node is not None and not self.active:
            for tag in OWN_VIEWS:
                show_alone(self._scene, tag, None)


def slice_node(scene: MrmlScene, tag: str) -> Node:
    return scene.GetSingletonNode(tag, "vtkMRMLSliceNode")


def show_alone(scene: MrmlScene, tag: str, volume: Node) -> None:
    if (layers := scene.GetSingletonNode(tag, "vtkMRMLSliceCompositeNode")) is not None:
        with slicer.util.NodeModify(layers):
            layers.SetBackgroundVolumeID(volume.GetID() if volume else None)
            layers.SetForegroundVolumeID(None)
            layers.SetLabelVolumeID(None)
            layers.SetLinkedControl(False)
            layers.SetDoPropagateVolumeSelection(False)  # loading another volume must not replace this one


class HeldView:
    """A slice view that goes back to its plane when it is moved off it, and is fitted again when its size changes.

    Zooming and panning move neither, so they stay.
    """

    def __init__(self, scene: MrmlScene, tag: str) -> None:
        self._scene, self._tag = scene, tag
        self._plane: Array | None = None
        self._extent = (1.0, 1.0)
        self._pixels: tuple[int, ...] = ()

    @property
    def node(self) -> Node:
        return slice_node(self._scene, self._tag)

    def aim(self, centre: Array, right: Array, up: Array) -> None:
        self._plane = np.eye(4)
        self._plane[:3] = np.column_stack([right, up, np.cross(right, up), centre])
        self._put_in_plane()

    def fit(self, width: float, height: float) -> None:
        self._extent = width, height
        if (view := self.node) is not None:
            fit(view, width, height)
            self._pixels = view.GetDimensions()

    def release(self) -> None:
        self._plane = None

    def poll(self) -> None:
        if (view := self.node) is None or self._plane is None:
            return
        moved = not np.allclose(slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()), self._plane, rtol=0, atol=1e-4)
        if moved:
            self._put_in_plane()
        if moved or view.GetDimensions() != self._pixels:
            self.fit(*self._extent)

    def _put_in_plane(self) -> None:
        slicer.util.updateVTKMatrixFromArray(self.node.GetSliceToRAS(), self._plane)
        self.node.UpdateMatrices()


def fit(view: Node, width: float, height: float) -> None:
    """Zoom so that this many mm show, with square pixels."""
    columns, rows, _ = view.GetDimensions()
    pixel = max(width / max(columns, 1), height / max(rows, 1))
    view.SetSliceOrigin(0, 0, 0)
    view.SetFieldOfView(pixel * max(columns, 1), pixel * max(rows, 1), view.GetFieldOfView()[2])
