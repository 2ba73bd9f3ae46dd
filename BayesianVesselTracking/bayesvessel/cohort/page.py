"""`review.html`: the cases with their pictures, the doubtful ones first. It needs no server and no network."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from html import escape
from importlib.resources import files
from pathlib import Path

from . import layout
from .cases import FAILED, OK, TRACK, WAITING, Row

# A heading, the column that it shows, and the format of its number.
_FIGURES = {
    TRACK: (
        ("Doubt", "doubt", "{:.2f}"),
        ("Confidence", "mean_confidence", "{:.2f}"),
        ("Length", "length_mm", "{:.0f} mm"),
        ("NASCET", "nascet_percent", "{:.0f}%"),
    ),
    "forest": (
        ("Doubt", "doubt", "{:.2f}"),
        ("Certain", "certain_share", "{:.0%}"),
        ("Length", "length_mm", "{:.0f} mm"),
        ("Trees", "trees", "{}"),
    ),
}
_PICTURES = {TRACK: (("overview.png", "Overview"), ("cpr.png", "Reformats")), "forest": (("overlay.png", "Forest"),)}


def write_page(kind: str, ranked: list[tuple[str, Row]], path: Path, with_reports: bool) -> None:
    """`ranked` holds each case's key and row, in the order to show them."""
    style, script = (files(__package__).joinpath(f"review.{each}").read_text("utf-8") for each in ("css", "js"))
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    counts = Counter(group for _, row in ranked for group in ("all", _group(row)))
    groups = "".join(
        f'<button data-group="{group}" aria-pressed="{str(group == "all").lower()}">{counts[group]} {group}</button>'
        for group in ("all", FAILED, "doubtful", "sure", "corrected", WAITING)
        if counts[group]
    )
    headings = "".join(
        f'<th scope="col"><button>{heading}</button></th>'
        for heading in ("Row", "Case", *(figure[0] for figure in _FIGURES[kind]))
    )
    lines = "\n".join(_line(kind, key, row, with_reports and kind == TRACK) for key, row in ranked)
    page = f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src 'self' file:; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'">
<title>Cohort review</title>
<style>{style}</style>
<header>
<h1>Cohort review</h1>
<nav aria-label="Show">{groups}</nav>
<input id="search" type="search" placeholder="Filter" aria-label="Filter">
<a href="{layout.TABLE}">{layout.TABLE}</a>
</header>
<table>
<thead><tr>{headings}<th scope="col">Click a picture to enlarge it, then use the arrow keys</th></tr></thead>
<tbody>
{lines}
</tbody>
</table>
<dialog aria-label="One case">
<div class="bar"><p id="caption"></p><span id="place"></span>
<button id="previous">&larr; Previous</button><button id="next" autofocus>Next &rarr;</button>
<button class="copy">Copy path for Slicer</button><button id="close">Close</button></div>
<div id="large"></div>
</dialog>
<footer>bayesvessel: research software, not a medical device</footer>
<script>{script}</script>
"""
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _group(row: Row) -> str:
    if row["status"] != OK:
        return str(row["status"])
    return "corrected" if row.get("corrected") else "doubtful" if row["doubts"] else "sure"


def _line(kind: str, key: str, row: Row, with_report: bool) -> str:
    folder, group, done = f"{layout.CASES}/{key}", _group(row), row["status"] == OK
    title = ", ".join(filter(None, (row["case"] or row["scan"], row["name"])))
    source = ", series ".join(filter(None, (row["scan"] if row["case"] or row["series"] else "", row["series"])))
    ends = f"Start: {row['start_reason']}. End: {row['end_reason']}." if done and kind == TRACK else ""
    texts = {"title": title, "source": source, "remark": row["error"] or row["doubts"], "ends": ends}
    about = "".join(f'<p class="{name}">{escape(text)}</p>' for name, text in texts.items() if text)
    report = f'<a href="{folder}/report.html">Report</a>' * (done and with_report)
    about += f'<p><span class="badge">{group}</span>{report}<button class="copy">Copy path for Slicer</button></p>'
    cells = [f'<td data-value="{row["row"]}">{row["row"]}', f"<td>{about}"]
    for _, column, form in _FIGURES[kind]:
        if row[column] is not None:
            cells.append(f'<td data-value="{row[column]}">{form.format(row[column])}')
        else:
            cells.append(f"<td>{escape(row['finding'] or '') if column == 'nascet_percent' else ''}")
    pictures = (
        f'<a href="{folder}/{file}"><img loading="lazy" decoding="async" alt="{words}" src="{folder}/{file}"></a>'
        for file, words in _PICTURES[kind] * done
    )
    return f'<tr class="{group}" data-folder="{folder}">{"".join(cells)}<td class="pictures">{"".join(pictures)}'
