"""The nodes that derive from a vessel's curve."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from bayesvessel import Scan, Track
from bayesvessel.embedding import LUMEN_LABELS, POINT_SPACING_MM, TUBE_LABELS, lumen_surface

from ..worker.tasks import DrawnArtery
from .geometry import lines_of
from .record import Record
from .scene import Colour, Node
from .volumes import set_label_colours, set_window, write_scan

TUBE, PROBABILITY, SEGMENTS, SURFACE, DOUBT = ROLES = (
    "tube labels",
    "tube probability",
    "lumen and calcium",
    "lumen surface",
    "doubtful stretches",
)
LABEL_MAP = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()
DOUBT_COLOUR = (1.0, 0.35, 0.0)
DOUBT_SLEEVE_MM = 0.8  # outside the wall, so that it shows around the lumen's surface


def show(vessel: Record, drawn: DrawnArtery, colour: Colour) -> None:
    def set_up_tube(node: Node) -> None:
        labels = [(value, name, rgb) for value, name, _, rgb in TUBE_LABELS]
        set_label_colours(vessel.scene, node, "Tube probability", labels, opacity=0.35)

    def set_up_surface(node: Node) -> None:
        node.GetDisplayNode().SetColor(*colour)
        node.GetDisplayNode().SetOpacity(0.6)

    def set_up_doubt(node: Node) -> None:
        node.GetDisplayNode().SetColor(*DOUBT_COLOUR)
        node.GetDisplayNode().SetOpacity(0.7)
        node.GetDisplayNode().SetVisibility2D(True)

    write_scan(vessel.make_part(TUBE, "vtkMRMLLabelMapVolumeNode", set_up_tube), drawn.tube_labels)
    if drawn.probability is not None:
        show_probability(vessel, drawn.probability)
    segmentation = vessel.make_part(SEGMENTS, "vtkMRMLSegmentationNode", lambda node: node.SetDisplayVisibility(False))
    _write_segments(vessel, segmentation, drawn.lumen_labels)
    vessel.make_part(SURFACE, "vtkMRMLModelNode", set_up_surface).SetAndObservePolyData(
        lumen_surface(drawn.artery.stenosis.lumen)
    )
    vessel.make_part(DOUBT, "vtkMRMLModelNode", set_up_doubt).SetAndObservePolyData(_sleeves(drawn.artery.centerline))


def show_probability(vessel: Record, probability: Scan) -> Node:
    node = vessel.make_part(PROBABILITY, "vtkMRMLScalarVolumeNode", lambda node: set_window(node, 0, 1))
    write_scan(node, probability)
    return node


def clear(record: Record) -> None:
    """Empty the parts but keep their nodes, and with them the user's choice of what is shown."""
    for node in filter(None, map(record.part, record.OTHER_PARTS)):
        if node.IsA("vtkMRMLVolumeNode"):
            slicer.util.updateVolumeFromArray(node, np.zeros((1, 1, 1), np.uint8))
        elif node.IsA("vtkMRMLModelNode"):
            node.SetAndObservePolyData(lines_of([]))
        else:
            _remove_own_segments(record, node)


def is_painted(record: Record) -> bool:
    node, written = record.part(SEGMENTS), record.get("segments", {})
    names = node.GetSegmentation().GetSegmentIDs() if node else ()
    return not all(_is_as_written(node, name, written) for name in names)


def _is_as_written(node: Node, name: str, written: dict[str, list[float]]) -> bool:
    return name in written and np.allclose(_moments(node, name), written[name], rtol=0, atol=1e-4)


def _remove_own_segments(record: Record, node: Node) -> None:
    """One that is not as it was written holds the user's painting, and stays under another name."""
    segmentation, written = node.GetSegmentation(), record.get("segments", {})
    for _, name, _ in LUMEN_LABELS:
        if (segment := segmentation.GetSegment(name)) is None:
            continue
        if not _is_as_written(node, name, written):
            kept, mask = slicer.vtkSegment(), _mask(node, name)
            kept.DeepCopyMetadata(segment)
            kept.SetName(f"{segment.GetName()} ({'yours' if name in written else 'earlier'})")
            kept.AddRepresentation(LABEL_MAP, mask)
            segmentation.AddSegment(kept)
        segmentation.RemoveSegment(name)


def _mask(node: Node, name: str) -> Any:
    image = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(name, image)
    return image


def _moments(node: Node, name: str) -> list[float]:
    """A segment's voxel count, centre and spread in mm. Saving a scene crops and merges label maps, but keeps these."""
    image, matrix = _mask(node, name), vtk.vtkMatrix4x4()
    if image.IsEmpty():
        return [0.0] * 7
    image.GetImageToWorldMatrix(matrix)
    filled = np.flatnonzero(vtk_to_numpy(image.GetPointData().GetScalars()))
    ijk = np.transpose(np.unravel_index(filled, image.GetDimensions(), order="F")) + image.GetExtent()[::2]
    points = np.c_[ijk, np.ones(len(ijk))] @ slicer.util.arrayFromVTKMatrix(matrix)[:3].T
    return [len(points), *points.mean(axis=0), *points.std(axis=0)] if len(points) else [0.0] * 7


def _write_segments(record: Record, node: Node, labels: Scan) -> None:
    written = {}
    with slicer.util.NodeModify(node):
        _remove_own_segments(record, node)
        for value, name, colour in LUMEN_LABELS:
            if not (mask := labels.voxels == value).any():
                continue
            image = slicer.vtkOrientedImageData()
            image.SetDimensions(*labels.size)
            image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(labels.ijk_to_ras))
            image.GetPointData().SetScalars(numpy_to_vtk(mask.astype(np.uint8).ravel(), deep=True))
            segment = slicer.vtkSegment()
            segment.SetName(name)
            segment.SetColor(*colour)
            segment.AddRepresentation(LABEL_MAP, image)
            node.GetSegmentation().AddSegment(segment, name)
            node.GetSegmentation().SetConversionParameter(
                slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName(),
                slicer.vtkSegmentationConverter.SerializeImageGeometry(image),
            )
            written[name] = _moments(node, name)
    record.set("segments", written)


def _sleeves(track: Track) -> Any:
    margin = 0.6 * POINT_SPACING_MM  # takes in one point more at each end, so that a single doubtful point shows too
    stretches = [
        np.flatnonzero((track.arc_length >= start - margin) & (track.arc_length <= stop + margin))
        for start, stop in track.doubtful_stretches()
    ]
    lines = lines_of(track.points[stretch] for stretch in stretches)
    if not stretches:
        return lines
    lines.GetPointData().SetScalars(numpy_to_vtk(track.radii[np.concatenate(stretches)] + DOUBT_SLEEVE_MM, deep=True))
    tubes = vtk.vtkTubeFilter()
    tubes.SetInputData(lines)
    tubes.SetVaryRadiusToVaryRadiusByAbsoluteScalar()
    tubes.SetNumberOfSides(16)
    tubes.Update()
    return tubes.GetOutput()
