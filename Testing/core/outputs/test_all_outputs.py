import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import bayesvessel as bv
from bayesvessel.io.output_names import VESSEL_FILES
from bayesvessel.outputs import save_outputs
from sample_vessels import GRIDS, track_through

DOCS = Path(__file__).parents[3] / "docs"
TRACK = track_through([(-30, 10, 100), (-25, 12, 140)])
SCAN = bv.tube_scan(TRACK.points, 2, GRIDS["sheared"], margin=12, noise=5)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return {path.name: path for path in save_outputs(SCAN, TRACK, tmp_path_factory.mktemp("Zoë 頸") / "new", "ICA")}


def test_the_manual_lists_exactly_the_files_written(written):
    first_section = (DOCS / "outputs.md").read_text(encoding="utf-8").partition("\n## ")[0]
    listed = re.findall(r"^\| `(.+?)` \|", first_section, re.MULTILINE)
    assert sorted(listed) == sorted(written) == sorted(VESSEL_FILES)
    assert all(path.stat().st_size for path in written.values())


@pytest.mark.parametrize("name", ["tube-probability.nrrd", "tube-labels.nrrd", "lumen.seg.nrrd"])
def test_maps_lie_on_the_vessel_and_on_the_scan_s_grid(written, name):
    volume = bv.read_scan(written[name])
    centre = volume.to_ras(ndimage.center_of_mass(volume.voxels)[::-1])
    np.testing.assert_allclose(centre, TRACK.points.mean(axis=0), atol=0.3)
    corners = SCAN.to_ijk(volume.corners())
    np.testing.assert_allclose(corners, corners.round(), atol=1e-6)


@pytest.mark.parametrize("kind", ["straightened", "stretched"])
def test_reformat_volumes_hold_the_vessel_upright_in_millimetres(written, kind):
    volume = bv.read_scan(written[f"cpr-{kind}.nrrd"])
    assert np.isfinite(volume.voxels).all()
    assert volume.sample([(0, 0, 20), (2, 0, 20), (0, -2, 20), (4, 0, 20)]) == pytest.approx(
        [400, 210, 210, 40], abs=35
    )
    assert volume.corners()[:, 2].max() == pytest.approx(TRACK.length, abs=0.5)


def test_the_summary_gives_the_figures(written):
    summary = json.loads(written["summary.json"].read_bytes())
    assert (summary["format_version"], summary["name"]) == (1, "ICA")
    assert summary["track"]["length_mm"] == pytest.approx(np.sqrt(25 + 4 + 1600), abs=0.01)
    assert summary["shape"]["distance_metric"] == pytest.approx(1)
    assert summary["stenosis"]["lumen_volume_mm3"] == pytest.approx(np.pi * 4 * TRACK.length, rel=0.06)


def test_an_earlier_result_is_not_overwritten_unasked(written):
    with pytest.raises(bv.InputError, match="earlier result"):
        save_outputs(SCAN, TRACK, written["result.npz"].parent)


def test_a_cancelled_export_leaves_nothing(tmp_path):
    def cancel(share, stage):
        if share > 0:
            raise bv.Cancelled

    with pytest.raises(bv.Cancelled):
        save_outputs(SCAN, TRACK, tmp_path / "new", progress=cancel)
    assert not list(tmp_path.iterdir())


def test_the_shortest_track_has_outputs_too(tmp_path):
    save_outputs(SCAN, TRACK.trimmed(10, 11), tmp_path)
    assert bv.load_result(tmp_path / "result.npz").stenosis.nascet_percent is None
