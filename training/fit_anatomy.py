"""Fitting the anatomical model to simulated graphs."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss
from torch.nn.functional import cross_entropy, embedding, pad

from bayesvessel.anatomy.context import Context
from bayesvessel.anatomy.labels import (
    ANCHOR_FEATURES,
    DOWNSTREAM,
    GUESS_BEFORE,
    LAYER_REACHES,
    RIGHT,
    bearings,
    taps_of,
)
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import Part

from .graphs import Example, random_example, random_tree
from .networks import fit, matrix_of

WIDTH, TAPS = 64, 5
VIEWS_PER_PERSON, FOREIGN_PER_PERSON = 8, 2
PIECES_PER_STEP = 3500


class AnatomyNetwork(nn.Module):
    """What `bayesvessel.anatomy.labels.label` computes."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(features, WIDTH), nn.Linear(WIDTH, RIGHT + 1)
        self.layers = nn.ModuleList(nn.Linear(TAPS * WIDTH, WIDTH) for _ in LAYER_REACHES)
        self.last_guesses = nn.ModuleList(nn.Linear(WIDTH, DOWNSTREAM) for _ in GUESS_BEFORE)
        self.told = nn.ModuleList(nn.Linear(WIDTH + ANCHOR_FEATURES, WIDTH) for _ in GUESS_BEFORE)
        self.last.weight.data *= 0.1

    def forward(self, features: Tensor, taps: Tensor, contexts: list[Context]) -> list[Tensor]:
        """The guesses, then the outputs."""
        state, guesses = torch.relu(self.first(features)), list[Tensor]()
        for number, (layer, rows) in enumerate(zip(self.layers, taps, strict=True)):
            if number in GUESS_BEFORE:
                guesses.append(self.last_guesses[len(guesses)](state).float())
                each = guesses[-1].detach().split([len(context.sizes) for context in contexts])
                told = np.concatenate(
                    [bearings(guess.numpy(), context) for guess, context in zip(each, contexts, strict=True)]
                )
                state = state + torch.relu(
                    self.told[len(guesses) - 1](torch.cat([state, torch.from_numpy(told).to(state)], dim=1))
                )
            state = state + torch.relu(layer(embedding(rows, pad(state, (0, 0, 0, 1))).flatten(1)))
        return [*guesses, self.last(state).float()]


def make_examples(seed: int, people: range) -> list[Example]:
    examples = []
    for person in people:
        random = np.random.default_rng([seed, person, 2])
        trees = [random_tree(random)] * VIEWS_PER_PERSON + [None] * FOREIGN_PER_PERSON
        for example in filter(None, (random_example(tree, random) for tree in trees)):
            small = example.context._replace(features=example.context.features.astype(np.float16), piece_of=np.zeros(0))
            examples.append(example._replace(context=small))
    return examples


def _batch(examples: list[Example], random: np.random.Generator) -> tuple[list[Context], list[Tensor]]:
    chosen, count = [], 0
    while count < PIECES_PER_STEP:
        chosen.append(examples[random.integers(len(examples))])
        count += len(chosen[-1].parts)
    sizes = [len(example.parts) for example in chosen]
    taps = [taps_of(example.context) for example in chosen]
    taps = [
        np.where(rows == size, count, rows + end - size)
        for rows, size, end in zip(taps, sizes, np.cumsum(sizes), strict=True)
    ]
    columns = ([one.context.features for one in chosen], *zip(*(one[1:] for one in chosen), strict=True))
    weights = np.repeat(np.maximum(sizes, 100) ** -0.5, sizes).astype(
        np.float32
    )  # a small crop matters as a whole scan does
    return [one.context for one in chosen], [
        torch.from_numpy(values) for values in (np.concatenate(taps, axis=1), *map(np.concatenate, columns), weights)
    ]


def fit_anatomy(
    examples: list[Example], steps: int, seed: int, network: AnatomyNetwork | None = None
) -> dict[str, Array]:
    network, random = network or AnatomyNetwork(examples[0].context.features.shape[1]), np.random.default_rng(seed)

    def losses() -> dict[str, Tensor]:
        contexts, (taps, features, parts, downstream, side, weights) = _batch(examples, random)
        with torch.autocast("cpu", torch.bfloat16):
            *guesses, outputs = network(features.float(), taps, contexts)
        both, difference = outputs[::2] + outputs[1::2], outputs[::2] - outputs[1::2]
        parts, downstream, side = parts[::2], downstream[::2].float(), side[::2].float()
        weights = weights[::2] * (1 + (parts >= Part.COMMON_CAROTID))
        flow = logistic_loss(difference[:, DOWNSTREAM], downstream, reduction="none")
        return {
            "part": (cross_entropy(both[:, :DOWNSTREAM], parts, reduction="none") * weights).sum() / weights.sum(),
            "guesses": sum(
                0.25 * (cross_entropy(guess[::2] + guess[1::2], parts, reduction="none") @ weights) for guess in guesses
            )
            / weights.sum(),
            "flow": 0.5 * (flow * (parts != Part.VEIN)).mean(),
            "side": 0.3 * (logistic_loss(both[:, RIGHT], (side + 1) / 2, reduction="none") * side.abs()).mean(),
        }

    fit(network, losses, steps, 3e-3)
    stacks = {"layers": network.layers, "guesses": network.last_guesses, "told": network.told}
    arrays = {name: np.stack([matrix_of(layer) for layer in layers]) for name, layers in stacks.items()}
    return arrays | {"first": matrix_of(network.first), "last": matrix_of(network.last)}
