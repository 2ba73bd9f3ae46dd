"""How a vessel looks in a scan: the intensity of its blood and surroundings, the noise and the blur."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.special import ndtr

from ..model.arrays import Array
from ..model.lumen import DIRECTIONS
from ..model.scan import Scan
from .outline import CENTRE, RADIUS, Outlines
from .planes import Planes
from .view import View

BLOOD_MEDIAN_MM = 12.0
WIDE_SIGMAS = 3.2  # the middle of a lumen with this radius shows undiluted blood
UNDIMMED = 0.9
LEAST_EDGES = 40
WALL_HU = 50.0
FAT_BELOW, AIR_BELOW = -0.1, -0.7  # where the wall is 0 and blood is 1
LEAST_THREAD = 0.2  # how far a thread of blood must stand out from its plaque, as a share of the contrast


@dataclass(frozen=True, eq=False)
class Blur:
    """A Gaussian, wider across the slices than in them. It includes what interpolation adds."""

    in_slice: float  # sigma, mm
    across: float
    axis: Array  # the direction across the slices

    @classmethod
    def usual(cls, scan: Scan) -> Blur:
        """What a scanner with these voxels would have."""
        upright = np.abs(scan.ijk_to_ras[2, :3]) / scan.spacing
        thick = int(np.argmax(np.abs(np.log(scan.spacing / np.median(scan.spacing))) + 0.02 * upright))
        pixel = np.delete(scan.spacing, thick).mean()
        sigmas = np.hypot(min(0.3, pixel), 0.6 * np.array([pixel, scan.spacing[thick]]))
        axis = scan.ras_to_ijk[thick, :3]
        return cls(float(sigmas[0]), float(sigmas[1]), axis / np.linalg.norm(axis))

    def in_planes(self, planes: Planes) -> Array:
        """The (n, 2, 2) covariances of the blur in each plane."""
        tilt = planes.axes @ self.axis
        return self.in_slice**2 * np.eye(2) + (self.across**2 - self.in_slice**2) * tilt[:, :, None] * tilt[:, None]

    def along(self, directions: Array) -> Array:
        """Sigma along unit vectors in the world."""
        return np.sqrt(self.in_slice**2 + (self.across**2 - self.in_slice**2) * (directions @ self.axis) ** 2)


@dataclass(frozen=True, eq=False)
class Appearance:
    blood: Array  # (n,) in each section
    tissue: float  # just outside the lumen
    noise: float  # as a share of the contrast between the two
    blur: Blur

    def relative(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """Intensities of shape (n, ...) on a scale where tissue is 0 and each section's blood is 1."""
        contrast = (self.blood[rows] - self.tissue).reshape(-1, *[1] * (values.ndim - 1))
        return ((values - self.tissue) / contrast).astype(np.float32)

    @property
    def contrast(self) -> float:
        return float(np.median(self.blood)) - self.tissue

    def walled(self) -> Appearance:
        """For a CT. Fat or muscle may surround an artery, but what borders and narrows its lumen is wall and plaque."""
        if self.tissue > 2 * WALL_HU:  # not in Hounsfield units after all
            return self
        walled = replace(self, tissue=min(WALL_HU, (self.tissue + float(self.blood.min())) / 2))
        return replace(walled, noise=self.noise * self.contrast / walled.contrast)


def estimate_levels(view: View, planes: Planes, terms: Array, blur: Blur) -> Appearance | None:
    """Levels around rough circles; None if these hold no bright vessel."""
    centres, radii = terms[:, CENTRE], terms[:, RADIUS]
    depth = np.clip(radii - WIDE_SIGMAS * blur.in_slice, 0.0, np.minimum(radii / 2, 2 * blur.in_slice))
    core = view.sample(planes, centres[:, None] + depth[:, None, None] * DIRECTIONS[::4])
    ring = view.sample(planes, centres[:, None] + (radii + 2.5 * blur.in_slice)[:, None, None] * DIRECTIONS[::2])
    trust = view.trust(planes.origins)
    seen = np.isfinite(core).all(axis=1) & (trust >= min(0.5, np.median(trust)))
    if seen.sum() < 3 or not np.isfinite(ring[seen]).any():
        return None
    middle = np.median(core, axis=1)
    outside = ring[np.isfinite(ring)]
    darker = outside[outside <= (np.median(middle[seen]) + np.percentile(outside, 20)) / 2]
    tissue = float(np.median(darker if len(darker) else outside))

    # Blur dilutes a narrow lumen, so there the level is carried over from wider sections.
    wide = seen & (radii >= min(WIDE_SIGMAS * blur.in_slice, np.percentile(radii[seen], 75)))
    filled = np.maximum(1 - np.exp(-0.5 * (radii[wide] / blur.in_slice) ** 2), 0.5)
    levels = tissue + (middle[wide] - tissue) / filled
    window = round(BLOOD_MEDIAN_MM / planes.step) | 1
    steady = ndimage.gaussian_filter1d(ndimage.median_filter(levels, window, mode="mirror"), window / 5, mode="mirror")
    contrast = float(np.median(steady)) - tissue
    noise = 1.48 * float(np.median(np.abs(core[wide] - steady[:, None])))
    if contrast <= max(2 * noise, 1e-4 * abs(tissue)):
        return None
    blood = np.interp(planes.positions, planes.positions[wide], np.maximum(steady, tissue + 0.3 * contrast))
    return Appearance(blood, tissue, noise / contrast, blur)


def estimate_dimming(view: View, planes: Planes, terms: Array, look: Appearance) -> Array:
    """The share of the blood's contrast that is left in each section.

    Swallowing and streaks dim a lumen that stays wide. Blur dims a narrow one, but that is only as wide as the blur,
    when measured from the level of the plaque around it.
    """
    peaks = look.relative(view.sample(planes, terms[:, None, CENTRE]))[:, 0]
    rows = np.flatnonzero((peaks > 0.4) & (peaks < UNDIMMED) & (view.trust(planes.origins) > 0.3))
    kept = np.ones(len(peaks))
    if len(rows):
        distances = np.linspace(0, 4, 17)  # sigmas
        sigmas = look.blur.along(DIRECTIONS[::2] @ planes.axes[rows])
        points = terms[rows, None, None, CENTRE] + (sigmas[..., None] * distances)[..., None] * DIRECTIONS[::2, None]
        profiles = look.relative(view.sample(planes[rows], points), rows)
        lowest, peak = np.minimum.accumulate(profiles, axis=-1), peaks[rows, None, None]
        near, far = np.median(profiles[..., [-6, -1], None], axis=1, keepdims=True).transpose(2, 0, 1, 3)
        plaque = np.clip(far - 3 * np.maximum(near - far, 0), 0, peak - LEAST_THREAD)  # level, where a smear slopes
        above_half = np.clip(((lowest - plaque) / (peak - plaque) - 0.4) / 0.2, 0, 1)
        half_width = np.trapezoid(above_half, distances).reshape(len(rows), 2, -1).mean(axis=1).min(axis=1)
        is_smeared = np.nan_to_num(np.clip((half_width - 1.8) / 0.5, 0, 1)) * (profiles.max(axis=(1, 2)) < 1.15)
        kept[rows] = 1 - is_smeared * (1 - peaks[rows])
    return ndimage.gaussian_filter1d(kept, 0.6)


def estimate_blur(view: View, planes: Planes, outlines: Outlines, look: Appearance) -> Blur:
    """The blur, from the width of the wall's edge where the lumen is wide and nothing bright lies beside it."""
    usual = look.blur
    wide = outlines.radii.min(axis=1) > WIDE_SIGMAS * usual.in_slice
    rows = np.flatnonzero(wide & (view.trust(planes.origins) > 0.8))
    if len(rows) < 4:
        return usual
    rows = rows[:: 1 + len(rows) // 400]
    vertices, normals = outlines.vertices[rows, ::2], outlines.normals[rows, ::2]
    world = normals @ planes.axes[rows]
    offsets = np.linspace(-3, 3, 13)
    points = vertices[:, :, None] + (usual.along(world)[..., None] * offsets)[..., None] * normals[:, :, None]
    profiles = look.relative(view.sample(planes[rows], points), rows)
    clean = (np.abs(profiles[..., :2] - 1).max(axis=-1) < 0.25) & (profiles[..., -3:].max(axis=-1) < 0.35)
    clean &= (profiles[..., -1] > AIR_BELOW) & (view.trust(planes[rows].to_ras(points[:, :, 3:-3])).min(axis=-1) > 0.8)
    tilt = np.abs(world @ usual.axis)
    # Against fat an edge has two steps, blood to wall and wall to fat, which together look like more blur.
    if (single := clean & (profiles[..., -1] > FAT_BELOW))[tilt < 0.4].sum() >= 2 * LEAST_EDGES:
        clean = single

    level = clean & (tilt < 0.4)
    widening = _edge_width(offsets, profiles[level]) if level.sum() >= LEAST_EDGES else 1.0
    in_slice = usual.in_slice * widening
    across = float(np.sqrt(max(usual.across**2 + in_slice**2 - usual.in_slice**2, (0.6 * usual.across) ** 2)))
    steep = clean & (tilt > 0.7)
    if steep.sum() >= LEAST_EDGES:
        share = float(np.mean(tilt[steep] ** 2))
        seen = _edge_width(offsets, profiles[steep]) * float(np.mean(usual.along(world[steep])))
        measured = np.sqrt(max((seen**2 - (1 - share) * in_slice**2) / share, (0.6 * across) ** 2))
        trust = steep.sum() / (steep.sum() + 6 * LEAST_EDGES)
        across += float(trust * (measured - across))
    return Blur(in_slice, across, usual.axis)


def _edge_width(offsets: Array, profiles: Array) -> float:
    """Sigma of the typical falling edge, in the units of `offsets`. The edges are first laid on one another."""
    crossings = offsets[0] + np.trapezoid(np.clip((profiles - 0.3) / 0.6, 0, 1), offsets, axis=1)
    near = np.abs(crossings) < 1.0
    if near.sum() < LEAST_EDGES:
        return 1.0
    at, values = (offsets - crossings[near, None]).ravel(), profiles[near].ravel()
    bins = np.linspace(-3, 1.5, 19)  # further out, what lies beyond the wall shows through
    # The median edge: stretches that motion has smeared would widen the mean.
    which = np.digitize(at, bins)
    members = [which == number for number in range(1, len(bins))]
    at, values = (np.array([np.median(each[rows]) for rows in members if rows.any()]) for each in (at, values))

    # The best of a grid of edges, each with its levels free; quicker than importing an optimizer.
    widths = np.geomspace(0.5, 2.5, 200)
    edges = ndtr((np.linspace(-1, 1.5, 51)[:, None] - at) / widths[:, None, None])
    edges -= edges.mean(axis=-1, keepdims=True)
    likeness = edges @ values / np.maximum(np.linalg.norm(edges, axis=-1), 1e-9)
    return float(widths[likeness.max(axis=1).argmax()])
