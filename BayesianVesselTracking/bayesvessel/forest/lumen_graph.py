"""All that the forest asks of the tracker: the lumen that its search finds in a volume, and the named arteries."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..anatomy.finding import named_tracks
from ..errors import InputError
from ..model.arrays import Array
from ..model.scan import Scan
from ..model.track import Track
from ..progress import Progress
from ..tracking.exploring import BLOOD_SPREAD, Search
from ..tracking.settings import TrackSettings
from .potentials import SUREST


class LumenGraph(NamedTuple):
    points: Array  # RAS mm
    radii: Array
    log_odds: Array  # of an artery or a vein, against bone or other tissue
    links: Array


def lumen_in(scan: Scan) -> LumenGraph:
    """Searched to the end, where naming stops once it has the main arteries."""
    settings = TrackSettings()
    try:
        search = Search.of_whole(scan, settings)
    except InputError:  # no seed
        return LumenGraph(np.empty((0, 3)), np.empty(0), np.empty(0), np.empty((0, 2), int))
    search.grow(settings.most_hypotheses)
    graph = search.graph
    log_odds = logit((graph.nodes["artery"] + graph.nodes["vein"]).clip(0, 1)).clip(-SUREST, SUREST)
    log_odds -= 0.5 * (search.excess_at(graph.points) / BLOOD_SPREAD) ** 2
    return LumenGraph(graph.points, graph.nodes["radius"], log_odds, graph.tails.reshape(-1, 2))


def arteries_in(scan: Scan, progress: Progress) -> dict[str, Track]:
    """Each runs downstream, and comes after the one that feeds it. A scan of another part of the body has none."""
    try:
        return {name: track for name, track in named_tracks(scan, None, progress).items() if track is not None}
    except InputError:
        return {}
