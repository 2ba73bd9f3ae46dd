"""Local features, edge matching and diagnostics, against values that are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesvessel import InputError
from bayesvessel.forest.centerlines import evaluate
from bayesvessel.forest.diagnostics import split_r_hat
from bayesvessel.forest.paper.features import local_features
from bayesvessel.forest.paper.matching import has_edges
from bayesvessel.forest.settings import ForestSettings
from bayesvessel.forest.spanning import cheapest_forest
from bayesvessel.model.polyline import unit


@given(st.sampled_from([2, 3]), st.integers(0, 999))
def test_a_local_feature_recovers_a_gaussian_line_on_a_slope(dimensions, seed):
    random, is_used = np.random.default_rng(seed), np.array([dimensions == 3, 1, 1])
    axis, through = unit(random.normal(size=3) * is_used), (11.5 + random.uniform(-1.2, 1.2, 3)) * is_used
    offsets = np.moveaxis(np.indices((24 if dimensions == 3 else 1, 24, 24)), 0, -1) - through
    squared = (offsets**2).sum(axis=-1) - (offsets @ axis) ** 2
    image = 2 * np.exp(-squared / (2 * 1.3**2)) + offsets @ random.uniform(-0.01, 0.01, 3)
    feature = local_features(image.astype(np.float32), 8, 0.5)[int(dimensions == 3), 1, 1]
    assert abs(axis @ [feature[f"axis_{name}"] for name in "zyx"]) > 0.98
    assert np.linalg.norm(np.cross([feature[name] for name in "zyx"] - through, axis)) < 0.4
    assert feature["width"] == pytest.approx(1.3, rel=0.25)
    assert feature["amplitude"] == pytest.approx(2, rel=0.25)


@given(st.integers(0, 999))
def test_the_cheapest_forest_drops_the_dearest_link_of_each_ring(seed):
    costs, ring = np.random.default_rng(seed).normal(size=(2, 5)), np.c_[:5, np.roll(np.arange(5), 1)]
    is_kept = cheapest_forest(np.r_[ring, ring + 5], costs.ravel(), 10).reshape(2, 5)
    assert np.array_equal(~is_kept, costs == costs.max(axis=1, keepdims=True))


def test_the_network_computes_what_was_fitted():
    torch = pytest.importorskip("torch")
    from training.fundus.network import CenterlineNetwork

    torch.manual_seed(0)
    network, relief = CenterlineNetwork(), torch.randn(48, 32)
    fitted = network(relief[None, None])[0].detach().numpy()
    assert np.abs(evaluate(network.arrays(), relief.numpy()) - fitted).max() < 1e-3 * fitted.std()


def line(start, end, count):
    return np.linspace(start, end, count), np.arange(count) - 1


def test_an_edge_is_matched_whatever_the_vertices_and_direction():
    assert has_edges(line([0, 0], [60, 0], 11), line([61, 1], [-1, 1], 17)).all()
    assert not has_edges(line([0, 0], [60, 0], 11), line([0, 4], [60, 4], 11))[1:].any()


def test_an_edge_is_not_matched_across_a_break_or_by_a_detour():
    points, parents = line([0, 0], [60, 0], 21)
    parents[11] = -1
    assert np.flatnonzero(~has_edges(line([2, 0], [58, 0], 5), (points, parents))).tolist() == [3]
    hairpin = np.array([[0, 0], [0, 10], [0, 20], [6, 20], [6, 10], [6, 0]]), np.arange(6) - 1
    assert not has_edges(line([0, 0], [6, 0], 2), hairpin)[1]


def test_r_hat_tells_mixed_chains_from_apart_or_drifting_ones():
    mixed = np.random.default_rng(0).normal(size=(4, 400))
    assert split_r_hat(mixed) == pytest.approx(1, abs=0.02)
    assert split_r_hat(mixed + 2 * np.arange(4)[:, None]) > 2
    assert split_r_hat(mixed + np.linspace(0, 8, 400)) > 1.5
    assert split_r_hat(np.ones((4, 8))) == 1


@pytest.mark.parametrize("change", [{"chains": 1}, {"sweeps": 10**9}, {"polarity": "red"}, {"sensitivity": np.nan}])
def test_settings_past_their_limits_are_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        ForestSettings(**change)
