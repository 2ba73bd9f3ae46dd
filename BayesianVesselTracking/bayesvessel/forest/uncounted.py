"""Decorators for the samplers' kernels, which allocate nothing.

Counting references to the arrays of their state would take most of their time.
"""

import random
from collections.abc import Callable
from typing import Any

from ..imaging import kernels


def _uncounted(dispatcher: Any) -> Any:
    dispatcher.targetoptions["_nrt"] = False
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    return _uncounted(kernels.kernel(function))


def inlined(function: Callable[..., Any]) -> Any:
    return _uncounted(kernels.inlined(function))


@kernel
def seed_this_thread(seed: int) -> None:
    random.seed(seed)
