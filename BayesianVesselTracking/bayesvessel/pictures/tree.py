"""All named arteries, over a projection of the scan from which everything else is left out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage

from ..model import polyline
from ..model.arrays import Array
from ..model.artery import Arteries, Artery
from ..model.scan import Scan
from ..model.workup import Site
from ..reformat import Letters
from .projection import Projection
from .sections import NARROWEST
from .sheet import DOUBTFUL, FAINT, FOOTER, INK, Canvas, Target

_R, _A, _S = np.eye(3)
_ZOOM, _MOST_PIXELS, _TOP, _NAMES, _LINE, _TEXT = 2, 430, 112, 190, 30, 20
_SHARES = np.array([0.0, 0.25, 0.45, 0.62, 0.78, 0.92, 1.05])  # of the way to the wall, at which the scan is read
_SHORT = {
    "common carotid": "CCA", "internal carotid": "ICA", "external carotid": "ECA", "middle cerebral": "MCA",
    "anterior cerebral": "ACA", "posterior cerebral": "PCA", "brachiocephalic": "brachioceph.",
}  # fmt: skip


def write_tree_picture(scan: Scan, arteries: Arteries, numbered: Sequence[Site], target: Target) -> None:
    """A PNG from the front with each artery's name, and of each side alone. `numbered` sites get a ring."""
    shown = [artery for artery in arteries.values() if artery.track is not None]
    samples = {artery.name: _samples(scan, artery) for artery in shown}
    everything = np.concatenate([points[::5] for points, _ in samples.values()])
    pixel = max(float(np.ptp(everything, axis=0).max()) / _MOST_PIXELS, 0.3)
    views = [("From the front" if scan.oriented else "Orientation not stated", -_R, list(samples))]
    for side, other, right in (("Right", "left", _A), ("Left", "right", -_A)):
        if any(name.startswith(side.lower()) for name in samples):
            views.append((f"{side} side", right, [name for name in samples if not name.startswith(other)]))
    projections = [Projection.around(everything, right, _S, 8, pixel) for _, right, _ in views]
    gaps = [_NAMES, *[14] * (len(views) - 1)]
    widths = [_ZOOM * view.shape[1] + gap for view, gap in zip(projections, gaps, strict=True)]
    lefts, height = (_NAMES + np.cumsum([0, *widths])).tolist(), max(_ZOOM * projections[0].shape[0], 12 * _LINE)
    subtitle = "Maximum intensity within the measured lumens, with their calcium. What was not found is not shown."
    sheet = Canvas(max(lefts[-1] + 14, 800), _TOP + height + FOOTER + 10, "Named arteries", subtitle, scan.oriented)
    for (title, _, names), view, left in zip(views, projections, lefts, strict=False):
        rows, columns = np.multiply(view.shape, _ZOOM)

        def place(ras: Array, view: Projection = view, left: int = left) -> Array:
            return (view.to_pixel(ras) + 0.5) * _ZOOM - 0.5 + (left, _TOP)

        sheet.text(left + columns / 2, _TOP - 16, title, size=_TEXT, ha="center")
        sheet.image(left, _TOP, _projected(view, (samples[name] for name in names)), (0.15, 1.6), _ZOOM)
        letters = Letters.of(view.right, view.up)
        sheet.letters(left + 12, _TOP + 14, letters.left)
        sheet.letters(left + columns - 12, _TOP + 14, letters.right)
        for name in names:
            lumen = arteries[name].stenosis.lumen
            for start, stop in arteries[name].stenosis.not_assessable:
                sheet.line(place(lumen.centres[lumen.index_at(start) : lumen.index_at(stop) + 1]), DOUBTFUL, 3)
        for number, site in enumerate(numbered, 1):
            if site.is_lesion and (site.artery in names or (site.artery not in samples and left == lefts[0])):
                x, y = place(site.narrowest.centre if site.narrowest else site.course[-len(site.course) // 3])
                sheet.ring((x, y), NARROWEST, 38)
                sheet.text(x + 23, y - 16, str(number), NARROWEST, size=24, boxed=True, face="Sans-Bold")
        if left == lefts[0]:
            sheet.scale_bar(left + 12, _TOP + rows - 16, pixel / _ZOOM)
            anchors = {one.name: place(one.centerline.points[len(one.centerline.points) * 2 // 5]) for one in shown}
            _draw_names(sheet, anchors, (left, left + columns), _TOP + height)
    sheet.legend([(NARROWEST, 2, "a finding, by the number of its picture"), (DOUBTFUL, 3, "not assessable")])
    sheet.save(target)


def _samples(scan: Scan, artery: Artery) -> tuple[Array, Array]:
    """Points and their share of the lumen's contrast. None but calcium is brighter than blood, so no bone shows."""
    lumen = artery.stenosis.lumen
    points = lumen.centres[:, None, None] + (lumen.outlines @ lumen.axes)[:, :, None] * _SHARES[:, None]
    contrast = np.maximum(lumen.blood - lumen.tissue, 1e-6)[:, None, None]
    shares = np.nan_to_num((scan.sample(points) - lumen.tissue) / contrast).clip(0, 1.1)
    shares *= np.interp(lumen.equivalent_diameters, (1, 8), (0.85, 1))[:, None, None]  # so that crossings show
    mask = lumen.calcium
    calcium = np.empty((0, 3)) if mask is None else mask.to_ras(np.argwhere(mask.voxels)[:, ::-1])
    return np.r_[points.reshape(-1, 3), calcium], np.r_[shares.ravel(), np.full(len(calcium), 2.0)]


def _projected(view: Projection, samples: Iterable[tuple[Array, Array]]) -> Array:
    image = np.zeros(view.shape)
    for points, values in samples:
        columns, rows = np.rint(view.to_pixel(points)).astype(int).T
        np.maximum.at(image.ravel(), np.ravel_multi_index((rows, columns), view.shape, mode="clip"), values)
    return np.asarray(ndimage.gaussian_filter(ndimage.grey_closing(image, 2), 0.5))


def _draw_names(sheet: Canvas, anchors: dict[str, Array], edges: tuple[float, float], bottom: float) -> None:
    """In a column on each side, each with a line to its artery."""
    across = np.array([x for x, _ in anchors.values()])
    for edge, way in zip(edges, (-1, 1), strict=True):
        own = [name for name, (x, _) in anchors.items() if _column(name, x - float(np.median(across))) == way]
        own.sort(key=lambda name: anchors[name][1])
        steps = _LINE * np.arange(len(own))
        wanted = np.array([anchors[name][1] for name in own]) - steps
        heights = np.minimum(np.maximum.accumulate(wanted), bottom - _LINE * len(own)) + steps
        for name, y in zip(own, heights, strict=True):
            words = name
            for long, short in _SHORT.items():
                words = words.replace(long, short)
            start = np.array([edge + 4 * way, y])
            sheet.line([start, anchors[name] - 2 * polyline.unit(anchors[name] - start)], FAINT, 0.7)
            sheet.text(edge + 9 * way, y, words[:16], INK, size=_TEXT, ha="left" if way > 0 else "right")


def _column(name: str, off_centre: float) -> int:
    return {"right": -1, "left": 1}.get(name.partition(" ")[0], 1 if off_centre >= 0 else -1)
