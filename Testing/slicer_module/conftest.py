import pytest

from BayesianVesselTrackingLib import Logic, engine
from BayesianVesselTrackingLib.nodes.volumes import add_scan
from BayesianVesselTrackingLib.worker.client import Worker
from slicer_standin import strict
from slicer_standin.application import Application
from slicer_standin.cases import phantom
from slicer_standin.mrml import BareScene

HARMLESS = (
    "bad X server",  # VTK tries X before EGL
    "invalid orientation preset name: Reformat",  # Slicer says so of any scene that was saved with an oblique view
)


class KeptWorker(Worker):
    """Outlives the logic that closes it: starting a worker takes longer than most tests."""

    def close(self):
        for scan in self.folder.glob("scan-*"):
            scan.unlink()


@pytest.fixture(scope="session")
def kept_worker():
    yield (worker := KeptWorker())
    Worker.close(worker)


@pytest.fixture(autouse=True)
def quiet_and_private(capfd, monkeypatch, tmp_path_factory, kept_worker):
    """Fails a test on whatever Slicer would only have printed to its log."""
    monkeypatch.setenv("BAYESVESSEL_HOME", str(tmp_path_factory.getbasetemp() / "home"))
    monkeypatch.setattr(engine, "Worker", lambda: kept_worker)
    strict.problems.clear()
    yield
    printed = capfd.readouterr().err
    complaints = [line for line in printed.splitlines() if any(map(line.__contains__, ("ERR|", "WARN|", "Traceback")))]
    assert not [line for line in complaints if not any(map(line.__contains__, HARMLESS))], printed
    assert not strict.problems, strict.problems[0]


@pytest.fixture
def new_logic(tmp_path_factory):
    """Makes a logic on a bare scene of its own, or on the scene that is given."""
    made = []

    def make(scene=None):
        bare = None if scene else BareScene(tmp_path_factory.mktemp("cache"))
        made.append((bare, Logic(scene or bare.scene)))
        return made[-1][1]

    yield make
    for _, logic in made:
        logic.close()


@pytest.fixture
def logic(new_logic):
    return new_logic()


@pytest.fixture
def volume(logic):
    return add_scan(logic.scene, phantom().scan, "CTA")


@pytest.fixture
def vessel(logic, volume):
    return logic.track(volume, phantom().click)


@pytest.fixture
def app(tmp_path_factory, monkeypatch):
    app = Application(tmp_path_factory.mktemp("cache"), lambda *patch: monkeypatch.setattr(*patch, raising=False))
    app.open_module()
    yield app
    app.close()


@pytest.fixture
def panel(app):
    """With the phantom's carotid traced by a click in the red view."""
    panel = app.widget.panel
    panel.logic.review.scan_views.centre_on(phantom().click, width=60)
    add_scan(app.scene, phantom().scan, "CTA")
    panel.trace.trace.click()
    app.views["Red"].click(phantom().click)
    app.settle()
    return panel
