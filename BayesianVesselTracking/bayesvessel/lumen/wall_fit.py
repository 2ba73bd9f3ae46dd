"""Fits the outlines to the scan by blurring them as the scanner did.

A lumen two voxels wide never reaches the blood's intensity, and its width at half height is the blur's, not its own.
So each outline is filled with blood, blurred, and compared with the scan on short profiles across its wall.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import ndtr

from ..model import polyline
from ..model.arrays import Array
from ..model.lumen import DIRECTIONS, SPOKES
from .appearance import Appearance
from .outline import CENTRE, RADIUS, SPREADS, TERMS, TISSUE, Chain, Evidence, Outlines, shift_between
from .planes import Planes
from .surroundings import OFFSETS, Surroundings
from .view import View

SLACKS = (0.45, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2)  # in each round; the first forgives a poor start
SETTLED_SIGMAS = 0.06  # a section that has moved less keeps its linearized comparison
FLAT_FROM_SIGMAS = 3.5  # at this radius, a wall's blur no longer reaches the other side
NOISE_PATCH_SIGMAS = 3.0  # profiles nearer than this share their noise
CLEARED_GLOW = 0.6  # a wall under this much glow, as a share of the contrast, lies against calcium
LEAST_TRUST, LEAST_WALL_TRUST = 0.7, 0.75  # in the slices at a section's centre, and on average at its wall
SECTIONS_AT_ONCE = 64
POOLED_MM = 1.0  # over about this much vessel, sections pool their evidence
CAUTION = 7.0  # how much the fit understates its evidence, as found on simulated scans
CLEAR_ERROR, HIDDEN_ERROR = 0.11, 0.4  # of a diameter, in sigmas of the blur: always, and where the wall is hidden


@dataclass(frozen=True, eq=False)
class WallFit:
    terms: Array  # (n, TERMS)
    precision: Array  # (n, TERMS, TERMS), of each section alone
    wall_seen: Array  # (n,) the share of each outline at which the scan shows a wall
    wall_clear: Array  # (n,) and the share with nothing bright against it


def fit_walls(
    view: View, planes: Planes, look: Appearance, chain: Chain, terms: Array, is_close: bool = False
) -> WallFit:
    """`is_close` says that these terms come from an earlier fit."""
    count, slacks = len(terms), SLACKS[is_close:]
    compared = _planes_to_compare(view, planes, terms)
    stands_for = np.zeros(count)
    stands_for[compared] = np.gradient(compared)
    evidence = Evidence(np.zeros((count, TERMS, TERMS)), np.zeros((count, TERMS)))
    shares = np.zeros((2, count))
    compared_at = np.full((count, TERMS), np.inf)
    mixtures = {slack: Surroundings(look.noise, slack) for slack in set(slacks)}
    for round_, slack in enumerate(slacks):
        moved = shift_between(terms, compared_at) > SETTLED_SIGMAS * look.blur.in_slice
        stale = compared[moved[compared] | (slack != slacks[round_ - 1])]
        if not len(stale):
            break
        for first in range(0, len(stale), SECTIONS_AT_ONCE):
            rows = stale[first : first + SECTIONS_AT_ONCE]
            fresh, shares[:, rows] = _compare(view, planes, rows, look, terms[rows], mixtures[slack])
            evidence.precision[rows] = fresh.precision * stands_for[rows, None, None]
            evidence.pull[rows] = fresh.pull * stands_for[rows, None]
        compared_at[stale] = terms[stale]
        change = chain.solve(evidence, terms) - terms
        size = np.abs(change[:, : RADIUS + 1]).max(axis=1, keepdims=True) / look.blur.in_slice
        terms = terms + change / np.maximum(size, 1.0)  # the comparison holds for about one sigma
    wall_seen, wall_clear = (np.interp(np.arange(count), compared, share[compared]) for share in shares)

    # Blur along the vessel fills in a short waist, to first order by half its variance times the radius's bend.
    bend = ndimage.gaussian_filter1d(np.gradient(np.gradient(terms[:, RADIUS])), 1.0, mode="nearest") / planes.step**2
    filled_in = look.blur.along(np.cross(planes.axes[:, 0], planes.axes[:, 1])) ** 2 / 2 * bend
    terms[:, RADIUS] -= np.minimum(filled_in, 0.3 * terms[:, RADIUS])

    # A slanting section can have its centre in a scanned slice and half of its wall in none.
    at_centre = view.trust(planes.to_ras(terms[:, CENTRE]))
    at_wall = view.trust(planes.to_ras(Outlines.of(terms).vertices)).mean(axis=1)
    margin = np.minimum(at_centre - LEAST_TRUST, at_wall - LEAST_WALL_TRUST)
    terms[:, RADIUS:] = _bridged(terms[:, RADIUS:], margin)
    return WallFit(terms, evidence.precision, wall_seen * (margin >= 0), wall_clear)


def _bridged(values: Array, margin: Array) -> Array:
    """With straight lines across the rows where `margin` is negative. Where nothing was scanned, the fit carries a
    trend on, and would invent a narrowing. The lines start where the margin is zero, wherever the rows fall."""
    rows, known = np.arange(len(values)), margin >= 0
    if known.all() or not known.any():
        return values
    before = np.flatnonzero(known[1:] != known[:-1])
    anchors = np.union1d(rows[known], before + margin[before] / (margin[before] - margin[before + 1]))
    return polyline.interpolate(rows, anchors, polyline.interpolate(anchors, rows, values))


def _planes_to_compare(view: View, planes: Planes, terms: Array) -> Array:
    """Every other one, as neighbours share their noise; but all of them in a narrowing and beside calcium."""
    radii, circle = terms[:, RADIUS], terms[:, None, CENTRE] + terms[:, RADIUS, None, None] * DIRECTIONS[::4]
    narrowed = radii < 0.8 * ndimage.grey_closing(radii, round(30 / planes.step) | 1, mode="nearest")
    calcified = view.glow_at(planes.to_ras(circle)).max(axis=1) > 10  # HU
    return np.flatnonzero(narrowed | calcified | (np.arange(len(terms)) % 2 == 0))


def diameter_errors(fit: WallFit, blur_mm: float, step_mm: float) -> Array:
    """The standard error of each section's least diameter: noise, and what the model of the wall leaves out."""
    outlines = Outlines.of(fit.terms)
    rows, half = np.arange(len(fit.terms)), SPOKES // 2
    spoke = np.argmin(outlines.radii[:, :half] + outlines.radii[:, half:], axis=1)
    gradient = outlines.growth[rows, spoke] + outlines.growth[rows, spoke + half]
    width = POOLED_MM / step_mm
    pooled = CAUTION * np.sqrt(2 * np.pi) * width * ndimage.gaussian_filter1d(fit.precision, width, axis=0)
    spread = np.linalg.solve(pooled + np.diag(SPREADS**-2), gradient[..., None])[..., 0]
    hidden = 1 - ndimage.uniform_filter1d(fit.wall_clear, 5)
    faint = np.maximum(1 - fit.terms[:, RADIUS] / blur_mm, 0)  # a thread hardly stands out from its plaque
    unmodelled = blur_mm * (CLEAR_ERROR + HIDDEN_ERROR * np.maximum(hidden, faint))
    return np.sqrt((gradient * spread).sum(axis=1) + unmodelled**2)


def _compare(
    view: View, planes: Planes, rows: Array, look: Appearance, terms: Array, surroundings: Surroundings
) -> tuple[Evidence, Array]:
    outlines, here = Outlines.of(terms), planes[rows]
    sigmas = look.blur.along(outlines.normals @ here.axes)
    depths = np.maximum(sigmas[..., None] * OFFSETS, -outlines.radii[..., None])
    points = outlines.vertices[:, :, None] + depths[..., None] * outlines.normals[:, :, None]
    values = look.relative(view.sample(here, points), rows)
    scanned = np.isfinite(values.sum(axis=-1))

    covariances = look.blur.in_planes(here)
    share, response = _blurred_wall(outlines, sigmas, covariances)
    narrow = terms[:, RADIUS] * 2 < FLAT_FROM_SIGMAS * (sigmas.max(axis=1) + sigmas.min(axis=1))
    if narrow.any():
        share[narrow], response[narrow] = _blurred_lumen(
            Outlines.of(terms[narrow]), points[narrow], covariances[narrow]
        )
    tissue = terms[:, TISSUE, None, None].astype(np.float32)
    response[..., TISSUE] = (1 - share) / (1 - tissue)
    profiles = np.where(scanned[..., None], (values - tissue) / (1 - tissue) - share, 0).clip(-8, 8)

    walls = here.to_ras(outlines.vertices)
    trust = scanned * np.minimum(view.trust(walls), view.trust(here.to_ras(terms[:, None, CENTRE])))
    glow = view.glow_at(walls) / (look.blood[rows, None] - look.tissue)
    cleared = np.clip(glow / CLEARED_GLOW - 0.2, 0, 1).astype(np.float32)
    found = surroundings.explain(profiles.reshape(-1, len(OFFSETS)), cleared.ravel())
    found = found.drawn_in(_overshoot(profiles, outlines.radii / sigmas).ravel())
    response = np.concatenate([response, (outlines.growth / sigmas[..., None])[:, :, None]], axis=2, dtype=np.float32)
    patch = NOISE_PATCH_SIGMAS * look.blur.in_slice
    around = np.minimum((outlines.lengths + sigmas * np.pi / SPOKES) / patch, 1)
    weights = (trust * around * min(planes.step / patch, 1)).astype(np.float32)
    weighted = (response * weights[..., None, None]).reshape(len(rows), -1, TERMS).transpose(0, 2, 1)
    bent = found.curvature @ response.reshape(len(found.slope), -1, TERMS)
    precision = (weighted @ bent.reshape(len(rows), -1, TERMS)).astype(float)
    evidence = Evidence.around(terms, precision, (weighted @ found.slope.reshape(len(rows), -1, 1))[..., 0])
    return evidence, (np.stack([found.wall, found.clear]).reshape(2, *scanned.shape) * np.sqrt(trust)).mean(axis=-1)


def _overshoot(profiles: Array, radii_in_sigmas: Array) -> Array:
    """From 0 to 1, how plainly the outline encloses plaque or bone. It is then too far out to feel the true wall."""
    inside = profiles[..., :2].mean(axis=-1)
    best = np.minimum(inside.max(axis=1, keepdims=True), 0)  # a streak that dims the whole section is no plaque
    foreign = np.maximum((best - inside - 0.25) / 0.2, (inside - 0.5) / 0.3)
    return (foreign.clip(0, 1) * (radii_in_sigmas - 1.5).clip(0, 1)).astype(np.float32)


def _blurred_wall(outlines: Outlines, sigmas: Array, covariances: Array) -> tuple[Array, Array]:
    """A wide lumen's share of each sample, and how it responds to each term. Only the nearest wall matters."""
    sideways = np.trace(covariances, axis1=1, axis2=2)[:, None] - sigmas**2
    shrinking = sideways * outlines.curvatures / (2 * sigmas)  # blur draws a curved edge inwards
    outside = (OFFSETS + shrinking[..., None]).astype(np.float32)
    slope = np.exp(-0.5 * outside**2) / (np.sqrt(2 * np.pi) * sigmas[..., None]).astype(np.float32)
    return ndtr(-outside), slope[..., None] * outlines.growth[:, :, None].astype(np.float32)


def _blurred_lumen(outlines: Outlines, points: Array, covariances: Array) -> tuple[Array, Array]:
    """The same for any lumen that is a few sigmas wide. By the divergence theorem, both are sums around the wall."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1)
    samples = (points.reshape(len(points), -1, 2) @ whiten).astype(np.float32)
    vertices = (outlines.vertices @ whiten).astype(np.float32)
    scale = outlines.lengths * np.linalg.det(whiten)[:, None] / (2 * np.pi)
    normals = (outlines.normals @ np.linalg.inv(whiten).transpose(0, 2, 1) * scale[..., None]).astype(np.float32)

    x, y = (vertices[:, None, :, axis] - samples[:, :, None, axis] for axis in range(2))
    squared = x * x + y * y + np.float32(1e-3)
    gaussian = np.exp(-0.5 * np.minimum(squared, 40))
    flux = (1 - gaussian) / squared
    share = (flux * x) @ normals[..., :1] + (flux * y) @ normals[..., 1:]
    response = gaussian @ (outlines.growth * scale[..., None]).astype(np.float32)
    return share.reshape(points.shape[:-1]), response.reshape(*points.shape[:-1], TERMS)
