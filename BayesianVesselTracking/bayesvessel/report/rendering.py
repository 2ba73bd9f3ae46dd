"""How every page is made from its template: users' text stays text, and a misspelt name is an error."""

import base64
from functools import cache
from pathlib import Path

import jinja2


@cache
def templates_in(folder: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    templates.filters["png"] = lambda data: f"data:image/png;base64,{base64.b64encode(data).decode()}"
    return templates


TEMPLATES = templates_in(Path(__file__).with_name("templates"))


def figure(value: float | None, unit: str, style: str = ".3g") -> str:
    if value is None:
        return "not measured"
    number = f"{value:.0f}" if abs(value) >= 100 and style == ".3g" else format(value, style)
    return number + {"ratio": "", "count": "", "%": "%"}.get(unit, f" {unit}")
