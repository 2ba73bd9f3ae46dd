"""Errors for the table, the review page and the log, which get passed around."""

from __future__ import annotations

from ..errors import InputError
from .cases import Case, Outcome


def failure(case: Case, error: BaseException) -> Outcome:
    """Only the public part of an `InputError` is known to name nobody."""
    if isinstance(error, InputError):
        return Outcome(case.key, error=error.public, detail=str(error))
    kind = type(error).__name__
    causes = {
        "KilledWorker": "The cluster lost each Dask worker that took this scan, perhaps for lack of memory or time.",
        "MemoryError": "The computer ran out of memory on this case.",
    }
    return Outcome(
        case.key, error=causes.get(kind, f"bayesvessel failed on this case ({kind})."), detail=f"{kind}: {error}"
    )
