"""The module without its panel."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import slicer

from bayesvessel.errors import InputError
from bayesvessel.io.safe_output import output_folder
from bayesvessel.model.arrays import Array
from bayesvessel.reformat import display_window

from .cohorts import Cohorts
from .jobs import operation
from .nodes.scene import Node
from .nodes.vessel import Vessel
from .nodes.volumes import add_scan, set_window
from .worker import packages, tasks
from .worker.client import Steps

Folder = str | os.PathLike[str]


class Logic(Cohorts):
    """Works on any MRML scene, with no Qt. Points are world RAS millimetres.

    An operation such as `track` waits for its result. `logic.track.start(...)` returns a job instead,
    which `poll` advances and `cancel` stops.
    """

    @operation("Loading the demo")
    def load_demo(self) -> Steps[tuple[Node, Array]]:
        """A simulated neck CTA with a narrowed carotid, and a point in that artery."""
        scan, click = yield from self.worker.call(tasks.demo)
        volume = add_scan(self.scene, scan, "Demo neck CTA")
        set_window(volume, *display_window(scan, click[None]))
        self.review.close()
        self.review.scan_views.show(volume)
        self.review.scan_views.centre_on(click, width=100)
        return volume, click

    @operation("Exporting")
    def export(self, vessel: Vessel, folder: Folder, overwrite: bool = False) -> Steps[None]:
        """Write the files of `bayesvessel track`, the report among them, with the markers as they are set."""
        packages.require(packages.FOR_PICTURES)
        with output_folder(folder, overwrite) as staging:
            track = yield from self.current_track(vessel)
            stenosis, shared = vessel.stenosis, (yield from self.scans.share(vessel.volume))
            yield from self.worker.call(tasks.export, shared, track, stenosis, staging.absolute(), vessel.name)

    @operation("Exporting DICOM")
    def export_dicom(
        self, vessel: Vessel, folder: Folder, overwrite: bool = False, source_files: Iterable[Folder] | None = None
    ) -> Steps[None]:
        """Write CPRs and sections as series of the scan's study. Its files are by default the DICOM database's."""
        packages.require(packages.FOR_DICOM)
        with output_folder(folder, overwrite) as staging:
            track = yield from self.current_track(vessel)
            shared = yield from self.scans.share(vessel.volume)
            files = _database_files(vessel.volume) if source_files is None else source_files
            shared = replace(shared, dicom_files=tuple(Path(file).absolute() for file in files))
            yield from self.worker.call(tasks.export_dicom, shared, track, staging.absolute(), vessel.name)


def _database_files(volume: Node) -> list[str]:
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    if not uids:
        raise InputError("A DICOM export joins the scan's study, so the scan must be loaded through the DICOM module.")
    database = getattr(slicer, "dicomDatabase", None)
    files = [database.fileForInstance(uid) for uid in uids] if database is not None and database.isOpen else [""]
    if not all(files):
        raise InputError("The scan's series is not in the DICOM database. Import it there again, then export.")
    return files
