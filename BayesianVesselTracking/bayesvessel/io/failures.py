"""Turns what a format library raises on a bad file into a message that names the file."""

import re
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
    lines = str(error).strip().splitlines() or [type(error).__name__]
    detail = re.sub(r"^.*\(0x[0-9a-f]+\): ", "", lines[-1].strip())  # ITK starts with its source line and an address
    return f"it is damaged, cut short or of a kind that is not supported ({detail[:200].rstrip('.')})."
