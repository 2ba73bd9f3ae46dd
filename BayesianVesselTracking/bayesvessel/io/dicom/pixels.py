"""Decodes frames: pydicom for plain pixels, and SimpleITK's GDCM for every compressed kind."""

import io
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, encaps, uid
from pydicom.pixels import get_decoder

from ...arrays import Array
from ...errors import InputError
from ..failures import reading
from .files import Files
from .headers import Frame, Header

AIR_HU = -1024
END_OF_IMAGE = b"\xff\xd9"  # in JPEG, JPEG-LS and JPEG 2000 alike


class Decoder(ExitStack):
    """Keeps the last file open, for the frames of a multi-frame file."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        self._files = files
        self._header: Header | None = None
        self._open_file = self.enter_context(ExitStack())
        self._scratch: Path | None = None

    def values(self, frame: Frame) -> Array:
        """Rescaled values, with padding turned to air: int16 where that loses nothing, else float32."""
        header = frame.header
        with reading(header.path):
            stored = self._stored(frame)
        low, high = int(stored.min()), int(stored.max())
        ends = np.array([low, high]) * frame.slope + frame.intercept
        whole = frame.slope.is_integer() and frame.intercept.is_integer() and np.abs(ends).max() < 2**15
        if whole and max(abs(frame.slope), abs(frame.intercept)) < 2**15:
            values = stored.astype(np.int16) * np.int16(frame.slope) + np.int16(frame.intercept)  # wraps, and back
        else:
            values = (stored * frame.slope + frame.intercept).astype(np.float32)
        if header.padding and (header.padding[0] <= low or header.padding[1] >= high):  # else it names real values
            padded = (stored >= header.padding[0]) & (stored <= header.padding[1])
            values[padded] = AIR_HU if header.modality == "CT" else 0
        return values

    def same_values(self, one: Frame, other: Frame) -> bool:
        try:
            return np.array_equal(self.values(one), self.values(other))
        except InputError:  # the file is named if its slice is ever needed
            return True

    def _stored(self, frame: Frame) -> Array:
        header = frame.header
        if header is not self._header:
            self._open(header)
        if header.syntax.is_encapsulated:
            return self._decompress(self._compressed[frame.index], header).reshape(frame.shape)
        self._pixels.seek(self._start)
        options = header.pixel_format | {"pixel_keyword": "PixelData", "pixel_vr": "OW"}
        try:
            return get_decoder(header.syntax).as_array(self._pixels, index=frame.index, **options)[0]
        except ValueError as error:
            if self._pixels.read(1):
                raise
            raise InputError(f"{header.path} is cut short: it ends within its pixels.") from error

    def _open(self, header: Header) -> None:
        self._header = None
        self._open_file.close()
        if not header.syntax.is_transfer_syntax:
            raise InputError(f"{header.path} is stored in a vendor's private encoding, {header.syntax}.")
        file = self._open_file.enter_context(self._files.open(header.path))
        if header.syntax.is_deflated:
            file = io.BytesIO(dcmread(file).PixelData)
        else:
            file.seek(header.pixel_offset)
            if file.read(8 if header.syntax.is_implicit_VR else 12)[:4] not in (b"\xe0\x7f\x10\0", b"\x7f\xe0\0\x10"):
                raise InputError(f"{header.path} is damaged, or holds floating-point pixels as no scanner writes.")
        self._pixels: BinaryIO = file
        self._start = file.tell()
        if header.syntax.is_encapsulated:
            count = header.pixel_format["number_of_frames"]
            self._compressed = list(encaps.generate_frames(file, number_of_frames=count))
        self._header = header

    def _decompress(self, data: bytes, header: Header) -> Array:
        """GDCM gets the frame alone, so that it neither rescales nor inverts it, and sees no patient's name."""
        import SimpleITK as sitk

        if header.syntax != uid.RLELossless and END_OF_IMAGE not in data[-16:]:  # the codec would fill in grey
            raise InputError(f"{header.path} is cut short: its compressed pixels have no end.")
        if self._scratch is None:
            self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory())) / "frame.dcm"
        _bare_frame(data, header.syntax, header.pixel_format).save_as(self._scratch, enforce_file_format=True)
        try:
            return sitk.GetArrayFromImage(sitk.ReadImage(str(self._scratch), imageIO="GDCMImageIO"))
        except RuntimeError as error:
            raise InputError(f"{header.path} has pixels that cannot be decoded as {header.syntax.name}.") from error


def _bare_frame(data: bytes, syntax: uid.UID, pixel_format: dict[str, Any]) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "2.25.1"
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.Rows, dataset.Columns = pixel_format["rows"], pixel_format["columns"]
    dataset.BitsAllocated, dataset.BitsStored = pixel_format["bits_allocated"], pixel_format["bits_stored"]
    dataset.HighBit, dataset.PixelRepresentation = dataset.BitsStored - 1, pixel_format["pixel_representation"]
    dataset.add_new("PixelData", "OB", encaps.encapsulate([data]))
    return dataset
