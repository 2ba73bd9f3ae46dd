"""A patient's arteries for the PACS: key images, a segmentation, a structured report, and each lesion's CPRs."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.sr.codedict import codes

from ..model.scan import Scan
from ..model.workup import Site, Workup
from ..progress import Progress, part
from ..version import __version__
from .derived_series import PRODUCT, REQUIRED, UTF_8, inherit_patient, long_string, new_uid, series_number
from .dicom_export import export_dicom, source_header
from .dicom_report import anatomy_of, measurement_report
from .failures import reading
from .lps import LPS_TO_RAS
from .read.dicom.files import Files
from .volumes import named_labels

KEY_IMAGES, SEGMENTATION, REPORT = 97, 98, 99  # the last two digits of their series numbers
_OF_IMAGE = (
    "SOPClassUID SOPInstanceUID SeriesInstanceUID StudyInstanceUID FrameOfReferenceUID Modality Rows Columns "
    "ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness LossyImageCompression NumberOfFrames "
    "SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence"
)


def export_patient(
    scan: Scan,
    workup: Workup,
    impression: Sequence[str],
    tree_png: bytes,
    shown: Sequence[tuple[Site, bytes]],
    labels_on: Callable[[Scan], Scan],
    folder: Path,
    progress: Progress,
) -> None:
    """Each series in a folder of its own. `labels_on` gives the arteries' label map on a grid."""
    progress(0.0, "Writing DICOM")
    source = source_header(scan)[0]
    images = _source_images(scan, source)

    def series(number: int, description: str) -> dict[str, Any]:
        return {
            "series_instance_uid": new_uid(),
            "series_number": series_number(source, number),
            "series_description": description,
            "manufacturer": PRODUCT,
            "manufacturer_model_name": PRODUCT,
            "software_versions": __version__,
        }

    def save(made: Dataset, name: str) -> None:
        inherit_patient(made, source)
        encoded = io.BytesIO()  # pydicom would drop the error number that tells of a full disk
        made.save_as(encoded, enforce_file_format=True)
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / f"{int(made.InstanceNumber):05d}.dcm").write_bytes(encoded.getbuffer())

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The string .* is unlikely to represent the intended person name")
        of_keys = series(KEY_IMAGES, "Arteries: key images")
        pngs = [tree_png, *(png for _, png in shown)]
        keys = [_key_image(images[0], png, number, of_keys) for number, png in enumerate(pngs, 1)]
        segmentation = _segmentation(images, workup, labels_on(_square(scan)), series(SEGMENTATION, "Arteries"))
        pictures = {site: key for (site, _), key in zip(shown, keys[1:], strict=True)}
        report = hd.sr.Comprehensive3DSR(
            [*images, *keys],
            measurement_report(workup, impression, pictures, source.Modality)[0],
            sop_instance_uid=new_uid(),
            instance_number=1,
            is_complete=True,
            **series(REPORT, "Arteries: measurements"),
        )
    for key in keys:
        save(key, "key-images")
    save(segmentation, "segmentation")
    save(report, "report")
    names = list(dict.fromkeys(site.artery for site, _ in shown if workup.arteries[site.artery].track is not None))
    for done, name in enumerate(names):
        place = folder / f"artery-{list(workup.arteries).index(name) + 1:02d}"
        share = part(progress, 0.3 + 0.7 * done / len(names), 0.3 + 0.7 * (done + 1) / len(names))
        export_dicom(scan, workup.arteries[name].centerline, place, name, progress=share)


def _source_images(scan: Scan, source: Dataset) -> list[Dataset]:
    """Only what the new objects refer to. The patient is put in when they are saved, byte for byte."""
    images: list[Dataset] = []
    with Files() as files:
        for path in dict.fromkeys(map(Path, scan.dicom_files)):
            with reading(path), files.open(path) as file:
                image = dcmread(file, stop_before_pixels=True, force=True, specific_tags=list[Any](_OF_IMAGE.split()))
            image.SpecificCharacterSet = UTF_8
            for keyword in REQUIRED["all"].split():
                setattr(image, keyword, None)
            if image.get("SeriesInstanceUID") == source.get("SeriesInstanceUID"):
                images.append(image)
    return images


def _key_image(source: Dataset, png: bytes, number: int, series: dict[str, Any]) -> Dataset:
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    image: Dataset = hd.sc.SCImage.from_ref_dataset(
        source, pixels, "RGB", coordinate_system="PATIENT", sop_instance_uid=new_uid(), instance_number=number,
        patient_orientation=("L", "F"), **series,
    )  # fmt: skip
    for keyword in ("PatientOrientation", "Laterality"):  # a page of several views has neither
        setattr(image, keyword, None)
    image.BurnedInAnnotation = "NO"  # it means words that identify the patient
    return image


def _square(scan: Scan) -> Scan:
    """A segmentation's slices must be stacked squarely, which those of a tilted gantry are not."""
    axes = scan.ijk_to_ras[:3, :3] / scan.spacing
    if np.allclose(axes.T @ axes, np.eye(3), atol=1e-5):
        return scan
    matrix, corners = np.diag([*scan.spacing * (-1, -1, 1), 1]), scan.corners()
    matrix[:3, 3] = *corners[:, :2].max(axis=0), corners[:, 2].min()
    size = np.ceil(np.ptp(corners, axis=0) / scan.spacing).astype(int) + 1
    return Scan(np.broadcast_to(np.uint8(0), size[::-1]), matrix)


def _segmentation(images: list[Dataset], workup: Workup, labels: Scan, series: dict[str, Any]) -> Dataset:
    counts, numbers, segments = np.bincount(labels.voxels.ravel(), minlength=256), np.zeros(256, np.uint8), list[Any]()
    algorithm = hd.AlgorithmIdentificationSequence(PRODUCT, codes.DCM.ArtificialIntelligence, __version__)
    for value, name, colour in (label for label in named_labels(workup.arteries) if counts[label[0]]):
        numbers[value] = len(segments) + 1
        segment = hd.seg.SegmentDescription(
            len(segments) + 1,
            long_string(name, "ascii"),
            codes.SCT.AnatomicalStructure,
            anatomy_of(name)[0],
            "SEMIAUTOMATIC" if workup.arteries[name].stenosis.is_edited else "AUTOMATIC",
            algorithm,
            display_color=hd.color.CIELabColor.from_rgb(*(round(255 * share) for share in colour)),
        )
        if side := anatomy_of(name)[1]:
            modifier = hd.sr.CodedConcept.from_code(side)
            segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
        segments.append(segment)
    affine = (LPS_TO_RAS @ labels.ijk_to_ras)[:, [2, 1, 0, 3]]
    volume = hd.Volume(numbers[labels.voxels], affine, "PATIENT", images[0].FrameOfReferenceUID)
    return hd.seg.Segmentation(
        images, volume, "BINARY", segments, sop_instance_uid=new_uid(), instance_number=1, device_serial_number="none",
        content_label="ARTERIES", transfer_syntax_uid=uid.ExplicitVRLittleEndian, **series,
    )  # fmt: skip
