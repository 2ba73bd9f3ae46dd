import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import bayesvessel as bv
from bayesvessel.patient_outputs import site_png
from bayesvessel.pictures import sheet
from true_arteries import LEFT, RIGHT, only, patient, true_artery, unfilled


def test_the_worst_finding_leads_and_what_was_not_assessed_is_said(tmp_path):
    phantom, whole = patient()
    short = true_artery("right vertebral", whole["right vertebral"].track.trimmed(30, 90))
    arteries = unfilled(only(whole, "carotid", "basilar", "left vert"), RIGHT).with_artery(short)
    arteries = bv.edits.rename(bv.edits.reject(arteries, "basilar"), "left vertebral", "<script>graft")
    bv.save_arteries(phantom.scan, arteries, tmp_path)
    first, second, *rest = (tmp_path / "impression.txt").read_text(encoding="utf-8").splitlines()
    assert first == "Right internal carotid: occlusion at the fork."
    assert re.match(r"Left internal carotid: severe stenosis in the bulb.*75% NASCET, least diameter 1\.\d mm", second)
    said = dict(line.split(": ", 1) for line in rest if ": " in line)
    assert said["Origin not seen"] == "right vertebral."
    assert said["Rejected by the user, so not assessed"] == "basilar."
    assert "subclavians, left vertebral, middle cerebrals" in next(v for k, v in said.items() if "Not found" in k)
    assert "No stenosis of 20% or more in the parts seen of the right vertebral." in rest
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall('scope="row">(.*?)<', page)[0] == "Internal carotid"
    assert "<script>" not in page and "&lt;script&gt;graft" in page and "renamed from left vertebral" in page
    assert list(bv.load_arteries(tmp_path)) == list(arteries)


def test_an_obscured_bulb_and_a_lost_track_are_never_called_clear():
    phantom, whole = patient()
    lumen, track = whole[RIGHT].stenosis.lumen, whole["left external carotid"].track
    blind = replace(whole[RIGHT], stenosis=bv.grade_stenosis(replace(lumen, measured=abs(lumen.positions - 10) > 4)))
    lost = true_artery(
        "left external carotid", replace(track, stop_reasons=(track.stop_reasons[0], bv.StopReason.LOST))
    )
    said = bv.impression(bv.work_up(phantom.scan, bv.Arteries([blind, lost])))
    assert "in the part seen" in said[0] and "parts seen of the left external" in said[1]
    assert said[2].startswith("Bulb not wholly assessable") and said[2].endswith(f"{RIGHT}.")
    assert "Bulb" not in " ".join(bv.impression(bv.work_up(phantom.scan, only(whole, RIGHT))))


def test_an_occlusion_is_shown_where_it_is():
    phantom, arteries = patient(occlusions=("left middle cerebral",), spacing=1.5)
    site = bv.work_up(phantom.scan, arteries).sites[0]
    assert (site.artery, site.finding, site.reference) == ("left middle cerebral", bv.Finding.OCCLUSION, None)
    assert np.linalg.norm(site.narrowest.centre - phantom.truth[site.artery].points[-1]) < 1
    assert np.linalg.norm(site.course[-1] - site.narrowest.centre) > 10


def test_the_window_can_be_set():
    phantom, arteries = patient()
    workup = bv.work_up(phantom.scan, only(arteries, LEFT))
    pictures = (site_png(phantom.scan, workup, workup.sites[0], window) for window in (None, (0, 200)))
    usual, narrow = ((np.asarray(Image.open(io.BytesIO(png))) == 255).all(axis=2).mean() for png in pictures)
    assert narrow > 2 * usual > 0
    with pytest.raises(bv.InputError, match="width above 0"):
        site_png(phantom.scan, workup, workup.sites[0], (300, 0))


@pytest.mark.parametrize("oriented", [True, False])
def test_a_scan_of_unknown_orientation_gets_no_letters(oriented, tmp_path, monkeypatch):
    (phantom, arteries), words, write = patient(), [], sheet.Canvas.text
    monkeypatch.setattr(sheet.Canvas, "text", lambda *given, **style: words.append(given[3]) or write(*given, **style))
    scan, carotid = replace(phantom.scan, oriented=oriented), bv.edits.rename(only(arteries, LEFT), LEFT, "carotid")
    bv.save_arteries(scan, carotid, tmp_path / "all")
    bv.save_outputs(scan, carotid["carotid"].track, tmp_path / "one", stenosis=carotid["carotid"].stenosis)
    assert any(re.fullmatch("[RLAPSI]{1,2}|From the .*", each) for each in words) == oriented
