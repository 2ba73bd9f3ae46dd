from collections.abc import Callable

Progress = Callable[[float, str], object]
"""Called with the share done (0 to 1) and what is being done. It cancels the work by raising `Cancelled`."""


def no_progress(share: float, stage: str) -> None:
    """The callback for callers who do not watch."""
