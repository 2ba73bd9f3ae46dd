"""What all of the logic stands on: the scene, the worker, the job queue and the review."""

from __future__ import annotations

import shutil

from bayesvessel import InputError
from bayesvessel.embedding import WorkerError

from .jobs import Jobs, operation
from .nodes.scene import MrmlScene, Signal
from .nodes.volumes import Scans
from .views.review import Review
from .worker import packages, tasks
from .worker.client import Steps, Worker


class Engine:
    def __init__(self, scene: MrmlScene) -> None:
        self.scene = scene
        self.worker = Worker()
        self.jobs = Jobs(scene)
        self.scans = Scans(scene, self.worker)
        self.review = Review(scene, self.scans)
        self.changed = Signal()  # a vessel or a forest has come, gone or changed

    def warm_up(self) -> None:
        """Start the worker and let it load its kernels, so that the first click does not wait for that."""
        if not (self.worker.alive or self.jobs.current or packages.missing(packages.FOR_KERNELS)):
            self.worker.send(tasks.warm_up)

    @operation("Installing Numba")
    def install_packages(self) -> Steps[None]:
        """Download Numba, and the few other packages that the worker needs, into its private folder."""
        staging = packages.staging_folder()
        checked = staging / packages.CHECKED
        try:
            staging.mkdir(parents=True, exist_ok=True)
            for step in () if checked.exists() else (packages.download, packages.try_out):
                self.worker.stop()  # each step needs a Python that has loaded no other NumPy
                yield from self.worker.call(step, staging)
            self.worker.stop()
            yield from packages.publish(staging)
        except (OSError, WorkerError, InputError) as error:
            raise WorkerError(packages.advice(error), getattr(error, "details", "")) from error
        finally:
            self.worker.stop()
            if not checked.exists():
                shutil.rmtree(staging, ignore_errors=True)


class Part:
    """One topic of the logic. All parts share one engine."""

    def __init__(self, engine: Engine) -> None:
        self.scene, self.worker, self.jobs = engine.scene, engine.worker, engine.jobs
        self.scans, self.review, self.changed = engine.scans, engine.review, engine.changed
