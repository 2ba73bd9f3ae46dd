"""Everything that knows Slicer. Only `panel` needs the application; the rest works on a bare MRML scene.

`Logic` loads on first use, so that the worker process can import its tasks from here without importing Slicer.
"""

from typing import Any

__all__ = ["Logic"]


def __getattr__(name: str) -> Any:
    if name != "Logic":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .logic import Logic

    return Logic
