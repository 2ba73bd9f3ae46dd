"""From a scan's graded arteries to all that its report and its tables show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..model import polyline
from ..model.arrays import Array
from ..model.artery import Arteries
from ..model.course import COMMON, EXTERNAL, INTERNAL
from ..model.lumen import Section
from ..model.scan import Scan
from ..model.stenosis import Finding
from ..model.workup import Fork, Plaque, Site, Workup
from .fork import measure_fork
from .plaque import measure_plaques
from .shape import measure_shape
from .tree import downstream, parents_of, with_inflow

AROUND_MM = 32.0  # of a site, each way
BEYOND_STUMP_MM = 15.0


def work_up(scan: Scan, arteries: Arteries) -> Workup:
    """The plaques, carotid forks and shapes of these arteries, and the places to look at."""
    parents = parents_of(arteries)
    plaques = {name: measure_plaques(scan, artery) for name, artery in arteries.items()}
    sites = [site for name in arteries for site in _sites(arteries, name, parents.get(name, ""), plaques[name])]
    shapes = {name: measure_shape(artery.track) for name, artery in arteries.items() if artery.track is not None}
    sites.sort(key=lambda site: (not site.is_lesion, -site.severity))
    return Workup(arteries, tuple(sites), plaques, dict(_forks(arteries, parents)), shapes, parents)


def _forks(arteries: Arteries, parents: dict[str, str]) -> Iterator[tuple[str, Fork]]:
    for name in arteries:
        common, external = name.replace(INTERNAL, COMMON), name.replace(INTERNAL, EXTERNAL)
        is_whole = name.endswith(INTERNAL) and parents.get(name) == parents.get(external) == common
        if is_whole and (fork := measure_fork(arteries[common], arteries[name], arteries[external])):
            yield name, fork


def _sites(arteries: Arteries, name: str, parent: str, plaques: tuple[Plaque, ...]) -> Iterator[Site]:
    artery, grade = arteries[name], arteries[name].stenosis
    if artery.track is None:
        common = arteries.get(name.replace(INTERNAL, COMMON))
        trunk = downstream(common).points if common and common.track else np.empty((0, 3))
        course = _about(_prolonged(trunk), trunk[-1]) if len(trunk) else trunk
        yield Site(name, grade.finding, grade.place, course)
        return
    path, lumen, tight = with_inflow(artery, arteries.get(parent)), grade.lumen, grade.narrowest
    if grade.finding is Finding.OCCLUSION:
        path = _prolonged(path)

    def at(section: Section) -> Site:
        plaque = next((one for one in plaques if one.start <= section.position <= one.stop), None)
        return Site(name, grade.finding, grade.place, _about(path, section.centre), section, plaque=plaque)

    if tight is None or (grade.percent is None and not at(tight).is_closed):
        yield Site(name, grade.finding, grade.place, _about(path, lumen.centres[len(lumen.centres) // 2]))
        return
    yield replace(
        at(tight),
        reference=None if grade.finding is Finding.OCCLUSION else grade.reference,
        percent=grade.percent,
        method=grade.method,
        interval=grade.interval,
        may_be_tighter=grade.may_be_tighter,
    )
    for lesion in grade.lesions:
        if not lesion.start <= tight.position <= lesion.stop:
            normal = abs(lumen.least_diameters * (1 - lesion.percent / 100) - lesion.least_diameter).argmin()
            yield replace(
                at(lumen.section(lesion.position)),
                place=lesion.place,
                reference=lumen.section(lumen.positions[normal]),
                percent=lesion.percent,
                method=lesion.method,
            )


def _about(path: Array, point: Array) -> Array:
    along = polyline.arc_length(path)
    return np.asarray(path[abs(along - along[polyline.nearest_index(path, point)]) <= AROUND_MM])


def _prolonged(path: Array) -> Array:
    """Straight on, to show what lies beyond a stump."""
    heading = polyline.unit(path[-1] - path[max(len(path) - 10, 0)])
    return np.concatenate([path, path[-1] + np.outer(np.arange(0.5, BEYOND_STUMP_MM, 0.5), heading)])
