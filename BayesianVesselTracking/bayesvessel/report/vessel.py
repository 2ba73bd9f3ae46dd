"""A one-page report that needs no other file and no network. It holds no patient identifier."""

from __future__ import annotations

from ..model.artery import Artery
from ..model.lumen import Section
from ..model.scan import Scan
from ..model.shape import SHAPE_MEASURES, Shape
from ..model.stenosis import Stenosis
from ..model.track import Track
from ..version import __version__
from .rendering import TEMPLATES, figure


def vessel_page(scan: Scan, artery: Artery, shape: Shape, sections_png: bytes, reformats_png: bytes) -> str:
    """HTML with the grade, its cautions, the pictures that it is checked by, and all figures."""
    figures = shape.summary()
    return TEMPLATES.get_template("vessel.html").render(
        title=artery.name or "Vessel report",
        headline=artery.stenosis.headline,
        notes=[*(caution.text for caution in artery.cautions), *scan.notes],
        sections_png=sections_png,
        reformats_png=reformats_png,
        stenosis_rows=_stenosis_rows(scan, artery.centerline, artery.stenosis),
        shape_rows=[(each.name, each.formula, figure(figures[each.key], each.unit)) for each in SHAPE_MEASURES],
        version=__version__,
    )


def _stenosis_rows(scan: Scan, track: Track, stenosis: Stenosis) -> list[tuple[str, str]]:
    lumen = stenosis.lumen
    rows = [("Area stenosis", figure(stenosis.area_percent, "%", ".0f"))]
    for name, section, marker in zip(
        ("Narrowest", "Reference"), (stenosis.narrowest, stenosis.reference), stenosis.markers, strict=True
    ):
        if section is not None:
            placed = "automatic" if marker is None else "set by the user"
            rows.append((f"{name} section, at {section.position:.0f} mm ({placed})", _size(section)))
    for lesion in stenosis.lesions:
        place = f"from {lesion.start:.0f} to {lesion.stop:.0f} mm{', ' * bool(lesion.place)}{lesion.place}"
        rows.append((f"Lesion {place}", f"{lesion.least_diameter:.1f} mm, {lesion.percent:.0f}% {lesion.method}"))
    return [
        *rows,
        *(("Edited", edit) for edit in lumen.edits),
        ("Lumen volume", figure(lumen.volume, "mm³", ".0f")),
        ("Calcium volume, outside bone", figure(lumen.calcium_volume, "mm³", ".0f")),
        ("Track's first end", lumen.stop_reasons[0].value),
        ("Track's last end", lumen.stop_reasons[1].value),
        ("Doubtful track", figure(track.doubtful_mm, "mm", ".1f")),
        ("Voxels", " by ".join(f"{size:.2f}" for size in scan.spacing) + " mm"),
        ("Blur (sigma) in and across slices", "{:.2f} and {:.2f} mm".format(*lumen.blur)),
    ]


def _size(section: Section) -> str:
    return f"{section.least_diameter:.1f} by {section.greatest_diameter:.1f} mm, {section.area:.1f} mm²"
