"""Shape measures of curves whose curvature and torsion are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bayesvessel import InputError, Track
from bayesvessel.measures.shape import measure_shape


def through(*coordinates):
    points = np.column_stack(np.broadcast_arrays(*coordinates))
    return Track(points, np.ones(len(points)), np.ones(len(points)))


@given(st.floats(3, 15), st.floats(1, 6), st.sampled_from([-1, 1]), st.integers(0, 99))
def test_a_helix_has_its_curvature_and_torsion_in_any_pose(radius, rise, hand, pose):
    speed = np.hypot(radius, rise)
    turn = np.arange(0, 80.1, 0.5) / speed
    helix = np.c_[radius * np.cos(turn), hand * radius * np.sin(turn), rise * turn]
    shape = measure_shape(through(*(Rotation.random(random_state=pose).apply(helix) + 500).T), 6, 74)
    assert shape.length == pytest.approx(68)
    assert shape.curvature == pytest.approx(radius / speed**2, rel=0.03)
    assert shape.torsion == pytest.approx(hand * rise / speed**2, rel=0.12)
    assert shape.inflection_count == 0


def test_a_half_circle_has_its_tortuosity():
    turn = np.linspace(0, np.pi, 127)
    figures = measure_shape(through(20 * np.cos(turn), 20 * np.sin(turn), 0)).summary()
    assert figures == pytest.approx(
        {
            "length_mm": 20 * np.pi,
            "chord_mm": 40,
            "distance_metric": np.pi / 2,
            "tortuosity_index_percent": 50 * np.pi - 100,
            "mean_curvature_per_mm": 0.05,
            "greatest_curvature_per_mm": 0.05,
            "total_curvature_degrees": 180,
            "bending_energy_per_mm2": 0.0025,
            "mean_torsion_per_mm": 0,
            "sum_of_angles_per_mm": 0.05,
            "inflection_count": 0,
            "inflection_count_metric": np.pi / 2,
        },
        rel=0.01,
    )


@pytest.mark.parametrize("heights", [(0, 0.01), (0, 0.6), (0, 50), (0, 0, 3, 3, 40), np.arange(0, 60, 0.5)])
def test_a_straight_stretch_has_zero_curvature_and_torsion(heights):
    heights = np.array(heights, float)
    shape = measure_shape(through(0.3 * heights, -200, heights))
    assert np.abs(shape.curvature).max() < 1e-6
    assert not shape.torsion.any()
    assert shape.distance_metric == pytest.approx(1)


def test_jitter_on_a_straight_track_is_not_tortuosity():
    jitter = np.random.default_rng(0).normal(0, 0.02, (2, 200))
    figures = measure_shape(through(*jitter, np.arange(200) / 2)).summary()
    assert figures["mean_curvature_per_mm"] < 0.01
    assert figures["inflection_count"] <= 1


def test_a_wave_has_its_inflections_and_a_stretch_its_own():
    heights = np.arange(0, 80.1, 0.25)
    wave = through(4 * np.cos(heights * np.pi / 20), 0, heights)
    assert measure_shape(wave).inflection_count == 4
    assert measure_shape(wave).summary()["inflection_count_metric"] == pytest.approx(5 * wave.length / 80, rel=1e-3)
    assert measure_shape(wave, 0, wave.length / 4).inflection_count == 1


def test_a_closed_loop_has_no_distance_metric_and_an_empty_stretch_is_refused():
    turn = np.linspace(0, 2 * np.pi, 100)
    loop = through(8 * np.cos(turn), 8 * np.sin(turn), 0)
    assert measure_shape(loop).summary()["distance_metric"] is None
    for start, stop in ((30, 20), (60, 70), (np.nan, 10), (0, np.nan)):
        with pytest.raises(InputError, match="No part"):
            measure_shape(loop, start, stop)


def test_the_figures_of_a_parabola_follow_its_varying_curvature():
    along = np.linspace(-30, 30, 601)
    parabola, slopes = through(along, along**2 / 20, 0), along / 10
    curvature, figures = 0.1 / (1 + slopes**2) ** 1.5, measure_shape(parabola).summary()
    assert figures["greatest_curvature_per_mm"] == pytest.approx(0.1, rel=0.05)
    energy = np.trapezoid(curvature**2, parabola.arc_length) / parabola.length
    assert figures["bending_energy_per_mm2"] == pytest.approx(energy, rel=0.05)


def test_a_gentle_left_handed_helix_has_its_torsion_in_the_figures_and_a_stretch_its_own_chord():
    radius, rise = 15, 15  # curvature and torsion are both 1/30 per mm
    speed = np.hypot(radius, rise)
    turn = np.arange(0, 100.1, 0.5) / speed
    figures = measure_shape(through(radius * np.cos(turn), -radius * np.sin(turn), rise * turn), 20, 80).summary()
    assert figures["mean_torsion_per_mm"] == pytest.approx(1 / 30, rel=0.05)
    assert figures["sum_of_angles_per_mm"] == pytest.approx(np.sqrt(2) / 30, rel=0.05)
    assert figures["chord_mm"] == pytest.approx(np.hypot(2 * radius * np.sin(30 / speed), rise * 60 / speed), abs=0.1)
