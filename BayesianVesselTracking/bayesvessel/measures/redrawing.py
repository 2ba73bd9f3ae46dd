"""A lumen with one section as a user has drawn it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array
from ..model.lumen import ANGLES, DIRECTIONS, SPOKES, Lumen
from ..model.stenosis import Lesion

DRAWN_ERROR_MM = 0.15  # of a diameter that a person has set
OFF_PLANE_MM, OFF_CENTRE_MM = 3.0, 30.0  # points farther from a section were not drawn on it
LEAST_DIAMETER_MM = 0.1
SAME_MM, SAME_TILT_DEGREES = 0.5, 25.0  # a section's step; a tilt that widens a diameter by a tenth
_NOTE = re.compile(r"(?P<what>caliper moved|contour redrawn) at (?P<mm>[\d.]+) mm")  # as `_with_section` writes it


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
    half = spoke % (SPOKES // 2)
    axes = _turned(lumen.axes[row], angle - spoke * ANGLES[1])  # a little, to lay a spoke on the caliper
    stretch = 1 + np.cos(ANGLES - ANGLES[half]) ** 2 * (length / lumen.chords[row, half] - 1)
    radii = _at_least(lumen.radii[row] * stretch, length * 1.001)
    radii[[half, half + SPOKES // 2]] = length / 2
    return _with_section(lumen, row, _in_world(lumen, row, flat.mean(axis=0)), axes, radii, "caliper moved")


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
    return _with_section(lumen, row, _in_world(lumen, row, centre), lumen.axes[row], radii, "contour redrawn")


def drawn_row(lumen: Lumen, note: str) -> int | None:
    """The section that one of `lumen.edits` speaks of. None for a new name."""
    return lumen.index_at(float(found["mm"])) if (found := _NOTE.fullmatch(note)) else None


def same_row(earlier: Lumen, row: int, lumen: Lumen) -> int | None:
    """The section that cuts the same lumen at the same place and about the same tilt, if there is one."""
    offsets, normal = lumen.centres - earlier.centres[row], np.cross(*earlier.axes[row])
    is_same = abs(np.cross(lumen.axes[:, 0], lumen.axes[:, 1]) @ normal) > np.cos(np.radians(SAME_TILT_DEGREES))
    is_same &= np.linalg.norm(offsets, axis=1) < np.maximum(lumen.radii.max(axis=1), earlier.radii[row].max()) + SAME_MM
    apart = np.where(is_same, abs(offsets @ normal), np.inf)
    return int(apart.argmin()) if apart.min() <= SAME_MM else None


def with_drawn_sections(lumen: Lumen, earlier: Lumen, lesions: Sequence[Lesion]) -> Lumen:
    """With what a user drew on an earlier version of it, wherever that still applies. `lesions` are `lumen`'s own."""
    carried = [
        (note, row, same)
        for note in earlier.edits
        if (row := drawn_row(earlier, note)) is not None and (same := same_row(earlier, row, lumen)) is not None
    ]
    for (_, row, same), lesion in itertools.product(carried, lesions):
        tightest = polyline.nearest_index(earlier.centres, lumen.centres[lumen.index_at(lesion.position)])
        least = earlier.least_diameters[row]
        if lesion.start <= lumen.positions[same] <= lesion.stop and earlier.least_diameters[tightest] >= least:
            lumen = no_narrower_than(lumen, least, lesion)
    for note, row, same in carried:
        axes, radii = _spoke_for_spoke(earlier.axes[row], earlier.radii[row], lumen.axes[same])
        lumen = _with_section(lumen, same, earlier.centres[row], axes, radii, note.partition(" at ")[0])
    return lumen


def no_narrower_than(lumen: Lumen, diameter: float, lesion: Lesion, but_row: int | None = None) -> Lumen:
    """A lesion whose narrowest section has been widened is nowhere tighter than that."""
    radii, within = lumen.radii.copy(), (lumen.positions >= lesion.start) & (lumen.positions <= lesion.stop)
    within &= np.arange(len(within)) != but_row
    radii[within] = _at_least(radii[within], diameter * 1.001)
    return replace(lumen, radii=radii)


def _spoke_for_spoke(axes: Array, radii: Array, others: Array) -> tuple[Array, Array]:
    """The same contour, with its spokes numbered as on other axes, so that a surface through it does not twist."""
    if np.cross(*axes) @ np.cross(*others) < 0:
        axes, radii = axes * [[1], [-1]], radii[-np.arange(SPOKES)]
    across, up = axes @ others[0]
    spoke = round(np.arctan2(up, across) / ANGLES[1])
    return _turned(axes, spoke * ANGLES[1]), np.roll(radii, -spoke)


def _turned(axes: Array, angle: float) -> Array:
    return np.asarray([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] @ axes)


def _in_world(lumen: Lumen, row: int, flat: Array) -> Array:
    return np.asarray(lumen.centres[row] + flat @ lumen.axes[row])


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
        centres=put(lumen.centres, centre),
        axes=put(lumen.axes, axes),
        radii=put(lumen.radii, radii),
        diameter_errors=put(lumen.diameter_errors, min(lumen.diameter_errors[row], DRAWN_ERROR_MM)),
        confidence=put(lumen.confidence, 1.0),
        measured=put(lumen.measured, True),
        artefact=None if lumen.artefact is None else put(lumen.artefact, 0.0),
    ).noting(f"{what} at {lumen.positions[row]:.1f} mm")
