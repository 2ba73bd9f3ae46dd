"""How every page is made from its template: users' text stays text, and a misspelt name is an error."""

from functools import cache
from pathlib import Path

import jinja2


@cache
def templates_in(folder: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
