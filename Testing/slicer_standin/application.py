"""The application around the module: `qt`, `ctk`, `slicer.app`, dialogs and the scripted module base classes."""

import os
import sys
import time
import unittest
from types import ModuleType, SimpleNamespace

import slicer
import vtk
from PyQt5 import QtCore, QtGui, QtTest, QtWidgets, sip

from . import strict, widgets
from .mrml import BareScene, SliceView, View
from .strict import Wrapped, wrapped_class


def install_modules():
    """Make `import qt`, `import ctk` and `slicer.ScriptedLoadableModule` work. It can be called again."""
    if "qt" in sys.modules:
        return
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    qt, ctk, scripted = map(ModuleType, ("qt", "ctk", "slicer.ScriptedLoadableModule"))
    qt.Qt, qt._application = QtCore.Qt, QtWidgets.QApplication.instance() or QtWidgets.QApplication(["tests"])
    for library in (QtCore, QtGui, QtWidgets):
        for name, kind in vars(library).items():
            if name.startswith("Q") and name != "Qt" and isinstance(kind, type):
                setattr(qt, name, wrapped_class(kind))
    vars(ctk).update({name: wrapped_class(kind) for name, kind in vars(widgets).items() if name.startswith("ctk")})
    vars(scripted).update({name: kind for name, kind in globals().items() if name.startswith("ScriptedLoadable")})
    sys.modules.update({module.__name__: module for module in (qt, ctk, scripted)})
    slicer.qMRMLNodeComboBox = wrapped_class(widgets.qMRMLNodeComboBox)


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleLogic:
    pass


class ScriptedLoadableModuleTest(unittest.TestCase):
    __test__ = False

    def delayDisplay(self, message):
        QtWidgets.QApplication.processEvents()


class _App(QtCore.QObject):
    INVOKABLE = ("layoutManager", "testingEnabled")
    startupCompleted = QtCore.pyqtSignal()


class Application(BareScene):
    """Slicer's own layout logic makes the view nodes; this gives each one a view, as the layout manager does."""

    def __init__(self, cache_folder, patch=setattr):
        install_modules()
        super().__init__(cache_folder)
        self.application.SetSliceLogics(vtk.vtkCollection())
        self.scene.AddNode(slicer.vtkMRMLCrosshairNode())
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene)
        self.views, self.questions, self.answer, self.chosen_path = {}, [], True, ""
        self.bars, self.testing, self.window = {}, False, QtWidgets.QWidget()
        self._unsized, self._next_tick = [], QtCore.QTimer(self.window, singleShot=True, timeout=self._size_views)
        self.plot_view = Wrapped(widgets.qMRMLPlotView())
        self._layout_logic = slicer.vtkMRMLLayoutLogic()
        self._layout_logic.SetMRMLScene(self.scene)
        self.layout = self._layout_logic.GetLayoutNode()
        self._layout_tag = self.layout.AddObserver(vtk.vtkCommand.ModifiedEvent, lambda *_: self._make_views(), -1.0)
        self.layout.SetViewArrangement(self.layout.SlicerLayoutConventionalView)

        self.app = _App()
        self.app.layoutManager = lambda: self
        self.app.testingEnabled = lambda: self.testing
        dialogs = SimpleNamespace(
            getExistingDirectory=lambda parent, caption: str(self.chosen_path),
            getOpenFileName=lambda parent, caption, folder, kinds: str(self.chosen_path),
        )
        for owner, name, value in (
            (slicer, "app", Wrapped(self.app)),
            (slicer, "mrmlScene", self.scene),
            (slicer.util, "mainWindow", lambda: Wrapped(self.window)),
            (slicer.util, "confirmOkCancelDisplay", self._confirm),
            (slicer.util, "getModuleWidget", lambda name: self.widget),
            (sys.modules["qt"], "QFileDialog", dialogs),
        ):
            patch(owner, name, value)

    def open_module(self):
        """Load the module's entry file and show its panel, in the order in which Slicer does."""
        import BayesianVesselTracking as entry

        self.module = entry.BayesianVesselTracking(SimpleNamespace())
        self.app.startupCompleted.emit()
        self.frame = widgets.qSlicerScriptedLoadableModuleWidget()
        QtWidgets.QVBoxLayout(self.frame).setContentsMargins(0, 0, 0, 0)
        QtWidgets.QVBoxLayout(self.window).addWidget(self.frame)
        self.widget = entry.BayesianVesselTrackingWidget(Wrapped(self.frame))
        self.widget.setup()
        self.window.show()
        self.window.activateWindow()
        self.frame.isEntered = True
        self.widget.enter()
        QtWidgets.QApplication.processEvents()
        return self.widget.panel

    def reload_module(self):
        """The developer's Reload, which does not enter the new widget."""
        self.widget.cleanup()
        for child in self.frame.findChildren(QtWidgets.QWidget, options=QtCore.Qt.FindDirectChildrenOnly):
            child.hide()
        self.old_widget, self.widget = self.widget, type(self.widget)(Wrapped(self.frame))
        self.widget.setup()
        return self.widget.panel

    def show_loaded(self, volume):
        """What Slicer's reader does once it has added a scan."""
        self.application.GetSelectionNode().SetActiveVolumeID(volume.GetID())
        self.application.PropagateVolumeSelection()
        return volume

    def press(self, key, modifiers=QtCore.Qt.NoModifier):
        QtTest.QTest.keyClick(self.window, key, modifiers)

    def run_until(self, condition, seconds=300):
        """Run the event loop, so that only the panel's own timer drives the module."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the module never got there"
            QtWidgets.QApplication.processEvents()
            time.sleep(0.002)

    def settle(self):
        """Until the module has been idle for longer than its timer's slowest tick."""
        logic, idle_since = self.widget.logic, [time.monotonic()]

        def idle():
            if logic.busy:
                idle_since[0] = time.monotonic()
            return time.monotonic() - idle_since[0] > 0.2

        self.run_until(idle)
        QtWidgets.QApplication.processEvents()
        if logic.busy:
            self.settle()
        self._paint_plots()

    def close(self):
        self.widget.cleanup()
        for selector in self.frame.findChildren(widgets.qMRMLNodeComboBox):
            selector.let_go()
        sip.delete(self.window)
        self.layout.RemoveObserver(self._layout_tag)
        for view in self.views.values():
            view.close()

    def sliceWidget(self, name):
        view = SimpleNamespace(
            interactor=lambda: self.views[name].interactor,
            interactorObserver=lambda: self.views[name].style,
            cornerAnnotation=lambda: self.views[name].corner,
        )
        widget = SimpleNamespace(sliceView=lambda: view, sliceController=lambda: Wrapped(self.bars[name]))
        return widget if name in self.views else None

    @property
    def plotViewCount(self):
        return self.scene.GetNumberOfNodesByClass("vtkMRMLPlotViewNode")

    def plotWidget(self, index):
        node = self.scene.GetNthNodeByClass(index, "vtkMRMLPlotViewNode")
        return SimpleNamespace(mrmlPlotViewNode=lambda: node, plotView=lambda: self.plot_view)

    def _confirm(self, text):
        self.questions.append(text)
        return self.answer and not self.testing

    def _paint_plots(self):
        for index in range(self.plotViewCount):
            chart = self.plotWidget(index).mrmlPlotViewNode().GetPlotChartNode()
            for series in map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes())) if chart else ():
                if series.GetTableNode().GetNumberOfRows() < 2:
                    strict.problems.append(f"vtkContext2D: the series {series.GetName()} has under two points")

    def _size_views(self):
        while self._unsized:
            name = self._unsized.pop()
            self.views[name].resize(300, 600 if "CPR" in name else 300)

    def _make_views(self):
        for node in self._layout_logic.GetViewNodes():
            if (name := node.GetLayoutName()) in self.views:
                continue
            if node.IsA("vtkMRMLSliceNode"):
                self.views[name] = SliceView(self.application, node)
                self.bars[name] = widgets.qMRMLSliceControllerWidget(node)
                self._unsized.append(name)
                self._next_tick.start(0)
            elif node.IsA("vtkMRMLViewNode"):
                self.views[name] = View(self.application, node, "ThreeD")
