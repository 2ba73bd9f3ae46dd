"""What is found from the image before inference: its vessels' polarity and size."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from .grid import interpolated
from .lines import LineShape, find_lines

PROBES = {2: LineShape(1.0, 3.0, 4.0, 1.0, 1.0, 6), 3: LineShape(1.0, 3.0, 2.0, 1.0, 1.0, 13)}
PROBE_DIAMETER = 4.5  # pixels: the main vessels of an image that answers the probe best
STRENGTH_SAY = {2: 0.07, 3: 1.0}  # vessels fill little of a volume
LEVEL_RATIO = np.sqrt(2)
SMALLEST_LEVEL = {2: 128, 3: 32}  # pixels along the longest side


class LinePyramid:
    """How strongly bright and dark lines stand out at each level of a pyramid."""

    def __init__(self, image: Array, inside: Array) -> None:
        probe, weight = PROBES[image.ndim], inside.astype(np.float32)
        count = int(np.log(max(image.shape) / SMALLEST_LEVEL[image.ndim]) / np.log(LEVEL_RATIO)) + 1
        self._energies: dict[str, list[float]] = {"bright": [], "dark": []}
        self._brightness, self._strength_say = 0.0, STRENGTH_SAY[image.ndim]
        for step in LEVEL_RATIO ** np.arange(max(count, 3)):
            positions, steps = [np.arange(0, size, step) for size in image.shape], np.full(image.ndim, step)
            level = interpolated(image, positions, steps)
            usable = ndimage.minimum_filter(interpolated(weight, positions, steps) > 0.99, 7)
            both = np.maximum([find_lines(level, probe, sign).contrast[usable] for sign in (1, -1)], 0, dtype=float)
            self._add_level(step, both if both.size else np.zeros((2, 1)))

    def _add_level(self, step: float, both: Array) -> None:
        # Lines of the other polarity show how far noise and texture reach.
        for polarity, own, other in zip(self._energies, both, both[::-1], strict=True):
            self._energies[polarity].append(step * (np.maximum(own - np.percentile(other, 95), 0) ** 2).sum())
        # Lesions are brilliant, but vessels are longer: extent decides, and strength only where vessels are sparse.
        extent, strength = (np.minimum(both, np.percentile(both, 97)) ** 2).sum(axis=1), (both**2 * both).sum(axis=1)
        for say, (bright, dark) in ((1.0, extent), (self._strength_say, strength)):
            self._brightness += say * (bright - dark) / max(bright + dark, 1e-300) / step

    @property
    def polarity(self) -> str:
        return "bright" if self._brightness >= 0 else "dark"

    def main_diameter(self, polarity: str) -> float:
        """In pixels: the scale at which lines of that polarity stand out most."""
        energies = np.array(self._energies[polarity])
        if energies.max() <= 0:
            return PROBE_DIAMETER
        weights = np.maximum(energies / energies.max() - 0.5, 0)
        runs, _ = ndimage.label(weights > 0)
        weights *= runs == runs[energies.argmax()]
        return float(PROBE_DIAMETER * LEVEL_RATIO ** np.average(np.arange(len(energies)), weights=weights))
