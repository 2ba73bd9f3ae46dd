"""Seeds without a click: a coarse sample of the scan is sifted for bright spots that might be tubes."""

from __future__ import annotations

import numpy as np

from ..imaging.levels import least_blood
from ..model.arrays import Array
from ..model.scan import Scan
from .observation import Observer, observe_all
from .prior import IN_LUNG
from .seed import settled

LATTICE_MM = 1.8  # fine enough to hit a vertebral artery in most slices
RING_STEPS = (2, 4)  # of the lattice: clear of a vertebral and of a common carotid
DARK_SPOKES = 6  # of 8. A vein or a bone may touch the artery
DARK_SHARE = 0.6  # a spoke is dark under about half the spot's height
CELL_STEPS = 4  # one candidate is kept in each cube of this many steps
BLOOD_HU = (130.0, 900.0)
AIR_BELOW_HU = -300.0  # the thin bones of the face lie in air, and arteries do not
BRIGHT_QUANTILE, BRIGHT_SHARE = 0.9995, 0.45  # on MRA: the level of the arteries, and how much of it a seed needs
MOST_CANDIDATES = 6000
WORTH_SETTLING, SURE = 0.3, 0.9  # probabilities of an artery

_RING = np.rint(
    np.c_[np.cos(np.arange(8) * np.pi / 4), np.sin(np.arange(8) * np.pi / 4)][None]
    * np.array(RING_STEPS)[:, None, None]
)


def bright_spots(scan: Scan, is_ct: bool) -> tuple[Array, Array, Array, Array]:
    """Points, the axis across which each is ringed by darker tissue, the ring's radius, and the brightness."""
    strides = np.maximum(np.rint(LATTICE_MM / scan.spacing), 1).astype(int)
    margin = max(RING_STEPS)
    values = np.nan_to_num(
        scan.voxels[tuple(slice(None, None, step) for step in strides[::-1])].astype(np.float32), copy=False
    )
    top = 0.0 if is_ct else float(np.quantile(values, BRIGHT_QUANTILE))
    ground = 0.0 if is_ct else float(np.median(values))
    low, high = BLOOD_HU if is_ct else (ground + BRIGHT_SHARE * (top - ground), np.inf)
    kji = np.argwhere((values > low) & (values < high))
    padded = np.pad(values, margin, mode="edge")
    steps = np.array(padded.strides) // padded.itemsize
    places, flat = (kji + margin) @ steps, padded.ravel()
    own, counts = flat[places], []
    for axis in range(3):
        for ring in _RING.astype(int):
            around = flat[places[:, None] + ring @ np.delete(steps, axis)]
            counts.append(((around < (own[:, None] + ground) * DARK_SHARE) & (around > AIR_BELOW_HU)).sum(axis=1))
    best, darkness = np.argmax(counts, axis=0), np.max(counts, axis=0)
    order = np.lexsort((-own, -darkness))
    order = order[darkness[order] >= DARK_SPOKES]
    firsts = np.unique((kji[order] // CELL_STEPS) @ steps, return_index=True)[1]
    chosen = order[np.sort(firsts)[:MOST_CANDIDATES]]
    ways, rings = np.divmod(best[chosen], len(RING_STEPS))
    axes = (scan.ijk_to_ras[:3, :3] / scan.spacing).T[2 - ways]
    return scan.to_ras(kji[chosen, ::-1] * strides), axes, np.array(RING_STEPS)[rings] * LATTICE_MM / 2, own[chosen]


def sure_seeds(
    observer: Observer, points: Array, axes: Array, radii: Array, blood: Array | float, least: float = SURE
) -> Array:
    """The observations that these poses settle into, if surely in an artery; the surest and widest first."""
    known = float(blood) if isinstance(blood, float) else None
    seen = observe_all(observer, points, axes, radii, np.maximum(blood, least_blood(observer.levels)))
    seen = settled(observer, seen[seen["artery"] > WORTH_SETTLING], 2, known)
    seen = seen[(seen["artery"] > least) & (seen["in_air"] < IN_LUNG)]
    return seen[np.argsort((1 - seen["artery"]) / seen["radius"] ** 2, kind="stable")]
