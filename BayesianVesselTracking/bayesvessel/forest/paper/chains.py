"""Several Markov chains side by side: coarse to fine, then sampling, then cooling to a mode."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import joblib
import numpy as np

from ...model import topology
from ...model.arrays import Array
from ...progress import Progress
from ..uncounted import seed_this_thread
from . import stepping
from .prior import Model
from .proposals import Guide
from .sample import Sample
from .state import empty_chain

BURN_IN_SHARE = 0.4
SAMPLES_PER_CHAIN = 8
COOLING = (0.7, 0.5, 0.35, 0.2, 0.1)
COOLING_SHARE = 0.3  # of a chain's length
FEWEST_VERTICES = 200  # a sweep is never shorter than for this many: small forests can afford to mix well
MOST_TRIES_AT_ONCE = 200_000  # between two chances to cancel


def guide_from(features: Array, block: int) -> Guide:
    strengths = features["strength"].ravel().astype(float)
    running = np.r_[0, np.cumsum(strengths**2 + 0.05 * np.mean(strengths**2) + 1e-12)]
    return Guide(features, float(block), running / running[-1])


class Walker:
    """A chain with its own random numbers, which may run on any thread."""

    def __init__(self, image: Array, model: Model, start: Sample, random: np.random.Generator) -> None:
        self.model, self.random = model, random
        self.chain = empty_chain(image, 4 * len(start.parents) + 20_000)
        self.tally = np.zeros((len(stepping.MOVES), 2), np.int64)
        stepping.plant(self.chain, model, start.points, start.parents, start.profiles)

    def advance(self, guide: Guide, tries: int, temperature: float = 1.0) -> None:
        seed_this_thread(int(self.random.integers(2**31)))
        stepping.run(self.chain, self.model, guide, tries, temperature, self.tally)

    @property
    def log_posterior(self) -> float:
        totals = self.chain.totals[0]
        return float(totals["log_prior"] + self.model.precision * totals["fit"])

    def sample(self) -> Sample:
        live = self.chain.order[: self.chain.totals[0]["count"]]
        vertices = self.chain.vertices[live]
        return Sample(
            np.column_stack([vertices[name] for name in "zyx"]),
            topology.subset(self.chain.vertices["parent"], live),
            np.column_stack([vertices["log_width"], vertices["log_amplitude"]]),
        )


@dataclass(frozen=True, eq=False)
class Run:
    mode: Sample
    samples: list[list[Sample]]  # of each chain
    log_posteriors: Array  # (chains, samples)
    tally: Array  # proposals and acceptances of each move


def run_chains(walkers: list[Walker], guides: list[Guide], sweeps: int, progress: Progress) -> Run:
    """`guides` go from coarse to fine. The finest alone guides once samples are kept, so that these are exact."""
    vertices = max(np.mean([walker.chain.totals[0]["count"] for walker in walkers]), FEWEST_VERTICES)
    length, done = sweeps * vertices * stepping.TRIES_PER_SWEEP, 0.0

    with ThreadPoolExecutor(min(len(walkers), joblib.cpu_count())) as pool:

        def advance(some: list[Walker], guide: Guide, share: float, temperature: float, stage: str) -> None:
            nonlocal done
            parts = int(share * length / MOST_TRIES_AT_ONCE) + 1
            tries = int(share * length / parts)
            for _ in range(parts):
                progress(done / (1 + COOLING_SHARE), stage)
                list(pool.map(lambda walker: walker.advance(guide, tries, temperature), some))
                done += share / parts

        weights = 3.0 ** np.arange(len(guides))
        for guide, weight in zip(guides, weights / weights.sum(), strict=True):
            advance(walkers, guide, BURN_IN_SHARE * weight, 1.0, "Settling the chains")
        kept = []
        for _ in range(SAMPLES_PER_CHAIN):
            advance(walkers, guides[-1], (1 - BURN_IN_SHARE) / SAMPLES_PER_CHAIN, 1.0, "Sampling forests")
            kept.append([(walker.sample(), walker.log_posterior) for walker in walkers])
        tally = np.sum([walker.tally for walker in walkers], axis=0)
        best = max(walkers, key=lambda walker: walker.log_posterior)
        for temperature in COOLING:
            advance([best], guides[-1], COOLING_SHARE / len(COOLING), temperature, "Finding the likeliest forest")

    by_chain = list(zip(*kept, strict=True))
    samples = [[sample for sample, _ in chain] for chain in by_chain]
    return Run(best.sample().in_order(), samples, np.array([[value for _, value in c] for c in by_chain]), tally)
