"""Volume nodes as scans in world coordinates, and scans as volume nodes."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from scipy import ndimage
from vtk.util.numpy_support import vtk_to_numpy

from bayesvessel import InputError, Scan
from bayesvessel.embedding import Array, Source, facts_for, record_of, recorded_in

from ..worker.client import Steps, Worker
from ..worker.shared_scan import SharedScan, Warp, resample
from . import geometry
from .scene import MODULE_NAME, Colour, MrmlScene, Node, add_node, is_in

SCAN_FACTS = f"{MODULE_NAME}.Scan"
BYTES_PER_STEP = 32 << 20  # copied between two turns of the event loop
Labels = Iterable[tuple[int, str, Colour]]


def voxels_of(volume: Node) -> Array:
    """A view of the node's own memory; of its green channel if it is in colour."""
    if volume is None or not hasattr(volume, "IsA") or not volume.IsA("vtkMRMLScalarVolumeNode"):
        raise InputError("Choose a volume first.")
    image = volume.GetImageData()
    if image is None or image.GetNumberOfPoints() == 0 or image.GetPointData().GetScalars() is None:
        raise InputError(f"The volume {volume.GetName()} holds no voxels.")
    channels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[::-1], -1)
    return channels[..., int(channels.shape[-1] >= 3)]


def write_scan(volume: Node, scan: Scan) -> None:
    kind = scan.voxels.dtype
    held_by_slicer = kind.isnative and kind.char in "bBhHiIfd"
    with slicer.util.NodeModify(volume):
        volume.SetAndObserveTransformNodeID(None)
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(scan.ijk_to_ras))
        slicer.util.updateVolumeFromArray(volume, scan.voxels if held_by_slicer else scan.voxels.astype(np.float32))
        volume.GetImageData().Modified()


def add_scan(scene: MrmlScene, scan: Scan, name: str) -> Node:
    volume = add_node(scene, "vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    write_scan(volume, scan)
    volume.SetAttribute(SCAN_FACTS, record_of(scan))
    return volume


def set_window(volume: Node, low: float, high: float) -> None:
    with slicer.util.NodeModify(volume.GetDisplayNode()) as display:
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(low, high)


def set_label_colours(scene: MrmlScene, label_map: Node, name: str, labels: Labels, opacity: float) -> None:
    """Show a label map through the scene's colour table of that name, which is made if there is none."""
    table = scene.GetFirstNode(name, "vtkMRMLColorTableNode")
    if table is None:
        rows = list(labels)
        table = add_node(scene, "vtkMRMLColorTableNode", name)
        table.SetHideFromEditors(False)
        table.SetTypeToUser()
        table.SetNumberOfColors(max(value for value, _, _ in rows) + 1)
        table.SetColor(0, "Background", 0, 0, 0, 0)
        for value, label, colour in rows:
            table.SetColor(value, label, *colour, opacity)
    label_map.GetDisplayNode().SetAndObserveColorNodeID(table.GetID())


def content_time(volume: Node) -> int:
    """Grows when the voxels change."""
    return volume.GetImageData().GetMTime() if volume.GetImageData() else 0


def file_of(volume: Node) -> Path | None:
    storage = volume.GetStorageNode() if volume else None
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def facts_of(volume: Node) -> dict[str, Any]:
    """The `Scan.facts` that are known: from our own record, on the node or in its file, or else from DICOM."""
    if volume.GetAttribute(SCAN_FACTS) is None and (file := file_of(volume)):
        volume.SetAttribute(SCAN_FACTS, recorded_in(file))  # now, as a saved scene has another file
    if record := volume.GetAttribute(SCAN_FACTS):
        return facts_for(Scan(voxels_of(volume), geometry.own_matrix(volume)), record)
    hierarchy = volume.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    name = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMSeriesModalityAttributeName()
    return {"modality": hierarchy.GetItemAttribute(item, name) if item else ""}


@dataclass(frozen=True, eq=False)
class WarpedSource:
    """Intensities under a non-linear transform, without resampling the volume."""

    own: Scan  # its world is the volume's ijk
    warp: Warp

    def sample(self, ras: Array) -> Array:
        matrix, lattice = np.linalg.inv(self.warp.ijk_to_ras), self.warp.source_ijk
        ijk = np.reshape(ras, (-1, 3)) @ matrix[:3, :3].T + matrix[:3, 3]
        kji = (ijk / np.maximum(self.warp.size - 1, 1))[:, ::-1].T * (np.array(lattice.shape[:3])[:, None] - 1)
        source = [ndimage.map_coordinates(lattice[..., axis], kji, order=1, mode="nearest") for axis in range(3)]
        values = self.own.sample(np.transpose(source))
        values[((ijk < -0.5) | (ijk > self.warp.size - 0.5)).any(axis=1)] = np.nan
        return values.reshape(np.shape(ras)[:-1])


class Scans:
    """Gives volumes to reformats in this process and to kernels in the worker, preparing each only once."""

    def __init__(self, scene: MrmlScene, worker: Worker) -> None:
        self._scene, self._worker = scene, worker
        self._warp: tuple[object, Warp] | None = None
        self._files: dict[str, tuple[Node, object, SharedScan]] = {}  # "own" and "world", of the latest volume
        self._written: list[Path] = []

    def source(self, volume: Node) -> Source:
        """Do not keep it: it points into the node's memory."""
        voxels, matrix = voxels_of(volume), geometry.world_matrix(volume)
        if matrix is None:
            return WarpedSource(Scan(voxels, np.eye(4)), self._warp_of(volume))
        return Scan(voxels, matrix, **facts_of(volume))

    def share(self, volume: Node) -> Steps[SharedScan]:
        voxels, matrix, version = voxels_of(volume), geometry.world_matrix(volume), content_time(volume)
        if not self._has("own", volume, version):
            self._keep("own", volume, version, SharedScan((yield from self._copy(voxels)), np.eye(4)))
        own = replace(self._files["own"][2], facts=facts_of(volume))
        if matrix is not None:
            return replace(own, ijk_to_ras=matrix)
        placed = (version, geometry.placement(volume))
        if not self._has("world", volume, placed):
            world = yield from self._worker.call(resample, own, self._warp_of(volume), self._new_file())
            self._keep("world", volume, placed, world)
        return self._files["world"][2]

    def tidy(self) -> None:
        """Delete copies that no volume in the scene needs. Call it only between jobs."""
        self._files = {kind: kept for kind, kept in self._files.items() if is_in(self._scene, kept[0])}
        needed = {shared.file for _, _, shared in self._files.values()}
        for file in set(self._written) - needed:
            try:
                file.unlink(missing_ok=True)
                self._written.remove(file)
            except PermissionError:  # Windows, while the worker maps it
                pass

    def _warp_of(self, volume: Node) -> Warp:
        key = (volume.GetID(), volume.GetImageData().GetDimensions(), geometry.placement(volume))
        if self._warp is None or self._warp[0] != key:
            self._warp = key, geometry.warp_of(volume)
        return self._warp[1]

    def _has(self, kind: str, volume: Node, version: object) -> bool:
        kept = self._files.get(kind)
        return kept is not None and kept[:2] == (volume, version) and kept[2].file.exists()

    def _keep(self, kind: str, volume: Node, version: object, shared: SharedScan) -> None:
        self._files[kind] = volume, version, shared

    def _new_file(self) -> Path:
        self._written.append(self._worker.folder / f"scan-{uuid.uuid4().hex}.npy")
        return self._written[-1]

    def _copy(self, voxels: Array) -> Steps[Path]:
        path, slices = self._new_file(), max(1, BYTES_PER_STEP // voxels[0].nbytes)
        header = {"descr": voxels.dtype.str, "fortran_order": False, "shape": voxels.shape}
        try:
            with path.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                for first in range(0, len(voxels), slices):
                    self._worker.progress = (first / len(voxels), "Preparing the scan")
                    file.write(np.ascontiguousarray(voxels[first : first + slices]).data)
                    yield
        except OSError as error:
            raise InputError(f"The scan could not be copied to {path.parent}: {error.strerror}.") from error
        return path
