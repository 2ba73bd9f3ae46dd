"""Turns what a format library raises on a bad file into a message that names the file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Format libraries raise almost any type on damaged bytes, and warn of oddities that we check ourselves."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{name} does not fit in the memory of this computer.") from error
    except Exception as error:
        raise InputError(f"{name} cannot be read: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    lines = str(error).strip().splitlines()  # ITK puts its own source lines first
    return f"it is damaged or cut short ({lines[-1].strip()[:200] if lines else type(error).__name__})."
