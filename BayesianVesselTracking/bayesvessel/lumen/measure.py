"""From a track to its lumen."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..model import polyline
from ..model.lumen import Lumen
from ..model.scan import Scan
from ..model.track import StopReason, Track
from .appearance import Appearance, Blur
from .outline import CENTRE, TERMS, Chain, Outlines
from .planes import Planes
from .refit import refit
from .survey import Survey, survey
from .view import View
from .wall_fit import WallFit, diameter_errors, fit_walls

LEAST_WALL_SEEN = 0.4


def measure_lumen(scan: Scan, track: Track) -> Lumen:
    """A contour of the bright lumen every 0.5 mm along the track. The track's radii are only a first guess."""
    if scan.size.min() < 2:
        raise InputError("A lumen's cross-sections need a 3D scan, and this one is a single slice.")
    if not scan.contains(track.points).any():
        raise InputError("The track lies outside the scan. Was it traced in another one?")
    planes = Planes.along(track)
    count, blur = len(planes.positions), Blur.usual(scan)
    track_radii = np.maximum(np.interp(planes.positions, track.arc_length, track.radii), blur.in_slice)
    chain = Chain.about(track_radii, planes.step)
    expected = chain.expected
    view, nowhere = View.around(scan, planes.origins), np.zeros(count, bool)

    if found := survey(view, planes, expected):
        planes, look, fit = refit(found, planes, fit_walls(found.view, planes, found.look, chain, found.terms))
    else:  # the contours are then the track's circles, and none counts as measured
        look = Appearance(np.zeros(count), 0.0, 0.0, blur)
        found = Survey(view, look, expected, nowhere, nowhere, None)
        fit = WallFit(expected, np.zeros((count, TERMS, TERMS)), np.zeros(count), np.zeros(count))
    return Lumen(
        positions=planes.positions,
        centres=planes.to_ras(fit.terms[:, CENTRE]),
        axes=planes.axes,
        radii=Outlines.of(fit.terms).radii,
        diameter_errors=diameter_errors(fit, look.blur.in_slice, planes.step),
        confidence=np.interp(planes.positions, track.arc_length, track.confidence),
        measured=(fit.wall_seen >= LEAST_WALL_SEEN) & ~found.dimmed,
        in_bone=found.in_bone,
        blood=look.blood,
        tissue=look.tissue,
        blur=np.array([look.blur.in_slice, look.blur.across]),
        calcium=found.calcium,
        stop_reasons=(_stop_reason(view, track, 0), _stop_reason(view, track, -1)),
    )


def _stop_reason(view: View, track: Track, end: int) -> StopReason:
    """A lumen that fades where slices are missing is not occluded."""
    reason, outward = track.stop_reasons[end], polyline.tangents(track.points)[end] * (1 if end else -1)
    onward = track.points[end] + np.linspace(-1, 4, 11)[:, None] * outward
    return StopReason.SCAN_GAP if reason is StopReason.LUMEN_ENDS and view.trust(onward).min() < 0.05 else reason
