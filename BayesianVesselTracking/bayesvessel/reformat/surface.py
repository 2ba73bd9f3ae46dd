"""What all reformats share: an image whose rows are straight lines in the world."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..model import polyline
from ..model.arrays import Array
from ..model.scan import Scan
from .display import Letters
from .source import Source

MOST_PIXELS = 25_000_000
MOST_SAMPLES = 200_000_000  # of a volume or a slab
PIXEL_RANGE_MM = (0.001, 100.0)
WIDEST_MM = 2000.0
SLAB_STEP_MM = 0.5
_SAMPLES_AT_ONCE = 16_384  # the coordinates then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Reformat:
    """Row 0 is at the top and pixel centres are whole numbers. Depth is in mm toward the viewer."""

    pixel: float  # mm, along rows and columns
    columns: int
    starts: Array  # (rows, 3) where column 0 lies
    rights: Array  # (rows, 3) unit vectors along each row
    fronts: Array  # (rows, 3) unit vectors toward the viewer

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), self.columns

    def image(self, source: Source, slab: float = 0.0, outside: float = np.nan) -> Array:
        """Float32 intensities, or their maximum through a slab that many mm thick."""
        step = max(SLAB_STEP_MM, self.pixel)
        self._check_depth(slab, step, "slab")
        depths = np.linspace(-slab / 2, slab / 2, 2 * int(np.ceil(slab / step / 2)) + 1)
        image = np.full(self.shape, np.nan, np.float32)
        for rows, _, values in self._blocks(source, depths):
            np.fmax(image[rows], values, out=image[rows])
        image[np.isnan(image)] = outside
        return image

    def volume(self, source: Source, depth: float | None = None, outside: float = np.nan) -> Scan:
        """A stack of images `depth` mm deep, by default as deep as wide, in a space of its own.

        That space is right-handed and in mm: the image's right is L, the viewer is at A, and S is 0 at the last row.
        """
        depth = (self.columns - 1) * self.pixel if depth is None else depth
        self._check_depth(depth, self.pixel, "depth")
        depths = centred_steps(depth, self.pixel)[::-1]
        voxels = np.empty((len(self.starts), len(depths), self.columns), np.float32)
        for rows, layer, values in self._blocks(source, depths):
            voxels[::-1][rows, layer] = np.where(np.isnan(values), outside, values)
        matrix = np.diag([-self.pixel, -self.pixel, self.pixel, 1.0])
        matrix[:2, 3] = (self.columns - 1) / 2 * self.pixel, depths[0]
        return Scan(voxels, matrix)

    def to_world(self, pixels: ArrayLike) -> Array:
        """RAS points of (column, row) or (column, row, depth)."""
        pixels = np.asarray(pixels, float)
        column, row = pixels[..., :1], pixels[..., 1]
        depth = pixels[..., 2:] if pixels.shape[-1] == 3 else 0.0
        start, right, front = (self._at(row, vectors) for vectors in (self.starts, self.rights, self.fronts))
        beyond = np.clip(row, 0, len(self.starts) - 1) - row
        return start + self.pixel * (column * right + beyond[..., None] * np.cross(front, right)) + depth * front

    def to_pixel(self, ras: ArrayLike) -> Array:
        """(column, row, depth) of RAS points. They may lie outside the image."""
        points = np.asarray(ras, float).reshape(-1, 3)
        block = max(1, 200_000 // len(self.starts))
        rows = np.concatenate([self._rows_of(part) for part in np.split(points, range(block, len(points), block))])
        start, right, front = (self._at(rows, vectors) for vectors in (self.starts, self.rights, self.fronts))
        columns, depths = (np.einsum("ij,ij->i", points - start, axis) for axis in (right, front))
        return np.stack([columns / self.pixel, rows, depths], axis=-1).reshape(np.shape(ras))

    def axes(self, row: float | None = None) -> tuple[Array, Array]:
        """The RAS directions of the image's right and top: at one row, or on average."""
        pair = (self.rights, np.cross(self.fronts, self.rights))
        right, up = (polyline.unit(v.mean(axis=0) if row is None else self._at(np.asarray(row), v)) for v in pair)
        return right, polyline.unit(up - (up @ right) * right)

    def letters(self, row: float | None = None) -> Letters:
        return Letters.of(*self.axes(row))

    def _folded(self, rows: slice, depth: float) -> Array:
        """Which pixels of these rows would show a second copy of the vessel."""
        return np.array(False)

    def _remoteness(self, points: Array) -> Array:
        """For each point and row, a cost by which to choose among the rows whose planes hold the point."""
        return self._coordinates(points, self.fronts) ** 2

    def _coordinates(self, points: Array, axes: Array) -> Array:
        """For each point and row, the distance from the row's start along the row's axis."""
        return points @ axes.T - np.einsum("ij,ij->i", self.starts, axes)

    def _rows_of(self, points: Array) -> Array:
        last = len(self.starts) - 1
        below = self._coordinates(points, np.cross(self.rights, self.fronts))
        # A point lies between two rows where `below` changes sign, or beyond the first or last row.
        sides = np.pad(below > 0, ((0, 0), (1, 1)), constant_values=((0, 0), (1, 0)))
        cost = np.pad(self._remoteness(points) + below**2, ((0, 0), (1, 0)), mode="edge")
        after = np.where(sides[:, :-1] != sides[:, 1:], cost, np.inf).argmin(axis=1)
        upper, lower = (below[np.arange(len(points)), np.clip(row, 0, last)] for row in (after - 1, after))
        between = (after > 0) & (after <= last)
        return np.clip(after - 1, 0, last) + upper / np.where(between, upper - lower, self.pixel)

    def _at(self, rows: Array, values: Array) -> Array:
        return polyline.interpolate(rows, np.arange(len(values)), values)

    def _blocks(self, source: Source, depths: Array) -> Iterator[tuple[slice, int, Array]]:
        """Some rows, the index of a depth, and their intensities. Rows change slowest, so voxels stay in the cache."""
        across = np.arange(self.columns) * self.pixel
        block = max(1, _SAMPLES_AT_ONCE // self.columns)
        for first in range(0, len(self.starts), block):
            rows = slice(first, first + block)
            surface = np.multiply(self.rights[rows].T[..., None], across, order="C") + self.starts[rows].T[..., None]
            for layer, depth in enumerate(depths):
                points = surface + depth * self.fronts[rows].T[..., None] if depth else surface
                yield (
                    rows,
                    layer,
                    np.where(self._folded(rows, depth), np.nan, source.sample(np.moveaxis(points, 0, -1))),
                )

    def _check_depth(self, depth: float, step: float, name: str) -> None:
        if not 0 <= depth <= WIDEST_MM:
            raise InputError(f"A reformat's {name} must be from 0 to {WIDEST_MM:g} mm, not {depth:g}.")
        if (samples := len(self.starts) * self.columns * (depth / step + 1)) > MOST_SAMPLES:
            raise InputError(
                f"This reformat would need {samples:,.0f} samples, and the limit is {MOST_SAMPLES:,}. "
                f"Use larger pixels, or a smaller width or {name}."
            )


def centred_steps(extent: float, step: float) -> Array:
    """Offsets `step` apart that span about `extent`, with 0 in the middle."""
    half = round(extent / step / 2)
    return np.arange(-half, half + 1) * step


def check_size(width: float, height: float, pixel: float) -> None:
    if not PIXEL_RANGE_MM[0] <= pixel <= PIXEL_RANGE_MM[1]:
        raise InputError(
            "A reformat's pixel size must be from {:g} to {:g} mm, not {:g}.".format(*PIXEL_RANGE_MM, pixel)
        )
    if not 0 < width <= WIDEST_MM:
        raise InputError(f"A reformat's width must be above 0 and at most {WIDEST_MM:g} mm, not {width:g}.")
    # A row's geometry takes as much memory as some 100 pixels.
    if (pixels := max(width / pixel + 1, 100) * (height / pixel + 1)) > MOST_PIXELS:
        raise InputError(
            f"A reformat of {width:.0f} by {height:.0f} mm with {pixel:g} mm pixels is {pixels / MOST_PIXELS:.1f} "
            f"times the limit of {MOST_PIXELS:,} pixels. Use larger pixels or a smaller width."
        )
