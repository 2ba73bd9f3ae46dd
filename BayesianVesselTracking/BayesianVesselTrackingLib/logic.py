"""The module without its panel."""

from __future__ import annotations

import time
from typing import Any

from bayesvessel.embedding import Array, display_window

from .cohorts import Cohorts
from .engine import Engine
from .exports import Exports
from .findings import Findings
from .forests import Forests
from .jobs import POLL_EVERY_S, Job, operation
from .nodes.forest import SceneForest
from .nodes.scene import MrmlScene, Node
from .nodes.vessel import Vessel
from .nodes.volumes import add_scan, set_window
from .tracing import Tracing
from .worker import packages, tasks
from .worker.client import Steps


class Logic:
    """Works on any MRML scene, with no Qt. Points are world RAS millimetres.

    An operation such as `track` waits for its result. `logic.track.start(...)` returns a job instead,
    which `poll` advances and `cancel` stops.
    """

    def __init__(self, scene: MrmlScene) -> None:
        engine = Engine(scene)
        self._tracing = tracing = Tracing(engine)
        self._findings = findings = Findings(engine, tracing)
        self._forests = forests = Forests(engine)
        self.cohorts = cohorts = Cohorts(engine, findings, forests)
        exports = Exports(engine, findings)

        self.scene, self.worker, self.jobs = scene, engine.worker, engine.jobs
        self.scans, self.review, self.changed = engine.scans, engine.review, engine.changed
        self.warm_up, self.install_packages = engine.warm_up, engine.install_packages

        self.track, self.measure_curve, self.measure = tracing.track, tracing.measure_curve, tracing.measure
        self.add_via, self.extend, self.end_at = tracing.add_via, tracing.extend, tracing.end_at
        self.trim, self.switch_branch = tracing.trim, tracing.switch_branch
        self.move_caliper, self.redraw_contour = tracing.move_caliper, tracing.redraw_contour
        self.find_arteries, self.listed, self.arteries_of = (
            findings.find_arteries,
            findings.listed,
            findings.arteries_of,
        )
        self.rename, self.reject = findings.rename, findings.reject
        self.open, self.step, self.lesion_marks = findings.open, findings.step, findings.marks
        self.edits_lost = tracing.edits_lost
        self.undo, self.redo = tracing.undo, tracing.redo
        self.probability_map, self.vessel_of = tracing.probability_map, tracing.vessel_of
        self.infer_forest, self.forest_path = forests.infer_forest, forests.forest_path
        self.export, self.export_dicom, self.export_forest = exports.export, exports.export_dicom, forests.export_forest
        self.export_arteries = exports.export_arteries
        self.open_case, self.save_correction = cohorts.open_case, cohorts.save_correction

    @property
    def vessels(self) -> list[Vessel]:
        """Every vessel in the scene, whichever logic traced it, and also after the scene was reloaded."""
        return self._tracing.vessels

    @property
    def unreadable(self) -> list[str]:
        """Why some vessels of the scene are not among `vessels`. Their nodes are left as they are."""
        return self._tracing.unreadable

    @property
    def forests(self) -> list[SceneForest]:
        return self._forests.forests

    @property
    def busy(self) -> bool:
        return self.jobs.current is not None

    @operation("Loading the demo")
    def load_demo(self, whole_neck: bool = False) -> Steps[tuple[Node, Array]]:
        """A simulated neck CTA with a narrowed carotid, and a point in that artery."""
        if whole_neck:
            packages.require(packages.FOR_KERNELS)
        scan, click = yield from self.worker.call(tasks.demo, whole_neck)
        volume = add_scan(self.scene, scan, "Demo neck CTA")
        set_window(volume, *display_window(scan, click[None]))
        self.review.close()
        self.review.scan_views.show(volume)
        self.review.scan_views.centre_on(click, width=100)
        return volume, click

    def poll(self) -> None:
        """Advance the running job and catch up with the scene. It never waits; the panel calls it from a timer."""
        if self.scene.IsBatchProcessing():
            return
        self.review.poll()
        self.jobs.step()
        if not self.busy:
            self.scans.tidy()
            self._forests.catch_up()
            self._findings.catch_up()
            self._tracing.catch_up()

    def wait(self) -> None:
        """Finish all jobs, and measure every vessel that was edited. Raises the first error among them."""
        seen: list[Job[Any]] = []
        while True:
            if self.jobs.current is not None and self.jobs.current not in seen:
                seen.append(self.jobs.current)
            self.poll()
            if not self.busy:
                break
            time.sleep(POLL_EVERY_S)
        for job in seen:
            job.result()

    def cancel(self) -> None:
        self.jobs.cancel()

    def close(self) -> None:
        """End the worker and delete its files. The results stay in the scene."""
        self._tracing.close()
        self.cancel()
        self.review.close()
        self.lesion_marks.show([])
        self.worker.close()
