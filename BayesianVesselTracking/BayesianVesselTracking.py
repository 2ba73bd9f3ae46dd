"""Slicer's entry to the module. The rest is imported on first use, so that Slicer starts no slower for it."""

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class BayesianVesselTracking(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Bayesian Vessel Tracking"
        parent.categories = ["Segmentation"]
        parent.contributors = ["The BayesianVesselTracking contributors"]
        parent.helpText = (
            "Choose a CTA or MRA, press <b>Trace</b> and click in an artery. You get its centerline, curved planar "
            "reformats, its lumen and a NASCET grade. <b>Load demo</b> brings a scan to try. "
            "For research: this is not a medical device."
        )
        parent.acknowledgementText = "It builds on the methods of Schaap et al. (2007) and Thönnes et al. (2001)."
        # A scene given on the command line is loaded after this signal, and may have been saved in our layout.
        slicer.app.connect("startupCompleted()", _register_layout)


def _register_layout() -> None:
    from BayesianVesselTrackingLib.views.layout import register_layout

    register_layout(slicer.mrmlScene)


class BayesianVesselTrackingLogic(ScriptedLoadableModuleLogic):
    """`BayesianVesselTrackingLib.Logic` on the application's scene."""

    def __init__(self) -> None:
        super().__init__()
        from BayesianVesselTrackingLib.logic import Logic

        self.on_scene = Logic(slicer.mrmlScene)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "on_scene"), name)


class BayesianVesselTrackingWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        from BayesianVesselTrackingLib.panel.panel import Panel

        _register_layout()  # the module may have been added after Slicer started
        self.logic = BayesianVesselTrackingLogic()
        self.panel = Panel(self.layout, self.logic.on_scene)
        if self.parent.isEntered:  # Reload does not enter the new widget
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class BayesianVesselTrackingTest(ScriptedLoadableModuleTest):
    def test_demo(self) -> None:
        from BayesianVesselTrackingLib.self_test import check_reformats, run_self_test
        from BayesianVesselTrackingLib.worker import packages

        panel = slicer.util.getModuleWidget("BayesianVesselTracking").panel
        if packages.missing(packages.FOR_KERNELS):
            if slicer.app.testingEnabled() or not panel.actions.may_install():
                check_reformats(panel.logic, self.delayDisplay)
                self.delayDisplay("The CPR passed. Tracing was not tested, since Numba is not installed.")
                return
            panel.logic.install_packages()
        run_self_test(panel.logic, self.delayDisplay)
        self.delayDisplay("Test passed")
