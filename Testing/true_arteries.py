"""Graded arteries made from a phantom's truth alone, so that tests of what follows do not hang on the tracker."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

import bayesvessel as bv
from bayesvessel.lumen.calcium import find_calcium
from bayesvessel.lumen.planes import Planes
from bayesvessel.model import polyline
from bayesvessel.model.lumen import SPOKES

LEFT, RIGHT = "left internal carotid", "right internal carotid"


def true_artery(name, track, scan=None):
    """With its calcium, if the scan is given."""
    planes = Planes.along(track)
    along, count = planes.positions, len(planes.positions)
    centres, radii = (polyline.interpolate(along, track.arc_length, each) for each in (track.points, track.radii))
    course = track.course and track.course.at(np.searchsorted(track.arc_length, along).clip(max=len(track.points) - 1))
    in_bone = course.holds(bv.Part.PETROUS, bv.Part.V2) if course else np.zeros(count, bool)
    blood = np.full(count, 400.0)
    lumen = bv.Lumen(
        along, centres, planes.axes, np.outer(radii, np.ones(SPOKES)), np.full(count, 0.05), np.ones(count),
        np.ones(count, bool), in_bone, blood, 50.0, np.full(2, 0.4),
        scan and find_calcium(scan, centres, radii, blood, 0.4, ~in_bone), track.stop_reasons, course,
    )  # fmt: skip
    return bv.Artery(name, track, bv.grade_stenosis(lumen))


@cache
def patient(**options):
    """A phantom with a 75% stenosis of the left bulb, and its arteries."""
    phantom = bv.head_neck_phantom(**{"spacing": 1.0} | options)
    scan_for = {LEFT: phantom.scan}
    return phantom, bv.Arteries(true_artery(name, track, scan_for.get(name)) for name, track in phantom.truth.items())


def only(arteries, *words):
    return bv.Arteries(one for one in arteries.values() if any(word in one.name for word in words))


def unfilled(arteries, name):
    from bayesvessel.measures import grading

    return arteries.with_artery(replace(arteries[name], track=None, stenosis=grading.unfilled(name)))


def plaque_case(radius, ulcer_mm=0.0, outside=-90.0, seed=0):
    """An upright artery whose lumen is pushed aside and narrowed to this radius within a wall of 4 mm radius."""
    heights = np.arange(-30, 30.01, 0.5)
    lost = (3.2 - radius) * np.cos(np.clip((abs(heights) - 2) / 7, 0, 1) * np.pi / 2) ** 2
    track = bv.Track(np.c_[-0.9 * lost, 0 * lost, heights], 3.2 - lost, np.ones(len(lost)))
    z, y, x = np.meshgrid(*(np.arange(-half, half, 0.2) for half in (32, 10, 10)), indexing="ij", sparse=True)
    gone = np.interp(z, heights, lost)
    values = np.where(np.hypot(x, y) + 0 * z < 4, 50.0, outside)
    calcium = np.hypot(np.hypot((x - 2.2) / 1.3, y / 1.9), z / 3.5) < 1
    values[np.hypot(x + 0.9 * gone, y) < 3.2 - gone] = 400
    if ulcer_mm:
        values[(np.hypot(y, z) < 1.1) & (x > -2) & (x < radius - 0.9 * lost.max() + ulcer_mm)] = 400
    else:
        values[calcium] = 1100
    values = ndimage.gaussian_filter(values, 2)[::2, ::2, ::2]
    matrix = np.diag([0.4, 0.4, 0.4, 1])
    matrix[:3, 3] = -10, -10, -32
    scan = bv.Scan(values + np.random.default_rng(seed).normal(0, 12, values.shape), matrix, "CT")
    truth = {"thickness": 4 + 0.9 * lost.max() - radius, "calcium": calcium.sum() * 0.2**3}
    return scan, true_artery("tube", track, scan), truth
