"""New CT or MR images that belong to the patient and the study of a source image."""

import io
import unicodedata
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import format_number_as_ds

from ..errors import InputError
from ..model.arrays import Array
from ..version import __version__

SOP_CLASSES = {"CT": uid.CTImageStorage, "MR": uid.MRImageStorage}
# PS3.3's type 2 attributes: they must be there, if only empty.
REQUIRED = {
    "all": "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber "
    "ReferringPhysicianName PatientPosition PositionReferenceIndicator",
    "CT": "KVP AcquisitionNumber",
    "MR": "MRAcquisitionType RepetitionTime EchoTime EchoTrainLength",
}
OPTIONAL = (
    "StudyInstanceUID FrameOfReferenceUID StudyDescription IssuerOfPatientID PatientAge InstitutionName "
    "PatientIdentityRemoved DeidentificationMethod DeidentificationMethodCodeSequence ContrastBolusAgent "
    "LossyImageCompression"
)
_OF_IMAGES = (
    "Modality FrameOfReferenceUID Laterality PatientPosition PositionReferenceIndicator ContrastBolusAgent "
    "LossyImageCompression ScanningSequence SequenceVariant ScanOptions InstitutionName"
)
SOURCE_KEYWORDS: list[Any] = " ".join([*REQUIRED.values(), OPTIONAL, "Modality SeriesInstanceUID SeriesNumber"]).split()
UTF_8, ESCAPE = "ISO_IR 192", b"\x1b"  # ISO 2022 switches to other scripts by escapes, in ASCII bytes
PRODUCT = "BayesianVesselTracking"
LONGEST_TEXT = 64  # of a Long String


class DerivedSeries:
    """Writes the images of one new series. Nothing of the source is copied but what is listed above."""

    def __init__(self, source: Dataset, number: int, description: str, kind: str, derivation: str) -> None:
        if source.get("Modality") not in SOP_CLASSES or not source.get("StudyInstanceUID"):
            raise InputError("A DICOM export needs a CT or MR source series that names its study.")
        self._image = image = _inherited(source)
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.SOPClassUID = SOP_CLASSES[source.Modality]
        image.SeriesInstanceUID = new_uid()
        image.SeriesNumber = series_number(source, number)
        image.SeriesDescription = long_string(description, image.get("SpecificCharacterSet"))
        image.ImageType = ["DERIVED", "SECONDARY", "AXIAL" if source.Modality == "CT" else "OTHER", kind]
        image.DerivationDescription = f"{derivation} Research software, not a medical device."
        image.Manufacturer, image.ManufacturerModelName = "", PRODUCT
        image.SoftwareVersions = __version__
        now = datetime.now()
        image.SeriesDate = image.ContentDate = f"{now:%Y%m%d}"
        image.SeriesTime = image.ContentTime = f"{now:%H%M%S}"
        if source.get("SeriesInstanceUID"):
            related = Dataset()
            related.StudyInstanceUID, related.SeriesInstanceUID = source.StudyInstanceUID, source.SeriesInstanceUID
            related.PurposeOfReferenceCodeSequence = []
            image.RelatedSeriesSequence = [related]
        image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
        image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = 16, 16, 15, 1
        image.InstanceNumber = 0
        self._slope = 1.0

    def leave_frame_of_reference(self) -> None:
        """For images that are not planes, so that no viewer links their pixels to places in the source."""
        self._image.FrameOfReferenceUID = new_uid()

    def set_scale(self, slope: float, units: str, window: tuple[float, float], pixel: float, thickness: float) -> None:
        image = self._image
        if image.Modality == "CT" or slope != 1:  # the MR image has no rescale in the standard, but viewers apply one
            image.RescaleSlope, image.RescaleIntercept = _decimals([slope, 0])
            image.RescaleType = units
            self._slope = float(image.RescaleSlope)
        image.WindowCenter, image.WindowWidth = _decimals([float(np.mean(window)), max(np.ptp(window), 1)])
        image.SliceThickness, *image.PixelSpacing = _decimals([thickness, pixel, pixel])

    def write(self, values: Array, corner: Array, axes: Array, comment: str, folder: Path) -> Path:
        """`corner` is the first pixel's centre and `axes` the directions of a row and a column, all in LPS."""
        image = self._image
        image.SOPInstanceUID = new_uid()
        image.InstanceNumber += 1
        image.ImageComments = comment
        image.ImagePositionPatient, image.ImageOrientationPatient = _decimals(corner), _decimals(axes.ravel())
        image.Rows, image.Columns = values.shape
        image.add_new("PixelData", "OW", np.rint(values / self._slope).astype("<i2").tobytes())
        path = folder / f"{int(image.InstanceNumber):05d}.dcm"
        encoded = io.BytesIO()  # pydicom would drop the error number that tells of a full disk
        image.save_as(encoded, enforce_file_format=True)
        path.write_bytes(encoded.getbuffer())
        return path


def series_number(source: Dataset, last_digits: int) -> int:
    return int(source.get("SeriesNumber") or 0) % 10**6 * 100 + last_digits


def inherit_patient(made: Dataset, source: Dataset) -> None:
    """Gives an object of another kind, whose own text is ASCII, the patient and the study as an image would have."""
    of_images = f"{REQUIRED[source.Modality]} {_OF_IMAGES}".split()
    for element in _inherited(source):
        if element.keyword not in of_images:
            made[element.tag] = element


def new_uid() -> uid.UID:
    return uid.generate_uid(prefix=None)  # from a UUID, under 2.25, which needs no registered root


def _inherited(source: Dataset) -> Dataset:
    image = Dataset()
    image.Modality, image.FrameOfReferenceUID = source.Modality, new_uid()
    image.Laterality = None  # the source's side need not be the vessel's
    required = f"{REQUIRED['all']} {REQUIRED[source.Modality]}".split()
    for keyword in required:
        setattr(image, keyword, None)
    texts = []
    for keyword in (*required, *OPTIONAL.split()):
        if keyword in source and dictionary_VR(keyword) in ("PN", "LO", "SH"):
            texts.append(source.get_item(keyword).value or b"")  # undecoded: the declared character set is often wrong
            image.add_new(keyword, dictionary_VR(keyword), texts[-1].rstrip(b" \0"))
        elif keyword in source and not source[keyword].is_empty:
            image[keyword] = deepcopy(source[keyword])
    if all(text.isascii() and ESCAPE not in text for text in texts):
        image.SpecificCharacterSet = UTF_8
    elif "SpecificCharacterSet" in source:
        image.SpecificCharacterSet = source.SpecificCharacterSet
    if source.Modality == "MR":  # a reformat is no acquisition, and the source's sequence would call for more tags
        image.ScanningSequence, image.SequenceVariant, image.ScanOptions = "RM", "NONE", None
    return image


def _decimals(values: Array | list[float]) -> list[str]:
    return [format_number_as_ds(float(f"{value:.9g}") + 0.0) for value in values]


def long_string(text: str, character_set: Any) -> str:
    """A backslash would split the value in two, and control characters are not allowed."""
    plain = "".join(character if character.isprintable() else " " for character in text.replace("\\", "/"))
    codec = {UTF_8: "utf-8", "ISO_IR 100": "latin-1", "GB18030": "gb18030"}.get(str(character_set), "ascii")
    letters = (
        letter.encode(codec, "ignore") or unicodedata.normalize("NFKD", letter).encode(codec, "ignore") or b"?"
        for letter in plain
    )
    return b"".join(letters)[:LONGEST_TEXT].decode(codec, "ignore").strip()
