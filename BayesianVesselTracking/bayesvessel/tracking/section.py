"""The observation: where is the wall in one cross-section, and how much of it is there?

Along each spoke the wall is the first clear change away from the lumen's intensity, darker (fat, plaque)
or brighter (bone, calcium). A circle is fitted to these edges, and edges far from it lose their say.
"""

import math
from typing import NamedTuple

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, blend, plane_axes
from ..imaging.voxels import Voxels, read_line, trust_at
from ..model.arrays import Array

MOST_SPOKES = 32
MOST_SAMPLES = 32
MOST_EDGES = 4 * MOST_SPOKES
COS, SIN, DISTANCE, STRENGTH, BEYOND = range(5)  # columns of Scratch.edges


class Look(NamedTuple):
    """How this vessel looks in this scan, as measured around the seed."""

    lumen: float
    contrast: float  # the lumen above soft tissue
    noise: float
    blur: float  # mm, the sigma of the scanner's point spread
    calibre: float  # mm, the usual radius
    steady: bool  # the lumen keeps its intensity, as in CT; in MRA it follows the flow
    bright_is_wall: bool  # what outshines the lumen is bone or calcium


class Section(NamedTuple):
    centre: Vector
    radius: float
    wall: float  # 0..1, the share of the circle that has an edge on it
    outside: float  # the mean intensity just beyond that wall
    peak: float  # the highest intensity seen


class Scratch(NamedTuple):
    profile: Array
    edges: Array
    spokes: Array  # cosine and sine


def scratch_for(spoke_count: int) -> Scratch:
    angles = (np.arange(spoke_count) + 0.25) * 2 * np.pi / spoke_count
    return Scratch(np.zeros(MOST_SAMPLES), np.zeros((MOST_EDGES, 5)), np.c_[np.cos(angles), np.sin(angles)])


@inlined
def with_lumen(look: Look, lumen: float, bright_is_wall: bool) -> Look:
    contrast = max(look.contrast + lumen - look.lumen, 0.5 * look.contrast)
    return Look(lumen, contrast, look.noise, look.blur, look.calibre, look.steady, bright_is_wall)


@inlined
def _collect_edges(
    scratch: Scratch, spoke: int, samples: int, step: float, look: Look, faint: float, found: int
) -> int:
    """Append the edges of the profile, each with the probability that it is the spoke's first."""
    profile, edges, spokes = scratch
    # Air and dense bone would draw an edge towards themselves, so they count as fat and light bone.
    darkest = look.lumen - 1.25 * look.contrast
    brightest = look.lumen + (0.6 * look.contrast if look.bright_is_wall else 0.0)
    for n in range(samples):
        profile[n] = min(max(profile[n], darkest), brightest)
    inner, unclaimed, room = min(profile[0] + look.noise, look.lumen), 1.0, min(found + 4, MOST_EDGES)
    end = 0
    while end < samples - 1 and found < room and unclaimed > 0.05:
        # One edge: a run of samples that all rise or all fall, with no shoulder in it.
        start, sign = end, 1.0 if profile[end + 1] > profile[end] else -1.0
        weight, moment, last, slowing = 1e-30, 0.0, 0.0, False
        while end < samples - 1:
            change = sign * (profile[end + 1] - profile[end]) / faint
            if change < 0 or (slowing and change > 1.3 * last + 0.2):
                break
            slowing, last, end = slowing or change < 0.8 * last, change, end + 1
            weight, moment = weight + change**3, moment + change**3 * (end - 0.5)
        height = sign * (profile[end] - profile[start])
        departure = min(height, 1.15 * (profile[end] - look.lumen if sign > 0 else inner - profile[end])) / faint
        if departure < 0.5:
            continue
        distance = moment / weight * step
        if sign > 0:
            distance -= 0.44 * look.blur  # the artery's own wall lies unseen between blood and bone
        else:  # a wall thinner than the blur shows as a dip, whose bottom is nearer the truth than its flank
            rebound = (profile[min(end + 2, samples - 1)] - profile[end]) / height
            distance += min(max(rebound, 0.0), 1.0) * min(end * step - distance, 0.9 * look.blur)
        edges[found, COS], edges[found, SIN], edges[found, DISTANCE] = spokes[spoke, 0], spokes[spoke, 1], distance
        edges[found, STRENGTH], edges[found, BEYOND] = unclaimed * departure**4 / (1 + departure**4), profile[end]
        found += 1
        unclaimed /= 1 + (departure / 1.8) ** 4  # noise may pass for an edge, but hides none
    return found


@inlined
def _fit_circle(scratch: Scratch, found: int, guess: float, look: Look) -> tuple[float, float, float, float, float]:
    """Offset, radius, wall share and outside intensity, by reweighted least squares with a narrowing tolerance."""
    edges, count = scratch.edges, len(scratch.spokes)
    x, y, radius, wall, outside = 0.0, 0.0, guess, 0.0, 0.0
    for leniency in (4.0, 2.0, 1.3, 1.0):
        tolerance = leniency * (0.15 * radius + 0.24 * look.blur)
        stiffness = 0.035 * count  # holds the circle where no edge speaks
        xx, yy, rr = stiffness, stiffness, 2 * stiffness
        xy = xr = yr = wall = outside = 0.0
        pull_x, pull_y, pull_r = -stiffness * x, -stiffness * y, 2 * stiffness * (guess - radius)
        for n in range(found):
            dx, dy = edges[n, DISTANCE] * edges[n, COS] - x, edges[n, DISTANCE] * edges[n, SIN] - y
            distance = math.sqrt(dx * dx + dy * dy) + 1e-9
            dx, dy, miss = dx / distance, dy / distance, distance - radius
            weight = edges[n, STRENGTH] / (1 + (miss / tolerance) ** 2 / 4) ** 2
            xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
            xr, yr, rr = xr + weight * dx, yr + weight * dy, rr + weight
            pull_x, pull_y, pull_r = pull_x + weight * miss * dx, pull_y + weight * miss * dy, pull_r + weight * miss
            wall, outside = wall + weight, outside + weight * edges[n, BEYOND]
        xx, xy, yy = xx - xr * xr / rr, xy - xr * yr / rr, yy - yr * yr / rr
        pull_x, pull_y = pull_x - xr * pull_r / rr, pull_y - yr * pull_r / rr
        determinant = xx * yy - xy * xy
        move_x, move_y = (yy * pull_x - xy * pull_y) / determinant, (xx * pull_y - xy * pull_x) / determinant
        x, y = x + move_x, y + move_y
        radius = max(radius + (pull_r - xr * move_x - yr * move_y) / rr, 0.8 * look.blur)
    return x, y, radius, min(wall / count, 1.0), outside / wall if wall > 0 else look.lumen


@kernel
def fit_section(voxels: Voxels, look: Look, scratch: Scratch, origin: Vector, normal: Vector, guess: float) -> Section:
    """The circle of about radius `guess` that best follows the wall around `origin`."""
    u, v = plane_axes(normal)
    step = max(0.7 * look.blur, guess / 6)
    samples = min(int((1.35 * guess + 2.0 * look.blur) / step) + 2, MOST_SAMPLES)
    # Any speck has a round outline at the scale of the blur, so a narrow lumen must show a stronger edge.
    least_contrast = max(0.07 if look.steady else 0.25, min(1.0 * (look.blur / guess) ** 2, 0.3))
    if guess < 2 * look.blur:  # unless blur has all but erased it: a thread of contrast through a plaque
        read_line(voxels, origin, normal, scratch.profile, np.int64(1))
        least_contrast *= min(max(1.8 * (1 + (scratch.profile[0] - look.lumen) / look.contrast), 0.3), 1.0)
    faint, found = max(2.4 * look.noise, least_contrast * look.contrast), np.int64(0)
    peak = -math.inf
    for spoke in range(len(scratch.spokes)):
        way = blend(u, step * scratch.spokes[spoke, 0], v, step * scratch.spokes[spoke, 1])
        read_line(voxels, origin, way, scratch.profile, samples)
        for n in range(samples):
            peak = max(peak, scratch.profile[n])
        found = _collect_edges(scratch, spoke, samples, step, look, faint, found)
    x, y, radius, wall, outside = _fit_circle(scratch, found, guess, look)
    return Section(along(along(origin, u, x), v, y), radius, wall, outside, peak)


@kernel
def measure_core(
    voxels: Voxels, look: Look, scratch: Scratch, centre: Vector, normal: Vector, radius: float
) -> tuple[float, float]:
    """Mean and spread of the intensity in the middle of the lumen, which the blurred wall does not reach."""
    u, v = plane_axes(normal)
    reach = max(min(0.6 * radius, radius - 2.2 * look.blur), 0.0)
    total = squares = 0.0
    for way in (
        blend(u, reach, v, 0.0),
        blend(u, 0.5 * reach, v, 0.87 * reach),
        blend(u, -0.5 * reach, v, 0.87 * reach),
    ):
        read_line(voxels, along(centre, way, -1.0), blend(way, 2 / 3, way, 0.0), scratch.profile, np.int64(4))
        for n in range(4):
            offset = scratch.profile[n] - look.lumen
            total, squares = total + offset, squares + offset * offset
    return look.lumen + total / 12, math.sqrt(max(squares / 12 - (total / 12) ** 2, 0.0))


@kernel
def measure_sections(voxels: Voxels, look: Look, scratch: Scratch, guesses: Array, out: Array) -> None:
    """For rows (point, normal, radius, lumen): rows (centre, radius, wall, outside, core, spread, trust)."""
    for n in range(len(guesses)):
        normal = guesses[n, 3], guesses[n, 4], guesses[n, 5]
        here = with_lumen(look, guesses[n, 7], look.bright_is_wall)
        fit = fit_section(voxels, here, scratch, (guesses[n, 0], guesses[n, 1], guesses[n, 2]), normal, guesses[n, 6])
        out[n, 0], out[n, 1], out[n, 2] = fit.centre
        out[n, 3], out[n, 4], out[n, 5] = fit.radius, fit.wall, fit.outside
        out[n, 6], out[n, 7] = measure_core(voxels, look, scratch, fit.centre, normal, fit.radius)
        out[n, 8] = trust_at(voxels, fit.centre)


class Sections(NamedTuple):
    centres: Array
    radii: Array
    walls: Array
    outsides: Array
    cores: Array
    spreads: Array
    trust: Array


def sections_at(
    voxels: Voxels, look: Look, points: Array, normals: Array, radii: Array, spokes: int, lumens: Array | None = None
) -> Sections:
    lumens = np.full(len(points), look.lumen) if lumens is None else lumens
    out = np.empty((len(points), 9))
    measure_sections(
        voxels, look, scratch_for(spokes), np.ascontiguousarray(np.c_[points, normals, radii, lumens]), out
    )
    return Sections(out[:, :3], *out[:, 3:].T)
