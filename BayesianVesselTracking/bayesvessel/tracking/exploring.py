"""From seeds to the graph of all lumen that can be reached from them."""

from __future__ import annotations

import math

import numpy as np

from ..imaging.blending import blend_distances
from ..imaging.levels import levels_near, pooled_blood
from ..imaging.network import load_network
from ..imaging.voxels import voxels_of
from ..model.arrays import Array
from ..model.scan import Scan
from .observation import STENCIL, Observer
from .prior import Rules
from .search import Hypotheses, grow
from .settings import TrackSettings

STEADY_DRIFT, VARIABLE_DRIFT = 0.012, 0.06  # of the blood's contrast in a step: CT; MRA, whose flow effects vary it
SCOUT_STEPS, SCOUT_MM = 120, 45.0  # enough to leave any plaque behind
VEIN_WEIGHT = 0.3  # the model may take an artery for a vein


def observer_of(scan: Scan, near: Array) -> Observer:
    voxels = voxels_of(scan, blend_distances(scan, near))
    return Observer(load_network("observation"), STENCIL, voxels, levels_near(scan, voxels, near))


def rules_of(observer: Observer, settings: TrackSettings, blood: float, vein_weight: float = VEIN_WEIGHT) -> Rules:
    is_steady = observer.levels.is_ct if settings.intensity == "auto" else settings.intensity == "steady"
    return Rules(
        settings.patience,
        settings.max_length_mm,
        math.radians(settings.bend_degrees),
        settings.searches - 1,
        blood if is_steady else math.nan,
        STEADY_DRIFT if is_steady else VARIABLE_DRIFT,
        vein_weight,
    )


def scout(observer: Observer, settings: TrackSettings, seed: Array) -> Array:
    """The sure observations within a short way of the seed, taken with an open mind about its blood."""
    found = Hypotheses.with_room(SCOUT_STEPS)
    rules = rules_of(observer, settings, math.nan, 1.0)._replace(max_length=SCOUT_MM, blood_drift=2 * VARIABLE_DRIFT)
    grow(observer, rules, found, seed)
    count = int(found.count[0])
    return found.seen[:count][(found.states["score"][:count] > 0) & (found.states["loss"][:count] == 0)]


def blood_of(seen: Array) -> float:
    return pooled_blood(seen["blood"], seen["blood_error"])
