"""The paper's local features: in each windowed block, a Gaussian profile on a linear background, fitted by EM."""

import numpy as np

from ...imaging.kernels import inlined, kernel
from ...model.arrays import Array

ITERATIONS = 5
WINDOW_VARIANCE = 1 / 3 - 2 / np.pi**2  # of the cosine window, in squared block sides
FEATURE = np.dtype(
    [(name, "f4") for name in ("z", "y", "x", "axis_z", "axis_y", "axis_x", "width", "amplitude", "strength")]
)


def local_features(image: Array, block: int, faintest: float) -> Array:
    """A FEATURE for each block of a (z, y, x) image. Its strength is its amplitude if it is a line, 0 if a blob.

    Blocks with no pixel above `faintest` are left at zero.
    """
    dimensions = 2 if len(image) == 1 else 3
    peaks = image
    for direction, size in enumerate(image.shape):
        peaks = np.maximum.reduceat(peaks, np.arange(0, size, block), direction)
    blocks = np.argwhere(peaks > faintest)
    centres = (blocks * block + (block - 1) / 2) * (dimensions == 3, 1, 1)
    means, covariances, heights = _fit_blocks(image, np.ascontiguousarray(centres), block)

    # What was fitted is the vessel times the window, which is nearly a Gaussian too: divide that out.
    variances, axes = np.linalg.eigh(covariances[:, -dimensions:, -dimensions:])
    window = WINDOW_VARIANCE * block**2
    across = variances[:, :-1].mean(axis=1)
    widening = 1 / np.maximum(1 - across / window, 0.4)
    axis = np.pad(axes[:, :, -1], [(0, 0), (3 - dimensions, 0)])
    along = (means * axis).sum(axis=1, keepdims=True) * axis
    points = centres + along + (means - along) * widening[:, None]
    amplitude = heights * np.exp(np.minimum(((means - along) ** 2).sum(axis=1) * widening / (2 * window), 1))
    strength = np.maximum(amplitude, 0) * np.sqrt(1 - np.minimum(across / variances[:, -1], 1))
    features = np.zeros(peaks.shape, FEATURE)
    columns = (*points.T, *axis.T, np.sqrt(across * widening), amplitude, strength)
    for name, values in zip(FEATURE.names or (), columns, strict=True):
        features[name][tuple(blocks.T)] = values
    return features


@inlined
def _window(image: Array, centre: Array, block: int, samples: Array) -> int:
    """Fills rows of z, y, x (from the centre), value and weight, for a window twice the block's side."""
    count, stride = 0, max(block // 8, 1)
    z, y, x = centre[0], centre[1], centre[2]
    taper = np.cos(np.pi / 2 * np.arange(2 * block + 1) / (2 * block)) ** 2  # by half pixels
    for k in range(max(int(z) + 1 - block, 0), min(int(z) + 1 + block, image.shape[0]), stride):
        for j in range(max(int(y) + 1 - block, 0), min(int(y) + 1 + block, image.shape[1]), stride):
            for i in range(max(int(x) + 1 - block, 0), min(int(x) + 1 + block, image.shape[2]), stride):
                samples[count, 0], samples[count, 1], samples[count, 2] = k - z, j - y, i - x
                samples[count, 3] = image[k, j, i]
                samples[count, 4] = taper[int(2 * abs(k - z))] * taper[int(2 * abs(j - y))] * taper[int(2 * abs(i - x))]
                count += 1
    return count


@inlined
def _invert(matrix: Array, inverse: Array) -> None:
    """Of a symmetric 3x3 matrix."""
    for a in range(3):
        for b in range(3):
            c, d, e, f = (a + 1) % 3, (a + 2) % 3, (b + 1) % 3, (b + 2) % 3
            inverse[a, b] = matrix[c, e] * matrix[d, f] - matrix[c, f] * matrix[d, e]
    inverse /= matrix[0, 0] * inverse[0, 0] + matrix[0, 1] * inverse[0, 1] + matrix[0, 2] * inverse[0, 2]


@kernel
def _fit_blocks(image: Array, centres: Array, block: int) -> tuple[Array, Array, Array]:
    """Equations 4 to 6 of the paper, alternating with a weighted plane through what the Gaussian leaves."""
    means, covariances, heights = np.zeros((len(centres), 3)), np.zeros((len(centres), 3, 3)), np.zeros(len(centres))
    samples, precision = np.empty(((2 * block) ** 3, 5)), np.empty((3, 3))
    moments, plane_sums, plane_norms, plane = np.empty((4, 4)), np.empty(4), np.empty(4), np.empty(4)
    for index in range(len(centres)):
        count, mean, covariance = _window(image, centres[index], block, samples), means[index], covariances[index]
        plane[:] = 0
        for a in range(3):
            covariance[a, a] = block**2
        for iteration in range(ITERATIONS):
            _invert(covariance, precision)
            moments[:], plane_sums[:], plane_norms[:] = 0, 0, 1e-9
            match, energy = 0.0, 1e-9
            for row in range(count):
                place, value, weight = (
                    (samples[row, 0], samples[row, 1], samples[row, 2], 1.0),
                    samples[row, 3],
                    samples[row, 4],
                )
                squared, background = 0.0, plane[3]
                for a in range(3):
                    background += plane[a] * place[a]
                    for b in range(3):
                        squared += (place[a] - mean[a]) * precision[a, b] * (place[b] - mean[b])
                bell = np.exp(-0.5 * squared) if squared < 16 else 0.0
                product = weight * (value - background) * bell
                match, energy = match + product, energy + bell * bell
                off_profile = weight * (1 - bell) ** 8
                for a in range(4):
                    plane_sums[a] += off_profile * (value - background) * place[a]
                    plane_norms[a] += off_profile * place[a] ** 2
                    for b in range(4):
                        moments[a, b] += max(product, 0.0) * place[a] * place[b]
            if moments[3, 3] <= 0:
                break
            heights[index] = match / energy
            for a in range(4):  # once the profile has settled; in half steps, as the terms are not orthogonal
                plane[a] += 0.5 * plane_sums[a] / plane_norms[a] * (iteration > 1)
            for a in range(3):
                mean[a] = moments[a, 3] / moments[3, 3]
            for a in range(3):
                for b in range(3):
                    covariance[a, b] = 2 * (moments[a, b] / moments[3, 3] - mean[a] * mean[b]) + 0.05 * (a == b)
    return means, covariances, heights
