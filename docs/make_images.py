"""Draws the phantom's pictures in docs/images: python docs/make_images.py"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import bayesvessel as bv
from bayesvessel.pictures.cpr import write_cpr_picture
from bayesvessel.pictures.overview import write_overview_picture

NAME = "Phantom, left carotid"


def save_small(picture: io.BytesIO, name: str, longest: int = 900) -> None:
    image = Image.open(picture)
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    palette = image.quantize(256, Image.Quantize.MAXCOVERAGE)
    palette.save(Path(__file__).with_name("images") / name, optimize=True)


def save_report() -> None:
    """Needs Chromium."""
    scan = bv.head_neck_phantom().scan
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        bv.save_arteries(scan, bv.find_arteries(scan), folder)
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 900, "height": 900})
        page.goto(Path(folder, "report.html").as_uri())
        first = {
            "x": 0,
            "y": 0,
            "width": 900,
            "height": page.evaluate("document.querySelector('figure').offsetTop") - 4,
        }
        save_small(io.BytesIO(page.screenshot(full_page=True, clip=first)), "report.png", 1400)
        save_small(io.BytesIO(page.locator("figure img").first.screenshot()), "lesion.png")


if __name__ == "__main__":
    phantom = bv.neck_phantom()
    track = bv.track(phantom.scan, phantom.truth.points[50])  # below the fork, so that both branches show
    stenosis = bv.measure_stenosis(phantom.scan, track)
    marks = {"narrowest": stenosis.narrowest.position, "reference": stenosis.reference.position}
    write_overview_picture(phantom.scan, track, overview := io.BytesIO(), NAME)
    write_cpr_picture(phantom.scan, track, reformats := io.BytesIO(), NAME, marks)
    save_small(overview, "overview.png")
    save_small(reformats, "cpr.png")
    save_report()
