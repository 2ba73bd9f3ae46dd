"""A digest of the code and the weights, so that no row is reused that others produced."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


@cache
def fingerprint(package: Path = PACKAGE) -> str:
    names = sorted(path.relative_to(package).as_posix() for path in package.rglob("*") if path.is_file())
    whole = hashlib.sha256()
    for name in names:
        if not any(part.startswith((".", "__pycache__")) for part in name.split("/")):
            whole.update(name.encode() + hashlib.sha256((package / name).read_bytes()).digest())
    return whole.hexdigest()
