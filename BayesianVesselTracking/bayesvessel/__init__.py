"""Vessel centerlines, reformats, stenosis grades and vascular forests. Points are RAS millimetres.

Names load on first use, so that importing the package imports neither Numba nor VTK.
"""

from importlib import import_module
from typing import Any

from .version import __version__

_PUBLIC_NAMES = {
    "errors": ["Cancelled", "InputError"],
    "scan": ["Scan"],
    "centerline": ["Alternative", "StopReason", "Track"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names}
__all__ = ["__version__"]
__all__ += sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
