"""A forest over its image: coloured by tree on the left, and by certainty on the right."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from ..model import topology
from ..model.arrays import Array
from ..model.forest import CERTAIN_FROM, Forest
from ..model.scan import Scan
from .projection import Projection
from .sheet import DOUBTFUL, FAINT, FOOTER, HEADER, MARGIN, TRACK, Canvas, Target

PANEL = 820  # pixels along the longest side
TREE_COLOURS = ("#00d5ff", "#ffd60a", "#6ee787", "#ff6ec7", "#ff8c42", "#a78bfa", "#2dd4bf", "#f87171", "#d9f99d")
CERTAINTIES = ((0.0, "#ff3355", "below 0.5"), (0.5, DOUBTFUL, "0.5 to 0.9"), (CERTAIN_FROM, TRACK, "0.9 or more"))
MOST_LAYERS = 160
_RIGHT, _FRONT, _UP = np.eye(3)


class _View(NamedTuple):
    projection: Projection
    grey: Array
    letters: str  # at the left and the top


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
    return _View(projection, projection.at_depth(scan, depth), "")


def _projected_views(scan: Scan, forest: Forest) -> list[_View]:
    points, views = scan.corners(), []
    brightest = np.fmax if forest.polarity == "bright" else np.fmin
    for up, letters in ((_FRONT, "RA"), (_UP, "RS")):
        projection = _framing(points, -_RIGHT, up, 0, PANEL // 2)
        depths = points @ np.cross(projection.right, up)
        count = min(int(np.ptp(depths) / scan.spacing.min()) + 1, MOST_LAYERS)
        grey = np.full(projection.shape, np.nan)
        for depth in np.linspace(depths.min(), depths.max(), count):
            grey = brightest(grey, projection.at_depth(scan, depth))
        views.append(_View(_doubled(projection), np.kron(grey, np.ones((2, 2))), letters * scan.oriented))
    return views


def _doubled(projection: Projection) -> Projection:
    corner, (rows, columns) = projection.corner + projection.pixel * np.array([-0.25, 0.25]), projection.shape
    return Projection(projection.right, projection.up, corner, projection.pixel / 2, (2 * rows, 2 * columns))


def _draw_panel(sheet: Canvas, corner: tuple[int, int], view: _View, forest: Forest, colours: Array) -> None:
    seen = view.grey[np.isfinite(view.grey)]
    low, high = np.percentile(seen, (0.5, 99.8)) if seen.size else (0, 0)
    sheet.image(*corner, view.grey, (low, low + 1.25 * (high - low) if high > low else low + 1))
    pixels = view.projection.to_pixel(forest.points) + corner
    links = topology.links_of(forest.parents)
    weights = np.clip(np.rint(2 * forest.radii / view.projection.pixel / 3), 1, 4)[links[:, 0]]
    for colour, weight in itertools.product(np.unique(colours), np.unique(weights)):
        ends = pixels[links[(colours[links[:, 0]] == colour) & (weights == weight)]]
        lifted = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], axis=1).reshape(-1, 2)
        sheet.line(lifted, str(colour), 0.5 + 0.7 * weight)
    for root in np.flatnonzero(forest.parents < 0) if corner[0] == MARGIN else ():
        sheet.ring(pixels[root], "white", 9)
        if view.letters == "RS" and (name := forest.tree_names[forest.trees[root]]):
            sheet.text(pixels[root, 0] + 10, pixels[root, 1], name, boxed=True, size=12)
    if view.letters:
        rows, columns = view.grey.shape
        sheet.letters(corner[0] + 14, corner[1] + rows / 2, view.letters[0])
        sheet.letters(corner[0] + columns / 2, corner[1] + 14, view.letters[1])
        sheet.scale_bar(corner[0] + 14, corner[1] + rows - 16, view.projection.pixel)
