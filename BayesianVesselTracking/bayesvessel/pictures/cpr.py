"""A page of curved planar reformats."""

from collections.abc import Mapping

import numpy as np

from ..model.scan import Scan
from ..model.track import Track
from ..reformat import CurvedReformat, Frames, display_window, reformat_width, straightened, stretched
from .sheet import (
    DOUBTFUL,
    FAINT,
    FOOTER,
    HEADER,
    MARGIN,
    MARK,
    UNSEEN,
    Canvas,
    Target,
    describe,
    describe_window,
    doubtful_only,
    round_length,
)

ANGLES = (0, 90)
_RULER, _GUTTER, _CAPTION, _LEAST_WIDTH = 44, 22, 34, 760
_ROWS_PER_LETTER = 170


def write_cpr_picture(
    scan: Scan, track: Track, target: Target, name: str = "", marks: Mapping[str, float] | None = None
) -> None:
    """Straightened and stretched CPRs from two sides, as a PNG. `marks` names positions along the track, in mm."""
    frames, width = Frames(track.points), reformat_width(scan, track)
    pixel = max(float(np.clip(track.length / 900, width / 260, width / 130)), track.length / 3000)
    panels = [
        (kind, angle, kind(frames, angle, width, pixel)) for kind in (straightened, stretched) for angle in ANGLES
    ]
    lefts = MARGIN + _RULER + np.cumsum([0] + [max(view.columns, 130) + _GUTTER for *_, view in panels])
    top, tallest = HEADER + _CAPTION, max(view.shape[0] for *_, view in panels)
    window = display_window(scan, track.points)
    subtitle = f"{describe(track)}  ·  {describe_window(window, scan.modality)}"
    sheet = Canvas(
        max(int(lefts[-1]), _LEAST_WIDTH), top + tallest + 50 + FOOTER, name or "Reformats", subtitle, scan.oriented
    )

    for (kind, angle, view), left in zip(panels, lefts.tolist(), strict=False):
        sheet.image(left, top, view.image(scan), window)
        sheet.text(left + view.columns / 2, HEADER + 2, f"{kind.__name__.capitalize()} {angle}°", ha="center")
        _letters(sheet, view, left, top, along_the_sides=kind is straightened)
        doubtful = doubtful_only(track, view.pixel_at(track.arc_length) + np.array([left, top]))
        for edge in (left - 4, left + view.columns + 3):
            sheet.line(doubtful * (0, 1) + (edge, 0), DOUBTFUL, 5)
        sheet.line(doubtful, DOUBTFUL, 1.2)
        for label, position in (marks or {}).items():
            x, y = view.pixel_at(position) + np.array([left, top])
            gap = width / 5 / pixel
            sheet.line([(x - gap - 16, y), (x - gap, y), (np.nan, y), (x + gap, y), (x + gap + 16, y)], MARK, 2)
            if kind is stretched and angle == ANGLES[0]:
                side, align = (1, "left") if x - left < view.columns / 2 else (-1, "right")
                sheet.text(x + side * (gap + 20), y, label, MARK, size=12, boxed=True, ha=align)
    _ruler(sheet, panels[0][2], MARGIN + _RULER - 9, top)
    sheet.scale_bar(MARGIN + _RULER, top + tallest + 38, pixel)
    sheet.legend([(DOUBTFUL, 5, "doubtful: check the track"), (UNSEEN, 14, "outside the scan, or folded by a bend")])
    sheet.save(target)


def _letters(sheet: Canvas, view: CurvedReformat, left: int, top: int, along_the_sides: bool) -> None:
    """A straightened reformat turns with its vessel, so its sides are named all the way up."""
    rows, columns = view.shape
    count = max(rows // _ROWS_PER_LETTER, 1) if along_the_sides else 1
    for row in (np.arange(count) + 0.5) * (rows - 1) / count:
        letters = view.letters(row)
        sheet.letters(left + 5, top + row, letters.left, "left")
        sheet.letters(left + columns - 5, top + row, letters.right, "right")
    sheet.letters(left + columns / 2, top - 12, view.letters().top)
    sheet.letters(left + columns / 2, top + rows + 12, view.letters().bottom)


def _ruler(sheet: Canvas, view: CurvedReformat, x: int, top: int) -> None:
    """Millimetres along the track, beside a straightened reformat."""
    step = round_length(110 * view.pixel)
    positions = np.arange(0, view.frames.length + 1e-6, step / 2)
    sheet.line([(x, top), (x, top + view.shape[0] - 1)])
    for index, y in enumerate(top + view.pixel_at(positions)[:, 1]):
        sheet.line([(x - (3 if index % 2 else 7), y), (x, y)])
        if index % 2 == 0:
            sheet.text(x - 11, y, f"{positions[index]:g}", FAINT, size=12, ha="right")
    sheet.text(x, top - 18, "mm", FAINT, size=12, ha="right")
