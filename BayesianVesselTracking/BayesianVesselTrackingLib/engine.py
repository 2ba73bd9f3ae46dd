"""What all of the logic stands on: the scene, the worker, the job queue and the review."""

from __future__ import annotations

import shutil
import time
from typing import Any

from bayesvessel.errors import InputError

from .jobs import POLL_EVERY_S, Job, Jobs, operation
from .nodes.scene import Scene, Signal
from .nodes.volumes import Scans
from .views.review import Review
from .worker import packages, tasks
from .worker.client import Steps, Worker
from .worker.server import WorkerError


class Engine:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.worker = Worker()
        self.jobs = Jobs(scene)
        self.scans = Scans(scene, self.worker)
        self.review = Review(scene, self.scans)
        self.changed = Signal()  # a vessel or a forest has come, gone or changed

    @property
    def busy(self) -> bool:
        return self.jobs.current is not None

    def poll(self) -> None:
        """Advance the running job and catch up with the scene. It never waits; the panel calls it from a timer."""
        if self.scene.IsBatchProcessing():
            return
        self.review.poll()
        self.jobs.step()
        if not self.busy:
            self.scans.tidy()
            self.catch_up()

    def catch_up(self) -> None:
        """Start whatever the scene's changes call for. Each part of the logic adds its own."""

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

    def warm_up(self) -> None:
        """Start the worker and let it load its kernels, so that the first click does not wait for that."""
        if not (self.worker.alive or self.busy or packages.missing(packages.FOR_KERNELS)):
            self.worker.send(tasks.warm_up)

    @operation("Installing Numba")
    def install_packages(self) -> Steps[None]:
        """Download Numba, and the few other packages that the worker needs, into its private folder."""
        staging = packages.staging_folder()
        try:
            staging.mkdir(parents=True, exist_ok=True)
            for step in (packages.download, packages.try_out):
                self.worker.stop()  # each step needs a Python that has loaded no other NumPy
                yield from self.worker.call(step, staging)
            self.worker.stop()
            packages.publish(staging)
        except (OSError, WorkerError, InputError) as error:
            raise WorkerError(packages.advice(error), getattr(error, "details", "")) from error
        finally:
            self.worker.stop()
            shutil.rmtree(staging, ignore_errors=True)

    def close(self) -> None:
        """End the worker and delete its files. The results stay in the scene."""
        self.cancel()
        self.review.close()
        self.worker.close()
