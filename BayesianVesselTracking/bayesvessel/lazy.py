"""Names that load on first use. A stub file beside the module lists them, for editors, mypy and this alike.

This is the scheme of Scientific Python's SPEC 1. Its `lazy_loader` package is not among Slicer's.
"""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def names_of_stub(module: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for a module directly in this package."""
    statements = ast.parse(Path(file).with_suffix(".pyi").read_bytes()).body
    imports = [each for each in statements if isinstance(each, ast.ImportFrom)]
    home_of = {alias.name: each.module for each in imports for alias in each.names}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if home_of[name] is None:
            return import_module(f".{name}", __package__)
        return getattr(__import__(f"{__package__}.{home_of[name]}", fromlist=[name]), name)

    return load, lambda: sorted(home_of), sorted(home_of)
