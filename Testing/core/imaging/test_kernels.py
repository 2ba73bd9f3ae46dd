import os
import subprocess
import sys

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesvessel
from bayesvessel.imaging.products import COLUMNS, TILE_ROWS, add_product


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    """Files stand where the folders would be made, since permission bits would not stop root."""
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "one.py").write_text(
        "from bayesvessel.imaging.kernels import kernel\n@kernel\ndef twice(x): return 2 * x"
    )
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment = kept | {"HOME": str(tmp_path / "home"), "PYTHONPATH": f"{bayesvessel.__path__[0]}/.."}
    command = [sys.executable, "-c", "import one; print(one.twice(21))"]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "42\n"


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(1, 90), st.integers(1, 2), st.integers(0, 19))
def test_a_small_product_is_numpys(tiles, depth, widths, turn):
    random = np.random.default_rng(depth)
    shapes = (TILE_ROWS * tiles, COLUMNS * widths), (TILE_ROWS * tiles, depth), (depth + 1, COLUMNS * widths)
    out, left, right = (random.standard_normal(shape, np.float32) for shape in shapes)
    expected = out + np.roll(left, -turn, axis=0) @ right[:-1]
    add_product(out, left, right, turn)
    np.testing.assert_allclose(out, expected, atol=1e-4)
