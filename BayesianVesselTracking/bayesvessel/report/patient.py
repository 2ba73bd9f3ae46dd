"""One report for the patient. It needs no other file and no network, and holds no patient identifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..model.artery import NAMES, Artery
from ..model.caution import SLIGHT
from ..model.scan import Scan
from ..model.shape import SHAPE_MEASURES
from ..model.stenosis import category_of
from ..model.workup import Site, Workup
from ..version import __version__
from . import impression
from .rendering import TEMPLATES, figure

_SHAPES = ("length_mm", "tortuosity_index_percent", "greatest_curvature_per_mm", "total_curvature_degrees")
_OF_FORK = (
    ("fork_angle_degrees", "Fork angle", "between the branches, in the fork's plane", "{:.0f}°"),
    ("internal_angle_degrees", "Internal carotid angle", "from the common carotid, in that plane", "{:.0f}°"),
    ("planarity_degrees", "Planarity", "the same, out of that plane", "{:.0f}°"),
    ("area_ratio", "Area ratio", "(ICA + ECA) / CCA", "{:.2f}"),
    ("internal_to_common", "ICA / CCA", "ratio of diameters", "{:.2f}"),
    ("external_to_common", "ECA / CCA", "ratio of diameters", "{:.2f}"),
    ("external_to_internal", "ECA / ICA", "ratio of diameters", "{:.2f}"),
)


class _Cell(NamedTuple):
    tone: str
    verdict: str
    detail: str = ""


def patient_page(scan: Scan, workup: Workup, tree_png: bytes, shown: Sequence[tuple[Site, bytes]], label: str) -> str:
    """`shown` holds the sites that have a picture. `label` tells a cohort's row."""
    arteries, measures = workup.arteries, [each for each in SHAPE_MEASURES if each.key in _SHAPES]
    shapes = {name: shape.summary() for name, shape in workup.shapes.items()}
    return TEMPLATES.get_template("patient.html").render(
        label=label,
        scan=f"{scan.modality or 'Scan'}, voxels of {' by '.join(f'{size:.2f}' for size in scan.spacing)} mm",
        findings=impression.findings(workup),
        limits=impression.limits(workup),
        notes=scan.notes,
        table=_table(workup),
        tree_png=tree_png,
        sites=[(site_title(site), _caption(site, arteries[site.artery]), png) for site, png in shown],
        unshown=sum(site.is_lesion for site in workup.sites) - sum(site.is_lesion for site, _ in shown),
        plaques=[
            (
                f"{impression.titled(name)}, {plaque.place}".rstrip(", "),
                figure(plaque.length, "mm", ".0f"),
                figure(plaque.calcium_volume, "mm³", ".0f"),
                "not measured" if plaque.calcium_arc is None else f"{plaque.calcium_arc:.0f}°",
                "not seen" if plaque.thickness is None else f"{plaque.thickness:.1f} mm",
                "not seen" if plaque.ulcer_depth is None else f"possible, {plaque.ulcer_depth:.1f} mm",
            )
            for name, plaques in workup.plaques.items()
            for plaque in plaques
        ],
        cautions=[
            (impression.titled(name), " ".join(texts))
            for name, artery in arteries.items()
            if (texts := [*(one.text for one in artery.cautions if one.weight >= SLIGHT), *_edits(artery)])
        ],
        fork_names=[impression.titled(name) for name in workup.forks],
        fork_rows=[
            (name, meaning, *(form.format(getattr(fork, key)) for fork in workup.forks.values()))
            for key, name, meaning, form in _OF_FORK
        ],
        measures=measures,
        shape_rows=[
            (impression.titled(name), *(figure(shape[each.key], each.unit) for each in measures))
            for name, shape in shapes.items()
        ],
        version=__version__,
    )


def site_title(site: Site) -> str:
    words = impression.verdict(site) if site.percent is None else f"{site.percent:.0f}% {site.method}"
    return f"{impression.titled(site.artery)}: {words}{' or more' * site.may_be_tighter}"


def _edits(artery: Artery) -> list[str]:
    return [f"Edited: {edit}." for edit in artery.stenosis.lumen.edits]


def _caption(site: Site, artery: Artery) -> str:
    parts = [impression.titled(", ".join(filter(None, (impression.verdict(site), impression.place_of(site))))) + "."]
    if site.percent is None:
        parts += artery.stenosis.notes[:1]
    elif site.narrowest and site.reference:
        interval = "; 95% interval {:.0f} to {:.0f}%".format(*site.interval) if site.interval else ""
        parts.append(
            f"{site.narrowest.least_diameter:.1f} mm against {site.reference.least_diameter:.1f} mm{interval}."
        )
    if site.plaque:
        parts.append(impression.plaque_in_words(site.plaque))
    return " ".join([*parts, *_edits(artery)])


def _table(workup: Workup) -> list[tuple[str, list[_Cell]]]:
    """A row for each kind of artery, the worst first, with a cell for each side or one for both."""
    rows: dict[str, list[str]] = {}
    absent = impression.missing(workup)
    for name, (_, kind) in NAMES.items():
        rows.setdefault(kind, []).append(name)
    for kind, names in list(rows.items()):
        if not any(name in (*workup.arteries, *workup.arteries.rejected, *absent) for name in names):
            del rows[kind]
    for name in workup.arteries:
        if name not in NAMES:
            rows[f"{name} (side not known)" if name in {kind for _, kind in NAMES.values()} else name] = [name]

    def worst(names: list[str]) -> float:
        return max((site.severity for name in names for site in workup.sites_of(name) if site.is_lesion), default=0)

    ranked = sorted(rows.items(), key=lambda row: -worst(row[1]))
    return [(impression.titled(kind), [_cell(workup, name) for name in names]) for kind, names in ranked]


def _cell(workup: Workup, name: str) -> _Cell:
    if name not in workup.arteries:
        return _Cell("unseen", "Rejected" if name in workup.arteries.rejected else "Not found")
    artery, (site, *others) = workup.arteries[name], workup.sites_of(name)
    more, unseen = sum(other.is_lesion for other in others), impression.shortfall(artery)
    if site.percent is None and not site.is_closed:
        return _Cell("unseen", "Not assessable")
    measured = impression.figures(site) if site.is_lesion or site.method == "NASCET" else ""
    details = (measured, f"{more} more" * bool(more), unseen, "edited" * artery.stenosis.is_edited)
    verdict = impression.verdict(site) + " in the part seen" * bool(unseen and not site.is_lesion)
    tone = "severe" if site.percent is None else category_of(site.percent)
    return _Cell(tone, impression.titled(verdict), "; ".join(filter(None, details)))
