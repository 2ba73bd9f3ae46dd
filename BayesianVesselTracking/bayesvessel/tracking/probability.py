"""How likely each voxel is to lie in the tracked vessel."""

import numpy as np
from scipy.special import ndtr

from ..model import polyline
from ..model.scan import Scan
from ..model.track import Track

TUBE_LABELS = (
    (1, "Tube possible (10 to 50%)", 0.1, (0.25, 0.55, 0.95)),
    (2, "Tube likely (50 to 90%)", 0.5, (1.0, 0.75, 0.2)),
    (3, "Tube very likely (over 90%)", 0.9, (0.9, 0.2, 0.2)),
)
WALL_ERROR_MM = 0.2  # standard deviation of the wall's position where the track is sure
BALLS_AT_ONCE = 10
UNSURE_ERROR = 0.3  # of the radius: what is added to it where the track is surely wrong
TAIL = 4.0  # errors beyond the wall at which the probability is nothing
BALLS_PER_RADIUS, FINEST_MM = 4, 0.25  # so close that their union is smooth


def tube_probability(scan: Scan, track: Track) -> Scan:
    """The probability that each voxel's centre is in the lumen, on the scan's grid, cropped to the vessel.

    A track made with the paper's preset gives the paper's own map, 1 - M.
    """
    if track.visited is not None:
        return track.visited
    along = polyline.even_positions(track.length, max(float(np.median(track.radii)) / BALLS_PER_RADIUS, FINEST_MM))
    points, widths, sureness = (
        polyline.interpolate(along, track.arc_length, each) for each in (track.points, track.radii, track.confidence)
    )
    errors = np.hypot(WALL_ERROR_MM, UNSURE_ERROR * widths * (1 - sureness))
    reach = widths + TAIL * errors
    region = scan.crop_around(points, reach.max())
    whole = Scan(np.zeros(region.voxels.shape, np.float32), region.ijk_to_ras)
    for first in range(0, len(points), BALLS_AT_ONCE):
        some = slice(first, first + BALLS_AT_ONCE)
        centres, radii, confidence = points[some], widths[some], sureness[some]
        box = whole.crop_around(centres, reach[some].max())
        offsets = box.to_ras(np.indices(box.voxels.shape)[::-1].reshape(3, -1).T) - centres[0]
        centres = centres - centres[0]
        squared = (offsets**2).sum(axis=1) - 2 * centres @ offsets.T + (centres**2).sum(axis=1)[:, None]
        depth = (radii[:, None] - np.sqrt(np.maximum(squared, 0))) / errors[some, None]
        deepest = depth.max(axis=0)
        near = deepest > -TAIL
        inside = np.zeros(len(offsets), np.float32)
        inside[near] = ndtr(deepest[near]) * confidence[depth[:, near].argmax(axis=0)]
        np.maximum(box.voxels, inside.reshape(box.voxels.shape), out=box.voxels)
    return whole


def tube_labels(probability: Scan) -> Scan:
    """The probability in the bands of `TUBE_LABELS`; 0 is below them all."""
    labels = np.zeros(probability.voxels.shape, np.uint8)
    for value, _, lowest, _ in TUBE_LABELS:
        labels[probability.voxels >= lowest] = value
    return Scan(labels, probability.ijk_to_ras)
