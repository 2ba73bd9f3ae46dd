"""The measurements as the content of a DICOM structured report (TID 1500)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ..model.artery import NAMES
from ..model.workup import Site, Workup
from .derived_series import PRODUCT, new_uid

_ARTERIES = {  # SNOMED CT
    "brachiocephalic": "12691009", "subclavian": "36765005", "common carotid": "32062004",
    "internal carotid": "86117002", "external carotid": "22286001", "vertebral": "85234005", "basilar": "59011009",
    "middle cerebral": "17232002", "anterior cerebral": "60176003", "posterior cerebral": "70382005",
}  # fmt: skip
_MM, _MM3 = Code("mm", "UCUM", "mm"), Code("mm3", "UCUM", "mm3")
_PERCENT, _DEGREES = Code("%", "UCUM", "%"), Code("deg", "UCUM", "deg")
_STENOSIS = Code("408715008", "SCT", "Lumen diameter stenosis")


def _own(value: str, meaning: str) -> Code:
    """Private schemes start with 99."""
    return Code(value, "99BAYESVESSEL", meaning)


def anatomy_of(name: str) -> tuple[Code, Code | None]:
    """The artery, and its side if it has one."""
    side, kind = NAMES.get(name, ("", name))
    artery = Code(_ARTERIES[kind], "SCT", f"{kind.capitalize()} artery") if kind in _ARTERIES else codes.SCT.Artery
    return artery, {"left": codes.SCT.Left, "right": codes.SCT.Right}.get(side)


def measurement_report(
    workup: Workup, impression: Sequence[str], pictures: Mapping[Site, Dataset], modality: str
) -> hd.sr.MeasurementReport:
    """A group for each site, the worst first. The impression is among the qualitative evaluations."""
    device = hd.sr.DeviceObserverIdentifyingAttributes(new_uid(), PRODUCT)
    report = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        Code("25045-6", "LN", "CT unspecified body region")
        if modality == "CT"
        else Code("25056-3", "LN", "MRI unspecified body region"),
        [_group(workup, site, pictures.get(site)) for site in workup.sites],
        codes.DCM.ImagingMeasurementReport,
    )
    evaluations = hd.sr.ContainerContentItem(
        Code("C0034375", "UMLS", "Qualitative Evaluations"), relationship_type="CONTAINS"
    )
    evaluations.ContentSequence = hd.sr.ContentSequence([_text(codes.DCM.Impression, each) for each in impression])
    report[0].ContentSequence.append(evaluations)
    return report


def _group(workup: Workup, site: Site, picture: Dataset | None) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    artery, side = anatomy_of(site.artery)
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(new_uid(), _plain(f"{site.artery} {workup.sites_of(site.artery).index(site) + 1}")),
        finding_sites=[hd.sr.FindingSite(artery, side)],
        measurements=list(_measurements(site)),
        source_images=[hd.sr.SourceImageForMeasurementGroup.from_source_image(picture)] if picture else None,
    )
    grade = workup.arteries[site.artery].stenosis
    words = (site.finding.value, site.place, "may be tighter" * site.may_be_tighter, *grade.lumen.edits)
    group[0].ContentSequence.append(_text(codes.DCM.Comment, "; ".join(filter(None, words))))
    return group


def _measurements(site: Site) -> Iterator[hd.sr.Measurement]:
    if site.percent is not None:
        method = _own(site.method.upper().replace(" ", "_"), site.method)
        yield hd.sr.Measurement(_STENOSIS, round(site.percent, 1), _PERCENT, method=method)
    figures: list[tuple[Code, float | None, Code]] = []
    if site.narrowest and site.reference:
        figures += [
            (_own("LEAST", "Least lumen diameter"), site.narrowest.least_diameter, _MM),
            (_own("REFERENCE", "Reference lumen diameter"), site.reference.least_diameter, _MM),
        ]
    if plaque := site.plaque:
        figures += [
            (_own("LENGTH", "Plaque length"), plaque.length, _MM),
            (_own("THICKNESS", "Plaque thickness"), plaque.thickness, _MM),
            (_own("CALCIUM", "Calcium volume"), plaque.calcium_volume, _MM3),
            (_own("ARC", "Calcium arc"), plaque.calcium_arc, _DEGREES),
            (_own("ULCER", "Depth of possible ulcer"), plaque.ulcer_depth, _MM),
        ]
    yield from (hd.sr.Measurement(name, round(value, 2), unit) for name, value, unit in figures if value is not None)


def _text(name: Code, words: str) -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(name, _plain(words), "CONTAINS")


def _plain(words: str) -> str:
    """The report has the source's character set, and ASCII is in all of them."""
    return words.replace("³", "3").encode("ascii", "replace").decode()
