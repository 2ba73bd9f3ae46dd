"""Where an artery needs a look, and the marks of the lesions in the 3D view."""

from __future__ import annotations

import numpy as np

from bayesvessel import Artery, Finding
from bayesvessel.embedding import polyline

from ..nodes.listed import Listed, Unfilled
from ..nodes.scene import MrmlScene, Node
from . import layout
from .overlays import MARKER_COLOURS, Overlays, place

Place = tuple[float | None, str]  # mm along the track, if there is one, and what is there


def lesions_of(artery: Artery) -> list[Place]:
    """The worst first."""
    grade, places = artery.stenosis, list[Place]()
    if grade.finding in (Finding.OCCLUSION, Finding.NEAR_OCCLUSION):
        end = artery.track.length if artery.track else None
        places.append((grade.narrowest.position if grade.narrowest else end, grade.finding.value))
    return places + [(lesion.position, f"{lesion.percent:.0f}%") for lesion in grade.lesions]


def places_to_check(artery: Artery) -> list[Place]:
    unseen = artery.stenosis.not_assessable
    places = lesions_of(artery) + [((start + stop) / 2, "not assessable") for start, stop in unseen]
    for start, stop in artery.track.doubtful_stretches() if artery.track else ():
        if not any(first <= stop and start <= last for first, last in unseen):
            places.append(((start + stop) / 2, "doubtful track"))
    apart: list[Place] = []
    for at, what in places:
        if not any(at is None or other is None or abs(at - other) < 2 for other, _ in apart):
            apart.append((at, what))
    return apart


class LesionMarks:
    def __init__(self, scene: MrmlScene) -> None:
        self._scene, self._nodes = scene, Overlays(scene)

    @property
    def node(self) -> Node:
        return self._nodes.find(f"{layout.THREE_D} lesions")

    def show(self, records: list[Listed]) -> None:
        marks = []
        for record in records:
            if not record.rejected and (artery := record.artery) is not None:
                for at, what in lesions_of(artery):
                    if (track := artery.track) is not None:
                        marks.append((what, polyline.interpolate(np.array(at), track.arc_length, track.points)))
                    elif isinstance(record, Unfilled) and record.origin is not None:
                        marks.append((what, record.origin))
        if marks and (view := self._scene.GetSingletonNode(layout.THREE_D, "vtkMRMLViewNode")) is not None:
            points = self._nodes.points([view], "lesions", MARKER_COLOURS["Stenosis"], size=3.0)
            points.GetDisplayNode().SetTextScale(4.0)
            points.GetDisplayNode().SetOccludedVisibility(True)  # they lie within the lumen's surface
            points.GetDisplayNode().SetOccludedOpacity(1.0)
            place(points, [(f"  {what}", point) for what, point in marks])  # clear of the ball
        else:
            self._nodes.clear()
