"""`bayesvessel settings`."""

from dataclasses import fields
from typing import Annotated

import typer

from .terminal import say


def settings(
    preset: Annotated[str, typer.Option(metavar="NAME", help="Show this preset's values.")] = "default",
) -> None:
    """List the tracker's settings, which `track --set NAME=VALUE` changes."""
    from ..tracking.settings import PRESETS, TrackSettings

    chosen = TrackSettings.preset(preset)
    for setting in fields(chosen):
        rules = setting.metadata
        options = ", ".join(map(str, rules.get("options", ())))
        allowed = options or "{:g} to {:g} {}".format(*rules["range"], rules["unit"]).strip()
        say(f"{setting.name}={getattr(chosen, setting.name)}", "bold")
        say(f"    {rules['meaning']} ({allowed})")
    say(f"\nPresets: {', '.join(PRESETS)}")
