"""Whether the chains agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..model.arrays import Array
from ..model.forest import Diagnostics


def split_r_hat(values: Array) -> float:
    """Gelman and Rubin's ratio for (chains, samples), with each chain cut in two. Near 1 when all mix alike."""
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]])
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt((half - 1) / half + between / max(within, between / 1e4))) if between > 0 else 1.0


def diagnose(
    quantities: Mapping[str, ArrayLike], chain_probabilities: Array, moves: Sequence[str], tally: Array
) -> Diagnostics:
    """Each quantity is (chains, samples), the probabilities are (chains, edges), and the tally is (moves, 2)."""
    is_agreed = np.ptp(chain_probabilities, axis=0) <= 0.5
    return Diagnostics(
        {name: split_r_hat(np.asarray(values)) for name, values in quantities.items()},
        float(is_agreed.mean()) if is_agreed.size else 1.0,
        {name: kept / max(tried, 1) for name, (tried, kept) in zip(moves, tally.tolist(), strict=True)},
        int(tally[:, 0].sum()),
    )
