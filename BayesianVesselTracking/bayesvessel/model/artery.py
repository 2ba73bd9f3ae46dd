"""A vessel with all that is known of it. Every interface passes and shows this one type."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..errors import InputError
from .caution import MODERATE, SERIOUS, SLIGHT, Caution, CautionKind
from .course import PARTS_OF, UNPAIRED
from .stenosis import Stenosis
from .track import StopReason, Track

# Each name, from the arch upwards, with its side and its kind.
NAMES = {
    f"{side} {kind}".strip(): (side, kind)
    for kind in PARTS_OF
    for side in (("",) if kind in UNPAIRED else ("right", "left"))
}
UNCERTAIN_ENDS = (StopReason.LOST, StopReason.LUMEN_ENDS, StopReason.LENGTH_LIMIT, StopReason.SCAN_GAP)
PLAQUE_LENGTH_MM = 15.0  # a doubtful stretch this long could hide a whole lesion
USUAL_INTERVAL_POINTS = 15.0  # a wider interval of the grade is a sign of a poor scan
USELESS_INTERVAL_POINTS = 50.0  # it spans every category, so it weighs as much as no grade


@dataclass(frozen=True, eq=False)
class Artery:
    name: str
    track: Track | None  # None if none of it fills; the stenosis then has `Lumen.empty()`
    stenosis: Stenosis

    @property
    def centerline(self) -> Track:
        """The track, for work that cannot do without one."""
        if self.track is None:
            raise InputError(f"No part of {self.name} fills with contrast, so it has no centerline.")
        return self.track

    @cached_property
    def cautions(self) -> tuple[Caution, ...]:
        """The grade's and the track's, the weightiest first."""
        found = [*self.stenosis.cautions, *_wide_interval(self.stenosis)]
        if self.track is not None:
            found += [*_doubtful_track(self.track), *_likely_branches(self.track)]
            found += _uncertain_ends(self.track, self.stenosis)
        return tuple(sorted(found, key=lambda caution: -caution.weight))


class Arteries(Mapping[str, Artery]):
    """One scan's arteries by name, from the aortic arch upwards."""

    def __init__(self, arteries: Iterable[Artery], rejected: Iterable[str] = ()) -> None:
        self._by_name = {artery.name: artery for artery in arteries}
        self.rejected = tuple(rejected)  # the names of those that a user has taken out

    def __getitem__(self, name: str) -> Artery:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return f"Arteries({', '.join(self)})"

    def named(self, name: str) -> Artery:
        """As `arteries[name]`, for a name that a user has typed."""
        if name not in self:
            raise InputError(f"There is no artery named {name!r}. There are: {', '.join(self) or 'none'}.")
        return self[name]

    def with_artery(self, artery: Artery) -> Arteries:
        """With this one in place of the one of its name, or added."""
        return Arteries([*self.values(), artery], (name for name in self.rejected if name != artery.name))

    def worst_first(self) -> list[Artery]:
        return sorted(self.values(), key=lambda artery: -artery.stenosis.severity)


def _wide_interval(stenosis: Stenosis) -> Iterator[Caution]:
    if stenosis.interval is None or stenosis.narrowest is None:
        return
    low, high = stenosis.interval
    excess = (high - low - USUAL_INTERVAL_POINTS) / (USELESS_INTERVAL_POINTS - USUAL_INTERVAL_POINTS)
    if (weight := SERIOUS * min(excess, 1.0)) >= SLIGHT:
        text = f"The stenosis may be anywhere from {low:.0f} to {high:.0f}%."
        yield Caution.at(stenosis.narrowest.position, CautionKind.WIDE_INTERVAL, text, weight)


def _doubtful_track(track: Track) -> Iterator[Caution]:
    """One for all stretches, whose weight grows with their length and not with their number."""
    if stretches := track.doubtful_stretches():
        ends = (dict.fromkeys(f"{mm:.0f}" for mm in stretch) for stretch in stretches)
        text = f"Doubtful for {track.doubtful_mm:.1f} mm, at {', '.join(' to '.join(each) for each in ends)} mm."
        weight = 1 - (1 - SLIGHT) * math.exp(-track.doubtful_mm / PLAQUE_LENGTH_MM)
        yield Caution(CautionKind.DOUBTFUL_TRACK, text, weight, stretches[0][0], stretches[-1][1])


def _uncertain_ends(track: Track, stenosis: Stenosis) -> Iterator[Caution]:
    occlusion_is_named = any(caution.kind is CautionKind.POSSIBLE_OCCLUSION for caution in stenosis.cautions)
    for position, reason in zip((0.0, track.length), track.stop_reasons, strict=True):
        if reason in UNCERTAIN_ENDS and not (reason is StopReason.LUMEN_ENDS and occlusion_is_named):
            text = f"The vessel may go on beyond the track's end at {position:.0f} mm ({reason.value})."
            yield Caution.at(position, CautionKind.UNCERTAIN_END, text, MODERATE)


def _likely_branches(track: Track) -> Iterator[Caution]:
    for number, other in enumerate(track.alternatives, 1):
        odds_against_track = other.probability / max(1 - other.probability, other.probability)
        if odds_against_track >= SLIGHT:
            fork = track.position_of(other.fork)
            text = f"Branch {number}, at {fork:.0f} mm, may be the vessel instead ({other.probability:.0%})."
            yield Caution.at(fork, CautionKind.OTHER_BRANCH, text, min(float(odds_against_track), SERIOUS))
