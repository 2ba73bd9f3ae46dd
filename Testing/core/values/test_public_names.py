import subprocess
import sys

import pytest

import bayesvessel as bv
from bayesvessel import embedding


@pytest.mark.parametrize("module", [bv, embedding])
def test_each_public_name_loads_and_no_other(module):
    assert all(getattr(module, name) is not None for name in module.__all__)
    assert not hasattr(module, "no_such_name")


@pytest.mark.parametrize(
    ("names", "library"),
    [
        ("__version__", "numpy"),
        ("Artery, TrackSettings, edits, tube_probability, straightened, grade_stenosis, load_result, Forest", "numba"),
    ],
)
def test_a_name_loads_only_the_libraries_that_it_needs(names, library):
    code = f"import sys; from bayesvessel import {names}; sys.exit({library!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
