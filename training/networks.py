"""The spoke network in PyTorch, and the loop that fits any network."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bayesvessel.imaging.network import TAPS, WIDTH
from bayesvessel.imaging.spokes import COSINES, FEATURES, SINES, SPOKES
from bayesvessel.model.arrays import Array

HARMONIC = torch.tensor(np.c_[COSINES, SINES] * 2 / SPOKES, dtype=torch.float32)


class SpokeNetwork(nn.Module):
    """What `bayesvessel.imaging.network.evaluate` computes."""

    def __init__(self, outputs: int, width: int = WIDTH, depth: int = 6) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(FEATURES, width), nn.Linear(width, outputs)
        self.layers = nn.ModuleList(nn.Linear(len(TAPS) * width, width, bias=False) for _ in range(depth))
        self.pooled = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(depth))
        self.last.weight.data *= 0.1

    def forward(self, features: Tensor) -> Tensor:
        state = torch.relu(self.first(features.transpose(0, 1)))  # spokes first, so that turning them moves blocks
        for layer, pooled in zip(self.layers, self.pooled, strict=True):
            taps = torch.cat([torch.roll(state, -tap, 0) for tap in TAPS], dim=2)
            state = state + torch.relu(layer(taps) + pooled(torch.cat([state.mean(0), state.amax(0)], dim=1)))
        return self.last(state).transpose(0, 1).float()

    def named_layers(self) -> dict[str, nn.Module]:
        return {"first": self.first, "layers": self.layers, "pooled": self.pooled, "last": self.last}


def matrix_of(layer: nn.Module) -> Array:
    """Inputs by outputs, with any bias as the last row. A list of layers gives a stack of those."""
    if isinstance(layer, nn.ModuleList):
        return np.stack([matrix_of(one) for one in layer])
    return torch.cat([part.detach().reshape(len(part), -1).T for part in layer.parameters()]).numpy()


def arrays_of(layers: dict[str, nn.Module]) -> dict[str, Array]:
    return {name: matrix_of(layer) for name, layer in layers.items()}


def load_layers(layers: dict[str, nn.Module], arrays: dict[str, Array]) -> None:
    """The reverse of `arrays_of`."""
    for name, layer in layers.items():
        is_list = isinstance(layer, nn.ModuleList)
        for one, matrix in zip(layer if is_list else [layer], arrays[name] if is_list else [arrays[name]], strict=True):
            one.weight.data = torch.tensor(matrix[: one.in_features].T.copy())
            if one.bias is not None:
                one.bias.data = torch.tensor(matrix[-1])


def save_weights(path: Path, arrays: dict[str, Array]) -> None:
    np.savez_compressed(path, allow_pickle=False, **{key: values.astype(np.float16) for key, values in arrays.items()})


def fastest_precision() -> torch.autocast:
    """16 bits halve the time on a processor that has instructions for them, and multiply it on any other."""
    is_native = any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
    return torch.autocast("cpu", torch.bfloat16, enabled=is_native)


def robust(error: Tensor, width: float) -> Tensor:
    """Like the absolute error, but smooth within `width` of zero."""
    return torch.sqrt(error**2 + width**2) - width


def laplace(error: Tensor, log_scale: Tensor) -> Tensor:
    """Fits an error's size and leaves the estimate alone. The scale is the mean absolute error."""
    return error.detach().abs() * torch.exp(-log_scale) + log_scale


def fit(network: nn.Module, losses: Callable[[], dict[str, Tensor]], steps: int, rate: float) -> None:
    """Muon for the hidden matrices and Adam for the rest, with a rate that falls to nothing."""
    hidden = [values for name, values in network.named_parameters() if values.ndim == 2 and "last" not in name]
    others = [values for name, values in network.named_parameters() if values.ndim != 2 or "last" in name]
    optimizers = [
        torch.optim.Muon(hidden, rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate / 2, betas=(0.9, 0.98), weight_decay=0.0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(one, lambda n: min((n + 1) / 100, 1, 1.3 * (1 - n / steps)))
        for one in optimizers
    ]
    means: dict[str, float] = {}
    start, every = time.perf_counter(), max(steps // 12, 1)
    for step in range(1, steps + 1):
        parts = losses()
        torch.stack(list(parts.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        means = {name: means.get(name, 0.0) + loss.item() / every for name, loss in parts.items()}
        if step % every == 0:
            print(
                f"{step}/{steps}, {time.perf_counter() - start:.0f} s:",
                *(f"{k} {v:.3f}" for k, v in means.items()),
                flush=True,
            )
            means = {}
