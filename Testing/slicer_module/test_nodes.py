import re

import numpy as np
import pytest
import slicer
from hypothesis import given
from hypothesis import strategies as st

import cmake_lists
from BayesianVesselTrackingLib.nodes import geometry
from BayesianVesselTrackingLib.nodes.curve import pulled
from BayesianVesselTrackingLib.nodes.volumes import add_scan, voxels_of
from bayesvessel.model.scan import Scan
from slicer_standin import cases

VECTORS = st.tuples(*[st.floats(-30, 30)] * 3).map(np.array)


@given(st.integers(0, 199), VECTORS)
def test_a_pulled_point_lands_where_it_was_dragged_and_the_curve_never_doubles_back(index, shift):
    line = np.outer(np.arange(200) * 0.5, (0, 0, 1))
    bent = pulled(line, index, line[index] + shift)
    np.testing.assert_allclose(bent[index], line[index] + shift, atol=1e-9)
    assert (np.diff(bent[:, 2]) > 0).all()


@given(st.floats(-180, 180), VECTORS, st.floats(-0.5, 0.5), st.sampled_from([-1, 1]))
def test_a_volume_lies_where_slicer_puts_it(degrees, shift, shear, handedness):
    scene, matrix = slicer.vtkMRMLScene(), np.diag([0.5, 0.7, 1.25 * handedness, 1])
    matrix[1, 2], matrix[:3, 3] = shear, (3, -40, 12)
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(matrix))
    volume.SetAndObserveTransformNodeID((transform := cases.linear_transform(scene, degrees, shift)).GetID())
    ijk = np.array([[4.0, 9, 2]])
    expected = cases.to_world(transform, Scan(np.zeros((2, 2, 2)), matrix).to_ras(ijk))
    np.testing.assert_allclose(
        Scan(np.zeros((2, 2, 2)), geometry.world_matrix(volume)).to_ras(ijk), expected, atol=1e-4
    )
    np.testing.assert_allclose(geometry.world_to_voxels(volume, expected), ijk, atol=1e-3)


@pytest.mark.parametrize("kind", ["u1", ">i2", "i8", "f2", "f8", "?"])
def test_a_scan_of_any_type_becomes_a_volume(logic, kind):
    voxels = np.asfortranarray(np.arange(24).reshape(2, 3, 4).astype(kind))
    np.testing.assert_array_equal(voxels_of(add_scan(logic.scene, Scan(voxels, np.eye(4)), "Any")), voxels)


def test_the_scripting_page_runs(logic, tmp_path, monkeypatch):
    page = (cmake_lists.MODULE.parent / "docs" / "slicer-scripting.md").read_text("utf-8")
    monkeypatch.setattr(slicer, "mrmlScene", logic.scene, raising=False)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    names["logic"].close()
    assert (tmp_path / "left-ica" / "report.html").is_file() and names["vessel"].is_current
