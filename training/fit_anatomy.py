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

from .networks import arrays_of, fastest_precision, fit, load_layers
from .spoiling import spoilt
from .surveys import Survey, edge_truth

WIDTH, TAPS = 80, 5
PIECES_PER_STEP = 2600
LEAST_EDGES = 4
SPOILT, RENEWED = 0.8, 0.35  # the share of examples that are spoilt, and that are made anew when they are drawn
# The short parts about the junctions would otherwise count for little.
IMPORTANCE = torch.tensor([1.0 + (part in (Part.BULB, Part.SUPRACLINOID) or part >= Part.BASILAR) for part in Part])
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
        sums = embedding_bag(
            torch.from_numpy(order), slopes[0].reshape(-1, WIDTH), torch.from_numpy(starts), mode="sum"
        )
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

    def named_layers(self) -> dict[str, nn.Module]:
        stacks = {"layers": self.layers, "guesses": self.last_guesses, "told": self.told}
        return {"first": self.first, "last": self.last, **stacks}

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
                told = pad(
                    torch.from_numpy(np.concatenate(list(map(bearings, each, contexts, views)))), (0, 0, 0, spare)
                )
                state = state + torch.relu(self.told[len(guesses) - 1](torch.cat([state, told.to(state)], dim=1)))
            state = state + torch.relu(layer(_Gather.apply(state, rows)))
        return [*guesses, self.last(state)[:count].float()]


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
    own[:, : len(spread)] += random.normal(0, spread) + np.repeat(
        random.normal(0, spread / 2, (len(own) // 2, len(spread))), 2, 0
    )
    posed = context._replace(own=own, chords=context.chords @ matrix, middles=context.middles @ matrix)
    return example._replace(context=posed, side=example.side * np.float32(mirror))


class _Pool:
    """Draws examples: more often of the surveys that the model gets wrong, and spoilt anew every few times."""

    def __init__(self, surveys: list[Survey], random: Generator) -> None:
        self.surveys, self.random = [survey for survey in surveys if len(survey.graph.heads) > LEAST_EDGES], random
        # A small crop matters as a whole scan does, and costs less.
        self.shares = np.array([max(len(survey.graph.heads), 500) ** -0.4 for survey in self.surveys])
        self.losses, self.examples = np.full(len(self.surveys), 0.5), dict[int, Example]()

    def draw(self) -> tuple[list[int], list[Example]]:
        numbers, chosen, count, random = [], [], 0, self.random
        shares = np.cumsum(self.shares * np.sqrt(self.losses.clip(0.02, 0.5)))
        while count < PIECES_PER_STEP:
            numbers.append(number := int(np.searchsorted(shares, random.uniform(0, shares[-1]))))
            if number not in self.examples or random.random() < RENEWED:
                changed = spoilt(survey := self.surveys[number], random)
                is_usable = len(changed.graph.heads) > LEAST_EDGES and random.random() < SPOILT
                self.examples[number] = _example(changed if is_usable else survey)
            chosen.append(_posed(self.examples[number], random))
            count += len(chosen[-1].context.sizes)
        return numbers, chosen


def _batch(chosen: list[Example]) -> list[Tensor]:
    sizes = np.array([len(example.context.sizes) for example in chosen])
    taps = [
        np.where((rows := taps_of(example.context)) == size, sizes.sum(), rows + end - size)
        for example, size, end in zip(chosen, sizes, np.cumsum(sizes), strict=True)
    ]
    columns = ([one.context.features for one in chosen], *zip(*(one[1:] for one in chosen), strict=True))
    return [torch.from_numpy(values) for values in (np.concatenate(taps, axis=1), *map(np.concatenate, columns))]


def fit_anatomy(
    surveys: list[Survey], steps: int, seed: int, start: dict[str, Array] | None = None
) -> dict[str, Array]:
    """From nothing, or on from the weights `start`."""
    pool = _Pool(surveys, np.random.default_rng(seed))
    network = AnatomyNetwork(pool.draw()[1][0].context.features.shape[1])
    if start:
        load_layers(network.named_layers(), start)

    def losses() -> dict[str, Tensor]:
        numbers, chosen = pool.draw()
        taps, features, parts, downstream, side = _batch(chosen)
        with fastest_precision():
            *guesses, outputs = network(features, taps, [example.context for example in chosen])
        both, difference = outputs[::2] + outputs[1::2], outputs[::2] - outputs[1::2]
        is_named = parts[:, Part.BRACHIOCEPHALIC :].sum(dim=1)
        flow = logistic_loss(difference[:, DOWNSTREAM], downstream, reduction="none")
        part = cross_entropy(both[:, :DOWNSTREAM], parts, IMPORTANCE, reduction="none")
        pool.losses[numbers] = [float(own.mean()) for own in part.detach().split([len(one.parts) for one in chosen])]
        return {
            "part": part.mean(),
            "guesses": torch.stack([0.25 * cross_entropy(guess[::2] + guess[1::2], parts) for guess in guesses]).sum(),
            "flow": 0.5 * (flow * (is_named + 0.2 * parts[:, Part.UNNAMED])).mean(),
            "side": 0.5 * (logistic_loss(both[:, RIGHT], (side + 1) / 2, reduction="none") * is_named).mean(),
        }

    fit(network, losses, steps, 1.2e-3 if start else 3e-3)
    return arrays_of(network.named_layers())
