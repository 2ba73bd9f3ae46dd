"""A cohort's output folder, opened to look at its cases and correct them. Imports no Numba."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..io.arteries_file import load_arteries
from ..io.read.scans import read_scan
from ..io.result import Geometry, Result, load_result
from ..model.artery import Arteries, Artery
from ..model.scan import Scan
from ..model.stenosis import AUTOMATIC, MarkerPositions, Stenosis
from ..model.track import Track
from ..pipeline import measure_artery
from ..progress import Progress, no_progress
from . import corrections, layout
from .cases import OK, TRACK, identity_of
from .index import Entry as Entry
from .index import read_index
from .inputs import located

if TYPE_CHECKING:
    from ..model.forest import Forest

AnyPath = str | os.PathLike[str]


class ScanNotFound(InputError):
    """The scans are not where they were, as seen from the results."""


@dataclass(frozen=True)
class Cohort:
    folder: Path
    kind: str  # "track" or "forest"
    scans_folder: Path  # where the manifest's relative paths start
    entries: tuple[Entry, ...]  # in the review page's order

    def entry(self, key: str) -> Entry:
        for entry in self.entries:
            if identity_of(entry.key) == identity_of(key):
                return entry
        raise InputError(f"The cohort in {self.folder} no longer has the case {key}.")

    def entry_at(self, path: AnyPath) -> Entry | None:
        """The case whose folder, file or correction this is."""
        names = {part.partition(".")[0] for part in Path(path).parts[-2:]}
        return next((entry for entry in self.entries if entry.key in names), None)

    def read_scan(self, entry: Entry, scans_folder: AnyPath | None = None, progress: Progress = no_progress) -> Scan:
        """`scans_folder` is the manifest's folder, if that has moved."""
        if not entry.scan:
            raise InputError(f"{layout.KEY}, which says where the scans are, is not in {self.folder}. Put it back.")
        base = self.scans_folder if scans_folder is None else Path(scans_folder).expanduser()
        path = located(base, entry.scan)
        if scans_folder is not None and not os.path.lexists(path):  # it may be a full path of another computer
            parts = [part for part in re.split(r"[/\\]", entry.scan) if part]
            tails = (base.joinpath(*parts[start:]) for start in range(len(parts)))
            path = next(filter(os.path.lexists, tails), path)
        if not os.path.lexists(path):
            raise ScanNotFound(f"The scan {entry.scan} is not found from {base}. Choose the manifest's folder.")
        return read_scan(path, entry.series or None, progress, space=entry.space, modality=entry.modality)

    def is_corrected(self, entry: Entry) -> bool:
        return self._correction(entry).is_file()

    def result(self, entry: Entry) -> Result | None:
        """The correction if there is one, else the run's result. A row that failed or still waits has none."""
        if entry.is_whole:
            artery = (self.arteries(entry) or Arteries(())).get(entry.name)
            if artery is None or artery.track is None:
                return None
            return Result(artery.track, artery.name, None, artery.stenosis.markers, artery.stenosis)
        if self.is_corrected(entry):
            return load_result(self._correction(entry))
        return load_result(layout.case_folder(self.folder, entry.key) / "result.npz") if entry.status == OK else None

    def arteries(self, entry: Entry) -> Arteries | None:
        """As `result`, for a row without a seed."""
        if not (entry.is_whole and (self.is_corrected(entry) or entry.status == OK)):
            return None
        return load_arteries(
            self._correction(entry) if self.is_corrected(entry) else layout.case_folder(self.folder, entry.key)
        )

    def save_arteries(self, entry: Entry, scan: Scan, arteries: Arteries) -> Path:
        """From the next run on, a row without a seed has these arteries. A former correction is kept aside."""
        if not entry.is_whole:
            raise InputError("This row has a seed, so it takes the correction of one vessel.")
        corrections.save_arteries_correction(self._correction(entry), scan, arteries)
        return self._correction(entry)

    def forest(self, entry: Entry) -> Forest | None:
        from ..io.forest_files import load_forest

        return load_forest(layout.case_folder(self.folder, entry.key) / "forest.npz") if entry.status == OK else None

    def save_correction(
        self,
        entry: Entry,
        scan: Scan,
        track: Track,
        stenosis_markers: MarkerPositions = AUTOMATIC,
        stenosis: Stenosis | None = None,
    ) -> Path:
        """From the next run on, the row has this track, and this grade if one is given. A former one is kept aside."""
        if self.kind != TRACK:
            raise InputError("A cohort of forests takes no corrections.")
        if entry.is_whole:
            arteries = self.arteries(entry) or Arteries(())
            name = track.course.name if track.course and track.course.name in arteries else entry.name
            artery = Artery(name, track, stenosis) if stenosis else measure_artery(scan, track, name, stenosis_markers)
            return self.save_arteries(entry, scan, arteries.with_artery(artery))
        result = Result(track, entry.name, Geometry.of(scan), stenosis_markers, stenosis)
        corrections.save_correction(self._correction(entry), scan, result)
        return self._correction(entry)

    def withdraw_correction(self, entry: Entry) -> None:
        """The next run tracks the row from its seed again. The correction is kept aside."""
        corrections.withdraw_correction(self._correction(entry))

    def _correction(self, entry: Entry) -> Path:
        return layout.correction_file(self.folder, entry.key)


def open_cohort(path: AnyPath) -> Cohort:
    """The cohort whose output folder is `path`, or holds it."""
    place = Path(path).expanduser().resolve()
    folder = next((each for each in (place, *place.parents[:3]) if (each / layout.INDEX).is_file()), None)
    if folder is None:
        raise InputError(f"{path} is not among the results of `bayesvessel batch`. Choose their {layout.TABLE}.")
    index = read_index(folder)
    return Cohort(folder, index.kind, index.scans_folder, index.entries)
