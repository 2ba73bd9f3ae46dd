"""Draws the phantom's pictures in docs/images: python docs/make_images.py"""

import io
from pathlib import Path

from PIL import Image

import bayesvessel as bv
from bayesvessel.pictures.cpr import write_cpr_picture
from bayesvessel.pictures.overview import write_overview_picture

NAME = "Phantom, left carotid"


def save_small(picture: io.BytesIO, name: str) -> None:
    image = Image.open(picture)
    image.thumbnail((900, 900), Image.Resampling.LANCZOS)
    palette = image.quantize(256, Image.Quantize.MAXCOVERAGE)
    palette.save(Path(__file__).with_name("images") / name, optimize=True)


if __name__ == "__main__":
    phantom = bv.neck_phantom()
    track = bv.track(phantom.scan, phantom.truth.points[50])  # below the fork, so that both branches show
    stenosis = bv.measure_stenosis(phantom.scan, track)
    marks = {"narrowest": stenosis.narrowest.position, "reference": stenosis.reference.position}
    write_overview_picture(phantom.scan, track, overview := io.BytesIO(), NAME)
    write_cpr_picture(phantom.scan, track, reformats := io.BytesIO(), NAME, marks)
    save_small(overview, "overview.png")
    save_small(reformats, "cpr.png")
