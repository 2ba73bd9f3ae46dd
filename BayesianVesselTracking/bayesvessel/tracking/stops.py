"""Why a path ends where it does. Only a clear, blunt end in a clean scan is an end of the lumen."""

from __future__ import annotations

import numpy as np

from ..imaging.voxels import values_at
from ..model.arrays import Array
from ..model.polyline import unit
from ..model.scan import Scan
from ..model.track import StopReason
from .observation import STENCIL, Observer

LOOK_AHEAD = np.linspace(0.6, 2.0, 6)  # scales beyond the tip
LAST_NODES = 5  # those that speak for the tip
UNSCANNED_HU = -800.0  # no artery ends in air: this is the padding outside the reconstruction circle
BLIND_BLEND_MM = 1.2  # slices blended from this far apart can hide a vessel that runs along them
SMALL_VOXELS, SMALL_MM = 1.3, 0.75  # a radius under either fades out of sight without ending
LIKE_BLOOD = 0.2  # of its contrast: a tip with nothing but blood ahead
DARK = 0.35  # of the blood's contrast: a clot
SURE_END = 0.9  # the probability that an end needs among such slices


def at_border(scan: Scan, observer: Observer, nodes: Array) -> Array:
    """For each observation, whether the scan ends within its view, along its axis."""
    reach = LOOK_AHEAD[-1] * np.hypot(nodes["radius"], STENCIL.least_scale)[:, None] * nodes["tangent"]
    ends = nodes["centre"] + np.array([-reach, reach])
    return np.asarray((~scan.contains(ends) | (values_at(observer.voxels, ends) < UNSCANNED_HU)).any(axis=0))


def stop_reason(scan: Scan, observer: Observer, nodes: Array) -> StopReason:
    """For observations that lead up to the end in question."""
    last, tip = nodes[-LAST_NODES:], nodes[-1]
    radius, way = float(last["radius"].max()), unit(tip["centre"] - nodes["centre"][-3:][0])
    ahead = tip["centre"] + np.outer(LOOK_AHEAD * np.hypot(radius, STENCIL.least_scale), way)
    slices, values = scan.to_ijk(np.r_[last["centre"][-2:], ahead])[:, 2], values_at(observer.voxels, ahead)
    if any(((slices > first - 1) & (slices < after)).any() for first, after in scan.gaps):
        return StopReason.SCAN_GAP
    if not scan.contains(ahead).all() or (observer.levels.is_ct and values.min() < UNSCANNED_HU):
        return StopReason.LEFT_SCAN
    if radius < max(SMALL_VOXELS * scan.spacing.min(), SMALL_MM):
        return StopReason.TOO_SMALL
    contrast = tip["blood"] - observer.levels.tissue
    if np.abs(values - tip["blood"]).max() < LIKE_BLOOD * contrast:
        return StopReason.JOINED_LARGER_VESSEL
    blends = observer.voxels.blend_distances
    is_blind = np.interp(slices, np.arange(len(blends)), blends).max() > BLIND_BLEND_MM
    is_dark = np.median(values) - observer.levels.tissue < DARK * contrast
    if is_dark and last["dead_end"].max() > (SURE_END if is_blind else 0.5):
        return StopReason.LUMEN_ENDS
    return StopReason.SCAN_GAP if is_blind else StopReason.LOST
