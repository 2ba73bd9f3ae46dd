"""The figures of arteries as rows of a table. One scan's tables and a cohort's have the same columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..model.artery import Artery
from ..model.course import Part
from ..model.shape import SHAPE_MEASURES, Shape
from ..model.workup import FORK_FIELDS, PLAQUE_FIELDS, Workup
from .shape import measure_shape

Row = dict[str, Any]
TRACK_FIELDS = ("start_reason", "end_reason", "mean_confidence", "least_confidence", "doubtful_mm")
SEGMENT_FIELDS = (
    *("segment", "start_mm", "length_mm", "mean_diameter_mm", "least_diameter_mm", "volume_mm3"),
    *("tortuosity_index_percent", "worst_lesion_percent", "measured_share"),
)


def vessel_row(artery: Artery, shape: Shape | None) -> Row:
    """`shape` is None for an artery that does not fill."""
    row: Row = dict.fromkeys(TRACK_FIELDS)
    if (track := artery.track) is not None:
        confidence = (round(float(value), 3) for value in (track.confidence.mean(), track.confidence.min()))
        values = (*(reason.value for reason in track.stop_reasons), *confidence, round(track.doubtful_mm, 1))
        row = dict(zip(TRACK_FIELDS, values, strict=True))
    row |= artery.stenosis.summary() | {"severity": round(artery.stenosis.severity, 2)}
    row["headline"] = artery.stenosis.headline
    return row | (shape.summary() if shape else dict.fromkeys(measure.key for measure in SHAPE_MEASURES))


def artery_rows(workup: Workup) -> list[Row]:
    """With the plaque at each one's worst site, and for an internal carotid its fork."""
    rows = []
    for name, artery in workup.arteries.items():
        plaque, fork = workup.sites_of(name)[0].plaque, workup.forks.get(name)
        row = {"name": name} | vessel_row(artery, workup.shapes.get(name))
        row |= plaque.summary() if plaque else dict.fromkeys(PLAQUE_FIELDS)
        rows.append(row | (fork.summary() if fork else dict.fromkeys(FORK_FIELDS)))
    return rows


def segment_rows(workup: Workup) -> list[Row]:
    return [{"name": name} | row for name, artery in workup.arteries.items() for row in segments_of(artery)]


def segments_of(artery: Artery) -> Iterator[Row]:
    """A row for each anatomical part of the artery, under `SEGMENT_FIELDS`."""
    lumen = artery.stenosis.lumen
    if lumen.course is None:
        return
    step = float(lumen.positions[1] - lumen.positions[0])
    for part in dict.fromkeys(lumen.course.parts.tolist()):
        rows = np.flatnonzero(lumen.course.parts == part)
        start, stop = max(lumen.positions[rows[0]] - step / 2, 0), lumen.positions[rows[-1]] + step / 2
        shape, seen = measure_shape(artery.centerline, start, stop).summary(), rows[lumen.measured[rows]]
        widths = (lumen.equivalent_diameters[seen].mean(), lumen.least_diameters[seen].min()) if len(seen) else None
        lesions = [one.percent for one in artery.stenosis.lesions if start <= one.position < stop]
        values = (start, shape["length_mm"], *(widths or (None, None)), lumen.areas[rows].sum() * step)
        values += (shape["tortuosity_index_percent"], max(lesions, default=None), len(seen) / len(rows))
        figures = (None if value is None else round(float(value), 2) for value in values)
        yield dict(zip(SEGMENT_FIELDS, (Part(part).word, *figures), strict=True))
