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
from bayesvessel.imaging.network import Network
from bayesvessel.model.arrays import Array
from bayesvessel.tracking.observation import OUTPUTS

from .corpus import SCENES_PER_SHARD, write_shard
from .fit_anatomy import fit_anatomy, make_examples
from .fit_confidence import fit_confidence, tracked_points
from .fit_spokes import fit_observation, fit_sections
from .networks import SpokeNetwork, save_weights

# Each round simulates scenes, finds in them where the last round's network goes astray, and fits on.
ROUNDS = ((400, 4000), (1000, 12_000), (1400, 18_000))  # scenes, steps
SECTION_STEPS, PEOPLE, ANATOMY_STEPS, CONFIDENCE_SCENES = 16_000, 2000, 10_000, 300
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


def anatomy_from(seed: int, people: int, steps: int) -> dict[str, Array]:
    return fit_anatomy(make_examples(seed, range(people)), steps, seed)


def refit(out: Path, seed: int, effort: float) -> None:
    def scaled(count: int) -> int:
        return max(round(effort * count), 2)

    network, frozen, shard, weights = None, None, 0, dict[str, Any]()
    with tempfile.TemporaryDirectory() as scratch, Parallel(WORKERS) as both:
        for number, (scenes, steps) in enumerate(ROUNDS):
            (folder := Path(scratch) / str(number)).mkdir()
            sizes = np.diff(np.r_[0 : scaled(scenes) : SCENES_PER_SHARD, scaled(scenes)])
            both(delayed(write_shard)(folder, seed, shard + place, frozen, size) for place, size in enumerate(sizes))
            shard += len(sizes)
            jobs: dict[str, tuple[Any, ...]] = {"observation": (observation_round, folder, scaled(steps), network)}
            if number == len(ROUNDS) - 2:
                jobs["anatomy"] = anatomy_from, seed, scaled(PEOPLE), scaled(ANATOMY_STEPS)
            if number == len(ROUNDS) - 1:
                jobs["sections"] = fit_sections, folder, scaled(SECTION_STEPS), None
            weights |= zip(jobs, both(delayed(seeded)(seed + number, *job) for job in jobs.values()), strict=True)
            network = weights["observation"]
            weights["observation"] = network.arrays()
            frozen = Network(*(np.ascontiguousarray(weights["observation"][field]) for field in Network._fields))
            shutil.rmtree(folder)
    assert frozen is not None
    weights["confidence"] = fit_confidence(*tracked_points(seed, range(max(scaled(CONFIDENCE_SCENES), 10)), frozen))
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
