"""The shipped weights, on scenes that the simulator draws afresh. They fail if the code and the weights part ways."""

from functools import cache

import numpy as np
import pytest
from scipy.special import softmax

from bayesvessel.imaging.network import evaluate_all, load_network
from bayesvessel.imaging.spokes import SPOKES
from bayesvessel.lumen import sections
from bayesvessel.phantom.painting import random_texture
from bayesvessel.tracking.observation import Output
from training.examples import Sampler
from training.scanner import acquire
from training.scenes import random_scene


@cache
def examples(kind):
    drawn = [getattr(sampler, kind)(150) for sampler in samplers()]
    return {key: np.concatenate([one[key] for one in drawn]).astype(np.float32) for key in drawn[0]}


@cache
def samplers():
    texture, randoms = random_texture(np.random.default_rng(77)), map(np.random.default_rng, range(7700, 7712))
    return [Sampler(scene := random_scene(random, texture), acquire(scene, random), random, None) for random in randoms]


def outputs(name, kind):
    return evaluate_all(load_network(name), examples(kind)["features"])


def test_vessels_are_told_from_their_surroundings():
    def lumen(kind):
        odds = outputs("observation", kind).mean(axis=1)
        return softmax(np.c_[0 * odds[:, 0], odds[:, : Output.SHIFT]], axis=1)[:, 1:3].sum(axis=1)

    assert (lumen("on_vessels") > 0.5).mean() > 0.78  # of poses far off too, and of threads and dim veins
    assert (lumen("off_vessels") > 0.5).mean() < 0.06


def test_a_diameters_stated_error_is_its_real_one():
    numbers = outputs("sections", "sections").mean(axis=1)
    errors = abs(numbers[:, sections.Output.LEAST_RADIUS] - examples("sections")["least"])
    stated = np.exp(numbers[:, sections.Output.LEAST_RADIUS_ERROR] - sections.ERROR_OFFSET)
    assert np.median(errors) < 0.05
    assert (errors / stated).mean() == pytest.approx(1, abs=0.25)


def test_turning_the_spokes_turns_the_answer():
    network, features = load_network("observation"), examples("on_vessels")["features"][:20]
    turned = evaluate_all(network, np.roll(features, SPOKES // 4, axis=1))
    np.testing.assert_allclose(turned, np.roll(evaluate_all(network, features), SPOKES // 4, axis=1), atol=2e-3)
