"""The three checks of a reversible-jump sampler: its prior, its reverse moves and its running likelihood."""

from math import log

import numpy as np
import pytest

from bayesvessel.forest.paper import likelihood, state, stepping
from bayesvessel.forest.paper.chains import Walker, guide_from
from bayesvessel.forest.paper.features import local_features
from bayesvessel.forest.paper.prior import Model, Process, prior_change
from bayesvessel.forest.paper.sample import Sample
from bayesvessel.model import topology
from synthetic_forests import draw_tubes

NOTHING = Sample(np.empty((0, 3)), np.empty(0, int), np.empty((0, 2)))
SHAPES = {2: (1, 24, 28), 3: (16, 20, 24)}
TREES, END, FORK = 2.5, 0.45, 0.15
STEP, WIDTH, AMPLITUDE = Process(0.0, 2.5, 0.7), Process(0.2, 0.3, 0.6), Process(-0.1, 0.4, 0.4)


def walker_and_guide(dimensions, precision, seed=0):
    """The image holds a tube, so that the guide is lopsided and a wrong proposal density shows."""
    shape = SHAPES[dimensions]
    ends = np.array([[4.0, 5, 3], [12, 15, 21]])[:, -dimensions:]
    image = draw_tubes(shape[-dimensions:], ends, np.array([-1, 0]), np.array([2.0, 2.0])).reshape(shape)
    image = (image + np.random.default_rng(0).normal(0, 0.1, shape)).astype(np.float32)
    model = Model(dimensions, log(TREES / image.size), END, FORK, STEP, WIDTH, AMPLITUDE, precision)
    walker = Walker(image, model, NOTHING, np.random.default_rng(seed))
    return walker, guide_from(local_features(image, 4, 0.2), 4), image


@pytest.fixture(scope="module", params=[2, 3], ids=["2D", "3D"])
def prior_samples(request):
    walker, guide, _ = walker_and_guide(request.param, 0.0)
    samples = []
    for _ in range(1500):
        walker.advance(guide, 3000)
        samples.append(walker.sample())
    assert (walker.tally[:, 1] > 100).all(), "every move must take part"
    return samples, request.param


def test_without_the_likelihood_the_number_of_trees_is_poisson(prior_samples):
    counts = np.array([(sample.parents < 0).sum() for sample in prior_samples[0]])
    assert counts.mean() == pytest.approx(TREES, rel=0.08)
    assert counts.var() == pytest.approx(TREES, rel=0.2)
    assert (counts == 0).mean() == pytest.approx(np.exp(-TREES), abs=0.03)


def test_without_the_likelihood_vertices_branch_as_the_prior_says(prior_samples):
    children = np.concatenate([topology.child_counts(s.parents)[s.parents >= 0] for s in prior_samples[0]])
    assert np.bincount(children) / len(children) == pytest.approx([END, 1 - END - FORK, FORK], abs=0.02)


def test_without_the_likelihood_roots_lie_evenly(prior_samples):
    samples, dimensions = prior_samples
    shares = (np.concatenate([s.points[s.parents < 0] for s in samples]) + 0.5) / SHAPES[dimensions]
    for axis in shares.T[-dimensions:]:
        assert np.histogram(axis, 4, (0, 1))[0] / len(axis) == pytest.approx(0.25, abs=0.04)


def test_without_the_likelihood_steps_widths_and_amplitudes_are_ar1(prior_samples):
    samples, dimensions = prior_samples
    own, before, at_fork = [], [], []
    for points, parents, profiles in samples:
        values = np.column_stack([profiles, (points - points[parents])[:, -dimensions:]])
        later = np.flatnonzero((parents >= 0) & (parents[parents] >= 0))
        own.append(values[later])
        before.append(values[parents[later]])
        at_fork.append(topology.child_counts(parents)[parents[later]] == 2)
    own, before, at_fork = map(np.concatenate, (own, before, at_fork))
    for column, process in enumerate([WIDTH, AMPLITUDE] + [STEP] * dimensions):
        assert own[:, column].mean() == pytest.approx(process.mean, abs=0.1 * process.spread)
        assert own[:, column].std() == pytest.approx(process.spread, rel=0.06)
        for chosen in (~at_fork, at_fork):
            correlation = np.corrcoef(own[chosen, column], before[chosen, column])[0, 1]
            assert correlation == pytest.approx(process.persistence, abs=0.07)


def links(chain):
    return {(int(v["index"]), int(v["parent"])) for v in chain.vertices[:200] if v["alive"]}


def weigh(walker, guide, move, vertex, edges):
    """The log Metropolis-Hastings ratio of one proposal, whose edits stay pending, and the prior's part of it."""
    ratio = stepping.propose(walker.chain, walker.model, guide, move, np.int32(vertex), edges)
    if ratio == -np.inf:
        return ratio, 0.0
    gain = prior_change(walker.chain, walker.model)
    fit = 0.0 if move == stepping.REROOT else likelihood.fit_change(walker.chain, False)
    return ratio + gain + walker.model.precision * fit, gain


def find_way_back(walker, guide, move, edges, wanted):
    """The log ratio of a proposal of that kind that restores the wanted links. It has no new values to draw."""
    for vertex in np.tile(walker.chain.order[: walker.chain.totals[0]["count"]], 200):
        ratio, _ = weigh(walker, guide, move, vertex, edges)
        is_back = ratio > -np.inf and links(walker.chain) == wanted
        state.undo(walker.chain)
        if is_back:
            return ratio
    raise AssertionError("no way back")


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("name", ["birth", "add", "graft", "insert", "reattach", "swap", "reroot"])
def test_a_move_and_its_reverse_have_reciprocal_ratios(dimensions, name):
    walker, guide, _ = walker_and_guide(dimensions, 0.3)
    move, random, checked = stepping.NAMES.index(name), np.random.default_rng(1), 0
    reverse = stepping.NAMES.index(stepping.MOVES[move][1])
    while checked < 12:
        walker.advance(guide, 300)
        count, edges, before = walker.chain.totals[0]["count"], int(random.integers(1, 5)), links(walker.chain)
        vertex = walker.chain.order[random.integers(max(count, 1))]
        forth, gain = weigh(walker, guide, move, vertex, edges) if 0 < count < 60 else (-np.inf, 0)
        if forth == -np.inf or state.made_a_loop(walker.chain):
            state.undo(walker.chain)
            continue
        stepping.accept(walker.chain, gain, move != stepping.REROOT)
        assert find_way_back(walker, guide, reverse, edges, before) == pytest.approx(-forth, abs=1e-3)
        checked += 1


@pytest.mark.parametrize("name", ["shift", "reshape"])
def test_random_walks_are_symmetric(name):
    walker, guide, _ = walker_and_guide(3, 1.0)
    walker.advance(guide, 20_000)
    vertex = next(v["index"] for v in walker.chain.vertices if v["alive"] and v["parent"] >= 0)
    fields, changes = ["z", "y", "x"] if name == "shift" else ["log_width", "log_amplitude"], []
    before = np.array(walker.chain.vertices[fields][vertex].tolist())
    for _ in range(2000):
        assert stepping.propose(walker.chain, walker.model, guide, stepping.NAMES.index(name), vertex, 0) == 0
        changes.append(walker.chain.vertices[fields][vertex].tolist() - before)
        state.undo(walker.chain)
    assert (np.abs(np.mean(changes, axis=0)) < 0.08 * np.std(changes, axis=0)).all()


def sum_of_kernels(shape, forest):
    """The paper's equation 2, over the whole image."""
    pixels, total = np.moveaxis(np.indices(shape), 0, -1), np.zeros(shape)
    for child, parent in topology.links_of(forest.parents):
        step, (width, amplitude) = forest.points[child] - forest.points[parent], np.exp(forest.profiles[child])
        along, across = np.maximum([np.linalg.norm(step) / 2, width], likelihood.NARROWEST)
        covariance = across**2 * np.eye(3) + (along**2 - across**2) * np.outer(step, step) / (step @ step)
        offsets = pixels - (forest.points[child] - step / 2)
        squared = np.einsum("...a,ab,...b", offsets, np.linalg.inv(covariance), offsets)
        total += amplitude * np.maximum(np.exp(-squared / 2) - np.exp(-(likelihood.REACH**2) / 2), 0)
    return total


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("precision", [0.05, 5.0])
def test_the_running_posterior_equals_the_full_one_after_a_run(dimensions, precision):
    walker, guide, image = walker_and_guide(dimensions, precision)
    for _ in range(4):
        walker.advance(guide, 100_000)
        forest = walker.sample().in_order()
        assert len(forest.parents) == walker.chain.totals[0]["count"], "a loop would be unreachable from the roots"
        residual = image - sum_of_kernels(image.shape, forest)
        assert np.abs(walker.chain.residual - residual).max() < 2e-3
        fit = ((image.astype(float) ** 2).sum() - (residual**2).sum()) / 2
        assert walker.chain.totals[0]["fit"] == pytest.approx(fit, abs=0.05)
        afresh = Walker(image, walker.model, forest, np.random.default_rng(0))
        assert walker.chain.totals[0]["log_prior"] == pytest.approx(afresh.chain.totals[0]["log_prior"], abs=1e-6)
    assert walker.tally[:, 1].sum() > 5000


def test_the_sampler_finds_a_vessel_from_an_empty_forest():
    walker, guide, image = walker_and_guide(3, 5.0)
    walker.advance(guide, 200_000)
    assert (walker.chain.residual**2).sum() < 0.1**2 * image.size + 0.25 * ((image**2).sum() - 0.1**2 * image.size)


def test_a_full_chain_stops_growing():
    walker, guide, image = walker_and_guide(2, 0.0)
    walker.chain = state.empty_chain(image, 12)
    counts = []
    for _ in range(200):
        walker.advance(guide, 2000)
        counts.append(len(walker.sample().parents))
    assert 8 <= max(counts) <= 12
