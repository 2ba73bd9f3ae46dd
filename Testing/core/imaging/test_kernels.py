import os
import subprocess
import sys

import bayesvessel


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
