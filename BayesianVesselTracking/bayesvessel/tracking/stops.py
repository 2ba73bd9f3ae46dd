"""Why a path ends where it does."""

import numpy as np

from ..imaging.voxels import Voxels, values_at
from ..model.arrays import Array
from ..model.polyline import unit
from ..model.scan import Scan
from ..model.track import StopReason
from .hypotheses import AT_EDGE, AT_LIMIT, TOO_NARROW, TOO_WIDE, headings_of, positions_of
from .rays import RAYS
from .section import Look

_OF_FATE = {
    AT_EDGE: StopReason.LEFT_SCAN,
    AT_LIMIT: StopReason.LENGTH_LIMIT,
    TOO_WIDE: StopReason.JOINED_LARGER_VESSEL,
    TOO_NARROW: StopReason.TOO_SMALL,
}


def stop_reason(scan: Scan, voxels: Voxels, look: Look, path: Array) -> StopReason:
    """For a path of nodes that runs towards the end in question."""
    tip = path[-1]
    if tip["fate"] in _OF_FATE:
        return _OF_FATE[tip["fate"]]
    way = unit(headings_of(path[-4:]).mean(axis=0))
    reach = max(tip["radius"], tip["calibre"]) + 3 * look.blur
    ahead = positions_of(path[-1:]) + 1.3 * reach * RAYS[RAYS @ way > 0.6]
    slices = scan.to_ijk(ahead)[:, 2]
    if any(((slices > first - 1) & (slices < after)).mean() > 0.3 for first, after in scan.gaps):
        return StopReason.SCAN_GAP
    if scan.contains(ahead).mean() < 0.5:
        return StopReason.LEFT_SCAN
    last_stretch = path[path["length"] > tip["length"] - 8 * look.calibre]
    if np.median(last_stretch["radius"]) < max(0.65 * look.calibre, 2 * look.blur):
        return StopReason.TOO_SMALL
    values = values_at(voxels, ahead)
    if np.median(values) > tip["lumen"] - 0.5 * look.contrast:
        like_lumen = abs(values - tip["lumen"]) < 0.15 * look.contrast
        return StopReason.JOINED_LARGER_VESSEL if like_lumen.mean() > 0.8 else StopReason.LOST
    return StopReason.LUMEN_ENDS
