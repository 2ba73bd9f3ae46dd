"""From a track to its lumen."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..imaging.blending import blend_distances
from ..imaging.directions import GOLDEN_ANGLE
from ..imaging.levels import least_blood, levels_near, pooled_blood
from ..imaging.smoothing import smooth
from ..imaging.spokes import Levels
from ..imaging.units import require_usable_units
from ..imaging.voxels import Voxels, values_at, voxels_of
from ..model import polyline
from ..model.arrays import Array
from ..model.course import Course, Part
from ..model.lumen import ANGLES, SPOKES, Lumen
from ..model.scan import Scan
from ..model.track import Track
from .calcium import NARROWED, PLAQUE_LENGTH_MM, find_calcium
from .planes import Planes
from .sections import Sections, read_sections

BLOOD_STRIDE = 6  # sections: the blood is read every 3 mm
BLOOD_CHANGES_OVER_MM = {True: 25.0, False: 5.0}  # on CT; on MRA, where flow changes it
CLEAR_BLOOD_ERROR = 0.02  # of the contrast, as in a wide, clean section
CLEAR_ERROR_MM = 0.1  # of a diameter, likewise
SMOOTHING_MM = 0.5  # of clear sections. Unclear ones follow their neighbours over a longer way
UNSEEN_ERROR_MM, UNSEEN_ERROR_SHARE = 0.55, 0.12  # a diameter less sure than both was not measured
GAP_MARGIN_MM = 6.0  # the model reads so far along a carotid, and a gap's filler looks like its end
HIDING_BLEND_MM = 2.5  # so far from acquired slices, a stenosis would not show
UNSCANNED_WEIGHT = 1e-9
LEAST_RADIUS_MM = 0.1
DIMMED_RADIUS_MM = 0.9  # a thinner lumen is dim from blur alone
UNKNOWN_ERROR_MM = 0.07  # of a diameter, which the model cannot know: no scan is quite like its simulator
SHORT_LESION_MM, MUCH_DARKER = 4.0, 0.85
_RANK = np.arange(24) + 0.5
_DISC = np.sqrt(_RANK / len(_RANK))[:, None] * np.c_[np.cos(_RANK * GOLDEN_ANGLE), np.sin(_RANK * GOLDEN_ANGLE)]


def require_measurable(scan: Scan, track: Track) -> None:
    if scan.size.min() < 2:
        raise InputError("A lumen's cross-sections need a 3D scan, and this one is a single slice.")
    if not scan.contains(track.points).any():
        raise InputError("The track lies outside the scan. Was it traced in another one?")
    require_usable_units(scan)


def measure_lumen(scan: Scan, track: Track) -> Lumen:
    """A contour of the bright lumen every 0.5 mm along the track. The track's radii are only a first guess."""
    require_measurable(scan, track)
    blends = blend_distances(scan, track.points)
    voxels = voxels_of(scan, blends)
    levels, planes = levels_near(scan, voxels, track.points), Planes.along(track)
    radii, confidence = (
        np.interp(planes.positions, track.arc_length, each) for each in (track.radii, track.confidence)
    )
    blood = _blood_along(voxels, levels, planes, radii)
    width = SMOOTHING_MM / planes.step
    first = read_sections(voxels, levels, planes[::2], radii[::2], blood[::2])
    rough = polyline.interpolate(
        planes.positions,
        planes.positions[::2],
        smooth(np.c_[first.centres, first.radii], _weights(first), width / 2, 2),
    )
    planes = planes.through(rough[:, :3])
    guesses = np.maximum(rough[:, 3], LEAST_RADIUS_MM)
    found = read_sections(voxels, levels, planes, _no_wider_than_bright(voxels, levels, planes, guesses, blood), blood)

    weights = np.where(_was_scanned(scan, planes.origins), _weights(found), UNSCANNED_WEIGHT)
    least = np.maximum(smooth(found.least_diameters, weights, width / np.sqrt(2), 2), 2 * LEAST_RADIUS_MM)
    scanned = weights > UNSCANNED_WEIGHT
    least = np.interp(planes.positions, planes.positions[scanned], least[scanned]) if scanned.any() else least
    centres = planes.origins + smooth(found.centres - planes.origins, weights, 2 * width, 2)
    outlines = _outlines(smooth(found.harmonics.view(float), weights, 2 * width, 2).copy().view(complex), least)
    errors = np.hypot(ndimage.gaussian_filter1d(found.diameter_errors, width, mode="nearest"), UNKNOWN_ERROR_MM)
    artefact, canal = (
        ndimage.gaussian_filter1d(each, 2 * width, mode="nearest") for each in (found.artefact, found.canal)
    )
    is_bright = values_at(voxels, centres) > levels.tissue
    measured = (
        (errors < np.maximum(UNSEEN_ERROR_MM, UNSEEN_ERROR_SHARE * least)) & is_bright & _was_scanned(scan, centres)
    )
    measured &= np.interp(scan.to_ijk(centres)[:, 2], np.arange(len(blends)), blends) < HIDING_BLEND_MM
    nearest = np.searchsorted((track.arc_length[1:] + track.arc_length[:-1]) / 2, planes.positions)
    course = track.course and track.course.at(nearest)
    in_bone = (canal > 0.5) & levels.is_ct & ~_may_be_plaque(course, least, planes.step)
    blur = np.median(found.blur, axis=0)
    return Lumen(
        positions=planes.positions,
        centres=centres,
        axes=planes.axes,
        radii=outlines,
        diameter_errors=errors,
        confidence=confidence,
        measured=measured,
        in_bone=in_bone,
        blood=blood,
        tissue=levels.tissue,
        blur=blur,
        calcium=find_calcium(scan, centres, outlines.mean(axis=1), blood, blur[0], ~in_bone & (found.stent < 0.5))
        if levels.is_ct
        else None,
        stop_reasons=track.stop_reasons,
        course=course,
        artefact=artefact,
    )


def _weights(found: Sections) -> Array:
    return np.minimum((CLEAR_ERROR_MM / found.diameter_errors) ** 2, 1.0) ** 0.5


def _no_wider_than_bright(voxels: Voxels, levels: Levels, planes: Planes, radii: Array, blood: Array) -> Array:
    """A track's radii pass over a very short stenosis, and the model cannot correct so wrong a guess. Where much of
    the disc that they span is dark, the guess is the radius of its bright part."""
    values = values_at(voxels, planes.to_ras(radii[:, None, None] * _DISC))
    shares = (values - levels.tissue) / (blood - levels.tissue)[:, None]
    bright = np.sqrt(shares.clip(0, 1).mean(axis=1))
    usual = ndimage.median_filter(
        bright, round(2 * SHORT_LESION_MM / planes.step) | 1, mode="nearest"
    )  # blur dims every rim
    narrowed = radii * np.where(bright < MUCH_DARKER * usual, (bright / np.maximum(usual, 1e-9)) ** 2, 1)
    return np.asarray(np.maximum(narrowed, np.minimum(radii, DIMMED_RADIUS_MM)))


def _blood_along(voxels: Voxels, levels: Levels, planes: Planes, radii: Array) -> Array:
    """A narrow lumen is dim and a calcified one bright, so the wide, clear sections speak for all."""
    some, reach = planes[::BLOOD_STRIDE], BLOOD_CHANGES_OVER_MM[levels.is_ct] / (BLOOD_STRIDE * planes.step)
    values = values_at(voxels, some.origins)
    blood = (
        np.full(len(values), pooled_blood(values, radii[::BLOOD_STRIDE] ** -2))
        if levels.is_ct
        else ndimage.median_filter(values, 2 * round(reach) + 1, mode="nearest")
    )
    for _ in range(2):
        blood = np.maximum(blood, least_blood(levels))
        found = read_sections(voxels, levels, some, radii[::BLOOD_STRIDE], blood)
        usual, weights = pooled_blood(found.blood, found.blood_errors), (CLEAR_BLOOD_ERROR / found.blood_errors) ** 2
        if levels.is_ct:  # an outlier is calcium or a streak
            weights /= 1 + ((found.blood - usual) / (3 * CLEAR_BLOOD_ERROR * (usual - levels.tissue))) ** 2
        blood = smooth(found.blood, weights / weights.mean(), reach, 1)
    return np.interp(planes.positions, some.positions, np.maximum(blood, least_blood(levels)))


def _outlines(harmonics: Array, least_diameters: Array) -> Array:
    """Radii at `ANGLES`. The model's contour is a mean of the likely ones, which is rounder than any of them, so it is
    pressed along its shortest chord to the least diameter that the model gives."""
    radii = np.maximum(np.fft.irfft(harmonics, SPOKES, norm="forward"), LEAST_RADIUS_MM)
    chords = radii + np.roll(radii, SPOKES // 2, axis=1)
    shortest = chords.min(axis=1, keepdims=True)
    facing = np.cos(ANGLES - ANGLES[chords.argmin(axis=1), None]) ** 2
    share = np.where(least_diameters[:, None] < shortest, facing, 1.0)
    return np.asarray(radii * (1 + share * (least_diameters[:, None] / shortest - 1)))


def _may_be_plaque(course: Course | None, diameters: Array, step: float) -> Array:
    """A ring of plaque can look like a canal. The name tells them apart; without one, only plaque narrows."""
    is_narrowed = diameters < NARROWED[1] * ndimage.maximum_filter1d(diameters, round(PLAQUE_LENGTH_MM / step) | 1)
    if course is None:
        return np.asarray(is_narrowed)
    return np.asarray(course.holds(Part.COMMON_CAROTID, Part.BULB) | course.holds(Part.UNNAMED) & is_narrowed)


def _was_scanned(scan: Scan, points: Array) -> Array:
    slices, inside = scan.to_ijk(points)[:, 2], scan.contains(points)
    margin = GAP_MARGIN_MM / scan.spacing[2]
    for first, after in scan.gaps:
        inside &= (slices <= first - 1 - margin) | (slices >= after + margin)
    return inside
