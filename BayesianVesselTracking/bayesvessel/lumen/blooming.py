"""Takes calcium out of the picture, with the glow that blur spreads around it.

That glow passes through the intensity of blood, so it fills a narrow lumen beside it and looks like more lumen.
Each spot is sharpened under the rule that only the spot itself may be brighter than blood, then blurred again.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..model.arrays import Array
from ..model.scan import Scan
from .appearance import Appearance

ROUNDS = 40
MARGIN_SIGMAS = 4.0
OUTSIDE_STEP = 1 / 3  # of the step within a spot, so that what the spot can explain goes to the spot
EDGE_SHARES = (0.3, 0.8)  # of the way from blood to the spot's density: below, a voxel is blood; above, calcium


def glow_of(scan: Scan, calcium: Scan, look: Appearance) -> Scan:
    """What the calcium in this mask adds to the scan, around the mask and on its grid."""
    margin = MARGIN_SIGMAS * max(look.blur.in_slice, look.blur.across)
    box = scan.crop_around(calcium.corners(), margin)
    glow, dense = (Scan(np.zeros(box.voxels.shape, kind), box.ijk_to_ras) for kind in (np.float32, bool))
    spots = calcium.to_ras(np.argwhere(calcium.voxels)[:, ::-1])
    ijk = np.rint(box.to_ijk(spots)).astype(int)
    dense.voxels[tuple(ijk.T[::-1])] = True

    # The voxels themselves lack the blur that interpolating them adds.
    widths = look.blur.along((scan.ijk_to_ras[:3, :3] / scan.spacing).T) / scan.spacing
    sigmas = np.sqrt(np.maximum(widths**2 - 1 / 6, 0.1))[::-1]
    contrast = look.contrast
    for cluster in np.split(spots, np.flatnonzero(np.diff(ijk[:, 2]) * scan.spacing[2] > 2 * margin) + 1):
        seen, mask, added = (each.crop_around(cluster, margin).voxels for each in (box, dense, glow))
        relative = np.nan_to_num((seen.astype(np.float32) - look.tissue) / contrast, posinf=0, neginf=0)
        np.maximum(added, contrast * _glow(relative, mask, sigmas), out=added)
    return glow


def _glow(image: Array, mask: Array, sigmas: Array) -> Array:
    """Accelerated projected gradient descent on a sharp image whose blur is `image`. Blood is 1 and tissue 0."""
    along_k, along_j, along_i = (
        ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, mode="reflect")
        for size, sigma in zip(image.shape, sigmas, strict=True)
    )

    def blurred(values: Array) -> Array:
        return (along_k @ (along_j @ values @ along_i).reshape(len(values), -1)).reshape(values.shape)

    # Other bright things, such as bone, are free too, as long as they keep their distance.
    beside = ndimage.binary_dilation(mask, iterations=int(np.ceil(2 * sigmas.max())))
    highest = np.where(mask | (~beside & (image > 1.2)), np.inf, 1.0).astype(np.float32)
    lowest = np.minimum(image, 0) - 0.05
    steps = np.where(mask, 1.0, OUTSIDE_STEP).astype(np.float32)
    sharp = ahead = np.minimum(image, highest)
    for round_ in range(ROUNDS):
        improved = np.clip(ahead + steps * blurred(image - blurred(ahead)), lowest, highest)
        sharp, ahead = improved, improved + round_ / (round_ + 3) * (improved - sharp)

    density = np.maximum(ndimage.maximum_filter(sharp, 3), 1.5)
    is_calcium = np.interp((sharp - 1) / (density - 1), EDGE_SHARES, (0, 1)).astype(np.float32)
    return blurred(mask * (np.maximum(sharp - 1, 0) + is_calcium))
