"""The lumen's measures as a table."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..model.lumen import Lumen


def write_sections(lumen: Lumen, path: str | Path) -> None:
    """A CSV file with one row per cross-section. Centres are RAS mm; yes and no are 1 and 0."""
    columns = lumen.columns()
    formats = ["%d" if values.dtype == bool else "%.3f" for values in columns.values()]
    np.savetxt(path, np.column_stack(list(columns.values())), formats, ",", header=",".join(columns), comments="")
