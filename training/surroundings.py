"""What lies about the vessels and can pass for them: bone, marrow, glands, sinuses, air and metal."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bayesvessel.imaging.vectors import as_vector
from bayesvessel.model import polyline
from bayesvessel.model.arrays import Array
from bayesvessel.phantom.painting import Canvas, Lump, paint_lump, paint_tube, section_axes

from .disease import Tube, lobes, one_of, wander

CLUTTER_MM = 50.0  # the side of the box by which lumps are counted
BLOCK = 48
SHEET_VOXELS = 160  # and of that in which sheets are painted


@dataclass(eq=False)
class Painter:
    canvas: Canvas
    random: Generator
    texture: Array
    blood: float
    tissue: float
    venous: float
    cavernous: float

    @property
    def half(self) -> Array:
        return -np.array(self.canvas.origin)

    @property
    def boxes(self) -> float:
        """For how many small boxes it needs clutter. Most of a wide scene is far from any vessel."""
        return max(float(np.prod(2 * self.half / CLUTTER_MM)), 1.0) ** 0.6

    def about(self, point: Array) -> Painter:
        """Of the part of the canvas near a point."""
        step, counts = self.canvas.step, np.array(self.canvas.values.shape[::-1])
        low = np.clip((point + self.half) / step - SHEET_VOXELS / 2, 0, (counts - SHEET_VOXELS).clip(0)).astype(int)
        values = self.canvas.values[tuple(slice(first, first + SHEET_VOXELS) for first in low[::-1])]
        return replace(self, canvas=Canvas(values, as_vector(low * step - self.half), step))

    def field(self, grain: float) -> Array:
        """A smooth field of unit variance over the whole canvas."""
        bases = []
        for count in self.canvas.values.shape:
            knots = np.arange(-1, count * self.canvas.step / grain + 2)
            basis = np.exp(-2 * (np.arange(count)[:, None] * self.canvas.step / grain - knots) ** 2).round(5)
            bases.append((basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32))
        return transformed(self.random.standard_normal([basis.shape[1] for basis in bases], np.float32), *bases)

    def lump(self, centre: Array, sizes: Array | float, lump: Lump, axes: Array | None = None) -> None:
        axes = Rotation.random(random_state=self.random).as_matrix() if axes is None else axes
        paint_lump(self.canvas, centre, axes, sizes, lump, self.texture)

    def soft_tissue(self) -> None:
        random = self.random
        fat, muscle = random.uniform(-120, -20), random.uniform(30, 95)
        mixture = np.tanh(random.uniform(1, 4) * (self.field(random.uniform(3, 12)) + random.uniform(-1, 2.5)))
        self.canvas.values[:] = (fat + muscle) / 2 + (muscle - fat) / 2 * mixture

    def resonance_tissue(self) -> None:
        random = self.random
        self.canvas.values[:] = self.tissue * (1 + random.uniform(0, 0.3) * self.field(random.uniform(2, 12)))
        for _ in range(random.poisson(5 * self.boxes)):  # bone and air are dark, fat is bright
            value = one_of([0.2 * self.tissue, random.uniform(self.tissue, 0.65 * self.blood)], random)
            lump = Lump(0, value, value, 0.2 * value, random.uniform(2, 6), 1.0)
            self.lump(random.uniform(-1, 1, 3) * self.half, np.exp(random.uniform(0.3, 2.6, 3)), lump)

    def disturbed_flow(self) -> None:
        """On MRA, blood that is slow or swirls is dark, in patches that fill part of a lumen."""
        random, values = self.random, self.canvas.values
        loss = random.uniform(0, 0.75) ** 2 * np.clip(self.field(random.uniform(2, 7)) * 0.7, 0, 1)
        values -= loss * np.maximum(values - self.tissue, 0)

    def bone(self, air: bool = False) -> Lump:
        random = self.random
        marrow = one_of(
            [random.uniform(80, 450), random.uniform(300, 750), random.uniform(700, 1500)], random, p=(0.4, 0.45, 0.15)
        )
        grain = random.uniform(0.1, 0.55) * min(marrow, 600)
        air_above = random.uniform(0.2, 1.6) if air else np.inf
        cortex = random.uniform(0.4, 1.4) ** 2, random.uniform(500, 1700)
        return Lump(*cortex, marrow, grain, np.exp(random.uniform(0.3, 1.9)), random.uniform(0, 1.3), air_above)

    def sheets(self) -> None:
        """The thin, folded bones of the face and skull, between air, mucosa and fat. Their seams look like tubes."""
        random, values, step = self.random, self.canvas.values, self.canvas.step
        region = np.clip(3 * (self.field(30) + random.uniform(-0.6, 1.2)), 0, 1)
        for number in range(random.integers(1, 3)):
            grain = np.exp(random.uniform(np.log(6), np.log(45)))
            depth = (self.field(grain) + np.float32(random.normal(0, 0.5))) * np.float32(grain / 2.2)
            if number == 0 and random.random() < 0.7:
                lining = random.choice([0, random.uniform(0.5, 3)])
                values += (
                    region
                    * (depth > 0)
                    * (np.where(depth > lining, -980, random.uniform(40, 200)).astype(np.float32) - values)
                )
            half = np.exp(
                random.uniform(np.log(0.1), np.log(3)) + random.uniform(0, 0.6) * self.field(random.uniform(4, 15))
            )
            bone = np.clip((half - abs(depth)) / step + 0.5, 0, 1) - np.clip((-half - abs(depth)) / step + 0.5, 0, 1)
            diploe = np.clip((half - abs(depth) - random.uniform(0.7, 2)) / step, 0, 1) * np.float32(
                random.uniform(0.3, 0.8)
            )
            values += region * bone * (np.float32(random.uniform(600, 1600)) * (1 - diploe) - values)

    def organs_and_bones(self, arteries: list[Tube]) -> None:
        random = self.random
        for _ in range(random.binomial(round(self.boxes**0.5), 0.45) if arteries else 0):
            course = arteries[random.integers(len(arteries))].course
            self.about(course[random.integers(len(course))]).sheets()
        shares = np.array([tube.importance**2 * len(tube.course) for tube in arteries])
        for _ in range(random.poisson(8 * self.boxes)):
            kind, sizes = random.random(), np.exp(random.uniform(np.log(2), np.log(20), 3))
            if kind < 0.42:
                lump = self.bone(air=random.random() < 0.2)
            elif kind < 0.52:  # a plate of the skull
                lump, sizes = self.bone(), np.array([random.uniform(0.5, 4), *random.uniform(12, 40, 2)])
            elif kind < 0.66:  # a styloid process, the hyoid or a rib
                lump = self.bone()._replace(roughness=random.uniform(0, 0.4), shell=random.uniform(0.8, 2))
                sizes = np.array([*random.uniform(1.0, 3.5) * random.uniform(0.8, 1.3, 2), random.uniform(10, 45)])
                lump = lump._replace(shell_value=max(lump.shell_value, 1.7 * self.blood))
            elif kind < 0.78:
                lump = Lump(0, -950, -950, roughness=1.0)
            elif kind < 0.92:  # thyroid, glands, nodes and tumours
                value = random.uniform(70, 0.7 * self.blood)
                lump = Lump(0, value, value, random.uniform(0.03, 0.2) * value, random.uniform(2, 6), 0.7)
            elif kind < 0.97:  # a chamber of the heart
                value, sizes = self.blood * random.uniform(0.6, 1.1), random.uniform(12, 30, 3)
                lump = Lump(random.uniform(0.5, 3), 80, value, roughness=1.5)
            else:  # a clip, a screw or a coil
                lump, sizes = Lump(0, 4000, 4000), np.array([*random.uniform(0.4, 1.5, 2), random.uniform(1, 6)])
            axes = Rotation.random(random_state=random).as_matrix()
            centre = random.uniform(-1, 1, 3) * self.half
            if arteries and random.random() < 0.55:  # lying against an artery
                artery = arteries[random.choice(len(arteries), p=shares / shares.sum())]
                row = random.integers(len(artery.course))
                way = artery.beside(row, random.uniform(0, 7))
                along = polyline.unit(np.cross(way, np.cross(artery.axes[row, 2] + random.normal(0, 0.5, 3), way)))
                axes = np.array([way, np.cross(way, along), along])
                centre = artery.course[row] + way * (artery.healthy[row] + sizes[0] + random.uniform(0, 2.5))
            self.lump(centre, sizes, lump, axes)

    def skull_and_foramen(self, vein: Tube) -> None:
        random = self.random
        if vein.at_skull.sum() > 8:
            rows, thickness = np.flatnonzero(vein.at_skull)[::3], random.uniform(3, 7)
            inward = vein.course[rows].mean(axis=0) + random.normal(0, 3, 3) - vein.course[rows]
            inward = polyline.unit(np.cross(vein.axes[rows, 2], np.cross(inward, vein.axes[rows, 2])))
            centres = vein.course[rows] - inward * (0.6 * vein.healthy[rows, None] + thickness)
            paint_tube(self.canvas, centres, vein.axes[rows], np.full(len(rows), thickness), random.uniform(600, 1500))
        if vein.in_canal.any():
            bone = self.bone(air=random.random() < 0.4)
            for row in np.flatnonzero(vein.in_canal)[::12]:
                self.lump(vein.course[row] + random.normal(0, 1.5, 3), vein.healthy[row] + random.uniform(2, 6), bone)

    def canal_and_sinus(self, tube: Tube, is_ct: bool) -> None:
        random, seen = self.random, (abs(tube.course) < self.half + 6).all(axis=1)
        canal, sinus = np.flatnonzero(tube.in_canal & seen), np.flatnonzero(tube.in_sinus & seen)
        is_carotid = bool(tube.healthy.max() > 2 and len(canal) > 30) or not tube.in_sinus[canal].any()
        if len(canal) and is_ct:
            bone, bulk = (
                self.bone(air=is_carotid and random.random() < 0.7),
                random.uniform(1.5, 7 if is_carotid else 3.5),
            )
            for row in canal[:: int(4 + bulk * 1.5)]:
                sizes = (tube.healthy[row] + bulk) * random.uniform(0.8, 1.5, 3) * (1, 1, 0.6)
                skin = bone.shell * random.choice([0, 1])
                self.lump(
                    tube.course[row] + random.normal(0, bulk / 3, 3), sizes, bone._replace(shell=skin), tube.axes[row]
                )
            lining = np.maximum(random.uniform(0.3, 2) + random.uniform(0, 0.6) * lobes(tube, 1, 10, random), 0)
            gap = random.choice([0.2, random.uniform(0.2, 0.9), random.uniform(0.5, 1.8)])
            bore = (tube.healthy + gap)[:, None] * np.exp(0.08 * lobes(tube, 2, 15, random))
            paint_tube(
                self.canvas, tube.course, tube.axes, (bore + lining) * tube.in_canal[:, None], random.uniform(450, 1600)
            )
            filling = random.choice([60, (60 + self.venous) / 2])
            paint_tube(self.canvas, tube.course, tube.axes, bore * tube.in_canal[:, None], filling)
        if len(sinus):
            way, width = polyline.unit(random.normal(size=3)), random.uniform(0.6, 5 if is_carotid else 3)
            for row in sinus[::10] if is_ct and random.random() < 0.7 else ():  # the sphenoid bone and its air
                size = tube.healthy[row] + random.uniform(1, 3)
                self.lump(
                    tube.course[row] - way * (size + 4),
                    size + 2,
                    Lump(random.uniform(0.2, 2), random.uniform(350, 900), -950),
                )
                self.lump(tube.course[row] - way * random.uniform(1.5, 4), size, self.bone())
            if is_ct and is_carotid and random.random() < 0.8:  # the clinoid process, whose marrow looks like a branch
                row, length = sinus[-1 - random.integers(min(len(sinus), 12))], random.uniform(5, 12)
                aside, size = tube.beside(row, random.uniform(0, 7)), random.uniform(1.5, 3.2)
                along = polyline.unit(aside + random.normal(0, 0.6, 3))
                axes = section_axes(np.array([0 * along, along]))[0]
                bone = self.bone()._replace(
                    shell=random.uniform(0.2, 1), core_value=self.blood * random.uniform(0.6, 1.5)
                )
                centre = tube.course[row] + aside * (tube.healthy[row] + size) + along * length * 0.7
                self.lump(centre, np.array([size, size * random.uniform(1, 1.6), length]), bone, axes)
            level = self.cavernous if is_carotid else self.tissue + (self.venous - self.tissue) * random.uniform(0.6, 1)
            pool = Lump(
                0, level, level, random.uniform(0.15, 0.5) ** 2 * level, random.uniform(2, 5), random.uniform(0, 0.7)
            )
            for row in sinus[::5]:
                self.lump(tube.course[row] + way * width * random.uniform(0.2, 0.8), tube.healthy[row] + width, pool)

    def wall(self, tube: Tube, value: float, is_plain: bool, is_ct: bool) -> None:
        """The wall with its plaque or clot, then its calcium and metal."""
        random = self.random
        thickness = random.uniform(0.25, 0.95) ** 2 * min(tube.healthy.mean() / 2, 1.5) * (not is_plain)
        outer = tube.healthy + thickness + tube.diseased * random.uniform(0, 1.2) * (not is_plain)
        if not is_plain or tube.diseased.any():
            enhancing = (
                random.choice([0, random.uniform(0, 0.4)]) * (self.blood - value) * (tube.radii > 0.8 * tube.healthy)
            )
            values = value + enhancing + 12 * wander(tube.along, 6, random) * tube.diseased
            paint_tube(self.canvas, tube.course, tube.axes, outer[:, None] * np.exp(0.5 * tube.shape), values)
        for shell in tube.shells:
            if shell.kind != "flap":
                paint_tube(
                    self.canvas, tube.course, tube.axes, shell.outer, shell.values if is_ct else 10.0, shell.inner
                )
        for row in np.flatnonzero(random.random(len(outer)) < (0.002 + 0.03 * tube.in_sinus) * is_ct * (not is_plain)):
            size, density = random.uniform(0.5, 1.6), random.uniform(550, 1700)
            centre = tube.course[row] + tube.beside(row, random.uniform(0, 7)) * (tube.healthy[row] + 0.4 * size)
            self.lump(
                centre, np.array([size, size, size + random.uniform(0, 2.5)]), Lump(0, density, density), tube.axes[row]
            )


def transformed(volume: Array, along_k: Array, along_j: Array, along_i: Array) -> Array:
    """The volume with a matrix applied along each axis. Most are banded, so they are applied in blocks."""
    for axis, matrix in enumerate((along_k, along_j, along_i)):
        source = volume.reshape(int(np.prod(volume.shape[:axis])), volume.shape[axis], -1)
        out = np.empty((len(source), len(matrix), source.shape[2]), np.float32)
        for rows in (slice(first, first + BLOCK) for first in range(0, len(matrix), BLOCK)):
            used = np.flatnonzero(matrix[rows].any(axis=0))
            band = slice(used[0], used[-1] + 1)
            if axis == 2:
                np.matmul(source[:, band, 0], matrix[rows, band].T, out=out[:, rows, 0])
            else:
                np.matmul(matrix[rows, band], source[:, band], out=out[:, rows])
        volume = out.reshape(*volume.shape[:axis], len(matrix), *volume.shape[axis + 1 :])
    return volume
