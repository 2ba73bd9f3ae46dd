"""What all settings objects share: fields with a unit, a range and a description."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self

from ..errors import InputError


def number(default: float, low: float, high: float, unit: str, meaning: str) -> Any:
    """A numeric setting within [low, high]. It is whole if its default is an `int`."""
    return field(default=default, metadata={"range": (low, high), "unit": unit, "meaning": meaning})


def choice(default: Any, options: tuple[Any, ...], meaning: str) -> Any:
    return field(default=default, metadata={"options": options, "unit": "", "meaning": meaning})


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for setting in fields(self):
            value, rules = getattr(self, setting.name), setting.metadata
            if "options" in rules:
                if value not in rules["options"]:
                    options = ", ".join(map(str, rules["options"]))
                    raise InputError(f"The setting {setting.name} must be one of {options}, not {value!r}.")
                continue
            low, high = rules["range"]
            whole = isinstance(setting.default, int)
            is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            if not (is_number and low <= value <= high):
                wanted = f"a {'whole ' * whole}number from {low:g} to {high:g} {rules['unit']}".strip()
                raise InputError(f"The setting {setting.name} must be {wanted}, not {value!r}.")
            object.__setattr__(self, setting.name, int(value) if whole else float(value))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        known = [setting.name for setting in fields(cls)]
        if unknown := sorted(set(values) - set(known)):
            raise InputError(f"Unknown setting {', '.join(unknown)}. The settings are: {', '.join(known)}.")
        return cls(**values)
