import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from bayesvessel import InputError
from bayesvessel.phantom import tube_scan
from bayesvessel.reformat import Frames, cross_section, display_window, orientation_letters, straightened, stretched
from sample_vessels import GRIDS, Coordinate, hairpin, helix, world_of

UPRIGHT = np.array([(0, 0, 0), (0, 0, 30.0)])
HALF_BRIGHT = 220
both_kinds = pytest.mark.parametrize("kind", [straightened, stretched])


@pytest.mark.parametrize("grid", GRIDS)
def test_a_tube_has_its_true_diameter_on_any_grid(grid):
    points = helix(6, 8, 0.5)
    scan, frames = tube_scan(points, 2.5, GRIDS[grid]), Frames(points)
    view = straightened(frames, 40, width=12, pixel=0.1)
    assert view.shape[0] * view.pixel == pytest.approx(np.pi * 10, abs=0.15)
    np.testing.assert_allclose((view.image(scan)[20:-20] > HALF_BRIGHT).sum(axis=1) * view.pixel, 5, atol=0.31)
    section = cross_section(frames, 15, width=12)
    assert (section.image(scan) > HALF_BRIGHT).sum() * section.pixel**2 == pytest.approx(np.pi * 2.5**2, rel=0.06)


@both_kinds
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("angle", "letters", "right"),
    [(0, "RLSI", (-1, 0, 0)), (90, "APSI", (0, -1, 0)), (180, "LRSI", (1, 0, 0)), (270, "PASI", (0, 1, 0))],
)
def test_views_are_upright_and_lettered_as_in_radiology(kind, order, angle, letters, right):
    view = kind(Frames(UPRIGHT[::order]), angle, width=10, pixel=1)
    world = world_of(view)
    assert "".join(view.letters()) == letters
    np.testing.assert_allclose(world[0, -1] - world[0, 0], np.multiply(right, 10), atol=1e-4)
    np.testing.assert_allclose(world[[0, -1], 5], UPRIGHT[::-1], atol=1e-4)


@pytest.mark.parametrize("order", [1, -1])
def test_a_cross_section_of_an_upright_vessel_is_an_axial_slice(order):
    view = cross_section(Frames(UPRIGHT[::order]), 15, width=10, pixel=1)
    assert "".join(view.letters()) == "RLAP"
    np.testing.assert_allclose(world_of(view)[0, 0], (5, 5, 15), atol=1e-4)


@both_kinds
def test_a_reformat_volume_is_never_mirrored(kind):
    view = kind(Frames(helix()), 25, width=6, pixel=0.5)
    volumes = [view.volume(Coordinate(axis), depth=4) for axis in range(3)]
    jacobians = np.array([np.gradient(volume.voxels)[::-1] for volume in volumes]).transpose(2, 3, 4, 0, 1)
    determinants = np.linalg.det(jacobians[np.isfinite(jacobians).all(axis=(-1, -2))] @ volumes[0].ras_to_ijk[:3, :3])
    assert determinants.min() > 0
    assert np.median(determinants) == pytest.approx(1, abs=0.05)


def test_the_volume_of_an_upright_vessel_is_the_scan_around_it():
    volumes = [straightened(Frames(UPRIGHT), width=8, pixel=0.5).volume(Coordinate(axis)) for axis in range(3)]
    assert [volume.sample((1.0, -2.0, 7.0)) for volume in volumes] == pytest.approx([1, -2, 7])


@both_kinds
def test_pixels_map_to_the_world_and_back(kind):
    frames = Frames(helix())
    view = kind(frames, 70, width=12)
    pixels = np.moveaxis(np.indices(view.shape)[::-1], 0, -1)
    shown = np.isfinite(view.image(Coordinate(0)))
    np.testing.assert_allclose(view.to_world(pixels)[shown], world_of(view)[shown], atol=1e-4)

    positions = np.linspace(1, frames.length - 1, 40)
    on_curve = view.pixel_at(positions)
    np.testing.assert_allclose(view.to_world(on_curve), frames.centres_at(positions), atol=0.02)
    np.testing.assert_allclose(view.position_at(on_curve[:, 1]), positions, atol=1e-6)
    beside = np.column_stack([on_curve + np.array([9.3, 0]), np.linspace(-2, 2, 40)])
    np.testing.assert_allclose(view.to_pixel(view.to_world(beside)), beside, atol=0.05)


def test_points_beyond_a_plane_map_outside_its_image():
    view = cross_section(Frames(UPRIGHT), 10, width=10, pixel=1)
    points, pixels = [(0, 9, 10), (-7, -9, 8)], [(5, -4, 0), (12, 14, 2)]
    np.testing.assert_allclose(view.to_pixel(points), pixels, atol=1e-9)
    np.testing.assert_allclose(view.to_world(pixels), points, atol=1e-9)


def test_a_stretched_reformat_keeps_lengths():
    frames = Frames(helix())
    view = stretched(frames, 20)
    assert np.linalg.norm(np.diff(view.curve, axis=0), axis=1).sum() * view.pixel == pytest.approx(frames.length, 1e-3)


@both_kinds
@pytest.mark.parametrize("angle", [0, 30, 90, 180])
@pytest.mark.parametrize("slab", [0, 8])
def test_a_tight_bend_shows_no_second_copy_of_the_vessel(kind, angle, slab):
    points = hairpin()
    scan, frames = tube_scan(points, 1.8, margin=14), Frames(points)
    view = kind(frames, angle, width=24)
    bright = view.image(scan, slab) > HALF_BRIGHT
    curve = np.rint(view.pixel_at(np.linspace(0.5, frames.length - 0.5, 400))).astype(int)
    on_curve = np.zeros(view.shape, bool)
    on_curve[curve[:, 1], curve[:, 0]] = True
    assert bright[on_curve].all()
    assert ndimage.distance_transform_edt(~on_curve, view.pixel)[bright].max() < 3.6  # a copy: 4.2 to 7.8 mm away


def test_a_tight_bend_leaves_one_vessel_in_each_slice_of_the_volume():
    points = hairpin()
    volume = straightened(Frames(points), 50, width=20, pixel=0.5).volume(tube_scan(points, 1.8, margin=12))
    np.testing.assert_allclose((volume.voxels > HALF_BRIGHT).sum(axis=(1, 2)) * 0.25, np.pi * 1.8**2, rtol=0.2)


@both_kinds
def test_a_gentle_bend_is_not_blanked(kind):
    assert np.isfinite(kind(Frames(helix(10, 25, 0.6)), 10).image(Coordinate(0))).all()


def test_a_slab_shows_what_lies_within_half_its_thickness():
    view = straightened(Frames(UPRIGHT), width=4)
    assert view.image(Coordinate(1), slab=7) == pytest.approx(3.5)


@pytest.mark.parametrize("depth", np.arange(-4, 4.1, 0.7))
def test_a_slab_misses_no_small_vessel_at_any_depth(depth):
    scan = tube_scan(UPRIGHT + np.array([0, depth, 0]), 0.8, margin=8)
    view = straightened(Frames(UPRIGHT), width=4)
    assert view.image(scan, slab=10)[50].max() > 0.9 * scan.voxels.max()


@pytest.mark.parametrize("angle", [90, 270])
def test_a_stretched_slab_stops_short_of_the_vessel_s_other_leg_and_keeps_the_open_side(angle):
    points = hairpin()  # seen from the side, its legs lie 6 mm behind each other
    view = stretched(Frames(points), angle, width=10)
    column, row = np.rint(view.pixel_at(10.0)).astype(int)
    volume = view.volume(Coordinate(0), depth=16).voxels[::-1][row, :, column]
    assert np.nanmin(volume) == pytest.approx(-11, abs=0.5)
    assert np.nanmax(volume) == pytest.approx(0, abs=0.5)  # midway between the legs


@pytest.mark.parametrize("angle", [0, 35, 120])
def test_a_cross_section_s_middle_row_is_the_straightened_row_at_that_angle(angle):
    frames = Frames(helix())
    view = straightened(frames, angle, width=10, pixel=0.5)
    section = world_of(cross_section(frames, view.position_at(40), angle, width=10, pixel=0.5))
    np.testing.assert_allclose(section[len(section) // 2], world_of(view)[40], atol=0.01)


def test_outside_the_scan_is_marked():
    view = straightened(Frames(UPRIGHT), width=40)
    row = view.image(tube_scan(UPRIGHT, 2), outside=-1000)[50]
    assert (row[0], row[view.columns // 2]) == (-1000, pytest.approx(400, abs=1))


def test_oblique_directions_get_two_letters():
    directions = np.array([(1, 0.1, 0), (-0.8, -0.6, 0), (0.1, 0.6, -0.8)])
    assert [orientation_letters(direction) for direction in directions] == ["R", "LP", "IA"]


@pytest.mark.parametrize(("lumen", "background"), [(400, 40), (0.9, 0.1), (30_000, 5000)])
def test_the_window_follows_the_lumen(lumen, background):
    low, high = display_window(
        tube_scan(UPRIGHT, 2, margin=14, lumen=lumen, background=background), UPRIGHT / 2 + (0, 0, 5)
    )
    assert 0.1 < (background - low) / (high - low) < 0.3
    assert 0.6 < (lumen - low) / (high - low) < 0.8


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda frames: straightened(frames, width=500, pixel=0.01), "limit of 25,000,000 pixels"),
        (lambda frames: stretched(frames, width=500, pixel=0.01), "limit of 25,000,000 pixels"),
        (lambda frames: cross_section(frames, 1, width=500, pixel=0.01), "limit of 25,000,000 pixels"),
        (lambda frames: straightened(frames, width=100, pixel=0.1).volume(Coordinate(0)), "samples"),
        (lambda frames: straightened(frames).image(Coordinate(0), slab=-1), "slab"),
        (lambda frames: straightened(frames, pixel=0), "pixel size"),
        (lambda frames: stretched(frames, width=np.nan), "width"),
        (lambda frames: straightened(frames, angle=np.inf), "angle"),
        (lambda frames: cross_section(frames, np.nan), "position"),
        (lambda frames: Frames([(0, 0, 0), (0, 0, 9e5)]), "long"),
    ],
)
def test_impossible_reformats_are_refused_without_the_allocation(attempt, cause):
    frames = Frames(helix())
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        attempt(frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


@both_kinds
def test_a_fine_wide_reformat_of_a_long_curve_needs_little_more_than_its_pixels(kind):
    tracemalloc.start()
    image = kind(Frames(helix(40, 60, 2)), width=100, pixel=0.15).image(Coordinate(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert image.size > 3e6
    assert peak < 1.5 * image.nbytes + 10e6


def test_what_slicer_runs_itself_imports_nothing_heavy():
    imports = "import sys, bayesvessel.reformat, bayesvessel.phantom, bayesvessel.io.result"
    check = "print([name for name in ('numba', 'matplotlib', 'vtkmodules', 'SimpleITK') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", f"{imports}; {check}"], text=True).strip() == "[]"
