"""Tubes of known shape, and distances to them."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

import bayesvessel as bv
from bayesvessel.model import polyline

neck = cache(bv.neck_phantom)


def helix(scale=1.0):
    turn = np.linspace(0, 5, 120)
    return scale * np.c_[7 * np.cos(turn), 7 * np.sin(turn), 8 * turn]


def line(start, end):
    return np.linspace(start, end, 200, dtype=float)


def gaps(these, those):
    """Distance from each of these points to the curve through those."""
    return KDTree(polyline.resample(those, 0.05)).query(these)[0]


def at(track, mm):
    return polyline.interpolate(np.array([mm]), track.arc_length, track.points)[0]


def painted(*tubes, shape=(120, 64, 64), noise=10):
    """A CT on a 0.5 mm grid from the origin, of tubes (points, radius, HU); later ones cover earlier ones."""
    grid = np.indices(shape)[::-1].reshape(3, -1).T * 0.5
    voxels = np.full(len(grid), 40.0)
    for points, radius, value in tubes:
        distance = KDTree(points).query(grid, distance_upper_bound=radius + 3)[0]
        voxels += (0.5 + 0.5 * np.tanh((radius - distance) / 0.5)) * (value - voxels)
    voxels += np.random.default_rng(0).normal(0, noise, len(grid))
    return bv.Scan(voxels.reshape(shape).astype(np.int16), np.diag([0.5, 0.5, 0.5, 1]), "CT")
