"""The same vessel gives the same world track, however its voxels are laid out."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.spatial.transform import Rotation

import bayesvessel as bv
from bayesvessel.imaging import voxels
from bayesvessel.tracking import observation, search
from tracking_cases import gaps, helix, neck

TYPES = [
    "u1",
    "i1",
    "<i2",
    ">i2",
    "<u2",
    ">u2",
    "<i4",
    ">u4",
    "<i8",
    "<u8",
    "<f2",
    "<f4",
    ">f4",
    "<f8",
    ">f8",
    "g",
    "?",
]


def rearranged(scan, order, flips):
    """A view with its array axes permuted and flipped."""
    array, matrix = scan.voxels.transpose(order), scan.ijk_to_ras[:, [2 - order[2], 2 - order[1], 2 - order[0], 3]]
    for axis in np.flatnonzero(flips):
        array = np.flip(array, axis)
        matrix[:, 3] += matrix[:, 2 - axis] * (array.shape[axis] - 1)
        matrix[:, 2 - axis] *= -1
    return bv.Scan(array, matrix, scan.modality)


LAYOUTS = {"order": st.permutations([0, 1, 2]), "flips": st.tuples(*[st.booleans()] * 3)}


@given(**LAYOUTS, kind=st.sampled_from(["i2", ">i2", "f4", "f8", "i4"]))
def test_flipped_and_permuted_grids_of_any_type(order, flips, kind):
    phantom = neck(small=True)
    expected = bv.track(phantom.scan, phantom.click)
    scan = bv.Scan(phantom.scan.voxels.astype(kind), phantom.scan.ijk_to_ras, "CT")
    track = bv.track(rearranged(scan, order, flips), phantom.click)
    np.testing.assert_allclose(track.points, expected.points, atol=1e-3)
    np.testing.assert_allclose(track.radii, expected.radii, atol=1e-3)


@given(
    turn=st.tuples(*[st.floats(-2, 2)] * 3), spacing=st.tuples(*[st.floats(0.4, 1.2)] * 3), tilt=st.floats(-0.4, 0.4)
)
def test_oblique_anisotropic_and_tilted_grids(turn, spacing, tilt):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(turn).as_matrix() @ (np.eye(3) + tilt * np.eye(3, k=2)) * spacing
    track = bv.track(bv.tube_scan(helix(), 2.2, matrix, noise=10), helix()[40] + 0.4)
    missed = gaps(helix()[8:-8], track.points)
    assert missed.mean() < 0.15
    assert missed.max() < 0.5
    assert np.median(track.radii) == pytest.approx(2.2, abs=0.15)


@given(**LAYOUTS)
@pytest.mark.parametrize("kind", TYPES)
def test_kernels_read_what_scipy_reads(kind, order, flips):
    random = np.random.default_rng(1)
    lowest = 0 if np.dtype(kind).kind in "ub" else -100
    scan = rearranged(bv.Scan(random.integers(lowest, 100, (8, 10, 12)).astype(kind)[::2, 1:], np.eye(4)), order, flips)
    scan.voxels.flags.writeable = False
    points = scan.to_ras(random.uniform(-0.5, scan.size - 0.5, (50, 3)))
    reference = bv.Scan(scan.voxels.astype(float), scan.ijk_to_ras).sample(points)
    np.testing.assert_allclose(voxels.values_at(voxels.voxels_of(scan), points), reference, atol=1e-4)


def test_no_kind_of_array_needs_a_compilation_of_its_own():
    scan = bv.tube_scan(helix(), 2.2, lumen=120, background=10)
    for kind in ("u1", ">i2", "f8"):
        bv.track(bv.Scan(np.asfortranarray(scan.voxels.astype(kind)), scan.ijk_to_ras, "MR"), helix()[40])
    # A kernel has no signature of its own if only cached kernels have called it.
    assert max(len(each.signatures) for each in (search.grow, observation.observe, voxels.read_grid)) == 1


@given(
    values=arrays.arrays("f4", st.tuples(*[st.integers(1, 9)] * 3), elements=st.floats(width=32)),
    spacing=st.tuples(*[st.sampled_from([0.01, 0.5, 3.0, 200.0])] * 3),
    place=st.tuples(*[st.floats(-0.2, 1.2)] * 3),
    preset=st.sampled_from(["default", "schaap2007"]),
)
def test_any_array_gives_a_track_or_a_clear_refusal(values, spacing, place, preset):
    scan = bv.Scan(values, np.diag([*spacing, 1]))
    with contextlib.suppress(bv.InputError):
        assert np.isfinite(bv.track(scan, scan.to_ras(place * scan.size), settings=preset).points).all()


@given(seed=st.integers(0, 1000), bad=st.sampled_from([np.nan, np.inf, -np.inf]))
def test_scattered_bad_values_do_not_derail(seed, bad):
    scan = bv.tube_scan(helix(), 2.2, noise=10)
    scan.voxels[np.random.default_rng(seed).random(scan.voxels.shape) < 0.002] = bad
    assert gaps(helix()[8:-8], bv.track(scan, helix()[40]).points).max() < 1


@given(
    patience=st.floats(1, 50),
    bend=st.floats(10, 90),
    narrowest=st.floats(0, 1),
    most=st.integers(1000, 5000),
    length=st.floats(5, 3000),
)
def test_any_valid_settings_stay_in_the_vessel(patience, bend, narrowest, most, length):
    settings = bv.TrackSettings(
        patience=patience, bend_degrees=bend, narrowest=narrowest, most_hypotheses=most, max_length_mm=length
    )
    track = bv.track(bv.tube_scan(helix(), 2.2, noise=10), helix()[40], settings=settings)
    assert gaps(track.points, helix()).max() < 2.2
    assert track.length < 2 * length + 5
