"""Turns what a format library raises on a bad file into a message that names the file."""

import errno
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError

DAMAGED = "it is damaged, cut short or of a kind that is not supported"
_NO_MEMORY = re.compile(r"failed to allocate|bad.alloc|out of memory|calloc|malloc", re.IGNORECASE)  # as ITK says it


@contextmanager
def private_unless_stated() -> Iterator[None]:
    """Where files are handled, a message is taken to name one, unless its error has a public part of its own."""
    try:
        yield
    except InputError as error:
        error.stated_public = error.stated_public or "The file cannot be used."
        raise


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Format libraries raise almost any type on damaged bytes, and warn of oddities that we check ourselves."""
    try:
        with warnings.catch_warnings(), private_unless_stated():
            warnings.simplefilter("ignore")
            yield
    except InputError:
        raise
    except Exception as error:
        raise _explained(name, error) from error


def missing(path: object) -> InputError:
    return InputError(f"There is no file or folder {path}.", "There is no such file or folder.")


def too_large_for_memory(name: object) -> InputError:
    return InputError.about(name, "does not fit in the memory of this computer.", "The scan")


def _explained(name: object, error: Exception) -> InputError:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    no_memory = isinstance(error, RuntimeError) and any(map(_NO_MEMORY.search, lines))
    if no_memory or isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return too_large_for_memory(name)
    if isinstance(error, OSError) and error.strerror:
        return InputError.about(name, f"cannot be read: {error.strerror}.")
    detail = re.sub(r"^.*\(0x[0-9a-f]+\): ", "", lines[-1].strip())  # ITK starts with its source line and an address
    return InputError(
        f"{name} cannot be read: {DAMAGED} ({detail[:200].rstrip('.')}).", f"The file cannot be read: {DAMAGED}."
    )
