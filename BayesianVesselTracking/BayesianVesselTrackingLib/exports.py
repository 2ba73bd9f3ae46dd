"""Writing the files of one vessel, or of all arteries of a scan."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import slicer

from bayesvessel import InputError
from bayesvessel.embedding import DICOM_FILES, VESSEL_FILES, arteries_files, output_folder

from .engine import Engine, Part
from .findings import Findings
from .jobs import operation
from .nodes.scene import Node
from .nodes.vessel import Vessel
from .nodes.volumes import file_of
from .worker import packages, tasks
from .worker.client import Steps

Folder = str | os.PathLike[str]


class Exports(Part):
    def __init__(self, engine: Engine, findings: Findings) -> None:
        super().__init__(engine)
        self.findings, self.tracing = findings, findings.tracing

    @operation("Exporting")
    def export_arteries(
        self,
        volume: Node,
        folder: Folder,
        dicom: bool = False,
        overwrite: bool = False,
        source_files: Iterable[Folder] | None = None,
    ) -> Steps[None]:
        """Write the files of `bayesvessel arteries`, the patient report among them, for the scan's list as it is."""
        packages.require((*packages.FOR_KERNELS, *packages.FOR_PICTURES, *packages.FOR_PACS * dicom))
        files = _dicom_files(volume, source_files) if dicom else ()
        with output_folder(folder, overwrite, arteries_files(dicom), [file_of(volume)]) as staging:
            arteries = yield from self.findings.arteries_of.steps(volume)
            shared = replace((yield from self.scans.share(volume)), dicom_files=files)
            yield from self.worker.call(tasks.export_arteries, shared, arteries, staging.absolute(), dicom)

    @operation("Exporting")
    def export(self, vessel: Vessel, folder: Folder, overwrite: bool = False) -> Steps[None]:
        """Write the files of `bayesvessel track`, the report among them, with the markers as they are set."""
        packages.require(packages.FOR_PICTURES)
        with output_folder(folder, overwrite, VESSEL_FILES, [file_of(vessel.volume)]) as staging:
            artery = yield from self.tracing.current(vessel)
            shared = yield from self.scans.share(vessel.volume)
            yield from self.worker.call(tasks.export, shared, artery, staging.absolute())

    @operation("Exporting DICOM")
    def export_dicom(
        self, vessel: Vessel, folder: Folder, overwrite: bool = False, source_files: Iterable[Folder] | None = None
    ) -> Steps[None]:
        """Write CPRs and sections as series of the scan's study. Its files are by default the DICOM database's."""
        packages.require(packages.FOR_DICOM)
        with output_folder(folder, overwrite, DICOM_FILES) as staging:
            artery = yield from self.tracing.current(vessel)
            shared = yield from self.scans.share(vessel.volume)
            shared = replace(shared, dicom_files=_dicom_files(vessel.volume, source_files))
            yield from self.worker.call(tasks.export_dicom, shared, artery, staging.absolute())


def _dicom_files(volume: Node, given: Iterable[Folder] | None) -> tuple[Path, ...]:
    return tuple(Path(file).absolute() for file in (_database_files(volume) if given is None else given))


def _database_files(volume: Node) -> list[str]:
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    if not uids:
        raise InputError("A DICOM export joins the scan's study, so the scan must be loaded through the DICOM module.")
    database = getattr(slicer, "dicomDatabase", None)
    files = [database.fileForInstance(uid) for uid in uids] if database is not None and database.isOpen else [""]
    if not all(files):
        raise InputError("The scan's series is not in the DICOM database. Import it there again, then export.")
    return files
