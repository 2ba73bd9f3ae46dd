"""The picture by which a grade is checked: its two sections, and the diameters beside the straightened vessel."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..model.arrays import Array
from ..model.lumen import Lumen, Section
from ..model.scan import Scan
from ..model.stenosis import Stenosis
from ..model.track import DOUBTFUL_BELOW
from ..reformat import Letters, display_window, plane

NARROWEST, REFERENCE, CALIPER = "#e8590c", "#1c9ad6", "#ffd43b"
PIXEL_MM = 0.2


def write_stenosis_picture(scan: Scan, stenosis: Stenosis, path: str | Path | BinaryIO) -> None:
    """A PNG file, at a path or in an open binary file."""
    figure = Figure(figsize=(11.0, 5.6), dpi=130)
    lumen, window = stenosis.lumen, display_window(scan, stenosis.lumen.centres)
    markers = [
        (name, colour, section)
        for name, colour, section in (
            ("Narrowest", NARROWEST, stenosis.narrowest),
            ("Reference", REFERENCE, stenosis.reference),
        )
        if section is not None
    ]
    width = max(14.0, 2.0 * max((section.greatest_diameter for *_, section in markers), default=0.0))
    for (name, colour, section), bottom in zip(markers, (0.515, 0.015), strict=False):
        axes = figure.add_axes((0.005, bottom, 0.22, 0.432))
        _draw_section(axes, scan, section, colour, width, window)
        title = f"{name}: {section.least_diameter:.1f} mm, {section.area:.1f} mm²"
        axes.set_title(title, color=colour, fontsize=10, fontweight="bold", pad=4)

    plot = figure.add_axes((0.285, 0.085, 0.705, 0.43))
    _draw_diameters(plot, stenosis)
    for spoke, bottom in ((0, 0.765), (1, 0.535)):
        strip = figure.add_axes((0.285, bottom, 0.705, 0.22), sharex=plot)
        _draw_long_view(strip, scan, lumen, spoke, window)
    for _, colour, section in markers:
        for axes in figure.axes[len(markers) :]:
            axes.axvline(section.position, color=colour, linewidth=1, linestyle=(0, (4, 3)))
        plot.plot(section.position, section.least_diameter, "o", color=colour, markersize=6)
    figure.savefig(path, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 1})


def _draw_section(
    axes: Axes, scan: Scan, section: Section, colour: str, width: float, window: tuple[float, float]
) -> None:
    view = plane(section.centre, section.axes[0], section.axes[1], width, width / 160)
    half = view.shape[0] * view.pixel / 2
    _show(axes, view.image(scan), (-half, half, -half, half), window)
    axes.set_aspect("equal")
    axes.fill(*section.outline.T, fill=False, color=colour, linewidth=1.2)
    axes.plot(*section.caliper_in_plane.T, color=CALIPER, linewidth=1, marker=".", markersize=3)
    places = ((0.05, 0.5), (0.95, 0.5), (0.5, 0.95), (0.5, 0.04))
    for letter, (x, y) in zip(Letters.of(*section.axes), places, strict=True):
        axes.text(x, y, letter, color="#69db7c", fontsize=8, ha="center", va="center", transform=axes.transAxes)
    axes.plot([-0.92 * half, 2 - 0.92 * half], [-0.92 * half] * 2, color="white", linewidth=1.5)
    axes.text(1 - 0.92 * half, -0.88 * half, "2 mm", color="white", fontsize=7, ha="center")


def _draw_long_view(axes: Axes, scan: Scan, lumen: Lumen, axis: int, window: tuple[float, float]) -> None:
    """A cut along the lumen's centres through one axis of each section, with the contours' edges on it."""
    half = max(7.0, 1.6 * float(np.percentile(lumen.radii, 95)))
    across = np.linspace(half, -half, round(2 * half / PIXEL_MM))
    image = scan.sample(lumen.centres + across[:, None, None] * lumen.axes[:, axis])
    margin = (lumen.positions[1] - lumen.positions[0]) / 2
    _show(axes, image, (-margin, lumen.positions[-1] + margin, -half, half), window)
    quarter = lumen.radii.shape[1] // 4
    for spoke, side in ((axis * quarter, 1), ((axis + 2) * quarter, -1)):
        axes.plot(lumen.positions, side * lumen.radii[:, spoke], color=CALIPER, linewidth=0.5, alpha=0.8)
    axes.set_xlim(0, lumen.positions[-1])


def _show(axes: Axes, image: Array, extent: tuple[float, float, float, float], window: tuple[float, float]) -> None:
    shown = np.nan_to_num(image, nan=window[0])
    axes.imshow(shown, "gray", vmin=window[0], vmax=window[1], extent=extent, aspect="auto", interpolation="bilinear")
    axes.set_axis_off()


def _draw_diameters(axes: Axes, stenosis: Stenosis) -> None:
    lumen = stenosis.lumen
    along, least, margin = lumen.positions, lumen.least_diameters, 1.96 * lumen.diameter_errors
    for rows, top, colour, label in (
        (~lumen.measured, 1.0, "#dbe4f0", "wall not seen"),
        (lumen.confidence < DOUBTFUL_BELOW, 1.0, "#ffe3a3", "doubtful"),
        (lumen.in_bone, 0.03, "#868e96", "in bone"),
    ):
        if rows.any():
            upright = axes.get_xaxis_transform()
            axes.fill_between(along, 0, top, rows.tolist(), color=colour, label=label, linewidth=0, transform=upright)
    axes.fill_between(along, least - margin, least + margin, color="#212529", alpha=0.12, linewidth=0)
    axes.plot(along, least, color="#212529", linewidth=1.5, label="least, with 95% band")
    axes.plot(along, lumen.equivalent_diameters, color="#7048e8", linewidth=0.8, label="equivalent")
    axes.plot(along, lumen.greatest_diameters, color="#868e96", linewidth=0.8, linestyle=":", label="greatest")
    for lesion in stenosis.lesions:
        place = (lesion.position, lesion.least_diameter)
        axes.annotate(
            f"{lesion.nascet_percent:.0f}%", place, (7, -7), textcoords="offset points", color=NARROWEST, fontsize=9
        )
    axes.set_ylim(0, 1.25 * lumen.greatest_diameters.max())
    axes.set_xlabel("Distance along the track (mm)", fontsize=9)
    axes.set_ylabel("Diameter (mm)", fontsize=9)
    axes.tick_params(labelsize=8)
    axes.grid(color="#e9ecef", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", ncols=6, fontsize=8, edgecolor="none", framealpha=0.9)
