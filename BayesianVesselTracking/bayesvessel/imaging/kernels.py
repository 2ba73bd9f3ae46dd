"""Decorators for Numba kernels."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz", "reassoc"},  # no "nnan" or "ninf": range checks must see NaN
    "no_cfunc_wrapper": True,
}


@cache
def _fingerprint(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted((*folder.glob("*.py"), *Path(__file__).parent.glob("*.py"))))
    return zlib.crc32(b"".join(text for text in sources if b"@kernel" in text or b"@inlined" in text))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and cache on disk, until any kernel of its package or of this one changes.

    Numba itself watches only the function's own file, and would keep running the old code of its callees.
    """
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent):08x}"
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written, as in a cluster's container: each process compiles anew
        return njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """For what only kernels call: it is cached as part of them, and compiles faster with no Python entry."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return njit(**options)(function)
