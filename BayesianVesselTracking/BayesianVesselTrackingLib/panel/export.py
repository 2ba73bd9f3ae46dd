"""Writing the list of arteries, or the vessel under review, to files."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any

import qt
import slicer

from bayesvessel import InputError

from ..jobs import BoundOperation
from . import widgets
from .actions import Actions
from .box import Box
from .widgets import Widget


def ask_for_new_folder(name: str) -> Path | None:
    """A new folder named after a result, inside one that the user chooses, so that nothing is ever overwritten."""
    if not (chosen := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), "Export into")):
        return None
    stem = re.sub(r"[^\w-]+", "-", name)[:60].strip("-") or "export"
    candidates = (Path(chosen) / (f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    return next(folder for folder in candidates if not folder.exists())


class ExportBox(Box):
    def __init__(self, layout: Widget, actions: Actions, volume: Widget) -> None:
        super().__init__(widgets.page(layout, "Export"), actions)
        self._volume = volume
        self.report = actions.button(
            "Patient report…",
            "The HTML report of all listed arteries, with tables and a label map. They do not name the patient.",
            lambda: self._export_all(False),
        )
        self.objects = actions.button(
            "With DICOM…",
            "The same, and a structured report, a segmentation and key images for the study. Those name the patient.",
            lambda: self._export_all(True),
        )
        self.files = actions.button(
            "Report and files…",
            "The HTML report, pictures, curve, tables, label maps and surface. They do not name the patient.",
            lambda: self._export(self.logic.export, ""),
        )
        self.dicom = actions.button(
            "DICOM…",
            "CPRs and cross-sections as new series of the scan's study. They name the patient.",
            lambda: self._export(self.logic.export_dicom, " DICOM"),
        )
        self.form.addRow("All arteries", widgets.row(self.report, self.objects))
        self.form.addRow("This vessel", widgets.row(self.files, self.dicom))

    def refresh(self) -> None:
        self.box.enabled = self._volume.currentNode() is not None and not self.logic.busy
        self.files.enabled = self.dicom.enabled = self.vessel is not None

    def _export_all(self, dicom: bool) -> None:
        volume = self._volume.currentNode()
        if not self.logic.listed(volume):
            raise InputError("Find or trace the scan's arteries first.")
        if folder := ask_for_new_folder("arteries"):  # a volume's name may hold the patient's
            self.actions.run(
                lambda: self.logic.export_arteries.start(volume, folder, dicom),
                lambda _: self.actions.tell(f"Exported to {folder}"),
            )

    def _export(self, operation: BoundOperation[..., Any], suffix: str) -> None:
        if folder := ask_for_new_folder(self.chosen_vessel().name + suffix):
            self.apply(operation, folder, then=lambda _: self.actions.tell(f"Exported to {folder}"))
