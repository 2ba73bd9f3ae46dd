"""Names, sides and findings on whole phantoms, with and without a click."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bayesvessel as bv
from bayesvessel import Finding, Part, StopReason
from tracking_cases import at, gaps

NECK = [f"{side} {kind}" for side in ("left", "right") for kind in ("common carotid", "internal carotid", "vertebral")]


@cache
def whole():
    phantom = bv.head_neck_phantom()
    return phantom, bv.find_arteries(phantom.scan)


def follows(artery, truth, most_mm=np.inf):
    """A long artery's truth starts on the axis of the wide one that it leaves."""
    return (gaps(truth.trimmed(20 * (truth.length > 45), most_mm).points, artery.track.points) < 2.5).mean() > 0.9


def moved(scan, linear):
    matrix = np.eye(4)
    matrix[:3, :3] = linear
    return replace(scan, ijk_to_ras=matrix @ scan.ijk_to_ras)


def test_every_artery_has_its_name_and_runs_downstream_from_its_origin():
    phantom, arteries = whole()
    assert set(arteries) == set(phantom.truth)
    for name, truth in phantom.truth.items():
        assert follows(arteries[name], truth, np.inf if name in NECK else 28), name
    for name in NECK:
        ends = arteries[name].track.points[[0, -1]] - phantom.truth[name].points[[0, -1]]
        assert np.linalg.norm(ends, axis=1).max() < 12, name


def test_the_one_lesion_is_graded_and_placed_and_no_other_is_made_up():
    phantom, arteries = whole()
    worst, *others = arteries.worst_first()
    assert worst.name == "left internal carotid"
    assert worst.stenosis.nascet_percent == pytest.approx(75, abs=6)
    assert np.linalg.norm(worst.stenosis.narrowest.centre - phantom.narrowest[worst.name]) < 2
    assert worst.stenosis.place.startswith("in the bulb")
    assert all(artery.stenosis.finding is Finding.GRADED and artery.stenosis.severity < 30 for artery in others)
    assert {artery.name for artery in others if artery.stenosis.nascet_percent is not None} == {
        "right internal carotid"
    }


@pytest.mark.parametrize("name", ["right internal carotid", "left vertebral"])
def test_landmarks_lie_where_they_are(name):
    phantom, arteries = whole()
    track, truth = arteries[name].track, phantom.truth[name]
    for part in np.unique(truth.course.parts):
        middle = np.median(np.flatnonzero(truth.course.parts == part)).astype(int)
        assert track.course.parts[np.linalg.norm(track.points - truth.points[middle], axis=1).argmin()] == part


@pytest.mark.parametrize(("name", "mm"), [("left common carotid", 60), ("left internal carotid", 45)])
def test_a_click_gives_the_carotid_that_no_click_gives_and_offers_the_external(name, mm):
    phantom, arteries = whole()
    track = bv.track(phantom.scan, at(phantom.truth[name], mm))
    assert track.course.name == "left internal carotid" and track.course.origin_seen
    assert track.stop_reasons == (StopReason.JUNCTION, StopReason.JUNCTION)
    internal = track.length * (track.course.parts > Part.COMMON_CAROTID).mean()
    assert internal == pytest.approx(arteries["left internal carotid"].track.length, rel=0.03)
    external = track.switch_branch(0)
    assert gaps(phantom.truth["left external carotid"].trimmed(8, 30).points, external.points).max() < 2
    stenosis = bv.measure_stenosis(phantom.scan, external)
    assert stenosis.lumen.course.kind == "external carotid" and stenosis.nascet_percent is None


def test_a_mirrored_and_turned_person_has_the_lesion_on_the_other_side():
    linear = Rotation.from_rotvec([0.15, -0.1, 0.25]).as_matrix() @ np.diag([-1.0, 1, 1])
    arteries = bv.find_arteries(moved(whole()[0].scan, linear))
    assert arteries.worst_first()[0].name == "right internal carotid" and set(NECK) <= set(arteries)


def test_a_scan_that_states_no_space_gets_no_sides():
    arteries = bv.find_arteries(replace(whole()[0].scan, oriented=False))
    assert {"internal carotid", "second internal carotid", "basilar"} <= set(arteries)
    assert not any("left" in name or "right" in name for name in arteries)


def test_a_scan_of_the_head_gives_no_nascet_and_no_clean_bill():
    phantom, _ = whole()
    first = round(phantom.scan.to_ijk(at(phantom.truth["left internal carotid"], 45))[2])
    head = phantom.scan.crop_around(np.r_[phantom.scan.corners()[1::2], phantom.scan.to_ras([(0, 0, first)])], 0)
    arteries = bv.find_arteries(head)
    assert {"left internal carotid", "right middle cerebral", "basilar"} <= set(arteries)
    stenosis = arteries["left internal carotid"].stenosis
    assert stenosis.nascet_percent is None and not stenosis.headline.startswith("No stenosis:")


def test_occlusions_are_named_and_the_external_is_not_graded_in_their_place():
    shut = ("right internal carotid", "left middle cerebral")
    phantom = bv.head_neck_phantom(3, lesions={}, occlusions=shut)
    arteries = bv.find_arteries(phantom.scan)
    assert {name for name in arteries if "occlusion" in arteries[name].stenosis.finding.value} == set(shut)
    clicked = bv.trace_artery(phantom.scan, at(phantom.truth["right common carotid"], 50))
    assert clicked.stenosis.finding is Finding.OCCLUSION and clicked.stenosis.percent is None


@pytest.mark.parametrize("seed", [6061, 6085])
def test_the_stump_of_a_middle_cerebral_is_no_short_healthy_one(seed):
    phantom = bv.head_neck_phantom(seed, None, {}, ["right middle cerebral"])
    arteries = bv.find_arteries(phantom.scan)
    assert arteries["right middle cerebral"].stenosis.finding in (Finding.OCCLUSION, Finding.TOO_UNSURE)
    assert arteries["left middle cerebral"].stenosis.category == "none"


@pytest.mark.parametrize(
    ("seed", "variants"),
    [
        (5, ["shared origin", "small vertebral", "small A1"]),
        (6, ["vertebral from the arch", "fetal posterior cerebral"]),
    ],
)
def test_a_variant_is_named_and_is_no_stenosis(seed, variants):
    phantom = bv.head_neck_phantom(seed, variants, lesions={})
    arteries = bv.find_arteries(phantom.scan)
    assert all(follows(arteries[name], phantom.truth[name]) for name in NECK)
    assert all((artery.stenosis.percent or 0) < 40 and artery.stenosis.severity < 50 for artery in arteries.values())


def test_a_vein_gets_no_grade():
    phantom, _ = whole()
    veins = [track for track in phantom.others if track.course.parts[0] == Part.VEIN]
    fork = phantom.truth["left internal carotid"].points[0]
    jugular = min(veins, key=lambda vein: gaps(fork[None], vein.points)[0] - 3 * np.median(vein.radii))
    stenosis = bv.measure_stenosis(phantom.scan, bv.track(phantom.scan, at(jugular, jugular.position_of(fork))))
    assert stenosis.percent is None and not stenosis.lesions and "vein" in " ".join(stenosis.notes)


def test_a_plain_tube_is_measured_and_has_no_name():
    scan = bv.tube_scan([(0, 0, 0), (3, 2, 90)], 2.4, noise=12)
    artery = bv.trace_artery(scan, (1.5, 1, 45))
    assert artery.track.course.name == "" and artery.stenosis.nascet_percent is None
    assert artery.stenosis.reference.least_diameter == pytest.approx(4.8, abs=0.2)
    with pytest.raises(bv.InputError, match="could be named"):
        bv.find_arteries(scan)


def test_a_scan_without_contrast_says_so():
    scan = bv.neck_phantom(small=True).scan
    plain = replace(scan, voxels=np.where((scan.voxels > 90) & (scan.voxels < 600), 45, scan.voxels))
    with pytest.raises(bv.InputError, match=r"without contrast|could be named"):
        bv.find_arteries(plain)
