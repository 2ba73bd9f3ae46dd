"""One forest in working pixels, as it passes to and from a chain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...model import topology
from ...model.arrays import Array


class Sample(NamedTuple):
    points: Array  # (n, 3): z, y, x
    parents: Array
    profiles: Array  # (n, 2): log width and log amplitude of the kernel on the edge to the parent

    def subset(self, kept: Array) -> Sample:
        return Sample(self.points[kept], topology.subset(self.parents, kept), self.profiles[kept])

    def in_order(self) -> Sample:
        """The same forest, depth first."""
        roots, links = np.flatnonzero(self.parents < 0), topology.links_of(self.parents)
        return self.subset(topology.hung_from(roots, links, len(self.parents))[0])
