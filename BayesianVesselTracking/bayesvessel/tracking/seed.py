"""From a click to the vessel under it: its axis, radius and look."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..imaging.voxels import Voxels, values_at
from ..model.arrays import Array
from ..model.scan import Scan
from .appearance import closer_look, first_look, relit
from .hypotheses import headings_of, positions_of
from .proposals import Rules
from .rays import AXES
from .search import grow
from .section import Look, sections_at
from .tree import Tree

RADIUS_GUESSES = np.array([1.8, 3.0, 5.0, 8.0, 13.0, 21.0, 34.0])  # in units of blur
LEAST_TUBE, CLEAR_TUBE = 4.5, 10.0  # log odds gathered within a few diameters of the click


class Start(NamedTuple):
    centre: Array
    axis: Array
    radius: float
    lumen: float

    def root(self, sign: float) -> Array:
        return np.r_[self.centre, sign * self.axis, self.radius, self.lumen]


def find_start(voxels: Voxels, look: Look, click: Array) -> Start:
    """The best tube through the click."""
    axes, radii = np.repeat(AXES, len(RADIUS_GUESSES), axis=0), np.tile(RADIUS_GUESSES * look.blur, len(AXES))
    fits = sections_at(voxels, look, np.broadcast_to(click, axes.shape), axes, radii, 12)
    # A wide vein beside a noisy artery makes the better circle, but has the click at its rim.
    off_centre = (np.linalg.norm(fits.centres - click, axis=1) / (fits.radii + look.blur)) ** 2
    best = np.argsort(0.5 * off_centre - fits.walls, kind="stable")[:24]
    # Any cut through a ball is a circle too; a tube has the same circle a little farther along.
    centres, axes, radii = fits.centres[best], axes[best], fits.radii[best]
    shifts = np.array([-0.8, 0.0, 0.8])[:, None, None] * radii[:, None] * axes
    again = sections_at(voxels, look, (centres + shifts).reshape(-1, 3), np.tile(axes, (3, 1)), np.tile(radii, 3), 12)
    found = again.centres.reshape(3, -1, 3)
    astray = np.linalg.norm(found - centres - shifts, axis=2) / radii + abs(np.log(again.radii.reshape(3, -1) / radii))
    off_centre = (np.linalg.norm(found[1] - click, axis=1) / (radii + look.blur)) ** 2
    pick = int(np.argmax((again.walls.reshape(3, -1) - astray).mean(axis=0) - off_centre))
    axis, middle = found[2, pick] - found[0, pick], len(best) + pick
    return Start(found[1, pick], axis / np.linalg.norm(axis), float(again.radii[middle]), float(again.cores[middle]))


def study_vessel(scan: Scan, voxels: Voxels, click: Array, intensity: str = "auto") -> tuple[Look, Start | None]:
    """Follow the vessel a short way to learn its look, which then hardly depends on where the click fell.

    There is no start if the click is not in a tube.
    """
    look = first_look(scan, voxels, click, intensity)
    start = find_start(voxels, look, click)
    if start.lumen > look.lumen + 0.15 * look.contrast:  # the click fell on the blurred rim
        look = first_look(scan, voxels, start.centre, intensity)
        start = find_start(voxels, look, start.centre)
    look = relit(look, start.lumen)._replace(calibre=max(start.radius, 2.5 * look.blur))
    path, narrow = _scout(voxels, look, start), start.radius < 3 * look.blur
    if narrow or path["gain"].sum() < CLEAR_TUBE:
        # In a stenosis or beside calcium the click shows neither the lumen's true brightness nor its width.
        line = values_at(voxels, start.centre + np.outer(np.arange(-20, 21) * look.blur, start.axis))
        for lumen in np.quantile(line, (0.5, 0.85)):
            other = relit(look, float(lumen))._replace(calibre=max(start.radius, 4 * look.blur))
            other_path = _scout(voxels, other, start)
            if other_path["gain"].sum() > path["gain"].sum():
                look, path = other, other_path
    if path["gain"].sum() < LEAST_TUBE:
        return look, None
    clear = path[path["gain"] >= np.median(path["gain"])]
    wide = clear[clear["radius"] >= np.quantile(clear["radius"], 0.5 if narrow else 0.2)]
    look = relit(look, float(np.median(wide["core"])))._replace(calibre=float(np.median(clear["radius"])))
    look = closer_look(voxels, look, positions_of(wide), headings_of(wide), wide["radius"])
    return look, start._replace(lumen=look.lumen)


def _scout(voxels: Voxels, look: Look, start: Start) -> Array:
    start = start._replace(lumen=look.lumen)
    rules = Rules(6.0, 9 * look.calibre, 0.7, 0.0, 6.0)
    tree = Tree(grow(voxels, look, rules, np.array([start.root(-1), start.root(1)]), 700), look.calibre)
    return tree.nodes[tree.onward(0)[:0:-1] + tree.onward(1)]
