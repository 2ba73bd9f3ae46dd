"""A one-page report that needs no other file and no network. It holds no patient identifier."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

from ..measures.shape import SHAPE_MEASURES, measure_shape
from ..model.lumen import Section
from ..model.scan import Scan
from ..model.stenosis import Stenosis
from ..model.track import Track
from ..pictures.cpr import write_cpr_picture
from ..pictures.stenosis import write_stenosis_picture
from ..version import __version__

_STYLE = """
@page { size: A4; margin: 10mm }
body { font: 13px/1.4 system-ui, sans-serif; color: #212529; background: white; max-width: 1100px; margin: 1.5em auto;
       padding: 0 1em }
h1 { font-size: 1.15em; font-weight: 500; color: #495057; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 1em; margin: .9em 0 .2em }
.headline { font-size: 1.5em; font-weight: 650; margin: .1em 0 .4em }
.notes { background: #fff4dc; border-left: 4px solid #f0a500; margin: 0 0 .7em; padding: .4em .8em .4em 1.8em }
img { display: block; max-width: 100%; margin: auto }
.columns { display: grid; grid-template-columns: 1fr 1fr; gap: 0 1.5em }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; font-weight: normal; padding: .1em .5em .1em 0; border-bottom: 1px solid #e9ecef }
td:last-child { text-align: right; font-variant-numeric: tabular-nums; padding-right: 0; white-space: nowrap }
td:not(:last-child), footer { color: #666e76 }
footer { font-size: .85em; margin-top: 1em }
@media screen and (max-width: 700px) { .columns { display: block } }
@media print { body { font-size: 7.5pt; margin: 0; padding: 0 } img { max-height: 125mm } }
"""


def write_report(
    scan: Scan,
    track: Track,
    stenosis: Stenosis,
    path: str | Path,
    name: str = "",
    pictures: tuple[bytes, bytes] | None = None,
) -> None:
    """An HTML file with the grade, the pictures that it is checked by, and all figures. `name` is its title.

    `pictures` are the stenosis picture and the reformats as PNG, for a caller who has drawn them already.
    """
    title = escape(name or "Vessel report")
    notes = "".join(f"<li>{escape(note)}</li>" for note in (*stenosis.notes, *scan.notes))
    drawn = pictures or _draw(scan, track, stenosis)
    sections, reformats = map(_image, drawn, ("Sections and diameters", "Curved planar reformats"))
    shape = measure_shape(track).summary()
    shape_rows = ((each.name, each.formula, _figure(shape[each.key], each.unit)) for each in SHAPE_MEASURES)
    page = f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
<p class="headline">{escape(stenosis.headline)}</p>
{notes and f'<ul class="notes">{notes}</ul>'}
{sections}
<div class="columns">
<div>
<h2>Stenosis and lumen</h2>{_table(_stenosis_rows(scan, track, stenosis))}
<h2>Shape of the whole track</h2>{_table(shape_rows)}
</div>
<div><h2>Curved planar reformats</h2>{reformats}</div>
</div>
<footer>NASCET percent is 100 (1 - least diameter / least diameter of the normal distal artery).
κ is curvature and τ torsion. Made with BayesianVesselTracking {__version__}, for research: it is not a medical device.
Check the contours before relying on the grade.</footer>
</html>
"""
    Path(path).write_text(page, encoding="utf-8", errors="replace")


def _stenosis_rows(scan: Scan, track: Track, stenosis: Stenosis) -> list[tuple[str, str]]:
    lumen = stenosis.lumen
    rows = [("Area stenosis", _figure(stenosis.area_percent, "%", ".0f"))]
    for name, section, marker in zip(
        ("Narrowest", "Reference"), (stenosis.narrowest, stenosis.reference), stenosis.markers, strict=True
    ):
        if section is not None:
            placed = "automatic" if marker is None else "set by the user"
            rows.append((f"{name} section, at {section.position:.0f} mm ({placed})", _size(section)))
    for lesion in stenosis.lesions:
        place = f"from {lesion.start:.0f} to {lesion.stop:.0f} mm{', beyond the neck' * lesion.beyond_neck}"
        rows.append((f"Lesion {place}", f"{lesion.least_diameter:.1f} mm, {lesion.nascet_percent:.0f}%"))
    return [
        *rows,
        ("Lumen volume", _figure(lumen.volume, "mm³", ".0f")),
        ("Calcium volume, outside bone", _figure(lumen.calcium_volume, "mm³", ".0f")),
        ("Track's first end", lumen.stop_reasons[0].value),
        ("Track's last end", lumen.stop_reasons[1].value),
        ("Doubtful track", _figure(sum(stop - start for start, stop in track.doubtful_stretches()), "mm", ".0f")),
        ("Voxels", " by ".join(f"{size:.2f}" for size in scan.spacing) + " mm"),
        ("Blur (sigma) in and across slices", "{:.2f} and {:.2f} mm".format(*lumen.blur)),
    ]


def _size(section: Section) -> str:
    return f"{section.least_diameter:.1f} by {section.greatest_diameter:.1f} mm, {section.area:.1f} mm²"


def _figure(value: float | None, unit: str, style: str = ".3g") -> str:
    if value is None:
        return "not measured"
    number = f"{value:.0f}" if abs(value) >= 100 else format(value, style)
    return number + {"ratio": "", "count": "", "%": "%"}.get(unit, f" {unit}")


def _table(rows: Iterable[tuple[str, ...]]) -> str:
    lines = (
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in rows
    )
    return "<table>\n" + "\n".join(lines) + "\n</table>"


def _draw(scan: Scan, track: Track, stenosis: Stenosis) -> tuple[bytes, bytes]:
    sections, reformats = io.BytesIO(), io.BytesIO()
    write_stenosis_picture(scan, stenosis, sections)
    markers = {"narrowest": stenosis.narrowest, "reference": stenosis.reference}
    write_cpr_picture(scan, track, reformats, "", {name: at.position for name, at in markers.items() if at})
    return sections.getvalue(), reformats.getvalue()


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
