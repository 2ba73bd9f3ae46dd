"""Arteries with what patients have in them: plaque of any shape, calcium, stents, flaps, clots and aneurysms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import Part
from bayesvessel.phantom.painting import section_axes
from bayesvessel.phantom.vessels import bump

ANGLES = np.arange(32) * 2 * np.pi / 32


@dataclass(eq=False)
class Shell:
    """Something in or on the wall, between two tables of radii about the healthy course."""

    inner: Array
    outer: Array
    values: Array | float
    kind: str


@dataclass(eq=False)
class Tube:
    """A vessel as it is painted. Tables have a row for each section and a column for each of `ANGLES`."""

    course: Array
    healthy: Array  # radii
    parent: Tube | None = None
    is_vein: bool = False
    importance: float = 1.0  # how often to sample it
    outlet: Tube | None = None
    side: float = 0.0  # 1 for a named artery on the right, -1 on the left
    shells: list[Shell] = field(default_factory=list)
    pouches: list[tuple[Array, float]] = field(default_factory=list)  # ulcers and aneurysms: centre and radius

    def __post_init__(self) -> None:
        count = len(self.course)
        self.axes, self.along = section_axes(self.course), polyline.arc_length(self.course)
        self.radii, self.shifts = self.healthy.copy(), np.zeros((count, 2))
        self.shape = np.zeros((count, len(ANGLES)))  # the logarithm of the contour over its mean radius
        self.diseased, self.in_canal, self.in_sinus = np.zeros(count), np.zeros(count, bool), np.zeros(count, bool)
        self.enhancement, self.at_skull = np.ones(count), np.zeros(count, bool)
        self.parts = np.full(count, Part.VEIN if self.is_vein else Part.UNNAMED)

    @property
    def centres(self) -> Array:
        return np.asarray(self.course + np.einsum("ni,nij->nj", self.shifts, self.axes[:, :2]))

    @property
    def contours(self) -> Array:
        return np.asarray(self.radii[:, None] * np.exp(self.shape))

    def beside(self, row: int | np.integer, angle: float) -> Array:
        return np.asarray(np.cos(angle) * self.axes[row, 0] + np.sin(angle) * self.axes[row, 1])


def one_of(values: Sequence[float], random: Generator, p: Sequence[float] | None = None) -> float:
    return values[random.choice(len(values), p=p)]


def wander(along: Array, length: float, random: Generator) -> Array:
    """A smooth curve of unit variance that changes over `length`."""
    rates, phases = random.normal(0, 2 / length, 5), random.uniform(0, 2 * np.pi, 5)
    return np.asarray(np.sin(along[:, None] * rates + phases).sum(axis=1) / np.sqrt(2.5))


def lobes(tube: Tube, count: int, length: float, random: Generator) -> Array:
    waves = (np.outer(wander(tube.along, length, random), wave(count * ANGLES)) for wave in (np.cos, np.sin))
    return np.asarray(sum(waves) / np.sqrt(2))


def vary(tube: Tube, random: Generator) -> None:
    """No healthy vessel is quite round or even, and a vein may be flat."""
    unevenness = random.uniform(0, 1) * (3.5 if tube.is_vein else 1) * (random.random() < 0.75)
    tube.healthy *= np.exp(0.05 * unevenness * wander(tube.along, 15, random))
    tube.radii = tube.healthy.copy()
    tube.shape += (0.09 * unevenness + 0.2 * (random.random() < 0.08)) * lobes(tube, 2, 30, random)


def narrow(tube: Tube, at: float, random: Generator, left: float | None = None) -> Array:
    """A plaque that leaves this share of the radius. Returns its profile along the vessel."""
    radius = float(np.interp(at, tube.along, tube.healthy))
    half = np.exp(random.uniform(np.log(1.8), np.log(17), 2) * 0.5 + random.uniform(np.log(3), np.log(17)) * 0.5)
    half = half * max(radius / 3, 0.6) if random.random() < 0.82 else random.uniform(0.8, 3) * np.ones(2)  # a diaphragm
    profile = np.where(tube.along < at, bump(tube.along, at, half[0]), bump(tube.along, at, half[1]))
    profile = np.minimum(profile * random.choice([1, 1, 1.15, 1.6]), 1)
    least = max(radius * (left or random.uniform(0.25, 0.92) ** 1.6), random.uniform(0.18, 0.35))
    lost = profile * np.maximum(tube.radii - least, 0)
    tube.radii = tube.radii - lost
    angle = random.uniform(0, 2 * np.pi) + random.choice([0, 0.6]) * wander(tube.along, 10, random)
    tube.shifts += (lost * random.uniform(0, 0.95))[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    if random.random() < 0.35:
        flat = -random.uniform(0, 0.4) * np.cos(2 * (ANGLES - angle[:, None]))
        tube.shape += profile[:, None] * (flat + random.uniform(0, 0.1) * lobes(tube, 3, 5, random))
        tube.radii *= np.exp(profile * random.uniform(0, 0.1) * wander(tube.along, 2.5, random))
    tube.diseased = np.maximum(tube.diseased, profile)
    return np.asarray(profile)


def calcify(tube: Tube, profile: Array, random: Generator) -> None:
    """From specks to a thick ring, on the outer wall or through the plaque."""
    pattern = sum(lobes(tube, count, random.uniform(3, 14), random) / count for count in (1, 2, 3))
    pattern = pattern * random.uniform(0.2, 1) + random.uniform(-0.9, 2.2) - 2.5 * (1 - profile[:, None]) ** 3
    thickness = np.clip(pattern, 0, 1) ** 0.5 * random.uniform(0.4, 3.2) * (profile[:, None] > 0.02)
    middle = tube.healthy[:, None] + random.uniform(-0.9, 0.5) * np.minimum(profile[:, None], tube.healthy[:, None] / 2)
    density = np.exp(random.uniform(np.log(450), np.log(1900)) + 0.15 * wander(tube.along, 2.5, random))
    inner = middle - thickness * random.choice([0.5, 0.5, 0.2, 1.0])
    tube.shells.append(Shell(inner, inner + thickness, density, "calcium"))


def protrude(tube: Tube, at: float, random: Generator) -> None:
    """A nodule of calcium that juts into the lumen."""
    facing = np.maximum(np.cos(ANGLES - random.uniform(0, 2 * np.pi)), 0) ** random.uniform(1, 4)
    profile = np.minimum(bump(tube.along, at, random.uniform(2, 9)) * random.uniform(1, 2), 1)
    dent = np.outer(profile, facing)
    tube.shape -= dent * random.uniform(0.4, 1.5)
    outer = tube.healthy[:, None] + random.uniform(0, 1.8) * np.sqrt(dent)
    inner = np.where(dent > 0.1, tube.contours + random.choice([-0.2, random.uniform(0, 0.5)]), outer)
    tube.shells.append(Shell(np.minimum(inner, outer), outer, random.uniform(600, 1700), "calcium"))
    tube.diseased = np.maximum(tube.diseased, profile)


def stent(tube: Tube, at: float, random: Generator) -> None:
    covered = (abs(tube.along - at) < random.uniform(8, 25))[:, None]
    wires, pitch = random.integers(4, 9), random.uniform(2, 7)
    mesh = sum(np.maximum(np.cos(wires * (ANGLES + hand * tube.along[:, None] / pitch)), 0) for hand in (-1, 1))
    mesh = 0.6 + random.uniform(0, 1) * (mesh - 0.6)
    inner = np.repeat(tube.healthy[:, None] + random.uniform(0, 0.25), len(ANGLES), axis=1)
    metal = np.exp(random.uniform(np.log(900), np.log(6000)))
    tube.shells.append(Shell(inner, inner + 0.3 * mesh * covered, metal, "stent"))
    tube.diseased = np.maximum(tube.diseased, 0.5 * covered[:, 0])


def close(tube: Tube, at: float, way: float, length: float, random: Generator) -> None:
    """A clot from `at` on, with a blunt or tapering stump."""
    depth = way * (tube.along - at)
    outside, nose = np.maximum(-depth, depth - length), random.choice([1, 1, 1, 3]) * random.uniform(0.6, 1.6)
    share = np.clip(outside / (nose * tube.healthy), 0, 1)
    tube.radii = tube.radii * np.sqrt(1 - (1 - share) ** 2)
    tube.diseased = np.maximum(tube.diseased, 0.6 * (abs(outside) < 5))


def collapse(tube: Tube, at: float, random: Generator) -> None:
    """A pinhole, and a thread of lumen beyond it in the artery's full wall."""
    narrow(tube, at, random, left=random.uniform(0.05, 0.2))
    beyond = np.clip((tube.along - at) * random.choice([-1, 1]), 0, 1)
    tube.radii += beyond * (np.minimum(tube.radii, random.uniform(0.45, 1.4)) - tube.radii)
    tube.diseased = np.maximum(tube.diseased, 0.25 * beyond)


def dissect(tube: Tube, at: float, random: Generator) -> None:
    """A long haematoma that presses the lumen into a crescent, or a flap with blood on both sides."""
    profile, angle = np.minimum(2 * bump(tube.along, at, random.uniform(10, 30)), 1), random.uniform(0, 2 * np.pi)
    if random.random() < 0.6:
        lost = profile * tube.radii * random.uniform(0.25, 0.7)
        tube.radii = tube.radii - lost
        tube.shifts += np.outer(0.8 * lost, (np.cos(angle), np.sin(angle)))
        tube.shape -= np.outer(profile, random.uniform(0.1, 0.4) * np.cos(2 * (ANGLES - angle)))
    else:
        facing = np.cos(ANGLES - angle)
        inner = random.uniform(0.2, 0.6) * tube.healthy[:, None] / np.maximum(facing, 0.05)
        thickness = np.outer(profile, facing > 0.05) * random.uniform(0.3, 0.7) * (inner < tube.healthy[:, None])
        tube.shells.append(Shell(inner, inner + thickness, 60.0, "flap"))
    tube.diseased = np.maximum(tube.diseased, 0.4 * profile)


def afflict_bulb(tube: Tube, random: Generator) -> None:
    """What brings people to a carotid CTA. Beyond a shut or collapsed artery, its top fills from other vessels."""
    bulb, kind = np.flatnonzero(tube.parts == Part.BULB), random.random()
    if not len(bulb) or not bulb[0] or kind > 0.75:
        return
    fork, terminus = tube.along[bulb[0]], tube.along[tube.parts <= Part.SUPRACLINOID][-1]
    top = terminus - random.uniform(3, 30) if Part.MIDDLE_CEREBRAL in tube.parts else np.inf
    at = fork + random.uniform(0, 16)
    if kind < 0.1:
        start = fork + random.choice([random.uniform(1, 14), random.uniform(1, 14), random.uniform(14, 70)])
        close(tube, start, 1, min(top - start, 500), random)
        profile = bump(tube.along, at, 10)
    elif kind < 0.19:
        profile = narrow(tube, at, random, left=random.uniform(0.07, 0.2))
        beyond = np.clip(tube.along - at, 0, 1) * np.clip((top - tube.along) / 12, 0, 1)
        tube.radii += beyond * (np.minimum(tube.radii, random.uniform(0.5, 1.5)) - tube.radii)
        tube.diseased = np.maximum(tube.diseased, 0.25 * beyond)
    elif kind < 0.31:
        stent(tube, at, random)
        profile = narrow(tube, at, random) if random.random() < 0.45 else 0 * tube.along
    else:
        profile = narrow(tube, at, random, left=one_of([0, random.uniform(0.12, 0.55)], random))
    if random.random() < 0.55 and profile.any():
        calcify(tube, profile, random)


def afflict(tube: Tube, at: float, random: Generator) -> None:
    """One disease, at this arc length."""
    row = min(int(np.searchsorted(tube.along, at)), len(tube.along) - 1)
    radius, kind = tube.healthy[row], random.random()
    if kind < 0.52:
        profile = narrow(tube, at, random)
        if radius > 1.2 and random.random() < 0.6:
            calcify(tube, profile, random)
        if radius > 2 and random.random() < 0.12:
            size = random.uniform(0.6, 1.4)
            way = tube.beside(row, random.uniform(0, 2 * np.pi))
            tube.pouches.append((tube.centres[row] + way * (tube.radii[row] + 0.5 * size), size))
    elif kind < 0.56 and radius > 1.3:
        protrude(tube, at, random)
    elif kind < 0.62:
        calcify(tube, bump(tube.along, at, random.uniform(3, 20)), random)
        tube.diseased = np.maximum(tube.diseased, 0.5 * bump(tube.along, at, 8))
    elif kind < 0.70 and radius > 1.3:
        stent(tube, at, random)
        if random.random() < 0.55:
            narrow(tube, at + random.normal(0, 4), random)
    elif kind < 0.80:
        close(tube, at, one_of([-1, 1], random), one_of([random.uniform(3, 25), 500], random), random)
        if random.random() < 0.3:
            calcify(tube, bump(tube.along, at, 10), random)
    elif kind < 0.89:
        collapse(tube, at, random)
        if random.random() < 0.4:
            calcify(tube, bump(tube.along, at, 10), random)
    elif kind < 0.93:
        dissect(tube, at, random)
    elif kind < 0.955:  # the beads of fibromuscular dysplasia
        beads = np.sin(tube.along * 2 * np.pi / random.uniform(3, 8)) * bump(tube.along, at, random.uniform(10, 25))
        tube.radii = tube.radii * np.exp(random.uniform(0.1, 0.35) * beads)
    elif kind < 0.975:  # a web
        shelf = bump(tube.along, at, random.uniform(0.8, 1.6))[:, None] * random.uniform(0.4, 1.0)
        tube.shape -= shelf * np.maximum(np.cos(ANGLES - random.uniform(0, 2 * np.pi)), 0)
    else:
        size = random.uniform(1.2, 5)
        tube.pouches.append((tube.course[row] + tube.beside(row, random.uniform(0, 7)) * (radius + 0.7 * size), size))
