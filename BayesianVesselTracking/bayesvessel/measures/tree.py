"""How a scan's arteries join, and their lumens as one label map."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..errors import InputError
from ..lumen.segments import lumen_labels
from ..model import polyline
from ..model.arrays import Array
from ..model.artery import Arteries, Artery
from ..model.scan import Scan
from ..model.track import Track

TOUCHES_MM = 1.5  # beyond the wall of the other artery


def downstream(artery: Artery) -> Track:
    track = artery.centerline
    return track.reversed() if track.course and not track.course.runs_downstream else track


def filling(arteries: Arteries, names: Iterable[str] | None = None) -> list[Artery]:
    """Those that have a lumen, of these or of all."""
    chosen = arteries.values() if names is None else map(arteries.named, dict.fromkeys(names))
    if not (found := [artery for artery in chosen if artery.track is not None]):
        raise InputError("None of these arteries fills with contrast, so there is no lumen to write.")
    return found


def clearance(point: Array, track: Track) -> float:
    """How far a point lies outside the track's tube; less than zero within it."""
    return float((np.linalg.norm(track.points - point, axis=1) - track.radii).min())


def parents_of(arteries: Arteries) -> dict[str, str]:
    """For each artery, the one that it starts in. Two that start together, as at a fork, do not feed each other."""
    tracks = {name: downstream(artery) for name, artery in arteries.items() if artery.track is not None}
    parents: dict[str, str] = {}
    for name, track in tracks.items():
        start = track.points[0]
        feeders = {
            other: gap
            for other, theirs in tracks.items()
            if (gap := clearance(start, theirs)) < TOUCHES_MM
            and theirs.position_of(start) > min(2 * theirs.radii[0], theirs.length / 2)
            and name not in lineage(other, parents)
        }
        if feeders:
            parents[name] = min(feeders, key=feeders.__getitem__)
    return parents


def lineage(name: str, parents: dict[str, str]) -> list[str]:
    """From the root of its tree down to this artery."""
    return [*lineage(parents[name], parents), name] if name in parents else [name]


def with_inflow(artery: Artery, parent: Artery | None) -> Array:
    """The artery's centerline, downstream, after that of the artery that feeds it."""
    points = downstream(artery).points
    if parent is None:
        return points
    before = downstream(parent).points
    return np.concatenate([before[: polyline.nearest_index(before, points[0])], points])


def artery_labels(scan: Scan, arteries: Arteries) -> Scan:
    """On the scan's grid, cropped: the lumen of the first artery is 1, that of the second 2, and so on."""
    lumens = [artery.stenosis.lumen for artery in filling(arteries)]
    box = scan.crop_around(np.concatenate([one.contours.reshape(-1, 3) for one in lumens]), 2 * scan.spacing.max())
    labels = Scan(np.zeros(box.voxels.shape, np.uint8), box.ijk_to_ras)
    for value, artery in reversed(list(enumerate(arteries.values(), 1))):  # a parent keeps what it shares
        if artery.track is not None:
            own = lumen_labels(scan, artery.stenosis.lumen)
            corner = np.rint(labels.to_ijk(own.ijk_to_ras[:3, 3])).astype(int)[::-1]
            labels.voxels[tuple((np.argwhere(own.voxels == 1) + corner).T)] = value
    return labels
