"""What is known of a vessel before the search: from a click in it, or from a track along it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..imaging.levels import least_blood, noise_along, pooled_blood
from ..imaging.network import Network
from ..imaging.voxels import values_at
from ..model import polyline
from ..model.arrays import Array, format_point
from ..model.scan import Scan
from ..model.track import Track
from . import checks
from .exploring import VEIN_WEIGHT, Search, observer_of, scout
from .observation import Observer, observe_all
from .seed import settled, vessel_at
from .settings import TrackSettings

LEAST_SURE_STEPS = 4  # about the click: a ball or a ridge of bone gives fewer
FARTHEST_CLICK_MM = 1.5  # outside the lumen
SAMPLES_ALONG = 24
VENOUS = 0.15  # the model gives arteries about a fifth of this probability of being a vein


@dataclass(frozen=True, eq=False)
class Click:
    scan: Scan
    settings: TrackSettings
    observer: Observer
    point: Array
    vessel: Array  # one observation, in the lumen that holds the point
    nearby: Array  # sure observations along that vessel

    @property
    def centre(self) -> Array:
        return np.asarray(self.vessel["centre"][0])

    @property
    def axis(self) -> Array:
        return np.asarray(self.vessel["tangent"][0])

    @property
    def blood(self) -> float:
        return float(self.vessel["blood"][0])

    @property
    def calibre(self) -> float:
        """The vessel's usual radius about the click, which may be in a stenosis."""
        return max(float(np.median(self.nearby["radius"])), float(self.vessel["radius"][0]))

    @property
    def noise(self) -> float:
        return noise_along(self.observer.voxels, self.nearby["centre"], self.nearby["tangent"], self.nearby["radius"])

    def search(self) -> Search:
        looks_venous = self.nearby["vein"].mean() > VENOUS
        return Search(self.scan, self.observer, self.settings, self.blood, 1.0 if looks_venous else VEIN_WEIGHT)

    def with_waypoints(self, points: list[Array], has_end: bool) -> Array:
        """An observation for the click and for each point that is apart from the others. The end is last."""
        vessels = [
            vessel_at(self.observer, point, self.blood if self.observer.levels.is_ct else None) for point in points
        ]
        ends = [self.vessel, vessels.pop()] if has_end else [self.vessel]
        if has_end and _coincide(*ends):
            raise InputError(
                f"The end point {format_point(points[-1])} is at the seed. Put it farther along the vessel."
            )
        via: list[Array] = []
        for vessel in sorted(vessels, key=lambda vessel: vessel["centre"].tolist()):
            if not any(_coincide(vessel, other) for other in ends + via):
                via.append(vessel)
        return np.concatenate([ends[0], *via, *ends[1:]])


def examine_click(scan: Scan, point: Array, settings: TrackSettings, network: Network | None = None) -> Click:
    """The vessel is followed a short way to learn its blood, which then hardly depends on where the click fell."""
    observer = observer_of(scan, point[None], network)
    vessel = vessel_at(observer, point)
    nearby = scout(observer, settings, vessel)
    if (
        len(nearby) < LEAST_SURE_STEPS
        or np.linalg.norm(vessel["centre"] - point) > vessel["radius"][0] + FARTHEST_CLICK_MM
    ):
        raise checks.no_tube_error(scan, point)
    if observer.levels.is_ct:
        blood = pooled_blood(nearby["blood"], nearby["blood_error"])
        vessel = settled(observer, vessel, 1, blood)
        vessel["blood"] = blood
    return Click(scan, settings, observer, point, vessel, nearby)


def _coincide(one: Array, other: Array) -> bool:
    return bool(np.linalg.norm(one["centre"] - other["centre"]) < min(one["radius"][0], other["radius"][0]))


def _seen_along(observer: Observer, track: Track, radius: float | None) -> Array:
    positions = np.linspace(0, track.length, SAMPLES_ALONG + 2)[1:-1]
    points, behind, ahead = (
        polyline.interpolate(positions + shift, track.arc_length, track.points) for shift in (0, -1, 1)
    )
    radii = np.interp(positions, track.arc_length, track.radii) if radius is None else radius
    values = np.maximum(values_at(observer.voxels, points), least_blood(observer.levels))
    return settled(observer, observe_all(observer, points, polyline.unit(ahead - behind), radii, values), 1)


def _blood_of(seen: Array) -> float:
    return pooled_blood(seen["blood"], seen["blood_error"], seen["artery"] + seen["vein"])


def blood_along(observer: Observer, track: Track, radius: float | None = None) -> float:
    return max(_blood_of(_seen_along(observer, track, radius)), least_blood(observer.levels))


def search_along(scan: Scan, track: Track) -> Search:
    """Grown from along a track."""
    observer = observer_of(scan, track.points)
    seen = _seen_along(observer, track, None)
    settings = replace(TrackSettings.from_dict(track.settings), model="wall")
    search = Search(scan, observer, settings, max(_blood_of(seen), least_blood(observer.levels)))
    seen["blood"] = search.blood if observer.levels.is_ct else seen["blood"]
    search.start_at(seen[np.argsort(-seen["artery"], kind="stable")], spread=True)
    search.grow()
    return search
