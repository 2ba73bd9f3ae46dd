"""Scans of shapes given by formulas, and lumens given by their diameters, for tests of lumen and stenosis."""

import numpy as np
from scipy import ndimage

from bayesvessel.model.course import Course, Part
from bayesvessel.model.lumen import SPOKES, Lumen
from bayesvessel.model.scan import Scan
from bayesvessel.model.track import StopReason, Track

BLOOD, TISSUE, CALCIUM = 400.0, 40.0, 1200.0
FINE_MM = 0.2


def imaged(layers, length=30.0, half_width=8.0, blur=(0.4, 0.4), grid=None, noise=0.0, seed=0, modality="CT"):
    """A scan around the S axis, from 0 to `length`. Each layer is (mm inside the shape at x, y, z; intensity).

    The shapes are drawn finely, blurred, and only then sampled on `grid` (3x3, a voxel's edges as columns).
    """
    low = np.array([-half_width, -half_width, -3.0])
    high = np.array([half_width, half_width, length + 3.0])
    x, y, z = (np.arange(a, b, FINE_MM, dtype=np.float32) for a, b in zip(low, high, strict=True))
    fine = np.full((len(z), len(y), len(x)), TISSUE, np.float32)
    for depth, intensity in layers:
        share = np.clip(depth(x, y[:, None], z[:, None, None]) / FINE_MM + 0.5, 0, 1)
        fine += share * (intensity - fine)
    fine = ndimage.gaussian_filter(fine, np.array([blur[1], blur[0], blur[0]]) / FINE_MM, mode="nearest", truncate=3.5)
    drawing = Scan(fine, _matrix(np.eye(3) * FINE_MM, low))

    grid = np.diag([0.45, 0.45, 0.6]) if grid is None else np.asarray(grid)
    corners = drawing.corners() @ np.linalg.inv(grid).T
    first = np.ceil(corners.min(axis=0)) + 0.3
    size = (corners.max(axis=0) - first).astype(int)
    matrix = _matrix(grid, grid @ first)
    ijk = np.indices(size[::-1]).reshape(3, -1)[::-1].T
    voxels = drawing.sample(ijk @ grid.T + matrix[:3, 3], outside=TISSUE).reshape(size[::-1])
    if noise:
        grain = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(voxels.shape), 0.6)
        voxels += noise * grain / grain.std()
    return Scan(voxels, matrix, modality)


def _matrix(grid, origin):
    return np.block([[grid, np.reshape(origin, (3, 1))], [np.eye(4)[3]]])


def tube(a, b=None, centre=(0.0, 0.0), turn=0.0):
    """An elliptic tube along S. Its semi-axes and the centre's coordinates are numbers or functions of z."""

    def depth(x, y, z):
        wide, narrow, cx, cy = (value(z) if callable(value) else value for value in (a, b or a, *centre))
        u = (x - cx) * np.cos(turn) + (y - cy) * np.sin(turn)
        v = (y - cy) * np.cos(turn) - (x - cx) * np.sin(turn)
        level = np.hypot(u / wide, v / narrow) + 1e-6
        return (1 - level) * level / (np.hypot(u / wide**2, v / narrow**2) + 1e-6)

    return depth


def nodule(centre, radius, half_length=0.0):
    """A ball, or a capsule along S."""
    cx, cy, cz = centre
    return lambda x, y, z: (
        radius - np.sqrt((x - cx) ** 2 + (y - cy) ** 2 + np.maximum(np.abs(z - cz) - half_length, 0) ** 2)
    )


def waist(normal, least, at, half_length=8.0):
    """A function of z that dips smoothly from `normal` to `least`."""
    return lambda z: normal + (least - normal) * np.cos(np.clip((z - at) / half_length, -1, 1) * np.pi / 2) ** 2


def axis_track(length=30.0, radius=2.0, x=0.0, y=0.0, step=0.5):
    """A track along S. Its radius and place are numbers or functions of z."""
    z = np.arange(0, length + 1e-6, step)
    radii, xs, ys = (value(z) if callable(value) else np.full(len(z), value) for value in (radius, x, y))
    return Track(np.c_[xs, ys, z], radii, np.ones(len(z)))


CAROTID = {
    0: Part.COMMON_CAROTID,
    40: Part.BULB,
    62: Part.NECK,
    125: Part.PETROUS,
    155: Part.CAVERNOUS,
    185: Part.SUPRACLINOID,
}


def round_lumen(
    knots,
    stops=(StopReason.LEFT_SCAN, StopReason.JUNCTION),
    doubtful=None,
    bone=None,
    upward=True,
    parts=CAROTID,
    **course,
):
    """A straight lumen whose diameter follows (position, diameter) knots. `doubtful` and `bone` are (from, to).

    `parts` gives the position at which each part starts; None leaves the vessel without a name.
    """
    positions = np.arange(0, knots[-1][0] + 0.25, 0.5)
    count = len(positions)
    diameters = ndimage.gaussian_filter1d(np.interp(positions, *np.transpose(knots)), 1.0, mode="nearest")

    course = {"kind": "internal carotid", "side": "left", "probability": 1.0, "origin_seen": True} | course

    def within(stretch):
        return np.zeros(count, bool) if stretch is None else (positions >= stretch[0]) & (positions <= stretch[1])

    return Lumen(
        positions=positions,
        centres=np.outer(positions, (0, 0, 1 if upward else -1)),
        axes=np.tile([[-1.0, 0, 0], [0, 1.0, 0]], (count, 1, 1)),
        radii=np.repeat(diameters[:, None] / 2, SPOKES, axis=1),
        diameter_errors=np.full(count, 0.1),
        confidence=np.where(within(doubtful), 0.2, 0.95),
        measured=np.ones(count, bool),
        in_bone=within(bone),
        blood=np.full(count, BLOOD),
        tissue=TISSUE,
        blur=np.array([0.45, 0.5]),
        calcium=None,
        stop_reasons=stops,
        course=parts
        and Course(np.array(list(parts.values()))[np.searchsorted(list(parts), positions, "right") - 1], **course),
    )
