"""The review page and a run's own overhead, for large cohorts: python benchmarks/review_page.py

One phantom is tracked, and its result stands for every row. Needs Playwright and Chromium.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import bayesvessel as bv
from bayesvessel.cohort import layout
from bayesvessel.cohort.manifest import read_manifest

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_cohort(folder: Path, count: int) -> tuple[Path, Path]:
    phantom, manifest, out = bv.neck_phantom(), folder / "manifest.csv", folder / "out"
    bv.write_volume(phantom.scan, folder / "neck.nrrd")
    rows = [f"neck.nrrd,vessel {n},{','.join(map(str, phantom.click))}\n" for n in range(count)]
    manifest.write_text("scan,name,r,a,s\n" + rows[0])
    bv.run_cohort(manifest, out, workers=0, brief=True)
    manifest.write_text("scan,name,r,a,s\n" + "".join(rows))
    first, *others = (layout.case_folder(out, case.key) for case in read_manifest(manifest).cases)
    for other in others:
        shutil.copytree(first, other, copy_function=lambda source, target: Path(target).hardlink_to(source))
    return manifest, out


def seconds(action: Callable[[], object], page: Page | None = None) -> str:
    began = time.perf_counter()
    action()
    if page:
        page.evaluate(PAINTED)
    return f"{time.perf_counter() - began:.2f} s"


def measure(page: Page, manifest: Path, out: Path) -> list[str]:
    times = [
        seconds(lambda: bv.run_cohort(manifest, out, brief=True)),
        seconds(lambda: page.goto((out / layout.PAGE).as_uri()), page),
        seconds(lambda: page.evaluate("document.querySelector('th button').click()"), page),
    ]
    page.click("tbody img")
    return [*times, seconds(lambda: page.keyboard.press("ArrowRight"), page)]


if __name__ == "__main__":
    print("| Cases | Check all, write table and page | Open the page | Sort | Next case |\n" + "| --- " * 5 + "|")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for count in (1000, 10_000):
            with tempfile.TemporaryDirectory() as name:
                page = browser.new_page(viewport={"width": 1600, "height": 1000})
                print(f"| {count:,} | {' | '.join(measure(page, *write_cohort(Path(name), count)))} |", flush=True)
                page.close()
