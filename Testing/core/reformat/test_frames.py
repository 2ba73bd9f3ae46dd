import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesvessel import InputError
from bayesvessel.reformat import Frames, cross_section, straightened, stretched
from sample_vessels import Coordinate, helix


def test_frames_do_not_twist_on_a_helix():
    """Against the Frenet frame, a rotation-minimizing one turns back by exactly the torsion."""
    radius, rise = 12.0, 8.0
    frames = Frames(helix(radius, rise))
    positions = np.linspace(5, frames.length - 5, 200)
    frame = frames.at(positions)
    inward = -frame.centre * (1, 1, 0) / radius
    binormal = np.cross(frame.up, inward)
    angles = np.unwrap(np.arctan2((frame.right * binormal).sum(axis=1), (frame.right * inward).sum(axis=1)))
    assert np.polyfit(positions, angles, 1)[0] == pytest.approx(-rise / (radius**2 + rise**2), rel=0.01)


def test_repeated_and_very_close_points_do_not_turn_the_frame():
    clean = helix()[::6]
    jitter = (
        np.random.default_rng(0).normal(0, 1e-4, (4 * len(clean), 3)) * (np.arange(4 * len(clean)) % 4 > 1)[:, None]
    )
    first, second = Frames(clean), Frames(np.repeat(clean, 4, axis=0) + jitter)
    shares = np.linspace(0, 1, 500)
    assert np.abs(first.at(shares * first.length).right - second.at(shares * second.length).right).max() < 0.01


def test_a_curve_gives_the_same_frames_in_either_order():
    forward, backward = Frames(helix()), Frames(helix()[::-1])
    positions = np.linspace(0, forward.length, 50)
    np.testing.assert_allclose(forward.at(positions), backward.at(forward.length - positions), atol=1e-3)


@pytest.mark.parametrize("points", [[], [(1, 2, 3)], [(1, 2, 3)] * 5])
def test_a_curve_without_length_is_refused(points):
    with pytest.raises(InputError, match="two different points"):
        Frames(points)


# Whole coordinates give many exact repeats, right angles and reversals.
@given(
    st.lists(st.tuples(*[st.integers(-3, 3)] * 3), min_size=2, max_size=7).filter(lambda p: len(set(p)) > 1),
    st.sampled_from([0.01, 1.0, 4.0]),
    st.sampled_from([0, 90, 33.3, -720]),
)
def test_any_polyline_gives_right_handed_unit_axes(points, scale, angle):
    frames = Frames(np.multiply(points, scale))
    views = (straightened(frames, angle, 8), stretched(frames, angle, 8), cross_section(frames, frames.length / 2))
    _, right, front, up = frames.at(np.linspace(0, frames.length, 41))
    np.testing.assert_allclose(np.linalg.det(np.stack([right, up, front], axis=1)), 1, atol=1e-6)
    for view in views:
        np.testing.assert_allclose(np.linalg.norm(np.cross(view.rights, view.fronts), axis=1), 1, atol=1e-6)
        assert np.isfinite(view.image(Coordinate(0), slab=1)).any()
        assert np.isfinite(view.to_pixel(frames.stations.centre)).all()
