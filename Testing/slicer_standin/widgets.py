"""Imitations of CTK's and Slicer's widgets. Each member here is in the real widget's header, with that signature."""

import slicer
from PyQt5 import QtCore, QtGui, QtWidgets
from PyQt5.QtCore import pyqtProperty, pyqtSignal


def stored(kind, name, default, changed=None):
    def write(self, value):
        setattr(self, f"_{name}", value)
        if changed:
            changed(self)

    return pyqtProperty(kind, lambda self: getattr(self, f"_{name}", default), write)


def of_spin_boxes(kind, name):
    def write(self, value):
        for box in self._boxes:
            getattr(box, f"set{name[0].upper()}{name[1:]}")(value)
        self._follow()

    return pyqtProperty(kind, lambda self: getattr(self._boxes[0], name)(), write)


class ctkCollapsibleButton(QtWidgets.QWidget):
    HEAD = 22
    contentsCollapsed = pyqtSignal(bool)
    text = stored(str, "text", "")
    collapsed = stored(bool, "collapsed", False, lambda self: self._fold())

    def __init__(self):
        super().__init__()
        self.setContentsMargins(0, self.HEAD, 0, 0)

    def _fold(self):
        """Folded or not, it is as wide as what it holds."""
        self.setMaximumHeight(self.HEAD if self.collapsed else 10_000)
        self.contentsCollapsed.emit(self.collapsed)

    def paintEvent(self, event):
        painter, head = QtGui.QPainter(self), QtCore.QRect(0, 0, self.width() - 1, self.HEAD - 1)
        painter.fillRect(head, self.palette().midlight())
        painter.drawText(head, QtCore.Qt.AlignVCenter, f" {'▸' if self.collapsed else '▾'} {self.text}")


class _Sliders(QtWidgets.QWidget):
    decimals, suffix = of_spin_boxes(int, "decimals"), of_spin_boxes(str, "suffix")
    minimum, maximum = of_spin_boxes(float, "minimum"), of_spin_boxes(float, "maximum")
    singleStep = of_spin_boxes(float, "singleStep")

    def __init__(self, count):
        super().__init__()
        self._slider = QtWidgets.QSlider(QtCore.Qt.Horizontal)
        self._boxes = [QtWidgets.QDoubleSpinBox() for _ in range(count)]
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (*self._boxes[:-1], self._slider, self._boxes[-1]):
            layout.addWidget(widget)
        for box in self._boxes:
            box.setFixedWidth(88)
            box.valueChanged.connect(self._follow)

    def _follow(self):
        self._slider.setValue(round(99 * (self._boxes[-1].value() - self.minimum) / (self.maximum - self.minimum or 1)))


class ctkSliderWidget(_Sliders):
    valueChanged = pyqtSignal(float)
    value = of_spin_boxes(float, "value")

    def __init__(self):
        super().__init__(1)
        self._boxes[0].valueChanged.connect(self.valueChanged)


class ctkRangeWidget(_Sliders):
    INVOKABLE = ("setValues",)
    valuesChanged = pyqtSignal(float, float)

    def __init__(self):
        super().__init__(2)

    def setValues(self, low, high):
        for box, value in zip(self._boxes, (low, high), strict=True):
            box.setValue(value)
        self.valuesChanged.emit(*(box.value() for box in self._boxes))


class ctkColorPickerButton(QtWidgets.QPushButton):
    colorChanged = pyqtSignal(QtGui.QColor)
    displayColorName = stored(bool, "displayColorName", True)
    color = stored(QtGui.QColor, "color", QtGui.QColor(), lambda self: self._paint())

    def _paint(self):
        swatch = QtGui.QPixmap(16, 16)
        swatch.fill(self.color)
        self.setIcon(QtGui.QIcon(swatch))
        self.colorChanged.emit(self.color)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    INVOKABLE = ("currentNode", "setCurrentNode", "setMRMLScene")
    VTK_SIGNALS = ("currentNodeChanged(vtkMRMLNode*)", "nodeActivated(vtkMRMLNode*)")
    currentNodeChanged, nodeActivated = pyqtSignal(object), pyqtSignal(object)
    nodeTypes = stored("QStringList", "nodeTypes", [])
    hideChildNodeTypes = stored("QStringList", "hideChildNodeTypes", [])
    noneEnabled, noneDisplay = stored(bool, "noneEnabled", False), stored(str, "noneDisplay", "None")
    addEnabled, removeEnabled = stored(bool, "addEnabled", True), stored(bool, "removeEnabled", True)

    def __init__(self):
        super().__init__()
        self._box, self._nodes, self._current = QtWidgets.QComboBox(), [], None
        self._listing = False
        self._box.setSizeAdjustPolicy(self._box.AdjustToMinimumContentsLengthWithIcon)
        QtWidgets.QHBoxLayout(self).addWidget(self._box)
        self.layout().setContentsMargins(0, 0, 0, 0)

    def setMRMLScene(self, scene):
        self._scene = scene
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent)
        self._tags = [scene.AddObserver(event, lambda *_: self._list()) for event in events]
        self._list()

    def let_go(self):
        for tag in self._tags:
            self._scene.RemoveObserver(tag)

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        assert node is None or isinstance(node, slicer.vtkMRMLNode)
        earlier, self._current = self._current, node if node in self._nodes else None
        self._box.clear()
        self._box.addItem(self._current.GetName() if self._current else self.noneDisplay)
        if earlier is not self._current:
            self.currentNodeChanged.emit(self._current)
            if self._current is not None and self._current is node and not self._listing:
                self.nodeActivated.emit(node)  # the real one sends itself the Enter key

    def choose(self, node):
        """As the user does."""
        assert node in self._nodes or (node is None and self.noneEnabled)
        unchanged = node is self._current
        self.setCurrentNode(node)
        if unchanged or node is None:
            self.nodeActivated.emit(node)

    def _list(self):
        self._nodes = [
            node
            for node in self._scene.GetNodes()
            if any(map(node.IsA, self.nodeTypes))
            and not (any(map(node.IsA, self.hideChildNodeTypes)) or node.GetHideFromEditors())
        ]
        fallback = None if self.noneEnabled or not self._nodes else self._nodes[0]
        self._listing = True
        self.setCurrentNode(self._current if self._current in self._nodes else fallback)
        self._listing = False


class qMRMLPlotView(QtCore.QObject):
    VTK_SIGNALS = ("dataSelected(vtkStringArray*,vtkCollection*)",)
    dataSelected = pyqtSignal(object, object)


class qMRMLSliderWidget(QtWidgets.QWidget):
    spinBoxVisible = stored(bool, "spinBoxVisible", True)


class qMRMLSliceControllerWidget(QtWidgets.QWidget):
    """A slice view's bar. Without its slider it still shows the offset, in a spin box."""

    BUTTONS_PX, SLIDER_PX, SPIN_BOX_PX = 80, 50, 105
    INVOKABLE = ("sliceOffsetSlider",)
    showSliceOffsetSlider = stored(bool, "showSliceOffsetSlider", True)

    def __init__(self, node):
        super().__init__()
        self._node, self._offset = node, qMRMLSliderWidget()

    def sliceOffsetSlider(self):
        return self._offset

    def needed_width(self):
        title = self.fontMetrics().horizontalAdvance(self._node.GetLayoutLabel())
        offset = self.SLIDER_PX * self.showSliceOffsetSlider + self.SPIN_BOX_PX * self._offset.spinBoxVisible
        return self.BUTTONS_PX + title + offset


class qSlicerScriptedLoadableModuleWidget(QtWidgets.QWidget):
    isEntered = stored(bool, "isEntered", False)
