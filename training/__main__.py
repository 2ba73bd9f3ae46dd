"""Refits every shipped weight from a seed: `python -m training`, from the project's root."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed

import bayesvessel
from bayesvessel.imaging.network import Network, network_of
from bayesvessel.model.arrays import Array
from bayesvessel.tracking.observation import OUTPUTS

from .corpus import SCENES_PER_SHARD, write_shard
from .fit_anatomy import examples_of, fit_anatomy
from .fit_confidence import fit_confidence, tracked_points
from .fit_spokes import fit_observation, fit_sections
from .networks import SpokeNetwork, save_weights
from .surveys import Survey, surveys_of

Job = tuple[Any, ...]  # a function, then its arguments

# Each round simulates scenes, finds in them where the last round's network goes astray, and fits on.
ROUNDS = ((400, 4000), (1000, 11_000), (1400, 17_000))  # scenes, steps
SECTION_STEPS, ANATOMY_STEPS, CONFIDENCE_SCENES = 16_000, 12_000, 300
PEOPLE = 500  # scanned and searched in each of three batches: one while the second round is fitted, two at the end
WORKERS = 2


def seeded(seed: int, work: Callable[..., Any], *arguments: Any) -> Any:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return work(*arguments)


def observation_round(folder: Path, steps: int, earlier: SpokeNetwork | None) -> SpokeNetwork:
    network = earlier or SpokeNetwork(OUTPUTS)
    fit_observation(folder, steps, network)
    return network


def anatomy_from(surveys: list[Survey], steps: int, seed: int) -> dict[str, Array]:
    return fit_anatomy(examples_of(surveys, seed), steps, seed)


def confidence_from(seed: int, scenes: int, network: Network) -> dict[str, Array]:
    return fit_confidence(*tracked_points(seed, range(scenes), network))


def refit(out: Path, seed: int, effort: float) -> None:
    def scaled(count: int) -> int:
        return max(round(effort * count), 2)

    def surveying(batch: int) -> Job:
        return surveys_of, seed, range(batch * scaled(PEOPLE), (batch + 1) * scaled(PEOPLE)), frozen

    def run(**jobs: Job) -> dict[str, Any]:
        return dict(zip(jobs, both(delayed(seeded)(seed + shard, *job) for job in jobs.values()), strict=True))

    network, frozen, shard, weights = None, None, 0, dict[str, Any]()
    with tempfile.TemporaryDirectory() as scratch, Parallel(WORKERS) as both:
        for number, (scenes, steps) in enumerate(ROUNDS):
            (folder := Path(scratch) / str(number)).mkdir()
            sizes = np.diff(np.r_[0 : scaled(scenes) : SCENES_PER_SHARD, scaled(scenes)])
            both(delayed(write_shard)(folder, seed, shard + place, frozen, size) for place, size in enumerate(sizes))
            shard += len(sizes)
            beside = ({}, {"surveys": surveying(0)}, {"sections": (fit_sections, folder, scaled(SECTION_STEPS))})[
                number
            ]
            weights |= run(observation=(observation_round, folder, scaled(steps), network), **beside)
            network = weights["observation"]
            weights["observation"] = network.arrays()
            frozen = network_of(weights["observation"])
            shutil.rmtree(folder)
        batches = (weights.pop("surveys"), *run(one=surveying(1), other=surveying(2)).values())
        weights |= run(
            anatomy=(anatomy_from, [survey for batch in batches for survey in batch], scaled(ANATOMY_STEPS), seed),
            confidence=(confidence_from, seed, max(scaled(CONFIDENCE_SCENES), 10), frozen),
        )
    out.mkdir(parents=True, exist_ok=True)
    for name, arrays in weights.items():
        save_weights(out / f"{name}.npz", arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on all scenes and steps")
    parser.add_argument("--out", type=Path, default=Path(bayesvessel.__file__).parent / "weights")
    options = parser.parse_args()
    refit(options.out, options.seed, options.effort)
