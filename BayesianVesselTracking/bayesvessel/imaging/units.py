"""Whether a scan is CT in Hounsfield units, judged from a coarse lattice of its voxels."""

import numpy as np

from ..errors import InputError
from ..model.arrays import Array
from ..model.scan import Scan

LATTICE = 20  # samples along each axis
FEWEST_LEVELS = 30  # with fewer distinct values a volume is a mask or a drawing, and tells nothing
AIR_HU, SOFT_TISSUE_HU = (-1100, -850), (-150, 120)
BODY_ABOVE_HU = -600  # the table and streaks in the air are below
FAT_BELOW_HU = -15  # a magnitude MR image has nothing there
STORAGE_OFFSETS = (1024, 1000, 2048, 32768)  # what scanners and converters add to keep values positive
FINEST_VOXEL_MM = (0.004, 20.0)  # from micro-CT to far beyond any scanner
DENSEST_BLOOD_HU = 700  # calcium cannot be told from blood in a scan that is cut off below this


def is_ct(scan: Scan) -> bool:
    """Whether the voxels are Hounsfield units. Many volume files name no modality; then the values decide."""
    if scan.modality not in ("", "CT"):
        return False
    values = _samples(scan)
    return (scan.modality == "CT" or _looks_like_hu(values)) and not _fault(values, scan)


def require_usable_units(scan: Scan) -> None:
    """Refuse a CT whose values have been shifted, rescaled or windowed: calcium and bone would pass for lumen.

    Refuse too a scan whose voxel size cannot be in millimetres.
    """
    if not FINEST_VOXEL_MM[0] <= scan.spacing.min() <= FINEST_VOXEL_MM[1]:
        unit = "metres" if scan.spacing.min() < 1 else "micrometres"
        raise InputError(
            f"The scan's voxels are {' x '.join(f'{size:.3g}' for size in scan.spacing)} mm, which fits no angiogram. "
            f"If its spacing is in {unit}, state that unit in the file's header, or convert it to mm."
        )
    if scan.modality in ("", "CT") and (fault := _fault(_samples(scan), scan)):
        doubt = "" if scan.modality else " If it is MRA, state its modality as MR."
        raise InputError(
            f"The scan {'is' if scan.modality else 'seems to be'} a CT that is not in Hounsfield units: {fault}. "
            f"Use the original DICOM, or a volume with its values unchanged.{doubt}"
        )


def storage_offset(scan: Scan) -> int:
    """What has been added to the Hounsfield units of a CT; 0 if nothing has, or if it is no CT."""
    return _offset(_samples(scan)) if scan.modality in ("", "CT") else 0


def has_grey_levels(scan: Scan) -> bool:
    return _is_varied(_samples(scan))


def _samples(scan: Scan) -> Array:
    k, j, i = (np.unique(((np.arange(LATTICE) + 0.5) * count / LATTICE).astype(int)) for count in scan.voxels.shape)
    for start, stop in scan.gaps:
        k = k[(k < start) | (k >= stop)]
    values = scan.voxels[np.ix_(k, j, i)].astype(float)
    return np.sort(values[np.abs(values) < 1e30])


def _share(values: Array, bounds: tuple[float, float]) -> float:
    return float(np.diff(np.searchsorted(values, bounds))[0] / max(len(values), 1))


def _is_varied(values: Array) -> bool:
    return int(np.count_nonzero(np.diff(values))) >= FEWEST_LEVELS


def _densest(values: Array, share: float) -> tuple[float, float]:
    """The shortest interval that holds this share of the sorted values."""
    count = int(share * (len(values) - 1))
    first = int(np.argmin(values[count:] - values[: len(values) - count]))
    return values[first], values[first + count]


def _looks_like_hu(values: Array) -> bool:
    """Mostly soft tissue, and some fat or air. Subtracted MRA has values below zero too, but they centre on zero."""
    body = values[values > BODY_ABOVE_HU]
    if _share(body, SOFT_TISSUE_HU) < 0.3 or _share(values, (-np.inf, FAT_BELOW_HU)) < 0.005:
        return False
    return _share(values, AIR_HU) > 0.01 or bool(abs(np.mean(_densest(body, 0.3))) > 12)


def _offset(values: Array) -> int:
    if not _is_varied(values):
        return 0
    # Noisy air at zero passes for tissue, and tissue at 1000 for bone: but then it is plentiful, and has bone above it.
    if _looks_like_hu(values) and (_share(values, (850, 1150)) < 0.12 or _share(values, (1300, np.inf)) < 0.003):
        return 0
    fitting = [offset for offset in STORAGE_OFFSETS if _is_body_in_hu(values - offset)]
    air = values[(values > -150) & (values < 150)]
    if fitting[:2] == [1024, 1000] and len(air) > 0.05 * len(values) and np.median(air) < 12 and air[0] < 0:
        return 1000  # only air tells these two apart
    return fitting[0] if fitting else 0


def _is_body_in_hu(hu: Array) -> bool:
    """It has muscle, and blood or bone above that; an even bone among soft tissue would pass for fat among air."""
    body = hu[hu > BODY_ABOVE_HU]
    return _is_only_tissue_and_air(hu) and _share(body, (0, 120)) > 0.15 and _share(body, (200, np.inf)) > 0.003


def _is_only_tissue_and_air(hu: Array) -> bool:
    """Little lies between air and fat in a CT, whereas the tissues of MR fill the whole range above its air."""
    body = hu[hu > BODY_ABOVE_HU]
    return _share(body, SOFT_TISSUE_HU) > 0.5 and _share(body, (BODY_ABOVE_HU, -200)) < 0.1 and _looks_like_hu(hu)


def _fault(values: Array, scan: Scan) -> str:
    """What has been done to the values of a CT, if anything. Without a modality the evidence must be strong."""
    if not _is_varied(values):
        return ""
    span = f"{values[0]:.4g} to {values[-1]:.4g}"
    if offset := _offset(values):
        return f"they are offset by about {offset}"
    is_known = scan.modality == "CT" or _looks_like_hu(values)
    if values[-1] < DENSEST_BLOOD_HU and _is_cut_off(values, 0.003 if is_known else 0.01):
        return f"it has been windowed, and bone is cut off (its values run from {span})"
    no_tissue = _share(values, SOFT_TISSUE_HU) < 0.02 and np.median(values) > BODY_ABOVE_HU
    rescaled = scan.modality == "CT" and (no_tissue or np.abs(values).max() < 20 or scan.voxels.itemsize == 1)
    if rescaled or (not _looks_like_hu(values) and _has_air_tissue_and_bone(values)):
        return f"it has been rescaled (its values run from {span})"
    return ""


def _is_cut_off(values: Array, least_share: float) -> bool:
    """Whether many voxels have the very highest value, in a scan whose other values are noisy."""
    margin = 0.02 * (values[-1] - values[0])
    inner = values[(values > values[0] + margin) & (values < values[-1] - margin)]
    if len(inner) < 0.2 * len(values) or (values == values[-1]).sum() < max(least_share * len(values), 5):
        return False
    low, high = _densest(inner, 0.25)
    return high - low > 1e-3 * (values[-1] - values[0])


def _has_air_tissue_and_bone(values: Array) -> bool:
    """The histogram of a CT on any scale: two narrow peaks with nothing between, and a long tail above them."""
    air = values[len(values) // 20]
    body = values[values > air + 0.15 * (values[-len(values) // 200] - air)]
    if len(body) < 0.1 * len(values):
        return False
    tissue = np.mean(_densest(body, 0.3))
    hu = (values - air) / (tissue - air) * 1050 - 1000
    return _is_only_tissue_and_air(hu) and _share(hu[hu > BODY_ABOVE_HU], (500, 3500)) > 0.02
