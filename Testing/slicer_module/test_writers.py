"""Each format is read back by a program that shares no code with its writer."""

import csv
import json
from dataclasses import replace

import nrrd
import numpy as np
import pytest
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from bayesvessel import InputError, Scan
from bayesvessel.io.curves import write_markups, write_polydata, write_table
from bayesvessel.io.volumes import write_colour_table, write_labels, write_volume
from sample_vessels import GRIDS, helix, track_through

LABELS = ((1, "Likely vessel", (1.0, 0.6, 0.0)), (3, "Calcium", (0.2, 0.4, 1.0)))
NAME = 'ACI "gauche" é 頸動脈 \\'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Müller 頸 [1]").mkdir()
    return tmp_path / "Müller 頸 [1]"


@pytest.fixture
def track():
    plain = track_through(helix(turns=0.4) + np.array([-40, 15, 100]))
    ramp = np.linspace(0, 1, len(plain.points))
    return replace(plain, radii=1 + ramp, confidence=1 - ramp)


@pytest.fixture
def load(logic):
    def load(path, node_class, storage_class):
        node, storage = map(logic.scene.AddNewNodeByClass, (node_class, storage_class))
        storage.SetFileName(str(path))
        assert storage.ReadData(node)
        return node

    return load


def matrix_of(fill):
    matrix = vtkMatrix4x4()
    fill(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def test_slicer_reads_the_curve_in_place_with_radii_as_vmtk_wants_them(track, folder, load):
    write_markups(track, folder / "curve.mrk.json", NAME)
    curve = load(folder / "curve.mrk.json", "vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsJsonStorageNode")
    np.testing.assert_allclose(slicer.util.arrayFromMarkupsControlPoints(curve, world=True), track.points, atol=1e-4)
    for name, values in (("Radius", track.radii), ("Confidence", track.confidence)):
        np.testing.assert_allclose(vtk_to_numpy(curve.GetMeasurement(name).GetControlPointValues()), values, atol=1e-4)
    document = json.loads((folder / "curve.mrk.json").read_bytes())
    assert document["@schema"].endswith("markups-schema-v1.0.3.json#")
    assert (document["markups"][0]["coordinateSystem"], document["markups"][0]["name"]) == ("LPS", NAME)


@pytest.mark.parametrize("backward", [False, True])
def test_slicer_reads_the_polyline_in_place_with_vmtk_arrays(track, folder, load, backward):
    track = track.reversed() if backward else track
    write_polydata(track, folder / "curve.vtp")
    model = load(folder / "curve.vtp", "vtkMRMLModelNode", "vtkMRMLModelStorageNode")
    np.testing.assert_allclose(slicer.util.arrayFromModelPoints(model), track.points, atol=1e-4)
    assert model.GetPolyData().GetCell(0).GetNumberOfPoints() == len(track.points)
    assert 'Name="SPACE"' in (folder / "curve.vtp").read_text()

    def array(name):
        return slicer.util.arrayFromModelPointData(model, name)

    np.testing.assert_allclose(array("MaximumInscribedSphereRadius"), track.radii)
    np.testing.assert_allclose(array("Radius"), track.radii)
    np.testing.assert_allclose(array("Abscissas"), track.arc_length)
    steps_in_lps = np.gradient(track.points, track.arc_length, axis=0) * (-1, -1, 1)
    assert (array("FrenetTangent") * steps_in_lps).sum(axis=1).min() > 0.99
    assert np.abs((array("ParallelTransportNormals") * steps_in_lps).sum(axis=1)).max() < 0.05


def test_the_table_names_its_units_and_axes(track, folder):
    write_table(track, folder / "curve.csv")
    with (folder / "curve.csv").open(newline="") as file:
        last = {key: float(text) for key, text in list(csv.DictReader(file))[-1].items()}
    place = dict(zip(("r_mm", "a_mm", "s_mm"), track.points[-1], strict=True))
    assert last == pytest.approx({"position_mm": track.length, **place, "radius_mm": 2, "confidence": 0}, abs=1e-4)


@pytest.mark.parametrize("grid", GRIDS)
def test_a_volume_reloads_in_place_on_any_grid(grid, folder, load):
    scan = Scan(np.random.default_rng(0).random((4, 5, 6), np.float32), GRIDS[grid])
    write_volume(scan, folder / "volume.nrrd")
    voxels, header = nrrd.read(str(folder / "volume.nrrd"), index_order="C")
    assert header["space"] == "left-posterior-superior"
    np.testing.assert_array_equal(voxels, scan.voxels)
    in_lps = np.vstack([header["space directions"], header["space origin"]])
    np.testing.assert_allclose(in_lps * (-1, -1, 1), scan.ijk_to_ras[:3].T, atol=1e-9)

    node = load(folder / "volume.nrrd", "vtkMRMLScalarVolumeNode", "vtkMRMLVolumeArchetypeStorageNode")
    in_slicer = Scan(slicer.util.arrayFromVolume(node), matrix_of(node.GetIJKToRASMatrix))
    np.testing.assert_allclose(in_slicer.sample(scan.corners()), scan.sample(scan.corners()), atol=1e-4)


@pytest.mark.parametrize("kind", ["?", "u1", ">i2", "f2", "f8"])
def test_any_voxel_type_and_memory_order_is_written(kind, folder):
    voxels = np.asfortranarray(np.arange(6).reshape(1, 2, 3) % 2).astype(kind)[:, ::-1]
    write_volume(Scan(voxels, np.eye(4)), folder / "volume.nrrd")
    np.testing.assert_array_equal(nrrd.read(str(folder / "volume.nrrd"), index_order="C")[0], voxels)


def test_a_volume_is_not_written_under_another_format_s_name(folder):
    with pytest.raises(InputError, match=r"must end in \.nrrd"):
        write_volume(Scan(np.zeros((2, 2, 2)), np.eye(4)), folder / "volume.nii.gz")


@pytest.mark.parametrize("grid", GRIDS)
def test_slicer_reads_labels_as_named_segments_in_place(grid, folder, load):
    voxels = np.zeros((4, 5, 6), np.uint8)
    voxels[1, 2, 3], voxels[3, 0, 4] = 1, 3
    scan = Scan(voxels, GRIDS[grid])
    write_labels(scan, LABELS, folder / "labels.seg.nrrd")
    node = load(folder / "labels.seg.nrrd", "vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode")
    for index, (value, name, colour) in enumerate(LABELS):
        segment = node.GetSegmentation().GetNthSegment(index)
        assert (segment.GetName(), segment.GetColor()) == (name, colour)
        image = segment.GetRepresentation("Binary labelmap")
        stored = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        ijk = np.argwhere(stored == segment.GetLabelValue())[:, ::-1] + image.GetExtent()[::2]
        found = Scan(stored, matrix_of(image.GetImageToWorldMatrix)).to_ras(ijk)
        np.testing.assert_allclose(found, scan.to_ras(np.argwhere(voxels == value)[:, ::-1]), atol=1e-4)


def test_slicer_reads_the_colour_table(folder, load):
    write_colour_table(LABELS, folder / "labels.ctbl")
    table = load(folder / "labels.ctbl", "vtkMRMLColorTableNode", "vtkMRMLColorTableStorageNode")
    for value, name, colour in LABELS:
        rgba = [0.0] * 4
        table.GetColor(value, rgba)
        assert (table.GetColorName(value), rgba) == (name, pytest.approx([*colour, 1], abs=0.005))


@pytest.mark.parametrize("grid", GRIDS)
def test_a_cropped_segmentation_has_the_whole_scan_as_its_reference(folder, load, grid):
    whole = Scan(np.ones((9, 8, 7), np.uint8), GRIDS[grid])
    crop = whole.crop_around(whole.to_ras([(2.5, 3.5, 4.5)]), 0)
    write_labels(crop, LABELS[:1], folder / "crop.seg.nrrd", whole)
    segmentation = load(
        folder / "crop.seg.nrrd", "vtkMRMLSegmentationNode", "vtkMRMLSegmentationStorageNode"
    ).GetSegmentation()
    geometry = np.array(segmentation.GetConversionParameter("Reference image geometry").split(";")[:22], float)
    np.testing.assert_allclose(geometry, [*whole.ijk_to_ras.ravel(), 0, 6, 0, 7, 0, 8], atol=1e-6)
    image = segmentation.GetNthSegment(0).GetRepresentation("Binary labelmap")
    placed = Scan(crop.voxels, matrix_of(image.GetImageToWorldMatrix))
    np.testing.assert_allclose(placed.to_ras(image.GetExtent()[::2]), whole.to_ras((2, 3, 4)), atol=1e-4)
