import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bayesvessel import Cancelled, InputError, Scan
from bayesvessel.forest import preparation
from bayesvessel.forest.inference import infer_forest
from bayesvessel.forest.paper.matching import has_edges
from bayesvessel.forest.settings import ForestSettings
from bayesvessel.model import topology
from synthetic_forests import calibration, draw_tubes, faint_forest, synthetic_forest

QUICK = ForestSettings(chains=2, sweeps=20)


@cache
def clear_forest(dimensions, seed=0):
    if dimensions == 2:
        return synthetic_forest((160, 160), seed, thinnest=1.3, clearance=16)
    return synthetic_forest((64, 88, 88), seed, trees=1, thinnest=1.3, clearance=12)


def agreement(forest, truth, to_truth=lambda points: points):
    """The shares of the found edges that are true, and of the true edges that are found."""
    found, true = (to_truth(forest.points), forest.parents), (truth.points, truth.parents)
    return has_edges(found, true)[forest.parents >= 0].mean(), has_edges(true, found)[truth.parents >= 0].mean()


def splits(points, parents, ends):
    """For each branch, the ends on one side of it: equal sets of these mean equal topology."""
    degrees, roots = topology.degrees(parents), topology.roots_of(parents)
    below = [
        {KDTree(ends).query(point)[1]} if degree == 1 else set() for point, degree in zip(points, degrees, strict=True)
    ]
    for vertex in np.flatnonzero(parents >= 0)[::-1]:
        below[parents[vertex]] = below[parents[vertex]] | below[vertex]
    sides = ((frozenset(below[v]), frozenset(below[roots[v]] - below[v])) for v in np.flatnonzero(parents >= 0))
    return set(map(frozenset, sides))


@pytest.mark.parametrize(("dimensions", "seed"), [(2, 0), (2, 1), (2, 2), (3, 5), (3, 7)])
def test_the_topology_and_radii_of_a_synthetic_forest_are_recovered(dimensions, seed):
    truth = clear_forest(dimensions, seed)
    forest, ends = infer_forest(truth.scan), truth.points[topology.degrees(truth.parents) == 1]
    assert (topology.degrees(truth.parents) == 3).sum() >= 2
    assert (topology.degrees(forest.parents) == 1).sum() == len(ends)
    assert splits(forest.points, forest.parents, ends) == splits(truth.points, truth.parents, ends)
    assert min(agreement(forest, truth)) > 0.8
    assert np.median(np.abs(forest.radii - truth.radii[KDTree(truth.points).query(forest.points)[1]])) < 0.25


def test_the_papers_preset_finds_the_vessels_too():
    truth = clear_forest(2)
    forest = infer_forest(truth.scan, settings="thonnes2001")
    assert forest.settings["model"] == "thonnes2001"
    assert min(agreement(forest, truth)) > 0.8


def test_a_run_that_has_not_converged_says_so():
    forest = infer_forest(faint_forest(2, 0).scan, settings=ForestSettings(model="thonnes2001", sweeps=10))
    assert not forest.diagnostics.converged
    assert "not converged" in forest.notes[0]


def test_sensitivity_trades_missed_vessels_for_false_ones():
    scan = faint_forest(2, 2).scan
    lengths = [infer_forest(scan, settings=replace(QUICK, sensitivity=s)).edge_lengths.sum() for s in (0.25, 1, 4)]
    assert lengths[0] < 0.97 * lengths[1] < 0.94 * lengths[2]


def test_edge_probabilities_tell_doubtful_from_sure_and_overstate_neither():
    """They are fitted to an observer's labels of retinas. In white noise the doubtful ones come out too modest."""
    truths = [faint_forest(2, seed) for seed in range(6)]
    counts, predicted, true = np.transpose(calibration([(infer_forest(one.scan), one) for one in truths], [0.8]))
    assert counts.min() > 100 and true[0] < true[1] - 0.1
    assert (predicted - true).max() < 0.05
    assert np.average(abs(predicted - true), weights=counts) < 0.05


def test_in_a_faint_image_twigs_come_and_go_and_the_map_shows_their_doubt():
    forest = infer_forest(faint_forest(2, 0).scan)
    assert min(forest.diagnostics.acceptance.values()) > 1e-3
    assert forest.diagnostics.converged
    shares = forest.probability.voxels[0]
    # One forest alone would be partly covered only in a rim of one pixel.
    assert ndimage.binary_erosion((shares > 0) & (shares < 0.5), np.ones((3, 3))).sum() > 20


def test_the_label_map_is_the_vessels_on_the_scans_own_grid():
    truth = clear_forest(3)
    labels = infer_forest(truth.scan, settings=QUICK).label_map()
    true = draw_tubes(truth.scan.voxels.shape, truth.points[:, ::-1], truth.parents, truth.radii) > 0.5
    ijk = truth.scan.to_ijk(labels.to_ras(np.argwhere(labels.voxels)[:, ::-1]))
    assert np.allclose(ijk, ijk.round())
    assert 2 * true[tuple(ijk.round().astype(int).T[::-1])].sum() / (true.sum() + len(ijk)) > 0.8


def test_vessels_that_cross_stay_apart():
    ends = np.array([[20.0, 0], [100, 119], [100, 0], [20, 119]])
    dense = np.concatenate([np.linspace(*ends[:2], 30), np.linspace(*ends[2:], 30)])
    parents = np.where(np.arange(60) % 30 == 0, -1, np.arange(60) - 1)
    image = draw_tubes((120, 120), dense, parents, np.full(60, 2.0))
    forest = infer_forest(Scan(image + np.random.default_rng(0).normal(0, 0.03, image.shape), np.eye(4)))
    for start, end in (([2, 21, 0], [117, 99, 0]), ([2, 99, 0], [117, 21, 0])):
        assert forest.path(start, end).length == pytest.approx(np.linalg.norm(np.subtract(end, start)), rel=0.07)


def test_a_central_reflex_does_not_double_a_vessel():
    rows = np.abs(np.arange(100) - 50.0)[:, None] * np.ones(140)
    image = 100 - ndimage.gaussian_filter(20.0 * (rows <= 3) - 22.0 * (rows == 0), 0.7)
    forest = infer_forest(Scan(image + np.random.default_rng(0).normal(0, 0.7, image.shape), np.eye(4)))
    assert np.abs(forest.points[:, 1] - 50).max() < 1.5
    assert forest.edge_lengths.sum() == pytest.approx(139, rel=0.1)
    assert np.median(forest.radii) == pytest.approx(3.5, abs=0.5)


def photograph(truth, surround):
    """Dark vessels three times the size, in a round field of view that dims toward its rim."""
    rows, columns = np.indices((660, 720))
    vessels = ndimage.map_coordinates(
        truth.scan.voxels[0], [(rows - 90) / 3, (columns - 120) / 3], order=1, mode="mirror"
    )
    is_original = (np.abs(rows - 328) < 240) & (np.abs(columns - 358) < 240)
    smooth = ndimage.gaussian_filter(ndimage.minimum_filter(vessels, 25), 12) + 5
    distance = np.hypot(rows - 330, columns - 360) / 325
    picture = (260 - 0.6 * np.where(is_original, vessels, np.minimum(vessels, smooth))) * (1 - 0.4 * distance**2)
    return np.where(distance < 1, picture, surround).astype(np.uint8)


@pytest.mark.parametrize("surround", [0, 255])
def test_polarity_scale_and_field_of_view_are_found(surround):
    truth = clear_forest(2)
    forest = infer_forest(Scan(photograph(truth, surround), np.eye(4)), settings=QUICK)
    assert forest.polarity == "dark"
    assert forest.largest_diameter_mm == pytest.approx(17, rel=0.25)
    assert min(agreement(forest, truth, lambda points: (points - (120, 90, 0)) / 3)) > 0.8


def test_bright_lesions_do_not_flip_the_polarity():
    truth = clear_forest(2)
    spots = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(160, 160)), 2.5)
    image = 250 - 0.3 * truth.scan.voxels[0] + 60 * ndimage.gaussian_filter(1.0 * (spots > 2 * spots.std()), 1)
    forest = infer_forest(Scan(image, np.eye(4)), settings=QUICK)
    assert forest.polarity == "dark"
    assert min(agreement(forest, truth)) > 0.8


def test_what_is_given_overrides_what_would_be_found():
    forest = infer_forest(clear_forest(2).scan, settings=replace(QUICK, polarity="dark", largest_diameter_mm=9))
    assert (forest.polarity, forest.largest_diameter_mm) == ("dark", 9)
    assert has_edges(clear_forest(2)[1:3], (forest.points, forest.parents)).mean() < 0.2


@settings(max_examples=4, phases=[Phase.generate])
@given(st.integers(0, 999), st.sampled_from([0.01, 0.5, 3.0]), st.permutations(range(3)))
def test_the_forest_follows_the_scans_geometry(seed, size, order):
    """Rotated, mirrored, with oblong pixels, and with any axis as the flat one."""
    truth, matrix = clear_forest(2), np.eye(4)
    matrix[:3] = np.c_[Rotation.random(random_state=seed).as_matrix() * (size, -size, size), (5, -70, 30)]
    voxels = np.repeat(truth.scan.voxels, 2, axis=2).transpose([2 - axis for axis in order[::-1]])
    forest = infer_forest(Scan(voxels, (matrix * (0.5, 1, 1, 1))[:, [*order, 3]]), settings=QUICK)
    assert min(agreement(forest, truth, Scan(truth.scan.voxels, matrix).to_ijk)) > 0.8
    assert forest.radii.max() == pytest.approx(3 * size, rel=0.25)
    assert np.median(forest.probability.sample(forest.points)) > 0.9


@pytest.mark.parametrize("as_scan", [False, True])
def test_nothing_is_found_outside_a_mask(as_scan):
    truth, mask = clear_forest(2), np.zeros((160, 160), bool)
    mask[:, :80] = True
    coarse = Scan(np.ones((20, 10), np.uint8), [[8, 0, 0, 3.5], [0, 8, 0, 3.5], [0, 0, 1, 0], [0, 0, 0, 1]])
    forest = infer_forest(truth.scan, coarse if as_scan else mask, QUICK)
    assert forest.points[:, 0].max() < 80
    assert has_edges(truth[1:3], (forest.points, forest.parents))[truth.points[:, 0] < 72].mean() > 0.8


def test_no_vessel_crosses_a_gap_in_the_scan():
    voxels = np.zeros((60, 24, 24), np.float32)
    voxels[:, 10:14, 10:14] = 1
    forest = infer_forest(Scan(voxels, np.eye(4), gaps=((28, 32),)), settings=QUICK)
    assert [len(set(forest.points[forest.trees == tree, 2] < 30)) for tree in range(2)] == [1, 1]


@pytest.mark.parametrize("shape", [(90, 90), (30, 40, 40)])
@pytest.mark.parametrize("kind", ["blank", "noise", "not a number"])
def test_an_image_without_vessels_gives_an_empty_forest(shape, kind):
    noise = np.random.default_rng(0).normal(size=shape)
    forest = infer_forest(Scan({"blank": 0 * noise + 7, "noise": noise}.get(kind, np.nan * noise), np.eye(4)))
    assert len(forest.points) == 0
    assert forest.notes == ("No vessels were found.",)
    assert not forest.label_map().voxels.any()


@pytest.mark.parametrize("change", [lambda v: v * 1e-30, lambda v: v * 1e30, lambda v: (v - 1000).astype(">i2")])
def test_the_units_of_intensity_do_not_matter(change):
    truth = clear_forest(2)
    assert min(agreement(infer_forest(Scan(change(truth.scan.voxels), np.eye(4)), settings=QUICK), truth)) > 0.8


def test_the_same_seed_gives_the_same_forest():
    first, again, other = (infer_forest(faint_forest(2, 0).scan, settings=replace(QUICK, seed=s)) for s in (1, 1, 2))
    assert pickle.dumps(first) == pickle.dumps(again)
    assert not np.array_equal(first.edge_probability, other.edge_probability)
    assert other.edge_lengths.sum() == pytest.approx(first.edge_lengths.sum(), rel=0.03)


def test_progress_rises_to_one_and_can_cancel():
    shares = []
    infer_forest(clear_forest(2).scan, settings=QUICK, progress=lambda share, stage: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)

    def cancel(share, stage):
        if stage == "Sampling forests":
            raise Cancelled

    with pytest.raises(Cancelled):
        infer_forest(clear_forest(2).scan, progress=cancel)


def test_an_image_past_the_limit_is_reduced_with_a_note(monkeypatch):
    monkeypatch.setitem(preparation.MOST_PIXELS, 2, 110**2)
    assert "reduced" in infer_forest(clear_forest(2).scan, settings=QUICK).notes[0]


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((1, 500), {}, "single row"),
        ((8, 500), {}, "too small"),
        ((2, 90, 90), {}, "too thin"),
        ((90, 90), {"mask": np.ones((9, 9))}, "mask has shape"),
        ((90, 90), {"mask": np.zeros((90, 90))}, "mask leaves nothing"),
        ((90, 90), {"settings": "best"}, "Unknown preset"),
        ((90, 90), {"settings": ForestSettings(largest_diameter_mm=500)}, "500 pixels wide"),
    ],
)
def test_bad_input_is_refused_with_its_cause(shape, arguments, message):
    with pytest.raises(InputError, match=message):
        infer_forest(Scan(np.ones(shape), np.eye(4)), **arguments)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(st.integers(1, 40), min_size=2, max_size=3), st.integers(0, 99), st.sampled_from([0.02, 0.5]))
def test_any_small_image_gives_a_forest_inside_it_or_a_message(shape, seed, share):
    random = np.random.default_rng(seed)
    scan = Scan(random.random(shape) < share, np.diag([*random.uniform(0.5, 2, 3), 1]))
    try:
        forest = infer_forest(scan, settings=ForestSettings(chains=2, sweeps=10))
    except InputError:
        assert min(shape) < 16
    else:
        assert scan.contains(forest.points).all()
