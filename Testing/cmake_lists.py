"""Rewrites the file lists in the module's CMakeLists.txt: `python Testing/cmake_lists.py`."""

import re
from pathlib import Path

MODULE = Path(__file__).resolve().parents[1] / "BayesianVesselTracking"
CMAKE = MODULE / "CMakeLists.txt"
_LIST = re.compile(r"set\((MODULE_PYTHON_\w+)\n(.*?) *\)", re.DOTALL)


def needed():
    files = (path.relative_to(MODULE) for path in MODULE.rglob("*") if path.is_file() and path != CMAKE)
    names = sorted(
        path.as_posix() for path in files if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    )
    return {
        "MODULE_PYTHON_SCRIPTS": [name for name in names if name.endswith(".py")],
        "MODULE_PYTHON_RESOURCES": [name for name in names if not name.endswith(".py")],
    }


def listed():
    return {name: files.split() for name, files in _LIST.findall(CMAKE.read_text())}


if __name__ == "__main__":
    lists = {name: "".join(f"  {file}\n" for file in files) for name, files in needed().items()}
    CMAKE.write_text(_LIST.sub(lambda found: f"set({found[1]}\n{lists[found[1]]}  )", CMAKE.read_text()))
