"""A lumen with one section as a user has drawn it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..model.arrays import Array
from ..model.lumen import ANGLES, DIRECTIONS, SPOKES, Lumen

DRAWN_ERROR_MM = 0.15  # of a diameter that a person has set
OFF_PLANE_MM, OFF_CENTRE_MM = 3.0, 30.0  # points farther from a section were not drawn on it
LEAST_DIAMETER_MM = 0.1


def with_caliper(lumen: Lumen, row: int, ends: Array) -> Lumen:
    """The contour is stretched along the caliper, which becomes its least diameter."""
    if len(ends) != 2:
        raise InputError(f"A caliper has two ends, not {len(ends)}.")
    flat = _in_plane(lumen, row, ends)
    across, up = flat[0] - flat[1]
    if (length := float(np.hypot(across, up))) < LEAST_DIAMETER_MM:
        raise InputError(f"A caliper's ends must be at least {LEAST_DIAMETER_MM} mm apart within the section.")
    angle = np.arctan2(up, across)
    spoke = round(angle / ANGLES[1])
    turn, half = angle - spoke * ANGLES[1], spoke % (SPOKES // 2)  # the axes turn a little, to lay a spoke on it
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) @ lumen.axes[row]
    stretch = 1 + np.cos(ANGLES - ANGLES[half]) ** 2 * (length / lumen.chords[row, half] - 1)
    radii = _at_least(lumen.radii[row] * stretch, length * 1.001)
    radii[[half, half + SPOKES // 2]] = length / 2
    return _with_section(lumen, row, flat.mean(axis=0), axes, radii, "caliper moved")


def with_contour(lumen: Lumen, row: int, points: Array) -> Lumen:
    """`points` go round the lumen in order. Each spoke from their centroid ends where it first meets them."""
    if len(points) < 3:
        raise InputError(f"A contour needs at least three points, not {len(points)}.")
    flat = _in_plane(lumen, row, points)
    following = np.roll(flat, -1, axis=0)
    areas = _cross(flat, following) / 2
    if abs(areas.sum()) < LEAST_DIAMETER_MM**2:
        raise InputError("The contour encloses no area. Give its points in order, once round the lumen.")
    centre = areas @ (flat + following) / (3 * areas.sum())
    starts, sides = flat - centre, following - flat
    with np.errstate(divide="ignore", invalid="ignore"):
        facing = _cross(DIRECTIONS[:, None], sides)
        reach, share = _cross(starts, sides) / facing, _cross(starts, DIRECTIONS[:, None]) / facing
    radii = np.where((reach > 0) & (abs(share - 0.5) <= 0.5 + 1e-9), reach, np.inf).min(axis=1)
    if not np.isfinite(radii).all():
        raise InputError("The contour does not go round its own centre. Draw a rounder one, or move the caliper.")
    return _with_section(lumen, row, centre, lumen.axes[row], radii, "contour redrawn")


def no_narrower_than(lumen: Lumen, row: int, start_mm: float, stop_mm: float) -> Lumen:
    """A lesion whose narrowest section has been widened is nowhere tighter than that."""
    radii, within = lumen.radii.copy(), (lumen.positions >= start_mm) & (lumen.positions <= stop_mm)
    within[row] = False
    radii[within] = _at_least(radii[within], lumen.least_diameters[row] * 1.001)
    return replace(lumen, radii=radii)


def _at_least(radii: Array, diameter: float) -> Array:
    return np.asarray(radii * np.maximum(diameter / (radii + np.roll(radii, SPOKES // 2, axis=-1)), 1))


def _cross(first: Array, second: Array) -> Array:
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def _in_plane(lumen: Lumen, row: int, points: Array) -> Array:
    offsets = points - lumen.centres[row]
    flat = offsets @ lumen.axes[row].T
    if abs(offsets @ np.cross(*lumen.axes[row])).max() > OFF_PLANE_MM or abs(flat).max() > OFF_CENTRE_MM:
        raise InputError(f"These points do not lie on the section at {lumen.positions[row]:.1f} mm. Are they RAS mm?")
    return np.asarray(flat)


def _with_section(lumen: Lumen, row: int, centre: Array, axes: Array, radii: Array, what: str) -> Lumen:
    def put(values: Array, value: Array | float) -> Array:
        changed = values.copy()
        changed[row] = value
        return changed

    return replace(
        lumen,
        centres=put(lumen.centres, lumen.centres[row] + centre @ lumen.axes[row]),
        axes=put(lumen.axes, axes),
        radii=put(lumen.radii, radii),
        diameter_errors=put(lumen.diameter_errors, min(lumen.diameter_errors[row], DRAWN_ERROR_MM)),
        confidence=put(lumen.confidence, 1.0),
        measured=put(lumen.measured, True),
        artefact=None if lumen.artefact is None else put(lumen.artefact, 0.0),
    ).noting(f"{what} at {lumen.positions[row]:.1f} mm")
