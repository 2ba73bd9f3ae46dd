"""A dark page on which grey images, lines and text are placed by pixel, from the top left."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib import get_data_path
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..model.arrays import Array
from ..model.track import Track

Target = str | os.PathLike[str] | IO[bytes]

PAPER, UNSEEN, INK, FAINT = "#14171c", "#1d2836", "#eef1f5", "#9aa5b4"
TRACK, DOUBTFUL, BRANCH, MARK = "#00b4e6", "#ffa400", "#e040e8", "#6ee787"
MARGIN, HEADER, FOOTER = 28, 96, 56
_PAD = 2
_DPI = 72  # a point is then a pixel


class Canvas:
    def __init__(self, width: int, height: int, title: str, subtitle: str) -> None:
        self.width, self.height = width, height
        self._paper = Image.new("RGB", (width, height), PAPER)
        self._figure = Figure(((width + 0.5) / _DPI, (height + 0.5) / _DPI), _DPI, frameon=False)
        self._canvas = FigureCanvasAgg(self._figure)
        self._labels: list[tuple[Image.Image, tuple[int, int]]] = []
        self._from_top = Affine2D().translate(0.5, 0.5).scale(1, -1).translate(0, height)
        room, title = (
            (width - 2 * MARGIN) // 17,
            " ".join("".join(c if c.isprintable() else " " for c in title).split()),
        )
        self.text(MARGIN, 34, title if len(title) <= room else f"{title[: room - 1]}…", size=22, face="Sans-Bold")
        self.text(MARGIN, 63, subtitle, FAINT)

    def image(self, x: int, y: int, values: Array, window: tuple[float, float], zoom: int = 1) -> None:
        """Grey values with their top left pixel at x, y. NaN gets the colour `UNSEEN`."""
        low, high = window
        grey = np.nan_to_num(np.clip((values - low) * (255 / (high - low)), 0, 255)).astype(np.uint8)
        size = (zoom * values.shape[1], zoom * values.shape[0])
        self._paper.paste(Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC), (x, y))
        unseen = Image.fromarray(np.isnan(values)).resize(size, Image.Resampling.NEAREST)
        self._paper.paste(ImageColor.getrgb(UNSEEN), (x, y), unseen)

    def line(self, points: ArrayLike, colour: str = FAINT, width: float = 1.0, **style: Any) -> None:
        """A line through rows of x, y. A row of NaN lifts the pen."""
        x, y = np.transpose(points)
        self._figure.add_artist(Line2D(x, y, linewidth=width, color=colour, transform=self._from_top, **style))

    def ring(self, point: ArrayLike, colour: str, size: float = 13) -> None:
        self.line(np.atleast_2d(point), colour, marker="o", markersize=size, markerfacecolor="none", markeredgewidth=2)

    def text(
        self,
        x: float,
        y: float,
        words: str,
        colour: str = INK,
        *,
        boxed: bool = False,
        size: int = 14,
        ha: str = "left",
        face: str = "Sans",
    ) -> int:
        """Words over the lines, centred on `y`. `boxed` keeps them readable over an image. Returns their width."""
        label = _label(words, colour, boxed, size, face)
        width = label.width - 2 * _PAD
        left = x - _PAD - width * {"left": 0, "center": 0.5, "right": 1}[ha]
        self._labels.append((label, (round(left), round(y - label.height / 2))))
        return width

    def letters(self, x: float, y: float, letters: str, ha: str = "center") -> None:
        """Orientation letters, in a face whose I does not look like a tick."""
        self.text(x, y, letters, boxed=True, size=15, ha=ha, face="SansMono-Bold")

    def scale_bar(self, x: float, y: float, pixel: float) -> None:
        length = round_length(70 * pixel)
        end = x + length / pixel
        self.line([(x, y - 4), (x, y + 4), (x, y), (end, y), (end, y + 4), (end, y - 4)], INK, 1.5)
        self.text(end + 8, y, f"{length:g} mm", size=13, boxed=True)

    def legend(self, entries: Sequence[tuple[str, float, str]]) -> None:
        """Samples of lines, each a colour, a width and a meaning, along the foot of the page."""
        x, y = float(MARGIN), self.height - FOOTER / 2 - 8
        for colour, width, meaning in entries:
            self.line([(x, y), (x + 22, y)], colour, width, solid_capstyle="butt")
            x += 54 + self.text(x + 30, y, meaning, FAINT, size=13)
        self.text(MARGIN, self.height - 14, "bayesvessel: research software, not a medical device", FAINT, size=11)

    def save(self, target: Target) -> None:
        self._canvas.draw()
        drawn = Image.fromarray(np.asarray(self._canvas.buffer_rgba()))
        self._paper.paste(drawn, (0, 0), drawn)
        for label, place in self._labels:
            self._paper.paste(label, place, label)
        self._paper.save(target, "PNG", compress_level=1)


@lru_cache(256)
def _label(words: str, colour: str, boxed: bool, size: int, face: str) -> Image.Image:
    """Matplotlib's text took half of a sheet's time, and most labels recur from one sheet to the next."""
    font = ImageFont.truetype(str(Path(get_data_path(), "fonts", "ttf", f"DejaVu{face}.ttf")), size)
    shape = (round(font.getlength(words)) + 2 * _PAD, size + 2 * _PAD)
    label = Image.new("RGBA", shape, f"{PAPER}bf" if boxed else f"{colour}00")
    ImageDraw.Draw(label).text((_PAD, shape[1] / 2), words, colour, font, anchor="lm")
    return label


def round_length(at_most: float) -> float:
    """The greatest of 1, 2 or 5 times a power of ten that fits."""
    power = 10.0 ** np.floor(np.log10(at_most))
    return float(max(factor for factor in (1, 2, 5) if factor == 1 or factor * power <= at_most) * power)


def doubtful_only(track: Track, pixels: Array) -> Array:
    """A pixel for each point of the track, lifted where it is sure. Neighbours stay, so that one point shows too."""
    widened = np.convolve(track.doubtful, np.ones(3))[1:-1] > 0
    return np.where(widened[:, None], pixels, np.nan)


def describe(track: Track) -> str:
    stretches = len(track.doubtful_stretches())
    doubt = f"{stretches or 'no'} doubtful stretch{'es' * (stretches > 1)}"
    return f"{track.length:.0f} mm  ·  {doubt}"
