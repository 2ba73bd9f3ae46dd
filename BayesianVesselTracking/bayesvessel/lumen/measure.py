"""From a track to its lumen and stenosis grade."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..arrays import Array
from ..centerline import Track
from ..errors import InputError
from ..scan import Scan
from .appearance import Appearance, Blur, estimate_blur, estimate_levels
from .calcium import find_calcium, in_bony_canal, is_ct
from .contours import Lumen
from .first_guess import rough_outlines
from .grading import grade_stenosis
from .outline import CENTRE, RADIUS, TERMS, Chain, Outlines
from .planes import Planes
from .stenosis import Stenosis
from .wall_fit import WallFit, diameter_errors, fit_walls

LEAST_WALL_SEEN = 0.4
DEBUG: dict = {}


def measure_stenosis(
    scan: Scan, track: Track, narrowest_mm: float | None = None, reference_mm: float | None = None
) -> Stenosis:
    """The NASCET grade of a tracked artery. The markers are mm along the track; None places them automatically."""
    return grade_stenosis(measure_lumen(scan, track), narrowest_mm, reference_mm)


def measure_lumen(scan: Scan, track: Track) -> Lumen:
    """A contour of the bright lumen every 0.5 mm along the track."""
    if not scan.contains(track.points).any():
        raise InputError("The track lies outside the scan. Was it traced in another one?")
    planes = Planes.along(track)
    look, fit = _fit(scan, planes, np.interp(planes.positions, track.arc_length, track.radii))
    centres, radii = planes.to_ras(fit.terms[:, CENTRE]), Outlines.of(fit.terms).radii

    in_bone, calcium = np.zeros(len(radii), bool), None
    if is_ct(scan, planes, look):
        in_bone = in_bony_canal(scan, planes, fit.terms[:, CENTRE], radii, look)
        calcium = find_calcium(scan, centres, radii, look, ~in_bone)
    return Lumen(
        positions=planes.positions,
        centres=centres,
        axes=planes.axes,
        radii=radii,
        diameter_errors=diameter_errors(fit, look.blur.in_slice, planes.step),
        confidence=np.interp(planes.positions, track.arc_length, track.confidence),
        measured=fit.wall_seen >= LEAST_WALL_SEEN,
        in_bone=in_bone,
        blood=look.blood,
        tissue=look.tissue,
        blur=np.array([look.blur.in_slice, look.blur.across]),
        calcium=calcium,
        stop_reasons=track.stop_reasons,
    )


def warm_up() -> None:
    """Nothing here is compiled."""


def _fit(scan: Scan, planes: Planes, track_radii: Array) -> tuple[Appearance, WallFit]:
    count, blur = len(track_radii), Blur.usual(scan)
    terms = np.zeros((count, TERMS))
    terms[:, RADIUS] = ndimage.gaussian_filter1d(np.maximum(track_radii, blur.in_slice), 4.0, mode="nearest")
    chain = Chain(terms, planes.step)
    look = estimate_levels(scan, planes, terms, blur)
    if look is None:
        unseen = WallFit(terms, np.zeros((count, TERMS, TERMS)), np.zeros(count), np.zeros(count))
        return Appearance(np.zeros(count), 0.0, 0.0, blur), unseen
    terms = rough_outlines(scan, planes, look, chain, terms)
    look = estimate_levels(scan, planes, terms, estimate_blur(scan, planes, Outlines.of(terms), look)) or look
    terms = rough_outlines(scan, planes, look, chain, terms)
    DEBUG.update(rough=terms, look=look, planes=planes)
    return look, fit_walls(scan, planes, look, chain, terms)
