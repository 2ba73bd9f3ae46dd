"""A picture of the fundus as cameras, screens and scanners deliver it, with the place of its field of view."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

SETTINGS = ("camera", "print", "screenshot")


def presented(square, setting, seed):
    """A square picture behind a round aperture that is cut flat and notched.

    Returns the image, its true field of view, and a function from its (x, y) to the square's.
    """
    random, side = np.random.default_rng(seed), len(square)
    rows, columns = np.indices(square.shape) - (side - 1) / 2
    view = (np.hypot(rows, columns) < 0.49 * side) & (np.abs(rows) < random.uniform(0.36, 0.5) * side)
    notch = np.hypot(rows + 0.28 * side, columns - 0.41 * side) < 0.025 * side
    lit = ndimage.gaussian_filter(1.0 * (view | notch), 1.0)
    surround = random.uniform(0, 0.25) * np.median(square) + random.normal(0, random.uniform(0.3, 3), square.shape)
    photograph = Image.fromarray(np.clip(surround + lit * square * 0.9, 0, 255).astype(np.uint8))
    font = ImageFont.load_default(side // 32)
    ImageDraw.Draw(photograph).text((4, 4), "OD 45°\n12:07", 255, font)
    size = (1.0, 1.0) if setting == "camera" else (1.25, 1.4) if setting == "print" else (1.7, 1.2)
    size = (side * np.array(size)).astype(int)
    corner = (random.uniform(0.3, 0.7, 2) * (size - side)).astype(int)
    page = Image.new("L", tuple(size), 240 if setting == "print" else int(random.integers(30, 220)))
    pen = ImageDraw.Draw(page)
    pen.rectangle((*(corner - 9), *(corner + side + 8)), outline=int(random.choice([0, 255])), width=3)
    for line in range(2 if setting == "print" else 16):
        top = size[1] - side // 10 + line * side // 24 if setting == "print" else line * side // 14
        pen.text((10, top), "Figure 3. Right eye, 2 weeks", 0, font)
        if setting == "screenshot":
            pen.rectangle((size[0] - side // 6, top, size[0] - 8, top + side // 20), int(random.integers(256)), 0)
    page.paste(photograph, tuple(corner))
    truth = Image.new("L", page.size)
    truth.paste(Image.fromarray(255 * view.astype(np.uint8)), tuple(corner))
    turn = random.uniform(-3, 3) * (setting == "print")
    page, truth = page.rotate(turn, Image.BICUBIC, fillcolor=240), truth.rotate(turn)
    page.save(file := io.BytesIO(), "JPEG", quality=88)
    cos, sin, middle = np.cos(np.radians(turn)), np.sin(np.radians(turn)), (size - 1) / 2

    def to_square(points):
        return (points - middle) @ [[cos, sin], [-sin, cos]] + middle - corner

    return np.array(Image.open(file)), np.array(truth) > 0, to_square
