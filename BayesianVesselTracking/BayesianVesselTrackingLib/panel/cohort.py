"""Checking and correcting the results of `bayesvessel batch`, case by case."""

from __future__ import annotations

from pathlib import Path

import qt
import slicer

from bayesvessel import Cohort, InputError, open_cohort
from bayesvessel.embedding import ScanNotFound

from ..cohorts import Case
from . import widgets
from .actions import Actions
from .box import Box
from .widgets import Widget


class CohortBox(Box):
    def __init__(self, layout: Widget, actions: Actions, volume: Widget) -> None:
        super().__init__(widgets.group(layout, "Cohort", collapsed=True), actions)
        self._volume = volume
        self._cohort: Cohort | None = None
        self._scans_folder: Path | None = None
        self._index = -1
        self.path = qt.QLineEdit()
        self.path.toolTip = (
            "A batch run's output folder, or a case's path from its review page. Press Enter to open it."
        )
        self.browse = actions.button("Open…", "Choose a batch run's output folder", self._browse)
        self.cases = widgets.options([], "Failed and doubtful cases come first")
        self.cases.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self.previous = actions.button("Previous", "Open the case before this one", lambda: self._go(self._index - 1))
        self.next = actions.button("Next", "Open the case after this one", lambda: self._go(self._index + 1))
        self.remark = widgets.label()
        tip = "Save the case as it stands, corrected or not, and mark it as checked"
        self.save = actions.button("Accept", tip, self._save)
        self.form.addRow("Results", widgets.row(self.path, self.browse))
        self.form.addRow("Case", self.cases)
        self.form.addRow(self.remark)
        self.form.addRow(widgets.row(self.previous, self.next, self.save))
        actions.on(self.path, "returnPressed()", lambda: self.open(self.path.text))
        actions.on(self.cases, "activated(int)", self._go)

    def open(self, typed: str) -> None:
        path = typed.strip().strip('"')  # Windows puts quotes around a path that it copies
        cohort = open_cohort(path)
        if not cohort.entries:
            raise InputError("This cohort has no cases yet.")
        self._cohort, self._scans_folder, self._index = cohort, None, -1
        self.cases.clear()
        self.cases.addItems([entry.label for entry in cohort.entries])
        entry = cohort.entry_at(path)
        self._go(0 if entry is None else cohort.entries.index(entry))

    def refresh(self) -> None:
        entries = self._cohort.entries if self._cohort else ()
        self.box.enabled = not self.logic.busy
        self.cases.enabled = bool(entries)
        self.cases.currentIndex = self._index
        self.previous.enabled, self.next.enabled = self._index > 0, self._index + 1 < len(entries)
        record = self.review.subject
        self.save.enabled = record is not None and (self._index >= 0 or record.get("case") is not None)
        widgets.say(self.remark, entries[self._index].remark if self._index >= 0 else "")

    def _browse(self) -> None:
        if chosen := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), "A batch run's output folder"):
            self.path.text = chosen
            self.open(chosen)

    def _go(self, index: int) -> None:
        cohort = self._cohort
        assert cohort is not None
        entry = cohort.entries[index]
        others = self.logic.cohorts.other_scans(cohort, entry)
        unsaved = any(map(self.logic.cohorts.unsaved_on, others))
        if unsaved and not slicer.util.confirmOkCancelDisplay(
            "This case has changes that are not saved. Discard them?"
        ):
            self.actions.changed.emit()
            return

        def opened(case: Case) -> None:
            self._index = index
            self._volume.setCurrentNode(case.volume)
            for volume in others:
                self.logic.cohorts.remove_scan(volume)
            self.actions.show_review()

        def failed(error: Exception) -> None:
            if isinstance(error, ScanNotFound):
                caption = "The scan was not found. Choose the folder that holds the manifest"
                chosen = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), caption)
                if chosen and Path(chosen) != self._scans_folder:
                    self._scans_folder = Path(chosen)
                    self._go(index)

        self.actions.run(lambda: self.logic.open_case.start(cohort, entry, self._scans_folder), opened, failed)

    def _save(self) -> None:
        """A vessel that came from a case goes back to that case, whichever one is chosen above."""
        linked = self.chosen().get("case") is not None
        case = () if linked or self._cohort is None else (self._cohort, self._cohort.entries[self._index])
        saved = "Saved. It reaches results.csv when bayesvessel batch runs again."
        self.apply(self.logic.save_correction, *case, then=lambda _: self.actions.tell(saved))
