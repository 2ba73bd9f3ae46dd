"""From a click to the vessel under it: its axis, radius and look."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..polyline import unit
from ..scan import Scan
from .search import Rules, grow, headings_of, positions_of
from .section import Look, sections_at
from .tree import Tree
from .voxels import Voxels, values_at

RADIUS_GUESSES = np.array([1.8, 3.0, 5.0, 8.0, 13.0, 21.0, 34.0])  # in units of blur


class Start(NamedTuple):
    centre: Array
    axis: Array
    radius: float
    lumen: float

    def root(self, sign: float) -> Array:
        return np.r_[self.centre, sign * self.axis, self.radius, self.lumen]


def half_sphere(count: int) -> Array:
    """Evenly spread unit vectors with positive z, on a spiral."""
    z = 1 - (np.arange(count) + 0.5) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.c_[np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z]


AXES = half_sphere(24)
LATTICE = (np.indices((10, 10, 10)).reshape(3, -1).T + 0.5) / 10
RAYS = np.r_[AXES, -AXES]


def in_hounsfield_units(scan: Scan, voxels: Voxels) -> bool:
    """Fat and air are below zero in CT; a magnitude MR image has nothing there."""
    if scan.modality in ("CT", "MR"):
        return scan.modality == "CT"
    return bool(np.quantile(values_at(voxels, scan.to_ras(LATTICE * (scan.size - 1))), 0.02) < -15)


def first_look(scan: Scan, voxels: Voxels, click: Array, intensity: str) -> Look:
    """A rough look, from rays around the click."""
    sizes = np.sort(scan.spacing[scan.size > 1] if scan.size.max() > 1 else scan.spacing)
    blur = float(max(1.1 * sizes[0], 0.5 * sizes[-1]))
    lumen = float(np.median(values_at(voxels, click + RAYS * 0.8 * blur)))
    around = values_at(voxels, click + RAYS[:, None] * (blur * np.geomspace(2, 60, 12))[:, None])
    is_ct = in_hounsfield_units(scan, voxels)
    background = float(np.quantile(around, 0.25))
    if is_ct:
        background = max(background, 0.12 * lumen)
    steady = bool(is_ct or background > 0.5 * lumen) if intensity == "auto" else intensity == "steady"
    contrast = max(lumen - background, 1e-9 * abs(lumen), 1e-20)
    return Look(lumen, contrast, 0.08 * contrast, blur, 4 * blur, steady, steady)


def find_start(voxels: Voxels, look: Look, click: Array) -> Start:
    """The best tube through the click."""
    axes, radii = np.repeat(AXES, len(RADIUS_GUESSES), axis=0), np.tile(RADIUS_GUESSES * look.blur, len(AXES))
    fits = sections_at(voxels, look, np.broadcast_to(click, axes.shape), axes, radii, 12)
    holds_click = np.linalg.norm(fits.centres - click, axis=1) < fits.radii + look.blur
    best = np.argsort(-fits.walls * holds_click, kind="stable")[:24]
    # Any cut through a ball is a circle too; a tube has the same circle a little farther along.
    centres, axes, radii = fits.centres[best], axes[best], fits.radii[best]
    shifts = np.array([-0.8, 0.0, 0.8])[:, None, None] * radii[:, None] * axes
    again = sections_at(voxels, look, (centres + shifts).reshape(-1, 3), np.tile(axes, (3, 1)), np.tile(radii, 3), 12)
    found = again.centres.reshape(3, -1, 3)
    astray = np.linalg.norm(found - centres - shifts, axis=2) / radii + abs(np.log(again.radii.reshape(3, -1) / radii))
    pick = int(np.argmax((again.walls.reshape(3, -1) - astray).sum(axis=0)))
    axis, middle = found[2, pick] - found[0, pick], len(best) + pick
    return Start(found[1, pick], axis / np.linalg.norm(axis), float(again.radii[middle]), float(again.cores[middle]))


def study_vessel(scan: Scan, voxels: Voxels, click: Array, intensity: str = "auto") -> tuple[Look, Start | None]:
    """Follow the vessel a short way to learn its look, which then hardly depends on where the click fell."""
    look = first_look(scan, voxels, click, intensity)
    start = find_start(voxels, look, click)
    if start.lumen > look.lumen + 0.15 * look.contrast:  # the click fell on the blurred rim
        look = first_look(scan, voxels, start.centre, intensity)
        start = find_start(voxels, look, start.centre)
    narrow = start.radius < 2.5 * look.blur
    scout = look._replace(
        calibre=max(start.radius, 2.5 * look.blur),
        steady=look.steady and not narrow,
        bright_is_wall=look.steady and not narrow,
    )
    rules = Rules(4.0, 8 * scout.calibre, 0.7, 0.0, 6.0)
    tree = Tree(grow(voxels, scout, rules, np.array([start.root(-1), start.root(1)]), 1500), scout.calibre)
    path = tree.nodes[tree.onward(0)[:0:-1] + tree.onward(1)]
    if path["gain"].sum() < 3:
        return look, None
    wide = path[path["radius"] >= np.quantile(path["radius"], 0.7 if narrow else 0.3)]
    lumen = float(np.median(wide["core"]))
    contrast = max(look.contrast + lumen - look.lumen, 0.5 * look.contrast)
    look = look._replace(lumen=lumen, contrast=contrast, calibre=float(np.median((wide if narrow else path)["radius"])))
    centres, headings = positions_of(wide), headings_of(wide)
    line = values_at(voxels, centres[:, None] + headings[:, None] * look.blur * np.arange(-3, 4, 2)[:, None])
    noise = float(np.median(abs(line[:, 2:] - line[:, :-2]))) / 0.954  # the median of |a - b| for unit normals
    look = look._replace(noise=min(max(noise, 0.01 * contrast), 0.2 * contrast))
    u = unit(np.cross(headings, np.roll(headings, 1, axis=1) * (1, -1, 0.5)))
    angles = np.arange(8) * np.pi / 4
    spokes = np.cos(angles)[:, None, None] * u + np.sin(angles)[:, None, None] * np.cross(headings, u)
    offsets = np.linspace(-4, 4, 17) * look.blur
    reach = np.maximum(wide["radius"][:, None] + offsets, 0)
    profiles = values_at(voxels, centres[:, None] + spokes[:, :, None] * reach[..., None]).reshape(-1, 17)
    drops, slopes = profiles[:, 0] - profiles[:, -3], -np.diff(profiles).min(axis=1) / (look.blur / 2)
    clear = (drops > 0.5 * contrast) & (slopes > 0)
    if clear.any():
        blur = float(np.median(drops[clear] / slopes[clear]) / np.sqrt(2 * np.pi))
        look = look._replace(blur=min(max(blur, 0.8 * look.blur), 2.5 * look.blur))
    again = sections_at(voxels, look, centres, headings, wide["radius"], 12)
    lumen = float(np.median(again.cores)) + float(np.median(np.exp(-0.5 * (again.radii / look.blur) ** 2))) * contrast
    look = look._replace(lumen=lumen, contrast=contrast + lumen - look.lumen)
    return look, start._replace(lumen=lumen)
