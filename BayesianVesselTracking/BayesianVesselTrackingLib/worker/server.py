"""What tasks use in the worker. It imports no NumPy, since the first task may be the one that installs it."""

import os
import time

from bayesvessel.embedding import tell

REPORT_EVERY_S = 0.05

_last_report = (0.0, "")


def start_up() -> None:
    """Slicer's ITK plug-ins must not be loaded without Slicer. Its launcher sets this for every Python it starts."""
    os.environ.pop("ITK_AUTOLOAD_PATH", None)


def report(share: float, stage: str) -> None:
    """The progress callback of every task."""
    global _last_report
    if stage != _last_report[1] or time.monotonic() - _last_report[0] > REPORT_EVERY_S:
        _last_report = (time.monotonic(), stage)
        tell((float(share), stage))
