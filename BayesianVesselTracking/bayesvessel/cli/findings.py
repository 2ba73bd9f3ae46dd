"""What the commands say about a tracked vessel."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from .terminal import say

if TYPE_CHECKING:
    from ..model.artery import Artery
    from ..model.workup import Workup


def say_findings(artery: Artery) -> None:
    track = artery.centerline
    first, last = (reason.value for reason in track.stop_reasons)
    say(f"{artery.name}: {track.length:.0f} mm tracked", "bold")
    say(f"  Start: {first}. End: {last}.")
    for number, other in enumerate(track.alternatives, 1):
        fork = track.position_of(other.fork)
        say(f"  Branch {number} leaves at {fork:.0f} mm, with probability {other.probability:.0%}.")
    say(f"  {artery.stenosis.headline}", "bold")
    for caution in artery.cautions:
        say(f"  {caution.text}", "yellow")


def say_impression(workup: Workup) -> None:
    from ..report.impression import findings, limits

    for number, sentence in enumerate(findings(workup)):
        say(sentence, "" if number else "bold")
    for sentence in limits(workup):
        say(sentence, "yellow")


def say_written(folder: Path) -> None:
    say(f"Check the track in {folder / 'overview.png'}")
    say(f"Read the report in {folder / 'report.html'}")
