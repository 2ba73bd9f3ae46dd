"""Which part of a 2D image is the picture: a camera's round aperture, or else whatever a blank surrounds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from ..model.arrays import Array
from ..model.polyline import unit

# Lengths are in pixels of the survey's image, which has at most 600² of them.
BLUR = 1.5
EDGE_OVER_NOISE = 3.0  # an edge is so much steeper than the median slope
ALIGNED = 0.93  # cosine between an edge's slope and the outline's normal
TRIALS, FINALISTS = 4000, 24  # ellipses drawn through two edge pixels, and those that are then refined
REACHES = (10.0, 6.0, 4.0, 2.5, 2.0)  # within which an edge counts for an outline, as the fit closes in
LEAST_RADIUS = 0.12  # of the image's shorter side
LEAST_ARC = 0.22  # share of its rim that an aperture must show: a wide sensor cuts off the top and the bottom
MOST_OBLONG = 1.5  # a screenshot may be stretched
CUT_TILTS = np.radians(np.arange(-4, 4.1, 0.5))  # a print may lie askew on the scanner
CUT_FROM = 0.45  # of the radius: no straight border comes nearer to the centre
CUT_SHARE = 0.75  # of its chord along which a straight border must show
LEVELS_AT = (-20.0, -8.0, 5.0, 20.0)  # from the rim: where the picture and the surround are read, far and near
FAR_SHARE, FAR_WITHIN = 0.25, 0.25  # of the rim, beyond which the blank goes on: to within this share of the step
STEPPED_SHARE = 0.55  # of the rim that is not cut off: a dim side may show no edge, and a frame may touch it
BLANK_UNEVENNESS = 0.25  # of the step, times the radius over the image's side: a small circle must be plainer
STEP_DEPTHS, STEP_OVER_SHADING = (-3, 3, 9), 2.5  # from its outline; so much more it rises across that than within
LEAST_PICTURE = 0.25  # of the image, if it is not round: less may be the optic disc


class Edges(NamedTuple):
    """For each pixel, the nearest pixel on an edge and the direction in which the image brightens there."""

    places: Array  # (rows, columns, 2)
    slopes: Array
    pixels: Array  # (n, 2): those on edges
    steepness: Array  # (n,)

    def along(self, points: Array, normals: Array, reach: float) -> tuple[Array, Array]:
        """The edge nearest to each point, and 1 or -1 if it lies in reach and brightens along or against the normal."""
        pixels = np.rint(points).astype(int)
        within = np.clip(pixels, 0, np.array(self.places.shape[:2]) - 1)
        places, slopes = (values[within[..., 0], within[..., 1]] for values in (self.places, self.slopes))
        cosines = (slopes * normals).sum(axis=-1)
        is_near = (((places - points) ** 2).sum(axis=-1) < reach**2) & (pixels == within).all(axis=-1)
        return places, np.sign(cosines) * (is_near & (np.abs(cosines) > ALIGNED))


class Ellipse(NamedTuple):
    centre: Array
    radii: Array  # along the rows and the columns

    def rim(self, count: int) -> tuple[Array, Array]:
        """Points and outward normals. `centre` and `radii` may hold many ellipses."""
        turns = np.arange(count) * 2 * np.pi / count
        ring, radii = np.column_stack([np.sin(turns), np.cos(turns)]), self.radii[..., None, :]
        return self.centre[..., None, :] + radii * ring, unit(ring / radii)

    def shares(self, points: Array) -> Array:
        """The distance from the centre, which is 1 on the rim."""
        return np.asarray(np.linalg.norm((points - self.centre) / self.radii, axis=-1))


def field_of_view(image: Array) -> Array:
    """True in the picture. Frames, text and notches lie outside an aperture, so they need no rule of their own."""
    smooth = ndimage.gaussian_filter(image, BLUR)
    edges, view = _edges_of(smooth), np.zeros(image.shape, bool)
    pixels = np.moveaxis(np.indices(image.shape, np.float32), 0, -1)
    found: list[Ellipse] = []
    for ellipse in _round_outlines(edges) if len(edges.pixels) else ():
        if any(other.shares(ellipse.centre) < 1 or ellipse.radii.min() < other.radii.min() / 2 for other in found):
            continue
        inside = (ellipse.shares(pixels) < 1) & _within_cuts(ellipse, edges, pixels)
        if _is_an_aperture(smooth, edges, ellipse, inside):
            found.append(ellipse)
            view |= inside
    return view if found else _within_blank(image)


def _edges_of(smooth: Array) -> Edges:
    slopes = np.stack([np.gradient(smooth, axis=axis) for axis in (0, 1)], axis=-1)
    steepness = np.hypot(slopes[..., 0], slopes[..., 1])
    pixels = np.argwhere(steepness > EDGE_OVER_NOISE * np.median(steepness) + 1e-4 * steepness.max())
    own, across = steepness[tuple(pixels.T)], unit(slopes[tuple(pixels.T)])
    ahead, behind = (ndimage.map_coordinates(steepness, (pixels + s * across).T, order=1) for s in (1, -1))
    is_crest = (own >= ahead) & (own >= behind)
    is_plain = np.ones(smooth.shape, bool)
    is_plain[tuple(pixels[is_crest].T)] = False
    nearest = ndimage.distance_transform_edt(is_plain, return_distances=False, return_indices=True)
    slopes /= np.maximum(steepness, 1e-30)[..., None]
    return Edges(np.moveaxis(nearest, 0, -1), slopes[tuple(nearest)], pixels[is_crest], own[is_crest])


def _round_outlines(edges: Edges) -> list[Ellipse]:
    """Those that edges follow for long enough, the best first."""
    trials = _ellipses_through_pairs(edges)
    support = np.abs(edges.along(*trials.rim(48), REACHES[2])[1].mean(axis=1))
    outlines = []
    for _ in range(FINALISTS):
        if not len(support) or support.max() < LEAST_ARC / 2:
            break
        best = Ellipse(trials.centre[support.argmax()], trials.radii[support.argmax()])
        outlines.append(_refined(best, edges))
        for tried in (best, outlines[-1][1]):
            apart = np.abs(trials.centre - tried.centre).sum(axis=1) + np.abs(trials.radii - tried.radii).sum(axis=1)
            support[apart < 2 * REACHES[0]] = 0
    ranked = sorted(outlines, key=lambda pair: -pair[0] * pair[1].radii.sum())
    return [ellipse for arc, ellipse in ranked if arc >= LEAST_ARC]


def _ellipses_through_pairs(edges: Edges) -> Ellipse:
    """Two pixels lie on one circle if their slopes point to its centre, from the same distance.

    Half of the pairs are tried on a picture that is stretched at random.
    """
    chances, random, count = np.sqrt(edges.steepness, dtype=float), np.random.default_rng(0), 40 * TRIALS
    pairs = random.choice(edges.pixels, (2, count), p=chances / chances.sum())
    stretches = np.c_[np.ones(count), MOST_OBLONG ** (random.uniform(-1, 1, count) * (np.arange(count) % 2))]
    pairs, slopes = pairs / stretches, unit(edges.slopes[pairs[..., 0], pairs[..., 1]] * stretches)
    chord, turn = pairs[1] - pairs[0], slopes[0] - slopes[1]
    radii = (chord * turn).sum(axis=1) / np.maximum((turn**2).sum(axis=1), 1e-9)
    misfit = np.linalg.norm(chord - radii[:, None] * turn, axis=1)
    sides = edges.places.shape[:2]
    is_sized = (np.abs(radii) > LEAST_RADIUS * min(sides)) & (np.abs(radii) < max(sides))
    kept = np.flatnonzero(is_sized & (misfit < 0.05 * np.abs(radii)) & ((turn**2).sum(axis=1) > 0.5))[:TRIALS]
    centres = (pairs + radii[:, None] * slopes).mean(axis=0)
    return Ellipse(centres[kept] * stretches[kept], np.abs(radii[kept, None]) * stretches[kept])


def _refined(ellipse: Ellipse, edges: Edges) -> tuple[float, Ellipse]:
    """Fitted to the edges along it, with the share of its rim that they cover."""
    for reach in REACHES:
        places, signs = edges.along(*ellipse.rim(360), reach)
        is_on = signs * np.sign(signs.sum()) > 0
        if is_on.mean() < LEAST_ARC / 2:
            return 0.0, ellipse
        offsets = (places[is_on] - ellipse.centre) / ellipse.radii.mean()
        # Short arcs hardly tell an ellipse from a circle, so one more row asks for a circle.
        terms = np.r_[np.c_[offsets**2, offsets], [[0.3, -0.3, 0, 0]]]
        squares, linear = np.linalg.lstsq(terms, np.r_[np.ones(len(offsets)), 0])[0].reshape(2, 2)
        if squares.min() <= squares.max() / MOST_OBLONG**2:
            return 0.0, ellipse
        shift = -linear / (2 * squares)
        radii = np.sqrt((1 + squares @ shift**2) / squares)
        ellipse = Ellipse(ellipse.centre + shift * ellipse.radii.mean(), radii * ellipse.radii.mean())
    return float(is_on.mean()), ellipse


def _within_cuts(ellipse: Ellipse, edges: Edges, pixels: Array) -> Array:
    """Inside the straight borders that cut an aperture flat, on any of its four sides."""
    inside = np.ones(pixels.shape[:2], bool)
    depths = np.arange(CUT_FROM, 0.99, 1.5 / ellipse.radii.max())
    way = np.sign(edges.along(*ellipse.rim(360), REACHES[-1])[1].sum())  # a cut steps as the rim does; glare may not
    for side in range(4):
        turns = side * np.pi / 2 + CUT_TILTS
        outward, sideways = np.c_[np.sin(turns), np.cos(turns)], np.c_[np.cos(turns), -np.sin(turns)]
        spread = np.sqrt(1 - depths**2)[:, None] * np.linspace(-0.95, 0.95, 24)
        chords = outward[:, None, None] * depths[:, None, None] + sideways[:, None, None] * spread[..., None]
        normals = unit(outward / ellipse.radii)
        places, signs = edges.along(ellipse.centre + chords * ellipse.radii, normals[:, None, None], REACHES[-1])
        support = way * signs.mean(axis=2)
        if (is_cut := support.max(axis=0) >= CUT_SHARE).any():
            depth = is_cut.argmax()
            tilt = support[:, depth : depth + 2].sum(axis=1).argmax()
            inside &= pixels @ normals[tilt] < np.median(places[tilt, depth] @ normals[tilt])
    return inside


def _is_an_aperture(smooth: Array, edges: Edges, ellipse: Ellipse, inside: Array) -> bool:
    """Whether its rim is a step down to a blank. A curved vessel is no step, and the optic disc lies on no blank."""
    points, normals = ellipse.rim(360)
    is_shown = ndimage.map_coordinates(inside.view(np.uint8), (points - REACHES[-1] * normals).T, order=0) > 0
    points, normals = points[is_shown], normals[is_shown]
    deep, inner, outer, far = (
        ndimage.map_coordinates(smooth, (points + r * normals).T, order=1, mode="nearest") for r in LEVELS_AT
    )
    signs = edges.along(points, normals, REACHES[-2])[1]
    is_stepped = (signs == np.sign(signs.sum())) & (signs * (outer - inner) > 0)
    if is_stepped.sum() <= STEPPED_SHARE * len(points):
        return False
    unevenness = np.quantile(np.abs(outer - np.median(outer)), STEPPED_SHARE)
    size, step = ellipse.radii.min() / min(smooth.shape), np.median(np.abs(outer - inner))
    blank_within, blank_beyond = (np.abs(np.stack([deep, far]) - np.median(outer)) < FAR_WITHIN * step).mean(axis=1)
    is_no_band = blank_within < 1 - STEPPED_SHARE and blank_beyond > FAR_SHARE  # as a wide vessel is
    return bool(is_no_band and unevenness < BLANK_UNEVENNESS * size * step)


def _within_blank(image: Array) -> Array:
    """All of a 2D image but a blank surround. Without a solid, convex picture inside the blank, that is all of it."""
    whole = np.ones(image.shape, bool)
    smooth, side = ndimage.gaussian_filter(image, 1.0), max(min(image.shape) // 25, 2)
    corners = smooth[np.r_[:side, -side:0]][:, np.r_[:side, -side:0]]
    lit = np.abs(smooth - np.median(corners))
    noise = 1.5 * np.median(np.abs(corners - np.median(corners)))
    inside = _largest_piece(lit > max(5 * noise, 0.02 * np.percentile(lit, 75)))
    if not LEAST_PICTURE < inside.mean() < 0.98:
        return whole
    # Light spills into the surround, so the rim is where the brightness falls to half of what is near.
    rim = inside & ~ndimage.minimum_filter(inside, side + 1)
    inside &= ~rim | (lit > 0.4 * ndimage.maximum_filter(lit, side // 2 + 1))
    inside = _largest_piece(ndimage.gaussian_filter(inside.astype(np.float32), side / 8) > 0.5)
    outline = np.argwhere(inside & ~ndimage.minimum_filter(inside, 3, mode="constant"))
    is_solid = inside.mean() > LEAST_PICTURE and inside.sum() > 0.9 * ConvexHull(outline, qhull_options="QJ").volume
    return inside if is_solid and _ends_in_a_step(lit, inside) else whole


def _ends_in_a_step(lit: Array, inside: Array) -> bool:
    """A picture that fills the image may dim towards its corners, but does so gradually."""
    depth = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
    bands = [lit[np.abs(depth - middle) <= 1] for middle in STEP_DEPTHS]
    if not all(map(len, bands)):
        return True  # the blank is a thin frame
    outer, inner, deeper = map(np.median, bands)
    return bool(inner - outer > STEP_OVER_SHADING * (deeper - inner))


def _largest_piece(region: Array) -> Array:
    pieces, count = ndimage.label(region)
    if count == 0:
        return region
    outside, _ = ndimage.label(np.pad(pieces != np.bincount(pieces[region]).argmax(), 1, constant_values=True))
    return (outside != outside[0, 0])[1:-1, 1:-1]
