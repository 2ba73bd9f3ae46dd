"""What a reformat is sampled from."""

from typing import Protocol

from ..model.arrays import Array


class Source(Protocol):
    """Anything with an intensity at world points, such as a `Scan`."""

    def sample(self, ras: Array, /) -> Array:
        """Intensities at points of shape (..., 3), NaN outside."""
