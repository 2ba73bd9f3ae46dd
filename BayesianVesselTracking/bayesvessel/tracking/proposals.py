"""Proposing the next tube segment, and weighing it."""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, blend, dot, plane_axes, unit
from ..imaging.voxels import Voxels, read_line, trust_at
from .evidence import (
    LEAST_ENHANCEMENT,
    NO_LUMEN,
    break_in_lumen,
    calcified_evidence,
    dimming,
    robust_square,
    section_evidence,
)
from .hypotheses import WAITING, Frontier, forerunner, heading, position, push, step_length
from .section import Look, Scratch, fit_section, measure_core, with_lumen

CALCIUM = 0.3  # contrasts above the lumen
SHARPEST_TURN = 1.3  # radians in one step


class Rules(NamedTuple):
    patience: float
    max_length: float
    bend: float  # radians per step
    narrowest: float
    widest: float
    twist: float = 0.0  # turns the fan of proposals, so that a second search is not a copy of the first


class Scene(NamedTuple):
    voxels: Voxels
    look: Look
    rules: Rules
    scratch: Scratch


@inlined
def _unlikely_shape(rules: Rules, old: np.record, radius: float, turn: float) -> float:
    """The shape prior, as log odds against a step."""
    bending = 0.3 * (turn / rules.bend) ** 2
    swelling = robust_square(math.log(radius / old.radius) / 0.3, 1.5)
    too_wide = 3 * max(math.log(radius / (1.7 * old.calibre)), 0.0)  # a bulb may be, a vein is
    too_narrow = 0.8 * max(math.log(0.55 * old.calibre / radius), 0.0)  # gently, so that a stenosis can be passed
    return bending + swelling + too_wide + too_narrow


@inlined
def _learn(look: Look, old: np.record, new: np.record, evidence: float, wall: float, steps: float) -> None:
    """What the vessel looks like is learnt only from sections that are surely of it."""
    trust = steps * min(max(evidence, 0.0), 1.0) / (1 + new.debt)
    # Enhancement changes along a vessel, so a clear wall is enough to learn it from, whatever the mismatch.
    clear = max(trust, steps * wall**4 / (1 + 0.3 * new.debt**2))
    drift = (0.12 if look.steady else 0.3) * clear * max(1 - dimming(look, new.radius) / 0.7, 0.0) ** 2
    most = (0.15 if look.steady else 1.0) * look.contrast  # beyond this it is calcium or a vein, and teaches nothing
    new.lumen = old.lumen + (drift * (new.core - old.lumen) if abs(new.core - old.lumen) < most else 0.0)
    new.calibre = old.calibre + 0.035 * trust * (new.radius - old.calibre)


@kernel
def propose(scene: Scene, frontier: Frontier, parent: int, way: Vector, guess: float, calcified: bool) -> float:
    """Try one step from `parent`. Returns the evidence of the section found there."""
    voxels, look, rules, scratch = scene
    old, new = frontier.nodes[parent], frontier.nodes[frontier.counts[0]]
    here = with_lumen(look, old.lumen, look.bright_is_wall and not calcified)
    stride = step_length(look, old.radius)
    origin = along(position(old), way, stride)
    read_line(voxels, origin, way, scratch.profile, np.int64(1))
    if scratch.profile[0] < old.lumen - (1 - LEAST_ENHANCEMENT) * here.contrast:
        return NO_LUMEN
    fit = fit_section(voxels, here, scratch, origin, way, guess)
    chord = along(fit.centre, position(old), -1.0)
    distance = math.sqrt(dot(chord, chord))
    turn = math.acos(min(max(dot(chord, heading(old)) / distance, -1.0), 1.0))
    if not (turn < SHARPEST_TURN and distance < 2 * stride):
        return NO_LUMEN
    core, spread = measure_core(voxels, here, scratch, fit.centre, way, fit.radius)
    if not calcified:
        evidence = section_evidence(here, fit.radius, fit.wall, fit.outside, core, spread)
    elif fit.peak > old.lumen + CALCIUM * here.contrast:
        evidence = calcified_evidence(here, fit.radius, fit.wall, core)
    else:
        return NO_LUMEN

    steps = distance / step_length(look, max(old.radius, look.calibre))
    read_line(voxels, fit.centre, blend(chord, -0.5, chord, 0.0), scratch.profile, np.int64(2))
    broken = break_in_lumen(here, min(fit.radius, old.radius), min(scratch.profile[0], scratch.profile[1]))
    scanned = trust_at(voxels, fit.centre)
    new.gain = (evidence - _unlikely_shape(rules, old, fit.radius, turn)) * steps - broken * scanned**2
    if new.gain < 0 and evidence > NO_LUMEN:  # a slice that was never scanned says little against a vessel
        new.gain *= 1 - 0.55 * (1 - scanned)
    # Interest on the debt ends paths that wander on with no evidence either way.
    new.debt = max(old.debt * (1 + 0.015 * steps) - new.gain, 0.0)
    new.cost = new.debt * max(look.calibre / old.calibre, 1.0) ** 2 - 0.38 * new.gain / steps
    if not new.debt < rules.patience:
        return evidence

    new.x, new.y, new.z = fit.centre
    new.dx, new.dy, new.dz = unit(blend(chord, 0.6 / distance, way, 0.4))
    new.free = min(max((old.lumen - fit.outside) / (0.8 * here.contrast), 0.0), 1.0) * min(fit.wall / 0.7, 1.0)
    new.radius, new.core, new.peak, new.length = fit.radius, core, fit.peak, old.length + distance
    _learn(look, old, new, evidence, fit.wall, steps)
    new.parent, new.root, new.met, new.fate = parent, old.root, -1, WAITING
    new.anchor, new.passed = old.anchor if new.debt > 0 else frontier.counts[0], 0
    met = forerunner(frontier, look, frontier.counts[0])
    if met < 0 or frontier.nodes[met].root != new.root:
        push(frontier)
    return evidence


@inlined
def try_ostium(scene: Scene, frontier: Frontier, parent: int) -> None:
    """The circle fit ignores the mouth of a branch: start a hypothesis wherever blood leads aside."""
    voxels, look, _, scratch = scene
    old, (u, v) = frontier.nodes[parent], plane_axes(heading(frontier.nodes[parent]))
    beside_calcium = look.bright_is_wall and old.peak > old.lumen + CALCIUM * look.contrast
    tolerance = (0.3 if beside_calcium else 0.12) * look.contrast + 0.5 * look.noise
    best, best_way = tolerance, (0.0, 0.0, 0.0)
    for spoke in range(len(scratch.spokes)):
        way = blend(u, scratch.spokes[spoke, 0], v, scratch.spokes[spoke, 1])
        ray = blend(way, 0.3 * old.radius, heading(old), 0.15 * old.radius)
        read_line(voxels, along(position(old), ray, 5.0), ray, scratch.profile, np.int64(1))
        if old.lumen - scratch.profile[0] > best:
            continue
        read_line(voxels, position(old), ray, scratch.profile, np.int64(7))
        mismatch = 0.0
        for n in range(7):
            mismatch = max(mismatch, old.lumen - scratch.profile[n], 0.4 * (scratch.profile[n] - old.lumen))
        beyond_wall = (scratch.profile[4] + scratch.profile[5] + scratch.profile[6]) / 3
        is_arterial = old.lumen - beyond_wall < 0.5 * tolerance  # a touching vein is a little darker throughout
        if mismatch < best and (is_arterial or beside_calcium):
            best, best_way = mismatch, ray
    if dot(best_way, best_way) > 0:
        frontier.nodes[frontier.counts[0]] = old
        new = frontier.nodes[frontier.counts[0]]
        new.x, new.y, new.z = along(position(old), best_way, 4.0)
        new.dx, new.dy, new.dz = unit(along(heading(old), unit(best_way), 0.7))
        new.radius, new.length, new.gain = 0.75 * old.radius, old.length + 1.3 * old.radius, -1.5
        new.parent, new.fate, new.debt, new.cost = parent, WAITING, -new.gain, -new.gain
        push(frontier)
