"""From a scan to a flattened image on a grid where the main vessels are about six pixels wide."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..errors import InputError
from ..model.arrays import Array
from ..model.forest import Diagnostics, Forest, unit_of
from ..model.scan import Scan
from . import survey
from .field_of_view import field_of_view
from .flattening import filled, flattened, with_bright_vessels
from .grid import WorkingGrid
from .masks import EMPTY_MASK, placed_mask
from .settings import ForestSettings

WORKING_DIAMETER = 6.4  # pixels
SURVEY_PIXELS = {2: 600**2, 3: 128**3}
MOST_PIXELS = {2: 2500**2, 3: 320**3}  # of the working grid, which is made coarser to fit
FEWEST_ACROSS = {2: 16, 3: 4}
RIM = 3  # pixels left out inside the field of view, over which its edge is blurred


@dataclass(frozen=True, eq=False)
class Prepared:
    grid: WorkingGrid
    image: Array  # with bright vessels, continued past its field of view
    flat: Array  # and without its background
    in_view: Array
    inside: Array  # where the forest may be: that, within any mask
    polarity: str
    diameter: float  # of the main vessels, in mm
    notes: tuple[str, ...]

    def forest(
        self, points: Array, parents: Array, radii: Array, chances: Array, covered: Array, diagnostics: Diagnostics
    ) -> Forest:
        """From working pixels to the scan's world."""
        grid = self.grid
        trees = grid.to_ras(points), parents, radii * grid.pixel, chances
        probability = grid.to_scan(covered * self.inside)
        return Forest(*trees, probability, diagnostics, {}, self.polarity, self.diameter, self.notes)


class _Views:
    """A scan on any grid, with its field of view."""

    def __init__(self, scan: Scan, region: Scan | None, settings: ForestSettings) -> None:
        self.finest, self._region = _checked(_grid_of_at_most(scan, MOST_PIXELS)), region
        self._overview = _grid_of_at_most(scan, SURVEY_PIXELS)
        self._image_of = cache(lambda pixel: WorkingGrid(scan, pixel).image())
        self._view = np.ones(self._overview.shape, bool)
        if self._view.ndim == 2 and settings.field_of_view == "auto":
            self._view = field_of_view(self._image_of(self._overview.pixel))

    def on(self, grid: WorkingGrid) -> tuple[Array, Array, Array]:
        """The image continued past its field of view, where the forest may be, and the field of view."""
        in_view = grid.from_grid(self._overview, self._view) > 0.5
        if not in_view.all():
            in_view = ndimage.binary_erosion(in_view, iterations=RIM, border_value=1)
        if not (inside := _within(self._region, grid, in_view)).any():
            raise InputError(EMPTY_MASK)
        return filled(self._image_of(grid.pixel), in_view), inside, in_view

    def surveyed(self, settings: ForestSettings) -> tuple[str, float]:
        polarity, diameter, grid = settings.polarity, settings.largest_diameter_mm, self._overview
        while polarity == "auto" or diameter == 0:
            found = survey.LinePyramid(*self.on(grid)[:2])
            likely = found.polarity if polarity == "auto" else polarity
            pixels = found.main_diameter(likely)
            is_finest = _working_grid(self.finest, pixels * grid.pixel) is self.finest
            if diameter or pixels > 1.12 * survey.PROBE_DIAMETER or is_finest:
                polarity, diameter = likely, diameter or pixels * grid.pixel
            # The vessels may be thinner than this grid can tell.
            grid = WorkingGrid(grid.scan, max(grid.pixel / 2, self.finest.pixel))
        return polarity, diameter


def surveyed(scan: Scan, region: Scan | None, settings: ForestSettings) -> tuple[str, float]:
    """The polarity and the main diameter, as given or found."""
    return _Views(scan, region, settings).surveyed(settings)


def prepare(scan: Scan, mask: Scan | ArrayLike | None, settings: ForestSettings) -> Prepared:
    region, notes = (None, ()) if mask is None else placed_mask(mask, scan)
    views, unit = _Views(scan, region, settings), unit_of(scan)
    polarity, diameter = views.surveyed(settings)
    grid = _checked(_working_grid(views.finest, diameter), f" for vessels {diameter:.3g} {unit} wide")
    if views.finest.pixel > 1.15 * max(diameter / WORKING_DIAMETER, _finest_spacing(scan)):
        notes += (f"The image was reduced to a grid of {grid.pixel:.3g} {unit}. Crop it to find thinner vessels.",)
    image, inside, in_view = views.on(grid)
    image = with_bright_vessels(image, polarity)
    return Prepared(grid, image, flattened(image), in_view, inside, polarity, diameter, notes)


def _working_grid(finest: WorkingGrid, diameter: float) -> WorkingGrid:
    wanted = diameter / WORKING_DIAMETER
    is_slight = wanted < 1.15 * finest.pixel  # such a reduction would only blur
    return finest if is_slight else WorkingGrid(finest.scan, wanted)


def _finest_spacing(scan: Scan) -> float:
    return float(scan.spacing[scan.size > 1].min())


def _grid_of_at_most(scan: Scan, pixels: dict[int, int]) -> WorkingGrid:
    extents = (scan.size * scan.spacing)[scan.size > 1]
    if len(extents) < 2:
        raise InputError("A forest needs a 2D image or a volume, not a single row of pixels.")
    return WorkingGrid(
        scan, max(_finest_spacing(scan), (math.prod(extents) / pixels[len(extents)]) ** (1 / len(extents)))
    )


def _checked(grid: WorkingGrid, reason: str = "") -> WorkingGrid:
    if min(grid.shape) < FEWEST_ACROSS[len(grid.shape)]:
        size = " x ".join(str(count) for count in grid.scan.size if count > 1)
        raise InputError(f"An image of {size} pixels is too small or too thin to hold a forest{reason}.")
    return grid


def _within(region: Scan | None, grid: WorkingGrid, in_view: Array) -> Array:
    inside = in_view.copy()
    if region is not None:
        inside &= grid.covered_by(region)
    is_all_gap = grid.scan.gaps == ((0, len(grid.scan.voxels)),)  # then it is a blank image, with an empty forest
    for first, after in grid.scan.gaps if 0 in grid.axes and not is_all_gap else ():
        inside[math.ceil(max(first - 0.5, 0) / grid.steps[0]) : math.ceil(max(after - 0.5, 0) / grid.steps[0])] = False
    return inside
