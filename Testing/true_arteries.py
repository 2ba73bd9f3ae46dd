"""Graded arteries made from a phantom's truth alone, so that tests of what follows do not hang on the tracker."""

from dataclasses import replace
from functools import cache

import numpy as np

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
