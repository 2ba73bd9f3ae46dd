"""Stores values by their dataclass fields and type hints: arrays beside a JSON header, the rest in it.

To store something new, add a field with a default. Files written before it load with that default.
A field with `metadata={"stored": False}` is left out.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..model.arrays import Array
from ..model.scan import Scan

_OF_SCAN = ("voxels", "ijk_to_ras")  # a stored scan is a mask or a map; its other fields can name a patient


def stored(value: Any, key: str, arrays: dict[str, Any]) -> Any:
    """The value as JSON. Its arrays are put in `arrays`, under keys that start with `key`."""
    if isinstance(value, np.ndarray):
        arrays[key] = value
        return key
    if isinstance(value, Enum):
        return value.value
    if names := _stored_fields(value.__class__):
        value = {name: getattr(value, name) for name in names}
    if isinstance(value, Mapping):
        return {name: stored(item, f"{key}.{name}", arrays) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [stored(item, f"{key}.{index}", arrays) for index, item in enumerate(value)]
    return value


def restored(kind: Any, entry: Any, arrays: Mapping[str, Array]) -> Any:
    """The value of the type `kind` that was stored as `entry`."""
    container, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return entry
    if kind == Array:
        return arrays[entry]
    if container in (Union, UnionType):
        (present,) = (part for part in parts if part is not NoneType)
        return None if entry is None else restored(present, entry, arrays)
    if container is tuple and parts[-1] is not Ellipsis:
        return tuple(restored(part, item, arrays) for part, item in zip(parts, entry, strict=True))
    if container in (tuple, list):
        return container(restored(parts[0], item, arrays) for item in entry)
    if container in (dict, Mapping):
        return {restored(parts[0], name, arrays): restored(parts[1], item, arrays) for name, item in entry.items()}
    if hints := _stored_fields(kind):
        return kind(**{name: restored(hints[name], entry[name], arrays) for name in hints if name in entry})
    if kind in (bool, int, float, str) or issubclass(kind, Enum):
        return kind(entry)
    raise TypeError(f"A field of the type {kind} cannot be stored.")


@functools.cache
def _stored_fields(kind: Any) -> dict[str, Any]:
    """With their types. Only dataclasses have any."""
    if not is_dataclass(kind):
        return {}
    hints = get_type_hints(kind)
    names = [field.name for field in fields(kind) if field.init and field.metadata.get("stored", True)]
    return {name: hints[name] for name in (_OF_SCAN if kind is Scan else names)}
