"""The paper's map M, held as 1 - M in tiles that exist only where a segment has been."""

from typing import NamedTuple

import numpy as np

from ..imaging.kernels import inlined, kernel
from ..imaging.vectors import Vector, along, dot, row
from ..model.arrays import Array
from ..model.scan import Scan

TILE = 8
LEAST_WEIGHT = 1e-3  # lighter hypotheses are not drawn


class Tiles(NamedTuple):
    directory: Array  # the place in `pool` of each tile; place 0 stays empty and stands for all unvisited ones
    pool: Array


@inlined
def visited_at(tiles: Tiles, voxel: tuple[int, int, int]) -> float:
    i, j, k = voxel
    return tiles.pool[tiles.directory[k // TILE, j // TILE, i // TILE], k % TILE, j % TILE, i % TILE]


@kernel
def _draw(
    segments: Array, weights: Array, length: float, ijk_to_ras: Array, boxes: Array, low: Array, out: Array
) -> None:
    """Add each segment's weight to the voxels that it holds."""
    for n in range(len(segments)):
        tip, way = row(segments, n), row(segments[:, 3:], n)
        for k in range(boxes[n, 0, 2], boxes[n, 1, 2]):
            for j in range(boxes[n, 0, 1], boxes[n, 1, 1]):
                for i in range(boxes[n, 0, 0], boxes[n, 1, 0]):
                    offset = along(_world(ijk_to_ras, (float(i), float(j), float(k))), tip, -1.0)
                    height = dot(offset, way)
                    if -length <= height <= 0 and dot(offset, offset) - height**2 <= segments[n, -1] ** 2:
                        out[k - low[2], j - low[1], i - low[0]] += weights[n]


@inlined
def _world(matrix: Array, ijk: Vector) -> Vector:
    turned = dot(row(matrix, 0), ijk), dot(row(matrix, 1), ijk), dot(row(matrix, 2), ijk)
    return along(turned, (matrix[0, 3], matrix[1, 3], matrix[2, 3]), 1.0)


class VisitedMap:
    def __init__(self, scan: Scan) -> None:
        self.scan, self.used = scan, 1
        directory = np.zeros(-(-scan.size[::-1] // TILE), np.int32)
        self.tiles = Tiles(directory, np.zeros((256, TILE, TILE, TILE), np.float32))

    def add(self, segments: Array, weights: Array, length: float) -> None:
        """M becomes M (1 - P), for segments as rows (tip, orientation, radius)."""
        drawn = weights >= min(LEAST_WEIGHT, weights.max())
        segments, weights, scan = segments[drawn], weights[drawn], self.scan
        middles = scan.to_ijk(segments[:, :3] - segments[:, 3:-1] * length / 2)
        reach = np.outer(np.hypot(segments[:, -1], length / 2), np.linalg.norm(scan.ras_to_ijk[:3, :3], axis=1))
        boxes = np.clip(np.stack([np.ceil(middles - reach), middles + reach + 1], axis=1), 0, scan.size).astype(
            np.int64
        )
        low, high = boxes[:, 0].min(axis=0) // TILE, -(-boxes[:, 1].max(axis=0) // TILE)
        probability = np.zeros((high - low)[::-1] * TILE, np.float32)
        _draw(segments, weights, length, scan.ijk_to_ras, boxes, low * TILE, probability)
        nk, nj, ni = (high - low)[::-1]
        blocks = probability.reshape(nk, TILE, nj, TILE, ni, TILE).transpose(0, 2, 4, 1, 3, 5)
        places, touched = self.tiles.directory[tuple(map(slice, low[::-1], high[::-1]))], blocks.any(axis=(3, 4, 5))
        fresh = touched & (places == 0)
        places[fresh] = self.used + np.arange(fresh.sum())
        self.used += int(fresh.sum())
        if self.used > len(self.tiles.pool):
            self.tiles = self.tiles._replace(pool=np.pad(self.tiles.pool, [(0, self.used)] + [(0, 0)] * 3))
        pool = self.tiles.pool
        pool[places[touched]] += (1 - pool[places[touched]]) * np.minimum(blocks[touched], 1)

    def as_scan(self) -> Scan:
        where = np.argwhere(self.tiles.directory) if self.used > 1 else np.zeros((1, 3), int)
        low, high = where.min(axis=0), where.max(axis=0) + 1
        blocks = self.tiles.pool[self.tiles.directory[tuple(map(slice, low, high))]]
        values = blocks.transpose(0, 3, 1, 4, 2, 5).reshape((high - low) * TILE)
        matrix = self.scan.ijk_to_ras.copy()
        matrix[:3, 3] = self.scan.to_ras(low[::-1] * TILE)
        return Scan(values[tuple(map(slice, self.scan.size[::-1] - low * TILE))], matrix)
