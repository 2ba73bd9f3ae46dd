"""The CPR as a volume of one slice, with its marks.

A CPR is no place in the patient. It lies far from any scan, so that nothing of the world shows through it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bayesvessel import Frames, Scan, Stenosis, Track, straightened, stretched
from bayesvessel.embedding import Array, CurvedReformat, Settings, Source, choice, number

from ..nodes.geometry import control_points
from ..nodes.scene import MrmlScene, Node, Observers
from ..nodes.vessel_parts import DOUBT_COLOUR
from ..nodes.volumes import write_scan
from . import layout
from .overlays import MARKER_COLOURS, POSITION_COLOUR, WHITE, Overlays, place

CENTRE = np.array([5000.0, 5000.0, 5000.0])
RIGHT, UP = np.array([-1.0, 0, 0]), np.array([0, 1.0, 0])  # as in an axial view, so that resetting it mirrors nothing
MARK_FROM_MM, MARK_TO_MM = 5.0, 9.0  # marks stand beside the vessel and leave it uncovered
UNSEEN_COLOUR = (0.62, 0.55, 1.0)
MOST_ROWS = 2000
KINDS = {"straightened": straightened, "stretched": stretched}


@dataclass(frozen=True)
class CprSettings(Settings):
    kind: str = choice("straightened", tuple(KINDS), "Straightened shows calibre best; stretched keeps the bends")
    angle: float = number(0.0, -180, 180, "°", "Rotation about the vessel: 0 is from the front, 90 from the left")
    width: float = number(40.0, 5, 150, "mm", "How much shows beside the vessel")
    slab: float = number(0.0, 0, 20, "mm", "Thickness of a maximum intensity projection; 0 is a thin slice")

    def in_plane(self, frames: Frames, toward_viewer: Array) -> CprSettings:
        """The one CPR that a photograph has: any other would leave its single slice."""
        right, front = (axis.mean(axis=0) @ toward_viewer for axis in (frames.stations.right, frames.stations.front))
        return CprSettings("straightened", float(np.degrees(np.arctan2(right, front))), self.width)


class CprView:
    def __init__(self, scene: MrmlScene, marker_dragged: Callable[[str, float], object]) -> None:
        self._scene, self._marker_dragged = scene, marker_dragged
        self._nodes = Overlays(scene)
        self._observers = Observers()
        self._held_marker: str | None = None
        self.held = layout.HeldView(scene, layout.CPR)
        self.reformat: CurvedReformat | None = None

    @property
    def volume(self) -> Node:
        return self._nodes.find("CPR")

    @property
    def _view(self) -> Node:
        return self.held.node

    def draw(self, source: Source, frames: Frames, settings: CprSettings, voxel_mm: float, outside: float) -> None:
        pixel = max(0.7 * voxel_mm, frames.length / MOST_ROWS, settings.width / MOST_ROWS, 0.001)
        self.reformat = KINDS[settings.kind](frames, settings.angle, settings.width, pixel)
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([RIGHT * pixel, -UP * pixel, (0, 0, 1), self._placed([0, 0])])
        image = self.reformat.image(source, settings.slab, outside)
        volume = self._nodes.get(
            "vtkMRMLScalarVolumeNode", "CPR", lambda node: node.GetDisplayNode().SetAutoWindowLevel(False)
        )
        write_scan(volume, Scan(image, matrix))
        layout.show_alone(self._scene, layout.CPR, volume)

    def fit(self) -> None:
        if (view := self._view) is None or self.reformat is None:
            return
        rows, columns = self.reformat.shape
        self.held.aim(CENTRE, RIGHT, UP)
        self.held.fit(1.2 * columns * self.reformat.pixel, 1.16 * rows * self.reformat.pixel)
        view.SetRulerType(view.RulerTypeThin)

    def holds(self, point: Array) -> bool:
        """Whether a point was placed in the CPR view, and so is no point of the world."""
        return self.reformat is not None and bool(np.abs(point - CENTRE).max() < 2500)

    def to_world(self, point: Array) -> Array:
        assert self.reformat is not None
        return self.reformat.to_world(self._pixel_of(point))

    def position_of(self, point: Array) -> float:
        assert self.reformat is not None
        return float(self.reformat.position_at(self._pixel_of(point)[1]))

    def beside(self, position: ArrayLike, offset_mm: float = 0.0) -> Array:
        """Where the vessel shows at distances along it, or a point that far to its right."""
        assert self.reformat is not None
        return self._placed(self.reformat.pixel_at(position)) + offset_mm * RIGHT

    def mark_position(self, position: float) -> None:
        if (view := self._view) is None or self.reformat is None:
            return
        self._nodes.lines(view, "position", POSITION_COLOUR, self._ticks(position))
        letters = self.reformat.letters(float(self.reformat.pixel_at(position)[1]))
        under = -0.03 * self.reformat.frames.length * UP  # the markers' labels stand above their lines
        sides = [(letters.left, -MARK_TO_MM), (letters.right, MARK_FROM_MM)]
        self._nodes.text(
            view, "sides", POSITION_COLOUR, [(text, self.beside(position, mm) + under) for text, mm in sides]
        )

    def mark_track(self, track: Track | None, not_assessable: Iterable[tuple[float, float]]) -> None:
        if (view := self._view) is None or self.reformat is None:
            return
        texts = []
        if track is not None:
            for reason, end in zip(track.stop_reasons, (0, track.length), strict=True):
                upper = (end > 0) == self.reformat.frames.runs_upward
                texts.append(
                    (reason.value, self.beside(end, -MARK_TO_MM) + UP * (0.005 if upper else -0.03) * track.length)
                )
            for other in track.alternatives:
                texts.append(("fork", self.beside(track.position_of(other.fork), -18)))
        doubtful = track.doubtful_stretches() if track else ()
        self._nodes.lines(view, "doubt", DOUBT_COLOUR, self._bars(doubtful, MARK_FROM_MM), width=4)
        self._nodes.lines(view, "unseen", UNSEEN_COLOUR, self._bars(not_assessable, MARK_FROM_MM + 1.5), width=4)
        self._nodes.text(view, "notes", WHITE, texts)

    def mark_stenosis(self, stenosis: Stenosis | None) -> None:
        if (view := self._view) is None or self.reformat is None:
            return
        sections = (stenosis.narrowest, stenosis.reference) if stenosis else (None, None)
        for (name, colour), section, share in zip(MARKER_COLOURS.items(), sections, (1 / 3, 2 / 3), strict=True):
            self._nodes.lines(view, f"{name} line", colour, self._ticks(section.position) if section else [])
            if name == self._held_marker:
                continue
            # A vessel that was not graded by itself still offers its markers.
            position = section.position if section else share * self.reformat.frames.length
            label = name if section else f"{name}?"
            place(self.marker(name), [(label, self.beside(position, MARK_TO_MM))] if stenosis else [])

    def marker(self, name: str) -> Node:
        """The point list that holds the draggable "Stenosis" or "Reference" marker."""
        if (node := self._nodes.find(f"{layout.CPR} {name}")) is None:
            node = self._nodes.points([self._view], name, MARKER_COLOURS[name], size=2.2, locked=False)
            self._observers.add(node, [node.PointStartInteractionEvent], partial(self._hold, name))
            self._observers.add(node, [node.PointModifiedEvent], partial(self._on_drag, name, False))
            self._observers.add(node, [node.PointEndInteractionEvent], partial(self._on_drag, name, True))
        return node

    def clear(self) -> None:
        self._observers.clear()
        layout.show_alone(self._scene, layout.CPR, None)
        self._nodes.clear()
        self.held.release()
        self.reformat = self._held_marker = None

    def _hold(self, name: str) -> None:
        self._held_marker = name

    def _on_drag(self, name: str, released: bool) -> None:
        if self._held_marker == name:
            self._held_marker = None if released else name
            for point in control_points(self.marker(name)):
                self._marker_dragged(name, self.position_of(point))

    def _bars(self, stretches: Iterable[tuple[float, float]], offset_mm: float) -> list[Array]:
        runs = (np.linspace(start - 0.25, stop + 0.25, 2 + int(stop - start)) for start, stop in stretches)
        return [self.beside(along, side * offset_mm) for along in runs for side in (-1, 1)]

    def _ticks(self, position: float) -> list[Array]:
        return [np.array([self.beside(position, side * mm) for mm in (MARK_FROM_MM, MARK_TO_MM)]) for side in (-1, 1)]

    def _placed(self, pixels: ArrayLike) -> Array:
        assert self.reformat is not None
        from_middle = np.asarray(pixels) - (np.array(self.reformat.shape[::-1]) - 1) / 2
        return CENTRE + self.reformat.pixel * from_middle @ np.array([RIGHT, -UP])

    def _pixel_of(self, point: Array) -> Array:
        assert self.reformat is not None
        return np.array([RIGHT, -UP]) @ (point - self._placed([0, 0])) / self.reformat.pixel
