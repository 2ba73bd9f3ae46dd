"""The picture by which a grade is checked: its two sections, and the diameters beside the straightened vessel."""

from __future__ import annotations

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from ..model.lumen import SPOKES, Lumen
from ..model.scan import Scan
from ..model.stenosis import Stenosis
from ..model.track import DOUBTFUL_BELOW
from ..reformat import lumen_window
from .sections import CALIPER, NARROWEST, REFERENCE, draw_section, section_width
from .sheet import FAINT, FOOTER, INK, MARGIN, UNSEEN, Canvas, Target, describe_window, round_length

_WIDTH, _TOP, _SECTION, _CAPTION, _LEFT, _STRIP = 1400, 84, 300, 28, 400, 150
_ALONG, _PLOT_TOP, _PLOT_BOTTOM = _WIDTH - _LEFT - MARGIN, _TOP + 2 * _STRIP + 50, 704
_GRID, _BAND, _DOUBTFUL, _BONE, _EQUIVALENT = "#2b323d", "#59626e", "#5c4208", "#868e96", "#b197fc"


def write_stenosis_picture(scan: Scan, stenosis: Stenosis, path: Target) -> None:
    """A PNG file, at a path or in an open binary file."""
    lumen = stenosis.lumen
    window = lumen_window(float(np.median(lumen.blood)), lumen.tissue)
    subtitle = describe_window(window, scan.modality)
    sheet = Canvas(_WIDTH, _PLOT_BOTTOM + 44 + FOOTER, "Sections and diameters", subtitle, scan.oriented)
    columns = _LEFT + lumen.positions / lumen.positions[-1] * (_ALONG - 1)
    for axis in (0, 1):
        _draw_long_view(sheet, scan, lumen, axis, columns, window)
    _draw_diameters(sheet, stenosis, columns)
    width = section_width(stenosis.narrowest, stenosis.reference)
    markers = (("Narrowest", NARROWEST, stenosis.narrowest), ("Reference", REFERENCE, stenosis.reference))
    for number, (name, colour, section) in enumerate(markers):
        if section is not None:
            top, x = _TOP + _CAPTION + number * (_SECTION + _CAPTION), columns[lumen.index_at(section.position)]
            title = f"{name}: {section.least_diameter:.1f} mm, {section.area:.1f} mm²"
            sheet.text(MARGIN, top - 13, title, colour, size=16, face="Sans-Bold")
            draw_section(sheet, scan, section, (MARGIN, top, _SECTION), width, window, colour)
            sheet.line([(x, _TOP), (x, _PLOT_BOTTOM)], colour, 1.2, dashed=True)
    lines = [(INK, 2, "least diameter"), (_BAND, 1, "its 95% band"), (_EQUIVALENT, 1, "equivalent")]
    sheet.legend([*lines, (UNSEEN, 14, "wall not seen"), (_DOUBTFUL, 14, "doubtful"), (_BONE, 6, "in bone")])
    sheet.save(path)


def _draw_long_view(
    sheet: Canvas, scan: Scan, lumen: Lumen, axis: int, columns: Array, window: tuple[float, float]
) -> None:
    """A cut along the lumen's centres through one axis of each section, with the contours' edges on it."""
    half, top = max(7.0, 1.6 * float(np.percentile(lumen.radii, 95))), _TOP + axis * (_STRIP + 8)
    at = _LEFT + 0.5 + np.arange(0, _ALONG, 2)
    centres, sideways = (polyline.interpolate(at, columns, each) for each in (lumen.centres, lumen.axes[:, axis]))
    across = np.linspace(half, -half, _STRIP + 1)[1::2]
    sheet.image(_LEFT, top, scan.sample(centres + across[:, None, None] * sideways), window, 2)
    for spoke, side in ((axis * SPOKES // 4, -1), ((axis + 2) * SPOKES // 4, 1)):
        rows = top - 0.5 + _STRIP / 2 * (1 + side * np.minimum(lumen.radii[:, spoke] / half, 1))
        sheet.line(np.c_[columns, rows], CALIPER, 0.7)


def _draw_diameters(sheet: Canvas, stenosis: Stenosis, columns: Array) -> None:
    lumen = stenosis.lumen
    least, margin, most = lumen.least_diameters, 1.96 * lumen.diameter_errors, 1.2 * lumen.equivalent_diameters.max()

    def height(diameters: Array | float) -> Array:
        return np.asarray(np.interp(diameters, (0, most), (_PLOT_BOTTOM, _PLOT_TOP)))

    for rows, top, colour in (
        (~lumen.measured, _PLOT_TOP, UNSEEN),
        (lumen.confidence < DOUBTFUL_BELOW, _PLOT_TOP, _DOUBTFUL),
        (lumen.in_bone, _PLOT_BOTTOM - 6, _BONE),
    ):
        for first, after in np.flatnonzero(np.diff(np.r_[False, rows, False])).reshape(-1, 2):
            sheet.box(columns[first] - 1, top, columns[after - 1] + 1, _PLOT_BOTTOM, colour)
    for mm in np.arange(0, most, round_length(most / 3)):
        y = float(height(mm))
        sheet.box(_LEFT, y, columns[-1], y, _GRID)
        sheet.text(_LEFT - 8, y, f"{mm:g}", FAINT, ha="right")
    for mm in np.arange(0, lumen.positions[-1], round_length(lumen.positions[-1] / 6)):
        x = float(np.interp(mm, lumen.positions, columns))
        sheet.box(x, _PLOT_TOP, x, _PLOT_BOTTOM, _GRID)
        sheet.text(x, _PLOT_BOTTOM + 14, f"{mm:g}", FAINT, ha="center")
    sheet.text(_LEFT - 24, _PLOT_TOP - 18, "Diameter (mm)", FAINT)
    sheet.text(_LEFT + _ALONG / 2, _PLOT_BOTTOM + 36, "Distance along the track (mm)", FAINT, ha="center")
    curves = ((least - margin, _BAND, 1), (least + margin, _BAND, 1), (lumen.equivalent_diameters, _EQUIVALENT, 1))
    for diameters, colour, width in (*curves, (least, INK, 2)):
        sheet.line(np.c_[columns, height(diameters)], colour, width)
    for lesion in stenosis.lesions:
        x, y = columns[lumen.index_at(lesion.position)], float(height(lesion.least_diameter))
        sheet.text(x + 10, y + 12, f"{lesion.percent:.0f}%", NARROWEST, size=15, boxed=True)
