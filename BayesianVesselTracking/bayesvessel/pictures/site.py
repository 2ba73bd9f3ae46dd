"""The key image of one finding: the artery along its length, and the sections that were measured."""

from __future__ import annotations

import numpy as np

from ..model import polyline
from ..model.scan import Scan
from ..model.stenosis import Finding
from ..model.workup import Site
from ..reformat import Frames, straightened
from .sections import CALIPER, NARROWEST, REFERENCE, draw_section, section_width
from .sheet import FAINT, MARGIN, UNSEEN, Canvas, Target, describe_window

_PIXEL_MM, _CPR_MM, _TOP, _SECTION, _GAP = 0.22, 33.0, 116, 280, 14
_CPR, _HEIGHT = 2 * round(_CPR_MM / _PIXEL_MM) + 2, 2 * _SECTION + 34


def write_site_picture(scan: Scan, site: Site, target: Target, title: str, window: tuple[float, float]) -> None:
    """A PNG of two CPRs at right angles, and the narrowest and the reference section with their calipers."""
    subtitle = "  ·  ".join(filter(None, (site.place, describe_window(window, scan.modality))))
    left = MARGIN + 2 * (_CPR + _GAP)
    sheet = Canvas(left + _SECTION + MARGIN, _TOP + _HEIGHT + 60, title, subtitle, scan.oriented)
    is_shut = site.finding is Finding.OCCLUSION
    markers = (
        ("End of the lumen" if is_shut else "Narrowest", NARROWEST, site.narrowest),
        ("Reference", REFERENCE, site.reference),
    )
    frames = Frames(site.course)
    for number, angle in enumerate((0, 90)):
        view, x = straightened(frames, angle, _CPR_MM, _PIXEL_MM), MARGIN + number * (_CPR + _GAP)
        image = view.image(scan)[: _HEIGHT // 2]
        top = _TOP + _HEIGHT // 2 - len(image)
        sheet.text(x, _TOP - 16, f"Straightened CPR, {angle}°", size=17)
        sheet.image(x, top, image, window, 2)
        letters = view.letters(len(image) / 2)
        sheet.letters(x + 5, top + 40, letters.left, "left")
        sheet.letters(x + _CPR - 5, top + 40, letters.right, "right")
        sheet.letters(x + _CPR / 2, top + 12, letters.top)
        sheet.scale_bar(x + 10, top + 2 * len(image) - 14, _PIXEL_MM / 2)
        for _, colour, section in markers:
            row = polyline.nearest_index(site.course, section.centre) if section else 0
            if section and np.linalg.norm(site.course[row] - section.centre) < section.greatest_diameter / 2 + 1:
                y = top + 2 * view.pixel_at(polyline.arc_length(site.course)[row])[1]
                for start in (x + 30, x + _CPR - 70):
                    sheet.line([(start, y), (start + 40, y)], colour, 2.5)
    width = section_width(site.narrowest, site.reference)
    for number, (name, colour, section) in enumerate(markers):
        top = _TOP + number * (_SECTION + 34)
        if section is not None:
            sheet.text(left, top - 16, f"{name}: {section.least_diameter:.1f} mm", colour, size=18, face="Sans-Bold")
            draw_section(sheet, scan, section, (left, top, _SECTION), width, window, colour)
        elif not number:
            sheet.text(left, top - 16, "Nothing fills to be measured" if is_shut else "Not measured", FAINT, size=17)
    sheet.legend([(CALIPER, 2, "least diameter"), (UNSEEN, 14, "outside the scan, or folded by a bend")])
    sheet.save(target)
