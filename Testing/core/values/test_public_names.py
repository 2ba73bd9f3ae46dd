import subprocess
import sys

import pytest

import bayesvessel as bv


@pytest.mark.parametrize("name", bv.__all__)
def test_each_public_name_loads(name):
    assert getattr(bv, name) is not None


def test_what_slicer_imports_in_its_own_process_needs_no_numba():
    names = "Scan, Track, TrackSettings, tube_probability, straightened, grade_stenosis, load_result, Forest"
    code = f"import sys; from bayesvessel import {names}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
