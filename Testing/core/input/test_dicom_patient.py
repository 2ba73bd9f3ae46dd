"""The objects for the PACS, read by programs that share no code with the writer."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest

import bayesvessel as bv
from dicom_series import PATIENT, STUDY, save, slices
from sample_vessels import hairpin, track_through
from true_arteries import LEFT, RIGHT, only, patient, true_artery


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(scope="module", params=[0, 0.2], ids=["upright", "tilted"])
def exported(request, tmp_path_factory):
    folder, (phantom, whole) = tmp_path_factory.mktemp("pacs"), patient()
    arteries = [true_artery(name, whole[name].track.trimmed(0, 40), phantom.scan) for name in only(whole, "ternal")]
    crop = phantom.scan.crop_around(np.concatenate([one.track.points for one in arteries]), 10)
    matrix = crop.ijk_to_ras.copy()
    matrix[1, 2], matrix[1, 3] = request.param, matrix[1, 3] - 30 * request.param
    tilted = replace(crop, ijk_to_ras=matrix)
    voxels = phantom.scan.sample(tilted.to_ras(np.indices(crop.size).T), 0)
    save(slices(replace(tilted, voxels=voxels)), folder / "source")
    scan = bv.read_scan(folder / "source")
    bv.save_arteries(scan, bv.Arteries(arteries), folder / "out", dicom=True)
    return folder, bv.Arteries(arteries)


def firsts(folder):
    return sorted((folder / "out" / "dicom").rglob("00001.dcm"))


def test_each_series_joins_the_study_under_a_number_of_its_own(exported):
    headers = [pydicom.dcmread(path) for path in firsts(exported[0])]
    assert len({one.SeriesNumber for one in headers}) == len(headers) == 3 + 2 * 3
    assert {(one.StudyInstanceUID, str(one.PatientName), one.PatientID) for one in headers} == {
        (STUDY, PATIENT, "ID-4711")
    }
    assert not [path for path in (exported[0] / "out").glob("*.*") if b"ID-4711" in path.read_bytes()]


@needs("dciodvfy")
def test_the_validator_finds_no_error(exported):
    for path in firsts(exported[0]):
        report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
        assert any(kind in report for kind in ("CTImage", "SCImage", "Segmentation", "SR")), report
        assert "Error" not in report, report


@needs("dsr2xml")
def test_dcmtk_reads_the_same_figures_from_the_report(exported):
    folder, arteries = exported
    command = ["dsr2xml", folder / "out/dicom/report/00001.dcm"]
    document = ElementTree.fromstring(subprocess.run(command, capture_output=True, check=True).stdout)
    groups = [one for one in document.iter("container") if one.findtext("concept/meaning") == "Measurement Group"]
    figures = {one.findtext("concept/meaning"): float(one.findtext("value")) for one in groups[0].iter("num")}
    grade = arteries[LEFT].stenosis
    assert len(groups) == len(arteries)
    assert {"Left", "Internal carotid artery", "NASCET"} <= {one.text for one in groups[0].iter("meaning")}
    assert figures["Lumen diameter stenosis"] == round(grade.percent, 1)
    assert figures["Least lumen diameter"] == round(grade.narrowest.least_diameter, 2)
    assert figures["Calcium volume"] == pytest.approx(grade.lumen.calcium_volume, abs=0.01)


def test_each_segment_lies_in_the_artery_of_its_name(exported):
    folder, arteries = exported
    made = pydicom.dcmread(folder / "out/dicom/segmentation/00001.dcm")
    shared, volumes = made.SharedFunctionalGroupsSequence[0], dict.fromkeys(arteries, 0.0)
    axes = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)).astype(float)
    for pixels, frame in zip(made.pixel_array, made.PerFrameFunctionalGroupsSequence, strict=True):
        name = made.SegmentSequence[frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1].SegmentLabel
        lps = np.array(frame.PlanePositionSequence[0].ImagePositionPatient) + np.argwhere(pixels)[:, ::-1] @ axes
        track = arteries[name].track
        assert (np.linalg.norm(lps[:, None] * (-1, -1, 1) - track.points, axis=2) - track.radii).min(axis=1).max() < 0.6
        volumes[name] += len(lps)
    assert volumes[RIGHT] == pytest.approx(arteries[RIGHT].stenosis.lumen.volume, rel=0.15)


@needs("Orthanc")
def test_orthanc_takes_every_object_into_the_source_s_study(exported, tmp_path):
    """Over HTTP, which Orthanc then answers only from this computer. Its DICOM port stays shut."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"HttpPort": port, "DicomServerEnabled": False, "RemoteAccessAllowed": False, "SyncStorageArea": False}
    (tmp_path / "orthanc.json").write_text(json.dumps(options | {"StorageDirectory": str(tmp_path / "store")}))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(route, data=None):
        with opener.open(f"http://127.0.0.1:{port}/{route}", data, timeout=30) as answer:
            return json.load(answer)

    files = [next((exported[0] / "source").rglob("*.dcm")), *(exported[0] / "out").rglob("*.dcm")]
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(["Orthanc", tmp_path / "orthanc.json"], stderr=log)
    try:
        while "Orthanc has started" not in (tmp_path / "log").read_text():
            assert server.poll() is None, (tmp_path / "log").read_text()
            time.sleep(0.1)
        assert {ask("instances", file.read_bytes())["Status"] for file in files} == {"Success"}
        counts = [ask("statistics")[f"Count{kind}"] for kind in ("Patients", "Studies", "Series", "Instances")]
        assert counts == [1, 1, 10, len(files)]
    finally:
        server.kill()
        server.wait()


def test_a_fold_is_striped_and_not_air(tmp_path):
    track = track_through(hairpin())
    save(slices(bv.tube_scan(track.points, 2, margin=30, noise=5)), tmp_path / "source")
    path = bv.export_dicom(bv.read_scan(tmp_path / "source"), track, tmp_path / "out", angles=[0])[0]
    pixels, folded = pydicom.dcmread(path).pixel_array, bv.straightened(bv.Frames(track.points), 0)
    folded = np.isnan(folded.image(bv.read_scan(tmp_path / "source")))
    assert folded.mean() > 0.1 and pixels.min() > -200 and len(np.unique(pixels[folded])) == 2
