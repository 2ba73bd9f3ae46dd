"""From a scan to a flattened image on a grid where the main vessels are about six pixels wide."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..errors import InputError
from ..model.arrays import Array
from ..model.scan import Scan
from . import ridges, survey
from .grid import WorkingGrid
from .masks import placed_mask
from .settings import ForestSettings

WORKING_DIAMETER = 6.4  # pixels
SURVEY_PIXELS = {2: 600**2, 3: 128**3}
MOST_PIXELS = {2: 2500**2, 3: 320**3}  # of the working grid, which is made coarser to fit
FEWEST_ACROSS = {2: 16, 3: 4}
RIM = 4  # pixels left out inside the field of view


@dataclass(frozen=True, eq=False)
class Prepared:
    grid: WorkingGrid
    flat: Array
    searched: Array  # where ridges are looked for
    inside: Array  # and where the forest may be: that, and the rim of the field of view
    polarity: str
    diameter: float  # of the main vessels, in mm
    notes: tuple[str, ...]


def prepare(scan: Scan, mask: Scan | ArrayLike | None, settings: ForestSettings) -> Prepared:
    finest = _checked(_grid_of_at_most(scan, MOST_PIXELS))
    overview = _grid_of_at_most(scan, SURVEY_PIXELS)
    region, notes = (None, ()) if mask is None else placed_mask(mask, scan)
    view = np.ones(overview.shape, bool)
    if view.ndim == 2 and settings.field_of_view == "auto":
        view = survey.field_of_view(overview.image())

    def seen_on(grid: WorkingGrid) -> tuple[Array, Array, Array]:
        """The image continued past its field of view, and `Prepared`'s two regions."""
        in_view = grid.from_grid(overview, view) > 0.5
        inside = _within(region, grid, in_view)
        if not in_view.all():
            in_view = ndimage.binary_erosion(in_view, iterations=RIM, border_value=1)
        if not (searched := inside & in_view).any():
            raise InputError("The mask leaves nothing of the image: it is empty, or lies elsewhere.")
        return ridges.filled(grid.image(), in_view), searched, inside

    polarity, diameter, grid = settings.polarity, settings.largest_diameter_mm, overview
    while polarity == "auto" or diameter == 0:
        found = survey.LinePyramid(*seen_on(grid)[:2])
        likely = found.polarity if polarity == "auto" else polarity
        pixels = found.main_diameter(likely)
        if diameter or pixels > 1.12 * survey.PROBE_DIAMETER or _working_grid(finest, pixels * grid.pixel) is finest:
            polarity, diameter = likely, diameter or pixels * grid.pixel
        # The vessels may be thinner than this grid can tell.
        grid = WorkingGrid(scan, max(grid.pixel / 2, finest.pixel))

    grid = _checked(_working_grid(finest, diameter), f" for vessels {diameter:.3g} mm wide")
    if finest.pixel > 1.15 * max(diameter / WORKING_DIAMETER, _finest_spacing(scan)):
        notes += (f"The image was reduced to pixels of {grid.pixel:.3g} mm. Crop it to find thinner vessels.",)
    image, searched, inside = seen_on(grid)
    return Prepared(grid, ridges.flattened(image, polarity), searched, inside, polarity, diameter, notes)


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
