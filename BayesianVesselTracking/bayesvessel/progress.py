from collections.abc import Callable

Progress = Callable[[float, str], object]
"""Called with the share done (0 to 1) and what is being done. It cancels the work by raising `Cancelled`."""


def no_progress(share: float, stage: str) -> None:
    """The callback for callers who do not watch."""


def part(progress: Progress, start: float, stop: float) -> Progress:
    """The callback for one step, which fills the bar from `start` to `stop`."""
    return lambda share, stage: progress(start + share * (stop - start), stage)
