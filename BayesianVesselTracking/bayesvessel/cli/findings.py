"""What the commands say about a tracked vessel."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from .terminal import say

if TYPE_CHECKING:
    from ..model.stenosis import Stenosis
    from ..model.track import Track


def say_findings(name: str, track: Track, stenosis: Stenosis) -> None:
    first, last = (reason.value for reason in track.stop_reasons)
    say(f"{name}: {track.length:.0f} mm tracked", "bold")
    say(f"  Start: {first}. End: {last}.")
    if stretches := track.doubtful_stretches():
        say(f"  Doubtful at {', '.join(f'{start:.0f} to {stop:.0f} mm' for start, stop in stretches)}.", "yellow")
    for number, other in enumerate(track.alternatives, 1):
        fork = track.position_of(other.fork)
        say(f"  Branch {number} leaves at {fork:.0f} mm, with probability {other.probability:.0%}.")
    say(f"  {stenosis.headline}", "bold")
    for note in stenosis.notes:
        say(f"  {note}")


def say_written(folder: Path) -> None:
    say(f"Check the track in {folder / 'overview.png'}")
    say(f"Read the report in {folder / 'report.html'}")
