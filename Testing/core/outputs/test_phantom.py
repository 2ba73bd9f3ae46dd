import numpy as np
import pytest
from scipy import ndimage

from bayesvessel import InputError
from bayesvessel.model import polyline
from bayesvessel.phantom import neck_phantom, tube_scan
from bayesvessel.reformat import Frames, cross_section
from sample_vessels import GRIDS


@pytest.mark.parametrize("grid", GRIDS)
def test_a_tube_has_its_volume_and_place_on_any_grid(grid):
    scan = tube_scan([(5, 0, 0), (11, 8, 0)], 1.5, GRIDS[grid], lumen=1, background=0)
    volume = scan.voxels.sum() * abs(np.linalg.det(scan.ijk_to_ras))
    assert volume == pytest.approx(np.pi * 1.5**2 * 10 + 4 / 3 * np.pi * 1.5**3, rel=0.02)
    np.testing.assert_allclose(scan.to_ras(ndimage.center_of_mass(scan.voxels)[::-1]), (8, 4, 0), atol=0.02)


@pytest.mark.parametrize("percent", [30, 60])
def test_the_painted_stenosis_is_the_stated_one(percent):
    phantom = neck_phantom(3, percent, (0.3, 0.3, 0.3), small=True, calcium=False, noise=0)
    truth, lumen = phantom.truth, phantom.scan.sample(phantom.click)
    waist, distal = truth.radii.argmin(), polyline.nearest_index(truth.points, phantom.click)
    assert 100 * (1 - truth.radii[waist] / truth.radii[distal]) == pytest.approx(percent, abs=0.2)
    section = cross_section(Frames(truth.points), truth.arc_length[waist + 1], width=2 * truth.radii[waist] + 1.2)
    area = (section.image(phantom.scan) > (lumen + 45) / 2).sum() * section.pixel**2
    assert np.sqrt(area / np.pi) == pytest.approx(truth.radii[waist], abs=0.15)


def test_the_truth_runs_in_the_lumen_through_bone_on_the_left():
    phantom = neck_phantom(1, stenosis_percent=0)
    scan, points = phantom.scan, phantom.truth.points
    assert np.ptp(scan.sample(points)) < 120
    assert scan.sample(points).min() > 280
    assert (scan.sample(points + np.array([0, 0, 4.0])) > 900).any()
    assert (points[:, 0] < 0).all()


def test_a_seed_fixes_the_phantom():
    first, again, other = (neck_phantom(seed, small=True) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.scan.voxels, again.scan.voxels)
    assert np.linalg.norm(first.click - other.click) > 0.5


@pytest.mark.parametrize(
    "options", [{"stenosis_percent": 100}, {"spacing": (0.01, 0.01, 0.01)}, {"spacing": (0, 1, 1)}]
)
def test_impossible_phantoms_are_refused(options):
    with pytest.raises(InputError):
        neck_phantom(**options)
