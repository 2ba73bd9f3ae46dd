"""Images with known centerlines, on the product's own working grid."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from bayesvessel import ForestSettings, InputError, read_mask, read_scan
from bayesvessel.forest.centerlines import relief_of
from bayesvessel.forest.preparation import prepare
from bayesvessel.model.arrays import Array

FAR, DEEP = 6.0, 40.0  # pixels; the two distances stop here


class Example(NamedTuple):
    relief: Array
    inside: Array
    centerlines: Array  # (n, 2) points, about a pixel apart or less

    def layers(self) -> Array:
        """The relief, and the distances to a centerline and to the surround, in pixels."""
        pixels = np.moveaxis(np.indices(self.relief.shape), 0, -1)
        distance = KDTree(self.centerlines).query(pixels, distance_upper_bound=FAR)[0]
        depth = np.full(distance.shape, DEEP) if self.inside.all() else ndimage.distance_transform_edt(self.inside)
        return np.stack([self.relief, np.minimum(distance, FAR), np.minimum(depth, DEEP)], dtype=np.float32)


def labelled_photographs(folder: Path) -> list[Example]:
    """Of a folder whose `images` and `labels` pair up in the order of their names."""
    images, labels = (sorted((folder / name).glob("*")) for name in ("images", "labels"))
    if not images or len(images) != len(labels):
        raise InputError(f"{folder} must hold the folders images and labels, with as many files in each.")
    return [_labelled(image, label) for image, label in zip(images, labels, strict=True)]


def _labelled(image: Path, label: Path) -> Example:
    prepared = prepare(read_scan(image), None, ForestSettings(polarity="dark"))
    vessels, step = read_mask(label).voxels[0] > 0, prepared.grid.pixel
    stride = max(int(step / 2), 1)  # half a working pixel is fine enough
    vessels = ndimage.maximum_filter(vessels, 2 * (stride // 2) + 1)[::stride, ::stride]
    centerlines = np.argwhere(skeletonize(vessels)) * stride / step
    return Example(relief_of(prepared.image, prepared.flat, prepared.inside), prepared.inside, centerlines)
