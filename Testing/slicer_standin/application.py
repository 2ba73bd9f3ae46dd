"""The application around the module: `qt`, `ctk`, `slicer.app`, dialogs and the scripted module base classes."""

import os
import sys
import time
import unittest
from types import ModuleType, SimpleNamespace

import slicer
import vtk
from PyQt5 import QtCore, QtGui, QtWidgets, sip

from . import widgets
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
    INVOKABLE = ("layoutManager",)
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
        self.plot_view = Wrapped(widgets.qMRMLPlotView())
        self._layout_logic = slicer.vtkMRMLLayoutLogic()
        self._layout_logic.SetMRMLScene(self.scene)
        self.layout = self._layout_logic.GetLayoutNode()
        self._layout_tag = self.layout.AddObserver(vtk.vtkCommand.ModifiedEvent, lambda *_: self._make_views(), -1.0)
        self.layout.SetViewArrangement(self.layout.SlicerLayoutConventionalView)

        self.app = _App()
        self.app.layoutManager = lambda: self
        dialogs = SimpleNamespace(
            getExistingDirectory=lambda parent, caption: str(self.chosen_path),
            getOpenFileName=lambda parent, caption, folder, kinds: str(self.chosen_path),
        )
        for owner, name, value in (
            (slicer, "app", Wrapped(self.app)),
            (slicer, "mrmlScene", self.scene),
            (slicer.util, "mainWindow", lambda: None),
            (slicer.util, "confirmOkCancelDisplay", lambda text: self.questions.append(text) or self.answer),
            (slicer.util, "getModuleWidget", lambda name: self.widget),
            (sys.modules["qt"], "QFileDialog", dialogs),
        ):
            patch(owner, name, value)

    def open_module(self):
        """Load the module's entry file and show its panel, in the order in which Slicer does."""
        import BayesianVesselTracking as entry

        self.module = entry.BayesianVesselTracking(SimpleNamespace())
        self.app.startupCompleted.emit()
        self.frame = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self.frame)
        self.widget = entry.BayesianVesselTrackingWidget(Wrapped(self.frame))
        self.widget.setup()
        self.frame.show()
        self.widget.enter()
        return self.widget.panel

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

    def close(self):
        self.widget.cleanup()
        for selector in self.frame.findChildren(widgets.qMRMLNodeComboBox):
            selector.let_go()
        sip.delete(self.frame)
        self.layout.RemoveObserver(self._layout_tag)
        for view in self.views.values():
            view.close()

    def sliceWidget(self, name):
        view = SimpleNamespace(
            interactor=lambda: self.views[name].interactor, interactorObserver=lambda: self.views[name].style
        )
        return SimpleNamespace(sliceView=lambda: view) if name in self.views else None

    @property
    def plotViewCount(self):
        return self.scene.GetNumberOfNodesByClass("vtkMRMLPlotViewNode")

    def plotWidget(self, index):
        node = self.scene.GetNthNodeByClass(index, "vtkMRMLPlotViewNode")
        return SimpleNamespace(mrmlPlotViewNode=lambda: node, plotView=lambda: self.plot_view)

    def _make_views(self):
        for node in self._layout_logic.GetViewNodes():
            if (name := node.GetLayoutName()) in self.views:
                continue
            if node.IsA("vtkMRMLSliceNode"):
                self.views[name] = SliceView(self.application, node)
            elif node.IsA("vtkMRMLViewNode"):
                self.views[name] = View(self.application, node, "ThreeD")
