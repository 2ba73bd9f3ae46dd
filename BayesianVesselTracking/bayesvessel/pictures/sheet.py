"""A dark page on which grey images, lines and text are placed by pixel, from the top left."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..model import polyline
from ..model.arrays import Array
from ..model.track import Track

Target = str | os.PathLike[str] | IO[bytes]

PAPER, UNSEEN, INK, FAINT = "#14171c", "#1d2836", "#eef1f5", "#9aa5b4"
TRACK, DOUBTFUL, BRANCH, MARK = "#00b4e6", "#ffa400", "#e040e8", "#6ee787"
MARGIN, HEADER, FOOTER = 28, 96, 56
_PAD = 2
_FINE, _POINTS_AT_ONCE = 3, 40  # lines are drawn this much larger, a piece at a time, and scaled down
_FONTS = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent / "mpl-data/fonts/ttf"  # without its import


class Canvas:
    def __init__(self, width: int, height: int, title: str, subtitle: str, oriented: bool = True) -> None:
        """Unless the scan is `oriented`, its directions are unknown and no letters are drawn."""
        self.width, self.height, self._oriented = width, height, oriented
        self._paper = Image.new("RGB", (width, height), PAPER)
        self._strokes: list[tuple[str, tuple[int, int], Image.Image]] = []
        self._labels: list[tuple[Image.Image, tuple[int, int]]] = []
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

    def line(self, points: ArrayLike, colour: str = FAINT, width: float = 1.0, dashed: bool = False) -> None:
        """A line through rows of x, y. A row of NaN lifts the pen."""
        rows = np.asarray(points, float)
        for start, stop in np.flatnonzero(np.diff(np.r_[False, np.isfinite(rows[:, 0]), False])).reshape(-1, 2):
            run = rows[start:stop].clip(-self.width - self.height, 2 * (self.width + self.height))
            if dashed:
                run = polyline.resample(run, 2.0)
            length, stride = (4, 5) if dashed else (_POINTS_AT_ONCE + 1, _POINTS_AT_ONCE)
            for first in range(0, len(run) - 1, stride):
                self._stroke(run[first : first + length], colour, width)

    def _stroke(self, points: Array, colour: str, width: float) -> None:
        page = (self.width, self.height)
        low = np.floor(points.min(axis=0) - width).clip(0, page).astype(int)
        high = np.ceil(points.max(axis=0) + width + 1).clip(0, page).astype(int)
        if (high > low).all():
            mask, fine = Image.new("L", tuple(_FINE * (high - low))), np.floor(_FINE * (points - low + 0.5))
            joint = "curve" if width > 2 else None
            ImageDraw.Draw(mask).line(fine.ravel().tolist(), 255, round(_FINE * width), joint)
            self._strokes.append((colour, tuple(low.tolist()), mask.reduce(_FINE)))

    def ring(self, point: ArrayLike, colour: str, size: float = 13) -> None:
        angles = np.linspace(0, 2 * np.pi, 25)
        self.line(np.add(point, size / 2 * np.c_[np.cos(angles), np.sin(angles)]), colour, 2)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        """A filled rectangle, under the lines."""
        ImageDraw.Draw(self._paper).rectangle((left, top, right, bottom), colour)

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
        if self._oriented:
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
            self.line([(x, y), (x + 22, y)], colour, width)
            x += 54 + self.text(x + 30, y, meaning, FAINT, size=13)
        self.text(MARGIN, self.height - 14, "bayesvessel: research software, not a medical device", FAINT, size=11)

    def save(self, target: Target) -> None:
        for colour, place, mask in self._strokes:
            self._paper.paste(colour, place, mask)
        for label, place in self._labels:
            self._paper.paste(label, place, label)
        self._paper.save(target, "PNG", compress_level=1)


@lru_cache(32)
def _font(face: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(_FONTS / f"DejaVu{face}.ttf"), size)


@lru_cache(256)
def _label(words: str, colour: str, boxed: bool, size: int, face: str) -> Image.Image:
    """Most labels recur from one sheet to the next."""
    font = _font(face, size)
    shape = (round(font.getlength(words)) + 2 * _PAD, size + 2 * _PAD)
    label = Image.new("RGBA", shape, f"{PAPER}bf" if boxed else f"{colour}00")
    ImageDraw.Draw(label).text((_PAD, shape[1] / 2), words, colour, font, anchor="lm")
    return label


def round_length(at_most: float) -> float:
    """The greatest of 1, 2 or 5 times a power of ten that fits."""
    power = 10.0 ** np.floor(np.log10(at_most))
    return float(max(factor for factor in (1, 2, 5) if factor == 1 or factor * power <= at_most) * power)


def describe_window(window: tuple[float, float], modality: str) -> str:
    low, high = (f"{level:.0f}" if window[1] - window[0] > 100 else f"{level:.3g}" for level in window)
    return f"window {low} to {high}{' HU' * (modality == 'CT')}"


def doubtful_only(track: Track, pixels: Array) -> Array:
    """A pixel for each point of the track, lifted where it is sure. Neighbours stay, so that one point shows too."""
    widened = np.convolve(track.doubtful, np.ones(3))[1:-1] > 0
    return np.where(widened[:, None], pixels, np.nan)


def describe(track: Track) -> str:
    stretches = len(track.doubtful_stretches())
    doubt = f"{stretches or 'no'} doubtful stretch{'es' * (stretches > 1)}"
    return f"{track.length:.0f} mm  ·  {doubt}"
