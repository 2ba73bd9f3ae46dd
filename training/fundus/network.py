"""The centerline network in PyTorch, and its fit."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bayesvessel.forest.centerlines import BLOCK, LAYERS_DOWN, LAYERS_UP, NEAR_PIXELS, WIDTH, Map
from bayesvessel.model.arrays import Array

from ..networks import fastest_precision, fit, matrix_of
from .examples import Example
from .simulation import log_uniform

CROP, BATCH = 80, 8
CREST_WIDTH = 1.1  # pixels
CLUTTERED_SHARE = 0.4
ZOOM = (0.72, 1.22)  # the survey's estimate of the main diameter errs by about this


class CenterlineNetwork(nn.Module):
    """What `bayesvessel.forest.centerlines.evaluate` computes."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(9 * BLOCK**2, WIDTH), nn.Linear(WIDTH, len(Map) * BLOCK**2)
        self.layers = nn.ModuleList(nn.Linear(9 * WIDTH, WIDTH) for _ in range(sum(LAYERS_DOWN + LAYERS_UP)))
        self.last.weight.data *= 0.1
        self.last.bias.data -= 2

    def forward(self, relief: Tensor) -> Tensor:
        blocks = functional.pixel_unshuffle(torch.asinh(relief), BLOCK).contiguous(memory_format=torch.channels_last)
        state, layers, finer = _rectified_convolution(blocks, self.first), iter(self.layers), list[Tensor]()
        for count in LAYERS_DOWN:
            state = functional.avg_pool2d(state, 2) if finer else state
            for _ in range(count):
                state = state + _rectified_convolution(state, next(layers))
            finer.append(state)
        finer.pop()
        for count in LAYERS_UP[::-1]:
            state = finer.pop() + functional.interpolate(state, scale_factor=2.0)
            for _ in range(count):
                state = state + _rectified_convolution(state, next(layers))
        return functional.pixel_shuffle(self.last(state.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).float(), BLOCK)

    def arrays(self) -> dict[str, Array]:
        layers = np.stack([matrix_of(layer) for layer in self.layers])
        arrays = {"first": matrix_of(self.first), "layers": layers, "last": matrix_of(self.last)}
        return {name: np.ascontiguousarray(values) for name, values in arrays.items()}


def _rectified_convolution(state: Tensor, layer: nn.Linear) -> Tensor:
    kernels = layer.weight.view(WIDTH, 3, 3, -1).permute(0, 3, 1, 2)
    return torch.relu(functional.conv2d(state, kernels, layer.bias, padding=1))


class Crops:
    """Turned, zoomed and spoilt at random. Each set has its share, however many examples it holds."""

    def __init__(self, sets: list[tuple[float, list[Example]]], clutter: list[Array], seed: int) -> None:
        self._examples = [torch.tensor(one.layers()) for _, some in sets for one in some]
        chances = np.concatenate([np.full(len(some), share / len(some)) for share, some in sets])
        self._chances, self._clutter = chances / chances.sum(), [torch.tensor(one[None]) for one in clutter]
        self._random = np.random.default_rng(seed)
        self._offsets = torch.tensor(np.moveaxis(np.indices((CROP, CROP)), 0, -1) - CROP / 2, dtype=torch.float32)

    def batch(self) -> Tensor:
        """(BATCH, 3, CROP, CROP): the relief, the distance to a centerline, and 1 in the field of view."""
        return torch.stack([self._one(n) for n in self._random.choice(len(self._chances), BATCH, p=self._chances)])

    def _one(self, number: int) -> Tensor:
        random, zoom = self._random, log_uniform(self._random, *ZOOM)
        relief, distance, depth = self._cut(self._examples[number], zoom)
        if (depth < 1).float().mean() > 0.5:  # little is to be learnt in a corner of the surround
            relief, distance, depth = self._cut(self._examples[number], zoom)
        relief = relief * log_uniform(random, 0.6, 1.6)
        if random.random() < CLUTTERED_SHARE:
            relief = relief + self._cut(self._clutter[random.integers(len(self._clutter))], 1.0)[0]
        if depth.min() < 1:  # cameras dim, glow or ring towards their rim, each in its own way
            for _ in range(2):
                band = (depth - random.uniform(-2, 9)) / log_uniform(random, 1.2, 7)
                relief = relief + random.normal(0, 0.6) * torch.exp(-(band**2))
        relief = relief + random.uniform(-1.0, 0.8) * (_blurred(relief) - relief)
        noise = torch.randn(CROP, CROP)
        noise = noise + random.random() * (2.5 * _blurred(noise) - noise)
        return torch.stack([relief + max(random.uniform(-0.04, 0.18), 0) * noise, distance * zoom, depth > 0.9])

    def _cut(self, layers: Tensor, zoom: float) -> Tensor:
        random, size = self._random, np.array(layers.shape[:0:-1])
        turn, margin = random.uniform(0, 2 * np.pi), np.minimum(CROP / 2, size / 2)
        matrix = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) * (1, random.choice([-1, 1]))
        centre = 2 * random.uniform(margin, size - margin) / size - 1
        grid = self._offsets @ torch.tensor(2 * matrix / zoom / size).float() + torch.tensor(centre).float()
        return functional.grid_sample(layers[None], grid[None], "bicubic", "reflection", align_corners=False)[0]


def _blurred(image: Tensor) -> Tensor:
    padded = functional.pad(image[None], (1, 1, 1, 1), "replicate")[0]
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def fit_centerlines(network: CenterlineNetwork, crops: Crops, steps: int, rate: float) -> None:
    def losses() -> dict[str, Tensor]:
        relief, distance, inside = crops.batch().unbind(1)
        with fastest_precision():
            maps = network(relief[:, None])
        wanted = {
            Map.CREST: torch.exp(-0.5 * (distance / CREST_WIDTH) ** 2),
            Map.NEAR: torch.clamp(NEAR_PIXELS + 0.5 - distance, 0, 1),
        }
        loss = functional.binary_cross_entropy_with_logits
        return {name.name.lower(): loss(maps[:, name], values, inside) for name, values in wanted.items()}

    fit(network, losses, steps, rate)
