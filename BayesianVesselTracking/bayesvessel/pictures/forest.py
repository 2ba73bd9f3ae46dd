"""A forest over its image: coloured by tree on the left, and by certainty on the right."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..model import polyline, topology
from ..model.arrays import Array
from ..model.forest import CERTAIN_FROM, Forest
from ..model.scan import Scan
from ..reformat import Letters
from .projection import Projection
from .sheet import DOUBTFUL, FAINT, FOOTER, HEADER, MARGIN, TRACK, Canvas, Target

PANEL = 820  # pixels along the longest side
TREE_COLOURS = ("#00d5ff", "#ffd60a", "#6ee787", "#ff6ec7", "#ff8c42", "#a78bfa", "#2dd4bf", "#f87171", "#d9f99d")
CERTAINTIES = ((0.0, "#ff3355", "below 0.5"), (0.5, DOUBTFUL, "0.5 to 0.9"), (CERTAIN_FROM, TRACK, "0.9 or more"))
NAME_HEIGHT, NAME_WIDTH = 16, 150  # pixels
_RIGHT, _FRONT, _UP = np.eye(3)


class _View(NamedTuple):
    projection: Projection
    grey: Array
    letters: Letters | None = None
    shows_names: bool = False


def draw_forest(scan: Scan, forest: Forest, target: Target) -> None:
    """A 2D image as it is stored; all of a volume as projections from below and from the front."""
    views = [_flat_view(scan)] if scan.size.min() == 1 else _projected_views(scan, forest)
    width = max(PANEL // 2, *(view.grey.shape[1] for view in views))
    height = HEADER + sum(view.grey.shape[0] + MARGIN for view in views) + FOOTER
    sheet, top = Canvas(2 * width + 3 * MARGIN, height, "Vascular forest", _describe(forest)), HEADER
    by_tree = np.array(TREE_COLOURS)[forest.trees % len(TREE_COLOURS)]
    lowest, colours = [row[0] for row in CERTAINTIES], [row[1] for row in CERTAINTIES]
    by_certainty = np.array(colours)[np.searchsorted(lowest, forest.edge_probability, side="right") - 1]
    for view in views:
        for left, edge_colours in ((MARGIN, by_tree), (width + 2 * MARGIN, by_certainty)):
            _draw_panel(sheet, (left, top), view, forest, edge_colours)
        top += view.grey.shape[0] + MARGIN
    sheet.text(MARGIN, HEADER - 11, "By tree; a ring marks each root", FAINT, size=13)
    sheet.text(width + 2 * MARGIN, HEADER - 11, "By the probability of each edge", FAINT, size=13)
    sheet.legend([(colour, 3, meaning) for _, colour, meaning in CERTAINTIES[::-1]])
    sheet.save(target)


def _describe(forest: Forest) -> str:
    summary = forest.summary()
    if not summary["length_mm"]:
        return "No vessels were found"
    return (
        f"{summary['trees']} tree{'s' * (summary['trees'] > 1)}  ·  {summary['branches']} branches  ·  "
        f"{summary['length_mm']:.0f} {forest.unit} long, of which {summary['certain_share']:.0%} is certain"
    )


def _framing(points: Array, right: Array, up: Array, margin: float, longest: int) -> Projection:
    extent = np.ptp(points @ np.column_stack([right, up]), axis=0).max() + 2 * margin
    return Projection.around(points, right, up, margin, extent / longest)


def _flat_view(scan: Scan) -> _View:
    across, down = (scan.ijk_to_ras[:3, axis] / scan.spacing[axis] for axis in np.flatnonzero(scan.size > 1))
    up = (down @ across) * across - down
    projection = _framing(scan.corners(), across, up / np.linalg.norm(up), 0, PANEL)
    depth = scan.corners()[0] @ np.cross(projection.right, projection.up)
    return _View(projection, projection.at_depth(scan, depth))


def _projected_views(scan: Scan, forest: Forest) -> list[_View]:
    """Along the grid's axes that are nearest to S and to A, so that every voxel counts and none is resampled."""
    brightest, views = np.fmax if forest.polarity == "bright" else np.fmin, []
    directions = scan.ijk_to_ras[:3, :3] / scan.spacing
    upright = int(abs(directions[2]).argmax())
    forward = max({0, 1, 2} - {upright}, key=lambda axis: abs(directions[1, axis]))
    for axis, top in ((upright, _FRONT), (forward, _UP)):
        along = directions[:, axis]
        up = polyline.unit(top - (top @ along) * along)
        right = np.cross(along, up) * (1 if np.cross(along, up) @ _RIGHT < 0 else -1)
        projection = _framing(scan.corners(), right, up, 0, PANEL)
        places = np.delete(scan.to_ijk(projection.points_at(0.0)), axis, axis=-1)[..., ::-1]
        greatest = brightest.reduce(scan.voxels, 2 - axis).astype(np.float32)
        grey = ndimage.map_coordinates(greatest, np.moveaxis(places, -1, 0), order=1, cval=np.nan)
        views.append(_View(projection, grey, Letters.of(right, up) if scan.oriented else None, top is _UP))
    return views


def _draw_panel(sheet: Canvas, corner: tuple[int, int], view: _View, forest: Forest, colours: Array) -> None:
    seen = view.grey[np.isfinite(view.grey)]
    low, high = np.percentile(seen, (0.5, 99.8)) if seen.size else (0, 0)
    sheet.image(*corner, view.grey, (low, low + 1.25 * (high - low) if high > low else low + 1))
    pixels = view.projection.to_pixel(forest.points) + corner
    links = topology.links_of(forest.parents)
    weights = np.clip(np.rint(2 * forest.radii / view.projection.pixel / 3), 1, 4)[links[:, 0]]
    for colour, weight in itertools.product(np.unique(colours), np.unique(weights)):
        own = links[(colours[links[:, 0]] == colour) & (weights == weight)]
        for run in np.split(own, np.flatnonzero(own[1:, 1] != own[:-1, 0]) + 1) if len(own) else ():
            sheet.line(pixels[np.r_[run[0, 1], run[:, 0]]], str(colour), 0.5 + 0.7 * weight)
    if corner[0] == MARGIN:
        _draw_roots(sheet, forest, pixels, view.shows_names)
    if view.letters:
        rows, columns = view.grey.shape
        sheet.letters(corner[0] + 14, corner[1] + rows / 2, view.letters.left)
        sheet.letters(corner[0] + columns / 2, corner[1] + 14, view.letters.top)
        sheet.scale_bar(corner[0] + 14, corner[1] + rows - 16, view.projection.pixel)


def _draw_roots(sheet: Canvas, forest: Forest, pixels: Array, shows_names: bool) -> None:
    """A name that would cover another goes below it."""
    roots, taken = np.flatnonzero(forest.parents < 0), np.empty((0, 2))
    for root in roots[np.argsort(pixels[roots, 1])]:
        sheet.ring(place := pixels[root], "white", 9)
        if shows_names and (name := forest.tree_names[forest.trees[root]]):
            beside = taken[abs(taken[:, 0] - place[0]) < NAME_WIDTH, 1]
            y = max(place[1], beside.max(initial=-np.inf) + NAME_HEIGHT)
            sheet.line([place, (place[0] + 10, y)], "white")
            sheet.text(place[0] + 12, y, name, boxed=True, size=12)
            taken = np.r_[taken, [[place[0], y]]]
