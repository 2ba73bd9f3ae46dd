"""A short run through the module on a phantom. Slicer's "Reload and Test" and the project's own tests both run it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bayesvessel import neck_phantom

from .logic import Logic
from .nodes.geometry import control_points, set_control_points
from .nodes.scene import Node, add_node
from .nodes.volumes import add_scan, voxels_of

Say = Callable[[str], object]


def check_reformats(logic: Logic, say: Say = print) -> Node:
    """The part that needs no Numba. It returns the phantom's volume."""
    phantom, review = neck_phantom(), logic.review
    volume = add_scan(logic.scene, phantom.scan, "Self-test CTA")
    curve = add_node(logic.scene, "vtkMRMLMarkupsCurveNode", "True centerline")
    set_control_points(curve, phantom.truth.points[::8])
    review.show(curve, volume)
    review.enter_layout()
    review.set(kind="straightened", angle=0)
    front = voxels_of(review.cpr.volume)[0].copy()
    _check(np.median(front[:, front.shape[1] // 2]) > 250, "The CPR has the carotid down its middle.", say)
    review.set(angle=90)
    _check(not np.array_equal(front, voxels_of(review.cpr.volume)[0]), "The CPR turns.", say)
    curve.SetDisplayVisibility(False)
    return volume


def run_self_test(logic: Logic, say: Say = print) -> None:
    """Raises AssertionError at the first thing that is wrong. It adds a phantom and one vessel to the scene."""
    truth, volume = neck_phantom(), check_reformats(logic, say)
    vessel = logic.track(volume, truth.click)
    points = control_points(vessel.curve)
    off = np.linalg.norm(points[:, None] - truth.truth.points, axis=2).min(axis=1)
    _check(len(points) > 300 and np.median(off) < 0.5, "The curve follows the phantom's carotid.", say)
    _check(voxels_of(vessel.label_map).any(), "The label map holds the tube.", say)
    percent = vessel.stenosis.percent if vessel.stenosis else None
    _check(percent is not None and abs(percent - truth.nascet_percent) < 10, "The grade is the phantom's.", say)

    logic.trim(vessel, start_mm=20)
    radii = vessel.curve.GetMeasurement("Radius").GetControlPointValues().GetNumberOfTuples()
    shorter = radii == vessel.curve.GetNumberOfControlPoints() < len(points)
    _check(shorter, "Trimming shortens the curve and its radii.", say)
    logic.undo(vessel)
    _check(np.allclose(control_points(vessel.curve), points), "Undo brings the curve back.", say)


def _check(passed: object, claim: str, say: Say) -> None:
    if not passed:
        raise AssertionError(f"Not true: {claim}")
    say(claim)
