"""Building blocks of the panel. In PythonQt a Qt property is an attribute, and nothing takes keyword arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from typing import Any

import ctk
import qt
import slicer

from bayesvessel.embedding import Settings

from ..nodes.scene import MrmlScene

Widget = Any


def group(parent_layout: Widget, title: str, collapsed: bool = False) -> tuple[Widget, Widget]:
    """A collapsible group and its form layout."""
    box = ctk.ctkCollapsibleButton()
    box.text = title
    parent_layout.addWidget(box)
    form = _form(box, 4)
    box.collapsed = collapsed
    return box, form


def plain(parent_layout: Widget) -> tuple[Widget, Widget]:
    """As `group`, without a title."""
    parent_layout.addWidget(box := qt.QWidget())
    return box, _form(box, 0)


def page(tabs: Widget, title: str) -> tuple[Widget, Widget]:
    tabs.addTab(box := qt.QWidget(), title)
    return box, _form(box, 4)


def _form(box: Widget, margin: int) -> Widget:
    """Tight, since a laptop leaves the panel about 500 pixels of height."""
    form = qt.QFormLayout(box)
    form.setContentsMargins(margin, margin, margin, margin)
    form.setVerticalSpacing(3)
    form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    return form


def row(*widgets: Widget) -> Widget:
    layout = qt.QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def label(text: str = "", bold: bool = False) -> Widget:
    """Its text is never read as markup, since it may hold a name that the user typed."""
    result = qt.QLabel()
    result.textFormat = qt.Qt.PlainText
    result.wordWrap = True
    result.textInteractionFlags = qt.Qt.TextSelectableByMouse
    result.text = text
    if bold:
        result.styleSheet = "font-weight: bold"
    return result


def say(target: Widget, text: str) -> None:
    target.text = text
    target.visible = bool(text)


def node_selector(scene: MrmlScene, class_name: str, tip: str, none: str = "") -> Widget:
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [class_name]
    selector.hideChildNodeTypes = ["vtkMRMLLabelMapVolumeNode"]
    selector.addEnabled = selector.removeEnabled = False
    selector.noneEnabled = bool(none)
    if none:
        selector.noneDisplay = none
    selector.toolTip = tip
    selector.setMRMLScene(scene)
    return selector


def slider(low: float, high: float, unit: str, tip: str, step: float = 1.0) -> Widget:
    result = ctk.ctkSliderWidget()
    result.decimals = int(step < 1)
    result.minimum, result.maximum, result.singleStep = low, high, step
    result.suffix = unit if unit == "°" else f" {unit}"
    result.toolTip = tip
    return result


def options(texts: list[str], tip: str) -> Widget:
    box = qt.QComboBox()
    box.addItems(texts)
    box.toolTip = tip
    return box


class SettingsForm:
    """A preset, and one editor for each field of one of the core's settings classes."""

    def __init__(self, form: Widget, presets: Mapping[str, Settings]) -> None:
        self._presets = list(presets.values())
        self._kind = type(self._presets[0])
        self.preset = options(list(presets), "Sets everything below")
        form.addRow("Preset", self.preset)
        form.setRowWrapPolicy(qt.QFormLayout.WrapLongRows)  # even a folded group widens the panel
        self.editors = {setting.name: _editor(setting) for setting in fields(self._kind)}
        for name, editor in self.editors.items():
            form.addRow(name.removesuffix("_mm").replace("_", " ").capitalize(), editor)
        self.preset.connect("activated(int)", self._show_preset)  # choosing it again resets the fields
        self._show_preset(0)

    def read(self) -> Any:
        values = {}
        for setting in fields(self._kind):
            editor, choices = self.editors[setting.name], setting.metadata.get("options")
            values[setting.name] = choices[editor.currentIndex] if choices else editor.value
        return self._kind.from_dict(values)

    def _show_preset(self, index: int) -> None:
        for setting in fields(self._kind):
            editor, value = self.editors[setting.name], getattr(self._presets[index], setting.name)
            if choices := setting.metadata.get("options"):
                editor.currentIndex = choices.index(value)
            else:
                editor.value = value


def _editor(setting: Field[Any]) -> Widget:
    rules = setting.metadata
    if "options" in rules:
        return options([str(option) for option in rules["options"]], rules["meaning"])
    whole = isinstance(setting.default, int)
    number: Callable[[float], float] = int if whole else float
    box = qt.QSpinBox() if whole else qt.QDoubleSpinBox()
    if not whole:
        box.decimals = 3
    box.minimum, box.maximum = (number(min(limit, 2**31 - 1)) for limit in rules["range"])
    box.suffix = f" {rules['unit']}".rstrip()
    box.toolTip = rules["meaning"]
    return box
