"""The geometry of a carotid fork, after Thomas et al. 2005.

Two centerlines run from the common carotid, one up each branch. A branch's point 0 is where its centerline leaves the
other's tube. Its point n is n inscribed spheres on: each step is the radius where it starts. The common carotid's
point 0 is a sphere upstream of those two, and its points count upstream.
"""

from __future__ import annotations

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from ..model.artery import Artery
from ..model.track import Track, join
from ..model.workup import Fork
from .tree import downstream

AREA_SPHERES = {"common": -3, "internal": 5, "external": 1}
FINE_MM = 0.05
APART_WITHIN_MM = 40.0  # of the fork


class _Line:
    """From the common carotid up one branch."""

    def __init__(self, common: Track, branch: Track) -> None:
        before = polyline.nearest_index(common.points, branch.points[0])
        track = join(common, before, branch, 0)
        self.along, self.fork = polyline.even_positions(track.length, FINE_MM), float(track.arc_length[before])
        self.points, self.radii = (
            polyline.interpolate(self.along, track.arc_length, each) for each in (track.points, track.radii)
        )
        self.tube = track

    def leaves(self, other: _Line) -> int | None:
        rows = np.flatnonzero((self.along >= self.fork) & (self.along < self.fork + APART_WITHIN_MM))
        gaps = np.linalg.norm(self.points[rows, None] - other.tube.points, axis=2) - other.tube.radii
        outside = rows[gaps.min(axis=1) > 0]
        return int(outside[0]) if len(outside) else None

    def step(self, row: int | None, spheres: int) -> int | None:
        """None if the line is too short."""
        for _ in range(abs(spheres)):
            if row is None:
                break
            way = 1 if spheres > 0 else -1
            beyond = np.linalg.norm(self.points[row::way] - self.points[row], axis=1) >= self.radii[row]
            row = row + way * int(beyond.argmax()) if beyond.any() else None
        return row


def measure_fork(common: Artery, internal: Artery, external: Artery) -> Fork | None:
    """None if one of the three is too short for its spheres."""
    inner, outer = (_Line(_axis(common), _axis(branch)) for branch in (internal, external))
    marks = []
    for line, other, spheres in ((inner, outer, "internal"), (outer, inner, "external")):
        steps = (-1 + AREA_SPHERES["common"], -1, 0, 1, AREA_SPHERES[spheres])
        origin = line.leaves(other)
        rows = [row for count in steps if (row := line.step(origin, count)) is not None]
        if len(rows) < len(steps):
            return None
        marks.append(line.points[rows])
    (*_, inner_0, inner_1, inner_far), (*_, outer_0, outer_1, outer_far) = marks
    common_far, common_0 = (marks[0][:2] + marks[1][:2]) / 2
    # Past the point where the two lines part, the trunk has no centerline of its own.
    last = min(polyline.nearest_index(inner.points, common_0), int(np.searchsorted(inner.along, inner.fork)))
    inflow = inner.points[last] - inner.points[inner.step(last, -1) or 0]

    corners = np.array([marks[0][1], inner_0, outer_0, marks[1][1]])
    normal = polyline.unit(np.cross(corners[2] - corners[0], corners[3] - corners[1]))
    vectors = polyline.unit(np.array([inflow, inner_1 - inner_0, outer_1 - outer_0]))
    rises = np.degrees(np.arcsin(np.clip(vectors @ normal, -1, 1)))
    trunk, inward, outward = polyline.unit(vectors - np.outer(vectors @ normal, normal))
    of_common, of_internal, of_external = (
        _area_at(artery, point)
        for artery, point in ((common, common_far), (internal, inner_far), (external, outer_far))
    )
    return Fork(
        _angle(inward, outward),
        _angle(trunk, inward),
        float(abs(rises[1] - rises[0])),
        (of_internal + of_external) / of_common,
        (of_internal / of_common) ** 0.5,
        (of_external / of_common) ** 0.5,
        (of_external / of_internal) ** 0.5,
    )


def _axis(artery: Artery) -> Track:
    """Downstream through the contours' centres, which follow a branch out of the fork more closely than its track."""
    lumen = artery.stenosis.lumen
    axis = Track(lumen.centres, lumen.least_diameters / 2, lumen.confidence)
    return axis if downstream(artery) is artery.track else axis.reversed()


def _angle(one: Array, other: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(one @ other, -1, 1))))


def _area_at(artery: Artery, point: Array) -> float:
    lumen = artery.stenosis.lumen
    return float(lumen.areas[polyline.nearest_index(lumen.centres, point)])
