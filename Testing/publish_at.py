"""Writes the extension's public address into all files that hold it.

python Testing/publish_at.py https://github.com/OWNER/SlicerBayesianVesselTracking
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FILES = ("CMakeLists.txt", "extension.s4ext", "BayesianVesselTracking.json")


def publish_at(address, root=ROOT):
    if not (found := re.fullmatch(r"https://github\.com/([\w-]+/Slicer[\w.-]+?)(?:\.git)?/?", address)):
        raise SystemExit(
            "Give the address of a GitHub repository whose name starts with Slicer, as the catalogue asks."
        )
    home, pictures = f"https://github.com/{found[1]}", f"https://raw.githubusercontent.com/{found[1]}/main"
    earlier = re.search(r'EXTENSION_HOMEPAGE "(.*)"', (root / FILES[0]).read_text())[1]
    for file in (root / name for name in FILES):
        text = re.sub(r'https://[^\s"]+(?=/Resources/)', pictures, file.read_text())
        file.write_text(text.replace(earlier, home))


if __name__ == "__main__":
    publish_at(*sys.argv[1:2] or [""])
