"""Refits every shipped weight from a seed: `python -m training`, from the project's root."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed

import bayesvessel
from bayesvessel.imaging.network import Network, load_weights, network_of

from .corpus import SCENES_PER_SHARD, write_shard
from .fit_anatomy import fit_anatomy
from .fit_confidence import fit_confidence, tracked_points
from .fit_spokes import Weights, fit_observation, fit_sections
from .fundus.stage import fit_forest
from .networks import save_weights
from .surveys import surveys_of

type Job = tuple[Any, ...]  # a function, then its arguments

# Each round simulates scenes, finds in them where the last round's network goes astray, and fits on.
ROUNDS = ((400, 4000), (1000, 11_000), (1400, 17_000))  # scenes, steps
SECTION_STEPS, ANATOMY_STEPS, CONFIDENCE_SCENES = 16_000, 12_000, 300
PEOPLE = 450  # scanned and searched in each of three batches: one while the second round is fitted, two at the end
WORKERS = 2


def seeded(seed: int, work: Callable[..., Any], *arguments: Any) -> Any:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(work in (fit_observation, fit_sections, fit_anatomy))  # SciPy's KDTree cannot bear it
    return work(*arguments)


def confidence_from(seed: int, scenes: int, network: Network) -> Weights:
    return fit_confidence(*tracked_points(seed, range(scenes), network))


def refit(seed: int, effort: float, start: dict[str, Weights], photographs: list[Path]) -> dict[str, Weights]:
    """Each network that is in `start` is fitted on from there."""

    def scaled(count: int) -> int:
        return max(round(effort * count), 2)

    def observer() -> Network | None:
        return network_of(found["observation"]) if "observation" in found else None

    def surveying(batch: int) -> Job:
        return surveys_of, seed, range(batch * scaled(PEOPLE), (batch + 1) * scaled(PEOPLE)), observer()

    def run(**jobs: Job) -> dict[str, Any]:
        return dict(zip(jobs, both(delayed(seeded)(seed + shard, *job) for job in jobs.values()), strict=True))

    shard, found = 0, dict[str, Any](start)
    with tempfile.TemporaryDirectory() as scratch, Parallel(WORKERS) as both:
        for number, (scenes, steps) in enumerate(ROUNDS):
            (folder := Path(scratch) / str(number)).mkdir()
            sizes = np.diff(np.r_[0 : scaled(scenes) : SCENES_PER_SHARD, scaled(scenes)])
            run(**{str(n): (write_shard, folder, seed, shard + n, observer(), size) for n, size in enumerate(sizes)})
            shard += len(sizes)
            sections = (fit_sections, folder, scaled(SECTION_STEPS), start.get("sections"))
            beside = ({}, {"surveys": surveying(0)}, {"sections": sections})[number]
            found |= run(observation=(fit_observation, folder, scaled(steps), found.get("observation")), **beside)
            shutil.rmtree(folder)
        batches = (found.pop("surveys"), *run(one=surveying(1), other=surveying(2)).values())
        found |= run(
            anatomy=(fit_anatomy, list(chain(*batches)), scaled(ANATOMY_STEPS), seed, start.get("anatomy")),
            confidence=(confidence_from, seed, max(scaled(CONFIDENCE_SCENES), 10), observer()),
            **({"forest": (fit_forest, photographs, seed, effort)} if photographs else {}),
        )
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on all scenes and steps")
    parser.add_argument("--resume", action="store_true", help="go on from the shipped networks; use a new seed")
    parser.add_argument("--photographs", type=Path, nargs="+", default=[], help="labelled sets, for the 2D forest")
    parser.add_argument("--out", type=Path, default=Path(bayesvessel.__file__).parent / "weights")
    options = parser.parse_args()
    shipped = {name: load_weights(name) for name in ("observation", "sections", "anatomy") if options.resume}
    options.out.mkdir(parents=True, exist_ok=True)
    for name, arrays in refit(options.seed, options.effort, shipped, options.photographs).items():
        save_weights(options.out / f"{name}.npz", arrays)
