"""The `bayesvessel` command. Each command imports what it needs when it runs, so help and errors come at once."""

from .app import main

__all__ = ["main"]
