"""Refusing points that are not in a vessel, with the cause."""

import numpy as np

from ..errors import InputError
from ..imaging.units import require_usable_units
from ..imaging.voxels import Voxels, values_at
from ..model.arrays import Array, format_point
from ..model.scan import Scan
from .appearance import in_hounsfield_units
from .rays import RAYS

LEAST_LUMEN_HU, MOST_LUMEN_HU = 110, 1000


def require_volume(scan: Scan) -> None:
    if not isinstance(scan, Scan):
        raise InputError(
            f"Tracking needs a Scan, from read_scan(path) or Scan(voxels, matrix), not {type(scan).__name__}."
        )
    if scan.size.min() < 3:
        size = " x ".join(map(str, scan.size))
        raise InputError(f"Tracking needs a volume, and this scan is {size} voxels. For a 2D image, infer a forest.")
    require_usable_units(scan)


def require_inside(scan: Scan, point: Array, name: str) -> None:
    if not scan.contains(point):
        low, high = scan.corners().min(axis=0), scan.corners().max(axis=0)
        raise InputError(
            f"{name} {format_point(point)} is outside the scan, which spans {format_point(low)} to "
            f"{format_point(high)} in RAS mm.{other_convention_hint(scan, point)}"
        )
    if any(first - 0.5 <= scan.to_ijk(point)[2] < after - 0.5 for first, after in scan.gaps):
        raise InputError(f"{name} {format_point(point)} is in a gap between slices, where nothing was scanned.")


def other_convention_hint(scan: Scan, point: Array) -> str:
    flipped = point * (-1, -1, 1)
    if not scan.contains(flipped):
        return ""
    return f" It would fit if it is in LPS, as DICOM and ITK give points: in RAS that is {format_point(flipped)}."


def tissue_at(scan: Scan, voxels: Voxels, point: Array) -> str | None:
    """What a CT shows at the point, if that cannot be enhanced blood."""
    if not in_hounsfield_units(scan, voxels):
        return None
    value = float(np.median(values_at(voxels, point + RAYS * 0.5 * scan.spacing.min())))
    if LEAST_LUMEN_HU <= value <= MOST_LUMEN_HU:
        return None
    tissue = "air" if value < -300 else "fat" if value < -30 else "muscle or other soft tissue"
    return f"{'bone or calcium' if value > MOST_LUMEN_HU else tissue} ({value:.0f} HU)"


def require_lumen(scan: Scan, voxels: Voxels, point: Array, name: str) -> None:
    if tissue := tissue_at(scan, voxels, point):
        raise InputError(f"{name} {format_point(point)} is in {tissue}, not in a contrast-filled vessel.")


def no_tube_error(scan: Scan, voxels: Voxels, point: Array) -> InputError:
    value = float(values_at(voxels, point[None])[0])
    cause = "nothing there is both bright and tubular"
    if in_hounsfield_units(scan, voxels):
        cause = f"at {value:.0f} HU and not tubular, it is probably {'bone' if value > 180 else 'soft tissue'}"
    return InputError(f"The seed {format_point(point)} is not in a vessel: {cause}. Click in the middle of the lumen.")
