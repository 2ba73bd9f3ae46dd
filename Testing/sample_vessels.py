"""Grids, curves and results that the tests of reformats, pictures and writers share."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bayesvessel.model import polyline
from bayesvessel.model.scan import Scan
from bayesvessel.model.track import Alternative, StopReason, Track, join


def _grid(axes):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes, (3.3, -7.1, 0.4)
    return matrix


GRIDS = {
    "plain": _grid(np.diag([0.5, 0.5, 0.5])),
    "left-handed": _grid(np.diag([-0.5, 0.5, 0.9])),
    "permuted": _grid([[0, 0, -0.8], [0.5, 0, 0], [0, -0.4, 0]]),
    "oblique": _grid(Rotation.from_euler("xyz", (25, -40, 70), degrees=True).as_matrix() * (0.4, 0.5, 0.8)),
    "sheared": _grid([[-0.5, 0, 0], [0, -0.48, 0], [0, -0.14, 0.7]]),
}


class Coordinate:
    """A source whose intensity is one world coordinate."""

    def __init__(self, axis):
        self.axis = axis

    def sample(self, ras):
        return ras[..., self.axis]


def world_of(view):
    """Where each pixel was really sampled."""
    return np.stack([view.image(Coordinate(axis)) for axis in range(3)], axis=-1)


def helix(radius=12.0, rise=8.0, turns=1.5):
    angles = np.linspace(0, 2 * np.pi * turns, 600)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles), rise * angles])


def hairpin(radius=3.0, leg=25.0):
    """Up, over and down again, in the coronal plane."""
    turn = np.linspace(np.pi, 0, 60)
    bend = np.column_stack([radius * np.cos(turn), 0 * turn, leg + radius * np.sin(turn)])
    return np.vstack([(-radius, 0, 0), bend, (radius, 0, 1)])


def track_through(points, radius=2.0):
    points = polyline.resample(np.array(points, float), 0.5)
    return Track(points, np.full(len(points), radius), np.ones(len(points)), seed=points[len(points) // 2])


def eventful_track(phantom):
    """The phantom's artery with a doubtful stretch, a branch, settings and a map of visits."""
    truth = phantom.truth
    confidence = np.where((truth.arc_length > 60) & (truth.arc_length < 70), 0.2, 0.95)
    external = join(truth, polyline.nearest_index(truth.points, phantom.fork), phantom.external, 0)
    return replace(
        truth,
        confidence=confidence,
        stop_reasons=(StopReason.LEFT_SCAN, StopReason.LOST),
        alternatives=(Alternative(phantom.fork, 0.25, external),),
        settings={"model": "wall", "max_length_mm": 600.0},
        visited=Scan(np.linspace(0, 1, 24, dtype=np.float32).reshape(2, 3, 4), GRIDS["oblique"]),
    )
