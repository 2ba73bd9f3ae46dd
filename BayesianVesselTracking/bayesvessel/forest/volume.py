"""The forest of a volume, among the lumen that the tracker's observation model sees."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..imaging.network import load_weights
from ..imaging.units import is_ct
from ..model.arrays import Array
from ..model.forest import Forest
from ..model.scan import Scan
from ..progress import Progress, part
from .candidates import Candidates, Lines, cut_into_pieces
from .consensus import chain_probabilities, consensus_of
from .lumen_graph import LumenGraph, arteries_in, lumen_in
from .masks import EMPTY_MASK, placed_mask
from .naming import UNNAMED, with_arteries
from .posterior import sample_posterior
from .potentials import SUREST, potentials_of
from .preparation import surveyed
from .rooting import rooted, without_backflow
from .settings import ForestSettings
from .spanning import components
from .tubes import draw_pieces

PIECE_STEPS = 3  # of the search, which together see about as much as one observation does
HUMAN_DIAMETERS_MM, CAROTID_MM = (2.0, 14.0), 5.0  # main vessels of another size are shown to the model as a carotid
# Contrast reaches a vessel through others, but a strut of bone stands alone. Chosen, not fitted:
LONE_MM, LONE_POWER = 60.0, 2.0  # the odds of a shorter part of the graph fall by this power of its length
MAIN_QUANTILE = 0.95
NOT_IN_HU = "This CT is not in Hounsfield units, so bone may pass for vessel."


def volume_forest(scan: Scan, mask: Scan | ArrayLike | None, settings: ForestSettings, progress: Progress) -> Forest:
    region, notes = (None, ()) if mask is None else placed_mask(mask, scan)
    polarity, diameter = settings.polarity, settings.largest_diameter_mm
    if shows_bone := is_ct(scan):  # the survey would measure bone
        polarity = "bright" if polarity == "auto" else polarity
    else:
        polarity, diameter = surveyed(scan, region, settings)
        notes += (NOT_IN_HU,) * (scan.modality == "CT")
    low, high = HUMAN_DIAMETERS_MM
    zoom = CAROTID_MM / diameter if diameter and not low <= diameter <= high else 1.0
    shown = _as_an_angiogram(scan, polarity, zoom)
    progress(0.0, "Following the vessels")
    lumen = lumen_in(shown)
    tracks = arteries_in(shown, part(progress, 0.35, 0.7)) if shown is scan else {}
    lumen, arteries = with_arteries(lumen, list(tracks.values()))
    points, radii = lumen.points / zoom, lumen.radii / zoom
    links = lumen.links[_are_wanted(scan, region, points[lumen.links])]

    candidates = cut_into_pieces(Lines(points, lumen.log_odds.clip(-SUREST, SUREST), links), PIECE_STEPS)
    of_pieces, flow = _arteries_and_flow(candidates, arteries)
    potentials = potentials_of(candidates, load_weights("forest"), settings.sensitivity, of_pieces != UNNAMED)
    if shows_bone:
        potentials.pieces[:] -= _lone_costs(lumen)[candidates.sources[:, 0]] * candidates.sizes
    posterior = sample_posterior(candidates, potentials, settings, part(progress, 0.7, 0.9))
    progress(0.9, "Weighing the edges")
    consensus = consensus_of(posterior)
    consensus = consensus.only(without_backflow(consensus.links, radii[consensus.sources], flow[consensus.pieces]))
    of_links, own_radii = of_pieces[consensus.pieces], radii[consensus.sources]
    order, parents = rooted(consensus.links, own_radii, flow[consensus.pieces])
    found, names = chain_probabilities(posterior, consensus, order, parents), np.full(len(order), "", object)
    names[np.argsort(order)[consensus.links].max(axis=1)] = np.array([*tracks, ""])[of_links]
    return Forest(
        consensus.points[order],
        parents,
        own_radii[order],
        found.mean(axis=0),
        _covered(scan, candidates.points, radii[candidates.sources], posterior.piece_probability),
        posterior.diagnostics(found[:, parents >= 0]),
        polarity=polarity,
        largest_diameter_mm=diameter or (2 * float(np.quantile(own_radii, MAIN_QUANTILE)) if len(order) else 0.0),
        notes=notes,
        arteries=tuple(names),
    )


def _as_an_angiogram(scan: Scan, polarity: str, zoom: float) -> Scan:
    """With bright vessels of a human size."""
    if polarity == "dark":
        scan = replace(scan, voxels=np.subtract(np.nanmax(scan.voxels), scan.voxels, dtype=np.float32), modality="MR")
    if zoom != 1:
        thickness = scan.slice_thickness and zoom * scan.slice_thickness
        scan = replace(scan, ijk_to_ras=np.diag([zoom, zoom, zoom, 1]) @ scan.ijk_to_ras, slice_thickness=thickness)
    return scan


def _lone_costs(lumen: LumenGraph) -> Array:
    """For each point, in log odds."""
    parts = components(lumen.links, len(lumen.points))
    steps = np.linalg.norm(np.diff(lumen.points[lumen.links], axis=1), axis=2).ravel()
    extents = np.bincount(parts[lumen.links[:, 0]], steps, len(parts))[parts]
    return np.asarray(LONE_POWER * np.log(LONE_MM / extents.clip(1.0, LONE_MM)))


def _are_wanted(scan: Scan, region: Scan | None, ends: Array) -> Array:
    """Which links, given by their (n, 2, 3) ends, lie in the scan and the mask and reach into no gap."""
    is_wanted, levels = scan.contains(ends).all(axis=1), scan.to_ijk(ends)[..., 2]
    for first, after in scan.gaps:
        is_wanted &= (levels.max(axis=1) < first - 0.5) | (levels.min(axis=1) > after - 0.5)
    if region is not None:
        if not (region.voxels.any() and _overlaps(region, scan)):
            raise InputError(EMPTY_MASK)
        is_wanted &= (region.sample(ends, outside=0) >= 0.5).all(axis=1)
    return np.asarray(is_wanted)


def _overlaps(region: Scan, scan: Scan) -> bool:
    corners = scan.to_ijk(region.corners())
    return bool(((corners.max(axis=0) >= -0.5) & (corners.min(axis=0) <= scan.size - 0.5)).all())


def _arteries_and_flow(candidates: Candidates, arteries: Array) -> tuple[Array, Array]:
    """For each piece, its artery, and 1 or -1 if it points down or up that. Its ends may belong to other arteries."""
    one, other = candidates.sources[:, [1, -2]].T
    named = np.where(arteries[one] == arteries[other], arteries[one], UNNAMED)
    is_own = (arteries[candidates.sources] == named[:, None]) & (named != UNNAMED)[:, None]
    return named, np.sign((np.diff(candidates.sources) * is_own[:, 1:] * is_own[:, :-1]).sum(axis=1))


def _covered(scan: Scan, points: Array, radii: Array, probability: Array) -> Scan:
    """On the scan's own grid, cropped."""
    is_seen = probability > 0
    points, radii = points[is_seen], radii[is_seen]
    box = scan.crop_around(points, radii.max() + scan.spacing.max()) if len(points) else scan.crop_around([0] * 3, 0)
    voxels, finest = np.zeros(box.voxels.shape, np.float32), scan.spacing.min()
    sides = scan.spacing[::-1] / finest
    draw_pieces(voxels, sides, box.to_ijk(points)[..., ::-1] * sides, radii / finest, probability[is_seen])
    return Scan(voxels, box.ijk_to_ras)
