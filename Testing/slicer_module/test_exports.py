from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import slicer

import dicom_series
from BayesianVesselTrackingLib.nodes.geometry import control_points
from bayesvessel.errors import InputError
from bayesvessel.io.result import load_result
from slicer_standin import cases
from slicer_standin.cases import distances, phantom


def test_the_export_holds_the_grade_on_screen_and_reloads_in_slicer_in_place(app, panel, tmp_path):
    (vessel,) = panel.logic.vessels
    vessel.name = "../Carótida: 血管"
    vessel.move_markers(reference_mm=15)
    app.chosen_path = tmp_path
    (tmp_path / "Carótida-血管").mkdir()
    panel.export.files.click()
    app.settle()
    folder = tmp_path / "Carótida-血管-2"
    assert panel.actions.status.text == f"Exported to {folder}"
    assert load_result(folder / "result.npz").stenosis.headline == vessel.stenosis.headline
    assert f"{vessel.stenosis.nascet_percent:.0f}%" in (folder / "report.html").read_text("utf-8")
    curve = app.application.GetModuleLogic("Markups").LoadMarkups(str(folder / "centerline.mrk.json"))
    assert distances(control_points(app.scene.GetNodeByID(curve)), vessel.track.points).max() < 0.05


def test_a_cancelled_export_leaves_no_files(logic, vessel, tmp_path):
    logic.export.start(vessel, tmp_path / "out")
    logic.poll()
    assert list(tmp_path.iterdir())
    logic.cancel()
    assert not list(tmp_path.iterdir())


@pytest.fixture
def database(volume, tmp_path, monkeypatch):
    """The phantom as a series, and the two members of Slicer's DICOM database that the module uses."""
    dicom_series.save(dicom_series.slices(phantom().scan), tmp_path / "série")
    files = {pydicom.dcmread(file).SOPInstanceUID: str(file) for file in (tmp_path / "série").iterdir()}
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(files))
    database = SimpleNamespace(isOpen=True, fileForInstance=lambda uid: files.get(uid, ""))
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    return files


def test_dicom_joins_the_study_of_the_databases_series(logic, database, vessel, tmp_path):
    (tmp_path / "out").mkdir()
    logic.export_dicom(vessel, tmp_path / "out")
    source = pydicom.dcmread(next(iter(database.values())))
    section = pydicom.dcmread(sorted((tmp_path / "out" / "sections").iterdir())[10])
    assert (section.StudyInstanceUID, section.PatientID) == (source.StudyInstanceUID, source.PatientID)
    axes = np.reshape(section.ImageOrientationPatient, (2, 3)).sum(axis=0)
    centre = section.ImagePositionPatient + axes * section.PixelSpacing[0] * (section.Rows - 1) / 2
    assert distances(centre * (-1, -1, 1), vessel.track.points) < 0.05


def test_dicom_is_refused_without_its_series_or_away_from_it(logic, database, volume, vessel, tmp_path):
    volume.SetAndObserveTransformNodeID(cases.linear_transform(logic.scene, 5, (6, 0, 0)).GetID())
    for spoil, cause in (
        (lambda: None, "does not match its DICOM series"),
        (database.clear, "not in the DICOM database"),
        (lambda: volume.RemoveAttribute("DICOM.instanceUIDs"), "loaded through the DICOM module"),
    ):
        spoil()
        with pytest.raises(InputError, match=cause):
            logic.export_dicom(vessel, tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_the_patients_dicom_objects_join_the_study(logic, database, vessel, tmp_path):
    logic.export_arteries(vessel.volume, tmp_path / "out", dicom=True)
    source = pydicom.dcmread(next(iter(database.values())))
    written = [pydicom.dcmread(file) for file in (tmp_path / "out").rglob("*.dcm")]
    assert {"SR", "SEG"} <= {each.Modality for each in written}
    assert {each.StudyInstanceUID for each in written} == {source.StudyInstanceUID}
