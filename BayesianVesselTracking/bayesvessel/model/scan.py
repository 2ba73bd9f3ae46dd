"""A volume of voxels and where it lies in the world."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from .arrays import Array

VOXEL_SIZE_RANGE_MM = (1e-4, 1e3)
FACTS = ("modality", "gaps", "slice_thickness", "acquired", "oriented")


@dataclass(frozen=True, eq=False)
class Scan:
    """`voxels[k, j, i]` of any real type and memory order, never copied. A 2D image is one slice."""

    voxels: Array
    ijk_to_ras: Array
    modality: str = ""  # "CT", "MR", ... where the file says
    notes: tuple[str, ...] = ()  # what the reader did that a user should know; holds no patient identifier
    gaps: tuple[tuple[int, int], ...] = ()  # half-open ranges of k that were not scanned and hold only filler
    dicom_files: tuple[Path, ...] = field(default=(), repr=False)  # the source series, for a derived export
    slice_thickness: float | None = None  # of the acquired slices in mm, where the file says
    acquired: tuple[float, ...] | None = None  # the k of each acquired slice, rising; the rest are interpolated
    oriented: bool = True  # whether an anatomical space was stated; if not, left and right are unknown
    file: Path | None = field(default=None, repr=False)  # what it was read from, which no output may replace

    def __post_init__(self) -> None:
        voxels = np.asarray(self.voxels)
        if voxels.ndim == 2:
            voxels = voxels[None]
        if voxels.ndim != 3 or voxels.size == 0:
            raise InputError(f"Voxels must be a 2D or 3D array with something in it, not one of shape {voxels.shape}.")
        if voxels.dtype.kind not in "biuf":
            raise InputError(f"Voxels must be real numbers, not {voxels.dtype}.")
        object.__setattr__(self, "voxels", voxels)
        object.__setattr__(self, "ijk_to_ras", _checked_matrix(self.ijk_to_ras))
        gaps = {(int(start), int(stop)) for start, stop in (*self.gaps, *runs_without_numbers(voxels))}
        object.__setattr__(self, "gaps", tuple(sorted(gaps)))
        if self.acquired is not None:
            object.__setattr__(self, "acquired", _checked_levels(self.acquired))

    @property
    def facts(self) -> dict[str, Any]:
        """What a grid of voxels does not tell, fit for JSON: `Scan(voxels, matrix, **facts)` has it again."""
        return {name: getattr(self, name) for name in FACTS}

    @cached_property
    def ras_to_ijk(self) -> Array:
        return np.linalg.inv(self.ijk_to_ras)

    @property
    def spacing(self) -> Array:
        """Voxel size along i, j and k, in mm."""
        return np.linalg.norm(self.ijk_to_ras[:3, :3], axis=0)

    @property
    def size(self) -> Array:
        """Voxel count along i, j and k."""
        return np.array(self.voxels.shape[::-1])

    def to_ijk(self, ras: ArrayLike) -> Array:
        return np.asarray(ras) @ self.ras_to_ijk[:3, :3].T + self.ras_to_ijk[:3, 3]

    def to_ras(self, ijk: ArrayLike) -> Array:
        return np.asarray(ijk) @ self.ijk_to_ras[:3, :3].T + self.ijk_to_ras[:3, 3]

    def contains(self, ras: ArrayLike) -> Array:
        ijk = self.to_ijk(ras)
        return np.asarray(((ijk >= -0.5) & (ijk <= self.size - 0.5)).all(axis=-1))

    def corners(self) -> Array:
        """The world positions of the eight corner voxels."""
        return self.to_ras(np.array(list(itertools.product((0, 1), repeat=3))) * (self.size - 1))

    def crop_around(self, ras: ArrayLike, margin: float) -> Scan:
        """A view, on the same grid, of the box that holds all within `margin` mm of the points."""
        ijk = self.to_ijk(ras).reshape(-1, 3)
        reach = margin * np.linalg.norm(self.ras_to_ijk[:3, :3], axis=1)
        low = np.clip(np.floor(ijk.min(axis=0) - reach), 0, self.size - 1).astype(int)
        high = np.clip(np.ceil(ijk.max(axis=0) + reach), 0, self.size - 1).astype(int) + 1
        matrix = self.ijk_to_ras.copy()
        matrix[:3, 3] = self.to_ras(low)
        facts = self.facts | {"gaps": np.reshape(self.gaps, (-1, 2)) - low[2]}
        if self.acquired is not None:  # those beyond the box stay: its outer slices may be blended from them
            facts["acquired"] = np.subtract(self.acquired, low[2])
        return Scan(self.voxels[tuple(map(slice, low[::-1], high[::-1]))], matrix, **facts)

    def sample(self, ras: ArrayLike, outside: float = np.nan) -> Array:
        """Trilinear float32 intensities at world points of shape (..., 3)."""
        from scipy import ndimage  # slow to import, and tracking does without it

        voxels = self.voxels
        if not (voxels.dtype.isnative and voxels.flags.aligned and voxels.dtype.char not in "eg"):
            near = self.crop_around(ras, margin=0)  # SciPy would copy the whole volume, or refuse the type
            return Scan(near.voxels.astype(np.float32), near.ijk_to_ras).sample(ras, outside)
        kji = self.ras_to_ijk[2::-1, :3] @ np.reshape(ras, (-1, 3)).T + self.ras_to_ijk[2::-1, 3:]
        values = ndimage.map_coordinates(voxels, kji, np.float32, order=1, mode="nearest")
        values[((kji < -0.5) | (kji > np.array(voxels.shape)[:, None] - 0.5)).any(axis=0)] = outside
        return values.reshape(np.shape(ras)[:-1])


def runs_without_numbers(voxels: Array) -> Array:
    """Rows of half-open ranges of the slices that are all NaN. Only those whose middle voxel is NaN are read."""
    if voxels.dtype.kind != "f":
        return np.empty((0, 2), int)
    blank = np.isnan(voxels[:, voxels.shape[1] // 2, voxels.shape[2] // 2])
    for k in np.flatnonzero(blank):
        blank[k] = np.isnan(voxels[k]).all()
    return np.flatnonzero(np.diff(np.r_[False, blank, False])).reshape(-1, 2)


def _checked_levels(values: ArrayLike) -> tuple[float, ...]:
    levels = np.asarray(values, float)
    if levels.ndim != 1 or not levels.size or not np.isfinite(levels).all() or (np.diff(levels) <= 0).any():
        raise InputError("The acquired slices must be a rising list of positions along k.")
    return tuple(levels.tolist())


def _checked_matrix(values: ArrayLike) -> Array:
    try:
        matrix = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"ijk_to_ras must be a 4x4 matrix of numbers: {error}") from error
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], (0, 0, 0, 1)):
        cause = "ijk_to_ras must be a finite 4x4 matrix whose last row is 0, 0, 0, 1."
        raise InputError(cause, public=cause)
    sizes = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    low, high = VOXEL_SIZE_RANGE_MM
    if sizes.min() < low or sizes.max() > high:
        cause = f"ijk_to_ras is singular, or its voxels are not between {low:g} and {high:g} mm. Check their units."
        raise InputError(cause, public=cause)
    return matrix
