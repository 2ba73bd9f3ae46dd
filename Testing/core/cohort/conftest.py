import os

import pytest

from bayesvessel import outputs
from studies import FAULTS


@pytest.fixture
def no_pictures(monkeypatch):
    """They take most of a row's time. For runs with `workers=0, brief=True`."""
    monkeypatch.setattr(outputs, "_write_review_pictures", lambda *arguments: None)


@pytest.fixture
def faults(tmp_path, monkeypatch):
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults" / "sitecustomize.py").write_text(FAULTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "faults"), prepend=os.pathsep)
    monkeypatch.setenv("STRUCK", str(tmp_path / "struck"))
