"""One picture that shows whether a track is right."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from ..model.scan import Scan
from ..model.track import Alternative, Track
from ..reformat import Letters, display_window, reformat_width
from .projection import Projection
from .sheet import (
    BRANCH,
    DOUBTFUL,
    FAINT,
    FOOTER,
    HEADER,
    INK,
    MARGIN,
    MARK,
    TRACK,
    Canvas,
    Target,
    describe,
    doubtful_only,
)

_R, _A, _S = np.eye(3)
# By the axis along which each looks: its title, and the directions of its right and its top.
_VIEWS = (("From the left", -_A, _S), ("From the front", -_R, _S), ("From below", -_R, _A))
_ZOOM, _LONGEST_SAMPLES, _LOCATOR_PIXELS = 2, 450, 320
_GUTTER, _CAPTION, _LINE, _MOST_LISTED = 20, 20, 22, 6


@dataclass(frozen=True)
class _Panel:
    """A projection in its place on the sheet."""

    sheet: Canvas
    view: Projection
    left: int
    top: int
    zoom: int

    def place(self, ras: Array) -> Array:
        return (self.view.to_pixel(ras) + 0.5) * self.zoom - 0.5 + (self.left, self.top)

    def show(self, title: str, values: Array, window: tuple[float, float]) -> None:
        sheet, left, top = self.sheet, self.left, self.top
        height, width = np.multiply(self.view.shape, self.zoom)
        sheet.image(left, top, values, window, self.zoom)
        sheet.text(left + width / 2, top - _CAPTION + 4, title, ha="center")
        places = ((12, height / 2), (width - 12, height / 2), (width / 2, 13), (width / 2, height - 13))
        for letter, (x, y) in zip(Letters.of(self.view.right, self.view.up), places, strict=True):
            sheet.letters(left + x, top + y, letter)
        sheet.scale_bar(left + 12, top + height - 16, self.view.pixel / self.zoom)

    def label(self, ras: Array, words: str, colour: str, rise: float = 0.0) -> None:
        """Words beside a point, on its roomier side."""
        x, y = self.place(ras)
        side = 1 if x - self.left < self.view.shape[1] * self.zoom / 2 else -1
        self.sheet.text(x + 12 * side, y - rise, words, colour, size=13, boxed=True, ha="left" if side > 0 else "right")


def write_overview_picture(scan: Scan, track: Track, target: Target, name: str = "") -> None:
    """A PNG of the track, its doubtful stretches and its other branches over the scan, from two sides."""
    branches = [_own_part(other, track) for other in track.alternatives]
    everything = np.concatenate([track.points, *branches])
    extent, room = np.ptp(everything, axis=0), reformat_width(scan, track)
    pixel = max((extent.max() + 1.1 * room) / _LONGEST_SAMPLES, room / 140)
    shown = [_VIEWS[axis] for axis in (1, 0, 2) if axis != np.ptp(track.points, axis=0).argmax()]
    views = [Projection.around(everything, right, up, max(0.55 * room, 45 * pixel), pixel) for _, right, up in shown]
    lefts = (MARGIN + np.cumsum([0] + [view.shape[1] * _ZOOM + _GUTTER for view in views])).tolist()
    top, facts = HEADER + _CAPTION, _facts(track)
    height = max(*(view.shape[0] * _ZOOM for view in views), _LOCATOR_PIXELS + _LINE * (len(facts) + 2))
    sheet = Canvas(
        lefts[-1] + _LOCATOR_PIXELS + MARGIN,
        top + height + FOOTER + 8,
        name or "Overview",
        describe(track),
        scan.oriented,
    )
    window = display_window(scan, track.points)

    # The track comes last, so that it sets the slab's depth where a branch crosses it.
    followed = np.concatenate([polyline.resample(points, pixel) for points in (*branches, track.points)])
    for (title, *_), view, left in zip(shown, views, lefts, strict=False):
        panel = _Panel(sheet, view, left, top, _ZOOM)
        panel.show(title if scan.oriented else "Orientation not stated", view.slab(scan, followed, room / 2.5), window)
        _draw_track(panel, track, branches)

    bottom = _draw_locator(sheet, scan, track, (lefts[-1], top), window)
    for index, (words, colour) in enumerate(facts):
        sheet.text(lefts[-1], bottom + _LINE * (index + 1.3), words, colour)
    sheet.legend([(TRACK, 2, "track"), (DOUBTFUL, 5, "doubtful"), (BRANCH, 2, "branch not taken"), (MARK, 2, "seed")])
    sheet.save(target)


def _draw_track(panel: _Panel, track: Track, branches: list[Array]) -> None:
    sheet, pixels = panel.sheet, panel.place(track.points)
    for number, points in enumerate(branches, 1):
        sheet.line(panel.place(points), BRANCH, 1.8, dashed=True)
        panel.label(points[-1], str(number), BRANCH)
    sheet.line(pixels, TRACK, 1.8)
    sheet.line(doubtful_only(track, pixels), DOUBTFUL, 4.5)
    if track.seed is not None and np.linalg.norm(track.points - track.seed, axis=1).min() < 2 * track.radii.max():
        sheet.ring(panel.place(track.seed), MARK)
    for end, reason in zip((0, -1), track.stop_reasons, strict=True):
        sheet.ring(pixels[end], TRACK, 6)
        panel.label(track.points[end], reason.value, INK, rise=14 if pixels[end, 1] < pixels[-1 - end, 1] else -14)


def _draw_locator(sheet: Canvas, scan: Scan, track: Track, place: tuple[int, int], window: tuple[float, float]) -> int:
    """The scan's whole axial slice at the seed, which shows the side. Returns the sheet's row below it."""
    point = track.points[len(track.points) // 2] if track.seed is None else track.seed
    title, right, up = _VIEWS[2]
    extent = np.vstack([scan.corners(), point])
    pixel = max(np.ptp(extent[:, :2], axis=0).max(), scan.spacing.max()) / (_LOCATOR_PIXELS - 2)
    panel = _Panel(sheet, Projection.around(extent, right, up, 0, pixel), *place, 1)
    title = f"{'Axial slice' if scan.oriented else 'Slice'} at the " + (
        "track's middle" if track.seed is None else "seed"
    )
    panel.show(title, panel.view.at_depth(scan, -point[2]), window)
    sheet.ring(panel.place(point), MARK, 20)
    return place[1] + panel.view.shape[0]


def _own_part(branch: Alternative, track: Track) -> Array:
    """The points of a branch from its fork outward."""
    points = branch.track.points
    fork = polyline.nearest_index(points, branch.fork)
    first_apart, last_apart = (np.linalg.norm(track.points - points[end], axis=1).min() for end in (0, -1))
    return np.vstack([branch.fork, points[fork:] if last_apart >= first_apart else points[fork::-1]])


def _facts(track: Track) -> list[tuple[str, str]]:
    first, last = (reason.value for reason in track.stop_reasons)
    doubts = [f"Doubtful from {start:.0f} to {stop:.0f} mm" for start, stop in track.doubtful_stretches()]
    forks = [
        f"Branch {number} at {track.position_of(other.fork):.0f} mm, probability {other.probability:.0%}"
        for number, other in enumerate(track.alternatives, 1)
    ]
    facts = [(f"Start, 0 mm: {first}", INK), (f"End, {track.length:.0f} mm: {last}", INK)]
    for lines, colour in ((doubts, DOUBTFUL), (forks, BRANCH)):
        facts += [(line, colour) for line in lines[:_MOST_LISTED]]
        if len(lines) > _MOST_LISTED:
            facts.append((f"and {len(lines) - _MOST_LISTED} more", FAINT))
    return facts
