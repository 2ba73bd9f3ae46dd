"""The default model's image: the crests of lines, drawn as ridges whose height is their evidence."""

import numpy as np

from ..imaging.kernels import kernel
from ..model.arrays import Array
from .ridges import Ridges

RIDGE_WIDTH = 1.1  # pixels
DOUBT_RANGE = {2: (1.8, 2.25), 3: (2.0, 2.7)}  # in noise levels: where crests of noise may give way to vessels'
CLEAR_SCORE = 3.0
CROWDING = 2.2  # crests per unit of log score, over the number of clear ones, at which half are noise
BARREN_CROWDING = 12.0  # only an image with next to no vessels is this crowded beyond DOUBT_RANGE
EVIDENCE_AT_DOUBT = 0.6  # about the height at which a kernel of the usual amplitude begins to pay
FULL_EVIDENCE = 1.5


def doubtful_score(scores: Array, dimensions: int) -> float:
    """The score at which a crest is as likely noise as vessel, judged from the image's own crests.

    Vessels spread thinly over all log scores, so the clear ones tell their density. Noise crowds the low end.
    """
    logs, clear = np.sort(np.log(scores)), (scores > CLEAR_SCORE).sum()

    def crowded_up_to(low: float, high: float, crowding: float) -> float:
        candidates = np.linspace(np.log(low), np.log(high), 60)
        density = (np.searchsorted(logs, candidates + 0.08) - np.searchsorted(logs, candidates - 0.08)) / 0.16
        return float(np.exp(candidates[max((density > crowding * clear).sum() - 1, 0)]))

    low, high = DOUBT_RANGE[dimensions]
    doubt = crowded_up_to(low, high, CROWDING)
    return crowded_up_to(high, CLEAR_SCORE, BARREN_CROWDING) if doubt > 0.999 * high else doubt


def evidence_image(ridges: Ridges, shape: tuple[int, ...], sensitivity: float) -> Array:
    """Each crest as a thin Gaussian ridge whose height is its log score, up to a limit.

    One kernel then fits a vessel whatever its profile or central reflex, and the noise is alike everywhere.
    """
    image = np.zeros((1, *shape)[-3:], np.float32)
    heights = EVIDENCE_AT_DOUBT + np.log(ridges.scores * sensitivity / doubtful_score(ridges.scores, len(shape)))
    heights = np.minimum(heights, FULL_EVIDENCE)
    _draw_bells(
        image, np.pad(ridges.points, [(0, 0), (3 - len(shape), 0)])[heights > 0], heights[heights > 0], RIDGE_WIDTH
    )
    return image


@kernel
def _draw_bells(image: Array, points: Array, heights: Array, width: float) -> None:
    reach = int(3 * width)
    for row in range(len(points)):
        z, y, x = points[row]
        for k in range(max(round(z) - reach, 0), min(round(z) + reach + 1, image.shape[0])):
            for j in range(max(round(y) - reach, 0), min(round(y) + reach + 1, image.shape[1])):
                for i in range(max(round(x) - reach, 0), min(round(x) + reach + 1, image.shape[2])):
                    bell = np.exp(-((k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2) / (2 * width**2))
                    image[k, j, i] = max(image[k, j, i], heights[row] * bell)
