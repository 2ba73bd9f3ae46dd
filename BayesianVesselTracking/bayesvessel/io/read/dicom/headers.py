"""What one DICOM file says of its frames: where each lies, and how its values are scaled."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.filereader import read_dataset
from pydicom.pixels import as_pixel_options

from ....errors import InputError
from ....model.arrays import FARTHEST_MM, Array
from ...failures import reading
from ..limits import MAX_DEFLATED_BYTES, MAX_IMAGE_PIXELS
from .files import Files

NUMBERING_KEYWORDS = ("AcquisitionNumber", "FrameAcquisitionNumber", "StackID")
# Attributes that tell apart the volumes of one series, the most telling first.
PHASE_KEYWORDS = (
    "ImageType",
    "FrameType",
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "EchoTime",
    "EffectiveEchoTime",
    "NominalPercentageOfCardiacPhase",
    "ConvolutionKernel",
    *NUMBERING_KEYWORDS,
)
# The functional groups of an enhanced file (PS3.3 C.7.6.16) that hold what a classic file has at its top level.
FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "MREchoSequence",
    "CTImageFrameTypeSequence",
    "MRImageFrameTypeSequence",
)
SLICE_CLASSES = (uid.CTImageStorage, uid.MRImageStorage, uid.EnhancedCTImageStorage, uid.EnhancedMRImageStorage)


@dataclass(frozen=True, eq=False)
class Header:
    """What all frames of a file share."""

    path: Path
    study: str
    series: str
    series_number: str
    description: str
    modality: str
    contrast: bool
    instance: str
    instance_number: float
    time: str
    syntax: uid.UID
    pixel_format: dict[str, Any]  # as pydicom's decoders take it
    pixel_offset: int  # of the Pixel Data element in the file
    padding: tuple[int, int] | None  # the lowest and highest stored value that mean "outside the field of view"


@dataclass(frozen=True, eq=False)
class Frame:
    header: Header
    index: int
    position: Array  # of the first pixel, LPS mm
    axes: Array  # (2, 3): the steps to the next column and to the next row, LPS mm
    thickness: float
    slope: float
    intercept: float
    units: str  # the Rescale Type; CT leaves it out for Hounsfield units
    image_type: tuple[str, ...]
    phase: tuple[str, ...]  # one value for each of PHASE_KEYWORDS

    @property
    def shape(self) -> tuple[int, int]:
        return self.header.pixel_format["rows"], self.header.pixel_format["columns"]


@dataclass(frozen=True)
class Skipped:
    """A DICOM file that gives no frame."""

    path: Path
    series: str  # empty where the damage hides it
    reason: str
    damaged: bool = False
    public_reason: str = ""


class _NoSlice(InputError):
    """The file is sound, but is no slice of a volume."""


def read_frames(files: Files, path: Path) -> list[Frame] | Skipped:
    """The frames of a file; none if it is not DICOM."""
    series = ""
    try:
        with reading(path), files.open(path) as file:
            if not _is_dicom(file, path):
                return []
            _check_inflation(file, path)
            dataset = dcmread(file, stop_before_pixels=True, force=True)
            offset = file.tell()
            has_pixels = bool(file.read(1)) or _syntax(dataset) == uid.DeflatedExplicitVRLittleEndian
            if has_pixels or any(tag > 0x0020000E for tag in dataset.keys()):  # noqa: SIM118 (else the UID may be cut)
                series = str(dataset.get("SeriesInstanceUID", ""))
            if not has_pixels or "Rows" not in dataset:
                kind = str(dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID", ""))
                if any(known.startswith(kind) for known in SLICE_CLASSES):
                    raise InputError.about(path, "is cut short: it ends before its pixels.", "A slice")
                raise _NoSlice("it is not an image")
            return _frames(dataset, _header(dataset, path, offset))
    except _NoSlice as error:
        return Skipped(path, series, str(error))
    except InputError as error:
        return Skipped(path, series, str(error), damaged=True, public_reason=error.public)


def _is_dicom(file: BinaryIO, path: Path) -> bool:
    start = file.read(132)
    file.seek(0)
    if start[128:] == b"DICM" or (
        start[:2] in (b"\2\0", b"\x08\0") and start[2:4] <= b"\x18\0" and start[3:4] == b"\0"
    ):
        return True  # the second kind has no preamble, and starts at once with its first element
    if path.suffix.lower() in (".dcm", ".ima") and not path.name.startswith("._") and not any(start):
        raise InputError.about(path, "is cut short: it holds no DICOM header.", "A slice")
    return False


def _check_inflation(file: BinaryIO, path: Path) -> None:
    if uid.DeflatedExplicitVRLittleEndian.encode() in file.read(1024):
        file.seek(132)
        read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (chunk := file.read(2**12)):
            size += len(inflater.decompress(chunk))
            if size > MAX_DEFLATED_BYTES:
                raise InputError.about(
                    path, f"would inflate to more than the limit of {MAX_DEFLATED_BYTES // 2**20} MiB.", "A slice"
                )
    file.seek(0)


def _syntax(dataset: Dataset) -> uid.UID:
    implicit, _ = dataset.original_encoding
    bare = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return uid.UID(dataset.file_meta.get("TransferSyntaxUID") or bare)


def _header(dataset: Dataset, path: Path, pixel_offset: int) -> Header:
    pixel_format = as_pixel_options(dataset)
    if pixel_format.get("photometric_interpretation") not in ("MONOCHROME1", "MONOCHROME2"):
        raise _NoSlice("it is a colour picture")
    if not 0 < pixel_format["rows"] * pixel_format["columns"] <= MAX_IMAGE_PIXELS:
        raise InputError.about(
            path, f"has no pixels, or more than the limit of {MAX_IMAGE_PIXELS:,} in a slice.", "A slice"
        )
    if dataset.get("ModalityLUTSequence"):
        raise _NoSlice("its values go through a look-up table, which CT and MR do not use")
    agent = str(dataset.get("ContrastBolusAgent") or "").strip().lower()
    return Header(
        path=path,
        study=str(dataset.get("StudyInstanceUID", "")),
        series=str(dataset.get("SeriesInstanceUID", "")),
        series_number=str(int(_number(dataset.get("SeriesNumber"), 0))),
        description=" ".join(str(dataset.get("SeriesDescription") or "").split()),
        modality=str(dataset.get("Modality") or ""),
        contrast=agent not in ("", "no", "none") or bool(dataset.get("ContrastBolusAgentSequence")),
        instance=str(dataset.get("SOPInstanceUID", "")),
        time=f"{dataset.get('AcquisitionDate', '')} {dataset.get('AcquisitionTime') or dataset.get('ContentTime', '')}",
        instance_number=_number(dataset.get("InstanceNumber"), 0),
        syntax=_syntax(dataset),
        pixel_format=pixel_format,
        pixel_offset=pixel_offset,
        padding=_padding(dataset),
    )


def _padding(dataset: Dataset) -> tuple[int, int] | None:
    given = [dataset.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    # Scanners write these as US or SS whatever the pixels are, so only the 16 bits count.
    kind = np.int16 if dataset.PixelRepresentation else np.uint16
    values = np.array([value for value in given if isinstance(value, int)], int).astype(kind)
    return (int(values.min()), int(values.max())) if len(values) else None


def _frames(dataset: Dataset, header: Header) -> list[Frame]:
    count = header.pixel_format["number_of_frames"]
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence")
    if not per_frame:
        if count > 1:
            raise _NoSlice("its frames have no positions in the patient")
        return [_frame([dataset], header, 0)]
    if len(per_frame) != count:
        raise InputError.about(header.path, f"has {count} frames but describes {len(per_frame)}.", "A slice")
    shared = [item for group in dataset.get("SharedFunctionalGroupsSequence") or () for item in _macros(group)]
    return [_frame([*_macros(group), *shared, dataset], header, index) for index, group in enumerate(per_frame)]


def _macros(group: Dataset) -> list[Dataset]:
    return [item for keyword in FUNCTIONAL_GROUPS for item in group.get(keyword) or ()]


def _frame(levels: list[Dataset], header: Header, index: int) -> Frame:
    def find(keyword: str) -> Any:
        return next((level[keyword].value for level in levels if keyword in level), None)

    image_type = tuple(map(str, np.atleast_1d(find("FrameType") or find("ImageType") or ())))
    if "MOSAIC" in image_type:
        raise _NoSlice("it is a mosaic of a functional or diffusion run")
    placement = [find(keyword) for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")]
    if any(value in (None, "") for value in placement):
        raise _NoSlice("it has no position, orientation or pixel spacing")
    position, cosines, spacing = (np.array(value, float, ndmin=1) for value in placement)
    slope, intercept = _number(find("RescaleSlope"), 1) or 1.0, _number(find("RescaleIntercept"), 0)
    if not _is_plane(position, cosines, spacing):
        raise InputError.about(header.path, "has an impossible position, orientation or pixel spacing.", "A slice")
    axes = cosines.reshape(2, 3)
    axes *= (spacing[::-1] / np.linalg.norm(axes, axis=1))[:, None]  # Pixel Spacing gives the row distance first
    phase = tuple(str(find(keyword)) for keyword in PHASE_KEYWORDS)
    thickness, units = _number(find("SliceThickness"), 0), str(find("RescaleType") or "").strip()
    return Frame(header, index, position, axes, thickness, slope, intercept, units, image_type, phase)


def _is_plane(position: Array, cosines: Array, spacing: Array) -> bool:
    if (position.shape, cosines.shape, spacing.shape) != ((3,), (6,), (2,)):
        return False
    axes = cosines.reshape(2, 3)
    near = (np.abs(position) < FARTHEST_MM).all() and ((spacing > 0) & (spacing < FARTHEST_MM)).all()
    return bool(near and (np.abs(axes @ axes.T - np.eye(2)) < 0.02).all())


def _number(value: Any, default: float) -> float:
    number = float(default if value in (None, "") else value)
    if not np.isfinite(number):
        raise ValueError(f"{value} stands where a number should")
    return number
