"""The list of the scan's arteries, the chosen one's grade, and the steps of going through them."""

from __future__ import annotations

from functools import partial

import qt
import slicer

from bayesvessel import Track

from ..nodes.listed import Listed
from . import widgets
from .actions import Actions
from .box import Box
from .widgets import Widget

LIST_HEIGHT_PX, NOTES_HEIGHT_PX = 92, 44


def end_names(track: Track) -> tuple[str, str]:
    """Of its first and its last point, as the CPR shows them."""
    return ("lower", "upper") if track.points[-1, 2] >= track.points[0, 2] else ("upper", "lower")


class ArteriesBox(Box):
    def __init__(self, layout: Widget, actions: Actions, volume: Widget) -> None:
        super().__init__(widgets.plain(layout), actions)
        self._volume = volume
        self.records: list[Listed] = []
        self._listed_volume: object = None
        self._stale = True
        self.list = qt.QListWidget()
        self.list.toolTip = "The worst first. Choosing one opens it at its worst finding."
        self.list.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
        self.list.setFixedHeight(LIST_HEIGHT_PX)
        self.grade = widgets.label(bold=True)
        self.notes = qt.QPlainTextEdit()
        self.notes.readOnly = True
        self.notes.setFixedHeight(NOTES_HEIGHT_PX)
        what = "lesion, unassessable or doubtful stretch"
        self.previous = actions.button("Back", f"The previous {what} (Shift+N)", partial(self._step, False))
        self.next = actions.button("Next", f"The next {what} (N)", partial(self._step, True))
        self.reject = actions.button("Reject", "Leave this artery out of the views and the report", self._reject)
        self.undo = actions.button(
            "Undo", "Take back its last correction (Ctrl+Z)", partial(self.apply, self.logic.undo)
        )
        self.redo = actions.button("Redo", "Make the correction again (Ctrl+Y)", partial(self.apply, self.logic.redo))
        buttons = {"Shift+N": self.previous, "N": self.next, "": self.reject, "Ctrl+Z": self.undo, "Ctrl+Y": self.redo}
        for button in buttons.values():
            button.minimumWidth = 50
        for row in (self.list, self.grade, self.notes, widgets.row(*buttons.values())):
            self.form.addRow(row)
        self.shortcuts = [self._shortcut(keys, button) for keys, button in buttons.items() if keys]
        actions.on(self.list, "currentRowChanged(int)", self._choose)
        self.logic.changed.connect(self._on_changed)

    def use_keys(self, used: bool) -> None:
        """Only while the module is open: the Segment Editor has some of the same."""
        for shortcut in self.shortcuts:
            shortcut.enabled = used

    def close(self) -> None:
        for shortcut in self.shortcuts:
            shortcut.deleteLater()  # they belong to the main window
        self.shortcuts = []

    def refresh(self) -> None:
        record, idle = self.review.subject, not self.logic.busy
        if self._stale or self._listed_volume is not self._volume.currentNode():
            self._fill()
        self.list.currentRow = self.records.index(record) if record in self.records else -1
        artery = record.artery if record else None
        unmeasured = "Edited, and not yet measured again." if record else ""
        widgets.say(self.grade, artery.stenosis.headline if artery else self.review.problem or unmeasured)
        notes = [caution.text for caution in artery.cautions] if artery else self.logic.unreadable
        text = "\n".join([*notes, *([_ends(artery.track)] if artery and artery.track else [])])
        if self.notes.plainText != text:
            self.notes.plainText = text
        self.notes.visible = bool(text)
        self.previous.enabled = self.next.enabled = bool(self.records)
        self.reject.enabled = record is not None and idle
        self.reject.text = "Restore" if record and record.rejected else "Reject"
        self.undo.enabled = record is not None and idle and (bool(record.earlier) or artery is None)
        self.redo.enabled = record is not None and idle and bool(record.later) and artery is not None

    def _on_changed(self) -> None:
        self._stale = True

    def _fill(self) -> None:
        self._stale, self._listed_volume = False, self._volume.currentNode()
        self.records = self.logic.listed(self._listed_volume)
        texts = [f"{record.name}: {_finding(record)}" for record in self.records]
        if len(texts) != self.list.count:
            self.list.clear()
            self.list.addItems(texts)
        for row, text in enumerate(texts):  # which keeps the list where it was scrolled to
            self.list.item(row).setText(text)

    def _shortcut(self, keys: str, button: Widget) -> Widget:
        shortcut = qt.QShortcut(slicer.util.mainWindow() or self.box)
        shortcut.setKey(qt.QKeySequence(keys))
        shortcut.enabled = False
        shortcut.connect("activated()", lambda: button.click())
        return shortcut

    def _choose(self, row: int) -> None:
        if row >= 0 and self.records[row].exists:
            self.logic.open(self.records[row])
            self.actions.tell("")
            self.actions.show_review()

    def _step(self, forward: bool) -> None:
        self.actions.tell(self.logic.step(forward))
        self.actions.show_review()

    def _reject(self) -> None:
        self.logic.reject(self.chosen(), not self.chosen().rejected)


def _finding(record: Listed) -> str:
    if record.rejected or (grade := record.stenosis) is None:
        return "rejected" if record.rejected else "not measured since it changed"
    worst = f"{grade.severity:.0f}%" + " or worse" * grade.may_be_tighter
    text = (
        grade.category
        if grade.percent is None
        else worst
        if grade.lesions
        else grade.category.replace("none", "no stenosis")
    )
    return text + ", partly unseen" * bool(grade.not_assessable) + " (edited)" * grade.is_edited


def _ends(track: Track) -> str:
    ends = (
        f"{name.capitalize()} end: {why.value}." for name, why in zip(end_names(track), track.stop_reasons, strict=True)
    )
    return f"{track.length:.0f} mm long. {' '.join(ends)}"
