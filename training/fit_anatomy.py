"""Fitting the anatomical model to the graphs that the search finds in simulated scans."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as logistic_loss
from torch.nn.functional import cross_entropy, embedding, embedding_bag, pad

from bayesvessel.anatomy.bridges import with_bridges
from bayesvessel.anatomy.context import OBSERVED, Context, context_of
from bayesvessel.anatomy.labels import (
    BEARINGS,
    DOWNSTREAM,
    GUESS_BEFORE,
    LAYER_REACHES,
    RIGHT,
    bearings,
    taps_of,
    views_of,
)
from bayesvessel.model.arrays import Array
from bayesvessel.model.course import Part

from .disease import wander
from .networks import fit, matrix_of
from .surveys import Survey, edge_truth

WIDTH, TAPS = 80, 5
PIECES_PER_STEP = 2600
ROUND_ROWS = 256  # PyTorch compiles anew for each size of matrix


class Example(NamedTuple):
    """A row for each pair of pieces."""

    context: Context
    parts: Array  # the share of its length that is each part
    downstream: Array  # and that runs downstream, in the first of the pair
    side: Array  # 1 for right, -1 for left, 0 where there is none or it cannot be told


class _Gather(torch.autograd.Function):
    """Rows of the state, or zeros for the row after the last. PyTorch's own gradient of this is many times slower."""

    @staticmethod
    def forward(saved: Any, state: Tensor, rows: Tensor) -> Tensor:
        saved.rows = rows.flatten().numpy()
        return embedding(rows, pad(state, (0, 0, 0, 1))).flatten(1)

    @staticmethod
    def backward(saved: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        order = np.argsort(saved.rows.astype(np.uint16), kind="stable")
        starts = np.r_[0, np.cumsum(np.bincount(saved.rows))][: len(slopes[0]) + 1]
        sums = embedding_bag(torch.from_numpy(order), slopes[0].reshape(-1, WIDTH), torch.from_numpy(starts), mode="sum")
        return sums[: len(slopes[0])], None


class AnatomyNetwork(nn.Module):
    """What `bayesvessel.anatomy.labels.label` computes."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(features, WIDTH), nn.Linear(WIDTH, RIGHT + 1)
        self.layers = nn.ModuleList(nn.Linear(TAPS * WIDTH, WIDTH) for _ in LAYER_REACHES)
        self.last_guesses = nn.ModuleList(nn.Linear(WIDTH, DOWNSTREAM) for _ in GUESS_BEFORE)
        self.told = nn.ModuleList(nn.Linear(WIDTH + BEARINGS, WIDTH) for _ in GUESS_BEFORE)
        self.last.weight.data *= 0.1

    def forward(self, features: Tensor, taps: Tensor, contexts: list[Context]) -> list[Tensor]:
        """The guesses, then the outputs."""
        count, spare = len(features), -len(features) % ROUND_ROWS
        taps = torch.where(taps == count, count + spare, taps)
        taps = torch.cat([taps, torch.arange(count, count + spare)[None, :, None].expand(len(taps), -1, TAPS)], dim=1)
        state = torch.relu(self.first(pad(features, (0, 0, 0, spare))))
        guesses, views = list[Tensor](), list(map(views_of, contexts))
        for number, (layer, rows) in enumerate(zip(self.layers, taps, strict=True)):
            if number in GUESS_BEFORE:
                guesses.append(self.last_guesses[len(guesses)](state)[:count].float())
                each = map(Tensor.numpy, guesses[-1].detach().split([len(context.sizes) for context in contexts]))
                told = pad(torch.from_numpy(np.concatenate(list(map(bearings, each, contexts, views)))), (0, 0, 0, spare))
                state = state + torch.relu(self.told[len(guesses) - 1](torch.cat([state, told.to(state)], dim=1)))
            state = state + torch.relu(layer(_Gather.apply(state, rows)))
        return [*guesses, self.last(state)[:count].float()]


def examples_of(surveys: list[Survey], seed: int) -> list[Example]:
    """Each as it was found, and bent and broken, since there are too few scans to show every shape."""
    random = np.random.default_rng(seed)
    each = (one for survey in surveys for one in (survey, _spoilt(survey, random), _spoilt(survey, random)))
    return [_example(survey) for survey in each if len(survey.graph.heads) > 4]


def _spoilt(survey: Survey, random: Generator) -> Survey:
    graph, nodes, sections = survey.graph, survey.graph.nodes.copy(), survey.sections.copy()
    points, open_ends, kept = graph.points, survey.open_ends.copy(), np.ones(len(nodes), bool)
    if random.random() < 0.3:  # a slab
        kept = (points[:, 2] - random.choice(points[:, 2])) * random.choice([-1, 1]) < random.uniform(10, 60)
        open_ends[graph.tails[~kept[graph.heads]]] = True
    named = np.flatnonzero(sections["part"] > Part.AORTA)
    for node in random.choice(named, random.poisson(len(named) / 400)) if len(named) else ():
        is_on_it = sections["vessel"][:, 0] == sections["vessel"][node, 0]
        kept &= ~is_on_it | (abs(sections["along"][:, 0] - sections["along"][node, 0]) > random.exponential(5))
    if random.random() < 0.2:
        kept &= abs(points[:, 2] - random.choice(points[:, 2])) > random.uniform(1, 4)
    for length in (12.0, 40.0):
        rates, phases = random.normal(0, 1 / length, (3, 4)), random.uniform(0, 7, 4)
        sways = random.normal(0, random.uniform(0, 0.11) * length, (4, 3))
        nodes["centre"] += np.sin(points @ rates + phases) @ sways
        for records in (nodes, sections):
            slopes = np.cos(points @ rates + phases) * (records["tangent"] @ rates)
            records["tangent"] += slopes @ sways
            records["tangent"] /= np.linalg.norm(records["tangent"], axis=1, keepdims=True)
    nodes["radius"] *= np.exp(0.07 * wander(points[:, 2] + points[:, 0], 30, random))
    graph, used = type(graph)(nodes, graph.scores, graph.heads).with_edges(kept[graph.tails.reshape(-1, 2)].all(axis=1))
    return Survey(graph, open_ends[used], survey.is_ct, sections[used])


def _example(survey: Survey) -> Example:
    graph = with_bridges(survey.graph, survey.open_ends)
    context = context_of(graph, len(survey.graph.heads), survey.open_ends, survey.is_ct)
    (parts, downstream, side), pieces = edge_truth(graph, survey.sections), context.piece_of
    shares = graph.lengths / np.bincount(pieces, graph.lengths)[pieces]
    table = np.bincount(pieces * len(Part) + parts, shares, len(context.sizes) * len(Part)).reshape(-1, len(Part))
    columns = (table, *(np.bincount(pieces, shares * each) for each in (downstream, side)))
    small = context._replace(piece_of=np.zeros(0), ahead=context.ahead.astype(np.int32))
    return Example(small, *(each[::2].astype(np.float32) for each in columns))


def _posed(example: Example, random: Generator) -> Example:
    """Turned, sized and perhaps mirrored. A real scan also looks a little different to the observation model."""
    context, mirror = example.context, random.choice([-1, 1])
    turn = Rotation.from_rotvec(random.normal(0, (0.17, 0.1, 0.12)) * random.choice([1, 3], p=(0.95, 0.05)))
    size = random.normal(0, 0.06)
    matrix = (turn.as_matrix() * np.exp(size + random.normal(0, 0.05, 3)) * (mirror, 1, 1)).T.astype(np.float32)
    own, spread = context.own.copy(), np.array([0.13, 0.12] + [0.3] * len(OBSERVED), np.float32)
    own[:, 0] += 2 * size
    own[:, : len(spread)] += random.normal(0, spread) + np.repeat(random.normal(0, spread / 2, (len(own) // 2, len(spread))), 2, 0)
    posed = context._replace(own=own, chords=context.chords @ matrix, middles=context.middles @ matrix)
    return example._replace(context=posed, side=example.side * np.float32(mirror))


def _batch(examples: list[Example], shares: Array, random: Generator) -> tuple[list[Context], list[Tensor]]:
    chosen, count = [], 0
    while count < PIECES_PER_STEP:
        chosen.append(_posed(examples[np.searchsorted(shares, random.random())], random))
        count += len(chosen[-1].context.sizes)
    sizes = np.array([len(example.context.sizes) for example in chosen])
    taps = [
        np.where((rows := taps_of(example.context)) == size, count, rows + end - size)
        for example, size, end in zip(chosen, sizes, np.cumsum(sizes), strict=True)
    ]
    columns = ([one.context.features for one in chosen], *zip(*(one[1:] for one in chosen), strict=True))
    return [one.context for one in chosen], [
        torch.from_numpy(values) for values in (np.concatenate(taps, axis=1), *map(np.concatenate, columns))
    ]


def fit_anatomy(
    examples: list[Example], steps: int, seed: int, network: AnatomyNetwork | None = None
) -> dict[str, Array]:
    network, random = network or AnatomyNetwork(examples[0].context.features.shape[1]), np.random.default_rng(seed)
    # A small crop matters as a whole scan does, and costs less.
    shares = np.cumsum([max(len(example.parts), 100) ** -0.4 for example in examples])
    shares /= shares[-1]

    def losses() -> dict[str, Tensor]:
        contexts, (taps, features, parts, downstream, side) = _batch(examples, shares, random)
        with torch.autocast("cpu", torch.bfloat16):
            *guesses, outputs = network(features, taps, contexts)
        both, difference = outputs[::2] + outputs[1::2], outputs[::2] - outputs[1::2]
        is_named = parts[:, Part.BRACHIOCEPHALIC :].sum(dim=1)
        flow = logistic_loss(difference[:, DOWNSTREAM], downstream, reduction="none")
        return {
            "part": cross_entropy(both[:, :DOWNSTREAM], parts),
            "guesses": torch.stack([0.25 * cross_entropy(guess[::2] + guess[1::2], parts) for guess in guesses]).sum(),
            "flow": 0.5 * (flow * (is_named + 0.2 * parts[:, Part.UNNAMED])).mean(),
            "side": 0.5 * (logistic_loss(both[:, RIGHT], (side + 1) / 2, reduction="none") * is_named).mean(),
        }

    fit(network, losses, steps, 3e-3)
    stacks = {"layers": network.layers, "guesses": network.last_guesses, "told": network.told}
    arrays = {name: np.stack([matrix_of(layer) for layer in layers]) for name, layers in stacks.items()}
    return arrays | {"first": matrix_of(network.first), "last": matrix_of(network.last)}
