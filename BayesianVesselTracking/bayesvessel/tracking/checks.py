"""Refusing points that are not in a vessel, with the cause."""

import numpy as np

from ..errors import InputError
from ..imaging.directions import RAYS
from ..imaging.units import is_ct, require_usable_units
from ..imaging.voxels import values_at, voxels_of
from ..model.arrays import Array, format_point
from ..model.scan import Scan

# What a CT shows, by the value up to which it does so. Only what is blank can be contrast-filled blood.
TISSUES_HU = (
    (-300, "air"),
    (-30, "fat"),
    (110, "muscle or other soft tissue"),
    (1000, ""),
    (np.inf, "bone, calcium or undiluted contrast"),
)
FAINT_HU = 180  # a gland or an unenhanced vessel, rather than bone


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


def _value_at(scan: Scan, point: Array) -> float:
    return float(np.median(values_at(voxels_of(scan), point + RAYS * 0.5 * scan.spacing.min())))


def require_lumen(scan: Scan, point: Array, name: str) -> None:
    require_inside(scan, point, name)
    value = _value_at(scan, point)
    if (tissue := next(name for most, name in TISSUES_HU if value <= most)) and is_ct(scan):
        hint = " If the point is in an artery, the scan is without contrast." if "soft" in tissue else ""
        raise InputError(
            f"{name} {format_point(point)} is in {tissue} ({value:.0f} HU), not in a contrast-filled vessel.{hint}"
        )


def no_tube_error(scan: Scan, point: Array) -> InputError:
    cause = "nothing there is both bright and tubular"
    if is_ct(scan):
        value = _value_at(scan, point)
        kinds = "bone, a gland or a pool of blood" if value > FAINT_HU else "soft tissue"
        cause = f"at {value:.0f} HU and not tubular, it is probably {kinds}"
    return InputError(f"The seed {format_point(point)} is not in a vessel: {cause}. Click in the middle of the lumen.")
