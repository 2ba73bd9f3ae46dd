"""A tracked vessel."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError
from . import polyline
from .arrays import Array, as_points
from .course import Course
from .scan import Scan

POINT_SPACING_MM = 0.5
DOUBTFUL_BELOW = 0.5


class StopReason(StrEnum):
    """Why a track ends where it does."""

    LEFT_SCAN = "left the scan"
    SCAN_GAP = "gap in the scan"
    LUMEN_ENDS = "lumen ends"
    TOO_SMALL = "too small"
    JOINED_LARGER_VESSEL = "joined a larger vessel"
    JUNCTION = "reached a junction"
    LOST = "lost"
    REACHED_END_POINT = "reached the end point"
    LENGTH_LIMIT = "length limit"
    SET_BY_USER = "set by the user"


@dataclass(frozen=True, eq=False)
class Alternative:
    """The branch not taken at a fork."""

    fork: Array  # where it leaves the track
    probability: float  # that this branch, not the one taken, is the clicked vessel's continuation
    track: Track  # the whole vessel with this branch taken; it has no alternatives of its own


@dataclass(frozen=True, eq=False)
class Track:
    """A centerline in RAS mm. It runs along the given direction, or else from its lower end to its upper."""

    points: Array  # (n, 3)
    radii: Array  # (n,) mm
    confidence: Array  # (n,) in 0..1
    stop_reasons: tuple[StopReason, StopReason] = (StopReason.SET_BY_USER, StopReason.SET_BY_USER)  # first, last
    seed: Array | None = None
    alternatives: tuple[Alternative, ...] = ()  # the likeliest first
    settings: dict[str, Any] = field(default_factory=dict)  # TrackSettings.to_dict() of the run
    visited: Scan | None = None  # the paper's 1 - M, kept by the paper's preset until the track is edited
    course: Course | None = None  # None until it has been named

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_points(self.points, "A track"))
        if len(self.points) < 2 or self.length == 0:
            raise InputError("A track needs at least two different points.")
        for name in ("radii", "confidence"):
            values = np.array(getattr(self, name), dtype=float)
            if values.shape != (len(self.points),) or not (np.isfinite(values) & (values >= 0)).all():
                raise InputError(f"A track's {name} must be one finite value, zero or more, for each point.")
            object.__setattr__(self, name, values)

    @cached_property
    def arc_length(self) -> Array:
        """Distance along the track to each point, in mm."""
        return polyline.arc_length(self.points)

    @property
    def length(self) -> float:
        return float(self.arc_length[-1])

    @property
    def doubtful(self) -> Array:
        """Which points to mark for review."""
        return self.confidence < DOUBTFUL_BELOW

    def position_of(self, point: Array) -> float:
        """How far along the track, in mm, it comes nearest to a point."""
        return float(self.arc_length[polyline.nearest_index(self.points, point)])

    def doubtful_stretches(self) -> list[tuple[float, float]]:
        """From where to where, in mm along the track, it is doubtful. A point counts halfway to its neighbours."""
        borders = np.r_[0.0, (self.arc_length[1:] + self.arc_length[:-1]) / 2, self.length]
        edges = np.flatnonzero(np.diff(np.r_[False, self.doubtful, False])).reshape(-1, 2)
        return [(start, stop) for start, stop in borders[edges].tolist()]

    @property
    def doubtful_mm(self) -> float:
        return float(sum(stop - start for start, stop in self.doubtful_stretches()))

    def trimmed(self, start_mm: float = 0.0, stop_mm: float = np.inf) -> Track:
        """The stretch between two arc lengths. The points that stay do not move."""
        kept = (self.arc_length >= start_mm - 1e-6) & (self.arc_length <= stop_mm + 1e-6)
        if kept.sum() < 2:
            raise InputError(f"Nothing is left of this {self.length:.0f} mm track from {start_mm:g} to {stop_mm:g} mm.")
        if kept.all():
            return self
        first, last = (
            reason if kept[end] else StopReason.SET_BY_USER
            for end, reason in zip((0, -1), self.stop_reasons, strict=True)
        )
        shorter = Track(
            self.points[kept], self.radii[kept], self.confidence[kept], (first, last), self.seed, (), self.settings
        )
        return replace(shorter, course=self.course and self.course.trimmed(kept)).with_branches_of(self)

    def reversed(self) -> Track:
        return replace(
            self,
            points=self.points[::-1],
            radii=self.radii[::-1],
            confidence=self.confidence[::-1],
            stop_reasons=self.stop_reasons[::-1],
            course=self.course and self.course.reversed(),
            alternatives=tuple(replace(other, track=other.track.reversed()) for other in self.alternatives),
        )

    def switch_branch(self, index: int) -> Track:
        """The track with alternative `index` taken. The branch given up becomes an alternative."""
        if not 0 <= index < len(self.alternatives):
            raise InputError(f"There is no alternative {index}: this track has {len(self.alternatives)}.")
        chosen = self.alternatives[index]
        given_up = Alternative(chosen.fork, 1 - chosen.probability, replace(self, alternatives=(), visited=None))
        others = (given_up, *(other for other in self.alternatives if other is not chosen))
        return chosen.track.with_branches_of(replace(self, alternatives=others))

    def with_branches_of(self, earlier: Track) -> Track:
        """This track with those branches of an earlier version that still leave it, joined to it as it now is."""
        kept = (self._rejoin(branch) for branch in earlier.alternatives)
        return replace(self, alternatives=tuple(sorted(filter(None, kept), key=lambda other: -other.probability)))

    def _rejoin(self, branch: Alternative) -> Alternative | None:
        here, theirs = (polyline.nearest_index(track.points, branch.fork) for track in (self, branch.track))
        if np.linalg.norm(self.points[here] - branch.fork) > 2 * POINT_SPACING_MM:
            return None
        if self._shares_more_before(here, branch.track):
            joined = join(self, here, branch.track, theirs)
        else:
            joined = join(branch.track, theirs, self, here)
        return replace(branch, track=replace(joined, seed=self.seed, settings=self.settings))

    def _shares_more_before(self, here: int, other: Track) -> bool:
        """Whether a track that touches this one at `here` arrives there with it, rather than leaves with it."""
        steps = np.arange(1, 40)
        before, after = (
            np.linalg.norm(
                self.points[np.clip(here + sign * steps, 0, len(self.points) - 1)][:, None] - other.points, axis=2
            )
            .min(axis=1)
            .sum()
            for sign in (-1, 1)
        )
        return bool(before <= after)


def join(head: Track, before: int, tail: Track, onward: int) -> Track:
    """`head` up to but without its point `before`, then `tail` from its point `onward`."""
    points, radii, confidence = (
        np.concatenate([getattr(head, name)[:before], getattr(tail, name)[onward:]])
        for name in ("points", "radii", "confidence")
    )
    return Track(points, radii, confidence, (head.stop_reasons[0], tail.stop_reasons[1]), head.seed, (), head.settings)
