"""Many scenes' examples, kept on disk in shards so that fitting can start again without simulating again."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bayesvessel.imaging.network import Network
from bayesvessel.phantom.painting import random_texture

from .examples import Examples, Sampler
from .scanner import acquire
from .scenes import random_scene

SCENES_PER_SHARD = 100
PER_SCENE = {"on": 440, "off": 330, "sections": 500}


def write_shard(folder: Path, seed: int, number: int, network: Network | None, scenes: int = SCENES_PER_SHARD) -> None:
    """An earlier observation network, if there is one, shows which look-alikes are worth learning."""
    texture = random_texture(np.random.default_rng([seed, number]))
    parts: dict[str, list[Examples]] = {kind: [] for kind in PER_SCENE}
    for scene_number in range(scenes):
        random = np.random.default_rng([seed, number, scene_number, 1])
        scene = random_scene(random, texture)
        sampler = Sampler(scene, acquire(scene, random), random, network)
        parts["on"].append(sampler.on_vessels(PER_SCENE["on"]))
        parts["off"].append(sampler.off_vessels(PER_SCENE["off"]))
        parts["sections"].append(sampler.sections(PER_SCENE["sections"]))
    for kind, examples in parts.items():
        arrays = {key: np.concatenate([one[key] for one in examples]).astype(np.float16) for key in examples[0]}
        np.savez(folder / f"{kind}-{number:03}.npz", allow_pickle=False, **arrays)


def read_shards(folder: Path, kind: str) -> Examples:
    shards = [np.load(path) for path in sorted(folder.glob(f"{kind}-*.npz"))]
    ends = np.cumsum([len(shard["kind" if "kind" in shard else "least"]) for shard in shards])
    whole = {key: np.empty((ends[-1], *values.shape[1:]), np.float16) for key, values in shards[0].items()}
    for shard, end in zip(shards, ends, strict=True):
        for key, values in shard.items():
            whole[key][end - len(values) : end] = values
    return whole
