"""Scans, transforms and edits that the module's tests share."""

from functools import cache

import numpy as np
import slicer
import vtk
from scipy.spatial import KDTree

from BayesianVesselTrackingLib.nodes.geometry import own_matrix, set_control_points
from BayesianVesselTrackingLib.nodes.volumes import add_scan, voxels_of
from bayesvessel.model import polyline
from bayesvessel.model.scan import Scan
from bayesvessel.phantom import neck_phantom


@cache
def phantom():
    return neck_phantom(small=True)


def distances(points, line):
    return KDTree(polyline.resample(np.asarray(line, float), 0.02)).query(points)[0]


def radii_of(curve):
    values = curve.GetMeasurement("Radius").GetControlPointValues()
    return np.array([values.GetValue(index) for index in range(values.GetNumberOfTuples())])


def labelled_points(label_map):
    """The world positions of a label map's labelled voxels."""
    return Scan(voxels_of(label_map), own_matrix(label_map)).to_ras(np.argwhere(voxels_of(label_map))[:, ::-1])


def contents(scene):
    return [(node.GetID(), node.GetName()) for node in scene.GetNodes()]


def drawn_curve(scene, points):
    curve = scene.AddNewNodeByClass("vtkMRMLMarkupsCurveNode", "Drawn")
    set_control_points(curve, np.array(points))
    return curve


def linear_transform(scene, degrees=30, shift=(40, -15, 100)):
    turn = vtk.vtkTransform()
    turn.Translate(shift)
    turn.RotateWXYZ(degrees, 1, 2, 3)
    node = scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(turn.GetMatrix())
    return node


def spline_transform(scene, scan):
    """Bends the scan by a few mm."""
    anchors = np.vstack([scan.corners(), scan.corners().mean(axis=0)])
    spline, source, target = vtk.vtkThinPlateSplineTransform(), vtk.vtkPoints(), vtk.vtkPoints()
    for anchor, shift in zip(anchors, [(10, 0, 0)] * 8 + [(14, 3, 0)], strict=True):
        source.InsertNextPoint(anchor)
        target.InsertNextPoint(anchor + shift)
    spline.SetBasisToR()
    spline.SetSourceLandmarks(source)
    spline.SetTargetLandmarks(target)
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(spline)
    return node


def to_world(transform_node, points):
    return np.array([transform_node.GetTransformToParent().TransformPoint(point) for point in np.atleast_2d(points)])


def tilted_uneven_volume(scene, scan):
    """The scan as Slicer loads a tilted series with missing slices: an even stack under a grid transform."""
    kept = np.r_[0:70, 70 : scan.size[2] : 2]
    column, row = np.meshgrid(*map(np.arange, scan.size[:2]))
    true = scan.to_ras([np.stack([column, row + 0.15 * (k - 50), np.full_like(row, k)], axis=-1) for k in kept])
    volume = add_scan(scene, Scan(np.rint(scan.sample(true, outside=-50)).astype(np.int16), scan.ijk_to_ras), "Tilted")
    shifts = true[:, 0, 0] - scan.to_ras([(0, 0, k) for k in range(len(kept))])
    grid, directions = vtk.vtkImageData(), vtk.vtkMatrix4x4()
    grid.SetOrigin(volume.GetOrigin())
    grid.SetDimensions(2, 2, len(kept))
    grid.SetSpacing(scan.spacing * [*scan.size[:2], 1])
    grid.AllocateScalars(vtk.VTK_DOUBLE, 3)
    volume.GetIJKToRASDirectionMatrix(directions)
    transform = slicer.vtkOrientedGridTransform()
    transform.SetGridDirectionMatrix(directions)
    transform.SetDisplacementGridData(grid)
    node = scene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(transform)
    slicer.util.arrayFromGridTransform(node)[:] = shifts[:, None, None]
    volume.SetAndObserveTransformNodeID(node.GetID())
    return volume
