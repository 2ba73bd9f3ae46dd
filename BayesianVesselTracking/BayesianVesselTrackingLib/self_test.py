"""A short run through the module on the demo. Slicer's "Reload and Test" and the project's own tests both run it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bayesvessel import neck_phantom

from .logic import Logic
from .nodes.geometry import control_points
from .nodes.volumes import voxels_of


def run_self_test(logic: Logic, say: Callable[[str], object] = print) -> None:
    """Raises AssertionError at the first thing that is wrong. It adds the demo and one vessel to the scene."""

    def check(passed: object, claim: str) -> None:
        if not passed:
            raise AssertionError(f"Not true: {claim}")
        say(claim)

    truth, (volume, click) = neck_phantom(), logic.load_demo()
    vessel = logic.track(volume, click)
    points = control_points(vessel.curve)
    off = np.linalg.norm(points[:, None] - truth.truth.points, axis=2).min(axis=1)
    check(len(points) > 300 and np.median(off) < 0.5, "The curve follows the demo's carotid.")
    check(voxels_of(vessel.label_map).any(), "The label map holds the tube.")
    percent = vessel.stenosis.nascet_percent if vessel.stenosis else None
    check(percent is not None and abs(percent - truth.nascet_percent) < 10, "The grade is the demo's.")

    logic.review.enter_layout()
    front = voxels_of(logic.review.cpr.volume).copy()
    logic.review.set(angle=logic.review.settings.angle - 90 if logic.review.settings.angle > 0 else 90)
    check(not np.array_equal(front, voxels_of(logic.review.cpr.volume)), "The CPR turns.")

    logic.trim(vessel, start_mm=20)
    radii = vessel.curve.GetMeasurement("Radius").GetControlPointValues().GetNumberOfTuples()
    check(radii == vessel.curve.GetNumberOfControlPoints() < len(points), "Trimming shortens the curve and its radii.")
    logic.undo(vessel)
    check(np.allclose(control_points(vessel.curve), points), "Undo brings the curve back.")
