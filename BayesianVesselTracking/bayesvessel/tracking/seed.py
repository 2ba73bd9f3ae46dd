"""From a point to the vessel that holds it: its centre, axis, radius and blood."""

from __future__ import annotations

import numpy as np

from ..imaging.directions import AXES, RAYS
from ..imaging.levels import least_blood
from ..imaging.voxels import values_at
from ..model.arrays import Array
from .observation import Observer, observe_all

RADIUS_GUESSES_MM = np.array([0.8, 2.2, 5.0, 12.0])  # the model corrects a guess that is off by a factor of two
CANDIDATES, ROUNDS = 10, 4
CLICK_ERROR_MM = 0.7  # how far outside a lumen a careful click may land
WELL_INSIDE = 0.7  # of the radius: a click within this is as likely anywhere
SUREST = 0.9999


def brightness_at(observer: Observer, points: Array) -> Array:
    around = values_at(observer.voxels, points[:, None] + RAYS * 0.5 * observer.voxels.layout.finest)
    return np.asarray(np.median(around, axis=1))


def settled(observer: Observer, seen: Array, rounds: int, blood: float | None = None) -> Array:
    """Each observation made again where it pointed, with the blood that it found unless that is known."""
    for _ in range(rounds):
        level = np.maximum(seen["blood"], least_blood(observer.levels)) if blood is None else blood
        seen = observe_all(observer, seen["centre"], seen["tangent"], seen["radius"], level)
    return seen


def vessel_at(observer: Observer, click: Array, blood: float | None = None) -> Array:
    """One observation: that which best explains the click. It may be of no vessel."""
    axes, radii = np.repeat(AXES[::2], len(RADIUS_GUESSES_MM), axis=0), np.tile(RADIUS_GUESSES_MM, len(AXES[::2]))
    level = np.maximum(brightness_at(observer, click[None]), least_blood(observer.levels)) if blood is None else blood
    first = observe_all(observer, np.broadcast_to(click, axes.shape), axes, radii, level)
    best = np.argsort(-_fitness(first, click), kind="stable")[:CANDIDATES]
    seen = settled(observer, first[best], ROUNDS, blood)
    # Having moved, a candidate says little of the click itself, so the first look at that still counts.
    at = int(np.argmax(_fitness(seen, click) + _fitness(first[best], click) / 2))
    return seen[at : at + 1]


def _fitness(seen: Array, click: Array) -> Array:
    lumen = (seen["artery"] + seen["vein"]).clip(1 - SUREST, SUREST)
    outside = (
        np.maximum(np.linalg.norm(seen["centre"] - click, axis=1) - WELL_INSIDE * seen["radius"], 0) / CLICK_ERROR_MM
    )
    return np.asarray(np.log(lumen / (1 - lumen)) - outside**2 - np.log(seen["centre_error"] / seen["radius"]))
